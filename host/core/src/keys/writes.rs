//! Records on their way to the database, and what its answers do to them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::entry::Stage;
use super::receipts::Standing;
use super::{Context, Keys};
use crate::agenda::Timer;
use crate::ids::RecordId;
use crate::receipt::Receipt;
use crate::{
    Failure, FailureKind, Forecast, LetterEnd, LetterId, Notice, Outlook, Repeat, Settings,
    Statement, Ticket, Time, Verdict, Wait, Waiting, WriteFault, WriteRecord,
};

/// How long a record waits whose topics are being looked up, or whose own write found no way through.
const DEFERRAL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default)]
pub(super) struct Writes {
    pub fence: i64,
    /// The pending records that no write has.
    queue: VecDeque<RecordId>,
    deferred: Vec<RecordId>,
    deferred_until: Time,
    /// Those, and the ones that a write has.
    pub pending: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Pending {
    statements: Arc<[Statement]>,
    trace: Option<Arc<str>>,
    /// The most records in its write, itself included.
    company: usize,
    /// It has found no way through even alone, as when somebody keeps its row locked.
    is_straggler: bool,
    /// A write has it, and may be applied.
    pub is_sent: bool,
}

/// How much more a write can take.
pub(crate) struct WriteRoom {
    pub taken: usize,
    pub most: usize,
    pub bytes: usize,
    pub takes_straggler: bool,
    pub has_straggler: bool,
}

impl Writes {
    /// Whether this record waits for a write to take it.
    pub fn has(&self, id: RecordId) -> bool {
        self.queue.contains(&id) || self.deferred.contains(&id)
    }
}

impl Keys {
    pub fn set_fence(&mut self, fence: i64) {
        self.writes.fence = fence;
    }

    pub fn has_pending_writes(&self) -> bool {
        self.writes.pending > 0
    }

    pub fn has_writes_to_take(&self, now: Time) -> bool {
        let Writes { queue, deferred, deferred_until, .. } = &self.writes;
        !queue.is_empty() || (!deferred.is_empty() && *deferred_until <= now)
    }

    pub(super) fn queue_write(
        &mut self,
        id: RecordId,
        receipt: Receipt,
        (statements, trace): (Vec<Statement>, Option<Arc<str>>),
        cx: &mut Context<'_>,
    ) {
        let cost = 1
            + receipt.cost(&self.queues[id].record)
            + statements.iter().map(Statement::cost).sum::<usize>();
        let pending = Pending {
            statements: statements.into(),
            trace,
            company: usize::MAX,
            is_straggler: false,
            is_sent: false,
        };
        self.decide(id, receipt, Standing::Pending(pending));
        self.queues.requeue(id);
        let entry = &mut self.queues[id];
        (entry.stage, entry.flags.acked) =
            (Stage::Writing(cx.outbox.reserve(cost, cx.outgoing)), false);
        entry.cell.into_iter().for_each(|cell| self.cells[cell].writers += 1);
        self.queues.review_block(self.queues[id].lane);
        self.writes.queue.push_back(id);
        self.writes.pending += 1;
    }

    /// The records for a write, and the receipts for its row.
    pub fn take_writes(
        &mut self,
        room: &mut WriteRoom,
        forecast: Forecast<'_>,
        cx: &mut Context<'_>,
    ) -> (Vec<WriteRecord>, Vec<Receipt>) {
        if self.writes.deferred_until <= cx.agenda.now {
            self.writes.queue.extend(self.writes.deferred.drain(..));
        }
        let (mut records, mut receipts) = (Vec::new(), Vec::new());
        while let Some(&id) = self.writes.queue.front() {
            let Pending { company, is_straggler, .. } = *self.pending(id);
            if is_straggler && !room.takes_straggler {
                self.writes.queue.pop_front();
                self.defer(id, cx);
                continue;
            }
            let most = room.most.min(company);
            if room.taken >= most || room.bytes == 0 {
                room.most = room.taken;
                break;
            }
            self.writes.queue.pop_front();
            if !self.check_outputs(id, forecast, cx) {
                continue;
            }
            let entry = &self.queues[id];
            let (Stage::Writing(cost), Some(decision)) = (entry.stage, &entry.decision) else {
                unreachable!("it is pending");
            };
            (room.taken, room.most, room.has_straggler) = (room.taken + 1, most, is_straggler);
            room.bytes = room.bytes.saturating_sub(cost);
            receipts.extend(self.receipts_before(id).chain([decision.receipt.clone()]));
            let (offset, is_ack) = (entry.record.offset, decision.receipt.gave_up.is_none());
            let (letter, pending) =
                (self.letter_end(id, &decision.receipt, cx.settings), self.pending(id));
            pending.is_sent = true;
            let (statements, trace) = (pending.statements.clone(), pending.trace.clone());
            records.push(WriteRecord {
                ticket: Ticket(id),
                offset,
                statements,
                letter,
                is_ack,
                trace,
            });
        }
        (records, receipts)
    }

