//! What one transaction in the database is to do, and what became of it.

use std::sync::Arc;

use crate::{Epoch, LetterEnd, LetterId, Statement, Ticket, Topic};

/// Records' statements and their receipts. All of it is committed, or none. Answer it with
/// `Processor::handle_written`.
///
/// In this order, it checks each part's fence, adds each part's row, and runs each record's statements.
/// A row that is there already shows that this very write has been applied.
#[derive(Clone, Debug, Default)]
pub struct Write {
    pub id: WriteId,
    pub parts: Vec<WritePart>,
    /// Its one record has found no way through before, so it may wait long for a lock.
    pub is_patient: bool,
}

#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct WriteId(pub(crate) u64);

/// One ownership's share of a write.
#[derive(Clone, Debug)]
pub struct WritePart {
    pub epoch: Epoch,
    pub topic: Arc<Topic>,
    pub partition: i32,
    /// Must still be the partition's, and stay so until the commit.
    pub fence: i64,
    /// With the fence, it names the row.
    pub number: i64,
    pub row: Vec<u8>,
    pub tidy: Option<Tidy>,
    pub records: Vec<WriteRecord>,
}

/// Set for a row that has all of the partition's receipts that still matter.
#[derive(Clone, Copy, Debug)]
pub struct Tidy {
    /// The rows of earlier fences go, and so do those of this fence below this number.
    pub keep_from: i64,
    /// The group's committed offset.
    pub applied_below: i64,
}

#[derive(Clone, Debug)]
pub struct WriteRecord {
    pub(crate) ticket: Ticket,
    /// Negative for a timer.
    pub offset: i64,
    pub statements: Arc<[Statement]>,
    /// Set for a redriven dead letter, and for a record that becomes one.
    pub letter: Option<(LetterId, LetterEnd)>,
    pub is_ack: bool,
    /// The `traceparent` of its call, if that is traced.
    pub trace: Option<Arc<str>>,
}

impl Write {
    pub fn records(&self) -> impl Iterator<Item = &WriteRecord> {
        self.parts.iter().flat_map(|part| &part.records)
    }
}

/// Only `Unknown` and `Fenced` may be said before the rows have been added, since an earlier try may
/// have been committed.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum WriteResult {
    Applied,
    /// It may have been committed, or yet be.
    Unknown(String),
    /// These parts' fences have been raised.
    Fenced(Vec<usize>),
    /// The connection was lost before the commit was asked for.
    Interrupted(String),
    /// It was undone for a deadlock, a wait for a lock or a serialization failure.
    Contended(String),
    /// It was undone. These records failed, by their places in the write, or with none, the commit did.
    Failed(Vec<usize>, WriteFault),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum WriteFault {
    /// For its data: a constraint, a bad value or `expect_rows`.
    Refused(String),
    /// For what may pass, such as a timeout. It spends an attempt.
    Failed(String),
    /// For what a repair or a deploy can mend, such as a missing table or right.
    Broken(String),
    /// Another copy of its dead letter has been applied.
    Duplicate,
}

/// What the database has of a partition, read after its fence was raised.
#[derive(Clone, Debug, Default)]
pub struct Fenced {
    pub fence: i64,
    pub applied_below: i64,
    /// In the order of their fences and numbers.
    pub rows: Vec<Vec<u8>>,
}
