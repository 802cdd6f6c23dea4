//! Commits, one at a time. Where the broker fences them, each one that succeeds extends the lease.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Processor;
use crate::checkpoint::DEFAULT_MAX_BYTES;
use crate::{Commit, CommitError, Committed, Epoch, Event, Time, TopicPartition};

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
    /// When changed partitions are next committed.
    next: Time,
    /// When all are, which renews the lease and keeps idle offsets from expiring.
    next_refresh: Time,
    not_before: Time,
    failures: u32,
    any_accepted: bool,
    /// This host's last commits, kept under `broadcast`. If its group is deleted while it is cut
    /// off, it resumes from them.
    last_sent: BTreeMap<TopicPartition, Committed>,
}

#[derive(Clone, Debug)]
struct InFlight {
    sent: Time,
    /// Ascending by epoch, with the offset and the length of the metadata.
    entries: Vec<(Epoch, i64, usize)>,
    /// The entry that is padded to the full size.
    trial: Option<Epoch>,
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

    pub fn last_sent(&self, partition: &TopicPartition) -> Option<&Committed> {
        self.last_sent.get(partition)
    }

    pub fn retain_topics(&mut self, exists: impl Fn(&str) -> bool) {
        self.last_sent.retain(|at, _| exists(&at.topic));
    }

    /// Forgets the partitions that were due.
    pub fn end_round(&mut self) {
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
            let names = owned.partition.topic.len() + shared.settings.group.len();
            bytes += metadata.len() + names + ENTRY_BYTES;
            let (partition, offset) = (owned.partition.clone(), checkpoint.base);
            if shared.settings.options.broadcast {
                let committed = Committed { offset, metadata: metadata.clone().into() };
                state.last_sent.insert(partition.clone(), committed);
            }
            commits.push(Commit { epoch, partition, offset, metadata });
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
        let refresh = now >= self.commits.next_refresh || !self.lease.is_held();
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
        self.shared.agenda.totals.commit_errors += u64::from(failed);
        if results.iter().all(Result::is_ok) {
            self.shared.agenda.totals.commits += 1;
            self.commits.failures = 0;
        } else {
            self.commits.failures = self.commits.failures.saturating_add(1);
            let delay = RETRY_DELAY.saturating_mul(self.commits.failures).min(MAX_RETRY_DELAY);
            self.commits.not_before =
                self.shared.agenda.now + delay.min(self.shared.settings.lease.refresh);
            self.commits.commit_soon();
        }
        self.commits.any_accepted |= proved;
        if let Some(length) = self.shared.settings.lease.per_commit.filter(|_| proved) {
            self.extend_lease((flight.sent + length).min(self.lease.membership_end()));
            if !self.lease.is_held() {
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

    /// Whether the broker has ever taken a commit. No call starts before, since a group whose
    /// commits are refused would repeat all its work.
    pub fn has_committed(&self) -> bool {
        self.commits.any_accepted
    }

    pub(super) fn next_commit(&self) -> Time {
        let commits = &self.commits;
        // Without a lease, a commit is safe only where the broker fences it. It is then the probe.
        let fenced = self.shared.settings.lease.per_commit.is_some();
        if commits.in_flight.is_some()
            || self.ownerships.is_empty()
            || !(fenced || self.lease.is_held())
        {
            Time::NEVER
        } else if self.lease.is_held() && commits.left_over.is_empty() {
            commits.next.min(commits.next_refresh).max(commits.not_before)
        } else {
            commits.not_before
        }
    }
}
