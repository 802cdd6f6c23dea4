//! A share of the keys on a new handler. Only its acks count: any other record goes straight to the
//! current handler, so the canary spends no attempt. So does one whose outputs cannot be written.

use std::sync::Arc;

use parking_lot::Mutex;
use penstock_core::{Call, CallResult, Ordering, Pace, Report, Run};

use crate::batch::is_ack;
use crate::{Gate, Pool};

/// Fewer failures than this prove nothing.
const MIN_FAILURES: u64 = 5;
/// How many standard errors its failure rate must lie above the current handler's.
const MARGIN: f64 = 3.0;

pub struct Canary {
    pub pool: Arc<Pool>,
    pub percent: u8,
    ordering: Ordering,
    score: Mutex<Score>,
}

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub calls: u64,
    pub failures: u64,
    pub current_calls: u64,
    pub current_failures: u64,
    /// It failed more than the current handler, and gets no further record.
    pub lost: bool,
}

impl Score {
    /// A test of two proportions, so that a downstream which fails both alike does not end it.
    fn is_worse(&self) -> bool {
        let [n, failed, m, current_failed] =
            [self.calls, self.failures, self.current_calls, self.current_failures]
                .map(|count| count as f64);
        let pooled = (failed + current_failed) / (n + m);
        let error = (pooled * (1.0 - pooled) * (1.0 / n + 1.0 / m)).sqrt();
        self.failures >= MIN_FAILURES && failed / n - current_failed / m > MARGIN * error
    }
}

impl Canary {
    pub fn new(pool: Arc<Pool>, percent: u8, ordering: Ordering) -> Self {
        Self { pool, percent, ordering, score: Mutex::default() }
    }

    pub fn score(&self) -> Score {
        *self.score.lock()
    }

    /// Stands in for [`Pool::work`]. Its pace keeps runs short, since no call is handed back.
    pub async fn work(
        self: Arc<Self>,
        current: Arc<Pool>,
        run: Run,
        gate: Arc<Gate>,
        mut report: impl FnMut(Report),
    ) {
        let lost = self.score().lost;
        let is_picked = |call: &Call| !lost && !call.failed_canary && self.picks(call, &gate);
        // A record that follows one which the canary does not get must wait for that one's ack.
        let (mut picked, mut follows_picked) = (Vec::new(), false);
        for call in &run.calls {
            follows_picked = is_picked(call) && (follows_picked || !call.follows);
            picked.extend(follows_picked.then(|| call.clone()));
        }
        let mut results = self.pool.results_of(picked, &gate).await;
        let (mut rest, mut tried, mut failed, mut acked) = (Vec::new(), 0, Vec::new(), true);
        let mut after_canary = false;
        for call in &run.calls {
            let Some(result) = results.get_mut(&call.ticket) else {
                // It goes back if it follows one of the canary's, which may not have been acked.
                after_canary &= call.follows;
                if after_canary {
                    results.insert(call.ticket, CallResult::Withdrawn);
                } else {
                    failed.extend(call.failed_canary.then_some(call.ticket));
                    rest.push(call.clone());
                }
                continue;
            };
            if call.follows && !acked {
                *result = CallResult::Withdrawn;
            }
            (acked, after_canary) = (is_ack(result), true);
            match std::mem::replace(result, CallResult::Withdrawn) {
                CallResult::Returned(outcome) if acked => {
                    (tried, *result) = (tried + 1, CallResult::FromCanary(outcome));
                }
                CallResult::Returned(_) | CallResult::Inconclusive(_) => {
                    tried += 1;
                    failed.push(call.ticket);
                    rest.push(Call { follows: false, ..call.clone() });
                }
                other => *result = other,
            }
        }
        let again = current.results_of(rest, &gate).await;
        {
            let mut score = self.score.lock();
            score.calls += tried;
            for (ticket, result) in &again {
                // A record that both fail says nothing about either.
                if matches!(result, CallResult::Returned(_)) {
                    let canary_failed = failed.contains(ticket);
                    score.failures += u64::from(canary_failed && is_ack(result));
                    score.current_calls += 1;
                    score.current_failures += u64::from(!canary_failed && !is_ack(result));
                }
            }
            score.lost |= score.is_worse();
        }
        results.extend(again);
        let results =
            run.calls.iter().filter_map(|call| results.remove_entry(&call.ticket)).collect();
        report(Report { epoch: run.epoch, results, pace: Pace::Waited });
    }

    /// The same on every host, and for every record that must run in order with this one.
    fn picks(&self, call: &Call, gate: &Gate) -> bool {
        let hash = match call.record.key() {
            _ if self.ordering == Ordering::Partition => {
                crc32fast::hash(&gate.partition.to_be_bytes())
            }
            Some(key) => crc32fast::hash(key),
            None => crc32fast::hash(&call.record.offset.to_be_bytes()),
        };
        hash % 100 < self.percent.into()
    }
}
