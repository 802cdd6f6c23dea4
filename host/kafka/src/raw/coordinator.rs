//! Admin requests that only a group's coordinator can answer.
//!
//! Each request goes to every broker, and all but the coordinator decline it. librdkafka could look
//! the coordinator up itself. But if such a request times out while the coordinator is down,
//! librdkafka uses freed memory once that broker is back.

use std::time::{Duration, Instant};

use super::{Client, Event, sys};
use crate::{Code, Error};

/// With no final answer after this long, every broker is asked again. Late answers still count.
const ROUND: Duration = Duration::from_millis(500);

impl Client {
    pub(super) fn ask_coordinator<T>(
        &self,
        timeout: Duration,
        send: impl Fn(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
        read: impl Fn(Event) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let deadline = Instant::now() + timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut brokers = self.known_brokers(timeout)?;
        let (replies, mut failure) = (self.reply_queue(), Code::CoordinatorNotAvailable.into());
        while !left().is_zero() {
            for &broker in &brokers {
                self.send_request(Some(broker), left(), &replies, &send);
            }
            let round_end = deadline.min(Instant::now() + ROUND);
            while let Some(wait) = round_end.checked_duration_since(Instant::now()) {
                match replies.answer(wait).and_then(&read) {
                    Err(Error { code: Code::NotCoordinator | Code::OperationTimedOut, .. }) => {}
                    Err(error) if !is_final(error.code) => failure = error,
                    result => return result,
                }
            }
            brokers = self.brokers(ROUND.min(left() / 2)).unwrap_or(brokers);
        }
        Err(failure)
    }
}

/// Whether this error is final, so that asking again cannot help. Errors that arise in the client
/// and not on a broker have codes below -1.
fn is_final(code: Code) -> bool {
    match code {
        Code::CoordinatorNotAvailable | Code::CoordinatorLoadInProgress => false,
        // The group is not a consumer group.
        Code::InvalidArgument => true,
        _ => code as i32 >= -1,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::thread;

    use rdkafka::mocking::{MockCluster, MockCoordinator};

    use super::*;
    use crate::{Connection, Group};

    #[test]
    fn a_coordinator_that_returns_after_a_timeout_does_not_crash_the_process() {
        let cluster = MockCluster::new(2).unwrap();
        cluster.coordinator(MockCoordinator::Group("group".into()), 2).unwrap();
        cluster.broker_down(2).unwrap();
        let brokers = vec![cluster.bootstrap_servers()];
        let connection = Connection { brokers, host_id: "a".into(), ..Connection::default() };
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
