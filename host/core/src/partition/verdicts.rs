//! What a call's result does to its record.

use std::time::Duration;

use super::Partition;
use super::entry::{Purpose, Stage};
use crate::dead_letter::DeadLetter;
use crate::processor::Shared;
use crate::{
    CallResult, Event, Failure, Fate, Notice, OnFailure, Outcome, Repeat, Ticket, Time, Verdict,
};

const CROWDED_DELAY: Duration = Duration::from_millis(20);

impl Partition {
    pub fn apply(&mut self, Ticket(id): Ticket, result: CallResult, shared: &mut Shared) {
        let Stage::Running(reserved) = self.ledger[id].stage else {
            unreachable!("a result for a record that is not running");
        };
        shared.outputs.refund(&mut self.output_bytes, reserved);
        let lane = self.ledger[id].lane;
        self.lanes[lane].running -= 1;
        let flags = &mut self.ledger[id].flags;
        flags.canary = matches!(result, CallResult::FromCanary(_));
        match result {
            CallResult::Withdrawn => {
                self.ledger[id].stage = Stage::Queued;
                self.refund(shared);
            }
            CallResult::Inconclusive(failure) => {
                flags.alone = true;
                self.repeat(id, Repeat::SharedFailure(failure), shared);
            }
            // An earlier record of the same run has to run again, and this one after it.
            _ if self.lanes[lane].cursor != Some(id) => self.repeat(id, Repeat::Rewound, shared),
            CallResult::Crowded => self.postpone(id, CROWDED_DELAY, shared),
            CallResult::Returned(outcome) | CallResult::FromCanary(outcome) => {
                shared.expect_outputs(outcome.output_cost());
                let cost = outcome.output_cost() + self.copy_cost(id, &outcome.verdict, shared);
                if cost <= reserved || shared.outputs.tolerates(self.output_bytes, cost) {
                    self.returned(id, outcome, shared);
                } else {
                    self.ledger[id].output_bytes = cost.try_into().unwrap_or(u32::MAX);
                    self.repeat(id, Repeat::NoRoom, shared);
                }
            }
        }
        self.advance(lane, shared);
    }

    /// What its dead letter or its copy in a retry topic will cost, if the verdict can lead to one.
    fn copy_cost(&self, id: u32, verdict: &Verdict, shared: &Shared) -> usize {
        let (entry, settings) = (&self.ledger[id], &shared.settings);
        let writes_letters = matches!(settings.on_failure, OnFailure::DeadLetter { .. });
        let is_copied = match verdict {
            Verdict::Ack => false,
            Verdict::Reject(_) => writes_letters,
            Verdict::Retry { .. } if entry.is_on_last_attempt(settings) => writes_letters,
            Verdict::Retry { .. } => !settings.flow.retry_tiers.is_empty(),
        };
        if is_copied { DeadLetter::cost(&entry.record) } else { 0 }
    }

    fn repeat(&mut self, id: u32, why: Repeat, shared: &mut Shared) {
        self.ledger[id].stage = Stage::Queued;
        self.notify(id, Notice::Repeating(why), shared);
    }

    /// Takes every step that a lane is ready for: remedies, resends, finishing and the next call.
    pub(super) fn advance(&mut self, lane: u32, shared: &mut Shared) {
        if !self.remedies.is_empty() {
            self.apply_remedies(lane, shared);
        }
        self.continue_repair(lane, shared);
        while let Some(head) = self.lanes.get(lane).map(|lane| lane.head) {
            let decider =
                if let Stage::Replaced(newest) = self.ledger[head].stage { newest } else { head };
            if !self.ledger[decider].can_finish() {
                break;
            }
            let (sends, record) = (self.take_sends(head, shared), self.remove(head, shared).record);
            let (counters, moved) = (&mut shared.counters, sends == Some(Purpose::Move));
            counters.finished += 1;
            counters.dead_letters += u64::from(sends == Some(Purpose::DeadLetter));
            counters.moved += u64::from(moved);
            counters.compacted += u64::from(decider != head);
            let produced =
                record.origin.as_ref().map_or(record.timestamp_ms(), |origin| origin.timestamp_ms);
            if let Some(millis) = produced.filter(|_| !moved) {
                counters
                    .end_to_end
                    .observe(shared.now.since(Time((millis.max(0) as u64).saturating_mul(1000))));
            }
            self.dirty = true;
        }
        self.wake(lane);
    }

