//! A handler's SQL shares a transaction and a session with others, and can leave nothing to them.

use super::*;

#[test]
fn a_handler_cannot_end_the_transaction_or_write_through_a_query() {
    let rig = Rig::new("create procedure commits() language plpgsql as 'begin commit; end';");
    let _a = rig.setup.start();
    let cases = [
        ("commit", "the host begins and commits"),
        ("/* select */ end", "the host begins"),
        ("set role postgres", "the host begins"),
        ("call commits()", "invalid transaction termination"),
    ];
    for (sql, _) in cases {
        rig.send(sql, json!({"execute": [insertion("undone", 1)[0], [sql], ["select 1 / 0"]]}));
    }
    let letters = rig.letters();
    cases.iter().for_each(|(sql, cause)| assert_says(&letters[*sql], cause));
    let answers = rig.ask(&[
        json!(["insert into t values ('q', 1) returning n v"]),
        json!(["with added as (insert into t values ('q', 1) returning n) select n v from added"]),
        json!(["select 1 v into made"]),
        json!(["select n v from t for update"]),
    ]);
    assert_says(&answers[0], "write through `execute`");
    answers[1..].iter().for_each(|answer| assert_says(answer, "read-only transaction"));
    assert_eq!(rig.rows(), "");
}

#[test]
fn a_role_that_the_url_asks_for_outlasts_each_reset() {
    let rig = Rig::new("grant all on t to pg_monitor;");
    rig.setup.command("setup --apply --database-role pg_monitor").succeeds();
    let _a = rig
        .setup
        .clone()
        .set("postgres.url", rig.db.url() + "&options=-c%20role%3Dpg_monitor")
        .start();
    let statements = json!([
        ["insert into t values (current_user, 1)"],
        ["select set_config('role', 'none', false)"]
    ]);
    rig.s.produce(
        ["a", "b", "a"].map(|key| record(key, json!({"execute": statements}).to_string())),
    );
    rig.await_rows("pg_monitor1 pg_monitor1 pg_monitor1");
}

#[test]
fn two_commands_in_one_statement_never_run() {
    let rig = Rig::new("");
    let _a = rig.setup.clone().set("max_attempts", 1).start();
    rig.send("k", json!({"execute": [["insert into t values ('k', 1); commit"]]}));
    assert_says(&rig.letters()["k"], "multiple commands");
    assert_eq!(rig.rows(), "");
}

fn nothing_is_left_for_another_record(rig: &Rig, url: String) {
    let role = &rig.db.name;
    rig.db.sql(&format!("create role {role}; create table seen (v text)"));
    let look = "current_user || current_setting('search_path') || current_setting('timezone') || coalesce(current_setting('app.tenant', true), '') || (select count(*) from t)";
    let mess = [
        "select 'k' k, 1 n into temp t".to_owned(),
        "select set_config('search_path', 'pg_temp', false), set_config('timezone', 'Asia/Tokyo', true), set_config('app.tenant', 'x', false), pg_advisory_lock(7)".to_owned(),
        format!("select set_config('role', '{role}', false)"),
    ];
    let (messy, tidy) = (
        json!({"query": [format!("{}, 1 v", mess[1])], "execute": mess.map(|sql| [sql])}),
        json!({"execute": [[format!("insert into public.seen select {look}")]]}),
    );
    rig.s.produce(
        (0..100).map(|key| record(key, if key % 2 == 0 { &messy } else { &tidy }.to_string())),
    );
    let a = rig.setup.clone().set("postgres.url", url).set("postgres.pool_size", 1).start();
    assert!(rig.letters().is_empty() && a.number("database/writes") < 100);
    let usual = rig.db.sql(&format!("select {look}"));
    assert_eq!(rig.db.sql("select v, count(*) from seen group by v"), format!("{usual}|50"));
    assert_eq!(rig.ask(&[json!([format!("select {look} v")])]), [format!("text {usual}")]);
    assert_eq!(rig.db.sql("select pg_try_advisory_lock(7)"), "t");
}

#[test]
fn no_setting_role_lock_or_temporary_table_is_left_for_another_record() {
    let rig = Rig::new("");
    nothing_is_left_for_another_record(&rig, rig.db.url());
}

#[test]
fn nor_is_any_behind_pgbouncer() {
    let rig = Rig::new("");
    nothing_is_left_for_another_record(&rig, rig.db.url_at(rig.s.cluster.get("PGBOUNCER")));
}

#[test]
fn under_another_owner_a_handler_has_no_right_to_our_tables() {
    let rig = Rig::new("");
    let role = &rig.db.name;
    rig.db.sql(&format!("create role {role} login password 'secret'; grant insert on t to {role}"));
    let limited = rig
        .setup
        .clone()
        .set("postgres.url", rig.db.url().replace("//postgres:", &format!("//{role}:")));
    let fix = format!("penstock setup --apply --database-role {role}");
    assert_says(&limited.command("check --connect").fails(), &fix);
    let a = limited.start();
    wait_until("the cause", || a.status()["error"].to_string().contains(&fix));

    assert_says(&rig.setup.command("setup").succeeds(), "schema penstock: missing");
    assert_says(
        &rig.setup.command(&format!("setup --apply --database-role {role}")).succeeds(),
        "schema penstock: created",
    );
    assert_says(
        &limited.command("check --connect").succeeds(),
        "the tables in the schema penstock may be used",
    );
    rig.insert("k", 1);
    rig.await_rows("k1");
    rig.send("k", json!({"execute": [["delete from penstock.receipts"]]}));
    await_waiting(&a, "database", "permission denied for table receipts");
}
