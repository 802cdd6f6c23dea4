use std::sync::Arc;

use super::receipts::{Decision, Standing};
use crate::checkpoint::Unfinished;
use crate::flow::FailureHistory;
use crate::ids::{CellId, LaneId, RecordId};
use crate::receipt::Receipt;
use crate::{Company, Failure, OnFailure, Record, Settings, Time, Wait, Waiting};

/// An admitted record, or a [wake-up](super::timers).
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
    pub failures: Option<Box<Failures>>,
    /// What it has waited for since its last verdict.
    pub awaited: Option<Arc<Wait>>,
    /// With a database, how it ends.
    pub decision: Option<Box<Decision>>,
    pub cell: Option<CellId>,
    /// It rises from each entry to the next. Offsets would not do, since a wake-up has none.
    pub serial: u64,
    /// Its lane, and its neighbours there. [`Queues`](super::queues::Queues) sets these.
    pub lane: LaneId,
    pub previous: Option<RecordId>,
    pub next: Option<RecordId>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    /// It came faster than its key's quota allows, or has had to wait for it.
    pub over_quota: bool,
    /// Its next call is counted against that quota already.
    pub counted_in_quota: bool,
    /// It was its key's newest at the end of a compaction window, so it waits for no further one.
    pub survived_compaction: bool,
    /// Its last call started while the breaker was open.
    pub probe: bool,
    /// When its last call started, other records had shown that the downstream works.
    pub downstream_worked: bool,
    /// The handler or its settings changed after its last call started.
    pub outdated: bool,
    /// It is finishing by an ack, and not by giving up or moving.
    pub acked: bool,
    /// That ack came from a canary.
    pub canary: bool,
    /// A canary's outputs for it could not be written.
    pub failed_canary: bool,
    /// It shares no call and no instance, since it may be what made one fail.
    pub called_singly: bool,
    /// How often another call has cost it its instance.
    pub disturbed: u8,
    /// `guest_memory` had no room for its last call.
    pub got_no_instance: bool,
    /// How often in a row it has had to [wait](Wait).
    pub waits: u8,
    /// Only its key is in memory.
    pub evicted: bool,
    /// It was given up on with no call, so a commit counts it whatever becomes of its lane's earlier
    /// records.
    pub stands_alone: bool,
    /// Its last call spent an attempt, and no output of that call is committed.
    pub spent_attempt: bool,
    /// The cut under way has it, or a committed one had.
    pub in_cut: bool,
    /// Its record names a timer, whose call it is.
    pub is_timer: bool,
    /// Its call is running on a cell that has been taken back since.
    pub is_stale: bool,
    /// See [`Unfinished::kept`].
    pub kept: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Stage {
    /// It is called when its turn in the lane comes.
    Queued,
    /// Held back by a quota, a compaction window or a lack of room, which no commit records.
    Delayed(Time),
    /// Compacted away. It finishes when this later record of its lane does.
    Replaced(RecordId),
    /// With a worker, and this many bytes are set aside for its outputs.
    Running(usize),
    /// Its end waits to be stored in the database, and holds this many bytes.
    Writing(usize),
    /// It has failed, had no memory for its call, or has to [wait](Wait). It is called again at this
    /// time.
    Backoff(Time),
    /// Rejected under `on_failure = "block"`. Under any policy, a record whose output was refused
    /// also waits here if it is to be rewound, until its lane has nothing in flight.
    Rejected,
    /// A retry or a reject that takes effect once its outputs are confirmed.
    VerdictAwaitsOutputs,
    /// It needs no further call. It finishes once its sends are confirmed and its lane's earlier
    /// records have finished.
    Finishing,
}

/// What is kept about a record that has failed on this host.
#[derive(Clone, Debug)]
pub(super) struct Failures {
    pub last: Failure,
    /// Throttled retries spend no attempt, but still back off further each time.
    pub throttles: u32,
    /// What the breaker remembers of it, to tell a new failure from a repeated one.
    pub history: Option<FailureHistory>,
}

