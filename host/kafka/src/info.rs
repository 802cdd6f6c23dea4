//! What the cluster says of topics and groups.

use penstock_core::{TopicId, TopicPartition};

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct TopicInfo {
    pub id: TopicId,
    pub partitions: i32,
    /// One entry for each partition, indexed by its number.
    pub details: Vec<PartitionInfo>,
    pub rights: Rights,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct PartitionInfo {
    pub leader: Option<i32>,
    pub in_sync: usize,
    pub replicas: usize,
}

/// What this client may do with a topic. If the broker does not say, everything counts as allowed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
    pub describe_configs: bool,
}

impl TopicInfo {
    pub fn leader(&self, partition: i32) -> Option<i32> {
        self.details.get(usize::try_from(partition).ok()?)?.leader
    }
}

#[derive(Default)]
pub struct GroupInfo {
    pub state: String,
    pub members: Vec<MemberInfo>,
}

pub struct MemberInfo {
    /// The member's `client.id`, which for a host is `host.id`.
    pub id: String,
    /// The id that the group's coordinator knows the member by.
    pub member_id: String,
    pub partitions: Vec<TopicPartition>,
}
