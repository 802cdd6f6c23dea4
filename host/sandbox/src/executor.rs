//! Takes runs to the pools of the handlers that they are for, and reports their results.

use std::collections::VecDeque;
use std::iter::repeat_n;
use std::sync::Arc;

use penstock_core::{
    CallFault, CallResult, Execution, Report, Run, Time, Version, Wait, Waiting, Work,
};
use tokio::runtime::Handle;

use crate::queries::{Caller, Outage};
use crate::trace::{Context, OpenSpan};
use crate::{Gate, Pool};

/// Where reports go.
pub trait Reports: Send + Sync {
    fn send(&self, report: Report);
    /// Follows one or more reports. Waking a reader for each would cost more than a call.
    fn flush(&self);
}

/// A processor's handlers, and the threads that call them.
// Aligned for the same reason as a gate.
#[repr(align(64))]
pub struct Executor {
    pub current: Arc<Pool>,
    pub canary: Option<Arc<Pool>>,
    pub reports: Arc<dyn Reports>,
    pub runtime: Handle,
}

/// A run on its way through the sandbox. If it is dropped before its last report, as by a panic, it
/// reports the rest as failed.
pub(crate) struct Job {
    pub execution: Execution,
    pub gate: Arc<Gate>,
    pub executor: Arc<Executor>,
    /// For the records that have no result yet. They stay open while a batch is split.
    spans: VecDeque<Option<Box<OpenSpan>>>,
    /// Made by the call under way, denied ones included.
    pub requests: u32,
    /// Likewise its queries, with what they have found.
    queries: Option<(u32, Outage)>,
}

/// A job is large, and moves between queues.
pub(crate) type JobBox = Box<Job>;

impl Executor {
    /// Each record of each run is reported exactly once.
    pub fn start(self: &Arc<Self>, runs: impl Iterator<Item = (Run, Arc<Gate>)>) {
        let job = |(run, gate)| {
            let (execution, executor) = (Execution::new(run), self.clone());
            Box::new(Job {
                execution,
                gate,
                executor,
                spans: VecDeque::new(),
                requests: 0,
                queries: None,
            })
        };
        match self.canary {
            None => self.current.submit(runs.map(job).collect(), false),
            Some(_) => runs.map(job).for_each(|job| drop(job.go_on())),
        }
    }
}

impl Job {
    pub fn pool(&self) -> &Arc<Pool> {
        match self.execution.version() {
            Version::Current => &self.executor.current,
            Version::Canary => self.executor.canary.as_ref().expect("the core knows of a canary"),
        }
    }

    /// A request can have only one parent, so it gets the first traced record's.
    pub fn trace(&self) -> Option<&Context> {
        let mut spans = self.spans.iter().take(self.execution.call().len()).flatten();
        spans.next().map(|span| &span.context)
    }

    /// For a further query of the call under way.
    pub fn next_query(&mut self) -> Caller {
        let (count, outage) = self.queries.get_or_insert_default();
        *count += 1;
        let (count, outage) = (*count, outage.clone());
        Caller { count, outage, trace: self.trace().cloned() }
    }

    pub fn has_asked(&self) -> bool {
        self.requests > 0 || self.queries.is_some()
    }

    /// Sends the run to the handler whose turn it is. If it is over, this sends its last report, and
    /// returns it for the caller to flush.
    pub fn go_on(mut self: Box<Self>) -> Option<Box<Self>> {
        while !self.execution.has_more() {
            for span in std::mem::take(&mut self.spans) {
                self.pool().telemetry.close_span(span, &mut CallResult::Withdrawn);
            }
            if let Some(last) = self.execution.end_pass() {
                self.report(last);
                return Some(self);
            }
        }
        self.pool().clone().submit(vec![self], false);
        None
    }
}

impl Work for JobBox {
    fn execution(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn may_start(&self, now: Time) -> bool {
        self.gate.may_start(now)
    }

    fn is_interrupted(&self, now: Time) -> bool {
        self.gate.is_interrupted(now)
    }

    fn call_started(&mut self) {
        (self.requests, self.queries) = (0, None);
        let pool = self.pool();
        if pool.telemetry.tracer.is_some() {
            let of = (&*pool.terms.processor, pool.handler.digest);
            let new = self.execution.call().iter().skip(self.spans.len());
            let new: Vec<_> =
                new.map(|call| pool.telemetry.open_span(of, &self.gate, call)).collect();
            self.spans.extend(new);
        }
    }

    fn end_call(&mut self, end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>) {
        let Job { execution, spans, executor, queries, .. } = &mut **self;
        // Its query may be one of those that get no answer.
        let unanswered = || {
            let is_late =
                matches!(&end, Err(CallFault::Failed(outcome)) if outcome.verdict.is_late());
            let database = executor.current.terms.grants.database.as_ref().filter(|_| is_late)?;
            Some(Wait::for_outage(Waiting::Database, database.trouble()?))
        };
        let results =
            match queries.as_ref().and_then(|(_, outage)| outage.lock().take().or_else(unanswered))
            {
                Some(wait) => execution
                    .call_ended(Ok(repeat_n(CallResult::Waits(wait), execution.call().len()))),
                None => execution.call_ended(end),
            };
        for (_, result) in results {
            if let Some(span) = spans.pop_front() {
                executor.current.telemetry.close_span(span, result);
            }
        }
    }

    fn report(&mut self, report: Report) {
        self.executor.reports.send(report);
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(report) = self.execution.abandon() {
            self.executor.reports.send(report);
            self.executor.reports.flush();
        }
    }
}
