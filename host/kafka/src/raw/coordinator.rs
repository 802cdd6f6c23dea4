//! Admin requests that only a group's coordinator can answer.
//!
//! They go to every broker, and the others decline. librdkafka could look the coordinator up, but if
//! a request times out while that broker is down, it uses freed memory once the broker is back.

use std::thread;
use std::time::{Duration, Instant};

use super::{Client, Event, sys};
use crate::{Code, Error};

/// Between two rounds in which no broker was the coordinator.
const PAUSE: Duration = Duration::from_millis(200);

impl Client {
    pub(super) fn ask_coordinator<T>(
        &self,
        timeout: Duration,
        send: impl Fn(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
        read: impl Fn(Event) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let deadline = Instant::now() + timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        loop {
            let (brokers, replies) = (self.brokers(left())?, self.reply_queue());
            for &broker in &brokers {
                self.send_request(Some(broker), left(), &replies, &send);
            }
            let mut failure = Error::from(Code::CoordinatorNotAvailable);
            for _ in &brokers {
                match replies.answer(timeout).and_then(&read) {
                    Err(error) if error.code == Code::NotCoordinator => {}
                    Err(error) if !is_verdict(error.code) => failure = error,
                    result => return result,
                }
            }
            if left() < 2 * PAUSE {
                return Err(failure);
            }
            thread::sleep(PAUSE);
        }
    }
}

/// Whether a broker has answered for good. The client's own errors have codes below -1.
fn is_verdict(code: Code) -> bool {
    code as i32 >= -1
        && !matches!(code, Code::CoordinatorNotAvailable | Code::CoordinatorLoadInProgress)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rdkafka::mocking::{MockCluster, MockCoordinator};

    use super::*;
    use crate::{Connection, Group};

    #[test]
    fn a_coordinator_that_returns_after_a_timeout_does_not_crash_the_process() {
        let cluster = MockCluster::new(2).unwrap();
        cluster.coordinator(MockCoordinator::Group("group".into()), 2).unwrap();
        cluster.broker_down(2).unwrap();
        let brokers = vec![cluster.bootstrap_servers()];
        let connection = Connection { brokers, host_id: "a".into(), properties: <_>::default() };
        let group =
            Group::new(&connection, "group", None, &thread::current(), &Arc::default()).unwrap();
        let (client, moment) = (&group.client, Duration::from_millis(200));
        for _ in 0..3 {
            assert!(client.describe_group("group", moment).is_err());
            assert!(client.delete_group("group", moment).is_err());
        }

        cluster.broker_up(2).unwrap();
        cluster.create_topic("in", 1, 1).unwrap();
        client.describe_topics(2, &["in".into()], Duration::from_secs(30)).unwrap();
    }
}
