//! Asks every broker how many partitions a topic has.
//!
//! Brokers learn of new partitions at different times, and one that is cut off from the controller
//! never does. A producer may have heard from any of them, so the highest count is the one to go by.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::lookup::TIMEOUT;
use crate::raw::{Client, TopicQuestion};
use crate::{Code, Error};

/// How long a transaction waits for the other brokers, if one has answered.
const PATIENCE: Duration = Duration::from_millis(250);
/// The list of brokers is asked for again when it is this old.
const LIST_LIFETIME: Duration = Duration::from_secs(30);

pub struct PartitionCounts {
    client: Arc<Client>,
    /// Brokers that missed a question, each with its latest. None is waited for until it has
    /// answered that, so a dead broker delays one transaction and not all.
    silent: BTreeMap<i32, TopicQuestion>,
    listed_at: Instant,
}

impl PartitionCounts {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, silent: BTreeMap::new(), listed_at: Instant::now() }
    }

    /// Gives a count for each of the names, or fails.
    pub fn ask(&mut self, names: &[String]) -> Result<BTreeMap<String, i32>, Error> {
        let mut open = self.send_questions(names)?;
        let (mut counts, mut failure) = (BTreeMap::new(), Code::OperationTimedOut.into());
        let give_up = Instant::now() + TIMEOUT;
        while counts.len() < names.len() && !open.is_empty() && Instant::now() < give_up {
            let round_end = Instant::now() + PATIENCE;
            open.retain(|_, question| {
                match question.answer(round_end.saturating_duration_since(Instant::now())) {
                    None => return true,
                    Some(Err(error)) => failure = error,
                    Some(Ok(topics)) => {
                        for (name, topic) in topics {
                            match topic {
                                Ok(topic) => {
                                    let count = counts.entry(name).or_insert(0);
                                    *count = topic.partitions.max(*count);
                                }
                                Err(error) => failure = error,
                            }
                        }
                    }
                }
                false
            });
        }
        self.silent.append(&mut open);
        if counts.len() == names.len() { Ok(counts) } else { Err(failure) }
    }

    /// Returns the questions that are worth waiting for.
    fn send_questions(&mut self, names: &[String]) -> Result<BTreeMap<i32, TopicQuestion>, Error> {
        if self.listed_at.elapsed() > LIST_LIFETIME {
            self.listed_at = Instant::now();
            // If this fails, the old list stands.
            let _ = self.client.brokers(PATIENCE);
        }
        let brokers = self.client.known_brokers(TIMEOUT)?;
        let ask = |broker| TopicQuestion::send(&self.client, broker, names, TIMEOUT);
        self.silent.retain(|broker, question| {
            let answer = question.answer(Duration::ZERO);
            if let Some(Err(_)) = answer {
                *question = ask(*broker);
            }
            brokers.contains(broker) && !matches!(answer, Some(Ok(_)))
        });
        if self.silent.len() == brokers.len() {
            self.silent.clear();
        }
        let answering = brokers.iter().filter(|broker| !self.silent.contains_key(broker));
        Ok(answering.map(|&broker| (broker, ask(broker))).collect())
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;

    use super::*;
    use crate::{Connection, Group};

    #[test]
    fn a_silent_broker_is_passed_over_until_it_answers_again() {
        let cluster = MockCluster::new(2).unwrap();
        cluster.create_topic("in", 3, 1).unwrap();
        let brokers = vec![cluster.bootstrap_servers()];
        let connection = Connection { brokers, host_id: "a".into(), properties: <_>::default() };
        let waker = std::thread::current();
        let group = Group::new(&connection, "group", None, &waker, &Arc::default()).unwrap();
        let mut counts = PartitionCounts::new(group.client.clone());
        let mut await_silent = |brokers: &[i32]| {
            let give_up = Instant::now() + Duration::from_secs(60);
            loop {
                assert_eq!(counts.ask(&["in".into()]).unwrap()["in"], 3);
                if counts.silent.keys().eq(brokers) {
                    return;
                }
                assert!(Instant::now() < give_up, "silent: {:?}", counts.silent.keys());
                std::thread::sleep(Duration::from_millis(20));
            }
        };
        await_silent(&[]);
        for broker in [1, 2] {
            cluster.broker_down(broker).unwrap();
            await_silent(&[broker]);
            cluster.broker_up(broker).unwrap();
            await_silent(&[]);
        }
    }
}
