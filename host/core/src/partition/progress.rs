//! What a partition tells the broker and the operator.

use super::Partition;
use super::entry::{Entry, Stage};
use crate::checkpoint::{Checkpoint, Unfinished};
use crate::processor::Shared;
use crate::{Holdup, OnFailure, PartitionStatus, Waiting};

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
            oldest: self.oldest(shared),
        }
    }

    fn oldest(&self, shared: &Shared) -> Option<Holdup> {
        let entry = &self.ledger[self.ledger.first()?];
        let given_up = shared.settings.on_failure == OnFailure::Block
            && shared.settings.exhausted(entry.failed_attempts);
        let repair = self.lanes[entry.lane].repair.as_ref();
        let last_failure = entry.trouble.as_ref().map(|trouble| trouble.last.reason());
        Some(Holdup {
            record: entry.record.clone(),
            age: shared.now.since(entry.admitted),
            failed_attempts: entry.failed_attempts,
            waiting: match entry.stage {
                Stage::Queued => Waiting::Slot,
                Stage::Running(_) => Waiting::Handler,
                Stage::Backoff(_) if given_up => Waiting::Blocked,
                Stage::Backoff(_) => Waiting::Backoff,
                Stage::Rejected => Waiting::Blocked,
                Stage::Deferred | Stage::Settled => Waiting::Broker,
            },
            error: repair.map(|repair| repair.error.as_str()).or(last_failure).map(str::to_owned),
        })
    }
}