impl Entry {
    pub fn new(record: Record, stage: Stage, failed_attempts: u32, admitted: Time) -> Self {
        Self {
            record,
            stage,
            failed_attempts,
            admitted,
            started: Time::ZERO,
            output_bytes: 0,
            flags: Flags::default(),
            failures: None,
            awaited: None,
            decision: None,
            cell: None,
            serial: 0,
            lane: 0,
            previous: None,
            next: None,
        }
    }

    pub fn is_wake_up(&self) -> bool {
        self.record.offset < 0
    }

    pub fn needs_call(&self) -> bool {
        !matches!(self.stage, Stage::Finishing | Stage::Replaced(_))
    }

    /// Its receipt, once that is final.
    pub fn receipt(&self) -> Option<&Receipt> {
        let decision =
            self.decision.as_ref().filter(|it| !matches!(it.standing, Standing::Pending(_)));
        decision.map(|decision| &decision.receipt)
    }

    pub fn has_final_ack(&self) -> bool {
        self.receipt().is_some_and(|receipt| receipt.gave_up.is_none())
    }

    /// Whether its write can no longer be taken back, or must not be since it gives the record up.
    pub fn awaits_write(&self) -> bool {
        self.decision.as_deref().is_some_and(|Decision { receipt, standing }| { matches!(standing, Standing::Pending(pending) if pending.is_sent || receipt.gave_up.is_some()) })
    }

    pub fn company(&self) -> Company {
        match self.flags {
            Flags { called_singly: true, .. } => Company::Nobody,
            Flags { disturbed: 0, .. } => Company::Newcomers,
            // Theirs may be the only instances that fit.
            Flags { got_no_instance: true, .. } => Company::Newcomers,
            _ => Company::Repeats,
        }
    }

    pub fn is_untried(&self) -> bool {
        self.stage == Stage::Queued
            && self.failed_attempts == 0
            && self.failures.is_none()
            && self.decision.is_none()
    }

    /// Another handler, or other settings, may not need the schema that its last output did.
    pub fn forget_awaited_output(&mut self) {
        if let Some(wait) = &mut self.awaited {
            Arc::make_mut(wait).subject = None;
        }
    }

    /// Whether it waits for a table or a topic that another handler may not need.
    pub fn awaits_repair(&self) -> bool {
        let is_for_write = |wait: &Wait| wait.blames_handler && wait.on != Waiting::Schema;
        matches!(self.stage, Stage::Backoff(_)) && self.awaited.as_deref().is_some_and(is_for_write)
    }

    /// Whether one more failure would use up its attempts.
    pub fn is_on_last_attempt(&self, settings: &Settings) -> bool {
        settings.exhausted(self.failed_attempts.saturating_add(1))
    }

    /// Whether it was rejected, or has used up its attempts. Under `block`, the latter goes on being
    /// tried at the longest backoff.
    pub fn is_given_up(&self, settings: &Settings) -> bool {
        self.stage == Stage::Rejected
            || (matches!(self.stage, Stage::Backoff(_)) && settings.exhausted(self.failed_attempts))
    }

    /// Given up on under `on_failure = "block"`.
    pub fn is_blocked(&self, settings: &Settings) -> bool {
        self.stage == Stage::Rejected
            || (settings.on_failure == OnFailure::Block && self.is_given_up(settings))
    }

    pub fn unfinished(&self) -> Unfinished {
        Unfinished {
            offset: self.record.offset,
            failed_attempts: self.failed_attempts,
            due_secs: match self.stage {
                // A wait is this host's own.
                Stage::Backoff(due) if self.awaited.is_none() => Some(due.ceil_secs()),
                _ => None,
            },
            rejected: self.stage == Stage::Rejected,
            kept: self.flags.kept,
        }
    }
}
