//! Commits under exactly-once: each is a cut, and one transaction writes it.

use std::sync::Arc;
use std::time::Duration;

use super::Processor;
use super::commits::Request;
use crate::keys::Scope;
use crate::{
    Backoff, CommitError, Cut, CutPart, CutResult, Epoch, Forecast, ProduceError, Release, Time,
    TopicPartition,
};

/// A trial that fails can take seconds, in which no other cut is written.
const TRIAL_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(500), max: Duration::from_secs(8) };

/// How soon a cut follows one that left sends out, as for a topic that was being looked up.
const SECOND_LOOK: Duration = Duration::from_millis(50);

/// A cut that takes longer may have been too large for its link, or for a quota.
const SLOW_CUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(super) struct Cuts {
    in_flight: Option<Arc<Cut>>,
    /// When that was taken.
    taken: Time,
    /// Committed cells wait for the local store, and more would only pile up in memory.
    pub is_store_behind: bool,
    /// When the next trial may start, if any ownership wants one.
    next_trial: Option<Time>,
    failed_trials: u32,
    /// The ownership that had the last trial. They take turns.
    last_tried: Epoch,
    was_trial: bool,
}

impl Cuts {
    /// The partitions whose commits may yet change, whoever owns them by now.
    pub fn partitions(&self) -> impl Iterator<Item = &TopicPartition> {
        self.in_flight.iter().flat_map(|cut| &cut.parts).map(CutPart::partition)
    }
}

impl Processor {
    fn is_cut_due(&self) -> bool {
        self.shared.settings.is_exactly_once() && self.next_cut() <= self.shared.agenda.now
    }

    /// The next transaction. Answer it with [`handle_cut`](Self::handle_cut).
    ///
    /// The broker checks a transaction's member, and not its partitions. So abort it unless the core had
    /// heard all that the group said up to the generation in which it is written.
    pub fn poll_cut(&mut self, forecast: Forecast<'_>) -> Option<Arc<Cut>> {
        if !self.is_cut_due() {
            return None;
        }
        let now = self.shared.agenda.now;
        // Neither kind may starve the other.
        let is_trial =
            self.next_trial() <= now && (self.next_commit() > now || !self.cuts.was_trial);
        self.cuts.was_trial = is_trial;
        let mut cut = Cut { is_trial, ..Cut::default() };
        let scope = match is_trial {
            true => Scope::Trial,
            false if self.commits.needs_bare_renewal(now) || !self.lease.is_held() => {
                Scope::Renewal
            }
            false if self.cuts.is_store_behind => Scope::Renewal,
            false => Scope::Ordinary,
        };
        let mut request = if is_trial { self.request_for_trial() } else { self.next_request() };
        while let Some((epoch, layout)) = self.next_entry(&mut request) {
            let parts = cut.parts.len();
            self.update_in_any_phase(epoch, |owned, shared| {
                owned.review_sends(forecast, shared);
                owned.add_to_cut(&mut cut, (scope, layout), shared);
            });
            if let Some(part) = cut.parts.get(parts) {
                request.add(&part.commit, layout, &self.shared.settings);
            }
        }
        let is_wanted = self.ownerships.values().any(|owned| owned.wants_trial());
        self.cuts.next_trial = is_wanted.then(|| self.cuts.next_trial.unwrap_or(now));
        if self.ownerships.values().any(|owned| owned.has_more_to_cut()) {
            self.commits.commit_by(now + SECOND_LOOK);
        }
        if !self.send_request(request) {
            // The record in doubt may wait for room in the metadata, which takes an ordinary cut.
            self.cuts.next_trial.take_if(|_| is_trial);
            return None;
        }
        self.cuts.taken = now;
        Some(self.cuts.in_flight.insert(Arc::new(cut)).clone())
    }

