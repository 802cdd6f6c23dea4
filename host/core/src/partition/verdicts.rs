//! What a call's result does to its record.

use std::time::Duration;

use super::Partition;
use super::entry::{Purpose, Stage};
use crate::dead_letter::DeadLetter;
use crate::processor::Shared;
use crate::{CallResult, Event, Failure, Fate, Notice, OnFailure, Outcome, Ticket, Time, Verdict};

const CROWDED_DELAY: Duration = Duration::from_millis(20);

impl Partition {
    pub fn apply(&mut self, Ticket(id): Ticket, result: CallResult, shared: &mut Shared) {
        let Stage::Running(reserved) = self.ledger[id].stage else {
            unreachable!("a result for a record that is not running");
        };
        shared.outputs.refund(&mut self.output_bytes, reserved);
        let lane = self.ledger[id].lane;
        match result {
            CallResult::Withdrawn => {
                self.ledger[id].stage = Stage::Queued;
                self.refund(shared);
            }
            // An earlier record of the same batch has to run again, and this one after it.
            _ if self.lanes[lane].cursor != Some(id) => self.ledger[id].stage = Stage::Queued,
            CallResult::Crowded => self.postpone(id, CROWDED_DELAY, shared),
            CallResult::Returned(outcome) => self.returned(id, outcome, shared),
        }
        self.advance(lane, shared);
    }

    /// Finishes what can finish at the front of a lane, and lets its next record start.
    pub(super) fn advance(&mut self, lane: u32, shared: &mut Shared) {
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
        self.ledger[id].flags.metered = false;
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
        let entry = &mut self.ledger[id];
        let is_last = || entry.is_on_last_attempt(&shared.settings);
        match verdict {
            Verdict::Ack => self.settle(id),
            Verdict::Reject(_) if entry.flags.outdated => entry.stage = Stage::Queued,
            Verdict::Retry { throttled: false, .. } if entry.flags.outdated && is_last() => {
                entry.stage = Stage::Queued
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
        let failed_attempts = entry.failed_attempts;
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
                entry.stage = Stage::Rejected;
                let lane = &mut self.lanes[entry.lane];
                lane.held |= lane.cursor != Some(id);
                Fate::Block
            }
            OnFailure::Block => {
                self.postpone(id, shared.settings.backoff.max, shared);
                Fate::Block
            }
        };
        self.notify(id, Notice::GaveUp { failure, failed_attempts, fate }, shared);
    }

    /// The record needs no further call, so its key's next record may start.
    pub(super) fn settle(&mut self, id: u32) {
        let entry = &mut self.ledger[id];
        entry.stage = Stage::Settled;
        let lane = &mut self.lanes[entry.lane];
        if lane.cursor == Some(id) {
            lane.cursor = entry.next;
        }
    }

    pub(super) fn notify(&self, id: u32, notice: Notice, shared: &mut Shared) {
        let offset = self.ledger[id].record.offset;
        shared.events.push_back(Event::Notice(self.epoch, offset, notice));
    }
}
