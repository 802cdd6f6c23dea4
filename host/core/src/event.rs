//! What the core asks of its caller, and the answers that it takes back.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::ids::RecordId;
use crate::{Failure, Output, Start, StartWarning, StoreRequest, Topic, TopicPartition};

/// One ownership of one partition. A partition that comes back gets a new epoch.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Epoch(pub(crate) u64);

impl Epoch {
    /// For whoever fetches with no core, and has to tell its partitions apart.
    pub fn numbered(number: u64) -> Self {
        Self(number)
    }

    pub fn number(self) -> u64 {
        self.0
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Event {
    /// Look these partitions up, and answer each question with `handle_facts`.
    LookUp(Vec<Question>),
    /// Raise this partition's fence in the database, then read its rows, and answer with `handle_fenced`.
    RaiseFence(Question, Arc<Topic>),
    /// Somebody else has raised the fence. The ownership drains, and the partition is opened anew.
    Fenced(Epoch),
    /// An ownership of this topic's partition begins. No other event names its epoch before this.
    Opened(Epoch, Arc<Topic>, i32, Box<Start>),
    /// Fetch from this offset on. Nothing from an earlier fetch may be handed in afterwards.
    Fetch(Epoch, i64),
    StopFetch(Epoch),
    /// Pass this on to the local store, and its answer to `handle_store`.
    Store(Epoch, StoreRequest),
    /// Ask the partition's leader for its log's end, open transactions included. Answer with
    /// `handle_end`.
    AskForEnd(Epoch),
    /// The partition cannot be read, for this reason. It is looked at again every few seconds.
    Stopped(TopicPartition, String),
    /// The position was outside the log, and has moved.
    Reset(Epoch, StartWarning),
    /// These offsets no longer hold the records that were read there. The ownership drains, and
    /// the next one reads them anew.
    Truncated(Epoch, Range<i64>),
    /// From now on, commits carry at most this much metadata for each partition.
    MetadataLimit(usize),
    /// Workers must start none of the calls that they still hold.
    Halt(Epoch),
    /// Workers must also abandon the calls that are running. Later runs are not affected.
    Interrupt(Epoch),
    /// Some outputs that are queued in the producer must not go out any more. Hand all queued
    /// outputs back: those that still matter are sent again.
    PurgeOutputs,
    /// The ownership is over. No other event names its epoch after this.
    Released(Epoch, Release),
    /// Nothing runs any more for a partition that was revoked or lost, so the group may hand it on.
    GiveBack(TopicPartition),
    LeaseExpired,
    LeaseRegained,
    BreakerOpened,
    BreakerClosed,
    /// A call got no instance, so fewer run at once. This is told at most once a minute.
    NoMemory,
    /// Something about the record at this offset that an operator would want to know.
    Notice(Epoch, i64, Notice),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Question {
    pub partition: TopicPartition,
    /// Tells its answer from those to earlier questions about the same partition.
    pub(crate) number: u64,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Release {
    /// Every call returned, every output was confirmed, and all of it is committed.
    Clean,
    /// Committed, but some calls or outputs outlasted the drain and will repeat.
    Incomplete,
    /// The last commit failed, so what finished since the one before will repeat.
    Uncommitted,
    Lost,
}

impl Release {
    pub const ALL: [Self; 4] = [Self::Clean, Self::Incomplete, Self::Uncommitted, Self::Lost];

    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Incomplete => "cut",
            Self::Uncommitted => "uncommitted",
            Self::Lost => "lost",
        }
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Notice {
    Retrying {
        failure: Failure,
        failed_attempts: u32,
        delay: Duration,
    },
    GaveUp {
        failure: Failure,
        failed_attempts: u32,
        fate: Fate,
    },
    ProduceFailed {
        topic: String,
        reason: String,
    },
    /// It will be called again, with no attempt spent.
    Repeating(Repeat),
    /// Retention or compaction removed it from the log while it waited.
    Removed,
    /// Its receipt is followed, whichever owner stored that.
    Decided,
    /// Its call's statements will not be applied, so nothing of that call counts.
    Unwritten,
    /// Another copy of its dead letter has been applied, so it finishes with no effect.
    Duplicate,
    /// Its statements are applied, and an operator has given up on an output.
    OutputDropped {
        topic: String,
    },
}

/// Why a call's result did not stand.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Repeat {
    /// The call failed as a whole, and any of its records may be the cause.
    SharedFailure(Failure),
    /// Another call cost it its instance.
    Disturbed,
    /// `buffer_memory` had no room for its outputs.
    NoRoom,
    /// It, or an earlier record of its key, has to run again.
    Rewound,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fate {
    DeadLetter,
    Block,
    Skip,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct SendId {
    pub(crate) epoch: Epoch,
    pub(crate) record: RecordId,
    pub(crate) index: u32,
}

impl SendId {
    pub fn epoch(self) -> Epoch {
        self.epoch
    }
}

/// An output or a dead letter to send. Answer each exactly once, with `handle_produced`.
#[derive(Debug)]
pub struct Produce<'a> {
    pub id: SendId,
    pub output: &'a Output,
    /// Send it in a batch of its own, so that a refusal can only be about this record.
    pub alone: bool,
    /// A dead letter or a moved record, which its producer may have compressed to make it fit.
    pub is_copy: bool,
}

/// Later sends to the same partition must not land after one has failed: they fail too.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum ProduceError {
    /// The broker objected to the content. It judges whole batches, so a neighbour may be at fault.
    Refused(String),
    Failed(String),
    /// It was taken back from the queue, with nothing wrong about it.
    HandedBack,
    /// It was not sent, since the broker may refuse it and its batch with it.
    MustGoAlone,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Commit {
    pub epoch: Epoch,
    pub partition: TopicPartition,
    pub offset: i64,
    pub metadata: String,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum CommitError {
    MetadataTooLarge,
    /// All of the entries together are more than the broker writes at once.
    RequestTooLarge,
    Other,
}
