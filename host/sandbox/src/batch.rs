//! One run as one call, split in halves for as long as a record of it may be to blame.

use std::time::Instant;

use penstock_core::{Call, CallResult, Failure, FailureKind, Outcome, Ticket, Verdict};

use crate::abi::Returned;
use crate::call::Attempt;
use crate::{Gate, Pool};

impl Pool {
    pub(crate) async fn work_batch(
        &self,
        calls: &[Call],
        gate: &Gate,
    ) -> Vec<(Ticket, CallResult)> {
        let mut results: Vec<CallResult> = Vec::with_capacity(calls.len());
        let (mut parts, mut instance) = (vec![calls], None);
        let spans: Vec<_> = calls.iter().map(|call| self.open_span(gate, call)).collect();
        while let Some(part) = parts.pop() {
            let started = Instant::now();
            if !gate.may_start() || (part[0].follows && !results.iter().all(is_ack)) {
                break;
            }
            // A request can have only one parent, so it gets the first traced record's.
            let trace = spans[results.len()..][..part.len()]
                .iter()
                .flatten()
                .next()
                .map(|span| &span.context);
            let made = Attempt { pool: self, gate, calls: part, started, trace }
                .make(&mut instance, || {})
                .await;
            self.telemetry.call_latency.lock().observe(started.elapsed());
            match made {
                Ok(Returned::One(_)) => unreachable!("this handler takes batches"),
                Ok(Returned::Many(outcomes)) if outcomes.len() == part.len() => {
                    results.extend(
                        outcomes
                            .into_iter()
                            .map(|outcome| CallResult::Returned(self.vet(outcome.into()))),
                    );
                }
                Ok(Returned::Many(outcomes)) => {
                    let reason = format!(
                        "the handler gave {} outcomes for {} records",
                        outcomes.len(),
                        part.len()
                    );
                    let failed = match part {
                        [_] => CallResult::Returned(Outcome::failed(FailureKind::BadBatch, reason)),
                        _ => CallResult::Inconclusive(Failure::new(FailureKind::BadBatch, reason)),
                    };
                    results.resize(results.len() + part.len(), failed);
                }
                Err(CallResult::Returned(outcome)) if part.len() > 1 => match outcome.verdict {
                    // Here each half would wait out the timeout in turn. The core calls them side by side.
                    Verdict::Retry { failure, .. } if failure.kind == FailureKind::AckTimeout => {
                        results
                            .resize(results.len() + part.len(), CallResult::Inconclusive(failure));
                    }
                    _ => {
                        let (first, second) = part.split_at(part.len() / 2);
                        parts.extend([second, first]);
                    }
                },
                Err(result) => results.resize(results.len() + part.len(), result),
            }
        }
        if let Some(instance) = instance {
            self.put_idle(instance);
        }
        results.resize(calls.len(), CallResult::Withdrawn);
        spans
            .into_iter()
            .zip(&mut results)
            .for_each(|(span, result)| self.close_span(span, result));
        calls.iter().map(|call| call.ticket).zip(results).collect()
    }
}

pub(crate) fn is_ack(result: &CallResult) -> bool {
    matches!(result, CallResult::Returned(Outcome { verdict: Verdict::Ack, .. }))
}
