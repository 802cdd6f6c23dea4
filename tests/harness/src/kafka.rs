//! The test's own hands on the cluster: topics, input and commits.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use penstock_core::Output;
use penstock_kafka::{Connection, Error, Feeder, Tool};
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::{PATIENCE, wait_for_ok, wait_until};

pub const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Kafka {
    pub brokers: String,
    admin: AdminClient<DefaultClientContext>,
}

/// A record to produce. Its topic is filled in by [`Kafka::produce`].
pub fn record(key: impl ToString, value: impl Into<Vec<u8>>) -> Output {
    Output { key: Some(key.to_string().into()), value: Some(value.into()), ..Output::default() }
}

/// Bytes that no codec makes smaller. The first is fixed, as a `!` there would start a script.
pub fn noise(bytes: usize) -> Vec<u8> {
    std::iter::once(0).chain(std::iter::repeat_with(|| fastrand::u8(..))).take(bytes).collect()
}

impl Kafka {
    pub fn new(brokers: &str) -> Self {
        Self { brokers: brokers.to_owned(), admin: config(brokers).create().expect("a client") }
    }

    pub fn config(&self) -> ClientConfig {
        config(&self.brokers)
    }

    /// For the host's own clients.
    pub fn connection(&self, properties: &[(&str, &str)]) -> Connection {
        Connection {
            login: None,
            brokers: vec![self.brokers.clone()],
            host_id: "test".to_owned(),
            properties: properties
                .iter()
                .map(|&(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        }
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        self.config()
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .create()
            .expect("a client")
    }

    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        self.create(NewTopic::new(name, partitions, TopicReplication::Fixed(-1)), settings);
    }

    /// `replicas` holds the brokers of each partition, its leader first.
    pub fn create_replicated(&self, name: &str, replicas: &[&[i32]], settings: &[(&str, &str)]) {
        let placed = TopicReplication::Variable(replicas);
        self.create(NewTopic::new(name, replicas.len() as i32, placed), settings);
    }

    fn create<'a>(&self, mut topic: NewTopic<'a>, settings: &[(&'a str, &'a str)]) {
        topic.config = settings.to_vec();
        block_on(self.admin.create_topics([&topic], &options()))
            .expect("an answer")
            .remove(0)
            .expect("a new topic");
        self.await_partitions(topic.name, topic.num_partitions);
    }

    pub fn grow_topic(&self, name: &str, partitions: i32) {
        let grown = NewPartitions::new(name, partitions as usize);
        block_on(self.admin.create_partitions([&grown], &options()))
            .expect("an answer")
            .remove(0)
            .expect("growth");
        self.await_partitions(name, partitions);
    }

    pub fn delete_topics(&self, names: &[&str]) -> bool {
        block_on(self.admin.delete_topics(names, &options()))
            .is_ok_and(|results| results.iter().all(Result::is_ok))
    }

    /// Replaces all of the topic's settings, and waits until a broker shows those that are given.
    pub fn configure_topic(&self, name: &str, settings: &[(&str, &str)]) {
        let mut change = AlterConfig::new(ResourceSpecifier::Topic(name));
        change.entries = settings.iter().copied().collect();
        block_on(self.admin.alter_configs([&change], &options()))
            .expect("an answer")
            .remove(0)
            .expect("new settings");
        wait_until("the new settings", || {
            let shown = self.topic_settings(name);
            settings.iter().all(|&(name, value)| shown[name] == value)
        });
    }

    pub fn topic_settings(&self, name: &str) -> BTreeMap<String, String> {
        let tool = Tool::new(&self.connection(&[]), "settings").expect("a client");
        wait_for_ok("the topic's settings", || tool.lookup.topic_settings(name))
    }

