//! One test's group, topics and hosts, under names that no other test uses.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use penstock_core::checkpoint::Checkpoint;
use penstock_core::{Ordering, Output};
use tempfile::TempDir;

use crate::{Checker, Cluster, HostSetup, Kafka, Link, Relays, guest, record, wait_for};

/// What `tests/cluster` gives KIP-848 groups, and what hosts ask for under the other protocols.
pub const SESSION_MS: u64 = 6000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Classic,
    Consumer,
    ZooKeeper,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Classic, Self::Consumer, Self::ZooKeeper];

    /// The options of `tests/cluster up` that leave out what this protocol does not need.
    pub fn servers(self) -> &'static str {
        if self == Self::ZooKeeper { "--zookeepers 1" } else { "--zookeepers 0" }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::ZooKeeper => "zookeeper",
        }
    }
}

pub struct Scenario {
    pub protocol: Protocol,
    pub kafka: Kafka,
    pub group: String,
    /// The topic that hosts read. Create it with [`input`](Self::input).
    pub topic: String,
    pub audit: String,
    pub dead_letters: String,
    pub dir: TempDir,
    pub cluster: Cluster,
    created: Mutex<Vec<String>>,
}

impl Scenario {
    pub fn new(protocol: Protocol) -> Self {
        Self::on(Cluster::shared(), protocol)
    }

    pub fn on(cluster: Cluster, protocol: Protocol) -> Self {
        let group = format!("t{:010x}", fastrand::u64(..1 << 40));
        let scenario = Self {
            protocol,
            kafka: Kafka::new(cluster.get("KAFKA")),
            topic: format!("{group}.in"),
            audit: format!("{group}.audit"),
            dead_letters: format!("{group}.dlq"),
            dir: TempDir::new().expect("a folder"),
            created: Mutex::default(),
            group,
            cluster,
        };
        scenario.create("audit", 1, &[]);
        scenario
    }

