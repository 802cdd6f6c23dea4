//! Freeing records that are held up: by an operator's remedy, a deploy or a reload.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Stage;
use super::{Context, Keys};
use crate::ids::{LaneId, RecordId};
use crate::outbox::Outbox;
use crate::{DeadLetter, Event, Failure, FailureKind, OnFailure, Repeat};

/// What can be done about a record that is held up. Operators ask for these, and the core itself
/// retries after a deploy, a reload or a failed send.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Remedy {
    Retry,
    DeadLetter { topic: String },
    Skip,
}

/// By lane and record, the remedies that wait for a call, a send, a fetch or memory. A lane starts
/// no call while it has one.
#[derive(Clone, Debug, Default)]
pub(super) struct Remedies(BTreeMap<(LaneId, RecordId), Remedy>);

impl Remedies {
    pub fn add(&mut self, lane: LaneId, id: RecordId, remedy: &Remedy) {
        let waiting = self.0.entry((lane, id)).or_insert(Remedy::Retry);
        // A new try does not undo an operator's decision to give up.
        if *remedy != Remedy::Retry {
            waiting.clone_from(remedy);
        }
    }

    pub fn remove(&mut self, lane: LaneId, id: RecordId) {
        if !self.0.is_empty() {
            self.0.remove(&(lane, id));
        }
    }

    pub fn has(&self, lane: LaneId, id: RecordId) -> bool {
        self.0.contains_key(&(lane, id))
    }

    pub fn any_in(&self, lane: LaneId) -> bool {
        !self.0.is_empty() && self.in_lane(lane).next().is_some()
    }

    pub fn has_retry_in(&self, lane: LaneId) -> bool {
        self.in_lane(lane).any(|(_, remedy)| *remedy == Remedy::Retry)
    }

    pub fn are_all_dead_letters_in(&self, lane: LaneId) -> bool {
        self.in_lane(lane).all(|(_, remedy)| matches!(remedy, Remedy::DeadLetter { .. }))
    }

    fn in_lane(&self, lane: LaneId) -> impl Iterator<Item = (RecordId, &Remedy)> {
        self.0.range((lane, 0)..=(lane, u32::MAX)).map(|(&(_, id), remedy)| (id, remedy))
    }
}

impl Keys {
    /// Applies it to the records at these offsets, or else to every blocked one. Returns how many.
    pub fn remedy(
        &mut self,
        remedy: &Remedy,
        offsets: Option<&BTreeSet<i64>>,
        cx: &mut Context<'_>,
    ) -> usize {
        let is_chosen = |&id: &RecordId| {
            let entry = &self.queues[id];
            let is_named = offsets.map_or_else(
                || entry.is_blocked(cx.settings),
                |offsets| offsets.contains(&entry.record.offset),
            );
            is_named && self.is_open_to(id, remedy, cx.outbox)
        };
        let chosen: Vec<u32> = self.queues.ledger().ids().filter(is_chosen).collect();
        // A send that the producer keeps trying would never come back by itself.
        if !cx.settings.is_exactly_once() && chosen.iter().any(|&id| cx.outbox.get(id).is_some()) {
            cx.agenda.tell(Event::PurgeOutputs);
        }
        self.add_remedies(&chosen, remedy, cx);
        chosen.len()
    }

    /// Gives every blocked record a new try, and so too those that a call under way gives up on.
    pub fn unblock(&mut self, cx: &mut Context<'_>) {
        let mut ids: Vec<u32> = self.queues.ledger().ids().collect();
        for &id in &ids {
            self.queues[id].flags.outdated = true;
            self.queues[id].forget_awaited_output();
        }
        ids.retain(|&id| {
            self.queues[id].is_given_up(cx.settings) || self.queues[id].awaits_repair()
        });
        self.add_remedies(&ids, &Remedy::Retry, cx);
    }

    /// Memory that a remedy waits for may have been freed anywhere.
    pub fn retry_remedies(&mut self, cx: &mut Context<'_>) {
        let lanes: BTreeSet<u32> = self.remedies.0.keys().map(|&(lane, _)| lane).collect();
        lanes.into_iter().for_each(|lane| self.advance(lane, cx));
    }

    /// Each takes effect as soon as its lane allows.
    pub(super) fn add_remedies(&mut self, ids: &[RecordId], remedy: &Remedy, cx: &mut Context<'_>) {
        ids.iter().for_each(|&id| self.remedies.add(self.queues[id].lane, id, remedy));
        let lanes: BTreeSet<u32> = ids.iter().map(|&id| self.queues[id].lane).collect();
        lanes.into_iter().for_each(|lane| self.advance(lane, cx));
    }

