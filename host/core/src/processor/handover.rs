//! The start and the end of an ownership.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::Processor;
use crate::partition::{Drain, DrainStage, Partition};
use crate::{Epoch, Event, Release, Start, Time, Topic};

/// How long outputs may still be confirmed after `drain_timeout`.
const OUTPUT_GRACE: Duration = Duration::from_secs(1);
/// How long the last commit is tried again before the partition is released without it.
const COMMIT_PATIENCE: Duration = Duration::from_secs(10);

impl Processor {
    pub fn assign(&mut self, topic: Arc<Topic>, partition: i32, start: Start) -> Epoch {
        let epoch = Epoch(self.next_epoch);
        self.next_epoch += 1;
        let mut partition = Partition::new(epoch, topic, partition, start, &mut self.shared);
        self.shared.events.push_back(partition.start_fetch(0));
        self.partitions.insert(epoch, Box::new(partition));
        self.divide_budgets();
        self.commits.hurry();
        epoch
    }

    /// Drains the partition, commits it, and then reports [`Event::Released`].
    pub fn revoke(&mut self, epoch: Epoch) {
        self.revoke_within(epoch, self.shared.settings.drain_timeout);
    }

    /// Like [`revoke`](Self::revoke), with at most `limit` for running calls, even mid-drain.
    pub fn revoke_within(&mut self, epoch: Epoch, limit: Duration) {
        let deadline = self.shared.now + limit.min(self.shared.settings.drain_timeout);
        let Some(partition) = self.partitions.get_mut(&epoch) else {
            return;
        };
        match &mut partition.drain {
            Some(drain) if drain.stage == DrainStage::Calls => {
                drain.deadline = drain.deadline.min(deadline)
            }
            Some(_) => {}
            None => {
                partition.drain = Some(Drain { stage: DrainStage::Calls, deadline, clean: true });
                partition.drop_inbox(&mut self.shared);
                self.shared.events.push_back(Event::Halt(epoch));
                self.draining.push(epoch);
            }
        }
    }

    /// Someone else may own the partition already: no drain and no commit.
    pub fn lose(&mut self, epoch: Epoch) {
        self.release(epoch, Release::Lost);
    }

    pub(super) fn advance_drains(&mut self) {
        for epoch in self.draining.clone() {
            if let Some(release) = self.advance_drain(epoch) {
                self.release(epoch, release);
            }
        }
    }

    pub(super) fn next_drain_deadline(&self) -> Time {
        let drains = self.draining.iter().filter_map(|epoch| self.partitions[epoch].drain);
        // A deadline that has passed waits for the answer to a commit, not for the clock.
        let ahead = drains.map(|drain| drain.deadline).filter(|&at| at > self.shared.now);
        ahead.min().unwrap_or(Time::NEVER)
    }

    fn advance_drain(&mut self, epoch: Epoch) -> Option<Release> {
        let now = self.shared.now;
        let partition = self.partitions.get_mut(&epoch)?;
        let mut drain = partition.drain?;
        let busy =
            drain.stage != DrainStage::Commit && (partition.runs > 0 || partition.awaits_broker());
        if drain.stage == DrainStage::Calls && busy && now >= drain.deadline {
            drain = Drain {
                stage: DrainStage::Outputs,
                deadline: now + OUTPUT_GRACE,
                clean: partition.runs == 0,
            };
            self.shared.events.push_back(Event::Interrupt(epoch));
        }
        if drain.stage != DrainStage::Commit && (!busy || now >= drain.deadline) {
            let clean = drain.clean && !partition.has_unconfirmed();
            drain = Drain { stage: DrainStage::Commit, deadline: now + COMMIT_PATIENCE, clean };
            self.commits.hurry();
        }
        partition.drain = Some(drain);

        // A commit that is under way could land after the next owner's, so it is always awaited.
        if drain.stage != DrainStage::Commit || self.commits.carries(epoch) {
            None
        } else if !partition.dirty {
            Some(if drain.clean { Release::Clean } else { Release::Cut })
        } else {
            (now >= drain.deadline).then_some(Release::Uncommitted)
        }
    }

    fn release(&mut self, epoch: Epoch, release: Release) {
        let Some(mut partition) = self.partitions.remove(&epoch) else {
            return;
        };
        partition.drop_inbox(&mut self.shared);
        self.dispatch.busy -= usize::from(partition.runs > 0);
        self.draining.retain(|&other| other != epoch);
        self.shared.timers.retain(|&Reverse((_, other, _))| other != epoch);
        self.shared.events.push_back(Event::Interrupt(epoch));
        if partition.has_sends_in_flight() {
            self.shared.events.push_back(Event::PurgeOutputs);
        }
        self.shared.events.push_back(Event::Released(epoch, release));
        self.divide_budgets();
        if self.partitions.is_empty() {
            self.commits.end_lease();
        }
    }

    pub(super) fn divide_budgets(&mut self) {
        let partitions = || self.partitions.values();
        self.shared.records.divide(partitions().map(|p| p.record_bytes));
        self.shared.outputs.divide(partitions().map(|p| p.output_bytes));
        self.shared.prefetch.divide(self.partitions.len());
    }
}
