//! A worker with one run, behaving as the sandbox's do.

use std::collections::VecDeque;

use penstock_core::*;

use super::judge::Ownership;
use super::{Outside, Script};

#[derive(Clone, Copy, Debug, Default)]
pub struct Handler {
    pub version: u8,
    /// It takes half of the records, and the broker does not take the outputs of some.
    pub has_canary: bool,
    /// As a batch handler does for the records that follow.
    pub answers_past_a_retry: bool,
}

#[derive(Clone, Debug)]
pub struct Worker {
    pub epoch: Epoch,
    pub ownership: Ownership,
    pub halted: bool,
    pub interrupted: bool,
    handler: Handler,
    /// The lane's last call asked for a retry that is sure to be granted.
    retried: bool,
    calls: VecDeque<Call>,
    results: Vec<(Ticket, CallResult)>,
    /// The call that waits, and when it returns.
    waiting: Option<(Call, Time)>,
}

impl Worker {
    pub fn new(run: Run, ownership: Ownership, handler: Handler) -> Self {
        Self {
            handler,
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
            outside.judge.call_ended(self.ownership, &call, &outside.logs);
            self.results.push((call.ticket, result));
            return Some(self.report(Pace::Waited));
        }
        let call = self.calls.pop_front()?;
        let acked = matches!(
            self.results.last(),
            Some((
                _,
                CallResult::Returned(Outcome { verdict: Verdict::Ack, .. })
                    | CallResult::FromCanary(_)
            ))
        );
        self.retried &= call.follows;
        if self.handler.answers_past_a_retry && self.retried {
            // The judge is not told of this answer, so it must not count.
            self.results.push((call.ticket, CallResult::Returned(Verdict::Ack.into())));
        } else if self.halted || !leased || (call.follows && !acked) {
            self.results.push((call.ticket, CallResult::Withdrawn));
        } else {
            let log = &outside.logs[self.ownership.partition];
            outside.judge.call_started(self.ownership, &call, (log, &outside.group), outside.now);
            let item = log.find(call.record.offset, call.record.timestamp_ms());
            let Script { takes, failures, .. } = item.map(|item| item.script).unwrap_or_default();
            self.retried = call.attempt == 1 && failures > 0;
            if !takes.is_zero() {
                let made = self.results.len();
                self.waiting = Some((call, outside.now + takes));
                self.results
                    .extend(self.calls.drain(..).map(|rest| (rest.ticket, CallResult::Withdrawn)));
                return (!self.results.is_empty()).then(|| self.report(Pace::Waiting(made)));
            }
            let result = self.finish(&call, outside);
            outside.judge.call_ended(self.ownership, &call, &outside.logs);
            self.results.push((call.ticket, result));
        }
        self.calls.is_empty().then(|| self.report(Pace::Fast))
    }

    pub fn panic(&mut self, outside: &mut Outside) -> Report {
        let waiting = self.waiting.take().map(|(call, _)| call);
        waiting
            .iter()
            .for_each(|call| outside.judge.call_ended(self.ownership, call, &outside.logs));
        let made = self.results.drain(..).map(|result| result.0);
        let tickets =
            made.chain(waiting.into_iter().chain(self.calls.drain(..)).map(|call| call.ticket));
        let failure = Failure::new(FailureKind::Trap, String::new());
        self.results =
            tickets.map(|ticket| (ticket, CallResult::Inconclusive(failure.clone()))).collect();
        self.report(Pace::Waited)
    }

    fn finish(&self, call: &Call, outside: &mut Outside) -> CallResult {
        let (partition, offset) = (self.ownership.partition, call.record.offset);
        let Some(item) = outside.logs[partition].find(offset, call.record.timestamp_ms()) else {
            return CallResult::Returned(Verdict::Ack.into());
        };
        let mut outcome = match outside.now < outside.outage_until {
            true => Outcome::failed(FailureKind::Retry, String::new()),
            false => item.outcome(partition, outside.judge.attempt_as_scripted(partition, call)),
        };
        let acked = outcome.verdict == Verdict::Ack;
        let by_canary = acked && self.handler.has_canary && !call.failed_canary && offset % 2 == 0;
        let astray = match offset % 8 {
            0 if by_canary => Some("bad"),
            2 if by_canary => Some("absent"),
            _ => {
                (acked && self.handler.version == 0 && item.script.misdirected).then_some("absent")
            }
        };
        let replaced = astray.map(|_| outcome.outputs.len() as u8);
        if let Some(topic) = astray {
            outcome.outputs = vec![item.output(topic, partition, 0)];
        }
        outside.judge.call_returned(self.ownership, call, (&outcome, replaced));
        if by_canary { CallResult::FromCanary(outcome) } else { CallResult::Returned(outcome) }
    }

    fn report(&mut self, pace: Pace) -> Report {
        Report { epoch: self.epoch, results: std::mem::take(&mut self.results), pace }
    }
}
