//! Outputs and dead letters, from queued to confirmed.
//!
//! The producer keeps a topic's sends in order: when one fails, it hands back those behind it too.
//! What then happens is in `repair.rs`.

use super::Partition;
use super::entry::{Purpose, SendState, Sends, Stage};
use crate::lanes::RepairStep;
use crate::processor::Shared;
use crate::{Output, Produce, ProduceError, SendId};

/// A place in the queue for the producer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sent {
    pub id: SendId,
    lane: u32,
    alone: bool,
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
            stalled: None,
            failed_alone: false,
        }));
    }

    pub(super) fn take_sends(&mut self, id: u32, shared: &mut Shared) -> Option<Purpose> {
        let sends = self.ledger[id].sends.take()?;
        shared.outputs.refund(&mut self.output_bytes, sends.cost);
        Some(sends.purpose)
    }

    /// Marks a queued send as in flight. False holds it back, since one of its lane has failed.
    pub fn launch(&mut self, Sent { id, lane, alone }: Sent, shared: &mut Shared) -> bool {
        let repair = self.lanes[lane].repair.as_ref();
        if repair.is_some_and(|repair| repair.step != RepairStep::Resending) {
            self.answered(lane);
            self.advance(lane, shared);
            return false;
        }
        self.sends_mut(id.entry).items[id.index as usize].1 = SendState::InFlight { alone };
        true
    }

    pub fn produce(&self, Sent { id, alone, .. }: Sent) -> Produce<'_> {
        let sends = self.ledger[id.entry].sends.as_ref().expect("it has sends");
        let is_copy = !matches!(sends.purpose, Purpose::Outputs(_));
        Produce { id, output: &sends.items[id.index as usize].0, alone, is_copy }
    }

    pub fn produced(&mut self, id: SendId, result: Result<(), ProduceError>, shared: &mut Shared) {
        let lane = self.ledger[id.entry].lane;
        self.answered(lane);
        match result {
            Ok(()) => self.confirmed(id, lane, shared),
            Err(error) => self.failed(id, lane, error, shared),
        }
        self.advance(lane, shared);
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
        let before = std::mem::replace(&mut sends.items[id.index as usize].1, SendState::Confirmed);
        sends.unconfirmed -= 1;
        (sends.stalled, sends.failed_alone) = (None, false);
        let all_confirmed = sends.unconfirmed == 0;
        shared.counters.outputs += u64::from(matches!(sends.purpose, Purpose::Outputs(_)));
        if let Some(repair) = &mut self.lanes[lane].repair
            && before == (SendState::InFlight { alone: true })
        {
            (repair.failures, repair.probe) = (0, false);
        }
        if !all_confirmed {
            return;
        }
        if self.ledger[id.entry].stage != Stage::Deferred {
            // It may yet wait for an earlier record, whose call needs this memory.
            let sends = self.sends_mut(id.entry);
            sends.items = Vec::new();
            let cost = std::mem::take(&mut sends.cost);
            shared.outputs.refund(&mut self.output_bytes, cost);
            self.dirty |= !self.ledger[id.entry].flags.acked;
        } else if let Some(Purpose::Outputs(verdict)) = self.take_sends(id.entry, shared) {
            self.enact(id.entry, verdict, shared);
        }
    }

    pub(super) fn enqueue(&mut self, entry: u32, index: usize, alone: bool, shared: &mut Shared) {
        let lane = self.ledger[entry].lane;
        self.lanes[lane].in_flight += 1;
        self.sending += 1;
        let id = SendId { epoch: self.epoch, entry, index: index as u32 };
        shared.sends.push_back(Sent { id, lane, alone });
    }

    fn answered(&mut self, lane: u32) {
        self.lanes[lane].in_flight -= 1;
        self.sending -= 1;
    }

    pub(super) fn sends_mut(&mut self, id: u32) -> &mut Sends {
        self.ledger[id].sends.as_mut().expect("it has sends")
    }
}
