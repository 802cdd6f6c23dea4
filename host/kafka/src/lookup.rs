//! Questions to the cluster. Each blocks, so they belong on a thread of their own.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use penstock_core::{Committed, LogRange, TopicId, TopicPartition};
use rdkafka::Offset;

use crate::raw::List;
use crate::{Code, Connection, Error, Group, Protocol};

const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Lookup {
    group: Arc<Group>,
    /// Brokers learn of changes at different times, so one is asked for as long as it answers.
    /// Left to itself, the client would ask the one that it takes for the controller, up or not.
    broker: Cell<Option<i32>>,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct TopicInfo {
    pub id: TopicId,
    pub partitions: i32,
    pub leaderless: BTreeSet<i32>,
}

#[derive(Default)]
pub struct GroupInfo {
    pub state: String,
    pub members: Vec<MemberInfo>,
}

pub struct MemberInfo {
    /// Its `client.id`, which for a host is `host.id`.
    pub id: String,
    pub partitions: Vec<TopicPartition>,
}

/// How soon a group gives up on a silent member.
#[derive(Clone, Copy, Debug)]
pub struct Timers {
    pub session: Duration,
    pub heartbeat: Duration,
}

impl Timers {
    /// From `session.timeout.ms` and `heartbeat.interval.ms`, or else the defaults.
    pub fn configured(connection: &Connection, protocol: Option<Protocol>) -> Self {
        let read = |name| millis(&connection.properties, name);
        let session = read("session.timeout.ms").unwrap_or(Duration::from_secs(45));
        let usual = match protocol {
            // The broker's default.
            Some(Protocol::Consumer) => Duration::from_secs(5).min(session / 3),
            _ => Duration::from_secs(3).min(session / 12),
        };
        let heartbeat = read("heartbeat.interval.ms").unwrap_or(usual);
        Self { session, heartbeat }
    }

    /// How long a commit proves membership. The last heartbeat may be an interval older than the
    /// commit, and a second one is the margin.
    pub fn lease(self) -> Duration {
        self.session.saturating_sub(2 * self.heartbeat).max(self.session / 3)
    }
}

impl Lookup {
    pub fn new(group: Arc<Group>) -> Self {
        Self { group, broker: Cell::new(None) }
    }

    /// Logs a failed lookup, at the pace of the clients' own errors.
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
        let mut commits = BTreeMap::new();
        for entry in list.entries() {
            if entry.code != Code::NoError {
                return Err(entry.code.into());
            }
            if entry.offset >= 0 {
                commits.insert(
                    entry.partition,
                    Committed { offset: entry.offset, metadata: entry.metadata },
                );
            }
        }
        Ok(commits)
    }

    /// Leaves out the partitions whose leaders had no answer.
    pub fn log_ranges(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, LogRange>, Error> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let resolve = |end| {
            let mut list = List::at(partitions.iter().map(|partition| (partition, end)));
            self.group.client.resolve_offsets(&mut list, TIMEOUT).map(|()| list.entries())
        };
        // The start goes first, so that it cannot have passed the end.
        let (starts, ends) = (resolve(Offset::Beginning)?, resolve(Offset::End)?);
        let known = starts.into_iter().zip(ends).filter(|(start, end)| {
            [start, end].iter().all(|entry| entry.code == Code::NoError && entry.offset >= 0)
        });
        Ok(known
            .map(|(start, end)| {
                (start.partition, LogRange { start: start.offset, end: end.offset })
            })
            .collect())
    }

    /// The first offset at or after this time, where there is one. With no time, the log's end, where
    /// the leader answered.
    pub fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        time_ms: Option<i64>,
    ) -> Result<BTreeMap<TopicPartition, i64>, Error> {
        if partitions.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut list =
            List::at(partitions.iter().map(|at| (at, time_ms.map_or(Offset::End, Offset::Offset))));
        self.group.client.resolve_offsets(&mut list, TIMEOUT)?;
        let entries = list.entries();
        if let Some(failed) =
            entries.iter().find(|entry| time_ms.is_some() && entry.code != Code::NoError)
        {
            return Err(failed.code.into());
        }
        let found =
            entries.into_iter().filter(|entry| entry.code == Code::NoError && entry.offset >= 0);
        Ok(found.map(|entry| (entry.partition, entry.offset)).collect())
    }

    /// A group that Kafka has never heard of is empty.
    pub fn describe_group(&self) -> Result<GroupInfo, Error> {
        match self.group.client.describe_group(&self.group.id, TIMEOUT) {
            Err(error) if error.code == Code::GroupIdNotFound => {
                Ok(GroupInfo { state: "Empty".to_owned(), members: Vec::new() })
            }
            result => result,
        }
    }

    /// One that exists already counts as created.
    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<(), Error> {
        match self.group.client.create_topic(name, partitions, 3 * TIMEOUT) {
            Err(error) if error.code == Code::TopicAlreadyExists => Ok(()),
            result => result,
        }
    }

    /// Under KIP-848 the timers are the broker's.
    pub fn broker_timers(&self) -> Result<Timers, Error> {
        let settings =
            self.ask(|broker| self.group.client.group_settings(broker, &self.group.id, TIMEOUT))?;
        let read = |name| millis(&settings, name).ok_or(Code::UnsupportedFeature);
        Ok(Timers {
            session: read("consumer.session.timeout.ms")?,
            heartbeat: read("consumer.heartbeat.interval.ms")?,
        })
    }

    /// Every group, and whether it has members.
    pub fn groups(&self) -> Result<BTreeMap<String, bool>, Error> {
        self.group.client.groups(TIMEOUT)
    }

    /// Kafka refuses while the group has members. One that is gone already counts as deleted.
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

fn millis(settings: &BTreeMap<String, String>, name: &str) -> Option<Duration> {
    settings.get(name)?.trim().parse().ok().map(Duration::from_millis)
}
