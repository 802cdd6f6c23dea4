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
    /// The host that owns it.
    #[serde(default)]
    pub host: String,
    /// Names this host's present ownership of it. None if the host did not answer: the records are then
    /// those of its last status.
    #[serde(default)]
    pub ownership: Option<String>,
    pub topic: String,
    pub partition: i32,
    pub lag: Option<i64>,
    /// Those that are blocked or wait for a retry, and the oldest one if it is slow.
    pub records: Vec<HeldRecord>,
    /// Further such records.
    pub unlisted: usize,
}

/// What is done about held records. Each has a route of its own.
#[derive(Clone, Copy, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Treatment {
    Retry,
    DeadLetter,
    Skip,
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
    /// With one offset, also takes this many of the later records of its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<usize>,
    /// Refuses if the partition has changed hands since it was listed with this ownership.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ownership: Option<String>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct Affected {
    pub records: usize,
    /// Hosts of the fleet that did not answer in time. Each may have acted, or may within 15 s.
    #[serde(default)]
    pub unanswered: Vec<String>,
}
