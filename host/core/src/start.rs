//! Where a new owner begins, given what the group committed and what the log still holds.

use std::sync::Arc;

use crate::checkpoint::{Checkpoint, DecodeError};
use crate::{ChangelogFacts, StateFault, Topic, TopicId};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Position {
    Earliest,
    Latest,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct LogRange {
    pub start: i64,
    /// One past the last offset.
    pub end: i64,
}

impl LogRange {
    fn at(self, position: Position) -> i64 {
        match position {
            Position::Earliest => self.start,
            Position::Latest => self.end,
        }
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Committed {
    pub offset: i64,
    pub metadata: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
#[error("offset {offset} is outside the log, which starts at {} and ends at {}", log.start, log.end)]
pub struct OutOfRange {
    pub offset: i64,
    pub log: LogRange,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum StartWarning {
    #[error("ignoring the commit's metadata: {0}")]
    Unreadable(DecodeError),
    #[error("ignoring the commit's metadata: it was made for offset {0}")]
    OtherOffset(i64),
    #[error("ignoring the commit's metadata: it reaches offset {0}, beyond the log's end")]
    BeyondEnd(i64),
    #[error("the commit belongs to an earlier topic of this name: reading from the beginning")]
    Recreated,
    #[error("{0}: continuing at {1}")]
    Reset(OutOfRange, i64),
    #[error(
        "the group's offset was moved back to {0}, but the database has applied all below {1}, so no handler gets those records; to apply them again, run `penstock offsets reset --reapply-writes`"
    )]
    Applied(i64, i64),
}

/// What the cluster says of a partition.
#[derive(Clone, Debug)]
pub struct Facts {
    pub topic: Arc<Topic>,
    /// See [`StartPolicy::resolve`].
    pub first_partitions: u32,
    /// Looked up after the commit, so that the commit cannot seem to lie beyond its end.
    pub log: LogRange,
    pub committed: Option<Committed>,
    /// Needed under `state`.
    pub changelog: Option<Result<ChangelogFacts, StateFault>>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Start {
    pub checkpoint: Checkpoint,
    /// The commit, if the start is where it says.
    pub committed: Option<i64>,
    pub log: LogRange,
    pub warnings: Vec<StartWarning>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StartPolicy {
    pub start_from: Position,
    /// `None` refuses to move.
    pub out_of_range: Option<Position>,
    /// Metadata that is not ours is taken for kafka-pixy's.
    pub pixy_acks: bool,
}

impl StartPolicy {
    /// Where to go on when an offset is not in the log.
    pub fn reset(self, fault: OutOfRange) -> Result<i64, OutOfRange> {
        self.out_of_range.map(|to| fault.log.at(to)).ok_or(fault)
    }

    /// `first_partitions` is the topic's partition count when the group first read it. A
    /// partition beyond that was added later, so none of its records is history.
    pub fn resolve(
        self,
        (topic_id, partition): (TopicId, i32),
        first_partitions: u32,
        log: LogRange,
        committed: Option<&Committed>,
    ) -> Result<Start, OutOfRange> {
        let at = |base, first_partitions| Checkpoint {
            base,
            high_water: base,
            topic_id,
            first_partitions: Some(first_partitions),
            ..Checkpoint::default()
        };
        let uncommitted =
            |checkpoint, warnings| Start { checkpoint, committed: None, log, warnings };
        let Some(&Committed { offset, ref metadata }) = committed else {
            let added_later = i64::from(partition) >= i64::from(first_partitions);
            let base = if added_later { log.start } else { log.at(self.start_from) };
            return Ok(uncommitted(at(base, first_partitions), Vec::new()));
        };

        let mut checkpoint = at(offset, first_partitions);
        let mut warnings = Vec::new();
        // With a record to compare, the new owner finds out where a shorter log was cut.
        let can_trace = |read: &Checkpoint| {
            read.history.as_ref().is_some_and(|history| {
                history.has_records()
                    && history.overlap() >= log.start
                    && history.end >= read.high_water
            })
        };
        let decoded = match Checkpoint::decode(metadata) {
            Err(DecodeError::Foreign) if self.pixy_acks => {
                Checkpoint::decode_pixy(offset, metadata)
            }
            decoded => decoded,
        };
        match decoded {
            Err(_) if metadata.is_empty() => {}
            Err(error) => warnings.push(StartWarning::Unreadable(error)),
            Ok(read) if read.base != offset => warnings.push(StartWarning::OtherOffset(read.base)),
            Ok(read) if read.topic_id.differs_from(topic_id) => {
                return Ok(uncommitted(at(log.start, 0), vec![StartWarning::Recreated]));
            }
            Ok(read) if read.high_water > log.end && !can_trace(&read) => {
                warnings.push(StartWarning::BeyondEnd(read.high_water));
                checkpoint.changelog = read.changelog;
            }
            Ok(read) => {
                checkpoint = Checkpoint {
                    topic_id,
                    first_partitions: read.first_partitions.or(Some(first_partitions)),
                    ..read
                };
            }
        }
        let is_traced = offset > log.end && can_trace(&checkpoint) && self.out_of_range.is_some();
        if is_traced || (log.start..=log.end).contains(&offset) {
            return Ok(Start { checkpoint, committed: Some(offset), log, warnings });
        }

        let fault = OutOfRange { offset, log };
        let base = self.reset(fault)?;
        warnings.push(StartWarning::Reset(fault, base));
        // Acks outlive retention, but mean nothing in a log that is shorter than the commit.
        checkpoint.high_water =
            if offset > log.end { base } else { checkpoint.high_water.max(base) };
        checkpoint.unfinished.retain(|entry| (base..checkpoint.high_water).contains(&entry.offset));
        checkpoint.history.take_if(|_| offset > log.end);
        checkpoint.base = base;
        Ok(uncommitted(checkpoint, warnings))
    }
}
