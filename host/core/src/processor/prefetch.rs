//! Which partitions fetch. Only as many prefetch as the pool covers, and the rest take turns.

use std::collections::VecDeque;
use std::time::Duration;

use super::Processor;
use crate::partition::Fetch;
use crate::{Epoch, Event, Record};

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

    /// Retention removed the log below `offset`. Records that are already in memory still run.
    pub fn handle_reset(&mut self, epoch: Epoch, offset: i64) {
        self.update(epoch, |partition, shared| {
            partition.stop_fetch(shared);
            partition.skip_to(offset);
        });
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
                unreachable!("only partitions that want a fetch wait for one");
            };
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
                partition.fetch = Fetch::On { reserved };
                return Some(Event::Fetch(epoch, partition.position));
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
        let epochs: Vec<Epoch> = self.partitions.keys().copied().collect();
        for epoch in epochs {
            self.update(epoch, |partition, shared| {
                if !std::mem::take(&mut partition.moved) {
                    if contested && partition.inbox_bytes > 0 {
                        partition.drop_inbox(shared);
                    }
                    partition.shrink();
                }
                partition.shed(shared);
            });
        }
    }
}
