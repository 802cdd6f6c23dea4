//! Which partitions fetch. Only as many prefetch as the pool covers, and the rest take turns.

use std::collections::VecDeque;
use std::time::Duration;

use super::Processor;
use crate::partition::Fetch;
use crate::{Epoch, Event, LogRange, OutOfRange, Record, StartPolicy};

/// More than this makes nothing faster.
const USEFUL_BYTES: usize = 32 << 20;
/// Stopping a fetch wastes the response that is under way, so a turn should be worth more than one.
const MIN_SLICE_BYTES: usize = 2 << 20;
/// A partition with nothing to work on fetches after this long, whether the pool has room or not.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Prefetch {
    pub pool: usize,
    pub held: usize,
    pub reserved: usize,
    /// A partition stops fetching when it holds this much, and wants more at half of it.
    pub slice: usize,
    pub waiting: VecDeque<Epoch>,
}

impl Prefetch {
    pub fn new(pool: usize) -> Self {
        Self { pool, held: 0, reserved: 0, slice: pool, waiting: VecDeque::new() }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.held + bytes <= self.pool || self.held == 0
    }

    pub fn divide(&mut self, backlogged: usize) {
        let even = self.pool.min(USEFUL_BYTES) / backlogged.max(1);
        self.slice = even.max(MIN_SLICE_BYTES).min(self.pool / 2);
    }
}

impl Processor {
    /// Records of one partition, in offset order.
    pub fn handle_records(&mut self, epoch: Epoch, records: impl IntoIterator<Item = Record>) {
        self.update(epoch, |partition, shared| {
            records.into_iter().for_each(|record| partition.receive(record, shared));
        });
    }

    /// The fetch got to `offset` without a further record, as it does past transaction markers.
    pub fn handle_position(&mut self, epoch: Epoch, offset: i64) {
        self.update(epoch, |partition, shared| partition.reach(offset, shared));
    }

    /// The fetch has stopped on an error. [`Event::FindLog`] follows.
    pub fn handle_fetch_failed(&mut self, epoch: Epoch) {
        self.update(epoch, |partition, shared| partition.fetch_failed(shared));
    }

    /// The client has connected anew, so the log may have changed under the fetch.
    pub fn handle_reconnect(&mut self, epoch: Epoch) {
        self.update(epoch, |partition, shared| partition.stop_fetch(shared));
    }

    /// The answer to [`Event::FindLog`]. An error means that `policy` forbids going on.
    pub fn handle_log(
        &mut self,
        epoch: Epoch,
        log: LogRange,
        policy: StartPolicy,
    ) -> Result<(), OutOfRange> {
        let mut result = Ok(());
        self.update(epoch, |partition, shared| result = partition.take_log(log, policy, shared));
        result
    }

    /// The next offset that the partition needs fetched.
    pub fn position(&self, epoch: Epoch) -> Option<i64> {
        Some(self.partitions.get(&epoch)?.position)
    }

    pub(super) fn next_fetch(&mut self) -> Option<Event> {
        loop {
            let epoch = *self.shared.prefetch.waiting.front()?;
            let Some(partition) = self.partitions.get_mut(&epoch).filter(|p| p.drain.is_none())
            else {
                self.shared.prefetch.waiting.pop_front();
                continue;
            };
            let Fetch::Wanted(since) = partition.fetch else {
                self.shared.prefetch.waiting.pop_front();
                continue;
            };
            if partition.has_side_read() {
                self.shared.prefetch.waiting.pop_front();
                return Some(partition.start_fetch(0));
            }
            let overdue = since + PATIENCE <= self.shared.now;
            let starving = partition.starving(&self.shared);
            let prefetch = &mut self.shared.prefetch;
            let reserved = prefetch.slice.saturating_sub(partition.inbox_bytes);
            let room = prefetch.held + prefetch.reserved + reserved <= prefetch.pool;
            if !room && !overdue {
                return None;
            }
            prefetch.waiting.pop_front();
            if room || starving {
                prefetch.reserved += reserved;
                return Some(partition.start_fetch(reserved));
            }
            partition.fetch = Fetch::Off;
        }
    }

    /// Takes memory back from stuck partitions, and wakes those that waited for what others held.
    pub(super) fn sweep(&mut self) {
        let backlogged = self
            .partitions
            .values()
            .filter(|p| p.inbox_bytes > 0 || !matches!(p.fetch, Fetch::On { .. }));
        self.shared.prefetch.divide(backlogged.count());
        let contested = !self.shared.prefetch.waiting.is_empty();
        self.update_all(|partition, shared| {
            if !std::mem::take(&mut partition.moved) {
                if contested && partition.inbox_bytes > 0 {
                    partition.drop_inbox(shared);
                }
                partition.shrink();
            }
            partition.shed(shared);
            partition.evict(shared);
            partition.retry_remedies(shared);
        });
    }
}
