use std::time::Duration;

use crate::{Epoch, Record, StartWarning, TopicPartition};

#[derive(Clone, Debug)]
pub struct PartitionStatus {
    pub epoch: Epoch,
    pub partition: TopicPartition,
    pub draining: bool,
    pub committed: Option<i64>,
    /// The next offset to fetch.
    pub position: i64,
    /// Records that are fetched and not finished.
    pub unfinished: usize,
    /// With workers. Each makes one call at a time.
    pub runs: usize,
    /// Records that were given up on, and wait for an operator.
    pub blocked: usize,
    /// The record that holds the commit back.
    pub oldest: Option<Holdup>,
    /// Under `state`: whether its cells are still being restored, and how long ago its most overdue
    /// timer was due.
    pub restoring: bool,
    pub timer_lag: Option<Duration>,
    /// Set if the group's offset was moved back over records that the database has applied.
    pub moved_back: Option<StartWarning>,
}

#[derive(Clone, Debug)]
pub struct Holdup {
    pub record: Record,
    /// Since this host took the record in.
    pub age: Duration,
    pub failed_attempts: u32,
    pub waiting: Waiting,
    pub error: Option<String>,
    /// Set while the breaker spares it: how much of `patience` is left.
    pub patience: Option<Duration>,
    /// Later records of its key that this host has read.
    pub behind: usize,
}

/// What an unfinished record waits for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Waiting {
    Slot,
    Handler,
    Backoff,
    /// It was given up on, under `on_failure = "block"`.
    Blocked,
    /// Its outputs or its dead letter are not confirmed.
    Broker,
    /// Its key's quota, or the end of a compaction window.
    Policy,
    /// The newer record that replaced it.
    Successor,
    /// The schema registry.
    Schema,
    /// Its write, or the database for a query.
    Database,
}

impl Waiting {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slot => "queued",
            Self::Handler => "running",
            Self::Backoff => "backoff",
            Self::Blocked => "blocked",
            Self::Broker => "producing",
            Self::Policy => "delayed",
            Self::Successor => "replaced",
            Self::Schema => "schema",
            Self::Database => "database",
        }
    }
}
