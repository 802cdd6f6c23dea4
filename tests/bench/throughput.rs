//! Draining a backlog: records a second, CPU for each, and peak memory.

use std::time::Duration;

use penstock_tests::{PATIENCE, wait_until};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::contender::{Contender, Job, Kind};
use crate::results::{CPU, RATE, RSS};
use crate::topics::{KEYS, Keys, PARTITIONS};
use crate::{Bench, Size};

const UNIFORM: Keys = Keys::Uniform(KEYS);
const WORKLOADS: [(&str, &str, Keys); 9] = [
    ("empty, uniform", "empty", UNIFORM),
    ("empty, zipf", "empty", Keys::Zipf),
    ("transform, uniform", "transform", UNIFORM),
    ("transform, zipf", "transform", Keys::Zipf),
    ("transform, one key", "transform", Keys::Uniform(1)),
    ("wait, uniform", "wait", UNIFORM),
    ("wait, zipf", "wait", Keys::Zipf),
    ("retry, uniform", "retry", UNIFORM),
    ("retry, zipf", "retry", Keys::Zipf),
];
/// Few enough for the slowest contender on the slowest workload.
const FIRST_RECORDS: usize = 200;
const MOST_DOUBT: f64 = 0.05;

pub struct Drained {
    records: u64,
    took: Duration,
    cpu: Duration,
    peak_rss_mib: f64,
}

impl Bench {
    pub fn throughput(&self) {
        for (name, work, keys) in WORKLOADS.into_iter().filter(|workload| self.wants(workload.0)) {
            let records = if keys == Keys::Uniform(1) { self.records / 2 } else { self.records };
            let topic = self.filled_topic(keys, PARTITIONS, records);
            self.race(name, (&topic, records), work, self.contenders(work == "empty"));
        }
    }

    /// Warms the contenders, and has them take turns at draining the topic, until their ratios are sure.
    pub fn race(
        &self,
        name: &str,
        (topic, records): (&str, usize),
        work: &'static str,
        mut contenders: Vec<Contender>,
    ) {
        let warm = |contender| self.warm(contender, topic, work, records);
        let shares: Vec<f64> = contenders.iter_mut().map(warm).collect();
        let mut order = Vec::from_iter(contenders.iter_mut().zip(shares));
        for run in 0..self.most_runs {
            if run >= self.runs && self.results.doubt(name) <= MOST_DOUBT {
                break;
            }
            for (contender, share) in &mut order {
                let drained = self.drain(contender, topic, work, *share);
                self.results.add(name, contender, &drained.figures());
            }
            // Or one would always pay for what the same other one left the broker to do.
            order.reverse();
        }
    }

    /// Whether a record costs more when there is ten times as much of something.
    pub fn scaling(&self) {
        let (few, many) = (self.records / 10, self.records);
        let mut cases = vec![
            ("scale, baseline", UNIFORM, PARTITIONS, few),
            ("scale, 10 times the backlog", UNIFORM, PARTITIONS, many),
            ("scale, 10 times the keys", Keys::Uniform(10 * KEYS), PARTITIONS, few),
        ];
        if self.size == Size::Full {
            cases.push(("scale, 100 partitions", UNIFORM, 100, many / 2));
            cases.push(("scale, 1,000 partitions", UNIFORM, 1000, many / 2));
        }
        cases.retain(|case| self.wants(case.0) && self.kinds.contains(&Kind::Penstock));
        let mut host = Contender::launch(Kind::Penstock, &self.scenario);
        for _ in 0..self.runs {
            for &(name, keys, partitions, records) in &cases {
                let drained = self.drain(
                    &mut host,
                    &self.filled_topic(keys, partitions, records),
                    "empty",
                    1.0,
                );
                self.results.add(name, &host, &drained.figures());
            }
        }
    }

