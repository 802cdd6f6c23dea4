//! One partition on the broker, and what the handler makes of each of its records.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use penstock_core::{Committed, Failure, FailureKind, Outcome, Output, Record, Verdict};

#[derive(Clone)]
pub struct Log {
    /// `in`, or a private topic. Copies that the run itself makes are judged, but not read again.
    pub topic: &'static str,
    pub items: Arc<[Item]>,
    /// May lie beyond the last record, as it does after a transaction marker.
    pub end: i64,
    pub committed: Option<Committed>,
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
    /// The broker always refuses its last output.
    pub bad_output: bool,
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
    pub fn from(&self, offset: i64) -> &[Item] {
        &self.items[self.items.partition_point(|item| item.record.offset < offset)..]
    }

    pub fn is_committed(&self) -> bool {
        self.committed.as_ref().is_some_and(|commit| commit.offset == self.end)
    }
}

impl Item {
    /// An output names its origin in `partition` and `timestamp_ms`, and its place in `value`.
    pub fn outcome(&self, partition: usize, attempt: u32) -> Outcome {
        let Script { failures, rejects, outputs, bad_output, .. } = self.script;
        let failure = |kind| Failure::new(kind, String::new());
        let (verdict, topic) = if attempt <= failures {
            (
                Verdict::Retry {
                    failure: failure(FailureKind::Retry),
                    after: None,
                    throttled: false,
                },
                "aside",
            )
        } else if rejects {
            (Verdict::Reject(failure(FailureKind::Reject)), "aside")
        } else {
            (Verdict::Ack, "out")
        };
        let output = |index| Output {
            topic: if bad_output && index + 1 == outputs && topic == "out" { "bad" } else { topic }
                .to_owned(),
            partition: Some(partition as i32),
            timestamp_ms: Some(self.record.offset),
            value: Some(vec![index]),
            ..Output::default()
        };
        Outcome { verdict, outputs: (0..outputs).map(output).collect() }
    }
}
