//! What a call's result does to its record.

use std::time::Duration;

use super::Partition;
use super::entry::{Purpose, Stage, Trouble};
use crate::dead_letter::DeadLetter;
use crate::processor::{Shared, Timer};
use crate::{
    CallResult, Event, Failure, Fate, Notice, OnFailure, Outcome, Settings, Ticket, Verdict,
};

/// A handler that always asks for no delay must not keep a core busy.
const MIN_DELAY: Duration = Duration::from_millis(5);
const CROWDED_DELAY: Duration = Duration::from_millis(20);

impl Partition {
    pub fn apply(&mut self, Ticket(id): Ticket, result: CallResult, shared: &mut Shared) {
        let Stage::Running(reserved) = self.ledger[id].stage else {
            unreachable!("a result for a record that is not running");
        };
        shared.outputs.refund(&mut self.output_bytes, reserved);
        let lane = self.ledger[id].lane;
        match result {
            CallResult::Withdrawn => self.ledger[id].stage = Stage::Queued,
            // An earlier record of the same batch has to run again, and this one after it.
            _ if self.lanes[lane].cursor != Some(id) => self.ledger[id].stage = Stage::Queued,
            CallResult::Crowded => self.postpone(id, CROWDED_DELAY, shared),
            CallResult::Returned(outcome) => self.returned(id, outcome, shared),
        }
        self.advance(lane, shared);
    }

    /// Finishes what can finish at the front of a lane, and lets its next record start.
    pub(super) fn advance(&mut self, lane: u32, shared: &mut Shared) {
        while let Some(head) = self.lanes.get(lane).map(|lane| lane.head)
            && self.ledger[head].can_finish()
        {
            let sends = self.take_sends(head, shared);
            shared.counters.finished += 1;
            shared.counters.dead_letters += u64::from(sends == Some(Purpose::DeadLetter));
            self.remove(head, shared);
            self.dirty = true;
        }
        self.wake(lane);
    }

    fn returned(&mut self, id: u32, outcome: Outcome, shared: &mut Shared) {
        shared.count(&outcome);
        let Outcome { verdict, outputs } = outcome;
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
        let (failure, after, throttled) = match verdict {
            Verdict::Ack => return self.settle(id),
            Verdict::Reject(failure) => {
                self.note_failure(id, &failure, false, shared);
                return self.give_up(id, failure, true, shared);
            }
            Verdict::Retry { failure, after, throttled } => (failure, after, throttled),
        };
        let failures = self.note_failure(id, &failure, throttled, shared);
        let failed_attempts = self.ledger[id].failed_attempts;
        if !throttled && shared.settings.exhausted(failed_attempts) {
            return self.give_up(id, failure, false, shared);
        }
        let delay = match after {
            Some(after) => after.clamp(MIN_DELAY, Settings::MAX_DELAY),
            None => shared.settings.backoff.delay(failures, &mut shared.rng),
        };
        self.postpone(id, delay, shared);
        self.notify(id, Notice::Retrying { failure, failed_attempts, delay }, shared);
    }

    /// Returns how often the record has been put off, throttled or not.
    fn note_failure(
        &mut self,
        id: u32,
        failure: &Failure,
        throttled: bool,
        shared: &mut Shared,
    ) -> u32 {
        self.dirty = true;
        let entry = &mut self.ledger[id];
        let before = entry.trouble.as_ref().map_or(0, |trouble| trouble.throttles);
        let throttles = before.saturating_add(throttled.into());
        entry.trouble = Some(Box::new(Trouble { last: failure.clone(), throttles }));
        if !throttled {
            entry.failed_attempts = entry.failed_attempts.saturating_add(1);
            shared.counters.failures[failure.kind as usize] += 1;
        }
        entry.failed_attempts.saturating_add(throttles)
    }

    fn give_up(&mut self, id: u32, failure: Failure, rejected: bool, shared: &mut Shared) {
        let entry = &mut self.ledger[id];
        let failed_attempts = entry.failed_attempts;
        let fate = match &shared.settings.on_failure {
            OnFailure::DeadLetter { topic } => {
                let letter = DeadLetter {
                    settings: &shared.settings,
                    origin: &self.topic,
                    partition: self.number,
                    record: &entry.record,
                    failure: &failure,
                    failed_attempts,
                };
                let letter = letter.addressed_to(topic);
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
    fn settle(&mut self, id: u32) {
        let entry = &mut self.ledger[id];
        entry.stage = Stage::Settled;
        let lane = &mut self.lanes[entry.lane];
        if lane.cursor == Some(id) {
            lane.cursor = entry.next;
        }
    }

    fn postpone(&mut self, id: u32, delay: Duration, shared: &mut Shared) {
        let due = shared.now + delay;
        self.ledger[id].stage = Stage::Backoff(due);
        shared.set_timer(due, self.epoch, Timer::Redeliver(id));
    }

    pub(super) fn notify(&self, id: u32, notice: Notice, shared: &mut Shared) {
        let offset = self.ledger[id].record.offset;
        shared.events.push_back(Event::Notice(self.epoch, offset, notice));
    }
}
