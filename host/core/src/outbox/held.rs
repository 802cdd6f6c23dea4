//! Under exactly-once, nothing is sent by itself. Sends are *held* until a cut takes them, and come
//! back to be held again if its transaction aborts.

use std::ops::Range;

use super::sends::SendState;
use super::{Outbox, Outgoing, Purpose, Sends, grow_to};
use crate::agenda::Agenda;
use crate::checkpoint::Unfinished;
use crate::ids::{LaneId, RecordId};
use crate::{Cell, Failure, FailureKind, Forecast, Notice, Outlook, Output, ProduceError, Verdict};

/// With this many records waiting, a cut does not wait for its interval. It is a third of what a
/// commit can list, so the partition goes on while the transaction runs.
const FULL_RECORDS: usize = 3000;

/// What is kept about one record's held sends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Held {
    /// What commits say of the record until a cut has its sends.
    pub before: Unfinished,
    pub readiness: Readiness,
    /// Its key's cell as its call left it, if that changed it.
    change: Option<Cell>,
    /// Trials of it that have failed.
    pub failed_trials: u32,
    /// The broker has refused its dead letter or copy, or a batch with one of its sends in it. Only a
    /// trial can clear it.
    was_refused: bool,
    /// Where its sends are among the outputs of the cut that is under way.
    in_cut: Option<Range<usize>>,
}

/// The worst [`Outlook`] among a record's sends.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Readiness {
    Clear,
    Doubtful,
    #[default]
    Unknown,
    Stuck,
}

/// The records that have been held since the last cut, and what their sends cost.
#[derive(Clone, Debug, Default)]
pub(super) struct Fresh {
    records: usize,
    bytes: usize,
}

impl Outbox {
    /// A dead letter or a copy joins the outputs that came with the same verdict.
    pub fn hold(
        &mut self,
        record: RecordId,
        mut sends: Sends,
        before: Unfinished,
        outgoing: &mut Outgoing,
    ) {
        outgoing.budget.charge(&mut self.bytes, sends.cost);
        (self.fresh.records, self.fresh.bytes) =
            (self.fresh.records + 1, self.fresh.bytes + sends.cost);
        grow_to(&mut self.lanes, sends.lane);
        match grow_to(&mut self.sends, record) {
            Some(earlier) => earlier.append(sends),
            place => {
                sends.held.before = before;
                *place = Some(Box::new(sends));
                self.held += 1;
            }
        }
    }

    /// Adds a changed cell, with its cost, to the sends of the record at this offset and in this lane.
    pub fn hold_change(
        &mut self,
        record: RecordId,
        (offset, lane, before): (i64, LaneId, Unfinished),
        (cell, cost): (Cell, usize),
        outgoing: &mut Outgoing,
    ) {
        if self.get(record).is_none() {
            let no_outputs = Sends::new(offset, lane, Vec::new(), Purpose::Outputs(Verdict::Ack));
            self.hold(record, no_outputs, before, outgoing);
        }
        outgoing.budget.charge(&mut self.bytes, cost);
        self.fresh.bytes += cost;
        let sends = self.sends_mut(record);
        (sends.held.change, sends.cost) = (Some(cell), sends.cost + cost);
        sends.unconfirmed += 1;
    }

    /// Takes back the outputs that the record has held, if any.
    pub fn take_held(&mut self, record: RecordId, outgoing: &mut Outgoing) -> Vec<Output> {
        let items =
            self.get(record).is_some().then(|| std::mem::take(&mut self.sends_mut(record).items));
        self.take(record, outgoing);
        items.into_iter().flatten().map(|(output, _)| output).collect()
    }

    /// The record's cell, while that change is not committed.
    pub fn change_of(&self, record: RecordId) -> Option<&Cell> {
        self.get(record)?.held.change.as_ref()
    }

    /// Whether any record's sends wait for a cut.
    pub fn holds_any(&self) -> bool {
        self.held > 0
    }

    /// Whether any have been held since the last review.
    pub fn has_fresh(&self) -> bool {
        self.fresh.records > 0 && self.holds_any()
    }

    /// Whether waiting longer for a cut would soon stop calls. `is_backed_up` says that no further
    /// record can join the `admitted` ones.
    pub fn is_full(&self, (admitted, is_backed_up): (usize, bool), outgoing: &Outgoing) -> bool {
        let Fresh { records, bytes } = self.fresh;
        self.has_fresh()
            && (records >= FULL_RECORDS
                || (is_backed_up && 3 * records >= admitted)
                || !outgoing.budget.fits(self.bytes, bytes.max(outgoing.expected_bytes)))
    }

