//! Freeing records that are held up: by an operator's remedy, a deploy or a reload.

use std::collections::BTreeSet;

use super::Partition;
use super::entry::Stage;
use crate::processor::Shared;
use crate::{DeadLetter, Event, Failure, FailureKind, Notice, OnFailure, Repeat};

/// What an operator can do about an unfinished record.
#[derive(Clone, Debug, Eq, PartialEq)]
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
            let entry = &self.ledger[id];
            let named = offsets.map_or_else(
                || entry.is_blocked(&shared.settings),
                |offsets| offsets.contains(&entry.record.offset),
            );
            named && entry.is_open_to(remedy)
        };
        let chosen: Vec<u32> = self.ledger.ids().filter(chosen).collect();
        // A send that the producer keeps trying would never come back by itself.
        if chosen.iter().any(|&id| self.ledger[id].sends.is_some()) {
            shared.events.push_back(Event::PurgeOutputs);
        }
        self.prescribe(&chosen, remedy, shared);
        chosen.len()
    }

    /// Gives every blocked record a new try, and so too those that a call under way gives up on.
    pub fn unblock(&mut self, shared: &mut Shared) {
        for entry in &mut self.expected {
            entry.rejected = false;
            entry.due_secs.take_if(|_| shared.settings.exhausted(entry.failed_attempts));
        }
        let mut blocked = Vec::new();
        for id in self.ledger.ids().collect::<Vec<_>>() {
            let entry = &mut self.ledger[id];
            entry.flags.outdated = true;
            let exhausted = shared.settings.exhausted(entry.failed_attempts);
            let is_blocked = entry.stage == Stage::Rejected
                || (exhausted && matches!(entry.stage, Stage::Backoff(_)));
            blocked.extend(is_blocked.then_some(id));
        }
        self.prescribe(&blocked, &Remedy::Retry, shared);
    }

    /// Each takes effect as soon as its lane allows. Until then the lane starts no call.
    pub(super) fn prescribe(&mut self, ids: &[u32], remedy: &Remedy, shared: &mut Shared) {
        let mut lanes = BTreeSet::new();
        for &id in ids {
            let lane = self.ledger[id].lane;
            lanes.insert(lane);
            let waiting = self.remedies.entry((lane, id)).or_insert_with(|| remedy.clone());
            // A new try does not undo an operator's decision to give up.
            if *remedy != Remedy::Retry {
                waiting.clone_from(remedy);
            }
        }
        lanes.into_iter().for_each(|lane| self.advance(lane, shared));
    }

    /// Memory that a remedy waits for may have been freed anywhere.
    pub fn retry_remedies(&mut self, shared: &mut Shared) {
        let lanes: BTreeSet<u32> = self.remedies.keys().map(|&(lane, _)| lane).collect();
        lanes.into_iter().for_each(|lane| self.advance(lane, shared));
    }

    pub(super) fn awaits_remedy(&self, lane: u32) -> bool {
        !self.remedies.is_empty() && self.remedies_in(lane).next().is_some()
    }

    pub(super) fn awaits_new_try(&self, lane: u32) -> bool {
        self.remedies_in(lane).any(|id| self.remedies[&(lane, id)] == Remedy::Retry)
    }

    pub(super) fn apply_remedies(&mut self, lane: u32, shared: &mut Shared) {
        let mut ids: Vec<u32> = self.remedies_in(lane).collect();
        ids.sort_by_key(|&id| self.ledger[id].record.offset);
        for id in ids {
            let remedy = self.remedies[&(lane, id)].clone();
            if self.try_remedy(id, remedy, shared) {
                self.remedies.remove(&(lane, id));
            }
        }
    }

    fn remedies_in(&self, lane: u32) -> impl Iterator<Item = u32> {
        self.remedies.range((lane, 0)..=(lane, u32::MAX)).map(|(&(_, id), _)| id)
    }

    /// Returns false if it has to wait for a call, a send, a fetch or memory.
    fn try_remedy(&mut self, id: u32, remedy: Remedy, shared: &mut Shared) -> bool {
        let (entry, lane) = (&self.ledger[id], &self.lanes[self.ledger[id].lane]);
        let is_running = matches!(entry.stage, Stage::Running(_));
        if !entry.is_open_to(&remedy) {
            return true;
        }
        let has_room = shared.outputs.tolerates(self.output_bytes, DeadLetter::cost(&entry.record));
        match remedy {
            Remedy::Retry if entry.sends.is_none() && !self.is_passed(id) => {
                (self.ledger[id].stage, self.dirty) = (Stage::Queued, true);
            }
            Remedy::Retry if lane.in_flight > 0 || lane.running > 0 => {
                return false;
            }
            Remedy::Retry => self.rewind(id, shared),
            _ if is_running || (entry.sends.is_some() && lane.in_flight > 0) => return false,
            Remedy::DeadLetter { .. } if entry.flags.evicted => {
                self.want_back(id);
                return false;
            }
            Remedy::DeadLetter { .. } if entry.sends.is_none() && !has_room => return false,
            Remedy::DeadLetter { topic } => {
                self.discard(id, &OnFailure::DeadLetter { topic }, shared)
            }
            Remedy::Skip => self.discard(id, &OnFailure::Skip, shared),
        }
        true
    }

    /// None of its sends may be with the producer.
    pub(super) fn discard(&mut self, id: u32, how: &OnFailure, shared: &mut Shared) {
        let unknown = || Failure::new(FailureKind::Reject, "given up by an operator".to_owned());
        let trouble = self.ledger[id].trouble.as_ref();
        let failure = trouble.map_or_else(unknown, |trouble| trouble.last.clone());
        self.take_sends(id, shared);
        self.give_up(id, failure, true, how, shared);
    }

    /// Has the record called again. So are the later ones of its key that have run ahead of it, as
    /// they would be after a restart, so that the key's last effect is its newest.
    fn rewind(&mut self, first: u32, shared: &mut Shared) {
        let lane = self.ledger[first].lane;
        if self.is_passed(first) {
            self.lanes[lane].cursor = Some(first);
        }
        for id in self.lane_from(first).collect::<Vec<_>>() {
            let entry = &self.ledger[id];
            if id == first || entry.flags.acked || entry.stage == Stage::Deferred {
                self.take_sends(id, shared);
                (self.ledger[id].stage, self.ledger[id].flags.acked) = (Stage::Queued, false);
                self.notify(id, Notice::Repeating(Repeat::Rewound), shared);
            }
        }
        self.update_held(lane);
        self.dirty = true;
    }
}
