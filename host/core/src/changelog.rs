//! The changelog holds a topic's cells in Kafka, and each commit names the part of it that belongs to
//! that commit. A partition whose state cannot be told for sure does not open.

use std::sync::Arc;
use std::time::Duration;

use crate::{LogRange, Topic, TopicId};

/// What a commit says of its partition's state.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct ChangelogMark {
    pub topic_id: TopicId,
    /// Where the changelog's partition started. Compaction never moves that.
    pub start: i64,
    /// The state is what it holds below this offset.
    pub end: i64,
    /// The source topic's partition count, which decides where its keys are.
    pub partitions: i32,
}

impl ChangelogMark {
    /// Whether keys have moved since, now that the source has so many partitions.
    pub(crate) fn is_outgrown(self, source_partitions: i32) -> bool {
        source_partitions > self.partitions
    }
}

/// What the cluster says of a changelog's partition.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ChangelogFacts {
    pub topic: Arc<Topic>,
    /// Looked up after the commit.
    pub log: LogRange,
    pub source_partitions: i32,
    /// The fewest [`ChangelogMark::partitions`] in the commits of the source's partitions, if any has a mark.
    pub fewest_partitions: Option<i32>,
    /// Its `delete.retention.ms`.
    pub tombstones_last: Duration,
}

#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum StateFault {
    #[error("{0}")]
    Unusable(String),
    #[error(
        "its changelog {0} is missing; bring it back, or start from no state with `penstock state clear`"
    )]
    Missing(Arc<str>),
    #[error("its changelog {0} was recreated since the last commit; {DECIDE}")]
    Recreated(Arc<str>),
    #[error(
        "its changelog {0} ends at offset {1}, and the last commit needs it up to {2}; {DECIDE}"
    )]
    Shorter(Arc<str>, i64, i64),
    #[error(
        "its changelog {0} has records that the last commit does not know, as after offsets expire or another tool moves them; {DECIDE}"
    )]
    Unaccounted(Arc<str>),
    #[error("its changelog {0} has lost its records below offset {1}; {DECIDE}")]
    Trimmed(Arc<str>, i64),
    #[error("its topic has gained partitions, so keys have moved away from their state; {DECIDE}")]
    SourceGrew,
}

const DECIDE: &str = "stop the group, and run `penstock state keep` or `penstock state clear`";

impl ChangelogFacts {
    /// The mark to go on from, given the one in the commit.
    pub fn resolve(&self, committed: Option<ChangelogMark>) -> Result<ChangelogMark, StateFault> {
        let (name, partitions) = (self.topic.name.clone(), self.source_partitions);
        let mark = ChangelogMark { topic_id: self.topic.id, start: 0, end: 0, partitions };
        match committed {
            Some(old) if old.is_outgrown(partitions) => Err(StateFault::SourceGrew),
            // A new partition has no commit, and gets keys whose cells are in the others.
            _ if self.fewest_partitions.is_some_and(|fewest| fewest < partitions) => {
                Err(StateFault::SourceGrew)
            }
            Some(old) if old.end > 0 && old.topic_id != mark.topic_id => {
                Err(StateFault::Recreated(name))
            }
            Some(old) if old.end > self.log.end => {
                Err(StateFault::Shorter(name, self.log.end, old.end))
            }
            Some(old) if old.end > 0 && old.start < self.log.start => {
                Err(StateFault::Trimmed(name, self.log.start))
            }
            Some(old) if old.topic_id == mark.topic_id => Ok(old),
            _ if self.log.end > 0 => Err(StateFault::Unaccounted(name)),
            _ => Ok(mark),
        }
    }
}

/// What a local store keeps with one partition's cells, in the same writes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct StoreMark {
    pub topic_id: TopicId,
    /// Where the changelog started when the store was first filled.
    pub start: i64,
    /// It has what the changelog holds below this offset.
    pub end: i64,
    /// It has missed no record from before this time, in milliseconds since 1970.
    pub caught_up_ms: i64,
    /// The `ttl` by which its cells' wake times were worked out.
    pub ttl: Option<Duration>,
}

/// Bringing a local store up to a commit. The changelog is read, `read_committed`, from the store's
/// mark to the end of `facts.log`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Restore {
    pub partition: i32,
    pub facts: ChangelogFacts,
    /// The commit's [`ChangelogMark::end`]. A record from here on is [`StateFault::Unaccounted`].
    pub end: i64,
    pub ttl: Option<Duration>,
    pub now_ms: i64,
}

impl Restore {
    /// Whether a store may go on from its mark. Otherwise it is emptied, and starts from [`fresh`](Self::fresh).
    pub fn may_resume(&self, stored: &StoreMark) -> bool {
        // Compaction may have dropped tombstones that an old store has missed.
        let age = Duration::from_millis(self.now_ms.abs_diff(stored.caught_up_ms));
        let is_recent = stored.end < self.end && age < self.facts.tombstones_last / 2;
        (stored.topic_id, stored.start, stored.ttl)
            == (self.facts.topic.id, self.facts.log.start, self.ttl)
            && (stored.end == self.end || is_recent)
    }

    pub fn fresh(&self) -> StoreMark {
        let (topic_id, end) = (self.facts.topic.id, self.facts.log.start);
        StoreMark { topic_id, start: end, end, caught_up_ms: self.now_ms, ttl: self.ttl }
    }

    /// The store's mark once all is read.
    pub fn done(&self) -> StoreMark {
        StoreMark { end: self.end, ..self.fresh() }
    }
}
