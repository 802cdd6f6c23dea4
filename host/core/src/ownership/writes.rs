//! An ownership's share of a write, and its rows in the database.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Ownership, Shared};
use crate::checkpoint::{Checkpoint, Unfinished};
use crate::keys::WriteRoom;
use crate::receipt::{Inherited, Receipt, write_row};
use crate::{Fenced, Forecast, Notice, Ticket, Tidy, Time, WriteFault, WritePart, WriteRecord};

/// How often a partition's rows are replaced by one.
const TIDY_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Rows {
    fence: i64,
    pub(super) inherited: Inherited,
    last_number: i64,
    /// Those whose writes have yet to be applied or undone.
    open: BTreeSet<i64>,
    /// Older rows may speak of records that the log has lost. Nothing else is written until they are gone.
    must_tidy: bool,
    /// Whether the cut in the log has been seen to.
    knows_truncation: bool,
    /// The number of the row that is on its way to replace the others.
    tidying: Option<i64>,
    has_any: bool,
    has_new: bool,
    applied_below: i64,
    next_tidy: Time,
    is_fenced: bool,
}

impl Rows {
    pub fn new(stored: &Fenced, inherited: Inherited, now: Time) -> Self {
        let has_any = !stored.rows.is_empty();
        Self {
            fence: stored.fence,
            inherited,
            last_number: 0,
            open: BTreeSet::new(),
            must_tidy: has_any,
            knows_truncation: false,
            tidying: None,
            has_any,
            has_new: false,
            applied_below: stored.applied_below,
            next_tidy: now + TIDY_INTERVAL,
            is_fenced: false,
        }
    }

    pub(super) fn fence(&self) -> i64 {
        self.fence
    }
}

impl Ownership {
    pub fn wants_write(&self, now: Time) -> bool {
        self.wants_tidy(now) || self.has_records_to_write(now)
    }

    pub fn wants_tidy(&self, now: Time) -> bool {
        self.writable().is_some_and(|rows| {
            let has_moved =
                rows.has_any && self.committed.is_some_and(|at| at != rows.applied_below);
            let is_due = (rows.has_new || has_moved) && now >= rows.next_tidy;
            rows.tidying.is_none() && (is_due || self.must_tidy(rows))
        })
    }

    /// Whether a drain has writes to wait for.
    pub(super) fn awaits_database(&self) -> bool {
        self.writable().is_some_and(|rows| {
            self.keys.has_pending_writes() || (self.is_truncated() && self.must_tidy(rows))
        })
    }

    /// A row with every receipt that still matters, in place of the others.
    pub fn tidy(&mut self, now: Time) -> WritePart {
        let (own, is_truncated) = (Vec::from_iter(self.keys.receipts()), self.is_truncated());
        let inherited = self.rows.iter().flat_map(|rows| rows.inherited.iter());
        let finished = self.finished();
        let row = write_row(&finished, own.iter().chain(inherited));
        let (mut part, committed) = (self.part(row, Vec::new()), self.committed);
        let rows = self.rows_mut();
        let keep_from = *rows.open.first().expect("this row, at least");
        rows.applied_below = committed.unwrap_or(rows.applied_below);
        part.tidy = Some(Tidy { keep_from, applied_below: rows.applied_below.min(finished.base) });
        (rows.tidying, rows.has_new) = (Some(part.number), false);
        rows.must_tidy |= is_truncated && !std::mem::replace(&mut rows.knows_truncation, true);
        // Outputs that are stuck would be written again each time, so many of them make it rarer.
        rows.next_tidy = now + TIDY_INTERVAL * (1 + (part.row.len() >> 20) as u32);
        part
    }

    pub fn take_writes(
        &mut self,
        room: &mut WriteRoom,
        forecast: Forecast<'_>,
        shared: &mut Shared,
    ) -> Option<WritePart> {
        self.has_records_to_write(shared.agenda.now).then_some(())?;
        let (records, receipts) =
            self.keys.take_writes(room, forecast, &mut shared.for_keys(&mut self.outbox));
        (!records.is_empty())
            .then(|| self.part(write_row(&self.finished(), receipts.iter()), records))
    }

