//! Under `start_from = "latest"`: telling a topic that the user has added, which starts at its end,
//! from one that has appeared, which starts at its beginning.
//!
//! An *entry* is a name or a pattern in the `topics` setting. It is *settled* once every topic that
//! it matches has a committed start, so a topic that it matches later has appeared. Commits list the
//! settled entries. So does the [`StartNote`], for when the group has no commits.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::Checkpoint;
use crate::{Committed, Position, StartNote, TopicId, TopicPartition};

type Commits = BTreeMap<TopicPartition, Committed>;

/// What a processor is set to read, and what of that exists.
pub struct Inputs<'a> {
    pub start_from: Position,
    /// Each entry's [`entry_digest`].
    pub entries: BTreeSet<u32>,
    pub topics: BTreeMap<&'a str, InputTopic>,
}

pub struct InputTopic {
    pub id: TopicId,
    pub partitions: u32,
    /// Its partition count when this host first saw it: zero if it appeared while the host watched.
    pub first_seen: u32,
    /// The digests of the entries that match it.
    pub entries: Vec<u32>,
}

#[derive(Default)]
pub struct TopicStarts {
    settled: BTreeSet<u32>,
    all_have_starts: bool,
    /// The digests of the topics that were seen to have commits.
    topics_with_commits: BTreeSet<u32>,
}

impl TopicStarts {
    /// The digests of the entries that this host's commits are to list.
    pub fn settled(&self) -> Vec<u32> {
        self.settled.iter().copied().collect()
    }

    /// Whether every partition has had a committed start, by whichever member.
    pub fn all_have_starts(&self) -> bool {
        self.all_have_starts
    }

    /// Settles the entries that can be settled, and returns the note to keep, if one is due.
    /// `read_commits` gives those of all partitions, and is called only if they can change anything.
    pub fn review(
        &mut self,
        inputs: &Inputs,
        read_commits: impl FnOnce() -> Option<Commits>,
    ) -> Option<StartNote> {
        let Inputs { start_from, entries, topics } = inputs;
        if *start_from == Position::Earliest {
            (self.settled, self.all_have_starts) = (entries.clone(), true);
            return None;
        }
        let present: BTreeSet<u32> = topics.keys().map(|name| inputs.digest(name)).collect();
        self.topics_with_commits.retain(|topic| present.contains(topic));
        if topics.is_empty() {
            (self.settled, self.all_have_starts) = (entries.clone(), true);
        } else if !self.all_have_starts
            || self.settled != *entries
            || self.topics_with_commits != present
        {
            self.settle(inputs, &read_commits()?);
        }
        // Until then, the former note is needed to judge the topics that have no start yet.
        (self.settled == *entries).then(|| StartNote::new(entries, &self.topics_with_commits))
    }

    fn settle(&mut self, inputs: &Inputs, commits: &Commits) {
        let Inputs { entries, topics, .. } = inputs;
        let listed: BTreeSet<u32> = commits.values().flat_map(entries_in).flatten().collect();
        let unstarted = topics.iter().filter(|(name, _)| !inputs.is_started(name, commits));
        let open: BTreeSet<&u32> = unstarted.flat_map(|(_, topic)| &topic.entries).collect();
        let is_settled = |entry: &u32| {
            self.settled.contains(entry) || listed.contains(entry) || !open.contains(entry)
        };
        let mut settled: BTreeSet<u32> = entries.iter().copied().filter(is_settled).collect();
        if settled != *entries {
            // Other members need the former entries to judge the topics that have no start yet.
            settled.extend(listed.union(&self.settled).filter(|entry| !entries.contains(entry)));
        }
        self.settled = settled;
        let partitions: usize = topics.values().map(|topic| topic.partitions as usize).sum();
        self.all_have_starts |= commits.len() == partitions;
        self.topics_with_commits = commits.keys().map(|at| inputs.digest(&at.topic)).collect();
    }

