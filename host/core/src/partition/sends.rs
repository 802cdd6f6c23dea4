//! Outputs and dead letters, from queued to confirmed. A failed send never calls a handler again.

use std::time::Duration;

use super::Partition;
use super::entry::{Purpose, SendState, Sends, Stage};
use crate::lanes::RepairStep;
use crate::processor::{Shared, Timer};
use crate::{Backoff, Failure, FailureKind, Notice, Output, ProduceError, SendId, Time, Verdict};

const RESEND_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(100), max: Duration::from_secs(3) };
/// A drain stops waiting for a lane whose sends have failed this often in a row.
const HOPELESS_FAILURES: u32 = 4;

/// A place in the queue for the producer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent {
    pub id: SendId,
    lane: u32,
    resend: bool,
}

impl Partition {
    pub(super) fn send(
        &mut self,
        id: u32,
        outputs: Vec<Output>,
        purpose: Purpose,
        shared: &mut Shared,
    ) {
        let cost = outputs.iter().map(Output::cost).sum();
        shared.outputs.charge(&mut self.output_bytes, cost);
        if self.lanes[self.ledger[id].lane].repair.is_none() {
            for index in 0..outputs.len() {
                self.enqueue(id, index, false, shared);
            }
        }
        self.ledger[id].sends = Some(Box::new(Sends {
            unconfirmed: outputs.len(),
            items: outputs.into_iter().map(|o| (o, SendState::Unsent)).collect(),
            cost,
            purpose,
        }));
    }

    pub(super) fn take_sends(&mut self, id: u32, shared: &mut Shared) -> Option<Purpose> {
        let sends = self.ledger[id].sends.take()?;
        shared.outputs.refund(&mut self.output_bytes, sends.cost);
        Some(sends.purpose)
    }

    /// Marks a queued send as in flight, and says whether it goes alone. `None` holds it back,
    /// since an earlier send of its lane has failed.
    pub fn launch(&mut self, sent: Sent, shared: &mut Shared) -> Option<bool> {
        let repair = self.lanes[sent.lane].repair.as_ref();
        let alone = repair.is_some_and(|repair| repair.alone);
        if repair.is_some() && !sent.resend {
            self.answered(sent.lane);
            self.pause_when_collected(sent.lane, shared);
            return None;
        }
        self.sends_mut(sent.id.entry).items[sent.id.index as usize].1 = SendState::InFlight;
        Some(alone)
    }

    pub fn output(&self, id: SendId) -> &Output {
        let sends = self.ledger[id.entry].sends.as_ref().expect("it has sends");
        &sends.items[id.index as usize].0
    }

    pub fn produced(&mut self, id: SendId, result: Result<(), ProduceError>, shared: &mut Shared) {
        let lane = self.ledger[id.entry].lane;
        self.answered(lane);
        match result {
            Ok(()) => self.confirmed(id, lane, shared),
            Err(error) => self.failed(id, lane, error, shared),
        }
        self.pause_when_collected(lane, shared);
        self.advance(lane, shared);
    }

    /// Timers are never cancelled, so this checks that the lane still waits for this one.
    pub fn resume_repair(&mut self, lane: u32, due: Time, shared: &mut Shared) {
        let repair = self.lanes.get(lane).and_then(|lane| lane.repair.as_ref());
        if repair.is_some_and(|repair| repair.step == RepairStep::Pausing(due)) {
            self.resend_next(lane, shared);
        }
    }

    /// Whether a drain has sends worth waiting for.
    pub fn awaits_broker(&self) -> bool {
        let mut repairs = self.lanes.iter().filter_map(|lane| lane.repair.as_ref());
        self.sending > 0 || repairs.any(|repair| repair.failures < HOPELESS_FAILURES)
    }

    /// Whether a call returned whose effect is still not safe with the broker.
    pub fn has_unconfirmed(&self) -> bool {
        self.ledger.iter().any(|entry| entry.sends.is_some())
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.sending > 0
    }

    fn confirmed(&mut self, id: SendId, lane: u32, shared: &mut Shared) {
        let sends = self.sends_mut(id.entry);
        sends.items[id.index as usize].1 = SendState::Confirmed;
        sends.unconfirmed -= 1;
        shared.counters.outputs += u64::from(matches!(sends.purpose, Purpose::Outputs(_)));
        let repair = self.lanes[lane].repair.as_mut();
        let resent = repair.filter(|repair| repair.step == RepairStep::Resending);
        let resent = resent.map(|repair| repair.failures = 0).is_some();
        if resent {
            self.unconfirm_overtakers(id);
        }
        if self.ledger[id.entry].stage == Stage::Deferred
            && self.sends_mut(id.entry).unconfirmed == 0
            && let Some(Purpose::Outputs(verdict)) = self.take_sends(id.entry, shared)
        {
            self.enact(id.entry, verdict, shared);
        }
        if resent {
            self.resend_next(lane, shared);
        }
    }

