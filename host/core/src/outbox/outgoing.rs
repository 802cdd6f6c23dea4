//! What the outboxes of a processor share: memory, and the queue for the producer.

use std::collections::VecDeque;

use crate::SendId;
use crate::budget::Budget;
use crate::ids::LaneId;

#[derive(Clone, Debug)]
pub(crate) struct Outgoing {
    pub budget: Budget,
    pub queue: VecDeque<QueuedSend>,
    /// What a call's outputs are likely to cost.
    pub(super) expected_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct QueuedSend {
    pub id: SendId,
    pub lane: LaneId,
    pub(super) alone: bool,
}

impl Outgoing {
    pub fn new(budget: Budget) -> Self {
        Self { budget, queue: VecDeque::new(), expected_bytes: 0 }
    }

    /// Learns from one call's outputs. The expectation rises at once, and falls slowly.
    pub fn observe(&mut self, cost: usize) {
        let faded = self.expected_bytes - self.expected_bytes.div_ceil(16);
        self.expected_bytes = faded.max(cost);
    }
}
