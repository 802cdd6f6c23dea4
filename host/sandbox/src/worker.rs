//! Working through a run on one instance.

use std::slice;
use std::sync::Arc;
use std::time::{Duration, Instant};

use penstock_core::{CallResult, Pace, Report, Run, Verdict};

use crate::abi::Returned;
use crate::call::Attempt;
use crate::{Gate, Pool};

/// After this long the rest of a run goes back, so that an idle core can take it.
const RUN_TIME: Duration = Duration::from_millis(2);
/// Likewise once its outputs cost this much, so that the budget sees them soon.
const RUN_OUTPUT_BYTES: usize = 1 << 20;

impl Pool {
    /// Makes the run's calls in order, and reports each of them exactly once.
    pub async fn work(self: Arc<Self>, run: Run, gate: Arc<Gate>, report: impl Fn(Report)) {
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
        let mut deadline = None;
        while let Some(call) = calls.next() {
            let now = Instant::now();
            if now > *deadline.get_or_insert(now + RUN_TIME) || output_bytes > RUN_OUTPUT_BYTES {
                pace = Pace::Cut(made);
            }
            if pace != Pace::Fast || (call.follows && !acked) || !gate.may_start(now) {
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
            let attempt =
                Attempt { pool: &self, gate: &gate, calls: slice::from_ref(&call), started: now };
            let result = match attempt.make(&mut instance, hand_back).await {
                Ok(Returned::One(outcome)) => CallResult::Returned(self.vet(outcome.into())),
                Ok(Returned::Many(_)) => unreachable!("this handler takes no batches"),
                Err(result) => result,
            };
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
        report(Report { epoch, results, pace });
    }
}
