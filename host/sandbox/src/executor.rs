//! Makes the calls that the core's [`Execution`] asks for, and tells it how each one ended.

use std::collections::VecDeque;
use std::iter::once;
use std::sync::Arc;
use std::time::Instant;

use penstock_core::{ActiveCall, CallResult, Execution, Histogram, Report, Run, Version};

use crate::abi::Returned;
use crate::call::Invocation;
use crate::{Gate, Pool};

/// A processor's handlers.
#[derive(Clone)]
pub struct Pools {
    pub current: Arc<Pool>,
    pub canary: Option<Arc<Pool>>,
}

/// If it is dropped before its last report, as by a panic, it reports the rest as failed.
struct Executor<F: FnMut(Report)> {
    execution: Execution,
    report: F,
}

/// Each of the run's records is reported exactly once, even if the future is never polled.
pub fn execute(
    run: Run,
    pools: Pools,
    gate: Arc<Gate>,
    report: impl FnMut(Report),
) -> impl Future<Output = ()> {
    let mut executor = Executor { execution: Execution::new(run), report };
    async move {
        let _busy = pools.current.ticker.busy();
        loop {
            let pool = match executor.execution.version() {
                Version::Current => &pools.current,
                Version::Canary => pools.canary.as_ref().expect("the core knows of a canary"),
            };
            executor.make_calls(pool, &gate).await;
            if let Some(last) = executor.execution.end_pass() {
                return (executor.report)(last);
            }
        }
    }
}

impl<F: FnMut(Report)> Executor<F> {
    /// On one instance, for as long as that stays good.
    async fn make_calls(&mut self, pool: &Pool, gate: &Gate) {
        let (began, mut durations) = (Instant::now(), Histogram::default());
        let (mut started, mut instance) = (began, None);
        // For the records that have no result yet. They stay open while a batch is split.
        let mut spans = VecDeque::new();
        while let Some(ActiveCall { records, mut on_wait }) =
            self.execution.next_call(gate.may_start(), started - began)
        {
            if pool.telemetry.tracer.is_some() {
                let new = records.iter().skip(spans.len());
                spans.extend(new.map(|record| {
                    pool.telemetry.open_span((&pool.processor, pool.handler.digest), gate, record)
                }));
            }
            // A request can have only one parent, so it gets the first traced record's.
            let trace = spans.iter().take(records.len()).flatten().next().map(|span| &span.context);
            let invocation = Invocation { pool, gate, calls: records, started, trace };
            let report_others = || on_wait.report_others().into_iter().for_each(&mut self.report);
            let results = match invocation.make(&mut instance, report_others).await {
                Ok(Returned::One(outcome)) => {
                    self.execution.call_ended(Ok(once(pool.vet(outcome.into()))))
                }
                Ok(Returned::Many(outcomes)) => {
                    let outcomes = outcomes.into_iter().map(|outcome| pool.vet(outcome.into()));
                    self.execution.call_ended(Ok(outcomes))
                }
                Err(fault) => self.execution.call_ended(Err::<std::iter::Empty<_>, _>(fault)),
            };
            for (_, result) in results {
                pool.telemetry.close_span(spans.pop_front().flatten(), result);
            }
            let now = Instant::now();
            durations.observe(now - std::mem::replace(&mut started, now));
        }
        spans
            .into_iter()
            .for_each(|span| pool.telemetry.close_span(span, &mut CallResult::Withdrawn));
        if let Some(instance) = instance {
            pool.put_idle(instance);
        }
        pool.telemetry.call_latency.lock().add(&durations);
    }
}

impl<F: FnMut(Report)> Drop for Executor<F> {
    fn drop(&mut self) {
        self.execution.abandon().into_iter().for_each(&mut self.report);
    }
}
