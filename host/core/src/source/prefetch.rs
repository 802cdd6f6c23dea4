//! The memory for all inboxes of a processor. Only as many partitions fetch as it covers, and the
//! others take turns.

use std::collections::VecDeque;

use crate::Epoch;

/// More than this makes nothing faster.
const USEFUL_BYTES: usize = 32 << 20;
/// Stopping a fetch wastes the response that is under way, so a turn should be worth more than one.
const MIN_SLICE_BYTES: usize = 2 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Prefetch {
    pub capacity: usize,
    /// By records in inboxes.
    pub(super) held: usize,
    /// For fetches that have started and brought nothing yet.
    pub(super) reserved: usize,
    /// A partition stops fetching when its inbox holds this much, and wants more at half of it.
    pub(super) slice: usize,
    /// The ownerships that want a turn, in the order in which they get it.
    pub waiting: VecDeque<Epoch>,
}

impl Prefetch {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, held: 0, reserved: 0, slice: capacity, waiting: VecDeque::new() }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Sizes the slice for this many partitions that have more to fetch than they can take.
    pub fn divide(&mut self, backlogged: usize) {
        let even = self.capacity.min(USEFUL_BYTES) / backlogged.max(1);
        self.slice = even.max(MIN_SLICE_BYTES).min(self.capacity / 2);
    }

    /// Takes what each inbox holds and has reserved.
    pub fn check(&self, inboxes: impl Iterator<Item = (usize, usize)>) {
        let sums = inboxes.fold((0, 0), |sums, inbox| (sums.0 + inbox.0, sums.1 + inbox.1));
        assert_eq!((self.held, self.reserved), sums, "the inboxes add up");
    }

    /// A single record may be of any size.
    pub(super) fn has_room(&self, bytes: usize) -> bool {
        self.held + bytes <= self.capacity || self.held == 0
    }
}
