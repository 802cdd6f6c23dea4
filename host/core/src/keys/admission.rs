//! Taking records in, and giving them back when memory is short.

use super::entry::{Entry, Stage};
use super::receipts::Standing;
use super::{Context, Keys};
use crate::agenda::Timer;
use crate::budget::Budget;
use crate::checkpoint::Unfinished;
use crate::flow::Role;
use crate::ids::RecordId;
use crate::outbox::Outbox;
use crate::receipt::Receipt;
use crate::{Ordering, Record, Settings, Time};

impl Keys {
    pub fn has_memory_for(&self, cost: usize, budget: &Budget) -> bool {
        budget.may_admit_record(self.bytes, cost)
    }

    /// The bits that the commit's metadata would need for offsets, once this one is admitted.
    pub fn metadata_bits_with(&self, offset: i64) -> usize {
        self.queues.ledger().bits_with(offset)
    }

    /// `past` is what earlier owners knew of the record, and `receipt` how one of them ended it.
    pub fn admit(
        &mut self,
        record: Record,
        (past, receipt): (Unfinished, Option<Receipt>),
        cx: &mut Context<'_>,
    ) {
        let (now, is_retry_topic) = (cx.agenda.now, self.role == Role::Retry);
        let (stage, failed_attempts) = first_stage(&record, past, cx.settings, now);
        let stage = if receipt.is_some() { Stage::Queued } else { stage };
        // Waiting is what a retry topic is for, so there a record ages only once it is due.
        let admitted = match stage {
            Stage::Backoff(due) if is_retry_topic => due,
            _ => now,
        };
        cx.budget.charge(&mut self.bytes, record.cost());
        let (offset, mut entry) =
            (record.offset, Entry::new(record, stage, failed_attempts, admitted));
        entry.flags.kept = past.kept;
        let id = self.enter(entry, offset, cx);
        receipt.into_iter().for_each(|receipt| self.decide(id, receipt, Standing::Stored));
        if let Stage::Backoff(due) = stage {
            cx.agenda.set_timer(due, self.epoch, Timer::Redeliver(id));
        }
        self.wake(self.queues[id].lane, cx.outbox);
    }

    /// Puts an entry at the end of its lane, and at `offset` in the ledger.
    pub(super) fn enter(
        &mut self,
        mut entry: Entry,
        offset: i64,
        cx: &mut Context<'_>,
    ) -> RecordId {
        // In a retry topic, a key's long delay must not hold up its short one.
        let ordering =
            if self.role == Role::Retry { Ordering::None } else { cx.settings.options.ordering };
        let record = &entry.record;
        let hash = match ordering {
            Ordering::Key => record.key().map(|key| cx.flow.hash(key)),
            Ordering::Partition => Some(0),
            Ordering::None => None,
        };
        let belongs =
            |other: &Record| ordering == Ordering::Partition || other.key() == record.key();
        let lane = hash.and_then(|hash| self.queues.find_lane(hash, belongs));
        entry.flags.over_quota = self.arrives_over_quota(record, lane, cx);
        self.entered += 1;
        entry.serial = self.entered;
        let id = self.queues.push((entry, offset), lane, hash);
        if cx.settings.state.is_some() {
            self.give_cell(id, cx);
        }
        id
    }

    /// Gives up the newest record, if it is idle and the partition holds more than its share.
    /// The record stays unfinished. Wake-ups behind it go too, since it may yet cancel their timers.
    pub fn shed(&mut self, cx: &mut Context<'_>) -> Option<Unfinished> {
        if !cx.budget.overdrawn(self.bytes) {
            return None;
        }
        let from_last = || self.queues.ledger().ids_from_last();
        let id = from_last().find(|&id| !self.queues[id].is_wake_up())?;
        let wake_ups = Vec::from_iter(from_last().take_while(|&later| later != id));
        let can_go = wake_ups.iter().chain([&id]).all(|&id| self.can_shed(id, cx.outbox));
        if !can_go || !cx.budget.overdrawn(self.bytes - self.queues[id].record.cost()) {
            return None;
        }
        for wake_up in wake_ups {
            self.give_back(wake_up, cx);
        }
        let entry = self.give_back(id, cx);
        if entry.failures.is_some() {
            self.shed_failed_until = self.shed_failed_until.max(entry.record.offset + 1);
        }
        Some(entry.unfinished())
    }

    fn can_shed(&self, id: RecordId, outbox: &Outbox) -> bool {
        let entry = &self.queues[id];
        let is_idle = matches!(
            entry.stage,
            Stage::Queued | Stage::Delayed(_) | Stage::Backoff(_) | Stage::Rejected
        );
        let must_stay = self.queues.is_before_cursor(id)
            || self.remedies.any_in(entry.lane)
            || outbox.get(id).is_some()
            || entry.decision.is_some();
        is_idle && !must_stay
    }

    fn give_back(&mut self, id: RecordId, cx: &mut Context<'_>) -> Entry {
        self.queues.undo_compaction(id);
        self.wake(self.queues[id].lane, cx.outbox);
        self.remove(id, cx)
    }
}

/// Also returns how many of its attempts have failed.
fn first_stage(record: &Record, past: Unfinished, settings: &Settings, now: Time) -> (Stage, u32) {
    // What a moved record brought along holds until it fails again.
    let brought =
        record.origin.as_deref().filter(|origin| origin.failed_attempts >= past.failed_attempts);
    let brought_due = brought.and_then(|origin| Some(Time(origin.due_ms?.saturating_mul(1000))));
    let stage = match past.due_secs.map(Time::from_secs).max(brought_due) {
        _ if settings.flow.is_blocklisted(record) => Stage::Queued,
        _ if past.rejected => Stage::Rejected,
        Some(due) if due > now => Stage::Backoff(due.min(now + Settings::MAX_DELAY)),
        _ => Stage::Queued,
    };
    (stage, brought.map_or(past.failed_attempts, |origin| origin.failed_attempts))
}
