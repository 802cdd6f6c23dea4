//! With a database, a record's end is stored there before anything follows from it.
//!
//! From then on the end is final. Wherever the record would be called again, as after a rewind or under
//! the next owner, its receipt is followed instead.

use super::entry::{Entry, Stage};
use super::writes::Pending;
use super::{Context, Keys, Remedy};
use crate::ids::RecordId;
use crate::outbox::{Outbox, Purpose};
use crate::receipt::{GaveUp, Receipt, TimerId};
use crate::{Cell, Failure, Notice, OnFailure, Outcome, Output, Settings, Verdict};

#[derive(Clone, Debug)]
pub(super) struct Decision {
    pub receipt: Receipt,
    pub standing: Standing,
}

#[derive(Clone, Debug)]
pub(super) enum Standing {
    /// Its record is in the stage `Writing`.
    Pending(Pending),
    Stored,
    /// It has no effect, so it is stored only along with a later one of its key. That one's writes
    /// could make the handler answer differently.
    Implied,
}

impl Keys {
    pub(super) fn decide_ack(&mut self, id: RecordId, outcome: Outcome, cx: &mut Context<'_>) {
        let cell = self.changed_cell(id, outcome.changes, cx);
        let receipt = Receipt { outputs: outcome.outputs, cell, ..self.bare_receipt(id) };
        if outcome.statements.is_empty() && self.may_imply(id, &receipt, cx.settings) {
            self.tell_breaker_of_ack(id, cx);
            self.decide(id, receipt, Standing::Implied);
            self.follow_receipt(id, cx);
        } else {
            self.queue_write(id, receipt, (outcome.statements, outcome.trace), cx);
        }
    }

    /// Returns whether the record has to wait until this is stored. A dead letter that went out first
    /// could be followed by a call that writes, and then by a redrive that writes again.
    pub(super) fn decide_to_give_up(
        &mut self,
        id: RecordId,
        (failure, how): (&Failure, &OnFailure),
        outputs: Vec<Output>,
        cx: &mut Context<'_>,
    ) -> bool {
        let dead_letter_topic = match how {
            OnFailure::DeadLetter { topic } => Some(topic.clone()),
            OnFailure::Skip | OnFailure::Block => None,
        };
        let (failure, failed_attempts) = (failure.clone(), self.queues[id].failed_attempts);
        let gave_up = Some(Box::new(GaveUp { failure, failed_attempts, dead_letter_topic }));
        if let Some(decision) = &mut self.queues[id].decision {
            decision.receipt.gave_up = gave_up;
            return false;
        }
        let receipt = Receipt { gave_up, outputs, ..self.bare_receipt(id) };
        let is_implied = self.may_imply(id, &receipt, cx.settings);
        match is_implied {
            true => self.decide(id, receipt, Standing::Implied),
            false => self.queue_write(id, receipt, Default::default(), cx),
        }
        !is_implied
    }

    /// A wake-up that found no timer must find none later either, ahead of what its key has stored since.
    pub(super) fn decide_wake_up(&mut self, id: RecordId, cell: Option<Cell>, settings: &Settings) {
        if settings.keeps_receipts() {
            self.decide(id, Receipt { cell, ..self.bare_receipt(id) }, Standing::Implied);
        }
    }

    pub(super) fn decide(&mut self, id: RecordId, receipt: Receipt, standing: Standing) {
        let entry = &mut self.queues[id];
        entry.output_bytes = receipt.cost(&entry.record).try_into().unwrap_or(u32::MAX);
        entry.decision = Some(Box::new(Decision { receipt, standing }));
    }

    /// It is this record's turn, and its cell is loaded.
    pub(super) fn follow_receipt(&mut self, id: RecordId, cx: &mut Context<'_>) {
        let entry = &mut self.queues[id];
        let receipt = entry.receipt().expect("it has a receipt").clone();
        (entry.flags.outdated, entry.flags.canary) = (false, false);
        (entry.awaited, entry.flags.waits) = (None, 0);
        if receipt.timer.as_ref().is_some_and(|timer| !self.resume_timer(id, timer.number, cx)) {
            return self.queues.settle(id);
        }
        self.notify(id, Notice::Decided, cx);
        let verdict = receipt.gave_up.map_or(Verdict::Ack, |gave_up| {
            self.queues[id].failed_attempts = gave_up.failed_attempts;
            self.remember_failure(id, &gave_up.failure);
            Verdict::Reject(gave_up.failure)
        });
        if verdict != Verdict::Ack {
            return self.send_and_apply(id, verdict, receipt.outputs, cx);
        }
        self.queues[id].flags.acked = !self.queues[id].is_wake_up() || receipt.timer.is_some();
        self.queues.settle(id);
        if !receipt.outputs.is_empty() {
            self.send(id, receipt.outputs, Purpose::Outputs(verdict), cx);
        }
        // `state` may have been turned off since the receipt was stored.
        if let Some(cell) = receipt.cell.filter(|_| self.queues[id].cell.is_some()) {
            self.change_cell(id, cell, cx);
        }
    }

