//! Questions to the cluster. Each blocks, so they belong on a thread of their own.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use penstock_core::{Committed, LogRange, TopicPartition};
use rdkafka::Offset;

use crate::properties::millis;
use crate::raw::{Entry, List, NewTopic, Resource};
use crate::{Code, Error, Group, GroupInfo, Protocol, Timers, TopicInfo};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(3);

type Found<T> = BTreeMap<TopicPartition, T>;

/// Looks up topics, commits, offsets and groups through the client of a [`Group`].
pub struct Lookup {
    pub(crate) group: Arc<Group>,
    /// The broker that answered last. Brokers learn of changes at different times, so the same one
    /// is asked for as long as it answers. Left to itself, the client would ask the broker that it
    /// takes for the controller, even if that one is down.
    broker: Cell<Option<i32>>,
}

impl Lookup {
    pub fn new(group: Arc<Group>) -> Self {
        Self { group, broker: Cell::new(None) }
    }

    /// Logs a failed lookup, rate-limited in the same way as the clients' own errors.
    pub fn warn(&self, message: &str) {
        self.group.diagnostics.warn("lookup", message);
    }

    pub fn topic_names(&self) -> Result<Vec<String>, Error> {
        self.group.client.topic_names(TIMEOUT)
    }

    pub fn topics(
        &self,
        names: &[String],
    ) -> Result<BTreeMap<String, Result<TopicInfo, Error>>, Error> {
        if names.is_empty() {
            return Ok(BTreeMap::new());
        }
        self.ask(|broker| self.group.client.describe_topics(broker, names, TIMEOUT))
    }

    pub fn topic(&self, name: &str) -> Result<TopicInfo, Error> {
        self.topics(&[name.to_owned()])?
            .remove(name)
            .unwrap_or(Err(Code::UnknownTopicOrPartition.into()))
    }

    pub fn topic_settings(&self, name: &str) -> Result<BTreeMap<String, String>, Error> {
        self.ask(|broker| self.group.client.settings(broker, Resource::Topic(name), TIMEOUT))
    }

