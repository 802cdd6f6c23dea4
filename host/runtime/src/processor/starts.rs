//! Under `start_from = "latest"`: telling a topic that the user has added, which starts at its end,
//! from one that has appeared, which starts at its beginning.
//!
//! Commits list the entries of `topics` under which every topic has its start. So does the
//! [start note](super::start_note), for when the group has no commits.

use std::collections::{BTreeMap, BTreeSet};

use penstock_config::{entry_digest, is_pattern_digest};
use penstock_core::checkpoint::Checkpoint;
use penstock_core::{Committed, Position, TopicPartition};
use penstock_kafka::Lookup;

use super::spec::Spec;
use super::start_note::{NoteKeeper, StartNote};
use super::topic_watch::TopicWatch;

pub type Commits = BTreeMap<TopicPartition, Committed>;

pub struct Starts {
    /// The digests of the entries that this host's commits are to list.
    pub settled: BTreeSet<u32>,
    /// Whether every partition has had a committed start, by whichever member.
    pub all_have_starts: bool,
    /// The digests of the topics that were seen to have commits.
    topics_with_commits: BTreeSet<u32>,
    notes: NoteKeeper,
}

impl Starts {
    pub fn new(spec: &Spec) -> Self {
        let notes = NoteKeeper::new(&spec.config, spec.start_note.clone());
        Self {
            settled: BTreeSet::new(),
            all_have_starts: false,
            topics_with_commits: BTreeSet::new(),
            notes,
        }
    }

    pub fn review(&mut self, spec: &Spec, watch: &TopicWatch, lookup: &Lookup) {
        let entries: BTreeSet<u32> = spec.config.topics.digests().collect();
        if spec.config.options.start_from == Position::Earliest {
            (self.settled, self.all_have_starts) = (entries, true);
            return;
        }
        let present: BTreeSet<u32> = watch.known.keys().map(|name| digest(name, watch)).collect();
        self.topics_with_commits.retain(|topic| present.contains(topic));
        if watch.known.is_empty() {
            (self.settled, self.all_have_starts) = (entries.clone(), true);
        } else if !self.all_have_starts
            || self.settled != entries
            || self.topics_with_commits != present
        {
            let Ok(commits) = lookup.committed(&watch.partitions()) else { return };
            self.settle(&entries, &commits, (spec, watch));
        }
        // Until then, the former note is needed to judge the topics that have no start yet.
        if self.settled == entries
            && let Err(error) = self.notes.keep(StartNote::new(&entries, &self.topics_with_commits))
        {
            lookup.warn(&format!("cannot write the start note, and will try again: {error}"));
        }
        if let Some(denial) = self.notes.denial.take() {
            tracing::warn!("{denial}");
        }
    }

    fn settle(
        &mut self,
        entries: &BTreeSet<u32>,
        commits: &Commits,
        (spec, watch): (&Spec, &TopicWatch),
    ) {
        let listed: BTreeSet<u32> = commits.values().flat_map(entries_in).flatten().collect();
        let unstarted = watch.known.keys().filter(|name| !is_started(name, commits, watch));
        let open: BTreeSet<u32> =
            unstarted.flat_map(|name| spec.config.topics.digests_matching(name)).collect();
        let is_settled = |entry: &u32| {
            self.settled.contains(entry) || listed.contains(entry) || !open.contains(entry)
        };
        let mut settled: BTreeSet<u32> = entries.iter().copied().filter(is_settled).collect();
        if settled != *entries {
            // Other members need the former entries to judge the topics that have no start yet.
            settled.extend(listed.union(&self.settled).filter(|entry| !entries.contains(entry)));
        }
        self.settled = settled;
        self.all_have_starts |= commits.len() == watch.partitions().len();
        self.topics_with_commits = commits.keys().map(|at| digest(&at.topic, watch)).collect();
    }

    /// For each of these topics, its partition count when the group first read it. A partition from
    /// that number on came later. `commits` are those of all the processor's partitions. A topic is
    /// left out while the note that would decide about it cannot be read.
    pub fn first_partitions<'a>(
        &mut self,
        mut names: BTreeSet<&'a str>,
        commits: &Commits,
        (spec, watch, lookup): (&Spec, &TopicWatch, &Lookup),
    ) -> BTreeMap<&'a str, u32> {
        let is_latest = spec.config.options.start_from == Position::Latest;
        let mut lists: BTreeSet<Option<Vec<u32>>> = commits.values().map(entries_in).collect();
        let entries: BTreeSet<u32> = spec.config.topics.digests().collect();
        let has_start = |name: &&str| is_started(name, commits, watch);
        if is_latest && !self.settled.is_superset(&entries) && !names.iter().all(has_start) {
            match self.notes.read() {
                Ok(mut notes) => {
                    notes.retain(|note| !is_of_deleted_group(note, commits, watch));
                    lists.extend(notes.into_iter().map(|note| note.entries));
                }
                Err(error) => {
                    lookup
                        .warn(&format!("cannot read the start note, so new topics wait: {error}"));
                    names.retain(has_start);
                }
            }
        }
        let first = |name: &'a str| {
            let (topic, first_seen) = &watch.known[name];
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
            let appeared = is_latest && !has_start(&name) && lists.iter().any(was_watched);
            let recorded = commits_on(name, commits).filter_map(|commit| {
                let checkpoint = Checkpoint::decode(&commit.metadata).ok()?;
                let recreated = checkpoint.topic_id.differs_from(topic.id);
                if recreated { Some(0) } else { checkpoint.first_partitions }
            });
            (name, recorded.fold(if appeared { 0 } else { *first_seen }, u32::min))
        };
        names.into_iter().map(first).collect()
    }
}

fn commits_on<'a>(name: &'a str, commits: &'a Commits) -> impl Iterator<Item = &'a Committed> {
    let at = |partition| TopicPartition { topic: name.into(), partition };
    commits.range(at(0)..=at(i32::MAX)).map(|(_, commit)| commit)
}

/// Whether the commits say where each of the topic's partitions starts. A tool's commit on one of
/// them says nothing of the others.
fn is_started(name: &str, commits: &Commits, watch: &TopicWatch) -> bool {
    let has_count = |commit: &Committed| {
        Checkpoint::decode(&commit.metadata).is_ok_and(|read| read.first_partitions.is_some())
    };
    commits_on(name, commits).any(has_count)
        || commits_on(name, commits).count() == watch.known[name].0.partitions as usize
}

fn entries_in(commit: &Committed) -> Option<Vec<u32>> {
    Checkpoint::decode(&commit.metadata).ok()?.topic_entries
}

fn is_of_deleted_group(note: &StartNote, commits: &Commits, watch: &TopicWatch) -> bool {
    let mut uncommitted = watch.known.keys().filter(|name| commits_on(name, commits).count() == 0);
    uncommitted.any(|name| note.topics_with_commits.contains(&digest(name, watch)))
}

/// It has the name too, since before Kafka 2.8 every id is zero.
fn digest(name: &str, watch: &TopicWatch) -> u32 {
    crc32fast::hash(format!("{name}/{}", watch.known[name].0.id).as_bytes())
}
