//! What the broker and the operator are told about the admitted records.

use std::time::Duration;

use super::Keys;
use super::entry::Stage;
use crate::checkpoint::Unfinished;
use crate::flow::FlowState;
use crate::ids::RecordId;
use crate::outbox::{Outbox, Sends};
use crate::{Holdup, Settings, Time, Waiting};

/// The oldest record counts as a holdup once it is this old, whatever it waits for.
const SLOW: Duration = Duration::from_secs(5);

const FINAL: &str =
    "; its writes are committed, so mend the topic, or drop this output with `blocked skip`";

impl Keys {
    /// What the checkpoint has to list, in offset order.
    pub fn unfinished(&self, outbox: &Outbox) -> impl Iterator<Item = Unfinished> {
        // An ack finishes only in its key's order, so that after a crash the newest effect is the
        // last. A record that was given up on has no effect to repeat.
        let is_open =
            move |&id: &RecordId| self.queues[id].flags.acked || !self.can_finish(id, outbox);
        self.records().filter(is_open).map(|id| self.queues[id].unfinished())
    }

    pub fn blocked(&self, settings: &Settings) -> usize {
        self.queues.ledger().in_any_order().filter(|entry| entry.is_blocked(settings)).count()
    }

    /// The entries that have a place in the log.
    pub(super) fn records(&self) -> impl Iterator<Item = RecordId> {
        self.queues.ledger().ids().filter(|&id| !self.queues[id].is_wake_up())
    }

    pub fn oldest(&self) -> Option<RecordId> {
        self.records().next()
    }

    /// The records that are blocked, wait for a retry or have a send that is stuck, and the oldest
    /// one if it is slow.
    pub fn holding_up(&self, outbox: &Outbox, now: Time) -> impl Iterator<Item = RecordId> {
        let oldest = self.oldest();
        self.queues.ledger().ids().filter(move |&id| {
            let entry = &self.queues[id];
            (Some(id) == oldest && now.since(entry.admitted) >= SLOW)
                || outbox.get(id).is_some_and(Sends::is_stuck)
                || matches!(entry.stage, Stage::Rejected | Stage::Backoff(_))
                || (matches!(entry.stage, Stage::Writing(_)) && entry.awaited.is_some())
        })
    }

    pub fn describe(
        &self,
        id: RecordId,
        outbox: &Outbox,
        (settings, flow): (&Settings, &FlowState),
        now: Time,
    ) -> Holdup {
        let (entry, sends) = (&self.queues[id], outbox.get(id));
        let stalled = sends.and_then(|sends| sends.stalled.as_deref());
        // While it is being written, its handler's last failure would pass for the database's.
        let failures =
            entry.failures.as_ref().filter(|_| !matches!(entry.stage, Stage::Writing(_)));
        let last_failure = failures.map(|failures| failures.last.reason());
        let awaited = entry.awaited.as_ref().map(|wait| &*wait.reason);
        Holdup {
            record: entry.record.clone(),
            age: now.since(entry.admitted),
            failed_attempts: entry.failed_attempts,
            waiting: match entry.stage {
                _ if entry.is_blocked(settings) => Waiting::Blocked,
                Stage::Queued if sends.is_some() => Waiting::Broker,
                Stage::Queued => Waiting::Slot,
                Stage::Delayed(_) => Waiting::Policy,
                Stage::Replaced(_) => Waiting::Successor,
                Stage::Running(_) => Waiting::Handler,
                Stage::Backoff(_) | Stage::Writing(_) if let Some(wait) = &entry.awaited => wait.on,
                Stage::Writing(_) => Waiting::Database,
                Stage::Backoff(_) | Stage::Rejected => Waiting::Backoff,
                Stage::VerdictAwaitsOutputs | Stage::Finishing => Waiting::Broker,
            },
            error: outbox.last_error(entry.lane).or(stalled).or(awaited).or(last_failure).map(
                |error| {
                    [error, if self.has_stuck_output(id, outbox) { FINAL } else { "" }].concat()
                },
            ),
            patience: self.patience_left(id, settings, flow, now).filter(|_| sends.is_none()),
            behind: self.behind(id).count(),
        }
    }

    /// The offsets of the records that wait behind the one at this offset, and have its key.
    pub fn behind_offset(&self, offset: i64) -> impl Iterator<Item = i64> {
        let first = self.queues.ledger().ids().find(|&id| self.queues[id].record.offset == offset);
        first.into_iter().flat_map(|id| self.behind(id))
    }

    /// Under `ordering = "partition"` a lane holds other keys too.
    fn behind(&self, first: RecordId) -> impl Iterator<Item = i64> {
        let key = self.queues[first].record.key();
        let later = self.queues.lane_from(first).skip(1).map(|id| &self.queues[id]);
        later
            .filter(move |entry| key.is_some() && !entry.is_wake_up() && entry.record.key() == key)
            .map(|entry| entry.record.offset)
    }
}