    fn returned(&mut self, id: u32, outcome: Outcome, shared: &mut Shared) {
        shared.count(&outcome);
        let Outcome { verdict, outputs } = outcome;
        let entry = &mut self.ledger[id];
        (entry.flags.metered, entry.flags.acked) = (false, verdict == Verdict::Ack);
        entry.output_bytes = 0;
        if verdict == Verdict::Ack {
            self.tell_breaker_of_ack(id, shared);
        }
        if outputs.is_empty() {
            return self.enact(id, verdict, shared);
        }
        match verdict {
            Verdict::Ack => self.settle(id),
            _ => self.ledger[id].stage = Stage::Deferred,
        }
        self.send(id, outputs, Purpose::Outputs(verdict), shared);
    }

    pub(super) fn enact(&mut self, id: u32, verdict: Verdict, shared: &mut Shared) {
        let entry = &self.ledger[id];
        let is_last = || entry.is_on_last_attempt(&shared.settings);
        match verdict {
            Verdict::Ack => self.settle(id),
            Verdict::Reject(_) if entry.flags.outdated => self.repeat(id, Repeat::Rewound, shared),
            Verdict::Retry { throttled: false, .. } if entry.flags.outdated && is_last() => {
                self.repeat(id, Repeat::Rewound, shared)
            }
            Verdict::Retry { failure, after, throttled } => {
                self.retry(id, failure, after, throttled, shared)
            }
            Verdict::Reject(failure) => {
                self.note_failure(id, &failure, false, shared);
                self.give_up(id, failure, true, &shared.settings.on_failure.clone(), shared);
            }
        }
    }

    pub(super) fn give_up(
        &mut self,
        id: u32,
        failure: Failure,
        rejected: bool,
        how: &OnFailure,
        shared: &mut Shared,
    ) {
        let entry = &mut self.ledger[id];
        let (failed_attempts, lane) = (entry.failed_attempts, entry.lane);
        (entry.flags.acked, self.dirty) = (false, true);
        let fate = match how {
            OnFailure::DeadLetter { topic } => {
                let origin = entry.record.identity(&self.topic, self.number);
                let letter = DeadLetter::write(
                    topic,
                    &entry.record,
                    &origin,
                    (&failure, failed_attempts),
                    &shared.settings,
                );
                self.settle(id);
                self.send(id, vec![letter], Purpose::DeadLetter, shared);
                Fate::DeadLetter
            }
            OnFailure::Skip => {
                shared.counters.skipped += 1;
                self.settle(id);
                Fate::Skip
            }
            OnFailure::Block if rejected => {
                self.block(id);
                Fate::Block
            }
            OnFailure::Block => {
                self.postpone(id, shared.settings.backoff.max, shared);
                Fate::Block
            }
        };
        self.update_held(lane);
        self.notify(id, Notice::GaveUp { failure, failed_attempts, fate }, shared);
    }

    pub(super) fn block(&mut self, id: u32) {
        (self.ledger[id].stage, self.dirty) = (Stage::Rejected, true);
        self.lanes[self.ledger[id].lane].held |= self.is_passed(id);
    }

    /// The record needs no further call, so its key's next record may start.
    pub(super) fn settle(&mut self, id: u32) {
        self.ledger[id].stage = Stage::Settled;
        let lane = self.ledger[id].lane;
        if self.lanes[lane].cursor == Some(id) {
            let needs_call =
                |&id: &u32| !matches!(self.ledger[id].stage, Stage::Settled | Stage::Replaced(_));
            let next = self.lane_from(id).find(needs_call);
            self.lanes[lane].cursor = next;
        }
    }

    pub(super) fn notify(&self, id: u32, notice: Notice, shared: &mut Shared) {
        let offset = self.ledger[id].record.offset;
        shared.events.push_back(Event::Notice(self.epoch, offset, notice));
    }
}