    pub(super) fn apply_remedies(&mut self, lane: LaneId, cx: &mut Context<'_>) {
        if !self.remedies.any_in(lane) {
            return;
        }
        let mut waiting: Vec<_> =
            self.remedies.in_lane(lane).map(|(id, remedy)| (id, remedy.clone())).collect();
        waiting.sort_by_key(|&(id, _)| self.queues[id].serial);
        for (id, remedy) in waiting {
            if self.try_remedy(id, remedy, cx) {
                self.remedies.remove(lane, id);
            }
        }
    }

    /// Gives up on a record with no further call. None of its sends may be in flight.
    pub(super) fn discard(&mut self, id: RecordId, how: &OnFailure, cx: &mut Context<'_>) {
        let unknown = || Failure::new(FailureKind::Reject, "given up by an operator".to_owned());
        let failures = self.queues[id].failures.as_ref();
        let failure = failures.map_or_else(unknown, |failures| failures.last.clone());
        if cx.outbox.change_of(id).is_some() {
            self.rewind_after(id, cx);
        }
        self.drop_sends(id, cx);
        self.queues[id].decision.iter_mut().for_each(|decision| decision.receipt.outputs.clear());
        self.give_up(id, failure, true, how, cx);
    }

    fn is_open_to(&self, id: RecordId, remedy: &Remedy, outbox: &Outbox) -> bool {
        match self.queues[id].stage {
            // A letter for it could be redriven, and apply again.
            _ if self.queues[id].has_final_ack() && *remedy != Remedy::Retry => {
                *remedy == Remedy::Skip && self.has_stuck_output(id, outbox)
            }
            // Which timer it is for is not known before its turn.
            _ if self.queues[id].is_wake_up() && !self.queues[id].flags.is_timer => false,
            Stage::Rejected | Stage::Backoff(_) | Stage::VerdictAwaitsOutputs => true,
            Stage::Finishing => !outbox.is_confirmed(id),
            Stage::Queued | Stage::Delayed(_) | Stage::Running(_) | Stage::Writing(_) => {
                *remedy != Remedy::Retry
            }
            Stage::Replaced(_) => false,
        }
    }

    /// Returns false if it has to wait.
    fn try_remedy(&mut self, id: RecordId, remedy: Remedy, cx: &mut Context<'_>) -> bool {
        if !self.is_open_to(id, &remedy, cx.outbox) {
            return true;
        }
        let (entry, has_sends) = (&self.queues[id], cx.outbox.get(id).is_some());
        let is_running = matches!(entry.stage, Stage::Running(_));
        let lane_is_sending = cx.outbox.is_sending(entry.lane);
        let has_room = cx.outbox.may_keep_outputs(DeadLetter::cost(&entry.record), cx.outgoing)
            || self.awaited_by_cuts(cx.outbox) == Some(id);
        match remedy {
            // It has no result to discard, so only its wait ends.
            Remedy::Retry if !has_sends && !self.queues.is_before_cursor(id) => {
                (self.queues[id].stage, self.changed) = (Stage::Queued, true);
            }
            Remedy::Retry if lane_is_sending || self.queues.lane_of(id).running > 0 => {
                return false;
            }
            Remedy::Retry => self.rewind(id, Some(Repeat::Rewound), cx),
            _ if is_running || entry.awaits_write() || (has_sends && lane_is_sending) => {
                return false;
            }
            _ if entry.has_final_ack() => {
                self.drop_stuck_output(id, cx);
                return self.try_remedy(id, Remedy::Retry, cx);
            }
            _ if matches!(entry.stage, Stage::Writing(_)) => {
                self.withdraw_write(id, cx);
                return self.try_remedy(id, remedy, cx);
            }
            // A timer that is given up on has to be taken out of its cell.
            _ if entry.is_wake_up() && !self.has_cell_ready(id) => {
                entry.cell.into_iter().for_each(|cell| self.cells.want(cell));
                return false;
            }
            Remedy::DeadLetter { .. } if entry.flags.evicted => {
                self.evicted.want_back(entry.record.offset);
                return false;
            }
            Remedy::DeadLetter { .. } if !has_sends && !has_room => return false,
            Remedy::DeadLetter { .. } | Remedy::Skip => {
                let how = match remedy {
                    Remedy::DeadLetter { topic } => OnFailure::DeadLetter { topic },
                    _ => OnFailure::Skip,
                };
                self.discard(id, &how, cx);
                // It goes on once the database has the decision.
                if self.queues[id].awaits_write() {
                    return false;
                }
                self.queues[id].flags.stands_alone = !self.queues[id].is_wake_up();
            }
        }
        true
    }
}
