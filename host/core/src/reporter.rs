//! Makes sure that each call of a run is reported, whatever happens to its worker.

use crate::{CallResult, Epoch, Failure, FailureKind, Outcome, Pace, Report, Run, Ticket};

/// If it is dropped before the run's last report, as by a panic, it reports the rest as failed.
pub struct Reporter<F: Fn(Report)> {
    epoch: Epoch,
    /// In the run's order.
    open: Vec<Ticket>,
    deliver: F,
}

impl<F: Fn(Report)> Reporter<F> {
    pub fn new(run: &Run, deliver: F) -> Self {
        Self { epoch: run.epoch, open: run.calls.iter().map(|call| call.ticket).collect(), deliver }
    }

    pub fn send(&mut self, report: Report) {
        let mut reported = report.results.iter().map(|result| result.0).peekable();
        self.open.retain(|ticket| reported.next_if_eq(ticket).is_none());
        (self.deliver)(report);
    }
}

impl<F: Fn(Report)> Drop for Reporter<F> {
    fn drop(&mut self) {
        let reason = || "the host's worker panicked during the call".to_owned();
        let result = match self.open.len() {
            0 => return,
            1 => CallResult::Returned(Outcome::failed(FailureKind::Trap, reason())),
            _ => CallResult::Inconclusive(Failure::new(FailureKind::Trap, reason())),
        };
        let results = self.open.drain(..).map(|ticket| (ticket, result.clone())).collect();
        (self.deliver)(Report { epoch: self.epoch, results, pace: Pace::Waited });
    }
}