    /// Does what retention does.
    pub fn delete_records(&self, topic: &str, partition: i32, before: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition, Offset::Offset(before)).expect("an offset");
        // A broker refuses until it has applied a change of the topic's policy.
        wait_until("the records to go", || {
            block_on(self.admin.delete_records(&list, &options())).expect("an answer");
            self.log_range(topic, partition).0 >= before
        });
    }

    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item = Output>) {
        self.produce_with(topic, &[], records);
    }

    /// Returns once the broker has confirmed them all.
    pub fn produce_with(
        &self,
        topic: &str,
        properties: &[(&str, &str)],
        records: impl IntoIterator<Item = Output>,
    ) {
        self.try_produce(topic, properties, records).expect("confirmed records");
    }

    pub fn try_produce(
        &self,
        topic: &str,
        properties: &[(&str, &str)],
        records: impl IntoIterator<Item = Output>,
    ) -> Result<(), Error> {
        let mut feeder = Feeder::new(&self.connection(properties))?;
        let flush = |feeder: &mut Feeder, down_to| {
            let deadline = Instant::now() + PATIENCE;
            while feeder.poll()? > down_to {
                assert!(Instant::now() < deadline, "the broker confirms nothing");
                std::thread::park_timeout(Duration::from_millis(20));
            }
            Ok(())
        };
        for mut record in records {
            topic.clone_into(&mut record.topic);
            feeder.send(&record)?;
            flush(&mut feeder, 50_000)?;
        }
        flush(&mut feeder, 0)
    }

    /// The leader of each partition. Empty if the topic does not exist.
    pub fn leaders(&self, topic: &str) -> Vec<i32> {
        let metadata =
            wait_for_ok("metadata", || self.admin.inner().fetch_metadata(Some(topic), TIMEOUT));
        metadata.topics()[0].partitions().iter().map(|partition| partition.leader()).collect()
    }

    /// The start and the end of each partition.
    pub fn log_ranges(&self, topic: &str) -> Vec<(i64, i64)> {
        (0..self.leaders(topic).len() as i32).map(|number| self.log_range(topic, number)).collect()
    }

    fn log_range(&self, topic: &str, partition: i32) -> (i64, i64) {
        let client = self.admin.inner();
        wait_for_ok("offsets", || {
            // A broker that lags may have called the topic unknown, and the client keeps that answer.
            client.fetch_metadata(Some(topic), TIMEOUT)?;
            client.fetch_watermarks(topic, partition, TIMEOUT)
        })
    }

    pub fn log_end(&self, topic: &str, partition: i32) -> i64 {
        self.log_range(topic, partition).1
    }

    /// Offset and metadata, for each partition that has a commit.
    pub fn commits(&self, client: &BaseConsumer, topic: &str) -> BTreeMap<i32, (i64, String)> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, self.leaders(topic).len() as i32 - 1);
        let found = wait_for_ok("commits", || client.committed_offsets(list.clone(), TIMEOUT));
        let commits = found.elements().into_iter().filter_map(|entry| match entry.offset() {
            Offset::Offset(offset) => {
                Some((entry.partition(), (offset, entry.metadata().to_owned())))
            }
            _ => None,
        });
        commits.collect()
    }

    /// Commits from outside the group, as a tool would.
    pub fn commit(&self, group: &str, topic: &str, partition: i32, offset: i64, metadata: &str) {
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(topic, partition);
        entry.set_offset(Offset::Offset(offset)).expect("an offset");
        entry.set_metadata(metadata);
        let client = self.consumer(group);
        wait_for_ok("the commit", || client.commit(&list, CommitMode::Sync));
    }

    pub fn has_group(&self, group: &str) -> bool {
        let groups =
            wait_for_ok("the groups", || self.admin.inner().fetch_group_list(Some(group), TIMEOUT));
        !groups.groups().is_empty()
    }

    /// Waits until it is gone. Kafka drops its commits with it.
    pub fn delete_topic(&self, topic: &str) {
        assert!(self.delete_topics(&[topic]));
        wait_until("the topic to go", || self.leaders(topic).is_empty());
    }

    pub fn delete_group(&self, group: &str) {
        wait_until("the group to go", || {
            let _ = block_on(self.admin.delete_groups(&[group], &AdminOptions::new()));
            !self.has_group(group)
        });
    }

    /// Runs one of Kafka's own tools, such as `consumer.group.ConsumerGroupCommand`.
    pub fn tool(&self, class: &str, arguments: &str) -> String {
        let output = std::process::Command::new(crate::root().join("tests/cluster"))
            .args([
                "tool",
                &format!("org.apache.kafka.tools.{class}"),
                "--bootstrap-server",
                &self.brokers,
            ])
            .args(arguments.split_whitespace())
            .output()
            .expect("tests/cluster runs");
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(
            output.status.success(),
            "{class}: {printed}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        printed
    }

    fn await_partitions(&self, topic: &str, partitions: i32) {
        wait_until("the topic's leaders", || {
            let leaders = self.leaders(topic);
            leaders.len() == partitions as usize && leaders.iter().all(|&leader| leader >= 0)
        });
        self.log_ranges(topic);
    }
}

fn config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", brokers)
        .set("reconnect.backoff.max.ms", "500")
        .set("allow.auto.create.topics", "false");
    config
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE / 2))
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .expect("a runtime")
        .block_on(future)
}
