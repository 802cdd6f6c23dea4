//! One core on a virtual clock, for tests that need to say exactly what happens.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use penstock_core::checkpoint::{Checkpoint, DEFAULT_MAX_BYTES};
use penstock_core::*;

use crate::world::START;

pub const SECOND: Duration = Duration::from_secs(1);

pub fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn retry() -> Verdict {
    Verdict::Retry {
        failure: Failure::new(FailureKind::Retry, String::new()),
        after: None,
        throttled: false,
    }
}

pub fn reject() -> Verdict {
    Verdict::Reject(Failure::new(FailureKind::Reject, String::new()))
}

pub fn acked() -> CallResult {
    CallResult::Decided(Verdict::Ack.into())
}

/// One core, with a broker that confirms at once.
pub struct Rig {
    pub core: Processor,
    pub settings: Settings,
    pub now: Time,
    pub epochs: Vec<Epoch>,
    /// By when they return.
    running: BTreeMap<(Time, usize), Report>,
    pub calls: Vec<(Time, Epoch, RunRecord)>,
    pub sent: Vec<Output>,
}

impl Rig {
    pub fn new(partitions: i32, flow: Flow) -> Self {
        Self::with(partitions, flow, Ordering::Key)
    }

    pub fn with(partitions: i32, flow: Flow, ordering: Ordering) -> Self {
        let settings = Settings {
            options: Options {
                ordering,
                max_attempts: 3,
                commit_interval: SECOND,
                drain_timeout: SECOND,
                ..Options::default()
            },
            group: String::new(),
            handler: HandlerDigest::default(),
            batch: None,
            concurrency: 1000,
            workers: 2,
            buffer_bytes: 1 << 28,
            backoff: Backoff { initial: millis(20), max: millis(200) },
            on_failure: OnFailure::DeadLetter { topic: "dead".to_owned() },
            dead_letter_topic: Some("dead".to_owned()),
            lease: LeaseTerms { per_commit: None, refresh: SECOND, ..LeaseTerms::default() },
            flow,
            state: None,
            writers: 0,
        };
        let mut core = Processor::new(settings.clone(), START, 1);
        let epochs =
            (0..partitions).map(|at| open(&mut core, "in", at, Checkpoint::default())).collect();
        Self {
            core,
            settings,
            now: START,
            epochs,
            running: BTreeMap::new(),
            calls: Vec::new(),
            sent: Vec::new(),
        }
    }

    pub fn feed(&mut self, partition: usize, keys: impl IntoIterator<Item = u32>) {
        let epoch = self.epochs[partition];
        let offsets = self.core.position(epoch).unwrap()..;
        let record = |(offset, key): (i64, u32)| {
            Record::new(offset, None, Some(&key.to_be_bytes()), None, &[])
        };
        self.core.handle_records(epoch, offsets.zip(keys).map(record));
    }

    /// `sink` gets each call with the number in flight, and says how long it takes and how it ends.
    /// Returns the calls that started.
    pub fn run(
        &mut self,
        span: Duration,
        mut sink: impl FnMut(&RunRecord, usize) -> (Duration, Verdict),
    ) -> &[(Time, Epoch, RunRecord)] {
        let (end, before) = (self.now + span, self.calls.len());
        while self.now < end {
            self.core.handle_time(self.now);
            while let Some(due) = self.running.first_entry().filter(|due| due.key().0 <= self.now) {
                self.core.handle_report(due.remove());
            }
            self.answer_requests();
            while let Some(Run { epoch, records: calls, .. }) = self.core.poll_run() {
                let (takes, verdict) = sink(&calls[0], self.running.len());
                let results = calls
                    .iter()
                    .map(|call| (call.ticket, CallResult::Decided(verdict.clone().into())))
                    .collect();
                self.running.insert(
                    (self.now + takes, self.calls.len()),
                    Report { epoch, results, pace: Pace::Waited, score: None },
                );
                self.calls.extend(calls.into_iter().map(|call| (self.now, epoch, call)));
            }
            let returns = self.running.first_key_value().map_or(end, |(key, _)| key.0);
            self.now = self
                .core
                .next_timeout()
                .min(returns)
                .min(end)
                .max(self.now + Duration::from_micros(10));
        }
        self.core.handle_time(self.now);
        &self.calls[before..]
    }

    /// Ends the next run at once, if there is one, and returns its calls.
    pub fn run_at_once(
        &mut self,
        pace: Pace,
        result: impl Fn(&RunRecord) -> CallResult,
    ) -> Option<Vec<RunRecord>> {
        self.answer_requests();
        let Run { epoch, records, .. } = self.core.poll_run()?;
        let results = records.iter().map(|call| (call.ticket, result(call))).collect();
        self.core.handle_report(Report { epoch, results, pace, score: None });
        Some(records)
    }

    fn answer_requests(&mut self) {
        while self.core.poll_event().is_some() {}
        while let Some(Produce { id, output, .. }) = self.core.poll_produce() {
            self.sent.push(output.clone());
            self.core.handle_produced(id, Ok(()));
        }
        if let Some(commits) = self.core.poll_commit() {
            self.core.handle_committed(&vec![Ok(()); commits.len()]);
        }
    }

    pub fn acks(&mut self, span: Duration) -> &[(Time, Epoch, RunRecord)] {
        self.run(span, |_, _| (millis(1), Verdict::Ack))
    }

    pub fn reload(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.core.reconfigure(self.settings.clone());
    }
}

pub fn key(call: &RunRecord) -> u32 {
    u32::from_be_bytes(call.record.key().unwrap().try_into().unwrap())
}

#[track_caller]
pub fn assert_near(count: usize, expected: f64, tolerance: f64) {
    assert!(
        (count as f64 - expected).abs() <= expected * tolerance,
        "{count} is not near {expected}"
    );
}

/// Takes a partition from its assignment to an ownership that starts at `checkpoint`.
pub fn open(core: &mut Processor, topic: &str, partition: i32, checkpoint: Checkpoint) -> Epoch {
    let topic = Arc::new(Topic { name: topic.into(), id: TopicId(1, 2) });
    core.handle_topics([(topic.name.clone(), (topic.id, i32::MAX))].into(), |_| true);
    core.poll_subscription(|_| true);
    core.handle_lease(Time::NEVER);
    core.handle_assigned(vec![TopicPartition { topic: topic.name.clone(), partition }]);
    let metadata = checkpoint.encode(DEFAULT_MAX_BYTES).into();
    let committed = Some(Committed { offset: checkpoint.base, metadata });
    let log = LogRange { start: 0, end: i64::MAX };
    let facts = Facts { topic, first_partitions: 1, log, committed, changelog: None };
    loop {
        match core.poll_event().expect("it opens") {
            Event::LookUp(asked) => core.handle_facts(&asked[0], Some(facts.clone())).unwrap(),
            Event::RaiseFence(asked, _) => {
                core.handle_fenced(&asked, Ok(Fenced { fence: 1, ..Fenced::default() }))
            }
            Event::Opened(epoch, ..) => return epoch,
            _ => {}
        }
    }
}
