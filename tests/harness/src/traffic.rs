//! Records at a steady rate, from a thread of their own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use penstock_core::Output;

use crate::scenario::in_partition;
use crate::{Kafka, Scenario, record};

/// Even a test that hangs stops producing in the end.
const LIMIT: Duration = Duration::from_secs(6 * 3600);

pub struct Traffic {
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Scenario {
    /// Records take turns over the input's partitions and 50 keys in each. `script` gets each one's number.
    pub fn traffic(
        &self,
        per_second: u32,
        script: impl Fn(u32) -> String + Send + 'static,
    ) -> Traffic {
        self.traffic_to(&self.topic, per_second, script)
    }

    pub fn traffic_to(
        &self,
        topic: &str,
        per_second: u32,
        script: impl Fn(u32) -> String + Send + 'static,
    ) -> Traffic {
        let partitions = self.kafka.leaders(topic).len() as u32;
        let (brokers, topic) = (self.kafka.brokers.clone(), topic.to_owned());
        let stopped = Arc::new(AtomicBool::new(false));
        let flag = stopped.clone();
        let thread = thread::spawn(move || {
            let start = Instant::now();
            let paced = (0..).map_while(|index: u32| -> Option<Output> {
                let due = Duration::from_secs(index.into()) / per_second;
                thread::sleep(due.saturating_sub(start.elapsed()));
                let next = record(index / partitions % 50, format!("!{}|{index}", script(index)));
                (!flag.load(Relaxed) && due < LIMIT)
                    .then(|| in_partition((index % partitions) as i32, next))
            });
            Kafka::new(&brokers).produce(&topic, paced);
        });
        Traffic { stopped, thread: Some(thread) }
    }
}

/// Returns once all that was sent is confirmed.
impl Drop for Traffic {
    fn drop(&mut self) {
        self.stopped.store(true, Relaxed);
        if let Some(thread) = self.thread.take().filter(|_| !thread::panicking()) {
            thread.join().expect("the traffic was produced");
        }
    }
}
