//! After a failed send, its lane starts no calls, waits for the answers to its other sends, and then
//! sends what is unconfirmed again, in order.

use std::time::Duration;

use super::entry::{Purpose, SendState};
use super::{Partition, Remedy};
use crate::lanes::RepairStep;
use crate::processor::{Shared, Timer};
use crate::{
    Backoff, Event, Failure, FailureKind, Notice, OnFailure, Output, ProduceError, SendId, Time,
};

const RESEND_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(100), max: Duration::from_secs(3) };
/// A drain stops waiting for a lane whose sends have failed this often in a row.
const HOPELESS_FAILURES: u32 = 4;

impl Partition {
    /// Whether a drain has sends worth waiting for.
    pub fn awaits_broker(&self) -> bool {
        let mut repairs = self.lanes.iter().filter_map(|lane| lane.repair.as_ref());
        self.sending > 0 || repairs.any(|repair| repair.failures < HOPELESS_FAILURES)
    }

    /// The producer keeps trying this send, so far in vain.
    pub fn stalled(&mut self, id: SendId, reason: &str, shared: &mut Shared) {
        let error = self.report_failure(id, reason, shared);
        self.sends_mut(id.entry).stalled = Some(error);
        if self.awaits_remedy(self.ledger[id.entry].lane) || self.is_superseded(id.entry, shared) {
            shared.events.push_back(Event::PurgeOutputs);
        }
    }

    pub(super) fn failed(
        &mut self,
        id: SendId,
        lane: u32,
        error: ProduceError,
        shared: &mut Shared,
    ) {
        let refused = matches!(error, ProduceError::Refused(_));
        let sends = self.sends_mut(id.entry);
        let is_output = matches!(sends.purpose, Purpose::Outputs(_));
        let (output, state) = &mut sends.items[id.index as usize];
        let was_alone = *state == SendState::InFlight { alone: true };
        let topic = output.topic.clone();
        *state = match refused || error == ProduceError::MustGoAlone {
            true => SendState::UnsentAlone,
            false => SendState::Unsent,
        };
        let repair = self.lanes[lane].repair.get_or_insert_default();
        repair.step = RepairStep::Collecting;
        match error {
            ProduceError::MustGoAlone => {}
            ProduceError::Returned => repair.pause = true,
            ProduceError::Refused(reason) if was_alone && is_output => {
                shared.counters.produce_errors += 1;
                let reason = format!("the output to {topic} was refused: {reason}");
                self.refused(id.entry, Failure::new(FailureKind::BadOutput, reason), shared);
            }
            ProduceError::Refused(reason) | ProduceError::Failed(reason) => {
                let error = self.report_failure(id, &reason, shared);
                self.sends_mut(id.entry).failed_alone |= was_alone;
                let repair = self.lanes[lane].repair.as_mut().expect("just made");
                if was_alone || repair.failures == 0 {
                    repair.failures = repair.failures.saturating_add(1);
                }
                (repair.pause, repair.probe, repair.error) = (true, !refused, Some(error));
            }
        }
    }

    /// Takes the repair's next step, once the producer has answered for the whole lane.
    pub(super) fn continue_repair(&mut self, id: u32, shared: &mut Shared) {
        // A record that is to run again must not be overtaken by what its key has sent since.
        if self.lanes[id].repair.is_none() || self.awaits_new_try(id) {
            return;
        }
        let lane = &mut self.lanes[id];
        let Some(repair) = lane.repair.as_mut().filter(|_| lane.in_flight == 0) else { return };
        if std::mem::take(&mut repair.pause) {
            let due = shared.now + RESEND_BACKOFF.delay(repair.failures, &mut shared.rng);
            repair.step = RepairStep::Pausing(due);
            shared.set_timer(due, self.epoch, Timer::Resend(id));
        } else if !matches!(repair.step, RepairStep::Pausing(_)) {
            self.resend(id, shared);
        }
    }

    /// Timers are never cancelled, so this checks that the lane still waits for this one.
    pub fn resume_repair(&mut self, lane: u32, due: Time, shared: &mut Shared) {
        let repair = self.lanes.get(lane).and_then(|lane| lane.repair.as_ref());
        if repair.is_some_and(|repair| repair.step == RepairStep::Pausing(due)) {
            self.follow_changes(lane, shared);
            self.lanes[lane].repair.iter_mut().for_each(|r| r.step = RepairStep::Collecting);
            self.advance(lane, shared);
        }
    }