    /// Returns whether that counts against a canary, whose own write for this record had failed.
    pub fn write_applied(&mut self, Ticket(id): Ticket, cx: &mut Context<'_>) -> bool {
        let has_statements = !self.pending(id).statements.is_empty();
        let receipt = self.end_write(id, cx);
        cx.agenda.totals.records_written += u64::from(has_statements);
        if receipt.gave_up.is_none() {
            self.tell_breaker_of_ack(id, cx);
        }
        let blames_canary = has_statements && self.queues[id].flags.failed_canary;
        self.make_final(id, receipt, Standing::Stored, cx);
        blames_canary
    }

    /// Its write was undone. The next has at most `company` records.
    pub fn write_undone(
        &mut self,
        Ticket(id): Ticket,
        company: usize,
        defers: bool,
        cx: &mut Context<'_>,
    ) {
        let pending = self.pending(id);
        (pending.company, pending.is_sent) = (pending.company.min(company.max(1)), false);
        pending.is_straggler |= defers;
        match defers {
            true => self.defer(id, cx),
            false => self.writes.queue.push_front(id),
        }
        self.advance(self.queues[id].lane, cx);
    }

    /// It has failed in a write of its own.
    pub fn write_failed(&mut self, Ticket(id): Ticket, fault: WriteFault, cx: &mut Context<'_>) {
        let failure = |reason| Failure::new(FailureKind::Database, reason);
        let end = match fault {
            WriteFault::Refused(reason) => Ok(Verdict::Reject(failure(reason))),
            WriteFault::Failed(reason) => {
                Ok(Verdict::Retry { failure: failure(reason), after: None, throttled: false })
            }
            WriteFault::Broken(reason) => Err(Wait::for_repair(Waiting::Database, reason)),
            WriteFault::Duplicate => {
                let offset = self.end_write(id, cx).offset;
                self.notify(id, Notice::Duplicate, cx);
                return self.make_final(id, Receipt::bare(offset), Standing::Implied, cx);
            }
        };
        self.fail_write(id, end, cx);
    }

    /// Takes a pending record back, with nothing decided. No write may have it.
    pub(super) fn withdraw_write(&mut self, id: RecordId, cx: &mut Context<'_>) {
        self.writes.queue.retain(|&other| other != id);
        self.writes.deferred.retain(|&other| other != id);
        self.end_write(id, cx);
        self.notify(id, Notice::Unwritten, cx);
    }

    /// Set for a redriven dead letter, if there is a database.
    pub(super) fn letter_id(&self, id: RecordId, settings: &Settings) -> Option<LetterId> {
        settings.keeps_receipts().then_some(())?;
        let is_redrive_topic = settings.flow.redrive_topic.as_deref() == Some(&self.topic.name);
        LetterId::of(
            &self.queues[id].record,
            (&self.topic, self.partition),
            is_redrive_topic,
            &settings.group,
        )
    }

    fn letter_end(
        &self,
        id: RecordId,
        receipt: &Receipt,
        settings: &Settings,
    ) -> Option<(LetterId, LetterEnd)> {
        let record = &self.queues[id].record;
        match (self.letter_id(id, settings), &receipt.gave_up) {
            (Some(letter), None) => Some((letter, LetterEnd::Acked)),
            (Some(letter), Some(_)) => Some((letter, LetterEnd::GivenUp)),
            (None, Some(end)) if end.dead_letter_topic.is_some() && receipt.timer.is_none() => {
                Some((
                    LetterId::own(record, (&self.topic, self.partition), &settings.group),
                    LetterEnd::New,
                ))
            }
            _ => None,
        }
    }