    /// Each partition's commit, if it has one. One whose commit an open transaction may yet change is
    /// left out.
    pub fn stable_commits(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<Found<Option<Committed>>, Error> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let list = List::at(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        let entries = self.group.client.stable_commits(&self.group.id, &list, TIMEOUT)?;
        entries
            .into_iter()
            .filter(|entry| entry.code != Code::UnstableOffsetCommit)
            .map(commit_in)
            .collect()
    }

    /// The commits of those partitions that have one.
    pub fn committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Committed>, Error> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut list = List::at(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        self.group.client.read_committed(&mut list, TIMEOUT)?;
        let commits: Found<_> =
            list.entries().into_iter().map(commit_in).collect::<Result<_, _>>()?;
        Ok(commits.into_iter().filter_map(|(at, commit)| Some((at, commit?))).collect())
    }

    /// Where each log starts and ends. Leaves out the partitions whose leaders did not answer.
    pub fn log_ranges(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, LogRange>, Error> {
        self.by_leader(partitions, |resolve| {
            // The start is looked up first, so that it cannot lie beyond the end that is found.
            let (starts, ends) = (resolve(Offset::Beginning)?, resolve(Offset::End)?);
            let ranges = ends.into_iter().filter_map(|(at, end)| {
                let start = *starts.get(&at)?;
                Some((at, LogRange { start, end }))
            });
            Some(ranges.collect())
        })
    }

    /// Each partition's first offset at or after this time, or -1 where there is none. With no
    /// time, it gives the log's end. Leaves out the partitions whose leaders did not answer.
    pub fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        time_ms: Option<i64>,
    ) -> Result<BTreeMap<TopicPartition, i64>, Error> {
        self.by_leader(partitions, |resolve| resolve(time_ms.map_or(Offset::End, Offset::Offset)))
    }

    /// Runs `ask` for each leader's partitions, all in parallel, and gives it a function that looks
    /// up their offsets. A single request would fail as a whole if one leader could not be reached.
    fn by_leader<T: Send>(
        &self,
        partitions: &[TopicPartition],
        ask: impl Fn(&dyn Fn(Offset) -> Option<Found<i64>>) -> Option<Found<T>> + Sync,
    ) -> Result<Found<T>, Error> {
        let mut names: Vec<String> = partitions.iter().map(|at| at.topic.to_string()).collect();
        names.sort();
        names.dedup();
        let topics = self.topics(&names)?;
        let mut led: BTreeMap<i32, Vec<&TopicPartition>> = BTreeMap::new();
        for at in partitions {
            let topic = topics.get(&*at.topic).and_then(|topic| topic.as_ref().ok());
            if let Some(leader) = topic.and_then(|topic| topic.leader(at.partition)) {
                led.entry(leader).or_default().push(at);
            }
        }
        let client = &self.group.client;
        let ask_one = |partitions: &Vec<&TopicPartition>| {
            ask(&|offset| {
                let mut list = List::at(partitions.iter().map(|&at| (at, offset)));
                client.resolve_offsets(&mut list, TIMEOUT).ok()?;
                let is_known = |entry: &Entry| {
                    entry.code == Code::NoError
                        && (entry.offset >= 0 || matches!(offset, Offset::Offset(_)))
                };
                let known = list.entries().into_iter().filter(is_known);
                Some(known.map(|entry| (entry.partition, entry.offset)).collect())
            })
        };
        Ok(thread::scope(|scope| {
            let mut leaders = led.values();
            let first = leaders.next();
            let others: Vec<_> = leaders.map(|led| scope.spawn(|| ask_one(led))).collect();
            let first = first.and_then(ask_one);
            let others = others.into_iter().filter_map(|thread| thread.join().ok()?);
            first.into_iter().chain(others).flatten().collect()
        }))
    }

    /// A group that Kafka has never heard of is reported as empty.
    pub fn describe_group(&self) -> Result<GroupInfo, Error> {
        match self.group.client.describe_group(&self.group.id, TIMEOUT) {
            Err(error) if error.code == Code::GroupIdNotFound => {
                Ok(GroupInfo { state: "Empty".to_owned(), members: Vec::new() })
            }
            result => result,
        }
    }

    /// A topic that exists already counts as created.
    pub fn create_topic(&self, new: &NewTopic<'_>) -> Result<(), Error> {
        match self.group.client.create_topic(new, 3 * TIMEOUT) {
            Err(error) if error.code == Code::TopicAlreadyExists => Ok(()),
            result => result,
        }
    }

    /// The group's description and this client's index among its members, if the group lists it.
    pub fn describe_member(&self) -> Result<Option<(GroupInfo, usize)>, Error> {
        let (id, group) = (self.group.client.member_id(), self.describe_group()?);
        let index = group.members.iter().position(|member| member.member_id == id);
        Ok(index.map(|index| (group, index)))
    }

    /// Commits for a group that has no members.
    pub fn commit(&self, at: &TopicPartition, offset: i64, metadata: &str) -> Result<(), Error> {
        let mut list = List::default();
        list.push(at, Offset::Offset(offset), metadata);
        self.group.client.commit_now(&list)
    }

    /// Whether a lookup failed for lack of rights. The error alone may not show it: the client
    /// keeps asking for the coordinator of a group that it may not use, so lookups only time out.
    /// This method polls the client's events, so do not call it on the client of a group member.
    pub fn is_denied(&self, error: &Error) -> bool {
        self.group.poll();
        matches!(error.code, Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed)
            || self.group.diagnostics.group_denied.load(Relaxed)
    }

    /// Says why the brokers cannot run this protocol and delivery, if they cannot. That is known only once
    /// some lookup has been answered.
    pub fn lacks(&self, protocol: Option<Protocol>, is_exactly_once: bool) -> Option<&'static str> {
        // The client would leave the member out of a transaction for a broker before 2.5, in silence.
        if is_exactly_once && self.group.client.traffic.lacks_topic_ids() {
            return Some(
                "exactly-once delivery and state need Kafka 2.8, and these brokers are older; upgrade them",
            );
        }
        let is_old = self.group.client.traffic.is_before_kafka_4();
        (protocol == Some(Protocol::Consumer) && is_old).then_some(
            "group_protocol = \"consumer\" needs Kafka 4.0, and these brokers are older; use \"classic\", or upgrade them",
        )
    }

    /// Reads the group's session and heartbeat timers, which the broker sets under KIP-848.
    pub fn broker_timers(&self) -> Result<Timers, Error> {
        let settings = self.ask(|broker| {
            self.group.client.settings(broker, Resource::Group(&self.group.id), TIMEOUT)
        })?;
        let read = |name| millis(&settings, name).ok_or(Code::UnsupportedFeature);
        Ok(Timers {
            session: read("consumer.session.timeout.ms")?,
            heartbeat: read("consumer.heartbeat.interval.ms")?,
        })
    }

    /// Every group, and whether it has members. Brokers before Kafka 2.6 do not say, which gives
    /// `None`.
    pub fn groups(&self) -> Result<BTreeMap<String, Option<bool>>, Error> {
        self.group.client.groups(TIMEOUT)
    }

    /// Kafka refuses to delete a group that has members. A group that is gone already counts as
    /// deleted.
    pub fn delete_group(&self, group: &str) -> Result<(), Error> {
        match self.group.client.delete_group(group, TIMEOUT) {
            Err(error) if error.code == Code::GroupIdNotFound => Ok(()),
            result => result,
        }
    }

    fn ask<T>(&self, question: impl Fn(i32) -> Result<T, Error>) -> Result<T, Error> {
        let ask = |broker| question(broker).inspect(|_| self.broker.set(Some(broker)));
        match self.broker.take().map(ask) {
            Some(Ok(answer)) => Ok(answer),
            _ => ask(self.group.client.live_broker(TIMEOUT)?),
        }
    }
}

fn commit_in(
    Entry { partition, offset, metadata, code }: Entry,
) -> Result<(TopicPartition, Option<Committed>), Error> {
    match code {
        Code::NoError => Ok((partition, (offset >= 0).then_some(Committed { offset, metadata }))),
        code => Err(code.into()),
    }
}
