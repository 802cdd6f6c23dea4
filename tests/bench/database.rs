//! Single-row upserts into PostgreSQL, beside two JDBC writers that can apply a record twice.

use std::sync::OnceLock;

use penstock_tests::{Postgres, Scenario};

use crate::Bench;
use crate::contender::Kind;
use crate::topics::{KEYS, Keys, PARTITIONS};

pub const CONNECTIONS: u32 = 8;

impl Bench {
    pub fn database(&self) {
        if self.wants("postgres") {
            let mut contenders = self.launch(&[Kind::Penstock, Kind::JdbcEach, Kind::JdbcBatch]);
            for host in contenders.iter_mut().filter(|it| it.kind == Kind::Penstock) {
                let url = of(&self.scenario).url();
                host.configure(|setup| {
                    setup.set("postgres.url", url).set("postgres.pool_size", CONNECTIONS)
                });
            }
            let records = self.records / 4;
            let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, records);
            self.race("postgres, upsert", (&topic, records), "upsert", contenders);
        }
    }
}

/// Empties the table, and returns the URL for JDBC.
pub fn prepare(s: &Scenario) -> String {
    let db = of(s);
    db.sql("truncate bench; checkpoint");
    format!(
        "jdbc:postgresql://{}/{}?user=postgres&password=secret&sslmode=disable",
        db.address, db.name
    )
}

/// Each partition's last record has to be what the table has for its key.
pub fn check(s: &Scenario, ends: &[i64]) {
    let has = |end: &i64| {
        of(s).sql(&format!("select count(*) > 0 from bench where position = {}", end - 1)) == "t"
    };
    assert!(ends.iter().all(has), "the table lacks a partition's last record");
}

fn of(s: &Scenario) -> &'static Postgres {
    static DATABASE: OnceLock<Postgres> = OnceLock::new();
    DATABASE.get_or_init(|| {
        Postgres::new(
            &s.cluster,
            "create table bench (id text primary key, value text, position bigint)",
        )
    })
}
