//! Calls that no processor makes: a record goes through the sandbox, and nothing is produced.

use std::sync::Arc;

use penstock_core::{Call, CallResult, Outcome, Record, Time, Topic};

use crate::{Gate, LeaseDeadline, Pool};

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
        let call = Call {
            ticket: Default::default(),
            record,
            attempt,
            follows: false,
            failed_canary: false,
        };
        let gate = Arc::new(Gate::new(topic, partition, lease));
        match self.results_of(vec![call], &gate).await.into_values().next()? {
            CallResult::Returned(outcome) => Some(outcome),
            _ => None,
        }
    }
}
