use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use foldhash::fast::FixedState;

use super::prefetch::Prefetch;
use crate::budget::Budget;
use crate::checkpoint::DEFAULT_MAX_BYTES;
use crate::flow::Valves;
use crate::partition::Sent;
use crate::{Counters, Epoch, Event, Outcome, Settings, Time, Verdict};

/// What a processor's partitions have in common.
#[derive(Clone, Debug)]
pub(crate) struct Shared {
    pub settings: Settings,
    pub now: Time,
    pub rng: fastrand::Rng,
    pub hasher: FixedState,
    /// Admitted records: half of the buffer.
    pub records: Budget,
    /// Outputs and dead letters: a quarter, which fetching can never take.
    pub outputs: Budget,
    /// Records that wait for admission: the last quarter.
    pub prefetch: Prefetch,
    /// What a call's outputs are likely to cost. It rises at once and falls slowly.
    pub expected_output_bytes: usize,
    /// How much commit metadata the broker takes.
    pub metadata_bytes: usize,
    /// See [`Checkpoint::topic_entries`](crate::checkpoint::Checkpoint::topic_entries).
    pub topic_entries: Vec<u32>,
    pub timers: BinaryHeap<Reverse<(Time, Epoch, Timer)>>,
    pub events: VecDeque<Event>,
    pub sends: VecDeque<Sent>,
    pub counters: Counters,
    pub valves: Valves,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Timer {
    Redeliver(u32),
    Resend(u32),
    /// For a batch that lingers, or a partition at its rate limit.
    Offer,
}

impl Shared {
    pub fn new(settings: Settings, now: Time, seed: u64) -> Self {
        let quarter = settings.buffer_bytes / 4;
        Self {
            settings,
            now,
            rng: fastrand::Rng::with_seed(seed),
            hasher: FixedState::with_seed(seed),
            records: Budget::new(2 * quarter),
            outputs: Budget::new(quarter),
            prefetch: Prefetch::new(quarter),
            expected_output_bytes: 0,
            metadata_bytes: DEFAULT_MAX_BYTES,
            topic_entries: Vec::new(),
            timers: BinaryHeap::new(),
            events: VecDeque::new(),
            sends: VecDeque::new(),
            counters: Counters::default(),
            valves: Valves::default(),
        }
    }

    /// The budgets must be divided anew afterwards.
    pub fn resize(&mut self, buffer_bytes: usize) {
        let quarter = buffer_bytes / 4;
        (self.records, self.outputs) = (Budget::new(2 * quarter), Budget::new(quarter));
        self.prefetch.pool = quarter;
    }

    pub fn set_timer(&mut self, due: Time, epoch: Epoch, timer: Timer) {
        self.timers.push(Reverse((due, epoch, timer)));
    }

    pub fn count(&mut self, outcome: &Outcome) {
        *match outcome.verdict {
            Verdict::Ack => &mut self.counters.acks,
            Verdict::Retry { .. } => &mut self.counters.retries,
            Verdict::Reject(_) => &mut self.counters.rejects,
        } += 1;
    }

    pub fn expect_outputs(&mut self, cost: usize) {
        let faded = self.expected_output_bytes - self.expected_output_bytes.div_ceil(16);
        self.expected_output_bytes = faded.max(cost);
    }
}
