//! The calls that one handler gets from a run: in order, or as a batch that is split if it fails.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::{
    CallResult, Failure, FailureKind, Outcome, Pace, RunRecord, Ticket, Time, Verdict, Wait,
};

/// After this long the rest of a run goes back, so that an idle core can take it.
const RUN_TIME: Duration = Duration::from_millis(2);
/// Likewise once its outputs cost this much, so that the budget sees them soon.
const RUN_OUTPUT_BYTES: usize = 1 << 20;

/// Why a call returned no outcomes.
#[derive(Clone, Debug)]
pub enum CallFault {
    /// It trapped, passed a limit or could not be made. This is what one record alone would get.
    Failed(Outcome),
    /// Its ownership or the lease has ended.
    Interrupted,
    /// The host had no memory for it.
    NoMemory,
    /// It failed in an instance with other calls, which may be the cause.
    Inconclusive(Failure),
    /// Another call cost it its instance.
    Disturbed,
    /// One of its records lacks a schema, or a query has found no database.
    Waits(Arc<Wait>),
}

#[derive(Clone, Debug)]
pub(super) struct Pass {
    /// The records that have no result, and are not in the call under way.
    rest: VecDeque<RunRecord>,
    /// For a batch handler, the lengths of the parts that `rest` is split into. The last is next.
    parts: Option<Vec<usize>>,
    pub results: Vec<(Ticket, CallResult)>,
    pub pace: Pace,
    /// Calls that have ended.
    pub made: usize,
    began: Option<Time>,
    output_bytes: usize,
    /// Whether a record may start that follows those before it in its lane.
    may_follow: bool,
}

impl Pass {
    pub fn new(calls: Vec<RunRecord>, is_batch: bool) -> Self {
        Self {
            parts: is_batch.then(|| vec![calls.len()]),
            results: Vec::with_capacity(calls.len()),
            rest: calls.into(),
            pace: if is_batch { Pace::Waited } else { Pace::Fast },
            made: 0,
            began: None,
            output_bytes: 0,
            may_follow: true,
        }
    }

    pub fn has_more(&self) -> bool {
        !self.rest.is_empty()
    }

    pub fn first(&self) -> Option<&RunRecord> {
        self.rest.front()
    }

    /// Of a batch, only the first of these is sure to be a call.
    pub fn upcoming(&mut self) -> impl Iterator<Item = &mut [RunRecord]> {
        let len = self.parts.as_ref().and_then(|parts| parts.last()).map_or(1, |&len| len.max(1));
        self.rest.make_contiguous().chunks_mut(len)
    }

    /// Moves the records of the next call into `call`. With none, every record has its result.
    pub fn take_next(&mut self, call: &mut Vec<RunRecord>, may_start: bool, now: Time) {
        if self.parts.is_some() {
            return self.take_part(call, may_start);
        }
        let elapsed = now.since(*self.began.get_or_insert(now));
        while let Some(next) = self.rest.pop_front() {
            if self.pace == Pace::Fast
                && (elapsed > RUN_TIME || self.output_bytes > RUN_OUTPUT_BYTES)
            {
                self.pace = Pace::LimitReached(self.made);
            }
            if may_start && self.pace == Pace::Fast && (self.may_follow || !next.follows) {
                return call.push(next);
            }
            self.results.push((next.ticket, CallResult::Withdrawn));
            self.may_follow = false;
        }
    }

    /// The call under way has begun to wait. Returns whether that gave the other records up.
    pub fn call_waits(&mut self) -> bool {
        if self.parts.is_none() {
            self.pace = Pace::Waited;
            self.withdraw_rest();
        }
        self.parts.is_none()
    }

    pub fn call_returned(
        &mut self,
        call: &mut Vec<RunRecord>,
        outcomes: impl ExactSizeIterator<Item: Into<CallResult>>,
    ) {
        let (given, wanted) = (outcomes.len(), call.len());
        if given == wanted {
            return self.decide(call, outcomes.map(Into::into));
        }
        let reason = format!("the handler gave {given} outcomes for {wanted} records");
        self.decide_all(call, CallResult::failure_of(wanted, FailureKind::BadBatch, reason));
    }

    pub fn call_failed(&mut self, call: &mut Vec<RunRecord>, fault: CallFault) {
        let result = match fault {
            CallFault::Interrupted => CallResult::Withdrawn,
            CallFault::NoMemory => CallResult::NoMemory,
            CallFault::Inconclusive(failure) => CallResult::Inconclusive(failure),
            CallFault::Disturbed => CallResult::Disturbed,
            CallFault::Failed(outcome) if call.len() == 1 => CallResult::Decided(outcome),
            CallFault::Waits(wait) if call.len() == 1 => CallResult::Waits(wait),
            // Halves would time out one after another. So the records go back to their lanes, to
            // be called singly and at the same time.
            CallFault::Failed(Outcome {
                verdict:
                    Verdict::Retry {
                        failure: failure @ Failure { kind: FailureKind::AckTimeout, .. },
                        ..
                    },
                ..
            }) => CallResult::Inconclusive(failure),
            CallFault::Failed(_) | CallFault::Waits(_) => return self.split(call),
        };
        self.decide_all(call, result);
    }

    fn take_part(&mut self, call: &mut Vec<RunRecord>, may_start: bool) {
        let is_in_turn = self.rest.front().is_some_and(|first| self.may_follow || !first.follows);
        match self.parts.as_mut().and_then(Vec::pop) {
            Some(len) if may_start && is_in_turn => call.extend(self.rest.drain(..len)),
            _ => self.withdraw_rest(),
        }
    }

    /// Any of the records may be to blame, so each half gets a call of its own.
    fn split(&mut self, call: &mut Vec<RunRecord>) {
        let half = call.len() / 2;
        self.parts.get_or_insert_default().extend([call.len() - half, half]);
        call.drain(..).rev().for_each(|record| self.rest.push_front(record));
    }

    fn decide_all(&mut self, call: &mut Vec<RunRecord>, result: CallResult) {
        self.decide(call, std::iter::repeat_n(result, call.len()));
    }

    fn decide(&mut self, call: &mut Vec<RunRecord>, results: impl Iterator<Item = CallResult>) {
        // In a run of single calls, a record follows just the one before it.
        self.may_follow |= self.parts.is_none();
        self.made += 1;
        for (record, mut result) in call.drain(..).zip(results) {
            if let CallResult::Decided(outcome @ Outcome { changes: Some(_), .. }) = result {
                result = CallResult::Decided(record.vet(outcome));
            }
            self.may_follow &= result.is_ack();
            if let CallResult::Decided(outcome) = &result {
                self.output_bytes += outcome.output_cost();
            }
            self.results.push((record.ticket, result));
        }
    }

    fn withdraw_rest(&mut self) {
        self.results.extend(self.rest.drain(..).map(|call| (call.ticket, CallResult::Withdrawn)));
    }
}
