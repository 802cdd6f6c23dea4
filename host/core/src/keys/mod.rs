//! One partition's admitted records: their order, their attempts, and when each is called.
//!
//! [`Keys`] decides what becomes of a record. It tells the [`Outbox`] what to send, and a record
//! leaves once the outbox says that all of that is confirmed.

mod admission;
mod batches;
mod calls;
mod cells;
mod cuts;
mod entry;
mod eviction;
mod invariants;
mod lanes;
mod ledger;
mod policies;
mod queues;
mod ready;
mod receipts;
mod remedies;
mod retries;
mod sends;
mod state;
mod status;
mod timers;
mod verdicts;
mod writes;

use std::sync::Arc;

use self::cells::Cells;
pub(crate) use self::cuts::{Scope, Selection};
use self::entry::{Entry, Stage};
use self::eviction::Evicted;
use self::queues::Queues;
use self::remedies::Remedies;
pub use self::remedies::Remedy;
pub(crate) use self::writes::WriteRoom;
use self::writes::Writes;
use crate::agenda::Agenda;
use crate::budget::Budget;
use crate::flow::{Bucket, FlowState, Role};
use crate::ids::{LaneId, RecordId};
use crate::outbox::{Outbox, Outgoing, Purpose};
use crate::{Epoch, Notice, Repeat, Settings, Time, Topic, WakePlace};

#[derive(Clone, Debug)]
pub(crate) struct Keys {
    epoch: Epoch,
    topic: Arc<Topic>,
    partition: i32,
    role: Role,
    queues: Queues,
    evicted: Evicted,
    remedies: Remedies,
    writes: Writes,
    /// Entries that have ever been added.
    entered: u64,
    cells: Cells,
    /// How many entries are wake-ups, and the negative offset of the last.
    wake_ups: usize,
    last_wake_up: i64,
    /// What they count against their budget.
    wake_up_bytes: usize,
    /// See [`take_rewakes`](Self::take_rewakes).
    rewake: Option<WakePlace>,
    last_timer_number: u64,
    /// What the records count against their budget.
    bytes: usize,
    /// Records below this offset may have failed before they were shed, which made us forget that.
    shed_failed_until: i64,
    /// When the timer for the open batch is due.
    linger_until: Time,
    rate: Bucket,
    /// When the timer for the partition's rate limit is due.
    paced_until: Time,
    /// The records of the cut that is under way.
    in_cut: Vec<RecordId>,
    /// See [`Selection::lacks_room`].
    pub cut_lacks_room: bool,
    /// Whether the checkpoint has changed since this was last cleared.
    pub changed: bool,
}

/// What [`Keys`] works with. Only the outbox is its own ownership's.
pub(crate) struct Context<'a> {
    pub settings: &'a Settings,
    pub agenda: &'a mut Agenda,
    /// The memory for admitted records.
    pub budget: &'a mut Budget,
    pub wake_up_budget: &'a mut Budget,
    /// The memory for this ownership's unchanged cells.
    pub cell_bytes: usize,
    pub flow: &'a mut FlowState,
    pub outbox: &'a mut Outbox,
    /// Only passed on to the outbox.
    pub outgoing: &'a mut Outgoing,
}

impl Keys {
    pub fn new(epoch: Epoch, topic: Arc<Topic>, partition: i32, settings: &Settings) -> Self {
        Self {
            epoch,
            role: settings.flow.role(&topic.name),
            topic,
            partition,
            queues: Queues::new(),
            evicted: Evicted::default(),
            remedies: Remedies::default(),
            writes: Writes::default(),
            entered: 0,
            cells: Cells::default(),
            wake_ups: 0,
            last_wake_up: 0,
            wake_up_bytes: 0,
            rewake: None,
            last_timer_number: 0,
            bytes: 0,
            shed_failed_until: 0,
            linger_until: Time::ZERO,
            rate: Bucket::default(),
            paced_until: Time::ZERO,
            in_cut: Vec::new(),
            cut_lacks_room: false,
            changed: false,
        }
    }

    pub fn topic(&self) -> &Arc<Topic> {
        &self.topic
    }

