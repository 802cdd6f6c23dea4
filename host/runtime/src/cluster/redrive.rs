//! Giving dead letters back to their processor. What has been redriven is noted in the commits of a
//! group of its own, in a stored format that `docs/formats.md` lays out.

use std::ops::{ControlFlow, Range};
use std::thread;
use std::time::Duration;

use penstock_core::checkpoint::DEFAULT_MAX_BYTES;
use penstock_core::{DeadLetter, Output, TopicId};
use penstock_kafka::{Lookup, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dead_letters::{self, Window};
use super::topics;
use crate::Refusal;
use crate::config::ProcessorConfig;

const MARKER: &str = "psr1:";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Redrive {
    pub window: Window,
    /// Send to the source topic, where every other group reads it again under a new offset.
    pub to_source: bool,
    /// Also send the letters that were redriven before.
    pub again: bool,
    pub dry_run: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Progress {
    pub redriven: usize,
    /// Offsets that an earlier redrive covered.
    pub done_before: i64,
    /// Records that are no dead letters of this group.
    pub foreign: usize,
    /// Offsets of the window that are still to be read.
    pub remaining: i64,
}

/// Letters that arrive meanwhile are left, so one that fails again cannot loop.
pub fn redrive(
    config: &ProcessorConfig,
    request: &Redrive,
    mut report: impl FnMut(&Progress),
) -> Result<Progress, Refusal> {
    let private = match (request.to_source, &config.flow.redrive_topic) {
        (true, _) => None,
        (false, Some(topic)) => Some(topic),
        (false, None) => {
            return Err(Refusal::conflict(
                format!("{} has no redrive topic", config.name),
                "remove `redrive_topic` and `broadcast`, or send to the source",
            ));
        }
    };
    let mut tool = Tool::new(&config.connection, &format!("{}.redrive", config.group))?;
    let (id, ranges) = dead_letters::ranges(config, &tool, &request.window)?;
    let commits = tool.lookup.committed(&ranges.keys().cloned().collect::<Vec<_>>())?;
    let mut progress = Progress::default();
    let mut work = Vec::new();
    for (at, range) in ranges {
        let done = commits
            .get(&at)
            .map_or(Some(Done::default()), |commit| Done::decode(&commit.metadata, id));
        let done = done.ok_or_else(|| {
            Refusal::conflict(
                format!(
                    "the group {}.redrive has a commit that this Penstock did not write",
                    config.group
                ),
                "delete that group, or upgrade",
            )
        })?;
        let todo = if request.again { vec![range.clone()] } else { done.gaps(range.clone()) };
        progress.remaining += todo.iter().map(len).sum::<i64>();
        progress.done_before += len(&range) - todo.iter().map(len).sum::<i64>();
        work.push((at, done, todo));
    }
    if let Some(topic) = private.filter(|_| progress.remaining > 0 && !request.dry_run) {
        create(&tool.lookup, topic)?;
    }
    let limit = request.window.limit.unwrap_or(usize::MAX);
    let address = |DeadLetter { record, origin, .. }| match private {
        Some(topic) => record.wrapped(topic, &origin),
        None => Output { partition: Some(origin.partition), ..record.copy_to(&origin.topic.name) },
    };
    for (at, mut done, todo) in work {
        for mut range in todo {
            if progress.redriven >= limit {
                break;
            }
            let mut send = |tool: &mut Tool,
                            outputs: &[Output],
                            covered: Range<i64>,
                            progress: &mut Progress| {
                progress.remaining -= len(&covered);
                done.add(covered.clone());
                let metadata = done.encode(id);
                if metadata.len() > DEFAULT_MAX_BYTES {
                    return Err(Refusal::conflict(
                        format!("too many separate ranges of {at} have been redriven"),
                        "redrive one range that joins them",
                    ));
                } else if !request.dry_run {
                    tool.produce(outputs)?;
                    tool.commit([(at.clone(), covered.end, metadata)])?;
                }
                progress.redriven += outputs.len();
                report(progress);
                Ok(())
            };
            tool.scan(&at, range.clone(), |tool, records| {
                let (mut outputs, start) = (Vec::new(), range.start);
                for record in records {
                    if progress.redriven + outputs.len() < limit {
                        let letter = dead_letters::read(config, &record);
                        progress.foreign += usize::from(letter.is_none());
                        outputs.extend(letter.map(address));
                        range.start = record.offset + 1;
                    }
                }
                send(tool, &outputs, start..range.start, &mut progress)?;
                Ok::<_, Refusal>(if progress.redriven < limit {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            })?;
            // Offsets at the end may hold no record.
            if progress.redriven < limit && !range.is_empty() {
                send(&mut tool, &[], range, &mut progress)?;
            }
        }
    }
    if !request.dry_run {
        tracing::info!(
            processor = config.name,
            letters = progress.redriven,
            to_source = request.to_source,
            "an operator redrove dead letters"
        );
    }
    Ok(progress)
}

fn create(lookup: &Lookup, topic: &str) -> Result<(), Refusal> {
    let is_led = || topics::describe(lookup, topic).is_ok_and(|info| info.leaderless.is_empty());
    if !is_led() {
        lookup.create_topic(topic, 1).map_err(|error| {
            Refusal::unavailable(
                format!("cannot create {topic}: {error}"),
                "have it created, or name another in `redrive_topic`",
            )
        })?;
        (0..100).take_while(|_| !is_led()).for_each(|_| thread::sleep(Duration::from_millis(100)));
    }
    Ok(())
}

fn len(range: &Range<i64>) -> i64 {
    (range.end - range.start).max(0)
}

/// Ascending, and with room between each two.
#[derive(Default)]
struct Done(Vec<Range<i64>>);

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

    fn add(&mut self, range: Range<i64>) {
        self.0.extend((!range.is_empty()).then_some(range));
        self.0.sort_by_key(|range| range.start);
        self.0.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            earlier.end = if joins { earlier.end.max(later.end) } else { earlier.end };
            joins
        });
    }

    fn gaps(&self, within: Range<i64>) -> Vec<Range<i64>> {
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
