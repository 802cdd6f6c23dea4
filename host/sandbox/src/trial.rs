//! Calls that no processor makes: a record goes through the sandbox, and nothing is produced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use penstock_core::{CallResult, Epoch, Outcome, Report, Run, RunRecord, Time, Topic, Waiting};
use penstock_http::StandIn;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::{Executor, Gate, LeaseDeadline, Pool, Reports};

const SCHEMA_PATIENCE: Duration = Duration::from_secs(12);

impl Reports for mpsc::UnboundedSender<Report> {
    fn send(&self, report: Report) {
        let _ = mpsc::UnboundedSender::send(self, report);
    }

    fn flush(&self) {}
}

impl Pool {
    /// The error says why there is no outcome. This waits a while for a schema.
    pub async fn try_record(
        self: &Arc<Self>,
        topic: Arc<Topic>,
        partition: i32,
        mut record: RunRecord,
    ) -> Result<Outcome, String> {
        let began = Instant::now();
        loop {
            match self.try_batch(topic.clone(), partition, vec![record.clone()]).await.pop() {
                Some(CallResult::Decided(outcome)) => return Ok(outcome),
                Some(CallResult::Waits(wait))
                    if wait.on == Waiting::Schema && began.elapsed() < SCHEMA_PATIENCE =>
                {
                    record.awaited = Some(wait)
                }
                Some(CallResult::Waits(wait)) => return Err(wait.reason.clone()),
                _ => return Err("`host.guest_memory` has no room for the call".to_owned()),
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Gives the results in order. As in production, a batch that traps is split.
    pub async fn try_batch(
        self: &Arc<Self>,
        topic: Arc<Topic>,
        partition: i32,
        records: Vec<RunRecord>,
    ) -> Vec<CallResult> {
        let lease = Arc::new(LeaseDeadline::default());
        lease.set(Time::NEVER);
        let gate = Arc::new(Gate::new(topic, partition, lease));

        let is_batch = self.handler.takes_batches;
        let run = Run { epoch: Epoch::default(), records, is_batch, canary: None };
        let ((sender, mut reports), mut results) = (mpsc::unbounded_channel(), Vec::new());
        let (current, runtime) = (self.clone(), Handle::current());
        Arc::new(Executor { current, canary: None, reports: Arc::new(sender), runtime })
            .start(std::iter::once((run, gate)));
        // The channel closes once the instance is idle again, so the next trial finds it.
        while let Some(report) = reports.recv().await {
            results.extend(report.results);
        }
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// While there is a stand-in, no request leaves the process.
    pub fn set_http_stand_in(&self, stand_in: Option<StandIn>) {
        *self.terms.egress.stand_in.lock() = stand_in;
    }
}
