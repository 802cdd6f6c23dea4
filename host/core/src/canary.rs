//! A canary is a new handler that gets a share of the keys. This picks those keys, and judges it.

use crate::{Ordering, Record};

/// Fewer failures than this prove nothing.
const MIN_FAILURES: u64 = 5;
/// How many standard errors its failure rate must lie above the current handler's.
const MARGIN: f64 = 3.0;

/// Tells a canary from those before it, whose calls may still be running.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct CanaryId(pub(crate) u32);

#[derive(Clone, Debug)]
pub(crate) struct Canary {
    pub id: CanaryId,
    pub percent: u8,
    pub score: Score,
}

/// How a canary has done beside the current handler. A record that both fail counts for neither.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Score {
    pub calls: u64,
    pub failures: u64,
    pub current_calls: u64,
    pub current_failures: u64,
    /// It failed more than the current handler, and gets no further record.
    pub lost: bool,
}

impl Canary {
    /// The same on every host, and for every record that must run in order with this one.
    pub fn picks(&self, record: &Record, partition: i32, ordering: Ordering) -> bool {
        let hash = match record.key() {
            _ if ordering == Ordering::Partition => crc32fast::hash(&partition.to_be_bytes()),
            Some(key) => crc32fast::hash(key),
            None => crc32fast::hash(&record.offset.to_be_bytes()),
        };
        hash % 100 < self.percent.into()
    }
}

impl Score {
    pub(crate) fn add(&mut self, run: Self) {
        self.calls += run.calls;
        self.failures += run.failures;
        self.current_calls += run.current_calls;
        self.current_failures += run.current_failures;
        self.lost |= self.is_worse();
    }

    /// A test of two proportions, so that a downstream which fails both alike does not end it.
    fn is_worse(&self) -> bool {
        let [n, failed, m, current_failed] =
            [self.calls, self.failures, self.current_calls, self.current_failures]
                .map(|count| count as f64);
        let pooled = (failed + current_failed) / (n + m);
        let error = (pooled * (1.0 - pooled) * (1.0 / n + 1.0 / m)).sqrt();
        self.failures >= MIN_FAILURES && failed / n - current_failed / m > MARGIN * error
    }
}
