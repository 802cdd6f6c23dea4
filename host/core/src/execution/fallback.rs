//! A run that is shared with a canary. Only the canary's acks count: any other record of its share
//! goes straight on to the current handler, so a canary spends no attempt.

use std::collections::HashMap;

use crate::{CallResult, CanaryId, RunRecord, Score, Ticket};

type Results = Vec<(Ticket, CallResult)>;

#[derive(Clone, Debug)]
pub(super) struct Fallback {
    canary: CanaryId,
    /// The whole run.
    calls: Vec<RunRecord>,
    /// What stands of the canary's results.
    results: Results,
    /// The records that the canary failed, in this run or by outputs that could not be written.
    failed: Vec<Ticket>,
    score: Score,
}

impl Fallback {
    /// Also returns the canary's calls.
    pub fn new(canary: CanaryId, calls: Vec<RunRecord>) -> (Self, Vec<RunRecord>) {
        // A record that follows one which the canary does not get must wait for that one's ack.
        let (mut picked, mut follows_picked) = (Vec::new(), false);
        for call in &calls {
            follows_picked = call.for_canary && (follows_picked || !call.follows);
            picked.extend(follows_picked.then(|| call.clone()));
        }
        let (results, failed, score) = Default::default();
        (Self { canary, calls, results, failed, score }, picked)
    }

    /// Takes the canary's results, and returns the records for the current handler.
    ///
    /// A canary's ack stands, and a record that it failed goes to the current handler. A record that
    /// is ordered behind such a failure goes back to its lane uncalled.
    pub fn after_canary(&mut self, results: Results) -> Vec<RunRecord> {
        let mut results: HashMap<_, _> = results.into_iter().collect();
        let (mut rest, mut acked, mut follows_canary) = (Vec::new(), true, false);
        for call in &self.calls {
            let Some(mut result) = results.remove(&call.ticket) else {
                // The canary did not get it. If it follows one that the canary did get, which may
                // have failed, it goes back to its lane.
                follows_canary &= call.follows;
                if follows_canary {
                    self.results.push((call.ticket, CallResult::Withdrawn));
                } else {
                    self.failed.extend(call.failed_canary.then_some(call.ticket));
                    rest.push(call.clone());
                }
                continue;
            };
            if call.follows && !acked {
                result = CallResult::Withdrawn;
            }
            (acked, follows_canary) = (result.is_ack(), true);
            match result {
                CallResult::Decided(outcome) if acked => {
                    self.score.calls += 1;
                    self.results.push((call.ticket, CallResult::FromCanary(outcome)));
                }
                // Only the canary may need what it waits for, and a canary must hold no record up.
                CallResult::Waits(wait) if !wait.blames_handler => {
                    rest.push(RunRecord { follows: false, ..call.clone() })
                }
                CallResult::Decided(_) | CallResult::Inconclusive(_) | CallResult::Waits(_) => {
                    self.score.calls += 1;
                    self.failed.push(call.ticket);
                    rest.push(RunRecord { follows: false, ..call.clone() });
                }
                other => self.results.push((call.ticket, other)),
            }
        }
        rest
    }

    /// Takes the current handler's results. Returns all of the run's in its order, and the score.
    pub fn after_current(mut self, current: Results) -> (Results, (CanaryId, Score)) {
        for (ticket, result) in &current {
            if matches!(result, CallResult::Decided(_)) {
                let canary_failed = self.failed.contains(ticket);
                // The database may refuse these statements as it did the canary's, so they count once applied.
                let is_open = matches!(result, CallResult::Decided(it) if !it.statements.is_empty())
                    && self.calls.iter().any(|call| call.ticket == *ticket && call.failed_canary);
                self.score.failures += u64::from(canary_failed && result.is_ack() && !is_open);
                self.score.current_calls += 1;
                self.score.current_failures += u64::from(!canary_failed && !result.is_ack());
            }
        }
        let mut all: HashMap<_, _> = self.results.into_iter().chain(current).collect();
        let in_order = self.calls.iter().filter_map(|call| all.remove_entry(&call.ticket));
        (in_order.collect(), (self.canary, self.score))
    }
}
