//! Commits, one at a time, and the lease that rests on them.

use std::collections::VecDeque;
use std::time::Duration;

use super::Processor;
use crate::checkpoint::DEFAULT_MAX_BYTES;
use crate::{Commit, CommitError, Epoch, Event, Lease, Time};

const RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(1);
/// The broker writes a commit as one batch, which by default may be 1 MiB.
const MAX_REQUEST_BYTES: usize = 512 << 10;
/// What it stores for each partition, besides the metadata and the names.
const ENTRY_BYTES: usize = 100;
/// After a refusal for size, the full size is tried again this often.
const TRIAL_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub(super) struct Commits {
    in_flight: Option<InFlight>,
    /// Partitions that are due, and did not fit in the last request.
    left_over: VecDeque<Epoch>,
    /// Set while the broker has refused a request with more partitions.
    max_entries: Option<usize>,
    next_trial: Time,
    /// Set where commits do not keep the group's session alive.
    session_end: Option<Time>,
    /// When changed partitions are next committed.
    next: Time,
    /// When all are, which renews the lease and keeps idle offsets from expiring.
    next_refresh: Time,
    not_before: Time,
    failures: u32,
    lease_until: Time,
    lease: LeaseState,
    accepted: bool,
}

#[derive(Clone, Debug)]
struct InFlight {
    sent: Time,
    /// Ascending by epoch, with the offset and the length of the metadata.
    entries: Vec<(Epoch, i64, usize)>,
    /// The entry that is padded to the full size.
    trial: Option<Epoch>,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum LeaseState {
    #[default]
    None,
    Held,
    Expired,
}

impl Commits {
    /// Has every changed partition committed without waiting for the interval.
    pub fn commit_soon(&mut self) {
        self.next = Time::ZERO;
    }

    pub fn carries(&self, epoch: Epoch) -> bool {
        let carried = |sent: &InFlight| sent.entries.binary_search_by_key(&epoch, |e| e.0).is_ok();
        self.in_flight.as_ref().is_some_and(carried)
    }

    /// With nothing owned there is nothing to renew a lease with, so the next one starts afresh.
    pub fn end_lease(&mut self) {
        self.lease = LeaseState::None;
        self.lease_until = Time::ZERO;
        self.left_over.clear();
    }
}

impl Processor {
    /// The next commit. Answer it with [`handle_committed`](Self::handle_committed).
    pub fn poll_commit(&mut self) -> Option<Vec<Commit>> {
        let now = self.shared.agenda.now;
        if now < self.next_commit() {
            return None;
        }
        if self.commits.left_over.is_empty() {
            self.start_round();
        }
        let (state, shared) = (&mut self.commits, &self.shared);
        let mut wants_trial = now >= state.next_trial && shared.metadata_bytes < DEFAULT_MAX_BYTES;
        state.max_entries.take_if(|_| now >= state.next_trial);
        let (mut commits, mut bytes, mut trial) = (Vec::new(), 0, None);
        while bytes < MAX_REQUEST_BYTES
            && state.max_entries.is_none_or(|most| commits.len() < most)
            && let Some(epoch) = state.left_over.pop_front()
        {
            let Some(owned) = self.ownerships.get_mut(&epoch) else { continue };
            let checkpoint = owned.take_checkpoint(shared);
            let metadata = if owned.is_open() && std::mem::take(&mut wants_trial) {
                trial = Some(epoch);
                checkpoint.encode_padded(shared.metadata_bytes, DEFAULT_MAX_BYTES)
            } else {
                checkpoint.encode(shared.metadata_bytes)
            };
            let names = owned.topic.name.len() + shared.settings.group.len();
            bytes += metadata.len() + names + ENTRY_BYTES;
            commits.push(Commit { epoch, offset: checkpoint.base, metadata });
        }
        if commits.is_empty() {
            return None;
        }
        let entries = commits.iter().map(|c| (c.epoch, c.offset, c.metadata.len())).collect();
        state.in_flight = Some(InFlight { sent: now, entries, trial });
        Some(commits)
    }

    fn start_round(&mut self) {
        let (now, settings) = (self.shared.agenda.now, &self.shared.settings);
        let refresh = now >= self.commits.next_refresh || !self.has_lease();
        self.commits.next = now + settings.options.commit_interval;
        if refresh {
            self.commits.next_refresh = now + settings.lease.refresh;
        }
        let due = self.ownerships.values().filter(|owned| owned.needs_commit() || refresh);
        self.commits.left_over.extend(due.map(|owned| owned.epoch));
    }