    /// Warms the contender on ever larger drains, and returns the share of the topic that keeps it
    /// busy for a run's length.
    fn warm(
        &self,
        contender: &mut Contender,
        topic: &str,
        work: &'static str,
        records: usize,
    ) -> f64 {
        let mut share = (FIRST_RECORDS as f64 / records as f64).min(1.0);
        if self.size == Size::Tiny {
            return share;
        }
        let lengths = if self.size == Size::Full { 4 } else { 3 };
        let warm_after =
            if contender.compiles_as_it_runs() { lengths * self.length } else { Duration::ZERO };
        let mut worked = Duration::ZERO;
        loop {
            let took = self.drain(contender, topic, work, share).took;
            worked += took;
            let factor = self.length.div_duration_f64(took);
            if worked >= warm_after && (factor < 1.3 || share == 1.0) {
                return (share * factor).min(1.0);
            }
            share = (share * factor.min(50.0)).min(1.0);
        }
    }

    /// Has the contender handle the last `share` of each partition.
    pub fn drain(
        &self,
        contender: &mut Contender,
        topic: &str,
        work: &'static str,
        share: f64,
    ) -> Drained {
        let (kafka, topic) =
            (&self.scenario.kafka, &contender.topic.clone().unwrap_or(topic.to_owned()));
        let mut job = Job::new(topic, work);
        if work == "transform" {
            job.output = self.empty_topic(PARTITIONS);
        }
        job.url = match work {
            "http" => Some(self.endpoint.clone()),
            "upsert" => Some(crate::database::prepare(&self.scenario)),
            _ => None,
        };
        let ends = self.ends(topic);
        let ranges = || ends.iter().map(|&end| end - (end as f64 * share).ceil() as i64..end);
        let mut starts = TopicPartitionList::new();
        for (partition, range) in (0..).zip(ranges()) {
            starts
                .add_partition_offset(topic, partition, Offset::Offset(range.start))
                .expect("an offset");
        }
        let watcher = kafka.consumer(&job.group);
        wait_until("the start to be committed", || {
            watcher.commit(&starts, CommitMode::Sync).is_ok()
        });

        job.records = ranges().map(|range| (range.end - range.start) as u64).sum();
        contender.start(&job);
        let (began, cpu_before) = (contender.await_first_call(), contender.cpu());
        let drained = Drained {
            took: contender.await_done(job.records, began).saturating_duration_since(began),
            cpu: contender.cpu() - cpu_before,
            peak_rss_mib: contender.peak_rss_mib(),
            records: job.records,
        };
        // The last commit is demanded but not timed, since its wait of up to 500 ms would hide 15%.
        let commits = contender.kind != Kind::BareHyper;
        for (partition, &end) in (0..).zip(&ends).filter(|(_, end)| commits && **end > 0) {
            let mut list = TopicPartitionList::new();
            list.add_partition(topic, partition);
            let committed = || watcher.committed_offsets(list.clone(), PATIENCE).expect("a commit");
            wait_until("the last commit", || {
                committed().elements()[0].offset() == Offset::Offset(end)
            });
        }

        let tally = contender.stop();
        let offset_sum = ranges().flatten().sum::<i64>() as u64;
        assert_eq!(tally.handled, drained.records, "{} on {work}", contender.name);
        assert!(
            tally.offset_sum.is_none_or(|sum| sum == offset_sum),
            "{} on {work}",
            contender.name
        );
        if work == "transform" {
            let mut outputs = self.ends(&job.output).iter().sum::<i64>() as u64;
            // Each transaction's marker takes an offset too.
            if outputs > drained.records {
                outputs = 0;
                kafka.await_transactions(&job.output);
                kafka.scan(&job.output, |_| outputs += 1);
            }
            assert_eq!(outputs, drained.records);
            kafka.delete_topics(&[&job.output]);
        } else if work == "upsert" {
            crate::database::check(&self.scenario, &ends);
        } else if work.starts_with("count") {
            let group = &job.group;
            kafka.delete_topics(&[
                &format!("{group}.state.{topic}"),
                &format!("{group}-counts-changelog"),
            ]);
        }
        drained
    }

    fn ends(&self, topic: &str) -> Vec<i64> {
        self.scenario.kafka.log_ranges(topic).into_iter().map(|(_, end)| end).collect()
    }
}

impl Drained {
    pub fn figures(&self) -> Vec<(&'static str, f64)> {
        let records = self.records as f64;
        vec![
            (RATE, records / self.took.as_secs_f64()),
            (CPU, self.cpu.as_secs_f64() * 1e6 / records),
            (RSS, self.peak_rss_mib),
        ]
    }
}
