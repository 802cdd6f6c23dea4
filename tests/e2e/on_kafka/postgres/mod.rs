//! Handlers that query and write a real PostgreSQL.

mod authors;
mod connections;
mod failures;
mod isolation;
mod once;
mod operators;
mod values;

use std::collections::BTreeMap;

use penstock_core::Output;
use penstock_tests::*;
use serde_json::{Value, json};

/// Nothing keeps a row from being there twice.
const TABLE: &str = "create table t (k text, n integer check (n >= 0));";

/// The guest `sql` on one partition.
pub struct Rig {
    pub s: Scenario,
    pub db: Postgres,
    pub setup: HostSetup,
}

impl Rig {
    pub fn new(schema: &str) -> Self {
        let s = Scenario::new(Protocol::Consumer);
        let db = Postgres::new(&s.cluster, &format!("{TABLE}{schema}"));
        Self::on(s, db)
    }

    /// With a server that the test may stop.
    fn with_own_server() -> (Self, Cluster) {
        let server = Cluster::private("--postgres --brokers 0");
        (Self::on(Scenario::new(Protocol::Consumer), Postgres::new(&server, TABLE)), server)
    }

    pub fn on(s: Scenario, db: Postgres) -> Self {
        s.input(1);
        let setup = s
            .host_with_dead_letters("a")
            .set("handler", guest("sql").to_str())
            .set("postgres.url", db.url());
        Self { s, db, setup }
    }

    /// Another host with the same settings.
    fn other(&self, name: &str) -> HostSetup {
        self.setup.clone().moved_to(self.s.dir.path().join(name)).top("host.id", name)
    }

    fn send(&self, key: &str, asked: Value) {
        self.s.produce([record(key, asked.to_string())]);
    }

    fn insert(&self, key: &str, n: i32) {
        self.s.produce([insert(key, n)]);
    }

    fn rows(&self) -> String {
        self.db.sql("select string_agg(k || n, ' ' order by k, n) from t")
    }

    #[track_caller]
    fn await_rows(&self, expected: &str) {
        self.db.await_rows("select string_agg(k || n, ' ' order by k, n) from t", expected);
    }

    /// What each of these queries gives the handler.
    fn ask(&self, queries: &[Value]) -> Vec<String> {
        let before = self.s.kafka.read(&self.s.audit).len();
        self.s.produce(
            queries.iter().map(|query| record("asks", json!({"query": query}).to_string())),
        );
        let all = wait_for("the answers", || {
            Some(self.s.kafka.read(&self.s.audit)).filter(|all| all.len() >= before + queries.len())
        });
        all.into_iter()
            .skip(before)
            .map(|answer| String::from_utf8(answer.value.unwrap()).unwrap())
            .collect()
    }

    /// Once all is committed: each dead letter's key, with its failure and its message.
    fn letters(&self) -> BTreeMap<String, String> {
        self.s.checker().await_commits();
        let letters = self.s.kafka.read(&self.s.dead_letters).into_iter().map(|letter| {
            let [failure, message] = ["penstock.failure", "__dlq.errors.message"]
                .map(|name| letter.header(name).unwrap().to_owned());
            (String::from_utf8(letter.key.unwrap()).unwrap(), format!("{failure}: {message}"))
        });
        letters.collect()
    }
}

pub fn insertion(key: &str, n: i32) -> Value {
    json!([["insert into TABLE values ($1, $2)", key, n.to_string()]])
}

pub fn insert(key: &str, n: i32) -> Output {
    record(key, json!({"execute": insertion(key, n)}).to_string())
}

#[track_caller]
fn assert_no_attempt_spent(host: &Host) {
    let failures = host.status()["totals"]["failures"].take();
    assert!(failures.as_object().unwrap().values().all(|count| count == 0), "{failures}");
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in: {text}");
}

#[track_caller]
fn await_waiting(host: &Host, state: &str, cause: &str) {
    wait_for_ok(cause, || {
        let oldest = host.await_oldest(0, state).to_string();
        if oldest.contains(cause) { Ok(()) } else { Err(oldest) }
    });
}
