//! The thread that asks the cluster whatever the event loop must not wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{io, thread};

use penstock_core::{Facts, Position, Question, Topic, TopicList, TopicPartition, TopicStarts};
use penstock_kafka::{Code, Error, Lookup, Protocol, Timers};

use super::mailbox::Mailbox;
use super::note_keeper::NoteKeeper;
use super::spec::Spec;
use super::topic_watch::TopicWatch;

const REFRESH: Duration = Duration::from_secs(1);
/// Between the two rounds of a rebalance, a group is briefly stable with partitions left out.
const MISASSIGNED_LOOKS: u32 = 3;

pub enum Finding {
    Timers(Timers),
    Topics(Topics),
    Unreachable(Error),
    /// The brokers are too old for the processor.
    Unsupported(&'static str),
    /// The group goes by the topics that this static member read before its restart.
    Misassigned,
    /// `None` if the partition has to be asked about again.
    Answer(Question, Option<Facts>),
}

#[derive(Clone, Default, PartialEq)]
pub struct Topics {
    pub present: TopicList,
    /// Each with the reason.
    pub missing: BTreeMap<String, String>,
    /// Under `latest`, whether every partition has a committed start, by whichever member.
    pub all_have_starts: bool,
    /// What commits are to say of the entries in `topics`.
    pub entries: Vec<u32>,
}

enum Request {
    Facts(Vec<Question>),
    Follow(Arc<Spec>),
}

pub struct Lookups {
    requests: mpsc::Sender<Request>,
    findings: mpsc::Receiver<Finding>,
}

impl Lookups {
    /// Findings wake the calling thread. The thread ends when this is dropped.
    pub fn start(spec: Arc<Spec>, lookup: Lookup) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let (sender, findings) = mpsc::channel();
        let mut state = LookupThread {
            needs_timers: spec.config.protocol.kafka() == Some(Protocol::Consumer),
            misassigned: (spec.config.protocol.kafka() == Some(Protocol::Classic)
                && spec.config.connection.properties.contains_key("group.instance.id"))
            .then_some(0),
            starts: TopicStarts::default(),
            notes: NoteKeeper::new(&spec.config, spec.start_note.clone()),
            spec,
            lookup,
            mailbox: Mailbox::new(sender, thread::current()),
            watch: TopicWatch::default(),
        };
        let span = tracing::Span::current();
        thread::Builder::new()
            .name("lookups".into())
            .spawn(move || span.in_scope(|| state.run(&inbox)))?;
        Ok(Self { requests, findings })
    }

    pub fn ask(&self, questions: Vec<Question>) {
        let _ = self.requests.send(Request::Facts(questions));
    }

    /// Takes up a reloaded list of topics.
    pub fn follow(&self, spec: Arc<Spec>) {
        let _ = self.requests.send(Request::Follow(spec));
    }

    pub fn poll(&self) -> Option<Finding> {
        self.findings.try_recv().ok()
    }
}

struct LookupThread {
    spec: Arc<Spec>,
    lookup: Lookup,
    mailbox: Mailbox<Finding>,
    needs_timers: bool,
    /// For a static member, until its assignment is seen to fit: how many looks in a row it did not.
    misassigned: Option<u32>,
    watch: TopicWatch,
    starts: TopicStarts,
    notes: NoteKeeper,
}

