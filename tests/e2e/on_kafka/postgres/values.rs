//! Values as the host gives them to any SDK. `languages` has each SDK's own types.

use super::*;

#[test]
fn a_value_comes_back_exactly_whatever_its_type() {
    let rig = Rig::new("create domain cents as bigint; create type mood as enum ('a b');");
    rig.db.sql(&format!("alter database {} set timezone = 'Europe/Berlin'", rig.db.name));
    let _a = rig.setup.start();
    let digits = "1234567890".repeat(5);
    let cases = [
        (json!(["select $1::numeric v", digits]), format!("numeric {digits}")),
        (json!(["select 'NaN'::numeric v"]), "numeric NaN".into()),
        (json!(["select 'infinity'::timestamptz v"]), "timestamptz infinity".into()),
        (
            json!(["select '1880-01-01 00:00:00Z'::timestamptz v"]),
            "timestamptz 1880-01-01T00:00:00Z".into(),
        ),
        (
            json!(["select $1::timestamptz v", "2024-06-01T00:30:00.5+02:00"]),
            "timestamptz 2024-05-31T22:30:00.500Z".into(),
        ),
        (json!(["select '0044-03-15 BC'::timestamp v"]), "timestamp 0044-03-15 00:00:00 BC".into()),
        (
            json!(["select $1::text[] v", [["NULL", null], ["", "{\"a\\\", b}"]]]),
            r#"text [["NULL",null],["","{\"a\\\", b}"]]"#.into(),
        ),
        (json!(["select $1::int[] v", []]), "int []".into()),
        (json!(["select '[0:1]={1,2}'::cents[] v"]), r#"int ["1","2"]"#.into()),
        (json!(["select array['a b'::mood] v"]), r#"text ["a b"]"#.into()),
        (json!(["select $1::bytea v", {"hex": "00ff"}]), "bytes 00ff".into()),
        (json!(["select interval '1 day' v"]), "text 1 day".into()),
        (json!(["select $1 v", "'; drop table t; --"]), "text '; drop table t; --".into()),
    ];
    assert_eq!(rig.ask(&cases.clone().map(|case| case.0)), cases.map(|case| case.1));
    // An empty list must not be stored as an empty object.
    assert_says(&rig.ask(&[json!(["select $1::jsonb v", []])])[0], "wrap it as JSON");
}

#[test]
fn a_result_that_is_too_large_or_too_slow_is_an_error_in_the_handler() {
    let rig = Rig::new("");
    let _a = rig
        .setup
        .clone()
        .set("postgres.max_result", "100KiB")
        .set("postgres.statement_timeout", "2s")
        .start();
    let answers = rig.ask(&[
        json!(["select repeat('x', 200000) v"]),
        json!(["select generate_series(1, 1000000000) v"]),
        json!(["select pg_sleep(60) v"]),
        json!(["select length($1) v", "x".repeat(500_000)]),
    ]);
    for (answer, part) in answers.iter().zip([
        "postgres.max_result (100.0 KiB)",
        "postgres.max_result",
        "statement timeout",
        "int 500000",
    ]) {
        assert_says(answer, part);
    }
}

#[test]
fn a_keys_next_record_reads_what_the_last_has_written() {
    let rig = Rig::new("insert into t values ('k', 0);");
    let step = json!({"query": ["select n v from t"], "execute": [["update t set n = n + 1", 1]]});
    rig.s.produce((0..50).map(|_| record("k", step.to_string())));
    let _a = rig.setup.start();
    assert!(rig.letters().is_empty());
    let read = rig
        .s
        .kafka
        .read(&rig.s.audit)
        .into_iter()
        .map(|answer| String::from_utf8(answer.value.unwrap()).unwrap());
    assert!(read.eq((0..50).map(|n| format!("int {n}"))));
}
