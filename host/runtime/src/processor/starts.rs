//! Under `start_from = "latest"`: telling a topic that the user has added, which starts at its end,
//! from one that has appeared, which starts at its beginning.
//!
//! Commits list the entries of `topics` under which every topic has its start. While no topic
//! exists there is nothing to commit on, so a note in a group of its own stands in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use penstock_core::checkpoint::{Checkpoint, DEFAULT_MAX_BYTES};
use penstock_core::{Committed, Position, TopicPartition};
use penstock_kafka::{Error, Group, Lookup};

use super::Spec;
use super::topic_watch::TopicWatch;
use crate::config::{entry_digest, is_pattern_digest};

/// The one topic that every cluster has.
const NOTE_TOPIC: &str = "__consumer_offsets";
/// Kafka drops a commit that is not renewed.
const NOTE_INTERVAL: Duration = Duration::from_secs(600);

pub type Commits = BTreeMap<TopicPartition, Committed>;

#[derive(Default)]
pub struct Starts {
    /// The digests of the entries that this host's commits are to list.
    pub settled: BTreeSet<u32>,
    /// Whether every partition has had a committed start, by whichever member.
    pub anchored: bool,
    /// When this host last wrote or found the note.
    noted: Option<Instant>,
}

impl Starts {
    pub fn review(&mut self, spec: &Spec, watch: &TopicWatch, lookup: &Lookup) {
        let topics = &spec.config.topics;
        let entries: BTreeSet<u32> = topics.digests().collect();
        if spec.config.start.start_from == Position::Earliest {
            (self.settled, self.anchored) = (entries, true);
            return;
        }
        let all = watch.partitions();
        if all.is_empty() {
            (self.settled, self.anchored) = (entries, true);
            return self.write_note(spec, lookup);
        } else if self.anchored && self.settled == entries && self.noted.is_none() {
            return;
        }
        let Ok(commits) = lookup.committed(&all) else { return };
        let listed: BTreeSet<u32> = commits.values().flat_map(entries_in).flatten().collect();
        let started: BTreeSet<&str> = commits.keys().map(|at| &*at.topic).collect();
        let unstarted = watch.known.keys().filter(|name| !started.contains(name.as_str()));
        let open: BTreeSet<u32> =
            unstarted.flat_map(|name| topics.digests_matching(name)).collect();
        let is_settled = |entry: &u32| {
            self.settled.contains(entry) || listed.contains(entry) || !open.contains(entry)
        };
        let mut settled: BTreeSet<u32> = entries.iter().copied().filter(is_settled).collect();
        if settled != entries {
            // Other members need the former entries to judge the topics that have no start yet.
            settled.extend(listed.union(&self.settled).filter(|entry| !entries.contains(entry)));
        }
        self.settled = settled;
        self.anchored |= commits.len() == all.len();
        if listed.is_superset(&entries) && self.noted.take().is_some() {
            let _ = lookup.delete_group(&note_group(spec));
        }
    }

    /// For each of these topics, its partition count when the group first read it. A partition from
    /// that number on came later. `commits` are those of all the processor's partitions.
    pub fn first_partitions<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str>,
        commits: &Commits,
        (spec, watch): (&Spec, &TopicWatch),
    ) -> Result<BTreeMap<&'a str, u32>, Error> {
        let is_latest = spec.config.start.start_from == Position::Latest;
        let mut lists: BTreeSet<Option<Vec<u32>>> = commits.values().map(entries_in).collect();
        let entries: BTreeSet<u32> = spec.config.topics.digests().collect();
        if is_latest && !self.settled.is_superset(&entries) {
            lists.extend(self.read_note(spec)?.map(Some));
        }
        let first = |name: &'a str| {
            let (topic, first_seen) = &watch.known[name];
            let own: Vec<_> = commits.iter().filter(|(at, _)| *at.topic == *name).collect();
            // A commit that lists nothing leaves it in doubt, and so does a pattern that is gone.
            let own_entries: Vec<u32> =
                spec.config.topics.digests_matching(name).chain([entry_digest(name)]).collect();
            let may_match = |entry: &u32| {
                own_entries.contains(entry)
                    || (is_pattern_digest(*entry) && !entries.contains(entry))
            };
            let was_watched = |list: &Option<Vec<u32>>| {
                list.as_ref().is_none_or(|list| list.iter().any(may_match))
            };
            let appeared = is_latest && own.is_empty() && lists.iter().any(was_watched);
            let recorded = own.iter().filter_map(|(_, commit)| {
                let checkpoint = Checkpoint::decode(&commit.metadata).ok()?;
                let recreated = checkpoint.topic_id.differs_from(topic.id);
                if recreated { Some(0) } else { checkpoint.first_partitions }
            });
            (name, recorded.fold(if appeared { 0 } else { *first_seen }, u32::min))
        };
        Ok(names.map(first).collect())
    }

    fn write_note(&mut self, spec: &Spec, lookup: &Lookup) {
        if spec.config.broadcast || self.noted.is_some_and(|at| at.elapsed() < NOTE_INTERVAL) {
            return;
        }
        self.noted = Some(Instant::now());
        let topic_entries = Some(Vec::from_iter(self.settled.iter().copied()));
        let note = Checkpoint { topic_entries, ..Checkpoint::default() }.encode(DEFAULT_MAX_BYTES);
        if let Err(error) = with_note(spec, |notes, at| notes.commit(&at, 0, &note)) {
            let group = note_group(spec);
            lookup.warn(&format!(
                "no topic exists yet, and the group {group} cannot note that ({error}); create a topic before stopping this host"
            ));
        }
    }

    /// A host that may not read a note could not have written one.
    fn read_note(&mut self, spec: &Spec) -> Result<Option<Vec<u32>>, Error> {
        if spec.config.broadcast {
            return Ok(None);
        }
        let found = with_note(spec, |notes, at| match notes.committed(&[at]) {
            Err(error) if notes.is_denied(&error) => Ok(Commits::new()),
            other => other,
        })?;
        let entries = found.values().next().and_then(entries_in);
        self.noted = entries.as_ref().map(|_| Instant::now()).or(self.noted);
        Ok(entries)
    }
}

fn entries_in(commit: &Committed) -> Option<Vec<u32>> {
    Checkpoint::decode(&commit.metadata).ok()?.topic_entries
}

fn note_group(spec: &Spec) -> String {
    format!("{}.start", spec.group)
}

fn with_note<T>(
    spec: &Spec,
    action: impl FnOnce(&Lookup, TopicPartition) -> Result<T, Error>,
) -> Result<T, Error> {
    let (connection, waker) = (&spec.config.connection, thread::current());
    let notes =
        Lookup::new(Group::new(connection, &note_group(spec), None, &waker, &Arc::default())?);
    let result = action(&notes, TopicPartition { topic: NOTE_TOPIC.into(), partition: 0 });
    penstock_kafka::discard(notes);
    result
}
