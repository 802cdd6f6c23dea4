//! The thread that asks the cluster whatever the event loop must not wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use penstock_core::checkpoint::Checkpoint;
use penstock_core::{Committed, LogRange, Position, Topic, TopicId, TopicPartition};
use penstock_kafka::{Code, Error, Lookup, Protocol, Timers, TopicInfo};

use super::Spec;
use super::handle::Mailbox;
use crate::config::Subscription;

const REFRESH: Duration = Duration::from_secs(1);
/// Listing every topic of a large cluster is costly, so patterns are matched less often.
const PATTERN_REFRESH: Duration = Duration::from_secs(5);

/// Tells an answer from the answers to earlier questions about the same partition.
pub type Token = u64;

pub enum Finding {
    Timers(Timers),
    Topics(Topics),
    Unreachable(Error),
    /// `None` if the partition has to be asked about again.
    Partition(TopicPartition, Token, Option<Facts>),
}

#[derive(Clone, Default, PartialEq)]
pub struct Topics {
    pub present: BTreeMap<Arc<str>, (TopicId, i32)>,
    /// Each with the reason.
    pub missing: BTreeMap<String, String>,
    /// Under `latest`, whether every partition has a committed start, by whichever member.
    pub anchored: bool,
}

pub struct Facts {
    pub topic: Arc<Topic>,
    pub first_partitions: u32,
    pub log: LogRange,
    pub committed: Option<Committed>,
}

enum Request {
    Facts(Vec<(TopicPartition, Token)>),
    Follow(Arc<Spec>),
}

pub struct Scout {
    requests: mpsc::Sender<Request>,
    findings: mpsc::Receiver<Finding>,
}

impl Scout {
    /// Findings wake the calling thread. The scout ends when this is dropped.
    pub fn start(spec: Arc<Spec>, lookup: Lookup) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let (sender, findings) = mpsc::channel();
        let mut survey = Survey {
            needs_timers: spec.config.protocol.kafka() == Some(Protocol::Consumer),
            anchored: spec.config.start.start_from == Position::Earliest,
            spec,
            lookup,
            mailbox: Mailbox::new(sender, thread::current()),
            matched: BTreeSet::new(),
            listed_at: None,
            known: BTreeMap::new(),
            undecided: None,
            earlier: None,
        };
        let span = tracing::Span::current();
        thread::Builder::new()
            .name("scout".into())
            .spawn(move || span.in_scope(|| survey.run(&inbox)))?;
        Ok(Self { requests, findings })
    }

    pub fn ask(&self, partitions: Vec<(TopicPartition, Token)>) {
        let _ = self.requests.send(Request::Facts(partitions));
    }

    /// Takes up a reloaded list of topics.
    pub fn follow(&self, spec: Arc<Spec>) {
        let _ = self.requests.send(Request::Follow(spec));
    }

    pub fn poll(&self) -> Option<Finding> {
        self.findings.try_recv().ok()
    }
}

struct Survey {
    spec: Arc<Spec>,
    lookup: Lookup,
    mailbox: Mailbox<Finding>,
    needs_timers: bool,
    anchored: bool,
    matched: BTreeSet<String>,
    listed_at: Option<Instant>,
    /// Each topic with its partition count when this host first saw it: zero if it came later.
    known: BTreeMap<String, (TopicInfo, u32)>,
    /// Topics that may have existed all along, unseen. `None` before the first look: all may.
    undecided: Option<BTreeSet<String>>,
    /// The subscription before a reload, until the next look.
    earlier: Option<Subscription>,
}

