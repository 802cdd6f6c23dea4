//! What has been read of a partition's log, in enough detail to notice that it was cut back.
//!
//! After a power cut or an unclean election, Kafka gives new records the offsets of those that it
//! lost. The new records have a later leader epoch than the ones that were read there. A lone
//! broker before Kafka 4 keeps its epoch, and then only their later timestamps tell them apart.

use crate::Record;

/// How many terms are remembered. A record from before the oldest one is accepted if its leader
/// epoch is no later than that term's.
const MAX_TERMS: usize = 3;

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct LogHistory {
    /// Ascending by offset. Empty until a record has been read.
    pub terms: Vec<Term>,
    /// The latest timestamp of any record that was read.
    pub newest_ms: i64,
    /// One past the last record. The offsets from here to `end` held none.
    pub records_end: i64,
    /// One past the last offset that was read.
    pub end: i64,
}

/// The records that one leader wrote.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Term {
    pub leader_epoch: i32,
    pub first_offset: i64,
}

impl LogHistory {
    /// Reading begins this far before the first offset that is needed, so as to have a record to
    /// compare with later. The last offset alone is often a transaction's marker.
    pub(crate) const LOOK_BEHIND: i64 = 2;

    pub(crate) fn starting_at(offset: i64) -> Self {
        Self { records_end: offset, end: offset, ..Self::default() }
    }

    pub(crate) fn has_records(&self) -> bool {
        !self.terms.is_empty()
    }

    /// The offset of the last record that was read, or `records_end` if there is none. A fetch from
    /// here reads that record again, which shows whether the log still holds it.
    pub(crate) fn overlap(&self) -> i64 {
        self.records_end - i64::from(self.has_records())
    }

    /// Whether this record, at an offset that was read before, can be the one that was there then.
    /// Nothing is known of the timestamps before the first term, so they are compared only with
    /// `suspicion`, when the caller has other grounds to suspect that the log was cut back.
    pub fn agrees(&self, record: &Record, suspicion: bool) -> bool {
        let in_time = record.timestamp_ms().is_none_or(|millis| millis <= self.newest_ms);
        match (self.terms.iter().rfind(|term| term.first_offset <= record.offset), &*self.terms) {
            _ if record.offset >= self.records_end => false,
            (Some(term), _) => record.leader_epoch == term.leader_epoch && in_time,
            (None, [first, ..]) => {
                record.leader_epoch <= first.leader_epoch && (in_time || !suspicion)
            }
            (None, []) => true,
        }
    }

    /// Whether a record beyond `end` is from the same leader as the last one that was read. That
    /// leader cannot have cut the log back in between.
    pub(crate) fn continues_with(&self, record: &Record) -> bool {
        match self.terms.last() {
            Some(term) => term.leader_epoch == record.leader_epoch,
            None => self.records_end == self.end,
        }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        let (leader_epoch, first_offset) = (record.leader_epoch, record.offset);
        if self.terms.last().is_none_or(|term| term.leader_epoch != leader_epoch) {
            self.terms.push(Term { leader_epoch, first_offset });
            self.terms.drain(..self.terms.len().saturating_sub(MAX_TERMS));
        }
        self.newest_ms = self.newest_ms.max(record.timestamp_ms().unwrap_or(0));
        (self.records_end, self.end) = (record.offset + 1, record.offset + 1);
    }

    /// Forgets what retention has removed.
    pub(crate) fn trim(&mut self, log_start: i64) {
        if self.overlap() < log_start {
            *self = Self { end: self.end.max(log_start), ..Self::starting_at(log_start) };
        }
    }

    /// Forgets what was read beyond the last record that is still in the log. `last` has that
    /// record's leader epoch, and its offset as `first_offset`.
    pub(crate) fn cut_after(&mut self, last: Term) {
        self.terms.retain(|term| term.first_offset <= last.first_offset);
        self.terms.extend(self.terms.is_empty().then_some(last));
        (self.records_end, self.end) = (last.first_offset + 1, last.first_offset + 1);
    }
}
