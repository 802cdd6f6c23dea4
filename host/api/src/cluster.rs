//! What Kafka and ZooKeeper say of a processor's offsets, groups and topics.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, JsonSchema)]
pub struct PartitionOffsets {
    pub topic: String,
    pub partition: i32,
    pub start: i64,
    pub end: i64,
    pub committed: Option<i64>,
    /// Offsets that have yet to finish, with the sparse acks taken off.
    pub lag: Option<i64>,
    /// Runs of finished offsets above the commit, each as its first and its last.
    pub acked: Vec<(i64, i64)>,
    /// Unfinished records that have failed, each as its offset and its failed attempts.
    pub failing: Vec<(i64, u32)>,
    pub warning: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reset {
    /// `earliest`, `latest`, an offset, a UTC time in RFC 3339, or a duration ago such as `2h`.
    pub to: String,
    pub topic: Option<String>,
    pub partition: Option<i32>,
    /// A processor with `state` needs it.
    pub state: Option<crate::state::StateChoice>,
    /// Have the records that are read again write to the database again. A processor that writes cannot be
    /// moved back without it.
    #[serde(default)]
    pub reapply_writes: bool,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Move {
    pub topic: String,
    pub partition: i32,
    pub from: Option<i64>,
    pub to: i64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct GroupReport {
    pub group: String,
    pub protocol: String,
    /// Kafka's word for it. A ZooKeeper group is `stable` or `empty`.
    pub state: String,
    pub members: Vec<Member>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Member {
    pub id: String,
    pub partitions: Vec<Owned>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Owned {
    pub topic: String,
    pub partition: i32,
}

#[derive(Serialize, JsonSchema)]
pub struct TopicReport {
    pub topic: String,
    /// `source`, `output`, `dead-letters` or `private`.
    pub role: &'static str,
    pub id: Option<String>,
    pub partitions: Option<i32>,
    /// Offsets between the logs' starts and ends.
    pub records: Option<i64>,
    pub error: Option<String>,
}
