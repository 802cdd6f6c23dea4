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
        let admitted = self.ledger.iter().map(Entry::unfinished);
        let mut unfinished: Vec<Unfinished> =
            admitted.chain(self.still_expected().copied()).collect();
        let mut high_water = self.frontier().max(self.known_until);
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

    /// The records that are blocked or wait for a retry, and the oldest one if it is slow.
    pub fn holdups(&self, shared: &Shared) -> impl Iterator<Item = Holdup> {
        let holds_up = |&id: &u32| {
            let entry = &self.ledger[id];
            let slow = Some(id) == self.ledger.first() && shared.now.since(entry.admitted) >= SLOW;
            slow || matches!(entry.stage, Stage::Rejected | Stage::Backoff(_))
        };
        self.ledger.ids().filter(holds_up).map(|id| self.holdup(id, shared))
    }

    fn holdup(&self, id: u32, shared: &Shared) -> Holdup {
        let entry = &self.ledger[id];
        let repair = self.lanes[entry.lane].repair.as_ref();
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
            error: repair.map(|repair| repair.error.as_str()).or(last_failure).map(str::to_owned),
            behind: std::iter::successors(entry.next, |&id| self.ledger[id].next).count(),
        }
    }
}
