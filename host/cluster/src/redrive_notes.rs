//! Reading and writing the notes of which dead letters have been redriven. They live in a compacted
//! topic, so that they last as long as any letter.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use penstock_api::Refusal;
use penstock_config::ProcessorConfig;
use penstock_core::{LogRange, Output, Record, TopicId, TopicPartition};
use penstock_kafka::Tool;

use crate::Error;
use crate::redriven::Done;
use crate::topics;

/// A longer note is not written whole for each batch of letters.
const SHORT_NOTE_RUNS: usize = 100;

pub struct Notes {
    topic: String,
    /// Of the dead-letter topic.
    id: TopicId,
    pub done: BTreeMap<TopicPartition, Done>,
    /// The partitions of which a commit says more than the topic does, or whose log was found cut back.
    outdated: Vec<TopicPartition>,
    /// The keys of the parts that have been written since each partition's whole note was.
    parts: BTreeMap<TopicPartition, BTreeSet<Vec<u8>>>,
}

impl Notes {
    /// It speaks for the group `<group>.redrive`, in whose commits the first format was kept.
    pub fn tool(config: &ProcessorConfig) -> Result<Tool, Error> {
        Ok(Tool::new(&config.connection, &format!("{}.redrive", config.group))?)
    }

    /// With `again`, notes decide nothing, so one that cannot be trusted is no reason to refuse.
    pub fn read(
        config: &ProcessorConfig,
        tool: &mut Tool,
        id: TopicId,
        partitions: &[TopicPartition],
        again: bool,
    ) -> Result<Self, Error> {
        let topic = config.redrive_notes_topic();
        let mut done: BTreeMap<_, _> =
            partitions.iter().map(|at| (at.clone(), Done::default())).collect();
        let foreign = |place: String| {
            Refusal::conflict(
                format!("{place} has a note that this Penstock did not write"),
                "delete it, or upgrade",
            )
        };
        let mut parts = BTreeMap::<_, BTreeSet<_>>::new();
        if let Some(info) = topics::find(&tool.lookup, &topic)? {
            for (at, log) in topics::logs(&tool.lookup, &topics::partitions(&topic, &info))? {
                tool.scan(&at, log.start..log.end, |_, notes| {
                    for note in notes {
                        let name = note.key().unwrap_or_default();
                        let whole = name.split(|&byte| byte == b'+').next().unwrap_or_default();
                        let Some((at, done)) = done.iter_mut().find(|(at, _)| key(at) == whole)
                        else {
                            continue;
                        };
                        let parts = parts.entry(at.clone()).or_default();
                        let Some(value) = note.value() else {
                            parts.remove(name);
                            continue;
                        };
                        parts.extend((name != whole).then(|| name.to_vec()));
                        let read = Done::decode(value, id);
                        done.join(read.ok_or_else(|| foreign(format!("the topic {topic}")))?);
                    }
                    Ok::<_, Error>(ControlFlow::Continue(()))
                })?;
            }
        }
        let (commits, mut outdated) = (tool.lookup.committed(partitions)?, Vec::new());
        // The logs are read last, so that no note can seem to lie beyond an end.
        let logs = topics::logs(&tool.lookup, partitions)?;
        for (at, done) in &mut done {
            let log = logs[at];
            if let Some(offset) = find_cut(tool, at, log, done)? {
                done.cut(offset);
                // A part with the new count of cuts would void the rest.
                outdated.push(at.clone());
            }
            let Some(commit) = commits.get(at) else { continue };
            let mut old = Done::decode_first_format(&commit.metadata, id)
                .ok_or_else(|| foreign(format!("the group {}.redrive", config.group)))?;
            if done.would_grow_by(&old) {
                find(tool, at, old.within(log.start..log.end), |letter| {
                    old.see(letter);
                    false
                })?;
                done.join(old);
                // The first format cannot tell where the cut was.
                if done.end() > Some(log.end) {
                    if !again {
                        return Err(Refusal::conflict(
                            format!(
                                "{at} was cut back after a redrive, so new letters may count as redriven"
                            ),
                            "find the first new one with `penstock dlq list`, and redrive --again --from there",
                        ).into());
                    }
                    done.cut(log.end);
                }
                outdated.push(at.clone());
            }
        }
        Ok(Self { topic, id, done, outdated, parts })
    }