    fn failed(&mut self, id: SendId, lane: u32, error: ProduceError, shared: &mut Shared) {
        shared.counters.produce_errors += 1;
        let topic = self.output(id).topic.clone();
        let sends = self.sends_mut(id.entry);
        sends.items[id.index as usize].1 = SendState::Unsent;
        let is_output = matches!(sends.purpose, Purpose::Outputs(_));

        let repair = self.lanes[lane].repair.get_or_insert_default();
        let was_alone = repair.step == RepairStep::Resending && repair.alone;
        if error.refused && was_alone && is_output {
            let reason = format!("the output to {topic} was refused: {}", error.reason);
            self.take_sends(id.entry, shared);
            let failure = Failure::new(FailureKind::BadOutput, reason);
            self.enact(id.entry, Verdict::Reject(failure), shared);
            return self.resend_next(lane, shared);
        }
        if repair.step == RepairStep::Resending || repair.failures == 0 {
            repair.failures = repair.failures.saturating_add(1);
        }
        repair.step = RepairStep::Collecting;
        repair.alone |= error.refused;
        repair.error = format!("cannot produce to {topic}: {}", error.reason);
        let reason = error.reason;
        self.notify(id.entry, Notice::ProduceFailed { topic, reason }, shared);
    }

    fn pause_when_collected(&mut self, id: u32, shared: &mut Shared) {
        let lane = &mut self.lanes[id];
        if let Some(repair) = &mut lane.repair
            && repair.step == RepairStep::Collecting
            && lane.in_flight == 0
        {
            let due = shared.now + RESEND_BACKOFF.delay(repair.failures, &mut shared.rng);
            repair.step = RepairStep::Pausing(due);
            shared.set_timer(due, self.epoch, Timer::Resend(id));
        }
    }

    /// Sends the lane's first unconfirmed record, or ends the repair if there is none.
    fn resend_next(&mut self, lane: u32, shared: &mut Shared) {
        let unsent = self.sending_entries(self.lanes[lane].head).find_map(|(id, sends)| {
            let index = sends.items.iter().position(|item| item.1 == SendState::Unsent)?;
            Some((id, index))
        });
        match (unsent, &mut self.lanes[lane].repair) {
            (Some((id, index)), Some(repair)) => {
                repair.step = RepairStep::Resending;
                self.enqueue(id, index, true, shared);
            }
            (_, repair) => {
                *repair = None;
                self.wake(lane);
            }
        }
    }

    /// Later sends to the same topic may have landed ahead of this one. They go again after it,
    /// so that a key's last word in that topic is always its newest.
    fn unconfirm_overtakers(&mut self, resent: SendId) {
        let topic = self.output(resent).topic.clone();
        let later: Vec<u32> = self.sending_entries(resent.entry).map(|(id, _)| id).collect();
        for id in later {
            let first = if id == resent.entry { resent.index as usize + 1 } else { 0 };
            let sends = self.sends_mut(id);
            for (output, state) in &mut sends.items[first..] {
                if *state == SendState::Confirmed && output.topic == topic {
                    *state = SendState::Unsent;
                    sends.unconfirmed += 1;
                }
            }
        }
    }

    fn sending_entries(&self, from: u32) -> impl Iterator<Item = (u32, &Sends)> {
        std::iter::successors(Some(from), |&id| self.ledger[id].next)
            .take_while(|&id| self.ledger[id].stage != Stage::Queued)
            .filter_map(|id| Some((id, self.ledger[id].sends.as_deref()?)))
    }

    fn enqueue(&mut self, entry: u32, index: usize, resend: bool, shared: &mut Shared) {
        let lane = self.ledger[entry].lane;
        self.lanes[lane].in_flight += 1;
        self.sending += 1;
        let id = SendId { epoch: self.epoch, entry, index: index as u32 };
        shared.sends.push_back(Sent { id, lane, resend });
    }

    fn answered(&mut self, lane: u32) {
        self.lanes[lane].in_flight -= 1;
        self.sending -= 1;
    }

    fn sends_mut(&mut self, id: u32) -> &mut Sends {
        self.ledger[id].sends.as_mut().expect("it has sends")
    }
}
