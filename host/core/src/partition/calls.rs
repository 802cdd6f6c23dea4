//! Handing records to workers.

use std::time::Duration;

use super::Partition;
use super::entry::Stage;
use crate::flow::Role;
use crate::processor::{Shared, Timer};
use crate::{Call, Ordering, Ticket, Time};

/// How often a record looks again whether there is room for the outputs that it is known to have.
const ROOM_INTERVAL: Duration = Duration::from_millis(100);

impl Partition {
    pub fn has_work(&self) -> bool {
        self.drain.is_none() && self.lanes.any_ready()
    }

    /// How many calls its own rate limit allows. With none, a timer is set.
    pub fn allowance(&mut self, shared: &mut Shared) -> usize {
        self.rate.allowance(self.rate_limit(shared), shared.now).unwrap_or_else(|due| {
            if self.paced_until <= shared.now || due < self.paced_until {
                self.paced_until = due;
                shared.counters.rate_waits += 1;
                shared.set_timer(due, self.epoch, Timer::Offer);
            }
            0
        })
    }

    /// Up to `limit` calls, lane by lane, for as long as there is room for their outputs. Also says
    /// whether a policy dealt with any record instead.
    pub fn take_calls(&mut self, limit: usize, shared: &mut Shared) -> (Vec<Call>, bool) {
        let mut calls = Vec::with_capacity(limit.min(self.ledger.len()));
        let expected = shared.expected_output_bytes;
        let one_per_key =
            shared.settings.batch.is_some() && shared.settings.ordering == Ordering::Key;
        let (screens, probe, mut screened) =
            (shared.settings.flow.screens(), shared.valves.breaker.is_open(), false);
        // A partition with nothing outstanding always gets one call, so budgets cannot deadlock.
        let room = |held: usize, shared: &Shared| held == 0 || shared.outputs.fits(held, expected);
        // A policy can pass records over, so these may be others than the batch was measured by.
        let (mut bytes, max_bytes) =
            (0, shared.settings.batch.map_or(usize::MAX, |batch| batch.max_bytes));
        'lanes: while calls.len() < limit
            && room(self.output_bytes, shared)
            && let Some(lane) = self.lanes.pop_ready()
        {
            let mut next = self.runnable(lane);
            let mut follows = false;
            while let Some(id) = next
                && calls.len() < limit
                && self.ledger[id].stage == Stage::Queued
                && !self.ledger[id].flags.evicted
                && room(self.output_bytes, shared)
            {
                let entry = &self.ledger[id];
                let (size, alone, known) =
                    (entry.record.size(), entry.flags.alone, entry.output_bytes as usize);
                if !calls.is_empty() && (alone || bytes + size > max_bytes) {
                    self.wake(lane);
                    break 'lanes;
                }
                if known > 0 && !shared.outputs.tolerates(self.output_bytes, known) {
                    if !follows {
                        self.delay(id, shared.now + ROOM_INTERVAL, shared);
                    }
                    break;
                }
                if screens && let Some(detour) = self.screen(id, shared) {
                    // A follower's turn comes once it is first in its lane.
                    if !follows {
                        self.take_detour(id, detour, shared);
                        screened = true;
                    }
                    break;
                }
                bytes += size;
                let reserve = match shared.outputs.fits(self.output_bytes, expected) {
                    true if known == 0 => expected,
                    _ => known,
                };
                shared.outputs.charge(&mut self.output_bytes, reserve);
                self.lanes[lane].running += 1;
                let vouched = self.is_vouched_for(id, shared);
                let entry = &mut self.ledger[id];
                (entry.stage, entry.started) = (Stage::Running(reserve), shared.now);
                let flags = &mut entry.flags;
                (flags.probe, flags.vouched, flags.outdated) = (probe, vouched, false);
                calls.push(Call {
                    ticket: Ticket(id),
                    record: entry.record.clone(),
                    attempt: entry.failed_attempts.saturating_add(1),
                    follows,
                    failed_canary: entry.flags.failed_canary,
                });
                if alone {
                    break 'lanes;
                }
                (next, follows) = (entry.next.filter(|_| !one_per_key), true);
            }
        }
        self.rate.spend(self.rate_limit(shared), calls.len() as isize);
        (calls, screened)
    }

    /// Gives the rate limits back what a call that never ran took from them.
    pub(super) fn refund(&mut self, shared: &mut Shared) {
        self.rate.spend(self.rate_limit(shared), -1);
        shared.valves.rate.spend(shared.settings.flow.rate_limit, -1);
    }

    pub(super) fn delay(&mut self, id: u32, due: Time, shared: &mut Shared) {
        self.ledger[id].stage = Stage::Delayed(due);
        shared.set_timer(due, self.epoch, Timer::Redeliver(id));
    }

    /// Timers are never cancelled, so this checks that the record still waits for this one.
    pub fn redeliver(&mut self, id: u32, due: Time) {
        if self
            .ledger
            .get(id)
            .is_some_and(|entry| [Stage::Backoff(due), Stage::Delayed(due)].contains(&entry.stage))
        {
            self.ledger[id].stage = Stage::Queued;
            self.wake(self.ledger[id].lane);
        }
    }

    fn rate_limit(&self, shared: &Shared) -> Option<f64> {
        let flow = &shared.settings.flow;
        match self.role {
            Role::Shaping => flow.shaping().map(|shaping| shaping.rate),
            _ => flow.partition_rate_limit,
        }
    }
}
