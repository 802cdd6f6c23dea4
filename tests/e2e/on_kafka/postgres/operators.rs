//! Commands, settings, metrics and traces.

use std::sync::{Arc, Mutex};

use penstock_tests::web::{Reply, Server};

use super::*;

#[test]
fn an_offset_that_is_moved_back_applies_nothing_again_unless_that_is_asked_for() {
    let rig = Rig::new("");
    let mut a = rig.setup.start();
    rig.s.produce([insert("k", 1), insert("k", 2)]);
    rig.await_rows("k1 k2");
    rig.db.await_rows("select applied_below from penstock.partitions", "2");
    a.stop();
    rig.s.kafka.commit(&rig.s.group, &rig.s.topic, 0, 0, "");
    let mut a = rig.setup.ready();
    assert_says(
        &a.command("status").succeeds(),
        "moved back to 0, but the database has applied all below 2",
    );
    rig.insert("k", 3);
    rig.await_rows("k1 k2 k3");
    a.stop();

    assert_says(&rig.setup.command("offsets reset --to 1").fails(), "--reapply-writes");
    rig.setup.command("offsets reset --to latest").succeeds();
    rig.setup.command("offsets reset --to 1 --reapply-writes").succeeds();
    rig.s.kafka.commit(&rig.s.group, &rig.s.topic, 0, 0, "");
    let _a = rig.setup.start();
    rig.await_rows("k1 k2 k2 k3 k3");
}

#[test]
fn when_kafka_has_lost_the_commit_the_database_says_where_to_go_on() {
    let rig = Rig::new("");
    let setup = rig.setup.clone().set("start_from", "latest");
    let mut a = setup.ready();
    rig.insert("k", 1);
    rig.await_rows("k1");
    a.stop();
    rig.insert("k", 2);
    rig.s.kafka.delete_group(&rig.s.group);
    let _a = setup.start();
    rig.await_rows("k1 k2");
}

#[test]
fn settings_that_would_write_twice_are_refused() {
    let rig = Rig::new("");
    let retries = rig.setup.clone().set("retry_topics.retry", "1m");
    for (setup, cause) in [
        (rig.setup.clone().set("broadcast", true), "each would write"),
        (retries.clone(), "two copies of a record"),
        (
            rig.setup.clone().set("key_quota.rate", 1).set("key_quota.shaping_topic", "shaping"),
            "two copies",
        ),
        (
            rig.setup.clone().set("handler", guest("probe_simple").to_str()),
            "cannot reach a database",
        ),
        (
            rig.setup.clone().set("postgres.url", "jdbc:postgresql://h/d?password=hush"),
            "does not begin with postgres://",
        ),
        (rig.setup.clone().set("postgres.poolsize", 3), "did you mean `pool_size`"),
    ] {
        let said = setup.command("check").fails();
        assert!(said.contains(cause) && !said.contains("hush"), "{said}");
    }
    retries.set("delivery", "exactly-once").command("check").succeeds();
}

#[test]
fn the_printed_sql_makes_the_tables_and_a_later_version_of_them_is_refused() {
    let rig = Rig::new("");
    let setup = rig.setup.clone().set("postgres.schema", "user");
    rig.db.sql(&setup.command("setup --sql").succeeds());
    assert_eq!(setup.command("setup").json()["tables"][0]["state"], "exists");
    rig.db.sql(
        "create or replace function \"user\".version() returns integer language sql as 'select 2'",
    );
    assert_says(&setup.command("check --connect").fails(), "have version 2");
}

#[test]
fn tables_of_version_1_open_whole() {
    let rig =
        Rig::new(&std::fs::read_to_string(root().join("tests/fixtures/postgres-1.sql")).unwrap());
    let _a = rig.setup.start();
    rig.insert("k", 1);
    rig.await_rows("k1");
}

#[test]
fn time_errors_and_the_pool_are_in_the_metrics_and_the_trace() {
    let rig = Rig::new("");
    let spans = Arc::new(Mutex::new(String::new()));
    let collected = spans.clone();
    let collector = Server::start(move |request| {
        collected.lock().unwrap().push_str(str::from_utf8(&request.body).unwrap());
        Reply::ok("{}")
    });
    let a = rig
        .setup
        .clone()
        .top("tracing.endpoint", &*collector.url)
        .top("tracing.sample", 1.0)
        .ready();
    rig.send("k", json!({"query": ["select $1 v", "private"], "execute": insertion("private", 1)}));
    rig.insert("k", -1);
    assert_eq!(rig.letters().len(), 1);
    let page = a.get("/metrics", None).1;
    for line in [
        r#"penstock_postgres_operations_total{processor="main",operation="query",result="ok"} 1"#,
        r#"penstock_postgres_operations_total{processor="main",operation="write",result="refused"} 1"#,
        r#"penstock_postgres_duration_seconds_count{processor="main",operation="query"} 1"#,
        r#"penstock_postgres_records_written_total{processor="main"} 1"#,
        r#"penstock_postgres_connections{processor="main",state="idle"}"#,
        r#"penstock_postgres_pool_size{processor="main"} 8"#,
    ] {
        assert_says(&page, line);
    }
    wait_until("the spans", || {
        ["select $1 v", "insert into t values ($1, $2)"]
            .iter()
            .all(|sql| spans.lock().unwrap().contains(sql))
    });
    assert!(!spans.lock().unwrap().contains("private"));
}
