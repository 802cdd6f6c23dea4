//! The start and the end of an ownership.

use std::sync::Arc;
use std::time::Duration;

use super::Processor;
use crate::ownership::Ownership;
use crate::{Epoch, Event, Release, Start, Time, Topic};

impl Processor {
    pub fn assign(&mut self, topic: Arc<Topic>, partition: i32, start: Start) -> Epoch {
        let epoch = Epoch(self.next_epoch);
        self.next_epoch += 1;
        let owned = Ownership::open(epoch, (topic, partition), start, &mut self.shared);
        self.ownerships.insert(epoch, Box::new(owned));
        self.divide_budgets();
        self.commits.commit_soon();
        epoch
    }

    /// Drains the partition, commits it, and then reports [`Event::Released`].
    pub fn revoke(&mut self, epoch: Epoch) {
        self.revoke_within(epoch, self.shared.settings.options.drain_timeout);
    }

    /// Like [`revoke`](Self::revoke), with at most `limit` for running calls, even mid-drain.
    pub fn revoke_within(&mut self, epoch: Epoch, limit: Duration) {
        let deadline =
            self.shared.agenda.now + limit.min(self.shared.settings.options.drain_timeout);
        if let Some(owned) = self.ownerships.get_mut(&epoch) {
            self.draining.extend(owned.is_open().then_some(epoch));
            owned.drain(deadline, &mut self.shared);
        }
    }

    /// Someone else may own the partition already: no drain and no commit.
    pub fn lose(&mut self, epoch: Epoch) {
        self.release(epoch, Release::Lost);
    }

    pub(super) fn advance_drains(&mut self) {
        for epoch in self.draining.clone() {
            let owned = self.ownerships.get_mut(&epoch).expect("it is draining");
            if owned.advance_drain(&mut self.shared) {
                self.commits.commit_soon();
            }
            // A commit that is under way could land after the next owner's, so it is always awaited.
            if let Some(release) = owned.release(self.shared.agenda.now)
                && !self.commits.carries(epoch)
            {
                self.release(epoch, release);
            }
        }
    }

    pub(super) fn next_drain_deadline(&self) -> Time {
        let deadlines = self.draining.iter().map(|epoch| self.ownerships[epoch].deadline());
        // A deadline that has passed waits for the answer to a commit, not for the clock.
        deadlines.filter(|&at| at > self.shared.agenda.now).min().unwrap_or(Time::NEVER)
    }

    pub(super) fn divide_budgets(&mut self) {
        self.shared.divide_buffer(self.ownerships.values().map(|owned| owned.held_bytes()));
    }

    fn release(&mut self, epoch: Epoch, release: Release) {
        let Some(owned) = self.ownerships.remove(&epoch) else {
            return;
        };
        self.dispatch.busy -= usize::from(owned.runs > 0);
        self.draining.retain(|&other| other != epoch);
        owned.close(&mut self.shared);
        self.shared.agenda.tell(Event::Released(epoch, release));
        self.divide_budgets();
        if self.ownerships.is_empty() {
            self.commits.end_lease();
        }
    }
}
