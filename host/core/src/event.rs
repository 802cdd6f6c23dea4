//! What the core asks of its caller, and the answers that it takes back.

use std::time::Duration;

use crate::{Failure, Output};

/// One ownership of one partition. A partition that comes back gets a new epoch.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Epoch(pub(crate) u64);

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Event {
    /// Fetch from this offset on. Nothing from an earlier fetch may be handed in afterwards.
    Fetch(Epoch, i64),
    StopFetch(Epoch),
    /// Workers must start none of the calls that they still hold.
    Halt(Epoch),
    /// Workers must also abandon the calls that are running. Later runs are not affected.
    Interrupt(Epoch),
    /// Outputs that are still queued in the producer belong to an ownership that ended or is in
    /// doubt. Fail all queued outputs: those that still matter are sent again.
    PurgeOutputs,
    /// The ownership is over, and the group may give the partition to someone else.
    Released(Epoch, Release),
    LeaseExpired,
    LeaseRegained,
    BreakerOpened,
    BreakerClosed,
    /// Something about the record at this offset that an operator would want to know.
    Notice(Epoch, i64, Notice),
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Release {
    /// Every call returned, every output was confirmed, and all of it is committed.
    Clean,
    /// Committed, but some calls or outputs outlasted the drain and will repeat.
    Cut,
    /// The last commit failed, so what finished since the one before will repeat.
    Uncommitted,
    Lost,
}

impl Release {
    pub const ALL: [Self; 4] = [Self::Clean, Self::Cut, Self::Uncommitted, Self::Lost];

    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Cut => "cut",
            Self::Uncommitted => "uncommitted",
            Self::Lost => "lost",
        }
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Notice {
    Retrying { failure: Failure, failed_attempts: u32, delay: Duration },
    GaveUp { failure: Failure, failed_attempts: u32, fate: Fate },
    ProduceFailed { topic: String, reason: String },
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
    pub(crate) entry: u32,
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
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ProduceError {
    /// The broker objected to the content. It judges whole batches, so a neighbour may be at fault.
    pub refused: bool,
    pub reason: String,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Commit {
    pub epoch: Epoch,
    pub offset: i64,
    pub metadata: String,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum CommitError {
    MetadataTooLarge,
    Other,
}
