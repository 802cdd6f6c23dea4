//! Timers and expiry, in their keys' order.
//!
//! A cell that is due gets a *wake-up*: an entry at the end of its key's lane, with no place in the
//! log. Only when its turn comes is the cell looked at, since an earlier record may have cancelled
//! the timer. The wake-up then becomes a timer's call, expires the cell, or does nothing.

use super::entry::{Entry, Stage};
use super::receipts::Standing;
use super::{Context, Keys};
use crate::agenda::Timer;
use crate::ids::RecordId;
use crate::receipt::Receipt;
use crate::{Cell, KeyTimer, OnFailure, Record, Settings, Time, TimerCall, WakePlace};

impl Keys {
    pub fn wake_ups(&self) -> usize {
        self.wake_ups
    }

    pub fn wake_up_bytes(&self) -> usize {
        self.wake_up_bytes
    }

    /// When the longest overdue of them was due.
    pub fn oldest_wake_up_ms(&self) -> Option<i64> {
        // It stops at the last, so with none it looks at no record.
        let all = self.queues.ledger().in_any_order().filter(|it| it.is_wake_up());
        let waiting = all.take(self.wake_ups).filter(|it| it.needs_call());
        waiting.filter_map(|it| it.record.timestamp_ms()).min()
    }

    /// The cell wakes at this place, and all is read up to `until_ms`. `next_offset` is the next that
    /// will be admitted.
    pub fn admit_wake_up(
        &mut self,
        (at_ms, key): WakePlace,
        (until_ms, next_offset): (i64, i64),
        cx: &mut Context<'_>,
    ) {
        let known = self.cells.find(cx.flow.hash(&*key), &key);
        // That one looks at the cell again as it leaves.
        if known.is_some_and(|cell| self.cells[cell].wakes_until.is_some()) {
            return;
        }
        // In the ledger it shares the offset before it, so that it adds no gap.
        let place = self.queues.ledger().last_offset().unwrap_or(next_offset - 1);
        let id = self.enter_wake_up((&key, Some(at_ms)), place, cx);
        let cell = self.queues[id].cell.expect("the store has only keys that have cells");
        self.cells[cell].wakes_until = Some(until_ms);
        self.wake(self.queues[id].lane, cx.outbox);
    }

    /// An earlier owner has called this timer, and stored how that ended.
    pub fn admit_called_timer(&mut self, receipt: Receipt, cx: &mut Context<'_>) {
        let key = &receipt.timer.as_ref().expect("it is a timer's").key;
        let place = self
            .queues
            .ledger()
            .last_offset()
            .map_or(receipt.offset, |last| last.max(receipt.offset));
        let id = self.enter_wake_up((key, None), place, cx);
        self.decide(id, receipt, Standing::Stored);
        self.wake(self.queues[id].lane, cx.outbox);
    }

    fn enter_wake_up(
        &mut self,
        (key, at_ms): (&[u8], Option<i64>),
        place: i64,
        cx: &mut Context<'_>,
    ) -> RecordId {
        self.last_wake_up -= 1;
        self.wake_ups += 1;
        let record = Record::new(self.last_wake_up, at_ms, Some(key), None, &[]);
        cx.wake_up_budget.charge(&mut self.wake_up_bytes, record.cost());
        self.enter(Entry::new(record, Stage::Queued, 0, cx.agenda.now), place, cx)
    }

    /// The places of cells that may be due, and that no wake-up is left for.
    pub fn take_rewakes(&mut self) -> Option<WakePlace> {
        self.rewake.take()
    }