impl LookupThread {
    fn run(&mut self, inbox: &mpsc::Receiver<Request>) {
        let mut asked: Vec<Question> = Vec::new();
        loop {
            let mut facts = self.look(&asked).unwrap_or_else(|error| {
                self.mailbox.post(Finding::Unreachable(error));
                BTreeMap::new()
            });
            for question in asked.drain(..).rev() {
                let facts = facts.remove(&question.partition);
                self.mailbox.post(Finding::Answer(question, facts));
            }
            match inbox.recv_timeout(REFRESH) {
                Ok(first) => {
                    for request in [first].into_iter().chain(inbox.try_iter()) {
                        match request {
                            Request::Facts(more) => asked.extend(more),
                            Request::Follow(spec) => self.spec = spec,
                        }
                    }
                }
                Err(mpsc::RecvTimeoutError::Timeout) => self.check_assignment(),
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn look(&mut self, asked: &[Question]) -> Result<BTreeMap<TopicPartition, Facts>, Error> {
        let missing = self.watch.look(&self.spec.config, &self.lookup)?;
        if let Some(reason) = self.lookup.lacks(self.spec.config.protocol.kafka()) {
            self.mailbox.post(Finding::Unsupported(reason));
            return Ok(BTreeMap::new());
        } else if self.needs_timers {
            self.read_timers()?;
        }
        self.review_starts();
        let known = &self.watch.known;
        let present = known
            .iter()
            .map(|(name, (topic, _))| (name.as_str().into(), (topic.id, topic.partitions)));
        self.mailbox.post(Finding::Topics(Topics {
            present: present.collect(),
            missing,
            all_have_starts: self.starts.all_have_starts(),
            entries: self.starts.settled(),
        }));
        let exists = |at: &&TopicPartition| {
            known.get(&*at.topic).is_some_and(|(topic, _)| at.partition < topic.partitions)
        };
        let wanted: BTreeSet<TopicPartition> =
            asked.iter().map(|question| &question.partition).filter(exists).cloned().collect();
        Ok(self.facts(&Vec::from_iter(wanted)).unwrap_or_else(|error| {
            self.lookup
                .warn(&format!("cannot read the offsets of assigned partitions yet: {error}"));
            BTreeMap::new()
        }))
    }

    fn review_starts(&mut self) {
        let inputs = self.watch.inputs(&self.spec.config);
        let read_commits = || self.lookup.committed(&self.watch.partitions()).ok();
        if let Some(note) = self.starts.review(&inputs, read_commits)
            && let Err(error) = self.notes.keep(note)
        {
            self.lookup.warn(&format!("cannot write the start note, and will try again: {error}"));
        }
    }

    /// Kafka gives a static member that returns its old assignment, whatever it now subscribes to.
    fn check_assignment(&mut self) {
        let Some(looks) = self.misassigned else { return };
        let Ok(Some((group, index))) = self.lookup.describe_member() else { return };
        let assigned: BTreeSet<_> =
            group.members.iter().flat_map(|member| &member.partitions).collect();
        let fits = self.watch.partitions().iter().all(|at| assigned.contains(at))
            && group.members[index]
                .partitions
                .iter()
                .all(|at| self.watch.known.contains_key(&*at.topic));
        self.misassigned = match looks + 1 {
            _ if group.state != "Stable" => Some(0),
            _ if fits => None,
            MISASSIGNED_LOOKS => {
                self.mailbox.post(Finding::Misassigned);
                Some(0)
            }
            looks => Some(looks),
        };
    }

    fn read_timers(&mut self) -> Result<(), Error> {
        let connection = &self.spec.config.connection;
        match self.lookup.broker_timers() {
            Ok(timers) => self.mailbox.post(Finding::Timers(timers)),
            Err(error)
                if matches!(error.code, Code::OperationTimedOut | Code::BrokerTransportFailure) =>
            {
                return Err(error);
            }
            Err(_) if connection.properties.contains_key("session.timeout.ms") => {}
            Err(error) => tracing::warn!(
                "cannot read the group's session timeout ({error}), so the lease assumes 45s; allow DescribeConfigs on the group, or state the broker's value as session.timeout.ms"
            ),
        }
        self.needs_timers = false;
        Ok(())
    }

    fn facts(
        &mut self,
        wanted: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Facts>, Error> {
        if wanted.is_empty() {
            return Ok(BTreeMap::new());
        }
        // Under `latest`, the other partitions' commits tell what the group has seen before.
        let mut commits = match self.spec.config.options.start_from {
            Position::Earliest => self.lookup.committed(wanted)?,
            Position::Latest => self.lookup.committed(&self.watch.partitions())?,
        };
        let names: BTreeSet<&str> = wanted.iter().map(|at| &*at.topic).collect();
        let inputs = self.watch.inputs(&self.spec.config);
        let warn = |error| {
            self.lookup.warn(&format!("cannot read the start note, so new topics wait: {error}"));
        };
        let read_notes = || self.notes.read().map_err(warn).ok();
        let first = self.starts.first_partitions(names, &inputs, &commits, read_notes);
        // The log is read after the commits, so that no commit can seem to lie beyond its end.
        let logs = self.lookup.log_ranges(wanted)?;
        if let Some(at) = wanted.iter().find(|at| !logs.contains_key(at)) {
            self.lookup
                .warn(&format!("{at} has no leader that answers; it is read as soon as it has"));
        }
        let facts = logs.into_iter().filter_map(|(at, log)| {
            let facts = Facts {
                topic: Arc::new(Topic {
                    name: at.topic.clone(),
                    id: self.watch.known[&*at.topic].0.id,
                }),
                first_partitions: *first.get(&*at.topic)?,
                log,
                committed: commits.remove(&at),
            };
            Some((at, facts))
        });
        Ok(facts.collect())
    }
}