    pub fn len(&self) -> usize {
        self.queues.ledger().len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Frees the tables that a burst left behind.
    pub fn shrink(&mut self) {
        self.queues.shrink();
        self.cells.shrink();
    }

    /// Takes every step that a lane is ready for: remedies, resends, finishing and the next call.
    pub fn advance(&mut self, lane: LaneId, cx: &mut Context<'_>) {
        self.apply_remedies(lane, cx);
        // A record that is to run again must not be overtaken by what its key has sent since.
        if cx.outbox.is_repairing(lane) && !self.remedies.has_retry_in(lane) {
            cx.outbox.continue_repair(lane, self.queues.in_lane(lane), cx.outgoing, cx.agenda);
        }
        while let Some(head) = self.queues.lanes().get(lane).map(|lane| lane.head) {
            match self.queues[head].stage {
                Stage::Replaced(newest) if self.can_finish(newest, cx.outbox) => {
                    cx.agenda.totals.compacted += 1;
                }
                _ if self.can_finish(head, cx.outbox) => {}
                _ => break,
            }
            self.finish(head, cx);
        }
        self.wake(lane, cx.outbox);
    }

    /// The one way to discard a call's result. The record is called again, and so are the later ones of
    /// its key that have run ahead of it, as they would be after a restart. That way the key's last
    /// effect is its newest. Their sends are dropped, so none may be in flight. One that has a receipt
    /// follows that again, in place of a call.
    ///
    /// `why` is for the log, and is left out for a call that never returned.
    fn rewind(&mut self, first: RecordId, why: Option<Repeat>, cx: &mut Context<'_>) {
        let has_had_effect = self.queues.is_before_cursor(first) || cx.outbox.get(first).is_some();
        if has_had_effect {
            self.rewind_after(first, cx);
        }
        self.forget_call(first, why, cx);
        self.queues.review_block(self.queues[first].lane);
    }

    /// Has the records that ran after this one in its lane called again. It goes from the last, so that
    /// their changes to cells are undone in order.
    fn rewind_after(&mut self, first: RecordId, cx: &mut Context<'_>) {
        for id in self.queues.lane_from(first).skip(1).collect::<Vec<_>>().into_iter().rev() {
            let entry = &mut self.queues[id];
            // Any verdict may rest on a cell that is now taken back.
            let has_seen_cell = entry.cell.is_some() && !entry.flags.stands_alone;
            entry.flags.is_stale = has_seen_cell && matches!(entry.stage, Stage::Running(_));
            let has_failed =
                has_seen_cell && matches!(entry.stage, Stage::Backoff(_) | Stage::Rejected);
            // No cut can take these before the record that now runs again, which may need their memory.
            let is_held = cx.settings.is_exactly_once()
                && !entry.flags.stands_alone
                && (cx.outbox.get(id).is_some() || entry.stage == Stage::Finishing || has_failed);
            if entry.flags.acked || entry.stage == Stage::VerdictAwaitsOutputs || is_held {
                entry.failed_attempts -=
                    u32::from(is_held && std::mem::take(&mut entry.flags.spent_attempt));
                self.forget_call(id, Some(Repeat::Rewound), cx);
            }
            let entry = &mut self.queues[id];
            entry.flags.is_timer &= !entry.is_wake_up() || entry.decision.is_some();
        }
        self.queues.review_block(self.queues[first].lane);
        self.changed = true;
    }

    fn forget_call(&mut self, id: RecordId, why: Option<Repeat>, cx: &mut Context<'_>) {
        self.drop_sends(id, cx);
        self.queues.requeue(id);
        let flags = &mut self.queues[id].flags;
        (flags.acked, flags.stands_alone) = (false, false);
        if let Some(why) = why {
            self.notify(id, Notice::Repeating(why), cx);
        }
    }

    fn can_finish(&self, id: RecordId, outbox: &Outbox) -> bool {
        self.queues[id].stage == Stage::Finishing && outbox.is_confirmed(id)
    }

    fn finish(&mut self, id: RecordId, cx: &mut Context<'_>) {
        let (sent, Entry { record, flags, .. }) =
            (cx.outbox.take(id, cx.outgoing), self.remove(id, cx));
        let (totals, moved, is_record) =
            (&mut cx.agenda.totals, sent == Some(Purpose::Move), record.offset >= 0);
        totals.finished += u64::from(is_record);
        totals.dead_letters += u64::from(sent == Some(Purpose::DeadLetter));
        totals.moved += u64::from(moved);
        let produced_ms =
            record.origin.as_ref().map_or(record.timestamp_ms(), |origin| origin.timestamp_ms);
        if let Some(millis) = produced_ms.filter(|_| is_record && !moved) {
            cx.agenda.end_to_end.observe(cx.agenda.now.since(Time::from_millis(millis)));
        }
        self.changed |= is_record && !flags.in_cut;
    }

    fn remove(&mut self, id: RecordId, cx: &mut Context<'_>) -> Entry {
        let entry = self.queues.remove(id);
        if entry.flags.evicted {
            self.evicted.forget(entry.record.offset);
        }
        if (entry.previous, entry.next) == (None, None) {
            cx.outbox.close_lane(entry.lane);
        }
        if entry.is_wake_up() {
            self.wake_up_left(&entry, cx);
        } else {
            cx.budget.refund(&mut self.bytes, entry.record.cost());
        }
        entry.cell.into_iter().for_each(|cell| self.cells.leave(cell));
        self.remedies.remove(entry.lane, id);
        entry
    }

    /// Queues a lane for dispatch if its next record can start.
    fn wake(&mut self, lane: LaneId, outbox: &Outbox) {
        match self.next_call(lane, outbox).map(|id| &self.queues[id]) {
            Some(entry) if entry.flags.evicted => self.evicted.want_back(entry.record.offset),
            Some(&Entry { cell: Some(cell), .. }) if self.cells[cell].current().is_none() => {
                self.cells.want(cell)
            }
            Some(_) => self.queues.push_ready(lane),
            None => {}
        }
    }

    /// The record whose turn it is, if nothing holds its lane up.
    fn next_call(&self, lane: LaneId, outbox: &Outbox) -> Option<RecordId> {
        let next = self.queues.next_in_turn(lane)?;
        // The outputs of its last attempt have to be committed first.
        let is_free = !outbox.holds_up(lane) && outbox.get(next).is_none();
        (is_free && !self.remedies.any_in(lane)).then_some(next)
    }

    fn notify(&self, id: RecordId, notice: Notice, cx: &mut Context<'_>) {
        cx.agenda.notify(self.epoch, self.queues[id].record.offset, notice);
    }
}
