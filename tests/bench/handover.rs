//! A second member joins a loaded one: how long partitions pause, and how many records repeat.

use std::collections::{BTreeMap, BTreeSet};

use penstock_tests::Checker;

use crate::Bench;
use crate::contender::{Contender, Job};
use crate::topics::PARTITIONS;

const RECORDS_A_SECOND: u32 = 2000;

impl Bench {
    pub fn hand_over(&self) {
        if !self.wants("hand-over") {
            return;
        }
        let mut pairs: Vec<_> =
            self.contenders(false).into_iter().zip(self.contenders(false)).collect();
        for _ in 0..self.runs {
            for (first, second) in &mut pairs {
                let figures = self.join(first, second);
                self.results.add("hand-over", first, &figures);
            }
        }
    }

    fn join(&self, first: &mut Contender, second: &mut Contender) -> [(&'static str, f64); 3] {
        let (kafka, topic) = (&self.scenario.kafka, self.empty_topic(PARTITIONS));
        let job = Job::new(&topic, "trace");
        let jobs = [(); 2].map(|()| Job { output: self.empty_topic(1), ..job.clone() });
        first.start(&jobs[0]);
        let traffic = self.scenario.traffic_to(&topic, RECORDS_A_SECOND, |_| String::new());
        first.await_first_call();
        std::thread::sleep(self.length / 2);
        let joined_us = script::now_us();
        second.start(&jobs[1]);
        second.await_first_call();
        std::thread::sleep(self.length / 3);
        drop(traffic);
        Checker { topic: topic.clone(), group: job.group, ..self.scenario.checker() }
            .await_commits();
        second.stop();
        first.stop();

        let (mut starts, mut seen, mut moved) =
            (BTreeMap::<u64, Vec<u64>>::new(), BTreeSet::new(), BTreeSet::new());
        let mut repeats = 0;
        for (member, job) in jobs.iter().enumerate() {
            kafka.scan(&job.output, |trace| {
                let line = String::from_utf8(trace.value.expect("a value")).expect("text");
                let numbers: Vec<u64> =
                    line.split(' ').map(|word| word.parse().expect("a number")).collect();
                let &[partition, offset, started_us] = numbers.as_slice() else { panic!("{line}") };
                repeats += u32::from(!seen.insert((partition, offset)));
                moved.extend((member == 1).then_some(partition));
                starts.entry(partition).or_default().push(started_us.max(joined_us));
            });
        }
        let produced: i64 = kafka.log_ranges(&topic).iter().map(|range| range.1).sum();
        assert_eq!(seen.len() as i64, produced, "{} lost records", first.name);
        starts.values_mut().for_each(|times| times.sort_unstable());
        let longest_pause = |of_moved: bool| {
            let partitions =
                starts.iter().filter(|(partition, _)| moved.contains(*partition) == of_moved);
            let gaps =
                partitions.flat_map(|(_, times)| times.windows(2).map(|pair| pair[1] - pair[0]));
            gaps.max().unwrap_or(0) as f64 / 1000.0
        };
        [
            ("kept pause ms", longest_pause(false)),
            ("moved pause ms", longest_pause(true)),
            ("repeats", repeats.into()),
        ]
    }
}
