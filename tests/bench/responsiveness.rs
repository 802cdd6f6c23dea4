//! What matters when there is no backlog: latency, idle cost and start-up.

use std::time::{Duration, Instant};

use penstock_tests::scenario::in_partition;

use crate::contender::{Contender, Job};
use crate::topics::{KEYS, Keys, PARTITIONS, payment, steady};
use crate::{Bench, Size};

const RECORDS_A_SECOND: u32 = 10_000;

impl Bench {
    pub fn latency(&self) {
        if !self.wants("latency") {
            return;
        }
        let (kafka, mut contenders) = (&self.scenario.kafka, self.contenders(true));
        // The first records wait half a second for the producer to connect, and then arrive at once.
        let lead_in = self.length.min(Duration::from_secs(1));
        // The first round only warms.
        for round in usize::from(self.size == Size::Tiny)..=self.runs {
            for contender in &mut contenders {
                let job = Job::new(&self.empty_topic(PARTITIONS), "latency");
                kafka.produce(
                    &job.topic,
                    (0..PARTITIONS).map(|partition| in_partition(partition, payment(0, 0))),
                );
                contender.start(&job);
                contender.await_first_call();
                kafka.produce_with(
                    &job.topic,
                    &[("linger.ms", "1")],
                    steady(RECORDS_A_SECOND, lead_in + self.length),
                );
                let checker = self.scenario.checker();
                penstock_tests::Checker { topic: job.topic, group: job.group, ..checker }
                    .await_commits();
                let mut samples = contender.stop().latencies_us;
                samples.drain(..(lead_in * RECORDS_A_SECOND).as_secs() as usize);
                samples.sort_unstable();
                let percentile = |n: usize| samples[samples.len() * n / 100] as f64 / 1000.0;
                if round > 0 {
                    self.results.add(
                        "latency",
                        contender,
                        &[("p50 ms", percentile(50)), ("p99 ms", percentile(99))],
                    );
                }
            }
        }
    }

    pub fn idle(&self) {
        if !self.wants("idle") {
            return;
        }
        let (topic, mut contenders) =
            (self.filled_topic(Keys::Uniform(KEYS), 100, 1000), self.contenders(true));
        for contender in &mut contenders {
            contender.start(&Job::new(&topic, "empty"));
            contender.await_first_call();
        }
        std::thread::sleep(2 * self.length);
        for _ in 0..self.runs {
            let (start, before) =
                (Instant::now(), contenders.iter().map(Contender::cpu).collect::<Vec<_>>());
            std::thread::sleep(3 * self.length);
            for (contender, before) in contenders.iter().zip(before) {
                let share = (contender.cpu() - before).div_duration_f64(start.elapsed());
                self.results.add(
                    "idle, 100 partitions",
                    contender,
                    &[("% of a core", 100.0 * share)],
                );
            }
        }
    }

    pub fn start_up(&self) {
        if !self.wants("start") {
            return;
        }
        let topic = self.filled_topic(Keys::Uniform(KEYS), PARTITIONS, 1000);
        for _ in 0..self.runs {
            for &kind in &self.kinds {
                let start = Instant::now();
                let mut contender = Contender::launch(kind, &self.scenario);
                contender.start(&Job::new(&topic, "empty"));
                let took = contender.await_first_call() - start;
                self.results.add(
                    "start to first record",
                    &contender,
                    &[("ms", took.as_secs_f64() * 1000.0)],
                );
            }
        }
    }
}
