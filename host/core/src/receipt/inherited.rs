//! What a partition's earlier owners have left in the database, and where that has the next one start.

use std::collections::{BTreeMap, VecDeque};

use super::Receipt;
use super::row::read_row;
use crate::checkpoint::{Checkpoint, Unfinished};
use crate::{Committed, Fenced, Position, Start, StartPolicy, StartWarning};

/// The receipts of records and timers that have yet to be admitted.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inherited {
    records: BTreeMap<i64, Receipt>,
    /// In the order in which they are admitted.
    timers: VecDeque<Receipt>,
}

impl Inherited {
    /// Moves `start` past all that the database knows to be finished. `None` if a row cannot be read.
    pub fn open(stored: &Fenced, start: &mut Start) -> Option<Self> {
        let (mut records, mut timers, mut last) = (BTreeMap::new(), BTreeMap::new(), None);
        for row in &stored.rows {
            let (finished, receipts) = read_row(row)?;
            for receipt in receipts {
                match &receipt.timer {
                    Some(timer) => timers.insert((receipt.offset, timer.order), receipt),
                    None => records.insert(receipt.offset, receipt),
                };
            }
            // The history gets shorter only when the log was cut back, and others have those offsets now.
            records.split_off(&end_of_history(&finished));
            last = Some(finished);
        }
        // A reset deletes the rows.
        let (base, topic_id) = (stored.applied_below, start.checkpoint.topic_id);
        let reset = || Checkpoint { base, high_water: base, topic_id, ..Checkpoint::default() };
        if let Some(finished) = last.or((base > 0).then(reset)) {
            let finished = fit_to_log(finished, start);
            records.split_off(&end_of_history(&finished));
            let from = start.checkpoint.base;
            // Kafka has lost the commit, and `start_from` must not pass over what is still to do.
            if start.committed.is_none() && start.warnings.is_empty() {
                (start.checkpoint.base, start.checkpoint.high_water) =
                    (start.log.start, start.log.start);
            }
            start.checkpoint = unite(std::mem::take(&mut start.checkpoint), finished);
            if from < stored.applied_below.min(start.checkpoint.base) {
                start.warnings.push(StartWarning::Applied(from, start.checkpoint.base));
            }
        }
        records.retain(|&offset, _| !start.checkpoint.is_finished(offset));
        let within_log =
            |timer: Receipt| Receipt { offset: timer.offset.min(start.log.end - 1), ..timer };
        Some(Self { records, timers: timers.into_values().map(within_log).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.timers.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Receipt> {
        self.records.values().chain(&self.timers)
    }

    pub fn take(&mut self, offset: i64) -> Option<Receipt> {
        self.records.remove(&offset)
    }

    /// The next that is due now that all below `offset` has been admitted: a timer's, or that of a
    /// record which the log no longer has.
    pub fn take_below(&mut self, offset: i64) -> Option<Receipt> {
        let passed = self.records.first_entry().filter(|first| *first.key() < offset);
        passed
            .map(|first| first.remove())
            .or_else(|| self.timers.pop_front_if(|timer| timer.offset < offset))
    }
}

fn end_of_history(checkpoint: &Checkpoint) -> i64 {
    checkpoint.history.as_ref().map_or(0, |history| history.end)
}

/// As a commit would be, if the log is now shorter than it says or has lost its start.
fn fit_to_log(finished: Checkpoint, start: &Start) -> Checkpoint {
    let earliest = Position::Earliest;
    let policy =
        StartPolicy { start_from: earliest, out_of_range: Some(earliest), pixy_acks: false };
    let commit = Committed { offset: finished.base, metadata: finished.encode_unlimited().into() };
    let resolved = policy.resolve((start.checkpoint.topic_id, 0), 1, start.log, Some(&commit));
    resolved.expect("this policy always moves").checkpoint
}

/// What either has finished is finished. The longer history covers both.
fn unite(kafka: Checkpoint, database: Checkpoint) -> Checkpoint {
    let both = kafka.unfinished.iter().filter(|entry| !database.is_finished(entry.offset)).copied();
    let beyond = database.unfinished.iter().filter(|entry| entry.offset >= kafka.high_water);
    let unfinished =
        Vec::from_iter(both.chain(beyond.map(|entry| Unfinished::untried(entry.offset))));
    let high_water = kafka.high_water.max(database.high_water);
    let is_longer = end_of_history(&database) > end_of_history(&kafka);
    Checkpoint {
        base: unfinished.first().map_or(high_water, |first| first.offset),
        high_water,
        unfinished,
        history: if is_longer { database.history } else { kafka.history },
        ..kafka
    }
}
