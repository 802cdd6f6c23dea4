//! One partition on the broker, and what the handler makes of each of its records.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use penstock_core::{Committed, Failure, FailureKind, LogRange, Outcome, Output, Record, Verdict};

#[derive(Clone)]
pub struct Log {
    /// `in`, or a private topic. Copies that the run itself makes are judged, but not read again.
    pub topic: &'static str,
    pub items: Arc<[Item]>,
    /// May lie beyond the last record, as it does after a transaction marker.
    pub end: i64,
    pub committed: Option<Committed>,
    /// How often it has been cut back. A record's timestamp is what this was when it was written.
    pub cuts: i64,
    /// A lone broker before Kafka 4 keeps its leader epoch through a crash.
    pub keeps_epoch: bool,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub record: Record,
    pub script: Script,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Script {
    pub takes: Duration,
    /// It asks for a retry until this many attempts have failed.
    pub failures: u32,
    pub rejects: bool,
    pub outputs: u8,
    pub output_bytes: usize,
    /// The broker always refuses its last output.
    pub bad_output: bool,
    /// The first version of the handler sends its output to a topic that does not exist.
    pub misdirected: bool,
    /// What the database makes of its statement.
    pub sql_trouble: &'static str,
}

/// Only what can change, since the model check formats every state.
impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let commit = self
            .committed
            .as_ref()
            .map(|commit| (commit.offset, String::from_utf8_lossy(&commit.metadata)));
        write!(f, "{commit:?}")
    }
}

impl Log {
    pub fn new(topic: &'static str, items: Arc<[Item]>, end: i64) -> Self {
        Self { topic, items, end, committed: None, cuts: 0, keeps_epoch: false }
    }

    pub fn from(&self, offset: i64) -> &[Item] {
        &self.items[self.items.partition_point(|item| item.record.offset < offset)..]
    }

    /// `None` if the record with this offset and timestamp has been cut off.
    pub fn find(&self, offset: i64, timestamp_ms: Option<i64>) -> Option<&Item> {
        let is_it = |item: &&Item| {
            (item.record.offset, item.record.timestamp_ms()) == (offset, timestamp_ms)
        };
        self.from(offset).first().filter(is_it)
    }

    pub fn range(&self) -> LogRange {
        LogRange { start: 0, end: self.end }
    }

    pub fn is_committed(&self) -> bool {
        self.committed.as_ref().is_some_and(|commit| commit.offset == self.end)
    }

    /// Loses the offsets from `at` on, and has `new` records written there, which are like old ones.
    pub fn cut(&mut self, at: i64, new: usize) {
        self.cuts += 1;
        let rewrite = |(offset, Item { record, script }): (i64, &Item)| {
            let mut new = Record::new(offset, Some(self.cuts), record.key(), record.value(), &[]);
            new.leader_epoch = if self.keeps_epoch { 0 } else { self.cuts as i32 };
            new.origin = record.origin.as_deref().map(|origin| {
                penstock_core::Origin { offset, timestamp_ms: Some(self.cuts), ..origin.clone() }
                    .into()
            });
            Item { record: new, script: *script }
        };
        let kept = self.items.iter().take_while(|item| item.record.offset < at).cloned();
        let written: Vec<Item> =
            (at..).zip(self.items.iter().cycle().take(new)).map(rewrite).collect();
        self.end = at + written.len() as i64;
        self.items = kept.chain(written).collect();
    }
}

impl Item {
    pub fn outcome(&self, partition: usize, attempt: u32) -> Outcome {
        let Script { failures, rejects, outputs, bad_output, .. } = self.script;
        let (verdict, topic) = if attempt <= failures {
            (Outcome::failed(FailureKind::Retry, String::new()).verdict, "aside")
        } else if rejects {
            (Verdict::Reject(Failure::new(FailureKind::Reject, String::new())), "aside")
        } else {
            (Verdict::Ack, "out")
        };
        let output = |index| {
            let is_bad = bad_output && index + 1 == outputs && topic == "out";
            let mut output = self.output(if is_bad { "bad" } else { topic }, partition, index);
            if topic == "aside" {
                output.add_header("attempt", attempt);
            }
            output
        };
        Outcome { outputs: (0..outputs).map(output).collect(), ..verdict.into() }
    }

    /// An output names its record in `partition`, `timestamp_ms` and `key`, and its place in `value`.
    pub fn output(&self, topic: &str, partition: usize, index: u8) -> Output {
        Output {
            topic: topic.to_owned(),
            partition: Some(partition as i32),
            timestamp_ms: Some(self.record.offset),
            key: self.record.timestamp_ms().map(|cuts| vec![cuts as u8]),
            value: Some(vec![index; 1 + self.script.output_bytes]),
            ..Output::default()
        }
    }
}
