//! A worker with one run, behaving as the sandbox's do.

use std::collections::VecDeque;

use penstock_core::{Call, CallResult, Epoch, Pace, Report, Run, Ticket, Time, Verdict};

use super::judge::Ownership;
use super::{Outside, Script};

#[derive(Clone, Debug)]
pub struct Worker {
    pub epoch: Epoch,
    pub ownership: Ownership,
    pub halted: bool,
    pub interrupted: bool,
    batch: bool,
    /// The lane's last call asked for a retry that is sure to be granted.
    retried: bool,
    calls: VecDeque<Call>,
    results: Vec<(Ticket, CallResult)>,
    /// The call that waits, and when it returns.
    waiting: Option<(Call, Time)>,
}

impl Worker {
    pub fn new(run: Run, ownership: Ownership, batch: bool) -> Self {
        Self {
            batch,
            retried: false,
            epoch: run.epoch,
            ownership,
            halted: false,
            interrupted: false,
            calls: run.calls.into(),
            results: Vec::new(),
            waiting: None,
        }
    }

    pub fn can_step(&self, now: Time) -> bool {
        self.interrupted || self.waiting.as_ref().is_none_or(|(_, returns)| *returns <= now)
    }

    pub fn is_done(&self) -> bool {
        self.calls.is_empty() && self.waiting.is_none()
    }

    pub fn step(&mut self, leased: bool, crowded: bool, outside: &mut Outside) -> Option<Report> {
        if let Some((call, _)) = self.waiting.take() {
            let result = match (self.interrupted || !leased, crowded) {
                (true, _) => CallResult::Withdrawn,
                (_, true) => CallResult::Crowded,
                _ => self.finish(&call, outside),
            };
            outside.judge.call_ended(self.ownership, call.record.offset);
            self.results.push((call.ticket, result));
            return Some(self.report(Pace::Waited));
        }
        let call = self.calls.pop_front()?;
        let acked = matches!(self.results.last(), Some((_, CallResult::Returned(outcome))) if outcome.verdict == Verdict::Ack);
        self.retried &= call.follows;
        if self.batch && self.retried {
            // A batch handler answers for these too. The judge is not told, so it must not count.
            self.results.push((call.ticket, CallResult::Returned(Verdict::Ack.into())));
        } else if self.halted || !leased || (call.follows && !acked) {
            self.results.push((call.ticket, CallResult::Withdrawn));
        } else {
            let log = &outside.logs[self.ownership.partition];
            outside.judge.call_started(self.ownership, &call, (log, &outside.group), outside.now);
            let Script { takes, failures, .. } = log.from(call.record.offset)[0].script;
            self.retried = call.attempt == 1 && failures > 0;
            if !takes.is_zero() {
                let made = self.results.len();
                self.waiting = Some((call, outside.now + takes));
                self.results
                    .extend(self.calls.drain(..).map(|rest| (rest.ticket, CallResult::Withdrawn)));
                return (!self.results.is_empty()).then(|| self.report(Pace::Waiting(made)));
            }
            let result = self.finish(&call, outside);
            outside.judge.call_ended(self.ownership, call.record.offset);
            self.results.push((call.ticket, result));
        }
        self.calls.is_empty().then(|| self.report(Pace::Fast))
    }

    fn finish(&self, call: &Call, outside: &mut Outside) -> CallResult {
        let partition = self.ownership.partition;
        let attempt = outside.judge.attempt_as_scripted(partition, call);
        let outcome =
            outside.logs[partition].from(call.record.offset)[0].outcome(partition, attempt);
        outside.judge.call_returned(self.ownership, call, &outcome);
        CallResult::Returned(outcome)
    }

    fn report(&mut self, pace: Pace) -> Report {
        Report { epoch: self.epoch, results: std::mem::take(&mut self.results), pace }
    }
}