    /// One result for each entry of the last commit, in its order.
    pub fn handle_committed(&mut self, results: &[Result<(), CommitError>]) {
        let flight = self.commits.in_flight.take().expect("a commit was sent");
        assert_eq!(results.len(), flight.entries.len());
        let (mut proved, mut failed, limit) = (false, false, self.shared.metadata_bytes);
        for (&(epoch, offset, metadata_len), &result) in flight.entries.iter().zip(results) {
            failed |= self.fit_sizes(&flight, (epoch, metadata_len), result);
            let Some(owned) = self.ownerships.get_mut(&epoch) else {
                continue;
            };
            if result.is_ok() {
                owned.committed = Some(offset);
                proved = true;
            } else {
                owned.commit_again();
            }
        }
        if self.shared.metadata_bytes != limit {
            self.shared.agenda.tell(Event::MetadataLimit(self.shared.metadata_bytes));
            self.update_all(|owned, _| owned.commit_again());
        }
        self.shared.agenda.counters.commit_errors += u64::from(failed);
        if results.iter().all(Result::is_ok) {
            self.shared.agenda.counters.commits += 1;
            self.commits.failures = 0;
        } else {
            self.commits.failures = self.commits.failures.saturating_add(1);
            let delay = RETRY_DELAY.saturating_mul(self.commits.failures).min(MAX_RETRY_DELAY);
            self.commits.not_before =
                self.shared.agenda.now + delay.min(self.shared.settings.lease.refresh);
            self.commits.commit_soon();
        }
        self.commits.accepted |= proved;
        if let Some(length) = self.shared.settings.lease.per_commit.filter(|_| proved) {
            let until = (flight.sent + length).min(self.commits.session_end.unwrap_or(Time::NEVER));
            self.handle_lease(until);
            if !self.has_lease() {
                self.commits.not_before = self.shared.agenda.now + RETRY_DELAY;
            }
        }
    }

    /// Learns from one entry's result how much the broker takes. Returns whether it was an error,
    /// and not just a size that was tried and is too large.
    fn fit_sizes(
        &mut self,
        flight: &InFlight,
        (epoch, metadata_len): (Epoch, usize),
        result: Result<(), CommitError>,
    ) -> bool {
        let (is_trial, limit) = (flight.trial == Some(epoch), &mut self.shared.metadata_bytes);
        let is_error = match result {
            Ok(()) if is_trial => {
                *limit = DEFAULT_MAX_BYTES;
                return false;
            }
            Ok(()) => return false,
            Err(CommitError::Other) => return true,
            Err(CommitError::RequestTooLarge) if flight.entries.len() > 1 => {
                self.commits.max_entries = Some(flight.entries.len() / 2);
                false
            }
            Err(_) if is_trial => false,
            Err(_) => {
                *limit = (*limit).min(metadata_len / 2);
                true
            }
        };
        self.commits.next_trial = self.shared.agenda.now + TRIAL_INTERVAL;
        is_error
    }

    /// No commit proves ownership beyond this time, until a later call moves it.
    pub fn handle_session_end(&mut self, end: Time) {
        self.commits.session_end = Some(end);
    }

    /// Ownership of every assigned partition is proved until `until`.
    pub fn handle_lease(&mut self, until: Time) {
        if until > self.shared.agenda.now && !self.ownerships.is_empty() {
            if self.commits.lease == LeaseState::Expired {
                self.shared.agenda.tell(Event::LeaseRegained);
            }
            self.commits.lease = LeaseState::Held;
            self.commits.lease_until = self.commits.lease_until.max(until);
        }
    }

    /// Sets the terms of the lease, for groups whose broker dictates them.
    pub fn set_lease_terms(&mut self, lease: Lease) {
        self.shared.settings.lease = lease;
    }

    /// Workers must start no call from this time on.
    pub fn lease_until(&self) -> Time {
        self.commits.lease_until
    }

    pub fn has_lease(&self) -> bool {
        self.commits.lease == LeaseState::Held
    }

    /// Whether the broker has ever taken a commit. No call starts before, since a group whose
    /// commits are refused would repeat all its work.
    pub fn has_committed(&self) -> bool {
        self.commits.accepted
    }

    pub fn lease_expired(&self) -> bool {
        self.commits.lease == LeaseState::Expired
    }

    /// Whether the broker has a start position for every owned partition.
    pub fn starts_are_committed(&self) -> bool {
        self.ownerships.values().all(|owned| owned.committed.is_some())
    }

    pub(super) fn check_lease(&mut self) {
        if self.has_lease() && self.shared.agenda.now >= self.commits.lease_until {
            self.commits.lease = LeaseState::Expired;
            let events = &mut self.shared.agenda.events;
            events.push_back(Event::LeaseExpired);
            events.extend(self.ownerships.keys().map(|&epoch| Event::Interrupt(epoch)));
            events.push_back(Event::PurgeOutputs);
        }
    }

    pub(super) fn next_commit_timeout(&self) -> Time {
        let expiry = if self.has_lease() { self.commits.lease_until } else { Time::NEVER };
        self.next_commit().min(expiry)
    }

    fn next_commit(&self) -> Time {
        let commits = &self.commits;
        // Without a lease, a commit is safe only where the broker fences it. It is then the probe.
        let fenced = self.shared.settings.lease.per_commit.is_some();
        if commits.in_flight.is_some()
            || self.ownerships.is_empty()
            || !(fenced || self.has_lease())
        {
            Time::NEVER
        } else if self.has_lease() && commits.left_over.is_empty() {
            commits.next.min(commits.next_refresh).max(commits.not_before)
        } else {
            commits.not_before
        }
    }
}
