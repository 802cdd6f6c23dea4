//! Looks up the partitions and limits of the topics that are produced to, on a short-lived thread.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use penstock_core::Output;

use crate::lookup::TIMEOUT;
use crate::raw::{Client, Partitioner, Resource};
use crate::{Code, Error, PartitionInfo};

/// A topic's partitions and limits. Empty until the cluster has described the topic.
#[derive(Clone, Default)]
pub struct TopicMetadata {
    pub partitions: Vec<PartitionInfo>,
    /// The topic's `max.message.bytes`. This and `min_in_sync` are unknown without the right to
    /// describe the topic's configuration.
    pub max_bytes: Option<usize>,
    pub min_in_sync: Option<usize>,
    pub is_compacted: bool,
    pub may_write: bool,
}

/// Each topic's facts, or an error if the topic is missing or the cluster did not answer.
type Answers = Vec<(String, Result<TopicMetadata, Error>)>;

/// The topics whose facts are wanted, and the one lookup that may be under way.
#[derive(Default)]
pub struct MetadataLookups {
    wanted: BTreeSet<String>,
    open: Option<(mpsc::Receiver<Answers>, Instant)>,
}

impl MetadataLookups {
    pub fn want(&mut self, topic: &str) {
        if !self.wanted.contains(topic) {
            self.wanted.insert(topic.to_owned());
        }
    }

    /// Starts a lookup of the wanted topics, unless one is under way. Its answers wake the calling
    /// thread.
    pub fn ask(&mut self, client: impl FnOnce() -> Option<Arc<Client>>) {
        if self.open.is_some() || self.wanted.is_empty() {
            return;
        }
        let (names, client, waker) =
            (Vec::from_iter(self.wanted.clone()), client(), thread::current());
        let (sender, answers) = mpsc::channel();
        let look = move || {
            let facts = |name: String| {
                let facts = client
                    .as_ref()
                    .ok_or(Code::State.into())
                    .and_then(|client| look_up(client, &name));
                (name, facts)
            };
            let _ = sender.send(names.into_iter().map(facts).collect());
            waker.unpark();
        };
        if thread::Builder::new().name("topic-facts".into()).spawn(look).is_ok() {
            self.open = Some((answers, Instant::now()));
        }
    }

    /// Returns the answers once the lookup has ended, and the time at which it began.
    pub fn poll(&mut self) -> Option<(Answers, Instant)> {
        let answers = self.open.as_ref()?.0.try_recv().ok()?;
        answers.iter().for_each(|(name, _)| _ = self.wanted.remove(name));
        Some((answers, self.open.take()?.1))
    }
}

fn look_up(client: &Arc<Client>, name: &str) -> Result<TopicMetadata, Error> {
    let broker = client.live_broker(TIMEOUT)?;
    let mut topics = client.describe_topics(broker, &[name.to_owned()], TIMEOUT)?;
    let topic = topics.remove(name).ok_or(Code::UnknownTopicOrPartition)??;
    let settings = (topic.rights.describe_configs)
        .then(|| client.settings(broker, Resource::Topic(name), TIMEOUT).ok())
        .flatten();
    let number = |key| settings.as_ref()?.get(key)?.parse().ok();
    let policy = settings.as_ref().and_then(|settings| settings.get("cleanup.policy"));
    Ok(TopicMetadata {
        is_compacted: policy.is_some_and(|policy| policy.contains("compact")),
        may_write: topic.rights.write,
        partitions: topic.details,
        max_bytes: number("max.message.bytes"),
        min_in_sync: number("min.insync.replicas"),
    })
}

impl TopicMetadata {
    /// The uncompressed bytes that are sure to fit in a batch, if the topic's limit is known. The
    /// limit counts compressed bytes, and compression makes random data a little larger.
    pub fn room(&self) -> Option<usize> {
        self.max_bytes.map(|limit| (limit - limit / 16).max(1))
    }

    pub fn lacks_partition(&self, output: &Output) -> bool {
        let count = self.partitions.len();
        count > 0 && output.partition.is_some_and(|partition| partition as usize >= count)
    }

    /// The partition that the output will go to. `None` if the client may pick any, or if the
    /// number of partitions is unknown.
    pub fn partition_of(&self, output: &Output, partitioner: Option<Partitioner>) -> Option<usize> {
        let count = self.partitions.len() as i32;
        let by_key = || partitioner?.place(output.key.as_ref()?, count);
        let only = || (count == 1).then_some(0);
        output.partition.or_else(by_key).or_else(only).map(|partition| partition as usize)
    }

    /// Whether the partition is sure to take no writes. Since Kafka 4, a topic needs no more replicas in
    /// sync than it has.
    pub fn is_down(&self, partition: usize) -> bool {
        self.partitions.get(partition).is_some_and(
            |&PartitionInfo { leader, in_sync, replicas }| {
                leader.is_none() || self.min_in_sync.is_some_and(|min| in_sync < min.min(replicas))
            },
        )
    }
    /// Why this partition may be taking no writes, if the facts show a cause. With no `partition`,
    /// it reports the first one that has a fault.
    pub fn fault(&self, partition: Option<usize>) -> Option<String> {
        let mut partitions = self.partitions.iter().enumerate();
        partitions.find_map(|(number, &PartitionInfo { leader, in_sync, replicas })| {
            let has = format!("partition {number} has {in_sync} of {replicas} replicas in sync");
            match self.min_in_sync {
                _ if partition.is_some_and(|partition| partition != number) => None,
                _ if leader.is_none() => Some(format!("partition {number} has no leader")),
                Some(min) if in_sync < min => {
                    Some(format!("{has}, and min.insync.replicas is {min}; bring a replica back"))
                }
                None if in_sync < replicas => {
                    Some(format!("{has}, which may be below min.insync.replicas"))
                }
                _ => None,
            }
        })
    }
}
