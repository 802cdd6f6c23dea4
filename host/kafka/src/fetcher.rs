//! The consumer that fetches. It is told each partition and offset, and knows nothing of groups.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::Thread;
use std::time::Duration;

use penstock_core::{Epoch, Record, TopicId, TopicPartition};
use rdkafka::Offset;

use crate::properties::FETCH_WAIT;
use crate::raw::{Client, Kind, List, Message};
use crate::{Code, Connection, Diagnostics, Error};

/// The most records that one `pull` takes: enough to spread the cost of a turn of the event loop,
/// and few enough to stay in the CPU's cache.
const PULL_RECORDS: usize = 512;
const QUIET_FETCH_WAIT: Duration = Duration::from_secs(1);

pub struct Fetcher {
    client: Arc<Client>,
    diagnostics: Arc<Diagnostics>,
    /// The partitions that are being fetched, each with its ownership's epoch and its topic's id.
    active: HashMap<TopicPartition, (Epoch, TopicId)>,
    /// A buffer that `pull` reuses.
    records: Vec<Record>,
    /// Whether the user has left `fetch.wait.max.ms` to us.
    chooses_wait: bool,
}

pub enum Fetched<'a> {
    Records(std::vec::Drain<'a, Record>),
    /// The fetch reached the end of the log, at this offset.
    End(i64),
    /// The fetch is stopped, since the client would otherwise skip what it cannot read.
    Failed(Error),
    /// The fetch is stopped, since a broker may have restarted with a shorter log.
    Reconnected,
}

impl Fetcher {
    pub fn new(
        connection: &Connection,
        group: &str,
        queue_bytes: usize,
        waker: &Thread,
        diagnostics: &Arc<Diagnostics>,
    ) -> Result<Self, Error> {
        let config = connection.fetcher(group, queue_bytes);
        Ok(Self {
            client: Arc::new(Client::new(connection, &config, Kind::Fetcher, waker, diagnostics)?),
            diagnostics: diagnostics.clone(),
            active: HashMap::new(),
            records: Vec::new(),
            chooses_wait: !connection.properties.contains_key("fetch.wait.max.ms"),
        })
    }

    /// Starts to fetch a partition at the offset `from`. If the topic turns out to have another id
    /// than `topic_id`, the fetch fails and yields no records. An id of zero turns that check off.
    pub fn start(
        &mut self,
        (partition, topic_id): (&TopicPartition, TopicId),
        epoch: Epoch,
        from: i64,
    ) -> Result<(), Error> {
        self.stop(partition)?;
        self.client.assign(&List::at([(partition, Offset::Offset(from))]))?;
        self.client.find_leaders();
        self.active.insert(partition.clone(), (epoch, topic_id));
        Ok(())
    }

