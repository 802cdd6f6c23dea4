//! What a host says about itself. Field names are part of the admin API.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct ProcessorStatus {
    pub name: String,
    pub group: String,
    pub protocol: &'static str,
    pub state: &'static str,
    pub ready: bool,
    /// Why it failed, or why it cannot reach its servers.
    pub error: Option<String>,
    pub handler: String,
    pub missing_topics: Vec<String>,
    pub calls_in_flight: usize,
    pub instances: usize,
    pub buffer_bytes: usize,
    pub guest_bytes: usize,
    pub totals: Totals,
    pub partitions: Vec<PartitionStatus>,
}

/// Since the host started.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Totals {
    pub acks: u64,
    pub retries: u64,
    pub rejects: u64,
    /// Failed attempts by kind.
    pub failures: BTreeMap<&'static str, u64>,
    pub finished: u64,
    pub dead_letters: u64,
    pub skipped: u64,
    pub outputs: u64,
    pub produce_errors: u64,
    pub commits: u64,
    pub commit_errors: u64,
    pub assignments: u64,
    /// Ended ownerships by how they ended.
    pub releases: BTreeMap<&'static str, u64>,
    pub lease_expiries: u64,
    pub offset_resets: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub draining: bool,
    pub committed: Option<i64>,
    /// The next offset to fetch.
    pub position: i64,
    pub unfinished: usize,
    pub calls_in_flight: usize,
    /// The record that holds the commit back.
    pub oldest: Option<OldestRecord>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OldestRecord {
    pub offset: i64,
    /// Escaped and cut short.
    pub key: Option<String>,
    pub age_ms: u64,
    pub failed_attempts: u32,
    pub state: &'static str,
    pub error: Option<String>,
}
