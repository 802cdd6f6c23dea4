//! Writes, judged from what the database commits: once, in order, and as the outputs say.

use std::collections::{BTreeMap, BTreeSet};

use penstock_core::*;

use super::super::database::writes;
use super::super::{Item, Log};
use super::outputs::number;
use super::{Id, Judge, Ownership};

#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// Each call gets a number, which its outputs carry.
    calls: i64,
    /// Each ownership's last call of a record, with that record's timestamp.
    last_calls: BTreeMap<(Ownership, i64), (i64, Option<i64>)>,
    /// For each record whose end is committed: who stored it, and for an ack, from which call.
    stored: BTreeMap<Id, (Ownership, Option<i64>)>,
    /// Records and timers whose statements are committed.
    pub applied: BTreeSet<Id>,
    /// The partitions in which a copy of their one redriven letter was acked.
    redriven: BTreeSet<usize>,
}

impl Writes {
    pub fn cut_back(&mut self, stays: impl Fn(&Id) -> bool) {
        self.stored.retain(|id, _| stays(id));
        self.applied.retain(stays);
    }

    pub fn is_stored(&self, id: Id) -> bool {
        self.stored.contains_key(&id)
    }

    /// Whether another ownership has stored that this record is given up on.
    pub fn inherits_giving_up(&self, at: Ownership, offset: i64) -> bool {
        matches!(self.stored.get(&(at.partition, offset)), Some(&(by, None)) if by != at)
    }
}

impl Judge {
    pub fn keeps_receipts(&self) -> bool {
        self.settings.keeps_receipts()
    }

    pub fn stamp(&mut self, at: Ownership, call: &RunRecord, outcome: &mut Outcome) {
        self.writes.calls += 1;
        outcome.outputs.iter_mut().for_each(|output| output.add_header("call", self.writes.calls));
        self.writes
            .last_calls
            .insert((at, call.record.offset), (self.writes.calls, call.record.timestamp_ms()));
    }

    /// No handler may run on top of its own writes, or of later ones of its key.
    pub(super) fn check_call_is_first(&mut self, at: Ownership, item: &Item, log: &Log) {
        let offset = item.record.offset;
        let is_stored = self.writes.is_stored((at.partition, offset));
        demand!(self, !is_stored, "writes: {at:?} called {offset}, whose end is stored");
        let later = self.applied_after(at.partition, item, log);
        demand!(
            self,
            later.is_none(),
            "writes: {at:?} called {offset} after the writes of {later:?}"
        );
    }

    pub fn write_committed(&mut self, at: Ownership, record: &WriteRecord, log: &Log) {
        let is_again =
            record.letter.is_some() && record.is_ack && !self.writes.redriven.insert(at.partition);
        demand!(self, !is_again, "writes: {at:?} applied a second copy of a letter");
        let call = self.writes.last_calls.get(&(at, record.offset)).copied();
        let read = call
            .map(|call| call.1)
            .or(self.tenures[&at].read.get(&record.offset).map(|read| read.0));
        let item = log.find(record.offset, read.unwrap_or(Some(0)));
        if item.is_some() {
            let end = (at, call.map(|call| call.0).filter(|_| record.is_ack));
            let is_first = self.writes.stored.insert((at.partition, record.offset), end).is_none();
            demand!(self, is_first, "writes: {at:?} stored a second end for {}", record.offset);
        }
        for statement in record.statements.iter() {
            let (position, cuts) = statement.params.split_once(' ').unwrap();
            let (position, cuts): (i64, i64) = (position.parse().unwrap(), cuts.parse().unwrap());
            let item = log.find(position, Some(cuts));
            let later = item.and_then(|item| self.applied_after(at.partition, item, log));
            demand!(self, later.is_none(), "writes: {at:?} applied {position} after {later:?}");
            let is_again = (item.is_some() || position < 0)
                && !self.writes.applied.insert((at.partition, position));
            demand!(self, !is_again, "writes: {at:?} applied {position} twice");
        }
    }

    pub fn write_failed(&mut self, at: Ownership, offset: i64, fault: &WriteFault) {
        match fault {
            WriteFault::Refused(_) => self.tenure(at).failed.insert(offset, FailureKind::Reject),
            WriteFault::Failed(_) => self.tenure(at).failed.insert(offset, FailureKind::Retry),
            WriteFault::Broken(_) | WriteFault::Duplicate => None,
        };
    }

    /// What the core says of a record's write.
    pub(super) fn write_noticed(&mut self, at: Ownership, offset: i64, notice: &Notice) {
        let id = (at.partition, offset);
        match notice {
            Notice::Decided => {
                self.tenure(at).settled.insert(offset);
                self.undone.remove(&id);
            }
            // An earlier ack that had no effect may yet be committed.
            Notice::Unwritten
                if !writes(offset) && self.acked.get(&id).is_some_and(BTreeSet::is_empty) =>
            {
                _ = self.undone.insert(id)
            }
            Notice::Unwritten => _ = self.acked.remove(&id),
            _ => {
                let may_drop = match notice {
                    Notice::Duplicate => self.writes.redriven.contains(&at.partition),
                    _ => self.tenures[&at].doomed.contains(&offset),
                };
                demand!(
                    self,
                    may_drop,
                    "no loss: {at:?} has {notice:?} for {offset}, with no cause"
                );
                self.may_rewind |= *notice != Notice::Duplicate;
                self.given_up.insert(id);
                self.abandoned.insert(id);
            }
        }
    }

    /// An ack's output comes from the call whose statements are committed.
    pub(super) fn check_output_agrees(&mut self, id: Id, output: &Output) {
        let stored = self.writes.stored.get(&id).and_then(|end| end.1);
        let agrees = !self.keeps_receipts() || stored == Some(number(output, "call"));
        demand!(
            self,
            agrees,
            "writes: an output of {id:?} is not that of its stored call, {stored:?}"
        );
    }

    pub(super) fn check_letter_agrees(&mut self, id: Id) {
        let is_stored = matches!(self.writes.stored.get(&id), Some((_, None)));
        demand!(
            self,
            is_stored || !self.keeps_receipts(),
            "writes: {id:?} has a dead letter that is not stored"
        );
    }

    pub(super) fn owes_write(&self, id: Id) -> bool {
        self.keeps_receipts() && writes(id.1) && !self.writes.applied.contains(&id)
    }

    /// A record that is moved to a private topic leaves its key's order.
    fn applied_after(&self, partition: usize, item: &Item, log: &Log) -> Option<i64> {
        let may_move = self.settings.flow.private_topics().next().is_some();
        let later = log
            .from(item.record.offset + 1)
            .iter()
            .filter(|_| !may_move && !self.writes.applied.is_empty());
        let mut later = later
            .filter(|it| self.ordered(log, &item.record, &it.record))
            .map(|it| it.record.offset);
        later.find(|&offset| self.writes.applied.contains(&(partition, offset)))
    }
}
