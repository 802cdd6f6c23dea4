//! What a partition tells the broker and the operator.

use std::time::Duration;

use super::Partition;
use super::entry::{Entry, Stage};
use crate::checkpoint::{Checkpoint, Unfinished};
use crate::processor::Shared;
use crate::{Holdup, PartitionStatus, Waiting};

const SLOW: Duration = Duration::from_secs(5);

impl Partition {
    pub fn checkpoint(&self, shared: &Shared) -> Checkpoint {
        // An ack finishes only in its key's order, so that after a crash the newest effect is the
        // last. A record that was given up on has no effect to repeat.
        let is_open = |entry: &&Entry| entry.flags.acked || !entry.can_finish();
        let admitted = self.ledger.iter().filter(is_open).map(Entry::unfinished);
        let mut unfinished: Vec<Unfinished> =
            admitted.chain(self.still_expected().copied()).collect();
        let mut high_water = self.frontier().max(self.known_until);
        if let Some(cut) = self.cut {
            unfinished.retain(|entry| entry.offset < cut);
            high_water = high_water.min(cut);
        }
        // Untried records at the very top say nothing that a lower mark would not.
        while unfinished.pop_if(|last| *last == Unfinished::untried(high_water - 1)).is_some() {
            high_water -= 1;
        }
        Checkpoint {
            base: unfinished.first().map_or(high_water, |first| first.offset),
            topic_id: self.topic.id,
            first_partitions: self.first_partitions,
            high_water,
            unfinished,
            handler: shared.settings.handler.short(),
            history: Some(self.history.clone()),
            topic_entries: Some(shared.topic_entries.clone()),
        }
    }

    pub fn status(&self, shared: &Shared) -> PartitionStatus {
        PartitionStatus {
            epoch: self.epoch,
            draining: self.drain.is_some(),
            committed: self.committed,
            position: self.position,
            unfinished: self.ledger.len() + self.inbox.len(),
            calls: self.runs,
            blocked: self.ledger.iter().filter(|entry| entry.is_blocked(&shared.settings)).count(),
            oldest: self.ledger.first().map(|id| self.holdup(id, shared)),
        }
    }

    /// The records that are blocked, wait for a retry or have a send that is stuck, and the oldest
    /// one if it is slow.
    pub fn holdups(&self, shared: &Shared) -> impl Iterator<Item = Holdup> {
        let holds_up = |&id: &u32| {
            let entry = &self.ledger[id];
            let slow = Some(id) == self.ledger.first() && shared.now.since(entry.admitted) >= SLOW;
            let stuck = entry.sends.as_ref().is_some_and(|s| s.failed_alone || s.stalled.is_some());
            slow || stuck || matches!(entry.stage, Stage::Rejected | Stage::Backoff(_))
        };
        self.ledger.ids().filter(holds_up).map(|id| self.holdup(id, shared))
    }

    fn holdup(&self, id: u32, shared: &Shared) -> Holdup {
        let entry = &self.ledger[id];
        let stalled = entry.sends.as_ref().and_then(|sends| sends.stalled.as_deref());
        let failed = self.lanes[entry.lane].repair.as_ref().and_then(|r| r.error.as_deref());
        let last_failure = entry.trouble.as_ref().map(|trouble| trouble.last.reason());
        Holdup {
            record: entry.record.clone(),
            age: shared.now.since(entry.admitted),
            failed_attempts: entry.failed_attempts,
            waiting: match entry.stage {
                _ if entry.is_blocked(&shared.settings) => Waiting::Blocked,
                Stage::Queued => Waiting::Slot,
                Stage::Delayed(_) => Waiting::Policy,
                Stage::Replaced(_) => Waiting::Successor,
                Stage::Running(_) => Waiting::Handler,
                Stage::Backoff(_) | Stage::Rejected => Waiting::Backoff,
                Stage::Deferred | Stage::Settled => Waiting::Broker,
            },
            error: failed.or(stalled).or(last_failure).map(str::to_owned),
            patience: self.patience_left(id, shared),
            behind: self.lane_from(id).count() - 1,
        }
    }
}
