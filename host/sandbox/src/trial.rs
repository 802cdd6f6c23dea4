//! Calls that no processor makes: a record goes through the sandbox, and nothing is produced.

use std::sync::Arc;

use penstock_core::{CallResult, Epoch, Outcome, Record, Run, RunRecord, Time, Topic};

use crate::{Gate, LeaseDeadline, Pool, Pools, execute};

impl Pool {
    /// `None` if the host had no memory for the call.
    pub async fn try_record(
        self: &Arc<Self>,
        topic: Arc<Topic>,
        partition: i32,
        record: Record,
        attempt: u32,
    ) -> Option<Outcome> {
        let lease = Arc::new(LeaseDeadline::default());
        lease.set(Time::NEVER);
        let gate = Arc::new(Gate::new(topic, partition, lease));
        let mut call = RunRecord::first(record);
        call.attempt = attempt;
        let is_batch = self.handler.takes_batches;
        let run = Run { epoch: Epoch::default(), records: vec![call], is_batch, canary: None };
        let (pools, mut results) = (Pools { current: self.clone(), canary: None }, Vec::new());
        execute(run, pools, gate, |report| results.extend(report.results)).await;
        match results.pop()? {
            (_, CallResult::Decided(outcome)) => Some(outcome),
            _ => None,
        }
    }
}
