use super::Remedy;
use crate::checkpoint::Unfinished;
use crate::flow::Mark;
use crate::{Failure, OnFailure, Output, Record, Settings, Time, Verdict};

/// An admitted record.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub record: Record,
    pub stage: Stage,
    pub failed_attempts: u32,
    pub admitted: Time,
    /// When its last call was handed to a worker.
    pub started: Time,
    /// What its outputs cost, if they once had to be dropped for lack of room.
    pub output_bytes: u32,
    pub flags: Flags,
    pub lane: u32,
    /// Its neighbours in the lane.
    pub previous: Option<u32>,
    pub next: Option<u32>,
    pub trouble: Option<Box<Trouble>>,
    pub sends: Option<Box<Sends>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    /// It came faster than its key's quota allows, or has had to wait for it.
    pub over_quota: bool,
    /// Its next call is counted against that quota already.
    pub metered: bool,
    /// It was its key's newest at the end of a compaction window.
    pub chosen: bool,
    /// Its last call started while the breaker was open.
    pub probe: bool,
    /// When its last call started, other records had shown that the downstream works.
    pub vouched: bool,
    /// The handler or its settings changed after its last call started.
    pub outdated: bool,
    /// It is settled by an ack, and not by giving up or moving.
    pub acked: bool,
    /// That ack came from a canary.
    pub canary: bool,
    /// A canary's outputs for it could not be written.
    pub failed_canary: bool,
    /// It shares no call, since it was in one that failed as a whole.
    pub alone: bool,
    /// Only its key is in memory.
    pub evicted: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Stage {
    Queued,
    /// Held back by a quota or a compaction window, which no commit records.
    Delayed(Time),
    /// Finishes when this later record of its lane does, and all between are replaced by it too.
    Replaced(u32),
    /// With a worker, and this many bytes are set aside for its outputs.
    Running(usize),
    Backoff(Time),
    /// Rejected under `on_failure = "block"`.
    Rejected,
    /// A retry or a reject that takes effect once its outputs are confirmed.
    Deferred,
    /// Finishes once its sends are confirmed and its lane's earlier records have finished.
    Settled,
}

#[derive(Clone, Debug)]
pub(super) struct Trouble {
    pub last: Failure,
    /// Throttled retries spend no attempt, but still back off further each time.
    pub throttles: u32,
    pub mark: Option<Mark>,
}

#[derive(Clone, Debug)]
pub(super) struct Sends {
    pub items: Vec<(Output, SendState)>,
    pub unconfirmed: usize,
    pub cost: usize,
    pub purpose: Purpose,
    /// Why one that is with the producer gets no answer.
    pub stalled: Option<String>,
    /// One has failed in a batch of its own, and none was confirmed since.
    pub failed_alone: bool,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) enum Purpose {
    Outputs(Verdict),
    DeadLetter,
    /// A copy for a retry or shaping topic.
    Move,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SendState {
    Unsent,
    /// Unsent, and the broker may refuse it.
    UnsentAlone,
    InFlight {
        alone: bool,
    },
    Confirmed,
}

impl Entry {
    pub fn can_finish(&self) -> bool {
        self.stage == Stage::Settled && self.sends.as_ref().is_none_or(|s| s.unconfirmed == 0)
    }

    pub fn is_open_to(&self, remedy: &Remedy) -> bool {
        match self.stage {
            Stage::Rejected | Stage::Backoff(_) | Stage::Deferred => true,
            Stage::Settled => !self.can_finish(),
            Stage::Queued | Stage::Delayed(_) | Stage::Running(_) => *remedy != Remedy::Retry,
            Stage::Replaced(_) => false,
        }
    }

    /// Whether one more failure would use up its attempts.
    pub fn is_on_last_attempt(&self, settings: &Settings) -> bool {
        settings.exhausted(self.failed_attempts.saturating_add(1))
    }

    /// Given up on under `on_failure = "block"`.
    pub fn is_blocked(&self, settings: &Settings) -> bool {
        let exhausted =
            settings.on_failure == OnFailure::Block && settings.exhausted(self.failed_attempts);
        self.stage == Stage::Rejected || (exhausted && matches!(self.stage, Stage::Backoff(_)))
    }

    pub fn unfinished(&self) -> Unfinished {
        Unfinished {
            offset: self.record.offset,
            failed_attempts: self.failed_attempts,
            due_secs: match self.stage {
                Stage::Backoff(due) => Some(due.ceil_secs()),
                _ => None,
            },
            rejected: self.stage == Stage::Rejected,
        }
    }
}
