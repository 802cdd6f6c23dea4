//! Handing records to workers.

use super::Partition;
use super::entry::Stage;
use crate::processor::Shared;
use crate::{Call, Ordering, Ticket, Time};

impl Partition {
    pub fn has_work(&self) -> bool {
        self.drain.is_none() && self.lanes.any_ready()
    }

    /// Up to `limit` calls, lane by lane, for as long as there is room for their outputs.
    pub fn take_calls(&mut self, limit: usize, shared: &mut Shared) -> Vec<Call> {
        let mut calls = Vec::with_capacity(limit.min(self.ledger.len()));
        let reserve = shared.expected_output_bytes;
        let one_per_key =
            shared.settings.batch.is_some() && shared.settings.ordering == Ordering::Key;
        // A partition with nothing outstanding always gets one call, so budgets cannot deadlock.
        let room = |held: usize, shared: &Shared| held == 0 || shared.outputs.fits(held, reserve);
        while calls.len() < limit
            && room(self.output_bytes, shared)
            && let Some(lane) = self.lanes.pop_ready()
        {
            let mut next = self.runnable(lane);
            let mut follows = false;
            while let Some(id) = next
                && calls.len() < limit
                && self.ledger[id].stage == Stage::Queued
                && room(self.output_bytes, shared)
            {
                shared.outputs.charge(&mut self.output_bytes, reserve);
                let entry = &mut self.ledger[id];
                entry.stage = Stage::Running(reserve);
                calls.push(Call {
                    ticket: Ticket(id),
                    record: entry.record.clone(),
                    attempt: entry.failed_attempts.saturating_add(1),
                    follows,
                });
                (next, follows) = (entry.next.filter(|_| !one_per_key), true);
            }
        }
        calls
    }

    /// Timers are never cancelled, so this checks that the record still waits for this one.
    pub fn redeliver(&mut self, id: u32, due: Time) {
        if self.ledger.get(id).is_some_and(|entry| entry.stage == Stage::Backoff(due)) {
            self.ledger[id].stage = Stage::Queued;
            self.wake(self.ledger[id].lane);
        }
    }
}