    pub fn are_outdated(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// Makes the topic, so that no letter is sent which could not be noted.
    pub fn prepare(&self, tool: &Tool) -> Result<(), Error> {
        topics::create(&tool.lookup, &self.topic, &[("cleanup.policy", "compact")])?;
        if !topics::describe(&tool.lookup, &self.topic)?.rights.write {
            return Err(Refusal::conflict(
                format!("access to {} is denied", self.topic),
                "allow Write on it",
            )
            .into());
        }
        Ok(())
    }

    /// Notes that these offsets have been redriven.
    pub fn add(
        &mut self,
        tool: &mut Tool,
        at: &TopicPartition,
        covered: Vec<Range<i64>>,
    ) -> Result<(), Error> {
        let done = self.done.entry(at.clone()).or_default();
        covered.iter().for_each(|range| done.add(range.clone()));
        if done.runs() <= SHORT_NOTE_RUNS {
            return self.write_whole(tool, at);
        }
        let name = format!("{at}+{}", penstock_fleet::random_id()).into_bytes();
        let part = done.part(covered).encode(self.id);
        self.parts.entry(at.clone()).or_default().insert(name.clone());
        self.write(tool, vec![(name, Some(part))])
    }

    /// Leaves one whole note for each partition, in place of its parts or of the first format.
    pub fn tidy(&mut self, tool: &mut Tool) -> Result<(), Error> {
        let in_parts =
            self.parts.iter().filter(|(_, parts)| !parts.is_empty()).map(|(at, _)| at.clone());
        let untidy = BTreeSet::from_iter(in_parts.chain(self.outdated.drain(..)));
        untidy.iter().try_for_each(|at| self.write_whole(tool, at))
    }

    fn write_whole(&mut self, tool: &mut Tool, at: &TopicPartition) -> Result<(), Error> {
        self.write(tool, vec![(key(at), Some(self.done[at].encode(self.id)))])?;
        let parts = self.parts.remove(at).unwrap_or_default();
        self.write(tool, parts.into_iter().map(|name| (name, None)).collect())
    }

    fn write(&self, tool: &mut Tool, notes: Vec<(Vec<u8>, Option<String>)>) -> Result<(), Error> {
        write(tool, &self.topic, notes)
    }
}

/// To the first partition, since their order matters. `None` is a tombstone.
pub fn write(
    tool: &mut Tool,
    topic: &str,
    notes: Vec<(Vec<u8>, Option<String>)>,
) -> Result<(), Error> {
    let output = |(key, value): (Vec<u8>, Option<String>)| Output {
        topic: topic.to_owned(),
        partition: Some(0),
        key: Some(key),
        value: value.map(String::into_bytes),
        ..Output::default()
    };
    let results = tool.produce(&Vec::from_iter(notes.into_iter().map(output)));
    results
        .into_iter()
        .collect::<Result<(), _>>()
        .map_err(|error| Error::UnwritableTopic(topic.to_owned(), error))
}

/// The offset from which the log no longer holds the letters that were redriven.
fn find_cut(
    tool: &mut Tool,
    at: &TopicPartition,
    log: LogRange,
    done: &Done,
) -> Result<Option<i64>, Error> {
    let Some(end) = done.end().filter(|&end| end > log.start) else { return Ok(None) };
    // A cut takes the last letter first.
    let last = done.within(end - 1..log.end);
    if find(tool, at, last, |letter| !done.is_older_than(letter))?.is_some() {
        return Ok(None);
    }
    let newer =
        find(tool, at, done.within(log.start..log.end), |letter| done.is_older_than(letter))?;
    Ok(newer.or((end > log.end).then_some(log.end)))
}

/// The offset of the first record in these ranges that `is_wanted`.
fn find(
    tool: &mut Tool,
    at: &TopicPartition,
    ranges: Vec<Range<i64>>,
    mut is_wanted: impl FnMut(&Record) -> bool,
) -> Result<Option<i64>, Error> {
    let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else { return Ok(None) };
    let is_within = |record: &&Record| ranges.iter().any(|range| range.contains(&record.offset));
    let mut found = None;
    tool.scan(at, first.start..last.end, |_, records| {
        let wanted = records.iter().filter(is_within).find(|record| is_wanted(record));
        found = wanted.map(|record| record.offset);
        Ok::<_, Error>(found.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(())))
    })?;
    Ok(found)
}

fn key(at: &TopicPartition) -> Vec<u8> {
    at.to_string().into()
}
