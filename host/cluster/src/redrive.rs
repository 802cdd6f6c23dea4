//! Giving dead letters back to their processor.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::thread;
use std::time::{Duration, Instant};

use penstock_api::Refusal;
use penstock_api::letters::{Place, Progress, Redrive, Refused};
use penstock_config::ProcessorConfig;
use penstock_core::{DeadLetter, Output, ProduceError, Record, TopicPartition};
use penstock_kafka::Tool;

use crate::dead_letters::{self, Filter};
use crate::redrive_lock::Lock;
use crate::redrive_notes::Notes;
use crate::redriven::MAX_RANGES;
use crate::{Error, database, groups, times, topics};

/// Hosts notice a new topic within seconds, and then the group has to rebalance.
const READER_PATIENCE: Duration = Duration::from_secs(20);

struct Job<'a> {
    config: &'a ProcessorConfig,
    request: &'a Redrive,
    /// The redrive topic, unless letters go to their source.
    private: Option<&'a String>,
    filter: Filter<'a>,
    notes: Notes,
    /// What is still to be read of each partition.
    work: Vec<(TopicPartition, Range<i64>)>,
    progress: Progress,
}

/// Letters that arrive meanwhile are left, so one that fails again cannot loop.
pub fn redrive(
    config: &ProcessorConfig,
    request: &Redrive,
    report: impl FnMut(&Progress),
) -> Result<Progress, Error> {
    let private = match (request.to_source, &config.flow.redrive_topic) {
        (true, _) => None,
        (false, Some(topic)) => Some(topic),
        (false, None) if config.state.is_some() => {
            return Err(Refusal::conflict(
                format!(
                    "{} has state, which a letter finds only in its source partition",
                    config.name
                ),
                "add --to-source; other groups that read that topic will get the copies too",
            )
            .into());
        }
        (false, None) => {
            return Err(Refusal::conflict(
                format!("{} has no redrive topic", config.name),
                "remove `redrive_topic` and `broadcast`, or send to the source",
            )
            .into());
        }
    };
    if request.window.newest == Some(true) {
        return Err(Refusal::invalid("a redrive goes oldest first", "leave out `newest`").into());
    } else if request.window.redriven == Some(true) && !request.again {
        let problem = "the filter takes only letters that were redriven before";
        return Err(Refusal::invalid(problem, "add `again` to send them once more").into());
    }
    let mut tool = Notes::tool(config)?;
    let mut job = Job::plan((config, request, private), &mut tool)?;
    let has_work = job.progress.remaining > 0 && job.room() > 0;
    if request.dry_run || !(has_work || job.notes.are_outdated()) {
        job.run(&mut tool, None, report)?;
        return Ok(job.progress);
    }
    job.notes.prepare(&tool)?;
    if let Some(topic) = private.filter(|_| has_work) {
        topics::create(&tool.lookup, topic, &[])?;
        await_reader(config, topic)?;
    }
    let progress = Lock::hold(config, &mut tool, |tool, lock| {
        // The redrive that this one has waited for may have sent some of its letters.
        let ends = BTreeMap::from_iter(job.work.iter().map(|(at, range)| (at.clone(), range.end)));
        let mut job = Job::plan((config, request, private), tool)?;
        job.stop_at(&ends);
        job.notes.tidy(tool)?;
        job.run(tool, Some(lock), report)?;
        job.notes.tidy(tool).map(|()| job.progress)
    })?;
    tracing::info!(
        processor = config.name,
        letters = progress.redriven,
        to_source = request.to_source,
        "an operator redrove dead letters"
    );
    Ok(progress)
}