    /// It is a wake-up's turn, and its cell is loaded. Returns whether a timer is to be called now.
    pub(super) fn resolve_wake_up(&mut self, id: RecordId, cx: &mut Context<'_>) -> bool {
        let slot = self.cells[self.queues[id].cell.expect("it has a cell")].clone();
        let (current, committed) = slot.current().zip(slot.committed()).expect("it is loaded");
        let until_ms = slot.wakes_until.expect("it has a wake-up");
        // Only a committed timer fires, so that its number is the same after a crash.
        let committed = committed.contents().timers;
        let is_due = |timer: &KeyTimer<'_>| {
            timer.at_ms <= until_ms && committed.iter().any(|known| known.number == timer.number)
        };
        let timers = current.contents().timers;
        let Some(timer) = timers.iter().copied().find(is_due) else {
            self.queues.settle(id);
            let ttl = cx.settings.state.and_then(|state| state.ttl);
            let expires = timers.is_empty()
                && !slot.has_pending()
                && current.wake_ms(ttl).is_some_and(|at| at <= until_ms);
            self.decide_wake_up(id, expires.then(Cell::default), cx.settings);
            if expires {
                self.change_cell(id, Cell::default(), cx);
                cx.agenda.totals.cells_expired += 1;
            }
            return false;
        };
        self.become_call(id, (&slot.key, &timer), cx);
        let entry = &mut self.queues[id];
        entry.stage = inherited_stage(&timer, &entry.record, cx.settings, cx.agenda.now);
        if let Stage::Backoff(due) = entry.stage {
            cx.agenda.set_timer(due, self.epoch, Timer::Redeliver(id));
        }
        entry.stage == Stage::Queued
    }

    /// Returns whether the cell still has the timer of this receipt. If not, a cut has committed its call.
    pub(super) fn resume_timer(&mut self, id: RecordId, number: u64, cx: &mut Context<'_>) -> bool {
        let slot = self.cells[self.queues[id].cell.expect("it has a cell")].clone();
        let timers = slot.current().expect("it is loaded").contents().timers;
        let timer = timers.iter().find(|timer| timer.number == number);
        timer.inspect(|timer| self.become_call(id, (&slot.key, timer), cx)).is_some()
    }

    fn become_call(
        &mut self,
        id: RecordId,
        (key, timer): (&[u8], &KeyTimer<'_>),
        cx: &mut Context<'_>,
    ) {
        let entry = &mut self.queues[id];
        cx.wake_up_budget.refund(&mut self.wake_up_bytes, entry.record.cost());
        entry.record = TimerCall::record(entry.record.offset, key, timer, &cx.settings.group);
        cx.wake_up_budget.charge(&mut self.wake_up_bytes, entry.record.cost());
        (entry.flags.is_timer, entry.failed_attempts) = (true, timer.failed_attempts);
    }

    /// A timer's call has failed. Its cell keeps its attempts, or loses it if it was given up on.
    pub(super) fn store_timer_failure(&mut self, id: RecordId, cx: &mut Context<'_>) {
        let Some(number) = self.timer_number(id) else { return };
        let (entry, handler) = (&self.queues[id], cx.settings.handler.short());
        let past = entry.unfinished();
        let current = entry.cell.and_then(|cell| self.cells[cell].current()).expect("it is loaded");
        let changed = current.with_timer(number, |timer| {
            entry.needs_call().then_some(KeyTimer {
                failed_attempts: past.failed_attempts,
                retry_secs: past.due_secs,
                rejected_by: past.rejected.then_some(handler),
                ..timer
            })
        });
        self.change_cell(id, changed, cx);
    }

    /// The number of the cell's timer that this entry is the call for.
    pub(super) fn timer_number(&self, id: RecordId) -> Option<u64> {
        let entry =
            Some(&self.queues[id]).filter(|entry| entry.is_wake_up() && entry.flags.is_timer)?;
        Some(TimerCall::of(&entry.record)?.number)
    }

    /// Its cell may have come due again while it waited, and was then passed over.
    pub(super) fn wake_up_left(&mut self, entry: &Entry, cx: &mut Context<'_>) {
        let slot = &mut self.cells[entry.cell.expect("it has a cell")];
        // One that an earlier owner called was never what its cell waited for.
        let timer = entry.receipt().and_then(|receipt| receipt.timer.as_ref());
        slot.wakes_until.take_if(|_| timer.is_none_or(|timer| timer.order.0 == self.writes.fence));
        self.wake_ups -= 1;
        cx.wake_up_budget.refund(&mut self.wake_up_bytes, entry.record.cost());
        cx.agenda.totals.timers_fired += u64::from(entry.flags.acked);
        let wake_ms = match slot.committed() {
            Some(cell) => cell.wake_ms(cx.settings.state.and_then(|state| state.ttl)),
            // It may now wake earlier than this entry did, and only the store knows when.
            None => Some(0),
        };
        let place = wake_ms.map(|at_ms| (at_ms, slot.key.clone()));
        self.rewake = self.rewake.take().into_iter().chain(place).min();
    }
}

/// As for a record, a block lasts only while the handler and `on_failure` are unchanged.
fn inherited_stage(timer: &KeyTimer<'_>, call: &Record, settings: &Settings, now: Time) -> Stage {
    let is_blocked = timer.rejected_by == Some(settings.handler.short())
        && settings.on_failure == OnFailure::Block;
    match timer.retry_secs.map(Time::from_secs) {
        _ if settings.flow.is_blocklisted(call) => Stage::Queued,
        _ if is_blocked => Stage::Rejected,
        Some(due) if due > now => Stage::Backoff(due.min(now + Settings::MAX_DELAY)),
        _ => Stage::Queued,
    }
}
