//! A *receipt* is how a record ended, kept in the database by the transaction that runs its statements.
//!
//! A record that has one is never called again, since its handler would run on top of its own writes.
//! Its receipt is followed instead.

mod inherited;
mod row;

pub(crate) use self::inherited::Inherited;
pub(crate) use self::row::write_row;
use crate::{Cell, DeadLetter, Failure, Key, Output, Record};

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct Receipt {
    /// The record's. A timer comes after its key's records up to this one, and before the others.
    pub offset: i64,
    pub timer: Option<Box<TimerId>>,
    /// `None` for an ack.
    pub gave_up: Option<Box<GaveUp>>,
    pub outputs: Vec<Output>,
    /// Its key's cell afterwards, if it changed that.
    pub cell: Option<Cell>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct TimerId {
    pub key: Key,
    pub number: u64,
    /// Rises from each call of a timer to the next: the fence, and a count under that.
    pub order: (i64, u64),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) struct GaveUp {
    pub failure: Failure,
    pub failed_attempts: u32,
    /// `None` if it was skipped.
    pub dead_letter_topic: Option<String>,
}

impl Receipt {
    /// An ack that leaves nothing to do.
    pub fn bare(offset: i64) -> Self {
        Self { offset, timer: None, gave_up: None, outputs: Vec::new(), cell: None }
    }

    /// Whether following it gives Kafka anything to write.
    pub fn has_sends(&self) -> bool {
        self.has_letter() || !self.outputs.is_empty() || self.cell.is_some() || self.timer.is_some()
    }

    fn has_letter(&self) -> bool {
        self.gave_up.as_ref().is_some_and(|it| it.dead_letter_topic.is_some())
    }

    /// What following it takes of `buffer_memory`.
    pub fn cost(&self, record: &Record) -> usize {
        let letter = if self.has_letter() { DeadLetter::cost(record) } else { 0 };
        letter
            + self.outputs.iter().map(Output::cost).sum::<usize>()
            + 2 * self.cell.as_ref().map_or(0, Cell::size)
    }
}
