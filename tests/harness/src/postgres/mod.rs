//! A database of one test's own, reached through `psql`, which shares no code with the host.

pub mod ledger;
pub mod relay;

use std::io::Write;
use std::process::{Command, Stdio};

use crate::{Cluster, wait_for_ok};

pub struct Postgres {
    pub name: String,
    /// The server's, as host:port.
    pub address: String,
}

impl Postgres {
    /// `schema` is the SQL that it starts with.
    pub fn new(cluster: &Cluster, schema: &str) -> Self {
        let server =
            Self { name: "postgres".to_owned(), address: cluster.get("POSTGRES").to_owned() };
        let name = format!("d{:010x}", fastrand::u64(..1 << 40));
        server.sql(&format!("create database {name}"));
        let database = Self { name, ..server };
        database.sql(schema);
        database
    }

    pub fn url(&self) -> String {
        self.url_at(&self.address)
    }

    /// Through a pooler or a relay. With no TLS, a relay can tell a commit.
    pub fn url_at(&self, address: &str) -> String {
        format!("postgres://postgres:secret@{address}/{}?sslmode=disable", self.name)
    }

    /// Returns the rows, one a line, with `|` between their values.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let mut psql = Command::new("psql");
        psql.args([
            &self.url(),
            "--no-psqlrc",
            "--quiet",
            "--tuples-only",
            "--no-align",
            "--set=ON_ERROR_STOP=1",
        ]);
        psql.env("PGCLIENTENCODING", "UTF8")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = psql.spawn().expect("psql runs");
        child.stdin.take().expect("a pipe").write_all(sql.as_bytes()).expect("psql listens");
        let output = child.wait_with_output().expect("psql ends");
        assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).expect("text").trim_end().to_owned()
    }

    #[track_caller]
    pub fn await_rows(&self, sql: &str, expected: &str) {
        wait_for_ok(&format!("{sql} to give {expected}"), || {
            let got = self.sql(sql);
            if got == expected { Ok(()) } else { Err(got) }
        });
    }
}