    /// Whether a send of this lane cannot be written for now. The lane then starts no call.
    pub fn is_stuck(&self, lane: LaneId) -> bool {
        self.lanes.get(lane as usize).is_some_and(|lane| lane.stuck > 0)
    }

    /// Brings the readiness of all held sends up to date. Returns the records that are or were
    /// stuck, each with its failure if it has an output that is refused.
    pub fn review(
        &mut self,
        forecast: Forecast<'_>,
        agenda: &mut Agenda,
    ) -> Vec<(RecordId, Option<Failure>)> {
        self.fresh = Fresh::default();
        let mut troubled = Vec::new();
        let of_changelog =
            self.changelog.as_ref().map_or(Outlook::Clear, |empty| forecast(empty, true));
        for record in 0..self.sends.len() as RecordId {
            let Some(sends) = self.sends[record as usize].as_mut().filter(|it| it.unconfirmed > 0)
            else {
                continue;
            };
            let (index, outlook) = sends.worst_outlook(forecast, &of_changelog);
            let was_stuck = sends.stalled.is_some();
            let lasts = matches!(outlook, Outlook::Failed(_) | Outlook::Refused(_));
            sends.held.readiness = readiness_of(&outlook);
            let reason = match outlook {
                Outlook::Refused(reason) if sends.may_reject(index) => {
                    troubled.push((record, Some(self.refusal(record, index, &reason, agenda))));
                    continue;
                }
                Outlook::Clear | Outlook::Doubtful(None) if sends.held.was_refused => {
                    sends.held.readiness = Readiness::Doubtful;
                    troubled.push((record, None));
                    continue;
                }
                Outlook::Unknown => continue,
                Outlook::Clear => None,
                Outlook::Doubtful(reason) => reason,
                Outlook::Stalled(why) | Outlook::Failed(why) | Outlook::Refused(why) => Some(why),
            };
            if was_stuck || reason.is_some() {
                sends.failed_alone = lasts;
                self.set_trouble(record, reason.map(|reason| (index, reason)), agenda);
                troubled.push((record, None));
            }
        }
        troubled
    }

    /// Moves a record's sends to the end of a cut's outputs.
    pub fn put_in_cut(&mut self, record: RecordId, outputs: &mut Vec<Output>) {
        let sends = self.sends_mut(record);
        let start = outputs.len();
        outputs.extend(std::mem::take(&mut sends.items).into_iter().map(|(output, _)| output));
        sends.held.in_cut = Some(start..outputs.len());
        let lane = sends.lane;
        self.lanes[lane as usize].in_flight += 1;
        (self.in_flight, self.held) = (self.in_flight + 1, self.held - 1);
    }

    /// Returns the record's changed cell.
    pub fn cut_committed(&mut self, record: RecordId, agenda: &mut Agenda) -> Option<Cell> {
        self.set_trouble(record, None, agenda);
        let sends = self.sends_mut(record);
        (sends.unconfirmed, sends.held.in_cut, sends.failed_alone) = (0, None, false);
        agenda.totals.outputs += sends.handler_outputs as u64;
        let (lane, change) = (sends.lane, sends.held.change.take());
        self.end_flight(lane);
        change
    }

    /// Holds the record's sends again. `faults` are the cut's, by ascending index. Returns the failure
    /// if one of the handler's outputs was refused.
    pub fn cut_aborted(
        &mut self,
        record: RecordId,
        (outputs, faults): (&[Output], &[(usize, ProduceError)]),
        agenda: &mut Agenda,
    ) -> Option<Failure> {
        let sends = self.sends_mut(record);
        let range = sends.held.in_cut.take().expect("it was in the cut");
        let unsent = |output: &Output| (output.clone(), SendState::Unsent);
        sends.items.extend(outputs[range.clone()].iter().map(unsent));
        sends.held.failed_trials += u32::from(sends.held.readiness == Readiness::Doubtful);
        let lane = sends.lane;
        self.end_flight(lane);
        self.held += 1;
        let first = faults.partition_point(|(index, _)| *index < range.start);
        for (index, fault) in faults[first..].iter().take_while(|(index, _)| *index < range.end) {
            let index = index - range.start;
            match fault {
                ProduceError::Refused(reason) if self.sends_mut(record).may_reject(index) => {
                    return Some(self.refusal(record, index, reason, agenda));
                }
                ProduceError::Refused(reason) | ProduceError::Failed(reason) => {
                    self.sends_mut(record).held.was_refused |=
                        matches!(fault, ProduceError::Refused(_));
                    self.set_trouble(record, Some((index, reason.clone())), agenda);
                }
                ProduceError::MustGoAlone => self.sends_mut(record).held.was_refused = true,
                ProduceError::HandedBack => {}
            }
        }
        None
    }

