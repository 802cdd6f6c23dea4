//! What the fetcher brings, and whose turn it is to fetch.

use super::Processor;
use crate::{Epoch, Record};

impl Processor {
    /// Records of one partition, in offset order.
    pub fn handle_records(&mut self, epoch: Epoch, records: impl IntoIterator<Item = Record>) {
        self.update(epoch, |owned, shared| {
            let is_private = shared.settings.flow.is_private(&owned.partition.topic);
            for record in records {
                owned.receive(if is_private { record.unwrapped() } else { record }, shared);
            }
        });
    }

    /// The fetch got to `offset` without a further record, as it does past transaction markers.
    pub fn handle_position(&mut self, epoch: Epoch, offset: i64) {
        self.update(epoch, |owned, shared| owned.reach(offset, shared));
    }

    /// The fetch has stopped on an error. The partition is looked up anew.
    pub fn handle_fetch_failed(&mut self, epoch: Epoch) {
        self.update(epoch, |owned, shared| owned.fetch_failed(shared));
    }

    /// The client has connected anew, so the log may have changed under the fetch.
    pub fn handle_reconnect(&mut self, epoch: Epoch) {
        self.update(epoch, |owned, shared| owned.restart_fetch(shared));
    }

    /// The next offset that the partition needs fetched.
    pub fn position(&self, epoch: Epoch) -> Option<i64> {
        Some(self.ownerships.get(&epoch)?.position())
    }

    pub(super) fn start_next_fetch(&mut self) {
        while self.shared.agenda.events.is_empty()
            && let Some(epoch) = self.shared.prefetch.waiting.front()
        {
            let owned = self.ownerships.get_mut(epoch);
            if owned.is_some_and(|owned| !owned.take_turn_to_fetch(&mut self.shared)) {
                return;
            }
            self.shared.prefetch.waiting.pop_front();
        }
    }

    /// Takes memory back from stuck partitions, and wakes those that waited for what others held.
    pub(super) fn sweep(&mut self) {
        let backlogged = self.ownerships.values().filter(|owned| owned.is_backlogged());
        self.shared.prefetch.divide(backlogged.count());
        let some_wait = !self.shared.prefetch.waiting.is_empty();
        self.update_all(|owned, shared| owned.sweep(some_wait, shared));
    }
}
