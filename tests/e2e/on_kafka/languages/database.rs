//! Each SDK's types, there and back through a real PostgreSQL.

use std::fs;

use penstock_core::{Header, Output};
use penstock_tests::project::Project;
use penstock_tests::*;

/// The project's handler is a conformance guest.
pub fn check_database(project: &Project) {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let db = Postgres::new(
        &s.cluster,
        &fs::read_to_string(root().join("tests/guests/conformance/kinds.sql")).unwrap(),
    );
    // None of these may change what a handler gets.
    for setting in [
        "timezone = 'Asia/Kathmandu'",
        "datestyle = 'German'",
        "bytea_output = 'escape'",
        "extra_float_digits = -5",
    ] {
        db.sql(&format!("alter database {} set {setting}", db.name));
    }
    let asked = ["sql-write", "sql-read"]
        .map(|what| Header { name: "do".into(), value: Some(what.into()) });
    s.produce(asked.iter().flat_map(|header| {
        ["a", "b", "c"].map(|key| Output { headers: vec![header.clone()], ..record(key, "") })
    }));
    let a = (s.host_with_dead_letters("a").set("handler", project.handler().to_str()))
        .variable("XDG_CACHE_HOME", project.cache_home().display())
        .set("postgres.url", db.url())
        .set("state", true)
        .set("max_attempts", 1)
        .start();
    a.await_number("totals/finished", 6);
    assert_eq!(a.number("totals/dead_letters"), 0);
    a.await_number("totals/timers_fired", 3);
    assert_eq!(
        db.sql("select count(*), count(distinct (to_jsonb(kinds) - 'id')::text) from kinds"),
        "4|1",
        "{}",
        db.sql("table kinds")
    );
    assert_eq!(db.sql("select * from ticks order by id"), "a|1\nb|1\nc|1");
}

/// The example's samples, and then the same changes against a real table.
pub fn check_mirror(project: &Project) {
    project.overlay("examples/mirror");
    project.succeed("build");
    project.succeed("test");
    let db = Postgres::new(
        &Cluster::shared(),
        &fs::read_to_string(project.dir.join("schema.sql")).unwrap(),
    );
    project.succeed(&format!("dev --records records.jsonl --database {}", db.url()));
    assert_eq!(db.sql("table customers"), "1|Ada||123456789012345678.91|2024-02-01 12:30:00.25");
}
