//! Samples, `dev` and replays.

use penstock_tests::project::{Project, run};

use super::*;

fn project(samples: &[Value]) -> Project {
    let project = Project::named("p");
    let settings = "topics = 'in'\ngroup = 'g'\noutputs = 'out'\nenv.AUDIT = 'out'\npostgres.url = '${UNSET_FOR_SURE}'";
    project.write(
        "penstock.toml",
        &format!("[processors.p]\n{settings}\nhandler = {:?}", guest("sql")),
    );
    project
        .write("records.jsonl", &Vec::from_iter(samples.iter().map(Value::to_string)).join("\n"));
    project
}

fn sample(db: Value, statements: Value) -> Value {
    let value = json!({"query": ["select n v\n  from t where k = $1", "a"], "execute": [["insert into t values ($1, $2)", "a", "5", 1]]});
    json!({"value": value, "db": db, "expect": {"verdict": "ack", "statements": statements}})
}

#[test]
fn samples_give_rows_and_expect_statements_with_no_server() {
    let (rows, written) = (
        json!([{"sql": "V FROM t", "params": ["a"], "rows": [{"v": 1.50}]}]),
        json!([{"sql": "insert into t", "params": ["a", 5], "expect_rows": 1}]),
    );
    let good = [
        sample(rows.clone(), written.clone()),
        sample(json!([{"rows": []}]), json!([])),
        sample(json!([{"error": "timeout"}]), json!([])),
    ];
    assert_says(&project(&good).succeed("test"), "3 passed");
    for (db, statements, complaint) in [
        (json!([]), json!([]), "was not expected"),
        (
            json!([{"rows": []}, {"sql": "other", "rows": []}]),
            json!([]),
            "\"other\" was expected, and not asked",
        ),
        (rows.clone(), json!([]), "number of statements"),
        (rows.clone(), json!([{"params": ["a", 6]}]), "statements[0].params"),
        (json!([{"row": []}]), written.clone(), "unknown field `row`"),
        (json!([{"rows": [1]}]), written.clone(), "write each row like"),
        (json!([{"rows": [], "types": {"v": "money"}}]), written, "`types` takes int"),
    ] {
        run(&mut project(&[sample(db, statements)]).command("test")).assert_failed(&[complaint]);
    }
    let updated = project(&[sample(rows, json!([]))]);
    updated.succeed("test --update");
    assert_says(
        &std::fs::read_to_string(updated.dir.join("records.jsonl")).unwrap(),
        r#""params": ["a","5"], "expect_rows": 1"#,
    );
    assert_says(&updated.succeed("test"), "1 passed");
}

#[test]
fn dev_writes_only_to_a_database_that_it_is_given() {
    let db = Postgres::new(&Cluster::shared(), &format!("{TABLE} insert into t values ('a', 1)"));
    let project = project(&[sample(json!([{"rows": [{"v": 7}]}]), json!([]))]);
    let said = run(project.command("dev --records records.jsonl").env("UNSET_FOR_SURE", db.url()))
        .success();
    assert!(said.contains("int 7") && said.contains(r#"["a","5"] (not run)"#), "{said}");
    let real = format!("dev --records records.jsonl --database {}", db.url());
    assert_says(&project.succeed(&real), "int 1");
    assert_eq!(db.sql("select sum(n), to_regnamespace('penstock') is null from t"), "6|t");
    db.sql("drop table t");
    run(&mut project.command(&real)).assert_failed(&["relation \"t\" does not exist"]);
}

#[test]
fn a_replay_reads_and_never_writes() {
    let rig = Rig::new("");
    let a = rig.setup.clone().set("on_failure", "dead-letter").start();
    rig.send("k", json!({"query": ["select 7 v"], "execute": [["update t set n = 2", 1]]}));
    assert_eq!(rig.letters().len(), 1);
    rig.db.sql("insert into t values ('k', 1)");
    for said in [
        rig.setup.command("dlq replay 0").succeeds(),
        rig.setup
            .command(&format!("dlq replay 0 --admin {}", a.address()))
            .env("PENSTOCK_TOKEN", TOKEN)
            .succeeds(),
    ] {
        assert!(
            said.contains("int 7") && said.contains("update t set n = 2 [] (not run)"),
            "{said}"
        );
    }
    assert_eq!(rig.rows(), "k1");
}
