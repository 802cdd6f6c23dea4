//! What a pool's handler may do, and how far.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::{ByteSize, GIB, MIB};
use parking_lot::Mutex;
use penstock_core::text::printable;
use penstock_core::{Failure, FailureKind, Outcome, Output, Pacer, RunRecord, TaskLimits, Topic};
use penstock_http::{Client, Policy};
use penstock_settings::settings;

use crate::console::{Console, MAX_LINE_BYTES};
use crate::egress::Egress;
use crate::{Gate, Telemetry};

const MAX_OUTPUTS: usize = 10_000;
const MAX_HEADERS: usize = 100_000;
const LOG_BURST_LINES: u32 = 1000;
const LOG_LINE_INTERVAL: Duration = Duration::from_millis(10);

settings! {
    /// The keys of a processor's table that bound a call. A change gives the handler a new pool.
    pub struct Limits {
        /// The longest that one call may take.
        ack_timeout: Duration = Duration::from_secs(300);
        /// The longest that one call may compute.
        cpu_timeout: Duration = Duration::from_secs(5);
        /// For one instance of the handler.
        memory_limit: ByteSize = ByteSize::mib(128), in MIB..=4 * GIB;
    }
}

/// All that a handler gets beyond clocks, randomness and its log.
#[derive(Clone, PartialEq)]
pub struct Grants {
    pub env: Vec<(String, String)>,
    /// Topics that it may produce to. `None` allows any.
    pub outputs: Option<BTreeSet<String>>,
    pub http: Policy,
}

/// Shared by a pool and its instances.
pub struct Terms {
    pub processor: String,
    /// Whether the handler has the turn contract.
    pub takes_turns: bool,
    pub limits: Limits,
    pub grants: Grants,
    pub egress: Arc<Egress>,
    pub telemetry: Arc<Telemetry>,
    log_pacer: Mutex<Pacer>,
}

impl Limits {
    pub(crate) fn for_tasks(self) -> TaskLimits {
        TaskLimits { ack_timeout: self.ack_timeout, cpu_timeout: self.cpu_timeout }
    }
}

impl Terms {
    pub fn new(
        processor: &str,
        takes_turns: bool,
        (limits, grants): (Limits, Grants),
        telemetry: Arc<Telemetry>,
    ) -> wasmtime::Result<Self> {
        let client = Client::new(grants.http.clone())?;
        Ok(Self {
            egress: Arc::new(Egress::new(processor, client, telemetry.clone())),
            processor: processor.to_owned(),
            takes_turns,
            limits,
            grants,
            telemetry,
            log_pacer: Mutex::new(Pacer::new(LOG_BURST_LINES, LOG_LINE_INTERVAL)),
        })
    }

    /// What these records get in place of a call, if none can be made.
    pub fn refusal(&self, calls: &[RunRecord]) -> Option<Outcome> {
        let has_bad_headers = |RunRecord { record, .. }: &RunRecord| {
            // Each header takes several bytes, so only a large record needs counting.
            record.headers_unreadable
                || (record.size() > MAX_HEADERS && record.headers().count() > MAX_HEADERS)
        };
        let bytes: usize = calls.iter().map(|call| call.record.size()).sum();
        if calls.iter().any(has_bad_headers) {
            let reason = "the record's headers are malformed, or more than 100,000";
            Some(Outcome::rejected(FailureKind::BadRecord, reason.to_owned()))
        } else {
            (bytes as u64 >= self.limits.memory_limit.0).then(|| self.memory_failure(bytes).into())
        }
    }

    pub fn memory_failure(&self, bytes: usize) -> Failure {
        let limit = self.limits.memory_limit;
        let reason = format!(
            "the handler needs more than memory_limit ({limit}) for this record of {bytes} bytes"
        );
        Failure::new(FailureKind::MemoryLimit, reason)
    }

    /// Turns an outcome whose outputs can never be produced into a reject, and drops them all.
    pub fn vet(&self, outcome: Outcome) -> Outcome {
        let count = outcome.outputs.len();
        let fault = if count > MAX_OUTPUTS {
            Some(format!("{count} outputs from one call, where the limit is {MAX_OUTPUTS}"))
        } else {
            outcome.outputs.iter().find_map(|output| self.fault_of(output))
        };
        fault.map_or(outcome, |fault| Outcome::rejected(FailureKind::BadOutput, fault))
    }

    fn fault_of(&self, output: &Output) -> Option<String> {
        let topic = || printable(output.topic.as_bytes(), 260);
        let granted = self.grants.outputs.as_ref().map(|topics| topics.contains(&output.topic));
        if granted != Some(true) && !Topic::is_valid_name(&output.topic) {
            Some(format!("\"{}\" is no topic name: use {}", topic(), Topic::NAME_RULE))
        } else if granted == Some(false) {
            let (topic, processor) = (topic(), &self.processor);
            Some(format!(
                "the handler may not produce to {topic}: add \"{topic}\" to `outputs` under [processors.{processor}]"
            ))
        } else if output.partition.is_some_and(|partition| partition < 0) {
            Some(format!("the output to {} has a negative partition", topic()))
        } else if output.timestamp_ms.is_some_and(|millis| millis <= 0) {
            Some(format!("the output to {} has a timestamp that is not positive", topic()))
        } else {
            None
        }
    }

    /// For a crash that no record's failure would show.
    pub fn warn_of_crash(&self, failure: &Failure) {
        if let Some(suppressed) = self.log_pacer.lock().allow(Instant::now()) {
            tracing::warn!(
                processor = self.processor,
                reason = printable(failure.reason().as_bytes(), Failure::MAX_REASON_BYTES),
                suppressed = (suppressed > 0).then_some(suppressed),
                "an instance broke, with no record to blame",
            );
        }
    }

    /// `at` is the record whose code wrote it, if any.
    pub fn log(&self, console: &Console, end: bool, at: Option<(&Gate, i64)>) {
        console.drain(end, |stream, line| {
            let Some(suppressed) = self.log_pacer.lock().allow(Instant::now()) else {
                return;
            };
            tracing::info!(
                target: "handler",
                processor = self.processor,
                topic = at.map(|(gate, _)| &*gate.topic.name),
                partition = at.map(|(gate, _)| gate.partition),
                offset = at.map(|(_, offset)| offset),
                stream,
                suppressed = (suppressed > 0).then_some(suppressed),
                "{}",
                printable(line, MAX_LINE_BYTES),
            );
        });
    }
}
