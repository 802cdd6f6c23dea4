//! Working through a run on one instance.

use std::collections::HashMap;
use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use penstock_core::{Call, CallResult, Epoch, Histogram, Pace, Report, Run, Ticket, Verdict};

use crate::abi::Returned;
use crate::call::Attempt;
use crate::{Gate, Pool};

/// After this long the rest of a run goes back, so that an idle core can take it.
const RUN_TIME: Duration = Duration::from_millis(2);
/// Likewise once its outputs cost this much, so that the budget sees them soon.
const RUN_OUTPUT_BYTES: usize = 1 << 20;

impl Pool {
    /// The same as [`work`](Self::work), with every result held until the last.
    pub(crate) async fn results_of(
        self: &Arc<Self>,
        calls: Vec<Call>,
        gate: &Arc<Gate>,
    ) -> HashMap<Ticket, CallResult> {
        let mut results = HashMap::new();
        if !calls.is_empty() {
            let run = Run { epoch: Epoch::default(), calls };
            self.clone().work(run, gate.clone(), |report| results.extend(report.results)).await;
        }
        results
    }

    /// Makes the run's calls in order, and reports each of them exactly once.
    pub async fn work(self: Arc<Self>, run: Run, gate: Arc<Gate>, mut report: impl FnMut(Report)) {
        let _busy = self.ticker.busy();
        let epoch = run.epoch;
        if self.handler.takes_batches {
            let results = Box::pin(self.work_batch(&run.calls, &gate)).await;
            return report(Report { epoch, results, pace: Pace::Waited });
        }
        let mut results = Vec::with_capacity(run.calls.len());
        let mut calls = run.calls.into_iter();
        let mut instance = None;
        let mut pace = Pace::Fast;
        let (mut made, mut output_bytes, mut acked) = (0, 0, true);
        let (mut now, mut durations) = (Instant::now(), Histogram::default());
        let deadline = now + RUN_TIME;
        while let Some(call) = calls.next() {
            if now > deadline || output_bytes > RUN_OUTPUT_BYTES {
                pace = Pace::Cut(made);
            }
            if pace != Pace::Fast || (call.follows && !acked) || !gate.may_start() {
                results.push((call.ticket, CallResult::Withdrawn));
                acked = false;
                continue;
            }
            let hand_back = || {
                pace = Pace::Waited;
                results.extend(calls.by_ref().map(|rest| (rest.ticket, CallResult::Withdrawn)));
                if !results.is_empty() {
                    let results = std::mem::take(&mut results);
                    report(Report { epoch, results, pace: Pace::Waiting(made) });
                }
            };
            let span = self.open_span(&gate, &call);
            let trace = span.as_ref().map(|span| &span.context);
            let attempt = Attempt {
                pool: &self,
                gate: &gate,
                calls: slice::from_ref(&call),
                started: now,
                trace,
            };
            let mut result = match attempt.make(&mut instance, hand_back).await {
                Ok(Returned::One(outcome)) => CallResult::Returned(self.vet(outcome.into())),
                Ok(Returned::Many(_)) => unreachable!("this handler takes no batches"),
                Err(result) => result,
            };
            self.close_span(span, &mut result);
            let started = std::mem::replace(&mut now, Instant::now());
            durations.observe(now - started);
            acked = false;
            if let CallResult::Returned(outcome) = &result {
                acked = outcome.verdict == Verdict::Ack;
                output_bytes += outcome.output_cost();
            }
            made += 1;
            results.push((call.ticket, result));
        }
        if let Some(instance) = instance {
            self.put_idle(instance);
        }
        self.telemetry.call_latency.lock().add(&durations);
        report(Report { epoch, results, pace });
    }
}
