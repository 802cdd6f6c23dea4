use crate::checkpoint::Unfinished;
use crate::{Failure, Output, Record, Time, Verdict};

/// An admitted record.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub record: Record,
    pub stage: Stage,
    pub failed_attempts: u32,
    pub admitted: Time,
    pub lane: u32,
    /// Its neighbours in the lane.
    pub previous: Option<u32>,
    pub next: Option<u32>,
    pub trouble: Option<Box<Trouble>>,
    pub sends: Option<Box<Sends>>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Stage {
    Queued,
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
}

#[derive(Clone, Debug)]
pub(super) struct Sends {
    pub items: Vec<(Output, SendState)>,
    pub unconfirmed: usize,
    pub cost: usize,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(super) enum Purpose {
    Outputs(Verdict),
    DeadLetter,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SendState {
    Unsent,
    InFlight,
    Confirmed,
}

impl Entry {
    pub fn can_finish(&self) -> bool {
        self.stage == Stage::Settled && self.sends.as_ref().is_none_or(|s| s.unconfirmed == 0)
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
