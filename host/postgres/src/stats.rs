//! What operators are told of a processor's use of its database.

use std::time::{Duration, Instant};

use penstock_core::metrics::{Measurement, MetricKind, Metrics};

use crate::Database;
use crate::error::Cause;

/// Longer than the backoff of a record that waits for a repair, so that its error stays in view.
const BROKEN_FOR: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Stats {
    pub idle: usize,
    pub in_use: usize,
    /// Queries and writes that wait for a connection.
    pub waiting: usize,
    pub queries: u64,
    pub writes: u64,
    pub errors: u64,
    /// For all of them together, with their waits for a connection.
    pub seconds: f64,
    /// Why records wait: for an outage, or for a repair such as a missing table.
    pub trouble: Option<String>,
    /// The latest call for a repair, and when it came.
    broken: Option<(String, Instant)>,
    pub metrics: Metrics,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Query,
    Write,
}

impl Database {
    pub fn stats(&self) -> Stats {
        let [idle, in_use, waiting] = self.pool.as_ref().map_or([0; 3], |pool| pool.usage());
        let mut stats = self.stats.lock().clone();
        let broken = stats.broken.take().filter(|(_, at)| at.elapsed() < BROKEN_FOR);
        Stats { idle, in_use, waiting, trouble: stats.trouble.or(broken.map(|it| it.0)), ..stats }
    }

    /// Why the server cannot be reached.
    pub fn trouble(&self) -> Option<String> {
        self.stats.lock().trouble.clone()
    }

    pub(crate) fn count(
        &self,
        operation: Operation,
        began: Instant,
        failure: Option<(Cause, &str)>,
    ) {
        let (mut stats, seconds) = (self.stats.lock(), began.elapsed().as_secs_f64());
        let (name, count) = match operation {
            Operation::Query => ("query", &mut stats.queries),
            Operation::Write => ("write", &mut stats.writes),
        };
        *count += 1;
        (stats.seconds, stats.errors) =
            (stats.seconds + seconds, stats.errors + u64::from(failure.is_some()));
        let trouble =
            failure.filter(|(cause, _)| *cause == Cause::Outage).map(|(_, text)| text.to_owned());
        if let Some(text) = trouble.as_ref().filter(|_| stats.trouble.is_none()) {
            tracing::warn!("records wait for the database, and spend no attempts: {text}");
        }
        stats.trouble = trouble;
        if let Some((Cause::Setup, text)) = failure {
            let last = stats.broken.replace((text.to_owned(), Instant::now()));
            if last.is_none_or(|(_, at)| at.elapsed() >= BROKEN_FOR) {
                tracing::warn!(
                    "records wait for a repair of the database or of the handler's SQL: {text}"
                );
            }
        }
        let result = match failure.map(|(cause, _)| cause) {
            None => "ok",
            Some(Cause::Data | Cause::Unclear) => "refused",
            Some(Cause::Timeout) => "timeout",
            Some(Cause::Contention) => "contended",
            Some(Cause::Setup) => "broken",
            Some(Cause::Outage) => "outage",
        };
        let operation = (&b"operation"[..], Some(name.as_bytes()));
        for (kind, name, value, labels) in [
            (
                MetricKind::Counter,
                "operations",
                1.0,
                vec![operation, (b"result", Some(result.as_bytes()))],
            ),
            (MetricKind::Histogram, "duration_seconds", seconds, vec![operation]),
        ] {
            let _ = stats
                .metrics
                .record(&Measurement { kind, name, value, bounds: Vec::new(), labels }, usize::MAX);
        }
    }
}