    pub fn handle_cut(&mut self, result: CutResult) {
        let cut = self.cuts.in_flight.take().expect("a cut was taken");
        let epochs = || cut.parts.iter().map(|part| part.commit.epoch);
        let (mut results, mut is_at_fault) =
            (vec![Err(CommitError::Other); cut.parts.len()], false);
        // A trial that finds a bad output has done its job.
        let mut is_settled = matches!(result, CutResult::Committed(_));
        self.size_next_cut(&cut, is_settled);
        match result {
            CutResult::Committed(written) => {
                self.shared.agenda.totals.transactions += 1;
                results.fill(Ok(()));
                for (part, written) in cut.parts.iter().zip(written) {
                    self.update_in_any_phase(part.commit.epoch, |owned, shared| {
                        owned.cut_committed(part, written.map(|offsets| offsets.end), shared)
                    });
                }
            }
            CutResult::Aborted(error, mut faults) => {
                self.shared.agenda.totals.aborts += 1;
                faults.sort_by_key(|&(index, _)| index);
                is_at_fault = faults.iter().any(|fault| fault.1 != ProduceError::HandedBack);
                // A refusal does not settle a letter, or an output that follows from a receipt.
                is_settled = !cut.may_compress
                    && !self.shared.settings.keeps_receipts()
                    && matches!(faults[..], [(_, ProduceError::Refused(_)), ..]);
                // The broker's answer does not say whose metadata was too large.
                let lengths = cut.parts.iter().map(|part| part.commit.metadata.len());
                let longest = (0..).zip(lengths).max_by_key(|&(_, length)| length);
                results[longest.map_or(0, |(index, _)| index)] = Err(error);
                epochs().for_each(|epoch| {
                    self.update_in_any_phase(epoch, |owned, shared| {
                        owned.cut_aborted(&cut, &faults, shared)
                    })
                });
            }
            // Only Kafka knows which of these records are finished, so the ownerships start anew.
            CutResult::Unknown => {
                self.shared.agenda.totals.unknown_commits += 1;
                epochs().for_each(|epoch| self.release(epoch, Release::Lost));
            }
        }
        if cut.is_trial {
            self.end_trial(is_settled);
        }
        self.handle_committed(&results);
        if is_at_fault {
            self.commits.retry_at_once();
        }
        self.assignment.look_again();
    }

    /// A cut that timed out would otherwise be written again at the same size, for ever.
    fn size_next_cut(&mut self, cut: &Cut, is_committed: bool) {
        let is_slow = self.shared.agenda.now.since(self.cuts.taken) >= SLOW_CUT;
        let limit = &mut self.shared.max_part_cost;
        match (is_committed, is_slow) {
            _ if cut.is_trial || cut.largest_cost == 0 => {}
            (true, false) => *limit = (*limit).max(2 * cut.largest_cost),
            (false, true) => *limit = cut.largest_cost.div_ceil(4),
            _ => {}
        }
    }

    pub(super) fn next_cut(&self) -> Time {
        self.next_commit().min(self.next_trial())
    }

    fn next_trial(&self) -> Time {
        let may_start = self.cuts.in_flight.is_none() && self.lease.is_held();
        self.cuts.next_trial.filter(|_| may_start).unwrap_or(Time::NEVER)
    }

    fn request_for_trial(&mut self) -> Request {
        let wanting = || self.ownerships.values().filter(|owned| owned.wants_trial());
        let next = wanting().find(|owned| owned.epoch > self.cuts.last_tried).or(wanting().next());
        let epoch = next.map(|owned| owned.epoch);
        self.cuts.last_tried = epoch.unwrap_or_default();
        Request::only_for(epoch)
    }

    fn end_trial(&mut self, is_settled: bool) {
        let Self { cuts, shared, .. } = self;
        cuts.failed_trials = if is_settled { 0 } else { cuts.failed_trials.saturating_add(1) };
        let delay = match cuts.failed_trials {
            0 => Duration::ZERO,
            failures => TRIAL_BACKOFF.delay(failures, &mut shared.agenda.jitter),
        };
        cuts.next_trial = Some(shared.agenda.now + delay);
    }
}
