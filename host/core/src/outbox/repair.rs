//! After a failed send, its lane starts no calls, waits for the answers to its other sends, and then
//! sends what is unconfirmed again, in order.

use std::time::Duration;

use super::sends::SendState;
use super::{Answer, Outbox, Outgoing};
use crate::agenda::{Agenda, Timer};
use crate::ids::{LaneId, RecordId};
use crate::{Backoff, Notice, ProduceError, SendId, Time};

const RESEND_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(100), max: Duration::from_secs(3) };
/// A drain stops waiting for a lane whose sends have failed this often in a row.
const HOPELESS_FAILURES: u32 = 4;

/// The state of a lane in which a send has failed.
#[derive(Clone, Debug, Default)]
pub(super) struct Repair {
    failures: u32,
    /// The next send goes in a batch of its own, and the others only once it is confirmed.
    tries_alone: bool,
    /// The next send waits for a backoff.
    needs_pause: bool,
    step: Step,
    error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum Step {
    /// Sends from before the failure are still unanswered.
    #[default]
    Collecting,
    Pausing(Time),
    Resending,
}

impl Repair {
    pub fn is_resending(&self) -> bool {
        self.step == Step::Resending
    }

    pub fn succeeded_alone(&mut self) {
        (self.failures, self.tries_alone) = (0, false);
    }
}

impl Outbox {
    pub fn is_repairing(&self, lane: LaneId) -> bool {
        self.repair(lane).is_some()
    }

    /// Whether the lane may start no call until its sends can be written.
    pub fn holds_up(&self, lane: LaneId) -> bool {
        self.is_repairing(lane) || self.is_stuck(lane)
    }

    /// When the lane's backoff ends, while it waits for one.
    pub fn paused_until(&self, lane: LaneId) -> Option<Time> {
        match self.repair(lane)?.step {
            Step::Pausing(due) => Some(due),
            Step::Collecting | Step::Resending => None,
        }
    }

    pub fn last_error(&self, lane: LaneId) -> Option<&str> {
        self.repair(lane)?.error.as_deref()
    }

    /// Whether a drain has sends worth waiting for.
    pub fn awaits_broker(&self) -> bool {
        let mut repairs = self.lanes.iter().filter_map(|lane| lane.repair.as_ref());
        self.in_flight > 0 || repairs.any(|repair| repair.failures < HOPELESS_FAILURES)
    }

    /// The producer keeps trying this send, so far in vain.
    pub fn stalled(&mut self, id: SendId, reason: &str, agenda: &mut Agenda) {
        let error = self.report_failure(id, reason, agenda);
        self.sends_mut(id.record).stalled = Some(error);
    }

    /// Takes the repair's next step, once the producer has answered for the whole lane. `records`
    /// are the lane's, in order.
    pub fn continue_repair(
        &mut self,
        lane: LaneId,
        records: impl Iterator<Item = RecordId>,
        outgoing: &mut Outgoing,
        agenda: &mut Agenda,
    ) {
        let state = self.lanes.get_mut(lane as usize).filter(|state| state.in_flight == 0);
        let Some(repair) = state.and_then(|state| state.repair.as_mut()) else { return };
        if std::mem::take(&mut repair.needs_pause) {
            let due = agenda.now + RESEND_BACKOFF.delay(repair.failures, &mut agenda.jitter);
            repair.step = Step::Pausing(due);
            agenda.set_timer(due, self.epoch, Timer::Resend(lane));
        } else if !matches!(repair.step, Step::Pausing(_)) {
            self.resend(lane, records, outgoing);
        }
    }

    pub fn end_pause(&mut self, lane: LaneId) {
        self.repair_mut(lane).step = Step::Collecting;
    }

    pub(super) fn repair(&self, lane: LaneId) -> Option<&Repair> {
        self.lanes.get(lane as usize)?.repair.as_deref()
    }

    pub(super) fn failed(
        &mut self,
        id: SendId,
        lane: LaneId,
        error: ProduceError,
        agenda: &mut Agenda,
    ) -> Answer {
        let refused = matches!(error, ProduceError::Refused(_));
        let state = &mut self.item_mut(id).1;
        let was_alone = *state == SendState::InFlight { alone: true };
        *state = match refused || error == ProduceError::MustGoAlone {
            true => SendState::UnsentAlone,
            false => SendState::Unsent,
        };
        self.repair_mut(lane).step = Step::Collecting;
        match error {
            ProduceError::MustGoAlone => {}
            ProduceError::HandedBack => self.repair_mut(lane).needs_pause = true,
            ProduceError::Refused(reason)
                if was_alone && self.sends_mut(id.record).may_reject(id.index as usize) =>
            {
                return Answer::Refused(self.refusal(
                    id.record,
                    id.index as usize,
                    &reason,
                    agenda,
                ));
            }
            ProduceError::Refused(reason) | ProduceError::Failed(reason) => {
                let error = self.report_failure(id, &reason, agenda);
                self.sends_mut(id.record).failed_alone |= was_alone;
                let repair = self.repair_mut(lane);
                if was_alone || repair.failures == 0 {
                    repair.failures = repair.failures.saturating_add(1);
                }
                (repair.needs_pause, repair.tries_alone) = (true, !refused);
                repair.error = Some(error);
            }
        }
        Answer::Pending
    }

    /// Sends the lane's unconfirmed outputs again, in order. One that must go in a Kafka batch of its
    /// own waits for those before it, and those after it wait for it. If none must, the repair ends.
    fn resend(
        &mut self,
        lane: LaneId,
        records: impl Iterator<Item = RecordId>,
        outgoing: &mut Outgoing,
    ) {
        let tries_alone = self.repair_mut(lane).tries_alone;
        let mut unsent = records.flat_map(|record| {
            let items = self.get(record).into_iter().flat_map(|sends| &sends.items).enumerate();
            items.filter_map(move |(index, (_, state))| match state {
                SendState::Unsent => Some((record, index, tries_alone)),
                SendState::UnsentAlone => Some((record, index, true)),
                _ => None,
            })
        });
        let mut next = Vec::new();
        let stopped = unsent.any(|send @ (.., alone)| {
            next.extend((!alone || next.is_empty()).then_some(send));
            alone
        });
        drop(unsent);
        match stopped {
            true => self.repair_mut(lane).step = Step::Resending,
            false => self.lanes[lane as usize].repair = None,
        }
        for (record, index, alone) in next {
            self.enqueue(record, index, alone, outgoing);
        }
    }

    /// Counts it and has it logged. Returns what the status is to say.
    fn report_failure(&mut self, id: SendId, reason: &str, agenda: &mut Agenda) -> String {
        agenda.totals.produce_errors += 1;
        self.sends_mut(id.record).troubled = Some(id.index as usize);
        let topic = self.item_mut(id).0.topic.clone();
        let error = format!("cannot produce to {topic}: {reason}");
        let notice = Notice::ProduceFailed { topic, reason: reason.to_owned() };
        agenda.notify(self.epoch, self.sends_mut(id.record).offset, notice);
        error
    }

    fn repair_mut(&mut self, lane: LaneId) -> &mut Repair {
        self.lanes[lane as usize].repair.get_or_insert_default()
    }
}
