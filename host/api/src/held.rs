//! Records that hold a partition up, and what operators do about them.

use penstock_core::Record;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct HeldRecord {
    /// A timer has a negative one, which holds while this host owns the partition.
    pub offset: i64,
    /// Set for a timer's call: its name, escaped.
    #[serde(default)]
    pub timer: Option<String>,
    /// Escaped and cut short.
    pub key: Option<String>,
    /// Of a typed record, the start of its value's JSON.
    #[serde(default)]
    pub value: Option<String>,
    /// For the host, which decodes it away from its event loop.
    #[serde(skip)]
    pub record: Option<Record>,
    pub age_ms: u64,
    pub failed_attempts: u32,
    pub state: String,
    pub error: Option<String>,
    /// Later records of its key that this host has read.
    pub behind: usize,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct HeldPartition {
    pub topic: String,
    pub partition: i32,
    pub lag: Option<i64>,
    /// Those that are blocked or wait for a retry, and the oldest one if it is slow.
    pub records: Vec<HeldRecord>,
    /// Further such records.
    pub unlisted: usize,
}

/// Which held records to act on: those at `offsets`, or `all` that are blocked.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    pub topic: Option<String>,
    pub partition: Option<i32>,
    /// These need `topic` and `partition`.
    pub offsets: Vec<i64>,
    pub all: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Affected {
    pub records: usize,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Paused {
    pub paused: bool,
}
