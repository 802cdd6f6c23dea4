//! Load for a host: records at a steady rate from a thread of their own, and loads that take memory.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use penstock_core::Output;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::checker::Contents;
use crate::scenario::in_partition;
use crate::web::{Reply, Server};
use crate::{Kafka, Scenario, record, sleep_ms};

/// Even a test that hangs stops producing in the end.
const LIMIT: Duration = Duration::from_secs(6 * 3600);

pub struct Traffic {
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<Contents>>,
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
        self.start_traffic(topic, per_second, script, false)
    }

    /// Like [`traffic`](Self::traffic), but a failed producer is replaced, as an unclean election
    /// demands. What it had not delivered is dropped.
    pub fn lossy_traffic(
        &self,
        per_second: u32,
        script: impl Fn(u32) -> String + Send + 'static,
    ) -> Traffic {
        self.start_traffic(&self.topic, per_second, script, true)
    }

    fn start_traffic(
        &self,
        topic: &str,
        per_second: u32,
        script: impl Fn(u32) -> String + Send + 'static,
        lossy: bool,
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
            let (kafka, mut sent) = (Kafka::new(&brokers), Contents::new());
            let mut noted = paced.fuse().inspect(|next| {
                let (key, value) = (next.key.as_deref(), next.value.as_deref());
                let fingerprint = ::script::fingerprint(key, value, std::iter::empty());
                sent.extend(next.partition.map(|partition| (partition, fingerprint)));
            });
            while let Err(error) = kafka.try_produce(&topic, &[], &mut noted) {
                assert!(lossy, "unconfirmed records: {error}");
                eprintln!("the traffic's producer starts anew: {error}");
                sleep_ms(100);
            }
            sent
        });
        Traffic { stopped, thread: Some(thread) }
    }
}

impl Traffic {
    /// Stops, and returns all that was sent, whether or not it arrived.
    pub fn finish(mut self) -> Contents {
        self.stopped.store(true, Relaxed);
        self.thread.take().expect("a thread").join().expect("the traffic was produced")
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

/// Records of 100 KB that zstd packs to a few dozen bytes each, in turn over the input's partitions.
pub fn packed_backlog(s: &Scenario, records: usize) {
    // The producer holds them unpacked.
    const AT_ONCE: usize = 2000;
    let partitions = s.kafka.leaders(&s.topic).len();
    let large =
        |key: usize| in_partition((key % partitions) as i32, record(key, vec![b'x'; 100_000]));
    let properties = [("compression.codec", "zstd"), ("linger.ms", "100")];
    for first in (0..records).step_by(AT_ONCE) {
        let keys = first..records.min(first + AT_ONCE);
        s.kafka.produce_with(&s.topic, &properties, keys.map(large));
    }
}

/// Answers with the first 192 KiB of a megabyte, and keeps the connection open.
pub fn large_responses() -> Server {
    // It takes a descriptor for each of thousands of connections.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).expect("our own limit");
    let body = "x".repeat(192 << 10);
    let start: &'static str =
        format!("HTTP/1.1 200 X\r\ncontent-length: 1000000\r\n\r\n{body}").leak();
    Server::start(move |_| Reply::Stall(start))
}
