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

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::{Call, Record, Verdict};

    /// The results that the core gets if a worker reports `done` of its `calls` and then panics.
    fn after_a_panic(calls: u32, done: u32) -> Vec<(Ticket, CallResult)> {
        let call = |id| Call {
            ticket: Ticket(id),
            record: Record::new(id.into(), None, None, None, &[]),
            attempt: 1,
            follows: false,
            failed_canary: false,
        };
        let run = Run { epoch: Epoch(0), calls: (0..calls).map(call).collect() };
        let heard = RefCell::new(Vec::new());
        let mut reporter = Reporter::new(&run, |report| heard.borrow_mut().extend(report.results));
        let acks = (0..done).map(|id| (Ticket(id), CallResult::Returned(Verdict::Ack.into())));
        reporter.send(Report { epoch: run.epoch, results: acks.collect(), pace: Pace::Fast });
        drop(reporter);
        heard.into_inner()
    }

    #[test]
    fn each_call_is_reported_once_and_only_a_lone_one_is_blamed() {
        for done in 0..=3 {
            let results = after_a_panic(3, done);
            assert!(results.iter().map(|(ticket, _)| ticket.0).eq(0..3));
            for (_, result) in &results[done as usize..] {
                assert_eq!(matches!(result, CallResult::Inconclusive(_)), done < 2);
            }
        }
    }
}
