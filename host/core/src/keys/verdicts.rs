//! What a call's result does to its record.

use std::time::Duration;

use super::entry::Stage;
use super::{Context, Keys};
use crate::ids::RecordId;
use crate::outbox::Purpose;
use crate::{
    CallResult, DeadLetter, Failure, Fate, Notice, OnFailure, Outcome, Output, Repeat, Settings,
    Ticket, Verdict,
};

/// How long a record waits after the host had no memory for its call.
const NO_MEMORY_DELAY: Duration = Duration::from_millis(20);
/// A record that has lost its instance this often goes alone, and is found out if it was the cause all
/// along. Each loss halves the calls that share one, so by then few need an instance each.
const MAX_DISTURBANCES: u8 = 6;

impl Keys {
    pub fn call_ended(&mut self, Ticket(id): Ticket, result: CallResult, cx: &mut Context<'_>) {
        let reserved = self.queues.end_call(id);
        cx.outbox.release(reserved, cx.outgoing);
        let entry = &mut self.queues[id];
        let (lane, is_stale) = (entry.lane, std::mem::take(&mut entry.flags.is_stale));
        entry.cell.into_iter().for_each(|cell| self.cells[cell].is_lent = false);
        entry.flags.canary = matches!(result, CallResult::FromCanary(_));
        entry.flags.got_no_instance = matches!(result, CallResult::NoMemory);
        match result {
            CallResult::Withdrawn => {
                self.rewind(id, None, cx);
                self.refund_rates(cx);
            }
            CallResult::Inconclusive(failure) => {
                entry.flags.called_singly = true;
                self.rewind(id, Some(Repeat::SharedFailure(failure)), cx);
            }
            CallResult::Disturbed => {
                entry.flags.disturbed = entry.flags.disturbed.saturating_add(1);
                entry.flags.called_singly |= entry.flags.disturbed >= MAX_DISTURBANCES;
                self.rewind(id, Some(Repeat::Disturbed), cx);
            }
            // An earlier record of the same run has to run again, and this one after it.
            _ if is_stale || self.queues.lane_of(id).cursor != Some(id) => {
                self.rewind(id, Some(Repeat::Rewound), cx)
            }
            CallResult::NoMemory => self.back_off(id, NO_MEMORY_DELAY, cx),
            CallResult::Waits(wait) => self.wait(id, wait, cx),
            CallResult::Decided(outcome) | CallResult::FromCanary(outcome) => {
                // Its write may have to wait for the same again.
                if !(cx.settings.keeps_receipts() && outcome.verdict == Verdict::Ack) {
                    (self.queues[id].awaited, self.queues[id].flags.waits) = (None, 0);
                }
                self.queues[id].flags.called_singly |= outcome.verdict.broke_instance();
                let output_cost = outcome.output_cost();
                cx.outgoing.observe(output_cost);
                let cost = output_cost + self.copy_cost(id, &outcome.verdict, cx.settings);
                if cost <= reserved
                    || cx.outbox.may_keep_outputs(cost, cx.outgoing)
                    || self.awaited_by_cuts(cx.outbox) == Some(id)
                {
                    self.returned(id, outcome, cx);
                } else {
                    self.queues[id].output_bytes = cost.try_into().unwrap_or(u32::MAX);
                    self.rewind(id, Some(Repeat::NoRoom), cx);
                }
            }
        }
        self.unload_cell(id, cx);
        self.advance(lane, cx);
    }

    pub(super) fn apply_verdict(&mut self, id: RecordId, verdict: Verdict, cx: &mut Context<'_>) {
        let entry = &self.queues[id];
        let gives_up = match verdict {
            Verdict::Ack => false,
            Verdict::Retry { throttled, .. } => !throttled && entry.is_on_last_attempt(cx.settings),
            Verdict::Reject(_) => true,
        };
        match verdict {
            Verdict::Ack => self.queues.settle(id),
            Verdict::Reject(failure) if let Some(how) = self.decided_fate(id, cx.settings) => {
                self.give_up(id, failure, true, &how, cx)
            }
            // The handler that has replaced this one may do better.
            _ if gives_up && entry.flags.outdated => self.rewind(id, Some(Repeat::Rewound), cx),
            Verdict::Retry { failure, after, throttled } => {
                self.retry(id, failure, after, throttled, cx)
            }
            Verdict::Reject(failure) => {
                self.count_failure(id, &failure, false, cx);
                self.give_up(id, failure, true, &cx.settings.on_failure, cx);
            }
        }
    }

