//! Listing and counting the letters of a window.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use penstock_api::Refusal;
use penstock_api::letters::{Counts, ReasonCount, Summary, Window};
use penstock_config::ProcessorConfig;
use penstock_core::{DeadLetter, TopicPartition};
use penstock_kafka::Tool;

use super::filter::{Filter, pattern};
use super::{ranges, read, summary};
use crate::redrive_notes::Notes;
use crate::{Error, times};

const USUALLY_LISTED: usize = 100;
const MAX_LISTED: usize = 10_000;
const MAX_REASONS: usize = 1000;

pub struct Search<'a> {
    config: &'a ProcessorConfig,
    tool: Tool,
    filter: Filter<'a>,
    notes: Option<Notes>,
    pub ranges: BTreeMap<TopicPartition, Range<i64>>,
}

impl<'a> Search<'a> {
    pub fn new(config: &'a ProcessorConfig, window: &'a Window) -> Result<Self, Error> {
        let filter = Filter::new(config, window)?;
        let tool = Tool::new(&config.connection, &config.group)?;
        let (id, mut ranges) = ranges(config, &tool, window)?;
        tool.keep_readable(&mut ranges)?;
        filter.narrow(&tool.lookup, &mut ranges)?;
        // Reading letters takes no right to the notes, unless it goes by them.
        let partitions = Vec::from_iter(ranges.keys().cloned());
        let notes = match Notes::read(config, &mut Notes::tool(config)?, id, &partitions, false) {
            Err(error) if window.redriven.is_some() => return Err(error),
            notes => notes.ok(),
        };
        Ok(Self { config, tool, filter, notes, ranges })
    }

    /// Visits each letter that passes, with whether it was redriven, until `visit` returns false.
    pub fn scan(
        &mut self,
        (at, range): (&TopicPartition, Range<i64>),
        mut visit: impl FnMut(&mut Filter<'_>, DeadLetter, Option<bool>) -> bool,
    ) -> Result<(), Error> {
        let Self { config, tool, filter, notes, .. } = self;
        tool.scan(at, range, |_, records| {
            for letter in records.iter().filter_map(|record| read(config, record)) {
                let redriven = notes.as_ref().map(|it| it.done[at].contains(letter.record.offset));
                if filter.takes(&letter, redriven) && !visit(filter, letter, redriven) {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn oldest(
        &mut self,
        part: (&TopicPartition, Range<i64>),
        limit: usize,
    ) -> Result<Vec<Summary>, Error> {
        let (partition, mut letters) = (part.0.partition, Vec::new());
        self.scan(part, |filter, mut letter, redriven| {
            letter.record = filter.key_of(&letter);
            letters.push(summary(partition, &letter, redriven));
            letters.len() < limit
        })?;
        Ok(letters)
    }

    /// A log is read forwards only, so this takes ever longer stretches from its end.
    fn newest(
        &mut self,
        (at, mut range): (&TopicPartition, Range<i64>),
        limit: usize,
    ) -> Result<Vec<Summary>, Error> {
        let (mut letters, mut stretch) = (Vec::new(), limit as i64);
        while letters.len() < limit && !range.is_empty() {
            let start = range.start.max(range.end - stretch);
            let mut found = std::collections::VecDeque::new();
            self.scan((at, start..range.end), |filter, mut letter, redriven| {
                letter.record = filter.key_of(&letter);
                found.push_front(summary(at.partition, &letter, redriven));
                found.truncate(limit - letters.len());
                true
            })?;
            letters.extend(found);
            (range.end, stretch) = (start, stretch.saturating_mul(8).min(1 << 40));
        }
        Ok(letters)
    }
}

/// The oldest first, in each partition, unless the newest are asked for. Other groups' letters are left out.
pub fn list(config: &ProcessorConfig, window: &Window) -> Result<Vec<Summary>, Error> {
    let limit = window.limit.unwrap_or(USUALLY_LISTED);
    if limit > MAX_LISTED {
        let problem = format!("a list holds at most {MAX_LISTED} letters");
        return Err(Refusal::invalid(problem, "lower the limit, and go on with `from`").into());
    }
    let (mut search, mut letters) = (Search::new(config, window)?, Vec::new());
    for (at, range) in std::mem::take(&mut search.ranges) {
        if window.newest == Some(true) {
            letters.extend(search.newest((&at, range), limit)?);
            letters.sort_by_key(|letter| Reverse(letter.at.clone()));
            letters.truncate(limit);
        } else if letters.len() < limit {
            letters.extend(search.oldest((&at, range), limit - letters.len())?);
        }
    }
    Ok(letters)
}

pub fn count(config: &ProcessorConfig, window: &Window) -> Result<Counts, Error> {
    let (mut search, mut counts) = (Search::new(config, window)?, Counts::default());
    let limit = window.limit.unwrap_or(usize::MAX);
    // Letters, redriven ones, and the times of the first and the last.
    let mut reasons = BTreeMap::<(String, String), (usize, Option<usize>, i64, i64)>::new();
    for (at, range) in std::mem::take(&mut search.ranges) {
        search.scan((&at, range), |_, letter, redriven| {
            let at_ms = letter.record.timestamp_ms().unwrap_or(0);
            let reason = (letter.failure, pattern(&letter.message));
            if counts.letters == limit {
                return false;
            } else if reasons.len() < MAX_REASONS || reasons.contains_key(&reason) {
                let (all, done, first, last) =
                    reasons.entry(reason).or_insert((0, Some(0), at_ms, at_ms));
                *done = done.zip(redriven).map(|(done, redriven)| done + usize::from(redriven));
                (*all, *first, *last) = (*all + 1, at_ms.min(*first), at_ms.max(*last));
            } else {
                counts.other += 1;
            }
            counts.letters += 1;
            true
        })?;
    }
    for ((kind, pattern), (letters, redriven, first, last)) in reasons {
        let [first, last] =
            [first, last].map(|at_ms| (at_ms > 0).then(|| times::to_the_second(at_ms)));
        counts.reasons.push(ReasonCount { kind, pattern, letters, redriven, first, last });
    }
    counts.reasons.sort_by_key(|reason| Reverse(reason.letters));
    Ok(counts)
}
