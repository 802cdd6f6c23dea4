//! Asks every broker how many partitions a topic has.
//!
//! Brokers learn of new partitions at different times, and one that is cut off from the controller
//! never does. A producer may have heard from any of them, so the highest count is the one to go by.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::lookup::TIMEOUT;
use crate::raw::{Client, Kind, TopicQuestion, Topics};
use crate::{Code, Connection, Diagnostics, Error};

/// How long a transaction waits for the other brokers, if one has answered.
const PATIENCE: Duration = Duration::from_millis(250);
/// The list of brokers is asked for again when it is this old, and after a failure.
const LIST_LIFETIME: Duration = Duration::from_secs(30);

type Counts = BTreeMap<String, i32>;

pub struct PartitionCounts {
    /// It does nothing else, since a client drops its link to each broker that a lagging one leaves out.
    client: Arc<Client>,
    /// Brokers that missed a question, each with its latest. None is waited for until it has
    /// answered that, so a dead broker delays one transaction and not all.
    silent: BTreeMap<i32, TopicQuestion>,
    list_expires: Instant,
}

impl PartitionCounts {
    pub fn new(connection: &Connection, diagnostics: &Arc<Diagnostics>) -> Result<Self, Error> {
        let waker = std::thread::current();
        let client =
            Client::new(connection, &connection.inquirer(), Kind::Producer, &waker, diagnostics)?;
        // This connects. If it fails, the first question tries again.
        let _ = client.brokers(PATIENCE);
        let list_expires = Instant::now() + LIST_LIFETIME;
        Ok(Self { client: client.into(), silent: BTreeMap::new(), list_expires })
    }

    /// Gives a count for each of the names, or fails.
    pub fn ask(&mut self, names: &[String]) -> Result<Counts, Error> {
        let brokers = self.brokers()?;
        let late = self.take_late_answers(&brokers, names);
        let answering = brokers.into_iter().filter(|broker| !self.silent.contains_key(broker));
        let open = answering.map(|id| (id, TopicQuestion::send(&self.client, id, names, TIMEOUT)));
        let mut counts = self
            .await_answers(open.collect(), names.len())
            .inspect_err(|_| self.list_expires = Instant::now())?;
        for (name, count) in &mut counts {
            *count = late.get(name).map_or(*count, |&late| late.max(*count));
        }
        Ok(counts)
    }

    fn brokers(&mut self) -> Result<Vec<i32>, Error> {
        while self.client.poll().is_some() {}
        if Instant::now() >= self.list_expires {
            self.list_expires = Instant::now() + LIST_LIFETIME;
            // If this fails, the old list stands.
            let _ = self.client.brokers(PATIENCE);
        }
        self.client.known_brokers(TIMEOUT)
    }

    fn take_late_answers(&mut self, brokers: &[i32], names: &[String]) -> Counts {
        let mut late = Counts::new();
        self.silent.retain(|&broker, question| {
            match question.answer(Duration::ZERO) {
                Some(Ok(topics)) => {
                    let _ = raise(&mut late, topics);
                    return false;
                }
                Some(Err(_)) => {
                    *question = TopicQuestion::send(&self.client, broker, names, TIMEOUT)
                }
                None => {}
            }
            brokers.contains(&broker)
        });
        if self.silent.len() == brokers.len() {
            self.silent.clear();
        }
        late
    }

    fn await_answers(
        &mut self,
        mut open: BTreeMap<i32, TopicQuestion>,
        topics: usize,
    ) -> Result<Counts, Error> {
        let (mut counts, mut failure) = (Counts::new(), Code::OperationTimedOut.into());
        let give_up = Instant::now() + TIMEOUT;
        while counts.len() < topics && !open.is_empty() && Instant::now() < give_up {
            let round_end = Instant::now() + PATIENCE;
            open.retain(|_, question| {
                let wait = round_end.saturating_duration_since(Instant::now());
                let Some(answer) = question.answer(wait) else { return true };
                if let Err(error) = answer.and_then(|topics| raise(&mut counts, topics)) {
                    failure = error;
                }
                false
            });
        }
        self.silent.append(&mut open);
        if counts.len() == topics { Ok(counts) } else { Err(failure) }
    }
}

/// Takes in the topics that a broker has described, and fails if there is one that it has not.
fn raise(counts: &mut Counts, topics: Topics) -> Result<(), Error> {
    let mut result = Ok(());
    for (name, topic) in topics {
        match topic {
            Ok(topic) => {
                let count = counts.entry(name).or_default();
                *count = topic.partitions.max(*count);
            }
            Err(error) => result = Err(error),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::DefaultProducerContext;

    use super::*;

    type Cluster = MockCluster<'static, DefaultProducerContext>;

    fn start(brokers: i32, partitions: i32) -> (Cluster, PartitionCounts) {
        let cluster = MockCluster::new(brokers).unwrap();
        cluster.create_topic("in", partitions, 1).unwrap();
        let brokers = vec![cluster.bootstrap_servers()];
        let connection = Connection { brokers, host_id: "a".into(), ..Connection::default() };
        (cluster, PartitionCounts::new(&connection, &Arc::default()).unwrap())
    }

    fn ask_until(counts: &mut PartitionCounts, is_done: impl Fn(i32, Vec<i32>) -> bool) {
        let give_up = Instant::now() + Duration::from_secs(60);
        loop {
            let count = counts.ask(&["in".into()]).unwrap()["in"];
            if is_done(count, counts.silent.keys().copied().collect()) {
                return;
            }
            assert!(Instant::now() < give_up, "{count}, and silent: {:?}", counts.silent.keys());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[test]
    fn a_silent_broker_is_passed_over_until_it_answers_again() {
        let (cluster, mut counts) = start(2, 3);
        for broker in [1, 2] {
            ask_until(&mut counts, |count, silent| count == 3 && silent.is_empty());
            cluster.broker_down(broker).unwrap();
            ask_until(&mut counts, |count, silent| count == 3 && silent == [broker]);
            cluster.broker_up(broker).unwrap();
        }
    }

    /// Mock brokers cannot disagree, so the late answer comes from another cluster.
    #[test]
    fn a_late_answer_that_tells_of_growth_counts() {
        let ((_lagging, mut counts), (grown, other)) = (start(2, 3), start(1, 4));
        other.client.known_brokers(10 * TIMEOUT).unwrap();
        grown.broker_round_trip_time(1, 2 * PATIENCE).unwrap();
        let question = TopicQuestion::send(&other.client, 1, &["in".into()], 10 * TIMEOUT);
        counts.silent.insert(2, question);
        ask_until(&mut counts, |count, _| count == 4);
    }
}
