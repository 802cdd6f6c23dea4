//! Under `latest`, topics and patterns come and go, all while the host is down.

use std::collections::{BTreeMap, BTreeSet};

use penstock_core::*;
use proptest::prelude::*;

/// A pattern matches the topics that begin with its letter.
const PATTERNS: [&str; 3] = ["^a", "^b", "^c"];
const TOPICS: [&str; 5] = ["a1", "a2", "b1", "b2", "c1"];
const PARTITIONS: u32 = 2;
const LOG: LogRange = LogRange { start: 0, end: 10 };
const POLICY: StartPolicy =
    StartPolicy { start_from: Position::Latest, out_of_range: None, pixy_acks: false };

#[derive(Clone, Copy, Debug)]
enum Step {
    Create(&'static str),
    Delete(&'static str),
    AddPattern(&'static str),
    RemovePattern(&'static str),
    /// An operator deletes the group between two runs.
    DeleteGroup,
    /// A host runs until every partition has a committed start.
    Run,
    /// A host crashes after this many commits, or cannot read the note.
    Crash {
        commits: usize,
        reads_note: bool,
    },
}

#[derive(Default)]
struct Cluster {
    patterns: BTreeSet<&'static str>,
    /// Those that a host has run with to the end.
    watched: BTreeSet<&'static str>,
    /// Those that any host has seen, if only until a crash.
    tried: BTreeSet<&'static str>,
    /// Each with the offset that it has to start at, if only one is right.
    topics: BTreeMap<&'static str, (TopicId, Option<i64>)>,
    /// A pattern that is gone may have matched any topic, which is then read whole, to be safe.
    lost_a_pattern: bool,
    created: u64,
    commits: BTreeMap<TopicPartition, Committed>,
    note: Option<StartNote>,
}

fn pattern_of(topic: &str) -> &'static str {
    PATTERNS.into_iter().find(|pattern| topic.starts_with(&pattern[1..])).unwrap()
}

impl Cluster {
    fn take(&mut self, step: Step) {
        match step {
            Step::Create(name) => {
                let start = match pattern_of(name) {
                    pattern if self.watched.contains(pattern) => Some(LOG.start),
                    pattern if self.tried.contains(pattern) => None,
                    _ => Some(LOG.end),
                };
                self.created += 1;
                self.topics.entry(name).or_insert((TopicId(1, self.created), start));
            }
            Step::Delete(name) => {
                self.topics.remove(name);
                self.commits.retain(|at, _| &*at.topic != name);
            }
            Step::AddPattern(pattern) => _ = self.patterns.insert(pattern),
            Step::RemovePattern(pattern) => {
                self.lost_a_pattern |= self.patterns.remove(pattern);
                self.watched.remove(pattern);
                let unread = self.topics.iter_mut().filter(|(name, _)| pattern_of(name) == pattern);
                unread.for_each(|(_, (_, start))| *start = None);
            }
            Step::DeleteGroup => {
                self.take(Step::Run);
                self.commits.clear();
                self.topics.values_mut().for_each(|(_, start)| *start = Some(LOG.end));
                self.take(Step::Run);
            }
            Step::Run => {
                let starts = self.run(usize::MAX, true);
                assert!(starts.all_have_starts());
                self.watched.clone_from(&self.patterns);
            }
            Step::Crash { commits, reads_note } => _ = self.run(commits, reads_note),
        }
    }

    fn inputs(&self) -> Inputs<'static> {
        let read = self.topics.iter().filter(|(name, _)| self.patterns.contains(pattern_of(name)));
        let topics = read.map(|(&name, &(id, _))| {
            let entries = vec![entry_digest(pattern_of(name))];
            (name, InputTopic { id, partitions: PARTITIONS, first_seen: PARTITIONS, entries })
        });
        let entries = self.patterns.iter().copied().map(entry_digest).collect();
        Inputs { start_from: Position::Latest, entries, topics: topics.collect() }
    }

    fn run(&mut self, max_commits: usize, reads_note: bool) -> TopicStarts {
        self.tried.clone_from(&self.patterns);
        let (inputs, mut starts) = (self.inputs(), TopicStarts::default());
        self.review(&inputs, &mut starts);
        let all = inputs.topics.keys().flat_map(|&name| (0..PARTITIONS).map(move |n| (name, n)));
        let all =
            all.map(|(name, n)| (name, TopicPartition { topic: name.into(), partition: n as i32 }));
        let unstarted: Vec<_> = all.filter(|(_, at)| !self.commits.contains_key(at)).collect();
        for (name, at) in unstarted.into_iter().take(max_commits) {
            let read_notes = || reads_note.then(|| Vec::from_iter(self.note.clone()));
            let first = starts.first_partitions(
                [name].into(),
                &inputs,
                &self.commits_on(&inputs),
                read_notes,
            );
            let Some(&first) = first.get(name) else { continue };

            let (id, expected) = self.topics[name];
            let expected = expected.filter(|&offset| offset == LOG.start || !self.lost_a_pattern);
            let start = POLICY.resolve((id, at.partition), first, LOG, None);
            let mut checkpoint = start.unwrap().checkpoint;
            let offset = checkpoint.base;
            assert!(expected.is_none_or(|expected| offset == expected), "{at} starts at {offset}");

            checkpoint.topic_entries = Some(starts.settled());
            self.commits.insert(at, Committed { offset, metadata: checkpoint.encode(4096).into() });
            self.review(&inputs, &mut starts);
        }
        starts
    }

    fn commits_on(&self, inputs: &Inputs) -> BTreeMap<TopicPartition, Committed> {
        let mut commits = self.commits.clone();
        commits.retain(|at, _| inputs.topics.contains_key(&*at.topic));
        commits
    }

    fn review(&mut self, inputs: &Inputs, starts: &mut TopicStarts) {
        if let Some(note) = starts.review(inputs, || Some(self.commits_on(inputs))) {
            self.note = Some(note);
        }
    }
}

fn steps() -> impl Strategy<Value = Step> {
    let topics = || prop::sample::select(&TOPICS[..]);
    let patterns = || prop::sample::select(&PATTERNS[..]);
    prop_oneof![
        8 => topics().prop_map(Step::Create),
        4 => topics().prop_map(Step::Delete),
        3 => patterns().prop_map(Step::AddPattern),
        1 => patterns().prop_map(Step::RemovePattern),
        1 => Just(Step::DeleteGroup),
        3 => Just(Step::Run),
        4 => (0..6usize, any::<bool>())
            .prop_map(|(commits, reads_note)| Step::Crash { commits, reads_note }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn a_topic_that_appeared_is_read_whole_and_one_that_was_added_from_its_end(
        steps in prop::collection::vec(steps(), 8..32),
    ) {
        let mut cluster = Cluster { patterns: ["^a"].into(), ..Cluster::default() };
        steps.into_iter().chain([Step::Run]).for_each(|step| cluster.take(step));
    }
}
