//! The order in which lanes get their calls.
//!
//! In plain rotation the longest lanes would be left for last, and run one by one beside empty slots.
//! So they have a quicker line, which gets a fixed share of the turns and cannot starve the rest.

use std::collections::VecDeque;

use crate::ids::LaneId;

/// So many other lanes are served for each long one.
const OTHERS_PER_LONG: usize = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Ready {
    long: VecDeque<LaneId>,
    others: VecDeque<LaneId>,
    /// Others that go before the next long lane.
    owed: usize,
}

impl Ready {
    pub fn push(&mut self, lane: LaneId, is_long: bool) {
        let is_quicker = (self.long.len() + 1) * OTHERS_PER_LONG < self.others.len();
        if is_long && is_quicker { &mut self.long } else { &mut self.others }.push_back(lane);
    }

    pub fn push_first(&mut self, lane: LaneId) {
        self.others.push_front(lane);
        self.owed += 1;
    }

    pub fn pop(&mut self) -> Option<LaneId> {
        if self.others.is_empty() || (self.owed == 0 && !self.long.is_empty()) {
            self.owed = OTHERS_PER_LONG;
            return self.long.pop_front();
        }
        self.owed = self.owed.saturating_sub(1);
        self.others.pop_front()
    }

    pub fn iter(&self) -> impl Iterator<Item = LaneId> {
        self.others.iter().chain(&self.long).copied()
    }

    pub fn is_empty(&self) -> bool {
        self.others.is_empty() && self.long.is_empty()
    }

    pub fn shrink(&mut self) {
        self.long.shrink_to_fit();
        self.others.shrink_to_fit();
    }
}