    /// For each of these topics, its partition count when the group first read it. A partition from
    /// that number on came later. Under `latest`, `commits` are those of all partitions.
    ///
    /// `read_notes` is called only if a note would decide about a topic. If it fails, such topics
    /// are left out.
    pub fn first_partitions<'a>(
        &self,
        mut names: BTreeSet<&'a str>,
        inputs: &Inputs,
        commits: &Commits,
        read_notes: impl FnOnce() -> Option<Vec<StartNote>>,
    ) -> BTreeMap<&'a str, u32> {
        let is_latest = inputs.start_from == Position::Latest;
        let mut lists: BTreeSet<Option<Vec<u32>>> = commits.values().map(entries_in).collect();
        let has_start = |name: &&str| inputs.is_started(name, commits);
        if is_latest && !self.settled.is_superset(&inputs.entries) && !names.iter().all(has_start) {
            match read_notes() {
                Some(mut notes) => {
                    notes.retain(|note| !inputs.was_group_deleted(note, commits));
                    lists.extend(notes.into_iter().map(|note| note.entries));
                }
                None => names.retain(has_start),
            }
        }
        let first = |name: &'a str| {
            let topic = &inputs.topics[name];
            // A commit that lists nothing leaves it in doubt, and so does a pattern that is gone.
            let own_name = entry_digest(name);
            let may_match = |entry: &u32| {
                *entry == own_name
                    || topic.entries.contains(entry)
                    || (is_pattern(*entry) && !inputs.entries.contains(entry))
            };
            let was_watched = |list: &Option<Vec<u32>>| {
                list.as_ref().is_none_or(|list| list.iter().any(may_match))
            };
            let appeared = is_latest && !has_start(&name) && lists.iter().any(was_watched);
            let recorded = commits_on(name, commits).filter_map(|commit| {
                let checkpoint = Checkpoint::decode(&commit.metadata).ok()?;
                let recreated = checkpoint.topic_id.differs_from(topic.id);
                if recreated { Some(0) } else { checkpoint.first_partitions }
            });
            (name, recorded.fold(if appeared { 0 } else { topic.first_seen }, u32::min))
        };
        names.into_iter().map(first).collect()
    }
}

impl Inputs<'_> {
    /// Whether the commits say where each of the topic's partitions starts. A tool's commit on one
    /// of them says nothing of the others.
    fn is_started(&self, name: &str, commits: &Commits) -> bool {
        let has_count = |commit: &Committed| {
            Checkpoint::decode(&commit.metadata).is_ok_and(|read| read.first_partitions.is_some())
        };
        commits_on(name, commits).any(has_count)
            || commits_on(name, commits).count() == self.topics[name].partitions as usize
    }

    fn was_group_deleted(&self, note: &StartNote, commits: &Commits) -> bool {
        let mut uncommitted =
            self.topics.keys().filter(|name| commits_on(name, commits).count() == 0);
        uncommitted.any(|name| note.topics_with_commits.contains(&self.digest(name)))
    }

    /// It has the name too, since before Kafka 2.8 every id is zero.
    fn digest(&self, name: &str) -> u32 {
        crc32fast::hash(format!("{name}/{}", self.topics[name].id).as_bytes())
    }
}

/// What a commit keeps of an entry. The lowest bit is set for a pattern.
pub fn entry_digest(entry: &str) -> u32 {
    crc32fast::hash(entry.as_bytes()) & !1 | u32::from(entry.starts_with('^'))
}

fn is_pattern(digest: u32) -> bool {
    digest & 1 == 1
}

fn commits_on<'a>(name: &'a str, commits: &'a Commits) -> impl Iterator<Item = &'a Committed> {
    let at = |partition| TopicPartition { topic: name.into(), partition };
    commits.range(at(0)..=at(i32::MAX)).map(|(_, commit)| commit)
}

fn entries_in(commit: &Committed) -> Option<Vec<u32>> {
    Checkpoint::decode(&commit.metadata).ok()?.topic_entries
}