    /// The broker will never take this record's output.
    fn refused(&mut self, id: u32, failure: Failure, shared: &mut Shared) {
        let (flags, on_failure) = (self.ledger[id].flags, shared.settings.on_failure.clone());
        self.take_sends(id, shared);
        // Neither a canary nor a handler that has been replaced may block a record.
        if flags.canary || (flags.outdated && on_failure == OnFailure::Block) {
            self.block(id);
            self.call_again(id);
        } else {
            self.note_failure(id, &failure, false, shared);
            self.give_up(id, failure, true, &on_failure, shared);
        }
    }

    /// Whether its sends are stuck, and are no longer what the handler or the settings would send.
    fn is_superseded(&self, id: u32, shared: &Shared) -> bool {
        let (entry, settings) = (&self.ledger[id], &shared.settings);
        let Some(sends) = &entry.sends else { return false };
        let Some((Output { topic, .. }, _)) = sends.items.first() else { return false };
        (sends.failed_alone || sends.stalled.is_some())
            && match sends.purpose {
                Purpose::Outputs(_) => {
                    entry.flags.outdated || (entry.flags.canary && sends.failed_alone)
                }
                Purpose::DeadLetter => settings.dead_letter_topic.as_ref() != Some(topic),
                Purpose::Move => settings.flow.private_topics().all(|private| private != topic),
            }
    }

    /// Lets a deploy or a reload reach the lane's stuck sends, none of which is with the producer.
    fn follow_changes(&mut self, lane: u32, shared: &mut Shared) {
        let head = self.lanes[lane].head;
        let superseded = self.lane_from(head).filter(|&id| self.is_superseded(id, shared));
        for id in superseded.collect::<Vec<_>>() {
            if self.sends_mut(id).purpose != Purpose::DeadLetter {
                self.call_again(id);
                continue;
            }
            let how = match shared.settings.dead_letter_topic.clone() {
                Some(topic) => OnFailure::DeadLetter { topic },
                None => shared.settings.on_failure.clone(),
            };
            self.discard(id, &how, shared);
        }
    }

    fn call_again(&mut self, id: u32) {
        let entry = &mut self.ledger[id];
        entry.flags.failed_canary |= entry.flags.canary;
        self.remedies.entry((entry.lane, id)).or_insert(Remedy::Retry);
    }

    /// Sends one record alone, or else all up to the next that must go alone. With no such record
    /// left, the repair is over.
    fn resend(&mut self, lane: u32, shared: &mut Shared) {
        let probe = self.lanes[lane].repair.as_ref().is_some_and(|repair| repair.probe);
        let mut unsent = self.lane_from(self.lanes[lane].head).flat_map(|id| {
            let items = self.ledger[id].sends.iter().flat_map(|sends| &sends.items).enumerate();
            items.filter_map(move |(index, (_, state))| match state {
                SendState::Unsent => Some((id, index, probe)),
                SendState::UnsentAlone => Some((id, index, true)),
                _ => None,
            })
        });
        let mut next = Vec::new();
        let stopped = unsent.any(|send @ (.., alone)| {
            next.extend((!alone || next.is_empty()).then_some(send));
            alone
        });
        drop(unsent);
        let repair = &mut self.lanes[lane].repair;
        repair.take_if(|_| !stopped);
        repair.iter_mut().for_each(|repair| repair.step = RepairStep::Resending);
        for (id, index, alone) in next {
            self.enqueue(id, index, alone, shared);
        }
    }

    /// Counts it and has it logged. Returns what the status is to say.
    fn report_failure(&mut self, id: SendId, reason: &str, shared: &mut Shared) -> String {
        shared.counters.produce_errors += 1;
        let topic = self.sends_mut(id.entry).items[id.index as usize].0.topic.clone();
        let error = format!("cannot produce to {topic}: {reason}");
        self.notify(id.entry, Notice::ProduceFailed { topic, reason: reason.to_owned() }, shared);
        error
    }
}