    /// Once its statements are committed, an output can no longer reject its record. So they run only when
    /// nothing is known against its outputs. Returns whether they may now.
    fn check_outputs(
        &mut self,
        id: RecordId,
        forecast: Forecast<'_>,
        cx: &mut Context<'_>,
    ) -> bool {
        let receipt = &mut self.queues[id].decision.as_mut().expect("it is pending").receipt;
        let mut outlooks =
            receipt.outputs.iter().map(|output| (&output.topic, forecast(output, false)));
        let bad =
            outlooks.find(|(_, outlook)| !matches!(outlook, Outlook::Clear | Outlook::Doubtful(_)));
        let cannot = |topic, why| {
            Wait::for_repair(Waiting::Broker, format!("cannot produce to {topic}: {why}"))
        };
        let end = match bad {
            None => return true,
            Some((topic, Outlook::Refused(why))) => {
                let failure = Failure::new(
                    FailureKind::BadOutput,
                    format!("the output to {topic} was refused: {why}"),
                );
                if let Some(gave_up) = &mut receipt.gave_up {
                    (gave_up.failure, receipt.outputs) = (failure, Vec::new());
                    return true;
                }
                Ok(Verdict::Reject(failure))
            }
            Some((topic, Outlook::Failed(why))) if receipt.gave_up.is_none() => {
                Err(cannot(topic, why))
            }
            Some((_, Outlook::Failed(_))) => return true,
            Some((topic, outlook)) => {
                if let Outlook::Stalled(why) = outlook {
                    self.queues[id].awaited = Some(cannot(topic, why));
                }
                self.defer(id, cx);
                return false;
            }
        };
        cx.agenda.totals.produce_errors += 1;
        self.fail_write(id, end, cx);
        false
    }

    fn fail_write(&mut self, id: RecordId, end: Result<Verdict, Arc<Wait>>, cx: &mut Context<'_>) {
        self.end_write(id, cx);
        self.notify(id, Notice::Unwritten, cx);
        let is_in_turn = self.queues.lane_of(id).cursor == Some(id);
        let entry = &mut self.queues[id];
        entry.flags.failed_canary |= entry.flags.canary;
        match end {
            _ if entry.flags.canary || !is_in_turn => self.rewind(id, Some(Repeat::Rewound), cx),
            Ok(verdict) => {
                (entry.awaited, entry.flags.waits) = (None, 0);
                self.apply_verdict(id, verdict, cx);
            }
            Err(wait) => self.wait(id, wait, cx),
        }
        self.advance(self.queues[id].lane, cx);
    }

    /// It is followed at once if it can be, since a drain starts no run that would do so.
    fn make_final(
        &mut self,
        id: RecordId,
        receipt: Receipt,
        standing: Standing,
        cx: &mut Context<'_>,
    ) {
        self.decide(id, receipt, standing);
        let (entry, lane) = (&self.queues[id], self.queues[id].lane);
        let is_in_turn = self.queues.lane_of(id).cursor == Some(id) && !self.remedies.has(lane, id);
        if is_in_turn
            && !entry.flags.evicted
            && cx.outbox.get(id).is_none()
            && self.has_cell_ready(id)
        {
            self.follow_receipt(id, cx);
        }
        self.advance(lane, cx);
    }

    /// The record is queued again, and the caller says what for.
    fn end_write(&mut self, id: RecordId, cx: &mut Context<'_>) -> Receipt {
        let entry = &mut self.queues[id];
        let Stage::Writing(cost) = std::mem::replace(&mut entry.stage, Stage::Queued) else {
            unreachable!("it is pending");
        };
        cx.outbox.release(cost, cx.outgoing);
        entry.cell.into_iter().for_each(|cell| self.cells[cell].writers -= 1);
        (entry.output_bytes, self.writes.pending) = (0, self.writes.pending - 1);
        entry.decision.take().expect("it is pending").receipt
    }

    fn defer(&mut self, id: RecordId, cx: &mut Context<'_>) {
        if self.writes.deferred.is_empty() {
            self.writes.deferred_until = cx.agenda.now + DEFERRAL;
            cx.agenda.set_timer(self.writes.deferred_until, self.epoch, Timer::Dispatch);
        }
        self.writes.deferred.push(id);
    }

    fn pending(&mut self, id: RecordId) -> &mut Pending {
        match self.queues[id].decision.as_mut().map(|decision| &mut decision.standing) {
            Some(Standing::Pending(pending)) => pending,
            _ => unreachable!("it is pending"),
        }
    }
}
