//! Commits, one at a time, and the lease that rests on them.

use std::time::Duration;

use super::Processor;
use crate::{Commit, CommitError, Epoch, Event, Lease, Time};

const RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub(super) struct Commits {
    in_flight: Option<InFlight>,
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
    pub fn hurry(&mut self) {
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
    }
}

impl Processor {
    /// The next commit. Answer it with [`handle_committed`](Self::handle_committed).
    pub fn poll_commit(&mut self) -> Option<Vec<Commit>> {
        let now = self.shared.now;
        if now < self.next_commit() {
            return None;
        }
        let refresh = now >= self.commits.next_refresh || !self.has_lease();
        self.commits.next = now + self.shared.settings.commit_interval;
        if refresh {
            self.commits.next_refresh = now + self.shared.settings.lease.refresh;
        }
        let mut commits = Vec::new();
        for partition in self.partitions.values_mut() {
            if std::mem::take(&mut partition.dirty) || refresh {
                let checkpoint = partition.checkpoint(&self.shared);
                commits.push(Commit {
                    epoch: partition.epoch,
                    offset: checkpoint.base,
                    metadata: checkpoint.encode(self.shared.metadata_bytes),
                });
            }
        }
        if commits.is_empty() {
            return None;
        }
        let entries = commits.iter().map(|c| (c.epoch, c.offset, c.metadata.len())).collect();
        self.commits.in_flight = Some(InFlight { sent: now, entries });
        Some(commits)
    }

    /// One result for each entry of the last commit, in its order.
    pub fn handle_committed(&mut self, results: &[Result<(), CommitError>]) {
        let InFlight { sent, entries } = self.commits.in_flight.take().expect("a commit was sent");
        assert_eq!(results.len(), entries.len());
        let mut proved = false;
        for (&(epoch, offset, metadata_len), result) in entries.iter().zip(results) {
            if *result == Err(CommitError::MetadataTooLarge) {
                self.shared.metadata_bytes = self.shared.metadata_bytes.min(metadata_len / 2);
            }
            let Some(partition) = self.partitions.get_mut(&epoch) else {
                continue;
            };
            if result.is_ok() {
                partition.committed = Some(offset);
                proved = true;
            } else {
                partition.dirty = true;
            }
        }
        if results.iter().all(Result::is_ok) {
            self.shared.counters.commits += 1;
            self.commits.failures = 0;
        } else {
            self.shared.counters.commit_errors += 1;
            self.commits.failures = self.commits.failures.saturating_add(1);
            let delay = RETRY_DELAY.saturating_mul(self.commits.failures).min(MAX_RETRY_DELAY);
            self.commits.not_before =
                self.shared.now + delay.min(self.shared.settings.lease.refresh);
            self.commits.hurry();
        }
        self.commits.accepted |= proved;
        if let Some(length) = self.shared.settings.lease.per_commit.filter(|_| proved) {
            self.handle_lease(sent + length);
        }
    }

    /// Ownership of every assigned partition is proved until `until`.
    pub fn handle_lease(&mut self, until: Time) {
        if until > self.shared.now && !self.partitions.is_empty() {
            if self.commits.lease == LeaseState::Expired {
                self.shared.events.push_back(Event::LeaseRegained);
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
        self.partitions.values().all(|partition| partition.committed.is_some())
    }

    pub(super) fn check_lease(&mut self) {
        if self.has_lease() && self.shared.now >= self.commits.lease_until {
            self.commits.lease = LeaseState::Expired;
            let events = &mut self.shared.events;
            events.push_back(Event::LeaseExpired);
            events.extend(self.partitions.keys().map(|&epoch| Event::Interrupt(epoch)));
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
            || self.partitions.is_empty()
            || !(fenced || self.has_lease())
        {
            Time::NEVER
        } else if self.has_lease() {
            commits.next.min(commits.next_refresh).max(commits.not_before)
        } else {
            commits.not_before
        }
    }
}