impl<'a> Job<'a> {
    fn plan(
        (config, request, private): (&'a ProcessorConfig, &'a Redrive, Option<&'a String>),
        tool: &mut Tool,
    ) -> Result<Self, Error> {
        let filter = Filter::new(config, &request.window)?;
        let (id, mut ranges) = dead_letters::ranges(config, tool, &request.window)?;
        filter.narrow(&tool.lookup, &mut ranges)?;
        let partitions = Vec::from_iter(ranges.keys().cloned());
        let notes = Notes::read(config, tool, id, &partitions, request.again)?;
        let progress = Progress {
            since: filter.since_ms.map(times::to_the_millisecond),
            until: times::to_the_millisecond(
                filter.until_ms.unwrap_or(i64::MAX).min(times::now_ms()),
            ),
            ..Progress::default()
        };
        let mut job = Job { config, request, private, filter, notes, work: Vec::new(), progress };
        let start = request.start.unwrap_or_default();
        for (at, mut range) in ranges.into_iter().filter(|(at, _)| at.partition >= start.partition)
        {
            if at.partition == start.partition {
                range.start = range.start.max(start.offset);
            }
            let todo = if request.again {
                vec![range.clone()]
            } else {
                job.notes.done[&at].gaps(range.clone())
            };
            let remaining = job.still_to_do(&at, range.clone());
            job.progress.remaining += remaining;
            job.progress.done_before += len(&range) - remaining;
            // One read for all the gaps, of which a filtered redrive can leave thousands.
            let span = todo.first().zip(todo.last()).map(|(first, last)| first.start..last.end);
            job.work.extend(span.filter(|span| !span.is_empty()).map(|span| (at, span)));
        }
        Ok(job)
    }

    /// Leaves out the letters that came after these ends, which may be those of that other redrive, failed again.
    fn stop_at(&mut self, ends: &BTreeMap<TopicPartition, i64>) {
        for (at, range) in std::mem::take(&mut self.work) {
            let end = ends.get(&at).map_or(range.start, |&end| end.clamp(range.start, range.end));
            self.progress.remaining -= self.still_to_do(&at, end..range.end);
            self.work.push((at, range.start..end));
        }
    }

    /// With no lock, it has nothing to send or is a dry run.
    fn run(
        &mut self,
        tool: &mut Tool,
        mut lock: Option<&mut Lock>,
        mut report: impl FnMut(&Progress),
    ) -> Result<(), Error> {
        for (at, mut range) in std::mem::take(&mut self.work) {
            if self.room() > 0 {
                tool.scan(&at, range.clone(), |tool, records| {
                    lock.iter_mut().try_for_each(|lock| lock.keep(tool))?;
                    self.send(tool, &at, &mut range, &records)?;
                    report(&self.progress);
                    Ok::<_, Error>(if self.room() > 0 {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    })
                })?;
            }
            if self.room() == 0 && !range.is_empty() {
                self.progress.next = Some(Place { partition: at.partition, offset: range.start });
                break;
            }
            // Offsets at the end may hold no record.
            self.progress.remaining -= self.still_to_do(&at, range.clone());
            self.note(tool, &at, vec![range])?;
        }
        Ok(())
    }

    /// How many more letters the request's limit allows.
    fn room(&self) -> usize {
        self.request.window.limit.unwrap_or(usize::MAX) - self.progress.redriven
    }

    /// Sends the letters among `records`, which are the first of `range`, and takes them off it.
    fn send(
        &mut self,
        tool: &mut Tool,
        at: &TopicPartition,
        range: &mut Range<i64>,
        records: &[Record],
    ) -> Result<(), Error> {
        let (mut offsets, mut copies, start) = (Vec::new(), Vec::new(), range.start);
        // The letters that stay as they are: first those that the filter leaves out.
        let mut left = Vec::new();
        for record in records {
            if copies.len() == self.room() {
                break;
            }
            range.start = record.offset + 1;
            let done = self.notes.done.entry(at.clone()).or_default();
            let redriven = done.contains(record.offset);
            if redriven && !self.request.again {
                continue;
            }
            done.see(record);
            match dead_letters::read(self.config, record) {
                Some(letter) if self.filter.takes(&letter, Some(redriven)) => {
                    offsets.push(record.offset);
                    copies.push(self.address(letter));
                }
                Some(_) => left.push(record.offset),
                None => self.progress.foreign += 1,
            }
        }
        if !self.notes.done[at].has_room_for(&without(start..range.start, &left)) {
            return Err(Refusal::conflict(
                format!(
                    "stopped at offset {start} of {at}, since its redriven letters would lie in over {MAX_RANGES} separate runs, which is all that can be noted"
                ),
                "redrive some of the letters between them too, with a wider filter",
            )
            .into());
        }
        let results =
            if self.request.dry_run { vec![Ok(()); copies.len()] } else { tool.produce(&copies) };
        let mut failure = None;
        for ((offset, copy), result) in offsets.into_iter().zip(&copies).zip(results) {
            match result {
                Ok(()) => {
                    self.progress.redriven += 1;
                    continue;
                }
                Err(ProduceError::Refused(reason)) => {
                    let reason = format!("{} refuses it: {reason}", copy.topic);
                    self.progress.refused.push(Refused { partition: at.partition, offset, reason });
                }
                Err(error) => {
                    _ = failure
                        .get_or_insert_with(|| Error::UnwritableTopic(copy.topic.clone(), error))
                }
            }
            left.push(offset);
        }
        left.sort_unstable();
        self.progress.remaining -= self.still_to_do(at, start..range.start);
        self.note(tool, at, without(start..range.start, &left))?;
        failure.map_or(Ok(()), Err)
    }

    /// How many of these offsets the request has to look at.
    fn still_to_do(&self, at: &TopicPartition, range: Range<i64>) -> i64 {
        let done =
            if self.request.again { Vec::new() } else { self.notes.done[at].within(range.clone()) };
        len(&range) - done.iter().map(len).sum::<i64>()
    }

    fn address(&self, letter: DeadLetter) -> Output {
        let DeadLetter { record, origin, .. } = &letter;
        if let Some(topic) = self.private {
            return record.wrapped(topic, origin);
        }
        let mut copy =
            Output { partition: Some(origin.partition), ..record.copy_to(&origin.topic.name) };
        if database::written_by(self.config).is_some() {
            letter.mark(&mut copy);
        }
        copy
    }

    fn note(
        &mut self,
        tool: &mut Tool,
        at: &TopicPartition,
        covered: Vec<Range<i64>>,
    ) -> Result<(), Error> {
        let done = self.notes.done.entry(at.clone()).or_default();
        let is_news = covered
            .iter()
            .any(|range| !range.is_empty() && (self.request.again || !done.covers(range)));
        if is_news && !self.request.dry_run {
            return self.notes.add(tool, at, covered);
        }
        covered.into_iter().for_each(|range| done.add(range));
        Ok(())
    }
}

/// The parts of a range that lie between these ascending offsets.
fn without(range: Range<i64>, offsets: &[i64]) -> Vec<Range<i64>> {
    let starts = [range.start].into_iter().chain(offsets.iter().map(|offset| offset + 1));
    let ends = offsets.iter().copied().chain([range.end]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|part| !part.is_empty()).collect()
}

/// Letters must not go where running hosts do not look. With no host running, there is no telling.
fn await_reader(config: &ProcessorConfig, topic: &str) -> Result<(), Error> {
    let deadline = Instant::now() + READER_PATIENCE;
    while Instant::now() < deadline {
        let members = groups::describe(config, config.group.clone())?.members;
        let mut owned = members.iter().flat_map(|member| &member.partitions);
        if members.is_empty() || owned.any(|at| at.topic == topic) {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(250));
    }
    Err(Refusal::conflict(
        format!("the hosts of {} do not read {topic}, so nothing was sent", config.group),
        "allow them Read on that topic, see `penstock status`, and redrive again",
    )
    .into())
}

fn len(range: &Range<i64>) -> i64 {
    (range.end - range.start).max(0)
}
