//! What must be safe with the broker before a record may finish: its outputs, its dead letter, or
//! its copy in a private topic.
//!
//! The outbox knows records and lanes only by their numbers. The producer keeps a topic's sends in
//! order: when one fails, it hands back those behind it too. What then happens is in `repair.rs`.
//! Under exactly-once there is no such producer, and `held.rs` takes its place.

mod held;
mod outgoing;
mod repair;
mod sends;

use self::held::Fresh;
pub(crate) use self::held::Readiness;
pub(crate) use self::outgoing::{Outgoing, QueuedSend};
use self::repair::Repair;
use self::sends::SendState;
pub(crate) use self::sends::{Purpose, Sends};
use crate::agenda::Agenda;
use crate::ids::{LaneId, RecordId};
use crate::{Epoch, Failure, Output, Produce, ProduceError, SendId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Outbox {
    epoch: Epoch,
    /// By record.
    sends: Vec<Option<Box<Sends>>>,
    lanes: Vec<LaneState>,
    /// Of unconfirmed sends, and the room that is set aside for the outputs of running calls.
    bytes: usize,
    /// Sends that are queued for the producer or unanswered by it.
    in_flight: usize,
    /// Whether sends wait for cuts.
    is_exactly_once: bool,
    /// Records whose sends wait for one.
    held: usize,
    fresh: Fresh,
    /// An empty record for the partition of the changelog, by which to ask for its outlook.
    changelog: Option<Output>,
}

#[derive(Clone, Debug, Default)]
struct LaneState {
    in_flight: u32,
    repair: Option<Box<Repair>>,
    /// Its records whose held sends cannot be written for now.
    stuck: u32,
}

/// What the producer's answer to one send means for its record.
pub(crate) enum Answer {
    /// Other sends are unconfirmed, or this one goes again.
    Pending,
    AllConfirmed,
    /// The broker will never take this output.
    Refused(Failure),
}

impl Outbox {
    pub fn new(epoch: Epoch, is_exactly_once: bool, changelog: Option<Output>) -> Self {
        Self { epoch, is_exactly_once, changelog, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, record: RecordId) -> Option<&Sends> {
        self.sends.get(record as usize)?.as_deref()
    }

    /// True too for a record that has nothing to send.
    pub fn is_confirmed(&self, record: RecordId) -> bool {
        self.get(record).is_none_or(|sends| sends.unconfirmed == 0)
    }

    pub fn is_empty(&self) -> bool {
        self.sends.iter().all(Option::is_none)
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.in_flight > 0
    }

    /// Whether the producer has yet to answer a send of this lane.
    pub fn is_sending(&self, lane: LaneId) -> bool {
        self.lanes.get(lane as usize).is_some_and(|lane| lane.in_flight > 0)
    }

    /// Whether a call may start. With nothing held one always may, so budgets cannot deadlock.
    pub fn has_room_for_call(&self, outgoing: &Outgoing) -> bool {
        self.bytes == 0 || outgoing.budget.fits(self.bytes, outgoing.expected_bytes)
    }

    /// Whether this much may stay, though no room was set aside for it.
    pub fn may_keep_outputs(&self, bytes: usize, outgoing: &Outgoing) -> bool {
        outgoing.budget.may_keep_outputs(self.bytes, bytes)
    }

    /// Sets room aside for a call's outputs, and returns how much. `known` is their size, or zero.
    pub fn reserve(&mut self, known: usize, outgoing: &mut Outgoing) -> usize {
        let Outgoing { budget, expected_bytes, .. } = outgoing;
        let guesses = known == 0 && budget.fits(self.bytes, *expected_bytes);
        let reserved = if guesses { *expected_bytes } else { known };
        budget.charge(&mut self.bytes, reserved);
        reserved
    }

    pub fn release(&mut self, reserved: usize, outgoing: &mut Outgoing) {
        outgoing.budget.refund(&mut self.bytes, reserved);
    }

    /// Sends them at once, unless their lane is under repair.
    pub fn put(&mut self, record: RecordId, sends: Sends, outgoing: &mut Outgoing) {
        let (lane, count) = (sends.lane, sends.items.len());
        outgoing.budget.charge(&mut self.bytes, sends.cost);
        *grow_to(&mut self.sends, record) = Some(Box::new(sends));
        if grow_to(&mut self.lanes, lane).repair.is_none() {
            (0..count).for_each(|index| self.enqueue(record, index, false, outgoing));
        }
    }

    /// Forgets a record's sends, none of which may be in flight.
    pub fn take(&mut self, record: RecordId, outgoing: &mut Outgoing) -> Option<Purpose> {
        let sends = self.sends.get_mut(record as usize)?.take()?;
        outgoing.budget.refund(&mut self.bytes, sends.cost);
        if self.is_exactly_once {
            self.forget_held(&sends);
        }
        Some(sends.purpose)
    }

    /// See [`Sends::stuck_output`]. No other is named afterwards.
    pub fn take_stuck_output(&mut self, record: RecordId) -> Option<usize> {
        self.sends_mut(record).is_outdated = true;
        self.sends_mut(record).troubled
    }

    /// Frees the memory of sends that are all confirmed, and keeps only their purpose.
    pub fn drop_content(&mut self, record: RecordId, outgoing: &mut Outgoing) {
        let sends = self.sends_mut(record);
        sends.items = Vec::new();
        let cost = std::mem::take(&mut sends.cost);
        outgoing.budget.refund(&mut self.bytes, cost);
    }

    /// The lane has no record left, and its number may go to another key.
    pub fn close_lane(&mut self, lane: LaneId) {
        if let Some(lane) = self.lanes.get_mut(lane as usize) {
            lane.repair = None;
        }
    }

    /// Frees the tables that a burst left behind. No record may be left.
    pub fn shrink(&mut self) {
        (self.sends, self.lanes) = Default::default();
    }

    /// Marks a queued send as with the producer. False holds it back, since one of its lane has failed.
    pub fn launch(&mut self, QueuedSend { id, lane, alone }: QueuedSend) -> bool {
        if self.repair(lane).is_some_and(|repair| !repair.is_resending()) {
            self.end_flight(lane);
            return false;
        }
        self.item_mut(id).1 = SendState::InFlight { alone };
        true
    }

    pub fn produce(&self, QueuedSend { id, alone, .. }: QueuedSend) -> Produce<'_> {
        let sends = self.get(id.record).expect("it has sends");
        let output = &sends.items[id.index as usize].0;
        Produce { id, output, alone, is_copy: sends.has_copy() }
    }

    pub fn answered(
        &mut self,
        id: SendId,
        result: Result<(), ProduceError>,
        agenda: &mut Agenda,
    ) -> Answer {
        let lane = self.sends_mut(id.record).lane;
        self.end_flight(lane);
        match result {
            Ok(()) => self.confirmed(id, lane, agenda),
            Err(error) => self.failed(id, lane, error, agenda),
        }
    }

    /// `reserved` is the room that running calls have set aside.
    pub fn check_invariants(&self, reserved: usize) {
        let held: usize = self.sends.iter().flatten().map(|sends| sends.cost).sum();
        assert_eq!(held + reserved, self.bytes, "the outputs add up");
        let in_flight: u32 = self.lanes.iter().map(|lane| lane.in_flight).sum();
        assert_eq!(in_flight as usize, self.in_flight);
        if self.is_exactly_once {
            return self.check_held();
        }
        for sends in self.sends.iter().flatten() {
            let is_done = sends.items.iter().all(|item| item.1 == SendState::Confirmed);
            let will_go = self.is_sending(sends.lane) || self.is_repairing(sends.lane);
            assert!(is_done || will_go, "nothing will send the outputs of {}", sends.offset);
        }
    }

    fn confirmed(&mut self, id: SendId, lane: LaneId, agenda: &mut Agenda) -> Answer {
        let before = std::mem::replace(&mut self.item_mut(id).1, SendState::Confirmed);
        if let Some(repair) = &mut self.lanes[lane as usize].repair
            && before == (SendState::InFlight { alone: true })
        {
            repair.succeeded_alone();
        }
        let sends = self.sends_mut(id.record);
        sends.unconfirmed -= 1;
        (sends.stalled, sends.failed_alone) = (None, false);
        agenda.totals.outputs += u64::from(!sends.has_copy());
        if sends.unconfirmed == 0 { Answer::AllConfirmed } else { Answer::Pending }
    }

    fn enqueue(&mut self, record: RecordId, index: usize, alone: bool, outgoing: &mut Outgoing) {
        let lane = self.sends_mut(record).lane;
        self.lanes[lane as usize].in_flight += 1;
        self.in_flight += 1;
        let id = SendId { epoch: self.epoch, record, index: index as u32 };
        outgoing.queue.push_back(QueuedSend { id, lane, alone });
    }

    fn end_flight(&mut self, lane: LaneId) {
        self.lanes[lane as usize].in_flight -= 1;
        self.in_flight -= 1;
    }

    fn sends_mut(&mut self, record: RecordId) -> &mut Sends {
        self.sends[record as usize].as_mut().expect("it has sends")
    }

    fn item_mut(&mut self, id: SendId) -> &mut (Output, SendState) {
        &mut self.sends_mut(id.record).items[id.index as usize]
    }
}

fn grow_to<T: Default>(table: &mut Vec<T>, index: u32) -> &mut T {
    if table.len() <= index as usize {
        table.resize_with(index as usize + 1, T::default);
    }
    &mut table[index as usize]
}