    /// Where fetching must stop for now: at a log's end, or at its oldest open transaction.
    pub(crate) fn readable_ends<'a>(
        &self,
        partitions: impl Iterator<Item = &'a TopicPartition>,
        timeout: Duration,
    ) -> Result<HashMap<TopicPartition, i64>, Error> {
        let mut list = List::at(partitions.map(|at| (at, Offset::End)));
        self.client.resolve_offsets(&mut list, timeout)?;
        let known = list.entries().into_iter().filter(|entry| entry.offset >= 0);
        Ok(known.map(|entry| (entry.partition, entry.offset)).collect())
    }

    /// Once this returns, nothing that was fetched for the partition comes out of `pull`.
    pub fn stop(&mut self, partition: &TopicPartition) -> Result<(), Error> {
        match self.active.remove(partition) {
            Some(_) => self.client.unassign(&List::at([(partition, Offset::Invalid)])),
            None => Ok(()),
        }
    }

    /// Logs the client's log lines and errors. Fails if the client has had a fatal error.
    pub fn poll(&self) -> Result<(), Error> {
        while self.client.poll().is_some() {
            self.client.fatal_error().map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// While nothing comes, the brokers are asked less often. A record still ends a fetch at once.
    pub fn set_quiet(&self, is_quiet: bool) {
        if self.chooses_wait {
            self.client.set_fetch_wait(if is_quiet { QUIET_FETCH_WAIT } else { FETCH_WAIT });
        }
    }

    pub fn has_more(&self) -> bool {
        self.client.has_messages()
    }

    /// Passes some of what has been fetched to `sink`, in each partition's order.
    pub fn pull(&mut self, mut sink: impl FnMut(Epoch, Fetched<'_>)) -> Result<(), Error> {
        let client = self.client.clone();
        let mut messages = client.take_messages(PULL_RECORDS).into_iter().peekable();
        // Polling after the messages are taken makes sure that every event from before their fetch,
        // such as a change of topic id, is known when they are checked below.
        if messages.peek().is_some() {
            self.poll()?;
        }
        if client.traffic.take_reconnected() {
            for (partition, (epoch, _)) in self.active.clone() {
                self.stop(&partition)?;
                sink(epoch, Fetched::Reconnected);
            }
        }
        while let Some(first) = messages.peek() {
            let source = first.source();
            let mut owner = self.owner(first);
            if let Some((partition, epoch)) = owner.take_if(|(at, _)| self.is_recreated(at)) {
                self.stop(&partition)?;
                let message = "its topic was recreated".to_owned();
                sink(epoch, Fetched::Failed(Error { code: Code::UnknownTopicId, message }));
            }
            let is_record = |next: &Message<'_>| next.source() == source && next.error().is_none();
            while let Some(message) = messages.next_if(is_record) {
                self.records.extend(owner.as_ref().map(|_| message.to_record()));
            }
            if let Some((_, epoch)) = owner
                && !self.records.is_empty()
            {
                sink(epoch, Fetched::Records(self.records.drain(..)));
            }
            let Some(message) = messages.next_if(|next| next.source() == source) else {
                continue;
            };
            match (message.error().expect("it ended the records"), owner) {
                (error, Some((_, epoch))) if error.code == Code::PartitionEOF => {
                    sink(epoch, Fetched::End(message.offset()));
                }
                (error, Some((partition, epoch))) => {
                    self.stop(&partition)?;
                    sink(epoch, Fetched::Failed(error));
                }
                (error, None) if message.topic().is_none() => {
                    self.diagnostics.error(error.code, &error.message)
                }
                (_, None) => {}
            }
        }
        Ok(())
    }

    /// The message's partition and its ownership's epoch, if that partition is being fetched.
    fn owner(&self, message: &Message<'_>) -> Option<(TopicPartition, Epoch)> {
        let partition =
            TopicPartition { topic: message.topic()?.into(), partition: message.source().1 };
        let (epoch, _) = *self.active.get(&partition)?;
        Some((partition, epoch))
    }

    fn is_recreated(&self, partition: &TopicPartition) -> bool {
        self.active[partition].1.differs_from(self.client.topic_id(&partition.topic))
    }
}

impl Drop for Fetcher {
    fn drop(&mut self) {
        crate::discard(self.client.clone());
    }
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use rdkafka::mocking::MockCluster;

    use super::*;
    use crate::tool::wait;

    fn await_event(fetcher: &mut Fetcher, is_wanted: fn(Fetched<'_>) -> bool) -> Result<(), Error> {
        wait(|| {
            let mut seen = false;
            fetcher.pull(|_, fetched| seen |= is_wanted(fetched))?;
            Ok(seen.then_some(()))
        })
    }

    fn fetching(broker: String, topic_id: TopicId) -> Fetcher {
        let connection =
            Connection { brokers: vec![broker], host_id: "a".into(), ..Connection::default() };
        let mut fetcher =
            Fetcher::new(&connection, "group", 1 << 20, &thread::current(), &Arc::default())
                .unwrap();
        let partition = TopicPartition { topic: "in".into(), partition: 0 };
        fetcher.start((&partition, topic_id), Epoch::default(), 0).unwrap();
        fetcher
    }

    #[test]
    fn nothing_is_handed_over_from_a_topic_with_another_id() {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("in", 1, 1).unwrap();
        let mut fetcher = fetching(cluster.bootstrap_servers(), TopicId(1, 2));
        await_event(&mut fetcher, |fetched| match fetched {
            Fetched::Failed(error) => error.code == Code::UnknownTopicId,
            _ => panic!("the other topic was read"),
        })
        .unwrap();
    }

    /// A lone broker before Kafka 4 keeps its leader epoch through a restart, so nothing else would
    /// show that its log may have been cut back.
    #[test]
    fn a_restart_of_the_only_broker_is_reported() {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("in", 1, 1).unwrap();
        let mut fetcher = fetching(cluster.bootstrap_servers(), TopicId::default());
        await_event(&mut fetcher, |fetched| matches!(fetched, Fetched::End(0))).unwrap();

        cluster.broker_down(1).unwrap();
        // Long enough for the client to forget the broker, and go back to its bootstrap address.
        thread::sleep(Duration::from_secs(3));
        cluster.broker_up(1).unwrap();
        await_event(&mut fetcher, |fetched| matches!(fetched, Fetched::Reconnected)).unwrap();
    }
}