    /// Returns how many of its records count against a canary.
    pub fn write_applied(&mut self, part: &WritePart, shared: &mut Shared) -> u64 {
        let rows = self.close_row(part);
        (rows.has_any, rows.has_new) = (true, rows.has_new || part.tidy.is_none());
        rows.must_tidy &= part.tidy.is_none();
        let cx = &mut shared.for_keys(&mut self.outbox);
        part.records
            .iter()
            .map(|record| u64::from(self.keys.write_applied(record.ticket, cx)))
            .sum()
    }

    /// `company` gives the most records in each one's next write. With `defers` that waits a moment.
    pub fn write_undone(
        &mut self,
        part: &WritePart,
        company: impl Fn(usize) -> usize,
        defers: bool,
        shared: &mut Shared,
    ) {
        self.close_row(part).has_new |= part.tidy.is_some();
        let mut records = Vec::from_iter(
            part.records.iter().enumerate().map(|(at, it)| (it.ticket, company(at))),
        );
        // Those that go alone come first, so that they do not split the others up.
        records.sort_by_key(|&(_, company)| company > 1);
        let cx = &mut shared.for_keys(&mut self.outbox);
        records
            .into_iter()
            .rev()
            .for_each(|(ticket, company)| self.keys.write_undone(ticket, company, defers, cx));
    }

    pub fn write_failed(
        &mut self,
        (part, ticket): (&WritePart, Ticket),
        fault: WriteFault,
        shared: &mut Shared,
    ) {
        self.close_row(part);
        self.keys.write_failed(ticket, fault, &mut shared.for_keys(&mut self.outbox));
    }

    /// Somebody has opened the partition since, so only a new ownership can write.
    pub fn fenced(&mut self) {
        self.rows_mut().is_fenced = true;
    }

    pub fn may_write(&self) -> bool {
        self.writable().is_some()
    }

    /// Admits the timers that were called before the record at `offset`.
    pub(super) fn admit_inherited(&mut self, offset: i64, shared: &mut Shared) {
        while let Some(receipt) =
            self.rows.as_mut().and_then(|rows| rows.inherited.take_below(offset))
        {
            if receipt.timer.is_some() && self.state.is_some() {
                self.keys.admit_called_timer(receipt, &mut shared.for_keys(&mut self.outbox));
            } else if receipt.has_sends() {
                shared.agenda.notify(self.epoch, receipt.offset, Notice::Removed);
            }
        }
    }

    pub(super) fn take_inherited(&mut self, offset: i64) -> Option<Receipt> {
        self.rows.as_mut()?.inherited.take(offset)
    }

    fn writable(&self) -> Option<&Rows> {
        self.rows.as_ref().filter(|rows| !rows.is_fenced && !self.is_committing())
    }

    fn must_tidy(&self, rows: &Rows) -> bool {
        rows.must_tidy || (self.is_truncated() && !rows.knows_truncation)
    }

    fn has_records_to_write(&self, now: Time) -> bool {
        self.writable().is_some_and(|rows| !rows.must_tidy && self.keys.has_writes_to_take(now))
    }

    /// What needs neither a call nor a receipt any more, whatever Kafka's commit says.
    fn finished(&self) -> Checkpoint {
        let unfinished =
            self.keys.unfinished(&self.outbox).map(|entry| Unfinished::untried(entry.offset));
        Checkpoint {
            topic_id: self.topic_id,
            first_partitions: None,
            ..self.source.checkpoint(unfinished)
        }
    }

    fn part(&mut self, row: Vec<u8>, records: Vec<WriteRecord>) -> WritePart {
        let (epoch, topic, partition) =
            (self.epoch, self.keys.topic().clone(), self.partition.partition);
        let rows = self.rows_mut();
        rows.last_number += 1;
        rows.open.insert(rows.last_number);
        WritePart {
            epoch,
            topic,
            partition,
            fence: rows.fence,
            number: rows.last_number,
            row,
            tidy: None,
            records,
        }
    }

    fn close_row(&mut self, part: &WritePart) -> &mut Rows {
        let rows = self.rows_mut();
        rows.open.remove(&part.number);
        rows.tidying.take_if(|number| *number == part.number);
        rows
    }

    fn rows_mut(&mut self) -> &mut Rows {
        self.rows.as_mut().expect("it has a database")
    }
}
