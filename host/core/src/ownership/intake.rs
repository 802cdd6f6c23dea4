//! Records on their way from the source to their keys, and back when memory is short.
//!
//! A record is admitted once there is room for it, both in memory and in the commit's metadata.

use super::{Ownership, Shared};
use crate::keys::Keys;
use crate::source::{Arrival, Source};
use crate::{LogRange, OutOfRange, Record, StartPolicy};

impl Ownership {
    pub fn position(&self) -> i64 {
        self.source.position()
    }

    pub fn is_truncated(&self) -> bool {
        self.source.is_truncated()
    }

    pub fn is_backlogged(&self) -> bool {
        self.source.is_backlogged()
    }

    pub fn receive(&mut self, record: Record, shared: &mut Shared) {
        let arrival = self.source.receive(record, &mut shared.for_source());
        self.take_arrival(arrival, shared);
    }

    /// The fetch reached `offset` with no record in between.
    pub fn reach(&mut self, offset: i64, shared: &mut Shared) {
        let arrival = self.source.reach(offset, &mut shared.for_source());
        self.take_arrival(arrival, shared);
    }

    pub fn fetch_failed(&mut self, shared: &mut Shared) {
        self.source.fetch_failed(&mut shared.for_source());
    }

    /// Whether a fetch has failed since this was last asked.
    pub fn take_fetch_failure(&mut self) -> bool {
        std::mem::take(&mut self.source.wants_look_up)
    }

    /// The next fetch checks the log against its history again.
    pub fn restart_fetch(&mut self, shared: &mut Shared) {
        self.source.stop_fetch(&mut shared.for_source());
    }

    /// Goes on after a failed fetch. An error means that `policy` forbids that.
    pub fn take_log_range(
        &mut self,
        log: LogRange,
        policy: StartPolicy,
        shared: &mut Shared,
    ) -> Result<(), OutOfRange> {
        if !self.source.needs_log_range() || !self.is_open() {
            return Ok(());
        }
        let first_unfinished = self.source.checkpoint(self.keys.unfinished(&self.outbox)).base;
        self.source.take_log_range(log, first_unfinished, policy, &mut shared.for_source())?;
        self.keys.end_refetch(&mut shared.records);
        self.keys.log_starts_at(log.start, &mut shared.for_keys(&mut self.outbox));
        Ok(())
    }

    /// Admits what fits, and asks for more when the inbox runs low.
    pub fn refill(&mut self, shared: &mut Shared) {
        if !self.source.is_refetching() {
            self.keys.end_refetch(&mut shared.records);
        }
        if !self.is_open() || self.source.is_truncated() {
            return;
        }
        while self.source.next_in_inbox().is_some_and(|next| self.can_admit(next, shared))
            && let Some(record) = self.source.take_from_inbox(&mut shared.prefetch)
        {
            self.admit(record, shared);
        }
        if self.source.can_refetch()
            && let Some(offset) = self.keys.start_refetch(&mut shared.records)
        {
            self.source.refetch(offset, &mut shared.for_source());
        }
        self.admit_inherited(self.source.first_unadmitted(), shared);
        self.tend_state(shared);
        let room = Room::left(&self.keys, shared);
        self.source.ask_for_turn(|source| room.is_starving(source), &mut shared.for_source());
    }

    /// See [`Source::take_turn`].
    pub fn take_turn_to_fetch(&mut self, shared: &mut Shared) -> bool {
        let starving = Room::left(&self.keys, shared).is_starving(&self.source);
        !self.is_open() || self.source.take_turn(starving, &mut shared.for_source())
    }

    /// Gives memory back, if the partition is stuck or its share has shrunk.
    pub fn sweep(&mut self, others_wait_to_fetch: bool, shared: &mut Shared) {
        let is_idle = self.source.sweep(others_wait_to_fetch, &mut shared.for_source());
        if is_idle && self.keys.len() + self.source.inbox_len() == 0 {
            self.source.shrink();
            self.keys.shrink();
            self.outbox.shrink();
        }
        while let Some(shed) = self.keys.shed(&mut shared.for_keys(&mut self.outbox)) {
            self.source.take_back(shed, &mut shared.for_source());
            self.state.iter_mut().for_each(|state| state.schedule.records_shed());
        }
        let cx = &mut shared.for_keys(&mut self.outbox);
        self.keys.evict(cx);
        self.keys.unload_cells(cx);
        self.keys.retry_remedies(cx);
    }

    fn take_arrival(&mut self, arrival: Arrival, shared: &mut Shared) {
        match arrival {
            Arrival::Next(record)
                if self.source.inbox_len() == 0 && self.can_admit(&record, shared) =>
            {
                self.source.admitted_directly(&record);
                self.admit(record, shared);
            }
            Arrival::Next(record) => self.source.keep(record, &mut shared.for_source()),
            Arrival::Refetched(offset, record) => {
                self.keys.refetched(offset, record, &mut shared.for_keys(&mut self.outbox))
            }
            Arrival::Nothing => {}
        }
    }

    fn can_admit(&self, record: &Record, shared: &Shared) -> bool {
        Room::for_cost(record.cost(), &self.keys, shared).takes(record.offset, &self.source)
            || self.source.was_finished(record.offset)
    }

    fn admit(&mut self, record: Record, shared: &mut Shared) {
        if let Some(state) = &mut self.state {
            state.schedule.record_admitted(&record, shared.agenda.now);
        }
        self.admit_inherited(record.offset, shared);
        let receipt = self.take_inherited(record.offset);
        if let Some(past) = self.source.admit(record.offset) {
            self.keys.admit(record, (past, receipt), &mut shared.for_keys(&mut self.outbox));
        }
    }
}

/// Whether one more record can be admitted.
struct Room<'a> {
    keys: &'a Keys,
    in_memory: bool,
    metadata_bits: usize,
}

impl<'a> Room<'a> {
    fn for_cost(cost: usize, keys: &'a Keys, shared: &Shared) -> Self {
        Self {
            keys,
            in_memory: keys.has_memory_for(cost, &shared.records),
            metadata_bits: shared.metadata_room().gap_bits,
        }
    }

    /// For the smallest of records.
    fn left(keys: &'a Keys, shared: &Shared) -> Self {
        Self::for_cost(1, keys, shared)
    }

    fn takes(&self, offset: i64, source: &Source) -> bool {
        self.in_memory
            && (source.is_known(offset)
                || self.keys.metadata_bits_with(offset) <= self.metadata_bits)
    }

    /// Nothing is prefetched, though another record could be admitted.
    fn is_starving(&self, source: &Source) -> bool {
        source.inbox_len() == 0 && self.takes(source.position(), source)
    }
}