    /// Call it before held sends are dropped.
    pub(super) fn forget_held(&mut self, sends: &Sends) {
        self.held -= usize::from(sends.unconfirmed > 0);
        self.lanes[sends.lane as usize].stuck -= u32::from(sends.stalled.is_some());
    }

    pub(super) fn check_held(&self) {
        let all = || self.sends.iter().flatten();
        let waiting = all().filter(|it| it.unconfirmed > 0 && it.held.in_cut.is_none());
        assert_eq!(waiting.count(), self.held);
        let stuck: u32 = self.lanes.iter().map(|lane| lane.stuck).sum();
        assert_eq!(all().filter(|sends| sends.stalled.is_some()).count(), stuck as usize);
    }

    /// Notes why the send at this index cannot be written, and has that logged if it is news.
    fn set_trouble(&mut self, record: RecordId, why: Option<(usize, String)>, agenda: &mut Agenda) {
        let sends = self.sends[record as usize].as_mut().expect("it has sends");
        let stuck = &mut self.lanes[sends.lane as usize].stuck;
        *stuck = *stuck + u32::from(why.is_some()) - u32::from(sends.stalled.is_some());
        let Some((index, reason)) = why else { return sends.stalled = None };
        sends.troubled = Some(index);
        if sends.stalled.as_ref().is_none_or(|known| !known.ends_with(&reason)) {
            let output = sends.items.get(index).map(|item| &item.0).or(self.changelog.as_ref());
            let topic = output.expect("an index past the outputs is the cell's").topic.clone();
            sends.stalled = Some(format!("cannot produce to {topic}: {reason}"));
            agenda.totals.produce_errors += 1;
            agenda.notify(self.epoch, sends.offset, Notice::ProduceFailed { topic, reason });
        }
    }

    pub(super) fn refusal(
        &mut self,
        record: RecordId,
        index: usize,
        reason: &str,
        agenda: &mut Agenda,
    ) -> Failure {
        agenda.totals.produce_errors += 1;
        let topic = &self.sends_mut(record).items[index].0.topic;
        Failure::new(FailureKind::BadOutput, format!("the output to {topic} was refused: {reason}"))
    }
}

impl Sends {
    fn append(&mut self, more: Self) {
        debug_assert!(matches!(self.purpose, Purpose::Outputs(_)) && self.held.in_cut.is_none());
        self.items.extend(more.items);
        self.unconfirmed += more.unconfirmed;
        self.cost += more.cost;
        self.purpose = more.purpose;
    }

    /// With the index of the send that has it. The cell's comes after the others.
    fn worst_outlook(&self, forecast: Forecast<'_>, of_changelog: &Outlook) -> (usize, Outlook) {
        let rank = |outlook: &Outlook| match outlook {
            Outlook::Refused(_) => (Readiness::Stuck, 2),
            Outlook::Failed(_) | Outlook::Doubtful(Some(_)) => (readiness_of(outlook), 1),
            _ => (readiness_of(outlook), 0),
        };
        let of_change = self.held.change.as_ref().map_or(Outlook::Clear, |_| of_changelog.clone());
        let mut worst = (self.items.len(), of_change);
        for (index, (output, _)) in self.items.iter().enumerate() {
            let outlook = forecast(output, index >= self.handler_outputs);
            if outlook != Outlook::Clear && rank(&outlook) > rank(&worst.1) {
                worst = (index, outlook);
            }
        }
        worst
    }
}

fn readiness_of(outlook: &Outlook) -> Readiness {
    match outlook {
        Outlook::Clear => Readiness::Clear,
        Outlook::Unknown => Readiness::Unknown,
        Outlook::Doubtful(_) => Readiness::Doubtful,
        Outlook::Stalled(_) | Outlook::Failed(_) | Outlook::Refused(_) => Readiness::Stuck,
    }
}
