//! Handing records to workers.

use std::time::Duration;

use super::entry::Stage;
use super::{Context, Keys};
use crate::agenda::Timer;
use crate::flow::Role;
use crate::ids::{LaneId, RecordId};
use crate::outbox::Outbox;
use crate::{Company, Ordering, Readiness, RunRecord, Settings, Ticket, Time};

/// How often a record looks again whether there is room for the outputs that it is known to have.
const ROOM_INTERVAL: Duration = Duration::from_millis(100);

impl Keys {
    pub fn has_work(&self) -> bool {
        self.queues.lanes().any_ready()
    }

    /// The calls of the next run, and whether a policy dealt with any record in place of a call.
    /// The processor's rate limit `allowed` so many, and a run of single calls is `run_len` long.
    pub fn take_run(
        &mut self,
        allowed: usize,
        run_len: usize,
        cx: &mut Context<'_>,
    ) -> (Vec<RunRecord>, bool) {
        let limit = match (allowed.min(self.allowance(cx)), cx.settings.batch) {
            (0, _) => return (Vec::new(), false),
            (_, Some(batch)) if !cx.flow.breaker.is_open() => self.batch_len(batch, cx),
            (allowed, _) => allowed.min(run_len),
        };
        let taken = self.take_calls(limit, cx);
        self.rate.spend(self.rate_limit(cx.settings), taken.0.len() as isize);
        taken
    }

    /// The timer for a record's backoff or delay has fired.
    pub fn redeliver(&mut self, id: RecordId, due: Time, outbox: &Outbox) {
        let stage = self.queues.ledger().get(id).map(|entry| entry.stage);
        if stage == Some(Stage::Backoff(due)) || stage == Some(Stage::Delayed(due)) {
            self.queues[id].stage = Stage::Queued;
            let lane = self.queues[id].lane;
            // Each refusal lowers the number of calls. From the back of a long line, that number would
            // grow again sooner than it falls, and the record might never find room.
            if self.queues[id].flags.got_no_instance && self.runnable(lane, outbox).is_some() {
                self.queues.push_first(lane);
            }
            self.wake(lane, outbox);
        }
    }

    pub(super) fn runnable(&self, lane: LaneId, outbox: &Outbox) -> Option<RecordId> {
        self.next_call(lane, outbox)
            .filter(|&id| !self.queues[id].flags.evicted && self.has_cell_ready(id))
    }

    /// Gives the rate limits back what a call that never ran took from them.
    pub(super) fn refund_rates(&mut self, cx: &mut Context<'_>) {
        self.rate.spend(self.rate_limit(cx.settings), -1);
        cx.flow.rate.spend(cx.settings.flow.rate_limit, -1);
    }

    pub(super) fn delay(&mut self, id: RecordId, due: Time, cx: &mut Context<'_>) {
        self.queues[id].stage = Stage::Delayed(due);
        cx.agenda.set_timer(due, self.epoch, Timer::Redeliver(id));
    }

