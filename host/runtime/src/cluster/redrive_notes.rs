//! Which dead letters have been redriven. The notes are a stored format, laid out in
//! `docs/formats.md`. They live in a compacted topic, so that they last as long as any letter.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use penstock_core::{Output, ProduceError, TopicId, TopicPartition};
use penstock_kafka::Tool;

use super::topics;
use crate::Refusal;
use crate::config::ProcessorConfig;

const MARKER: &str = "psr1:";

pub struct Notes {
    topic: String,
    /// Of the dead-letter topic.
    id: TopicId,
    pub done: BTreeMap<TopicPartition, Done>,
    /// The partitions of which a commit says more than the topic does.
    unmigrated: Vec<TopicPartition>,
}

impl Notes {
    /// `tool` speaks for the group `<group>.redrive`, in whose commits the first format was kept.
    pub fn read(
        config: &ProcessorConfig,
        tool: &mut Tool,
        id: TopicId,
        partitions: &[TopicPartition],
    ) -> Result<Self, Refusal> {
        let topic = config.redrive_notes_topic();
        let mut done: BTreeMap<_, _> =
            partitions.iter().map(|at| (at.clone(), Done::default())).collect();
        let decode = |note: &[u8], place: &str| {
            Done::decode(note, id).ok_or_else(|| {
                Refusal::conflict(
                    format!("{place} has a note that this Penstock did not write"),
                    "delete it, or upgrade",
                )
            })
        };
        if let Some(info) = topics::find(&tool.lookup, &topic)? {
            for (at, log) in topics::logs(&tool.lookup, &topic, &info)? {
                tool.scan(&at, log.start..log.end, |_, notes| {
                    for note in notes {
                        let about =
                            done.iter_mut().find(|(at, _)| Some(key(at).as_slice()) == note.key());
                        if let Some((_, done)) = about {
                            done.join(decode(
                                note.value().unwrap_or_default(),
                                &format!("the topic {topic}"),
                            )?);
                        }
                    }
                    Ok::<_, Refusal>(ControlFlow::Continue(()))
                })?;
            }
        }
        let mut unmigrated = Vec::new();
        for (at, commit) in tool.lookup.committed(partitions)? {
            let (done, place) = (
                done.entry(at.clone()).or_default(),
                format!("the group {}.redrive", config.group),
            );
            let before = done.0.clone();
            done.join(decode(&commit.metadata, &place)?);
            unmigrated.extend((done.0 != before).then_some(at));
        }
        Ok(Self { topic, id, done, unmigrated })
    }

    pub fn needs_migration(&self) -> bool {
        !self.unmigrated.is_empty()
    }

    /// Makes the topic, so that no letter is sent which could not be noted.
    pub fn prepare(&mut self, tool: &mut Tool) -> Result<(), Refusal> {
        topics::create(&tool.lookup, &self.topic, &[("cleanup.policy", "compact")])?;
        if !topics::describe(&tool.lookup, &self.topic)?.rights.write {
            return Err(Refusal::conflict(
                format!("access to {} is denied", self.topic),
                "allow Write on it",
            ));
        }
        std::mem::take(&mut self.unmigrated).iter().try_for_each(|at| self.write(tool, at))
    }

    pub fn write(&self, tool: &mut Tool, at: &TopicPartition) -> Result<(), Refusal> {
        let (key, value) = (Some(key(at)), Some(self.done[at].encode(self.id).into()));
        let note = Output { topic: self.topic.clone(), key, value, ..Output::default() };
        tool.produce(&[note]).remove(0).map_err(|error| unwritable(&self.topic, error))
    }
}

pub fn unwritable(topic: &str, error: ProduceError) -> Refusal {
    let reason = match error {
        ProduceError::Refused(reason) | ProduceError::Failed(reason) => reason,
        ProduceError::Returned | ProduceError::MustGoAlone => "it was not sent".to_owned(),
    };
    Refusal::unavailable(
        format!("cannot produce to {topic}: {reason}"),
        "mend that, and redrive again",
    )
}

fn key(at: &TopicPartition) -> Vec<u8> {
    at.to_string().into()
}

/// Ascending, and with room between each two.
#[derive(Default)]
pub struct Done(Vec<Range<i64>>);

impl Done {
    /// What is noted about an earlier topic of the same name does not count.
    fn decode(metadata: &[u8], id: TopicId) -> Option<Self> {
        let (noted, ranges) =
            str::from_utf8(metadata).ok()?.strip_prefix(MARKER)?.split_once(':')?;
        let mut done = Self::default();
        for range in ranges.split(',').filter(|range| noted == id.to_string() && !range.is_empty())
        {
            let (first, last) = range.split_once('-')?;
            done.add(first.parse().ok()?..last.parse::<i64>().ok()?.checked_add(1)?);
        }
        Some(done)
    }

    fn encode(&self, id: TopicId) -> String {
        let ranges: Vec<String> =
            self.0.iter().map(|range| format!("{}-{}", range.start, range.end - 1)).collect();
        format!("{MARKER}{id}:{}", ranges.join(","))
    }

    pub fn add(&mut self, range: Range<i64>) {
        self.0.extend((!range.is_empty()).then_some(range));
        self.0.sort_by_key(|range| range.start);
        self.0.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            earlier.end = if joins { earlier.end.max(later.end) } else { earlier.end };
            joins
        });
    }

    fn join(&mut self, other: Self) {
        other.0.into_iter().for_each(|range| self.add(range));
    }

    pub fn gaps(&self, within: Range<i64>) -> Vec<Range<i64>> {
        let starts = [within.start].into_iter().chain(self.0.iter().map(|done| done.end));
        let ends = self.0.iter().map(|done| done.start).chain([within.end]);
        let gaps =
            starts.zip(ends).map(|(start, end)| start.max(within.start)..end.min(within.end));
        gaps.filter(|gap| !gap.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_of_the_first_format_opens_whole() {
        let note = include_str!("../../../../tests/fixtures/redrive-note-v1.txt").trim();
        let mut done = Done::decode(note.as_bytes(), TopicId(1, 2)).unwrap();
        assert_eq!(done.encode(TopicId(1, 2)), note);
        assert_eq!(done.gaps(2..30), [5..10, 11..30]);
        done.add(5..10);
        assert_eq!(done.gaps(0..11), []);
        assert!(Done::decode(note.as_bytes(), TopicId(1, 3)).unwrap().0.is_empty());
    }
}
