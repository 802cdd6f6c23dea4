use std::time::Duration;

use crate::agenda::Agenda;
use crate::budget::Budget;
use crate::checkpoint::{DEFAULT_MAX_BYTES, Room};
use crate::flow::FlowState;
use crate::outbox::{Outbox, Outgoing};
use crate::source::Prefetch;
use crate::{Settings, Time, keys, source};

/// What a processor's ownerships have in common. Each of their parts is lent only what it uses.
#[derive(Clone, Debug)]
pub(crate) struct Shared {
    pub settings: Settings,
    pub agenda: Agenda,
    /// For inboxes: a quarter of the buffer.
    pub prefetch: Prefetch,
    /// For admitted records: half of it.
    pub records: Budget,
    /// For wake-ups: an eighth more. They can wait for any record, so they must take no record's memory.
    pub wake_ups: Budget,
    /// For outputs and dead letters: the last quarter, which fetching can never take.
    pub outgoing: Outgoing,
    /// For each ownership's unchanged cells. Together they get a quarter of `state.cache`.
    pub cell_bytes: usize,
    /// For each ownership's sends in one cut. It is lowered when a cut takes too long.
    pub max_part_cost: usize,
    pub flow: FlowState,
    /// How much commit metadata the broker takes.
    pub metadata_bytes: usize,
    /// See [`Checkpoint::topic_entries`](crate::checkpoint::Checkpoint::topic_entries).
    pub topic_entries: Vec<u32>,
}

/// What one ownership holds of each budget.
#[derive(Clone, Copy)]
pub(crate) struct HeldBytes {
    pub records: usize,
    pub wake_ups: usize,
    pub outputs: usize,
}

impl Shared {
    pub fn new(settings: Settings, now: Time, seed: u64) -> Self {
        let quarter = settings.buffer_bytes / 4;
        Self {
            settings,
            agenda: Agenda::new(now, seed),
            prefetch: Prefetch::new(quarter),
            records: Budget::new(2 * quarter),
            wake_ups: Budget::new(quarter / 2),
            outgoing: Outgoing::new(Budget::new(quarter)),
            cell_bytes: 0,
            max_part_cost: usize::MAX,
            flow: FlowState::new(seed),
            metadata_bytes: DEFAULT_MAX_BYTES,
            topic_entries: Vec::new(),
        }
    }

    /// Splits the buffer between ownerships.
    pub fn divide_buffer(&mut self, held: impl ExactSizeIterator<Item = HeldBytes> + Clone) {
        let quarter = self.settings.buffer_bytes / 4;
        (self.records, self.outgoing.budget) = (Budget::new(2 * quarter), Budget::new(quarter));
        self.wake_ups = Budget::new(quarter / 2);
        self.prefetch.capacity = quarter;
        let cache = self.settings.state.map_or(0, |state| state.cache.0 as usize);
        self.cell_bytes = (cache / 4 / held.len().max(1)).max(1);
        self.prefetch.divide(held.len());
        self.records.divide(held.clone().map(|held| held.records));
        self.wake_ups.divide(held.clone().map(|held| held.wake_ups));
        self.outgoing.budget.divide(held.map(|held| held.outputs));
    }

    pub fn ttl(&self) -> Option<Duration> {
        self.settings.state?.ttl
    }

    pub fn metadata_room(&self) -> Room {
        Room::within(self.metadata_bytes, self.topic_entries.len(), self.settings.is_exactly_once())
    }

    pub fn buffered_bytes(&self) -> usize {
        self.prefetch.held()
            + self.records.total()
            + self.wake_ups.total()
            + self.outgoing.budget.total()
    }

    pub(super) fn for_source(&mut self) -> source::Context<'_> {
        source::Context { prefetch: &mut self.prefetch, agenda: &mut self.agenda }
    }

    pub(super) fn for_keys<'a>(&'a mut self, outbox: &'a mut Outbox) -> keys::Context<'a> {
        let Self { settings, agenda, records: budget, flow, outgoing, .. } = self;
        keys::Context {
            settings,
            agenda,
            budget,
            wake_up_budget: &mut self.wake_ups,
            cell_bytes: self.cell_bytes,
            flow,
            outbox,
            outgoing,
        }
    }
}