impl Survey {
    fn run(&mut self, inbox: &mpsc::Receiver<Request>) {
        let mut asked: Vec<(TopicPartition, Token)> = Vec::new();
        loop {
            let mut facts = self.look(&asked).unwrap_or_else(|error| {
                self.mailbox.post(Finding::Unreachable(error));
                BTreeMap::new()
            });
            for (partition, token) in asked.drain(..).rev() {
                let facts = facts.remove(&partition);
                self.mailbox.post(Finding::Partition(partition, token, facts));
            }
            match inbox.recv_timeout(REFRESH) {
                Ok(first) => {
                    for request in [first].into_iter().chain(inbox.try_iter()) {
                        match request {
                            Request::Facts(more) => asked.extend(more),
                            Request::Follow(spec) => self.follow(spec),
                        }
                    }
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// A topic that a reload adds starts at `start_from`, as if it had been there from the start.
    fn follow(&mut self, spec: Arc<Spec>) {
        let (old, new) = (&self.spec.config.topics, &spec.config.topics);
        if !old.entries().eq(new.entries()) {
            self.earlier.get_or_insert_with(|| old.clone());
            self.matched.retain(|name| new.matches(name));
            self.listed_at = None;
        }
        self.spec = spec;
    }

    fn look(
        &mut self,
        asked: &[(TopicPartition, Token)],
    ) -> Result<BTreeMap<TopicPartition, Facts>, Error> {
        let topics = self.topics()?;
        if self.needs_timers {
            self.read_timers()?;
        }
        self.mailbox.post(Finding::Topics(topics));
        let led = |at: &&TopicPartition| {
            self.known.get(&*at.topic).is_some_and(|(topic, _)| {
                at.partition < topic.partitions && !topic.leaderless.contains(&at.partition)
            })
        };
        let wanted: BTreeSet<TopicPartition> =
            asked.iter().map(|(at, _)| at).filter(led).cloned().collect();
        Ok(self.facts(&Vec::from_iter(wanted)).unwrap_or_else(|error| {
            self.lookup
                .warn(&format!("cannot read the offsets of assigned partitions yet: {error}"));
            BTreeMap::new()
        }))
    }

    fn topics(&mut self) -> Result<Topics, Error> {
        let (config, subscription) = (&self.spec.config, &self.spec.config.topics);
        if subscription.has_patterns()
            && self.listed_at.is_none_or(|at| at.elapsed() >= PATTERN_REFRESH)
        {
            self.matched = self
                .lookup
                .topic_names()?
                .into_iter()
                .filter(|name| subscription.matches(name))
                .collect();
            self.listed_at = Some(Instant::now());
        }
        let names: BTreeSet<String> = subscription
            .names
            .union(&self.matched)
            .chain(config.flow.private_topics())
            .cloned()
            .collect();
        let (mut known, mut undecided, mut missing) =
            (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        for (name, found) in self.lookup.topics(&Vec::from_iter(names))? {
            let old = self.known.remove(&name);
            let from_the_start = self.undecided.as_ref().is_none_or(|names| names.contains(&name))
                || self.earlier.as_ref().is_some_and(|earlier| !earlier.matches(&name));
            let entry = match (found, old) {
                (Ok(topic), Some((old, first))) if old.id == topic.id => (topic, first),
                (Ok(topic), _) => {
                    let first = if from_the_start { topic.partitions as u32 } else { 0 };
                    (topic, first)
                }
                (Err(error), _) if error.code == Code::UnknownTopicOrPartition => {
                    if config.needs(&name) {
                        missing.insert(name, "does not exist".to_owned());
                    }
                    continue;
                }
                (Err(_), Some(old)) => old,
                (Err(_), None) if config.is_private(&name) && !config.needs(&name) => continue,
                (Err(error), None) => {
                    undecided.extend(from_the_start.then(|| name.clone()));
                    missing.insert(name, format!("cannot be read ({error})"));
                    continue;
                }
            };
            known.insert(name, entry);
        }
        (self.known, self.undecided, self.earlier) = (known, Some(undecided), None);
        if !self.anchored {
            let all = self.partitions_of(self.known.keys().map(String::as_str));
            self.anchored =
                self.lookup.committed(&all).is_ok_and(|commits| commits.len() == all.len());
        }
        let present = self
            .known
            .iter()
            .map(|(name, (topic, _))| (name.as_str().into(), (topic.id, topic.partitions)));
        Ok(Topics { present: present.collect(), missing, anchored: self.anchored })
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

    fn facts(&self, wanted: &[TopicPartition]) -> Result<BTreeMap<TopicPartition, Facts>, Error> {
        // Under `latest`, the other partitions' commits tell how many the topic first had.
        let mut commits = match self.spec.config.start.start_from {
            Position::Earliest => self.lookup.committed(wanted)?,
            Position::Latest => {
                let topics: BTreeSet<&str> = wanted.iter().map(|at| &*at.topic).collect();
                self.lookup.committed(&self.partitions_of(topics.into_iter()))?
            }
        };
        let mut recorded: BTreeMap<Arc<str>, u32> = BTreeMap::new();
        for (at, commit) in &commits {
            let Ok(checkpoint) = Checkpoint::decode(&commit.metadata) else { continue };
            let recreated = checkpoint.topic_id.differs_from(self.known[&*at.topic].0.id);
            if let Some(first) = if recreated { Some(0) } else { checkpoint.first_partitions } {
                let lowest = recorded.entry(at.topic.clone()).or_insert(first);
                *lowest = first.min(*lowest);
            }
        }
        // The log is read after the commits, so that no commit can seem to lie beyond its end.
        let facts = self.lookup.log_ranges(wanted)?.into_iter().map(|(at, log)| {
            let (topic, first_seen) = &self.known[&*at.topic];
            let facts = Facts {
                topic: Arc::new(Topic { name: at.topic.clone(), id: topic.id }),
                first_partitions: recorded
                    .get(&at.topic)
                    .map_or(*first_seen, |first| *first.min(first_seen)),
                log,
                committed: commits.remove(&at),
            };
            (at, facts)
        });
        Ok(facts.collect())
    }

    fn partitions_of<'a>(&self, topics: impl Iterator<Item = &'a str>) -> Vec<TopicPartition> {
        let all = topics.flat_map(|name| {
            let topic: Arc<str> = name.into();
            (0..self.known[name].0.partitions)
                .map(move |partition| TopicPartition { topic: topic.clone(), partition })
        });
        all.collect()
    }
}
