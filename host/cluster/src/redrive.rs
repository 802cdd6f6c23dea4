//! Giving dead letters back to their processor.

use std::ops::{ControlFlow, Range};
use std::thread;
use std::time::{Duration, Instant};

use penstock_api::Refusal;
use penstock_api::letters::{Progress, Redrive, Refused};
use penstock_config::ProcessorConfig;
use penstock_core::{DeadLetter, Output, ProduceError, Record, TopicPartition};
use penstock_kafka::Tool;

use crate::Error;
use crate::dead_letters;
use crate::redrive_notes::Notes;
use crate::{database, groups, topics};

/// Hosts notice a new topic within seconds, and then the group has to rebalance.
const READER_PATIENCE: Duration = Duration::from_secs(20);

struct Job<'a> {
    config: &'a ProcessorConfig,
    request: &'a Redrive,
    /// The redrive topic, unless letters go to their source.
    private: Option<&'a String>,
    notes: Notes,
    progress: Progress,
}

/// Letters that arrive meanwhile are left, so one that fails again cannot loop.
pub fn redrive(
    config: &ProcessorConfig,
    request: &Redrive,
    mut report: impl FnMut(&Progress),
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
    let mut tool = Tool::new(&config.connection, &format!("{}.redrive", config.group))?;
    let (id, ranges) = dead_letters::ranges(config, &tool, &request.window)?;
    let partitions = Vec::from_iter(ranges.keys().cloned());
    let notes = Notes::read(config, &mut tool, id, &partitions, request.again)?;
    let mut job = Job { config, request, private, notes, progress: Progress::default() };
    let mut work = Vec::new();
    for (at, range) in ranges {
        let todo = if request.again {
            vec![range.clone()]
        } else {
            job.notes.done[&at].gaps(range.clone())
        };
        job.progress.remaining += todo.iter().map(len).sum::<i64>();
        job.progress.done_before += len(&range) - todo.iter().map(len).sum::<i64>();
        work.extend(todo.into_iter().map(|range| (at.clone(), range)));
    }
    let has_work = job.progress.remaining > 0 && job.room() > 0;
    if !request.dry_run && (has_work || job.notes.needs_migration()) {
        job.notes.prepare(&mut tool)?;
    }
    if let Some(topic) = private.filter(|_| has_work && !request.dry_run) {
        topics::create(&tool.lookup, topic, &[])?;
        await_reader(config, topic)?;
    }
    for (at, mut range) in work {
        if job.room() == 0 {
            break;
        }
        tool.scan(&at, range.clone(), |tool, records| {
            job.send(tool, &at, &mut range, &records)?;
            report(&job.progress);
            Ok::<_, Error>(if job.room() > 0 {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;
        // Offsets at the end may hold no record.
        if job.room() > 0 && !range.is_empty() {
            job.progress.remaining -= len(&range);
            job.note(&mut tool, &at, [range])?;
        }
    }
    if !request.dry_run {
        tracing::info!(
            processor = config.name,
            letters = job.progress.redriven,
            to_source = request.to_source,
            "an operator redrove dead letters"
        );
    }
    Ok(job.progress)
}

impl Job<'_> {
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
        for record in records {
            self.notes.done.entry(at.clone()).or_default().see(record);
            if copies.len() < self.room() {
                let letter = dead_letters::read(self.config, record);
                self.progress.foreign += usize::from(letter.is_none());
                offsets.extend(letter.is_some().then_some(record.offset));
                copies.extend(letter.map(|letter| self.address(letter)));
                range.start = record.offset + 1;
            }
        }
        let results =
            if self.request.dry_run { vec![Ok(()); copies.len()] } else { tool.produce(&copies) };
        let (mut covered, mut from, mut failure) = (Vec::new(), start, None);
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
            covered.push(from..offset);
            from = offset + 1;
        }
        covered.push(from..range.start);
        self.progress.remaining -= range.start - start;
        self.note(tool, at, covered)?;
        failure.map_or(Ok(()), Err)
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
        covered: impl IntoIterator<Item = Range<i64>>,
    ) -> Result<(), Error> {
        let done = self.notes.done.entry(at.clone()).or_default();
        covered.into_iter().for_each(|range| done.add(range));
        if self.request.dry_run { Ok(()) } else { self.notes.write(tool, at) }
    }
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
