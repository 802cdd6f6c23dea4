//! When memory is short, large records that wait for long give up all but their keys. They keep
//! their places, and are fetched again when their turn comes. Otherwise a few stuck partitions
//! could hold the memory that all the others need.

use std::time::Duration;

use super::entry::Stage;
use super::{Partition, SideRead};
use crate::processor::Shared;
use crate::{Notice, Record};

/// A smaller record is not worth a fetch of its own.
const MIN_BYTES: usize = 4 << 10;
/// Nor is one that will run again sooner than this.
const MIN_WAIT: Duration = Duration::from_secs(2);

impl Partition {
    pub fn evict(&mut self, shared: &mut Shared) {
        if !shared.records.overdrawn(self.record_bytes) {
            return;
        }
        let waits_long = |id: u32| match self.ledger[id].stage {
            Stage::Rejected => true,
            Stage::Backoff(due) => due > shared.now + MIN_WAIT,
            // It may need the very memory that the records behind it hold.
            _ => self.ledger[id].flags.evicted,
        };
        let is_stuck = |&id: &u32| {
            let (entry, lane) = (&self.ledger[id], &self.lanes[self.ledger[id].lane]);
            let behind = lane.held || lane.repair.is_some() || lane.cursor.is_some_and(waits_long);
            let is_idle =
                matches!(entry.stage, Stage::Queued | Stage::Settled | Stage::Replaced(_))
                    && entry.sends.as_ref().is_none_or(|sends| sends.unconfirmed == 0);
            entry.record.size() >= MIN_BYTES
                && !entry.flags.evicted
                && !self.remedies.contains_key(&(entry.lane, id))
                && (waits_long(id) || (is_idle && behind))
        };
        let stuck: Vec<u32> = self.ledger.ids().filter(is_stuck).collect();
        for id in stuck.into_iter().rev() {
            if !shared.records.overdrawn(self.record_bytes) {
                break;
            }
            let entry = &mut self.ledger[id];
            let whole = entry.record.cost();
            (entry.record, entry.flags.evicted) = (entry.record.key_only(), true);
            let freed = whole - entry.record.cost();
            shared.records.refund(&mut self.record_bytes, freed);
            self.evicted.insert(entry.record.offset, (id, freed));
        }
    }

    pub(super) fn want_back(&mut self, id: u32) {
        self.wanted_back.insert(self.ledger[id].record.offset);
    }

    /// Sets memory aside for the oldest record that is wanted back, and has it fetched.
    pub(super) fn start_refetch(&mut self, shared: &mut Shared) {
        let Some(&offset) = self.wanted_back.first().filter(|_| self.side_read.is_none()) else {
            return;
        };
        let reserved = self.evicted[&offset].1;
        if shared.records.takes_back() {
            shared.records.charge(&mut self.record_bytes, reserved);
            self.stop_fetch(shared);
            self.side_read = Some(SideRead::Refetch { offset, reserved });
        }
    }

    /// Takes the first record at or after `offset`, or `None` at the log's end.
    pub(super) fn refetched(&mut self, offset: i64, record: Option<Record>, shared: &mut Shared) {
        self.stop_fetch(shared);
        self.end_side_read(shared);
        let Some(record) = record.filter(|record| record.offset == offset) else {
            return self.forget_evicted(offset, shared);
        };
        self.wanted_back.remove(&offset);
        if let Some((id, _)) = self.evicted.remove(&offset) {
            let entry = &mut self.ledger[id];
            shared.records.refund(&mut self.record_bytes, entry.record.cost());
            shared.records.charge(&mut self.record_bytes, record.cost());
            (entry.record, entry.flags.evicted) = (record, false);
            self.advance(self.ledger[id].lane, shared);
        }
    }

    pub(super) fn end_side_read(&mut self, shared: &mut Shared) {
        if let Some(SideRead::Refetch { reserved, .. }) = self.side_read.take() {
            shared.records.refund(&mut self.record_bytes, reserved);
        }
    }

    /// Retention has taken the log below `log_start`.
    pub(super) fn forget_removed(&mut self, log_start: i64, shared: &mut Shared) {
        while let Some(&offset) = self.wanted_back.first().filter(|&&offset| offset < log_start) {
            self.forget_evicted(offset, shared);
        }
    }

    fn forget_evicted(&mut self, offset: i64, shared: &mut Shared) {
        self.wanted_back.remove(&offset);
        let Some(&(id, _)) = self.evicted.get(&offset) else { return };
        let lane = self.ledger[id].lane;
        if !matches!(self.ledger[id].stage, Stage::Settled | Stage::Replaced(_)) {
            self.notify(id, Notice::Removed, shared);
            // What it was to replace must not finish with a record that never ran.
            self.reinstate(id);
            self.settle(id);
            self.update_held(lane);
        }
        self.advance(lane, shared);
    }
}