    /// Up to `limit` calls, lane by lane, for as long as there is room for their outputs.
    fn take_calls(&mut self, limit: usize, cx: &mut Context<'_>) -> (Vec<RunRecord>, bool) {
        let mut calls = Vec::with_capacity(limit.min(self.len()));
        // With a database, a record has to read what the one before it has written.
        let one_per_key = cx.settings.keeps_receipts()
            || ((cx.settings.batch.is_some() || cx.settings.state.is_some())
                && cx.settings.options.ordering == Ordering::Key);
        self.queues.set_turn_len(if one_per_key { 1 } else { limit });
        let (has_policies, mut policy_acted) = (cx.settings.flow.judges_records(), false);
        // A policy can pass records over, so these may be others than the batch was measured by.
        let (mut bytes, max_bytes) =
            (0, cx.settings.batch.map_or(usize::MAX, |batch| batch.max_bytes));
        let awaited = self.awaited_by_cuts(cx.outbox);
        let awaited =
            awaited.filter(|&id| self.runnable(self.queues[id].lane, cx.outbox) == Some(id));
        awaited.into_iter().for_each(|id| self.queues.push_first(self.queues[id].lane));
        let mut needs_no_room = awaited.is_some();
        'lanes: while calls.len() < limit
            && (std::mem::take(&mut needs_no_room) || cx.outbox.has_room_for_call(cx.outgoing))
            && let Some(lane) = self.queues.pop_ready()
        {
            let mut next = self.runnable(lane, cx.outbox);
            let mut follows = false;
            while let Some(id) = next
                && calls.len() < limit
                && self.queues[id].stage == Stage::Queued
                && !self.queues[id].flags.evicted
                && cx.outbox.get(id).is_none()
                && self.has_cell_ready(id)
                && (awaited == Some(id) || cx.outbox.has_room_for_call(cx.outgoing))
            {
                let entry = &self.queues[id];
                if entry.is_wake_up()
                    && !entry.flags.is_timer
                    && entry.decision.is_none()
                    && (follows || !self.resolve_wake_up(id, cx))
                {
                    self.advance(lane, cx);
                    policy_acted = true;
                    break;
                }
                let entry = &self.queues[id];
                let (size, output_bytes) = (entry.record.size(), entry.output_bytes as usize);
                let has_own_run = entry.company() != Company::Newcomers
                    || (entry.flags.is_timer && cx.settings.batch.is_some());
                if !calls.is_empty() && (has_own_run || bytes + size > max_bytes) {
                    // It begins the next run. From the back of the line it would seldom come first.
                    if !follows {
                        self.queues.push_first(lane);
                    }
                    break 'lanes;
                }
                // A record that follows another is delayed or diverted once it is first in its lane.
                if output_bytes > 0
                    && awaited != Some(id)
                    && !cx.outbox.may_keep_outputs(output_bytes, cx.outgoing)
                {
                    if !follows {
                        self.delay(id, cx.agenda.now + ROOM_INTERVAL, cx);
                    }
                    break;
                }
                if self.queues[id].decision.is_some() {
                    self.follow_receipt(id, cx);
                    self.advance(lane, cx);
                    policy_acted = true;
                    break;
                }
                if has_policies && let Some(action) = self.ask_policies(id, cx) {
                    if !follows {
                        self.apply_policy(id, action, cx);
                        policy_acted = true;
                    }
                    break;
                }
                bytes += size;
                calls.push(self.start_call(id, follows, cx));
                if has_own_run {
                    break 'lanes;
                }
                (next, follows) = (self.queues[id].next.filter(|_| !one_per_key), true);
            }
        }
        (calls, policy_acted)
    }

    fn start_call(&mut self, id: RecordId, follows: bool, cx: &mut Context<'_>) -> RunRecord {
        let reserved = cx.outbox.reserve(self.queues[id].output_bytes as usize, cx.outgoing);
        self.queues.start_call(id, reserved);
        let downstream_worked = self.has_downstream_worked(id, cx);
        let state = self.lend_cell(id, cx);
        let entry = &mut self.queues[id];
        entry.started = cx.agenda.now;
        entry.flags.probe = cx.flow.breaker.is_open();
        entry.flags.downstream_worked = downstream_worked;
        (entry.flags.outdated, entry.flags.spent_attempt) = (false, false);
        RunRecord {
            ticket: Ticket(id),
            record: entry.record.clone(),
            attempt: entry.failed_attempts.saturating_add(1),
            follows,
            company: entry.company(),
            state,
            awaited: entry.awaited.clone(),
            readiness: Readiness::AsFetched,
            for_canary: false,
            failed_canary: entry.flags.failed_canary,
        }
    }

    /// How many calls the partition's rate limit allows. With none, a timer is set.
    fn allowance(&mut self, cx: &mut Context<'_>) -> usize {
        let now = cx.agenda.now;
        self.rate.allowance(self.rate_limit(cx.settings), now).unwrap_or_else(|due| {
            if self.paced_until <= now || due < self.paced_until {
                self.paced_until = due;
                cx.agenda.totals.rate_waits += 1;
                cx.agenda.set_timer(due, self.epoch, Timer::Dispatch);
            }
            0
        })
    }

    fn rate_limit(&self, settings: &Settings) -> Option<f64> {
        match self.role {
            Role::Shaping => settings.flow.shaping().map(|shaping| shaping.rate),
            _ => settings.flow.partition_rate_limit,
        }
    }
}
