//! Freeing records that were given up on under `on_failure = "block"`.

use std::collections::BTreeSet;

use super::Partition;
use super::entry::Stage;
use crate::lanes::Lane;
use crate::processor::Shared;
use crate::{Failure, FailureKind, OnFailure};

/// What an operator can do about a record that is blocked or waits for a retry.
#[derive(Clone, Debug)]
pub enum Remedy {
    Retry,
    DeadLetter { topic: String },
    Skip,
}

impl Partition {
    /// Applies it to the records at these offsets, or else to every blocked one. Returns how many.
    pub fn remedy(
        &mut self,
        remedy: &Remedy,
        offsets: Option<&BTreeSet<i64>>,
        shared: &mut Shared,
    ) -> usize {
        let chosen = |&id: &u32| {
            let (entry, lane) = (&self.ledger[id], &self.lanes[self.ledger[id].lane]);
            let waits = matches!(entry.stage, Stage::Rejected | Stage::Backoff(_));
            let named = offsets.map_or_else(
                || entry.is_blocked(&shared.settings),
                |offsets| offsets.contains(&entry.record.offset),
            );
            waits && named && (lane.held || lane.cursor == Some(id))
        };
        let chosen: Vec<u32> = self.ledger.ids().filter(chosen).collect();
        for &id in &chosen {
            match remedy {
                Remedy::Retry => self.requeue(id, shared),
                Remedy::DeadLetter { topic } => {
                    self.discard(id, &OnFailure::DeadLetter { topic: topic.clone() }, shared)
                }
                Remedy::Skip => self.discard(id, &OnFailure::Skip, shared),
            }
        }
        chosen.len()
    }

    fn discard(&mut self, id: u32, how: &OnFailure, shared: &mut Shared) {
        let entry = &self.ledger[id];
        let lane = entry.lane;
        let unknown = || {
            Failure::new(
                FailureKind::Reject,
                "given up by an operator; its failures were on an earlier owner".to_owned(),
            )
        };
        let failure = entry.trouble.as_ref().map_or_else(unknown, |trouble| trouble.last.clone());
        self.give_up(id, failure, true, how, shared);
        let Lane { head, cursor, .. } = self.lanes[lane];
        let mut passed = std::iter::successors(Some(head), |&id| self.ledger[id].next)
            .take_while(|&id| Some(id) != cursor);
        self.lanes[lane].held = passed.any(|id| self.ledger[id].stage == Stage::Rejected);
        self.advance(lane, shared);
    }

    /// Gives every blocked record a new try, and so too those that a running call gives up on.
    pub fn unblock(&mut self, shared: &mut Shared) {
        for entry in &mut self.expected {
            entry.rejected = false;
            entry.due_secs.take_if(|_| shared.settings.exhausted(entry.failed_attempts));
        }
        for id in self.ledger.ids().collect::<Vec<_>>() {
            let entry = &mut self.ledger[id];
            entry.flags.outdated = matches!(entry.stage, Stage::Running(_) | Stage::Deferred);
            let exhausted = shared.settings.exhausted(entry.failed_attempts);
            if entry.stage == Stage::Rejected
                || (exhausted && matches!(entry.stage, Stage::Backoff(_)))
            {
                self.requeue(id, shared);
            }
        }
    }

    fn requeue(&mut self, id: u32, shared: &mut Shared) {
        let lane = self.ledger[id].lane;
        let mut again = vec![id];
        // Its key's later records ran before its output was refused. They run again after it, as
        // they would after a restart, so that the key's last output is its newest.
        if self.lanes[lane].held {
            let Lane { head, in_flight, ref repair, .. } = self.lanes[lane];
            again = std::iter::successors(Some(head), |&id| self.ledger[id].next).collect();
            let running =
                again.iter().any(|&id| matches!(self.ledger[id].stage, Stage::Running(_)));
            if running || in_flight > 0 || repair.is_some() {
                return;
            }
            (self.lanes[lane].held, self.lanes[lane].cursor) = (false, Some(head));
        }
        for id in again {
            self.take_sends(id, shared);
            self.ledger[id].stage = Stage::Queued;
        }
        self.dirty = true;
        self.wake(lane);
    }
}