    pub fn name(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.group)
    }

    /// Creates the topic that [`name`](Self::name) gives.
    pub fn create(&self, suffix: &str, partitions: i32, settings: &[(&str, &str)]) -> String {
        let name = self.name(suffix);
        self.create_named(&name, partitions, settings);
        name
    }

    /// Creates a topic that goes when the scenario does.
    pub fn create_named(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        self.kafka.create_topic(name, partitions, settings);
        self.created.lock().push(name.to_owned());
    }

    pub fn input(&self, partitions: i32) {
        self.create("in", partitions, &[]);
    }

    pub fn produce(&self, records: impl IntoIterator<Item = Output>) {
        self.kafka.produce(&self.topic, records);
    }

    /// Records that follow `script`, spread over this many keys.
    pub fn fill(&self, count: usize, keys: usize, script: &str) {
        self.produce((0..count).map(|index| record(index % keys, format!("!{script}|{index}"))));
    }

    /// One record for each key and script, in this partition.
    pub fn put(&self, partition: i32, records: &[(&str, &str)]) {
        self.produce(
            records
                .iter()
                .map(|(key, script)| in_partition(partition, record(key, format!("!{script}")))),
        );
    }

    /// A host that runs the probe on the scenario's topic, with quick timers.
    pub fn host(&self, name: &str) -> HostSetup {
        let mut host = HostSetup::new(self.dir.path().join(name));
        if self.protocol == Protocol::ZooKeeper {
            host = host
                .top("zookeeper.servers", self.cluster.get("ZOOKEEPER"))
                .top("zookeeper.session_timeout", format!("{SESSION_MS}ms"));
        }
        // Tests rewrite the file for commands and later starts, while the host runs.
        host.top("host.auto_reload", false)
            .top("host.id", name)
            .top("kafka.brokers", self.kafka.brokers.as_str())
            .property("session.timeout.ms", SESSION_MS)
            .set("topics", [self.topic.as_str()])
            .set("group", self.group.as_str())
            .set("group_protocol", self.protocol.name())
            .set("handler", guest("probe").to_str())
            .set("outputs", [self.audit.as_str()])
            .set("commit_interval", "100ms")
            .set("backoff.initial", "20ms")
            .set("backoff.max", "200ms")
            .set("env.AUDIT", self.audit.as_str())
            .set("env.HOST", name)
    }

    /// The same, with the dead-letter topic created and in use.
    pub fn host_with_dead_letters(&self, name: &str) -> HostSetup {
        if self.kafka.leaders(&self.dead_letters).is_empty() {
            self.create("dlq", 1, &[]);
        }
        self.host(name).set("dead_letter_topic", self.dead_letters.as_str())
    }

    /// Routes the host's membership through relays. The link that is returned cuts only that.
    pub fn relay_to_coordinator(&self, host: HostSetup) -> (Relays, HostSetup, Link) {
        if self.protocol == Protocol::ZooKeeper {
            let relays = Relays::to(self.cluster.get("ZOOKEEPER"));
            let host = host.top("zookeeper.servers", relays.addresses.as_str());
            return (relays, host, Link::Silent);
        }
        let relays = Relays::to_kafka(&self.cluster);
        let host = host.top("kafka.brokers", relays.addresses.as_str());
        (relays, host, Link::NoCoordinator)
    }

    pub fn checker(&self) -> Checker<'_> {
        Checker {
            kafka: &self.kafka,
            group: self.group.clone(),
            topic: self.topic.clone(),
            evidence: vec![self.audit.clone()],
            dead_letters: Some(self.dead_letters.clone()),
            ordering: Ordering::Key,
            since_us: 0,
            starts: BTreeMap::new(),
        }
    }

    /// Puts a record on each of these partitions, and waits until it is handled and committed.
    #[track_caller]
    pub fn assert_flowing(&self, partitions: impl IntoIterator<Item = i32>) {
        let partitions: Vec<i32> = partitions.into_iter().collect();
        self.produce(
            partitions.iter().map(|&partition| in_partition(partition, record("trickle", ""))),
        );
        let ranges = self.kafka.log_ranges(&self.topic);
        for partition in partitions {
            self.await_commit(partition, |commit| {
                commit.is_finished(ranges[partition as usize].1 - 1)
            });
        }
    }

    /// Puts the same record on each of the input's partitions.
    pub fn put_everywhere(&self, key: &str, script: &str) {
        let partitions = 0..self.kafka.leaders(&self.topic).len() as i32;
        self.produce(
            partitions.map(|partition| in_partition(partition, record(key, format!("!{script}")))),
        );
    }

    /// Waits for a commit of the partition that `accept` agrees to.
    #[track_caller]
    pub fn await_commit(&self, partition: i32, accept: impl Fn(&Checkpoint) -> bool) -> Checkpoint {
        let client = self.kafka.consumer(&self.group);
        wait_for("a commit", || {
            let (offset, metadata) = self.kafka.commits(&client, &self.topic).remove(&partition)?;
            Checkpoint::decode(metadata.as_bytes())
                .ok()
                .filter(|checkpoint| checkpoint.base == offset && accept(checkpoint))
        })
    }
}

pub fn in_partition(partition: i32, record: Output) -> Output {
    Output { partition: Some(partition), ..record }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // The hosts' logs are in it.
            self.dir.disable_cleanup(true);
        } else if !self.cluster.is_private() {
            self.kafka
                .delete_topics(&self.created.lock().iter().map(String::as_str).collect::<Vec<_>>());
        }
    }
}

/// Makes tests of functions that take a [`Protocol`], one test for each protocol.
#[macro_export]
macro_rules! each_protocol {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn classic() {
                super::$name($crate::Protocol::Classic);
            }

            #[test]
            fn consumer() {
                super::$name($crate::Protocol::Consumer);
            }

            #[test]
            fn zookeeper() {
                super::$name($crate::Protocol::ZooKeeper);
            }
        }
    )*};
}