    /// How its receipt gives it up. A letter goes where letters go now.
    pub(super) fn decided_fate(&self, id: RecordId, settings: &Settings) -> Option<OnFailure> {
        let stored = self.queues[id].receipt()?.gave_up.as_ref()?.dead_letter_topic.as_ref();
        let topic = stored.map(|stored| settings.dead_letter_topic.as_ref().unwrap_or(stored));
        Some(topic.map_or(OnFailure::Skip, |topic| OnFailure::DeadLetter { topic: topic.clone() }))
    }

    /// The one thing that an operator can take from a final ack: an output that cannot be written.
    pub(super) fn drop_stuck_output(&mut self, id: RecordId, cx: &mut Context<'_>) {
        let index = cx.outbox.take_stuck_output(id).expect("the remedy is open");
        let decision = self.queues[id].decision.as_mut().expect("it has a receipt");
        let topic = decision.receipt.outputs.remove(index).topic;
        self.notify(id, Notice::OutputDropped { topic }, cx);
        self.remedies.remove(self.queues[id].lane, id);
        self.remedies.add(self.queues[id].lane, id, &Remedy::Retry);
    }

    /// Whether a final ack has an output that an operator may drop.
    pub(super) fn has_stuck_output(&self, id: RecordId, outbox: &Outbox) -> bool {
        self.queues[id].has_final_ack()
            && outbox.get(id).is_some_and(|sends| sends.stuck_output().is_some())
    }

    /// All that the next owner would have to follow.
    pub fn receipts(&self) -> impl Iterator<Item = Receipt> {
        self.queues.ledger().ids().filter_map(|id| self.lasting_receipt(id, None))
    }

    /// Those of its key's earlier records that its own write has to bring along.
    pub(super) fn receipts_before(&self, id: RecordId) -> impl Iterator<Item = Receipt> {
        // The write of a stored ack has brought all before it.
        let is_covered = |entry: &Entry| {
            entry.has_final_ack()
                && entry.decision.as_ref().is_some_and(|it| matches!(it.standing, Standing::Stored))
        };
        let earlier =
            self.queues.lane_before(id).take_while(move |&at| !is_covered(&self.queues[at]));
        earlier.filter_map(move |at| self.lasting_receipt(at, Some(id)))
    }

    /// `along` is a record that is stored together with it.
    fn lasting_receipt(&self, id: RecordId, along: Option<RecordId>) -> Option<Receipt> {
        let entry = &self.queues[id];
        match entry.stage {
            Stage::Replaced(newest) => (along == Some(newest)
                || self.queues[newest].receipt().is_some())
            .then(|| Receipt::bare(entry.record.offset)),
            _ => entry.receipt().filter(|it| !entry.is_wake_up() || it.timer.is_some()).cloned(),
        }
    }

    pub(super) fn bare_receipt(&self, id: RecordId) -> Receipt {
        let entry = &self.queues[id];
        let timer = self.timer_number(id).zip(entry.record.key()).map(|(number, key)| {
            Box::new(TimerId { key: key.into(), number, order: (self.writes.fence, entry.serial) })
        });
        Receipt { timer, ..Receipt::bare(self.queues.ledger().offset_of(id)) }
    }

    /// Where the broker fences no commit, a late one could finish a record for which the next owner has
    /// stored another end. So there, every end is stored.
    fn may_imply(&self, id: RecordId, receipt: &Receipt, settings: &Settings) -> bool {
        let is_fenced = settings.lease.per_commit.is_some();
        is_fenced && !receipt.has_sends() && self.letter_id(id, settings).is_none()
    }
}
