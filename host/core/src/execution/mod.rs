//! How a run becomes calls, and calls become results. A worker only makes the calls.

mod fallback;
mod pass;
mod sharing;
mod tasks;

use std::mem::take;

use self::fallback::Fallback;
pub use self::pass::CallFault;
use self::pass::Pass;
pub use self::sharing::Sharing;
pub use self::tasks::{Crash, TaskId, TaskLimits, Tasks, UnknownTask, Work};
use crate::{CallResult, Company, Epoch, FailureKind, Pace, Report, Run, RunRecord, Ticket, Time};

/// Which of a processor's handlers is called.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Version {
    Current,
    Canary,
}

/// One run, on its worker. It reports each of the run's records exactly once.
///
/// 1. [`next_call`](Self::next_call) gives the records to call [`version`](Self::version) with.
///    Tell [`call_ended`](Self::call_ended) how that went, and ask again until there is no further call.
/// 2. [`end_pass`](Self::end_pass) gives the last report, or else it is the other version's turn.
///
/// A worker that cannot go on, as after a panic, sends the report of [`abandon`](Self::abandon).
#[derive(Clone, Debug)]
pub struct Execution {
    version: Version,
    is_batch: bool,
    /// The records of the call under way.
    call: Vec<RunRecord>,
    epoch: Epoch,
    pass: Pass,
    fallback: Option<Box<Fallback>>,
    /// In the run's order.
    unreported: Vec<Ticket>,
}