    /// Under `block`, a record that was `rejected` waits for an operator, and one that has only used
    /// up its attempts goes on being tried.
    pub(super) fn give_up(
        &mut self,
        id: RecordId,
        failure: Failure,
        rejected: bool,
        how: &OnFailure,
        cx: &mut Context<'_>,
    ) {
        if cx.settings.keeps_receipts() && *how != OnFailure::Block {
            // Those of its last attempt, which a cut takes together with its dead letter.
            let outputs = if self.queues[id].decision.is_none() {
                cx.outbox.take_held(id, cx.outgoing)
            } else {
                Vec::new()
            };
            if self.decide_to_give_up(id, (&failure, how), outputs, cx) {
                return;
            }
        }
        let entry = &mut self.queues[id];
        let (failed_attempts, lane) = (entry.failed_attempts, entry.lane);
        (entry.flags.acked, self.changed) = (false, true);
        let fate = match how {
            OnFailure::DeadLetter { topic } => {
                let origin = entry.record.identity(&self.topic, self.partition);
                let cause = (&failure, failed_attempts);
                let letter = DeadLetter::write(topic, &entry.record, &origin, cause, cx.settings);
                self.queues.settle(id);
                self.send(id, vec![letter], Purpose::DeadLetter, cx);
                Fate::DeadLetter
            }
            OnFailure::Skip => {
                cx.agenda.totals.skipped += 1;
                self.queues.settle(id);
                Fate::Skip
            }
            OnFailure::Block if rejected => {
                self.block(id);
                Fate::Block
            }
            OnFailure::Block => {
                self.back_off(id, cx.settings.backoff.max, cx);
                Fate::Block
            }
        };
        self.store_timer_failure(id, cx);
        self.queues.review_block(lane);
        self.notify(id, Notice::GaveUp { failure, failed_attempts, fate }, cx);
    }

    pub(super) fn block(&mut self, id: RecordId) {
        self.queues.block(id);
        self.changed = true;
    }

    fn returned(&mut self, id: RecordId, outcome: Outcome, cx: &mut Context<'_>) {
        *match outcome.verdict {
            Verdict::Ack => &mut cx.agenda.totals.acks,
            Verdict::Retry { .. } => &mut cx.agenda.totals.retries,
            Verdict::Reject(_) => &mut cx.agenda.totals.rejects,
        } += 1;
        let entry = &mut self.queues[id];
        (entry.flags.counted_in_quota, entry.flags.acked) =
            (false, outcome.verdict == Verdict::Ack);
        entry.output_bytes = 0;
        let (how, has_database) = (&cx.settings.on_failure, cx.settings.keeps_receipts());
        let is_final = has_database && *how != OnFailure::Block && !entry.flags.outdated;
        match outcome.verdict {
            Verdict::Ack if has_database => self.decide_ack(id, outcome, cx),
            Verdict::Ack => {
                self.tell_breaker_of_ack(id, cx);
                self.queues.settle(id);
                if !outcome.outputs.is_empty() {
                    self.send(id, outcome.outputs, Purpose::Outputs(Verdict::Ack), cx);
                }
                if let Some(cell) = self.changed_cell(id, outcome.changes, cx) {
                    self.change_cell(id, cell, cx);
                }
            }
            // Its outputs say that it was rejected, so they too wait until that is stored.
            Verdict::Reject(failure) if is_final && !outcome.outputs.is_empty() => {
                self.count_failure(id, &failure, false, cx);
                self.decide_to_give_up(id, (&failure, how), outcome.outputs, cx);
            }
            verdict => self.send_and_apply(id, verdict, outcome.outputs, cx),
        }
    }

    /// For a retry or a reject.
    pub(super) fn send_and_apply(
        &mut self,
        id: RecordId,
        verdict: Verdict,
        outputs: Vec<Output>,
        cx: &mut Context<'_>,
    ) {
        if outputs.is_empty() {
            return self.apply_verdict(id, verdict, cx);
        }
        self.send(id, outputs, Purpose::Outputs(verdict.clone()), cx);
        match cx.settings.is_exactly_once() {
            // One cut takes the outputs, and the attempt or the dead letter that goes with them.
            true => self.apply_verdict(id, verdict, cx),
            false => self.queues[id].stage = Stage::VerdictAwaitsOutputs,
        }
    }

    /// What its dead letter or its copy in a retry topic will cost, if the verdict can lead to one.
    fn copy_cost(&self, id: RecordId, verdict: &Verdict, settings: &Settings) -> usize {
        let entry = &self.queues[id];
        let writes_letters = matches!(settings.on_failure, OnFailure::DeadLetter { .. });
        let is_copied = match verdict {
            Verdict::Ack => false,
            Verdict::Reject(_) => writes_letters,
            Verdict::Retry { .. } if entry.is_on_last_attempt(settings) => writes_letters,
            Verdict::Retry { .. } => !settings.flow.retry_tiers.is_empty(),
        };
        if is_copied { DeadLetter::cost(&entry.record) } else { 0 }
    }
}