impl Execution {
    pub fn new(Run { epoch, records: calls, is_batch, canary }: Run) -> Self {
        let unreported = calls.iter().map(|call| call.ticket).collect();
        let (version, fallback, calls) = match canary {
            Some(canary) => {
                let (fallback, picked) = Fallback::new(canary, calls);
                (Version::Canary, Some(Box::new(fallback)), picked)
            }
            None => (Version::Current, None, calls),
        };
        let pass = Pass::new(calls, is_batch);
        Self { version, is_batch, call: Vec::new(), epoch, pass, fallback, unreported }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The records of the call under way: one, unless the handler takes batches.
    pub fn call(&self) -> &[RunRecord] {
        &self.call
    }

    /// Whether this version has records left that have no result.
    pub fn has_more(&self) -> bool {
        !self.call.is_empty() || self.pass.has_more()
    }

    /// Of its next call.
    pub fn company(&self) -> Company {
        let next = self.call.first().or(self.pass.first()).filter(|_| !self.is_batch);
        next.map_or(Company::Nobody, |call| call.company)
    }

    /// The records of each call that may come next, if all goes well.
    pub fn upcoming(&mut self) -> impl Iterator<Item = &mut [RunRecord]> {
        let again = (!self.call.is_empty()).then_some(&mut self.call[..]);
        let count = if self.is_batch { 1 } else { usize::MAX };
        again.into_iter().chain(self.pass.upcoming()).take(count)
    }

    /// `may_start` says that the ownership and the lease still hold. A call that was given before,
    /// and has not ended, is given again.
    pub fn next_call(&mut self, may_start: bool, now: Time) -> Option<&[RunRecord]> {
        if !may_start && !self.call.is_empty() {
            self.pass.call_failed(&mut self.call, CallFault::Interrupted);
        }
        if self.call.is_empty() {
            self.pass.take_next(&mut self.call, may_start, now);
        }
        (!self.call.is_empty()).then_some(&self.call)
    }

    /// The call under way waits, and the run's other records do not wait with it. This reports them,
    /// if there are any.
    pub fn call_waits(&mut self) -> Option<Report> {
        let Self { epoch, pass, fallback, unreported, .. } = self;
        if !pass.call_waits() || fallback.is_some() || pass.results.is_empty() {
            return None;
        }
        let results = take(&mut pass.results);
        let mut reported = results.iter().map(|result| result.0).peekable();
        unreported.retain(|ticket| reported.next_if_eq(ticket).is_none());
        Some(Report { epoch: *epoch, results, pace: Pace::Waiting(pass.made), score: None })
    }

    /// Returns the results that this has decided, for the call's first records. There are none if
    /// the call's halves are to be tried apart.
    pub fn call_ended(
        &mut self,
        end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>,
    ) -> &mut [(Ticket, CallResult)] {
        let pass = &mut self.pass;
        let before = pass.results.len();
        match end {
            Ok(outcomes) => pass.call_returned(&mut self.call, outcomes),
            Err(fault) => pass.call_failed(&mut self.call, fault),
        }
        &mut pass.results[before..]
    }

    pub fn end_pass(&mut self) -> Option<Report> {
        let Self { epoch, pass, fallback, unreported, .. } = self;
        let (mut results, mut pace, mut score) = (take(&mut pass.results), pass.pace, None);
        if let (Version::Canary, Some(fallback)) = (self.version, fallback.as_mut()) {
            *pass = Pass::new(fallback.after_canary(results), self.is_batch);
            self.version = Version::Current;
            return None;
        } else if let Some(fallback) = fallback.take() {
            let both = fallback.after_current(results);
            // This keeps runs short, since one that waits for a canary can give nothing back early.
            (results, score, pace) = (both.0, Some(both.1), Pace::Waited);
        }
        unreported.clear();
        Some(Report { epoch: *epoch, results, pace, score })
    }

    /// `None` if all was reported.
    pub fn abandon(&mut self) -> Option<Report> {
        let tickets = Some(take(&mut self.unreported)).filter(|left| !left.is_empty())?;
        let reason = "the host's worker panicked during the call".to_owned();
        let result = CallResult::failure_of(tickets.len(), FailureKind::Trap, reason);
        let results = tickets.into_iter().map(|ticket| (ticket, result.clone())).collect();
        Some(Report { epoch: self.epoch, results, pace: Pace::Waited, score: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outcome, Record, Verdict};

    fn execution(records: u32, is_batch: bool) -> Execution {
        let call = |id: u32| RunRecord {
            ticket: Ticket(id),
            ..RunRecord::first(Record::new(id.into(), None, None, None, &[]))
        };
        let calls = (0..records).map(call).collect();
        Execution::new(Run { epoch: Epoch(0), records: calls, is_batch, canary: None })
    }

    fn acks(count: usize) -> Result<impl ExactSizeIterator<Item = Outcome>, CallFault> {
        Ok(std::iter::repeat_n(Verdict::Ack.into(), count))
    }

    #[test]
    fn after_a_panic_each_record_is_reported_once_and_only_a_lone_one_is_blamed() {
        for waits in [false, true] {
            let mut run = execution(3, false);
            run.next_call(true, Time::ZERO);
            run.call_ended(acks(1));
            run.next_call(true, Time::ZERO).unwrap();
            let early = waits.then(|| run.call_waits().unwrap().results);
            let late = run.abandon().unwrap().results;
            assert!(run.abandon().is_none());
            let is_spared = |(_, result): &(_, _)| matches!(result, CallResult::Inconclusive(_));
            assert_eq!(
                late.iter().filter(|result| is_spared(result)).count(),
                [3, 0][waits as usize]
            );
            let tickets = early.iter().flatten().chain(&late).map(|(ticket, _)| ticket.0);
            assert_eq!(Vec::from_iter(tickets), if waits { [0, 2, 1] } else { [0, 1, 2] });
        }
    }

    #[test]
    fn a_batch_that_traps_is_halved_until_the_guilty_record_is_alone() {
        let (mut run, mut calls) = (execution(8, true), Vec::new());
        while let Some(records) = run.next_call(true, Time::ZERO) {
            let offsets = records[0].record.offset..records[0].record.offset + records.len() as i64;
            let trap = CallFault::Failed(Outcome::failed(FailureKind::Trap, String::new()));
            let end = acks(records.len()).and_then(|all| match offsets.contains(&5) {
                true => Err(trap),
                false => Ok(all),
            });
            run.call_ended(end);
            calls.push(offsets);
        }
        assert_eq!(calls, [0..8, 0..4, 4..8, 4..6, 4..5, 5..6, 6..8]);
        let results = run.end_pass().unwrap().results;
        assert!(results.iter().all(|(ticket, result)| result.is_ack() == (ticket.0 != 5)));
        assert!(run.abandon().is_none());
    }
}
