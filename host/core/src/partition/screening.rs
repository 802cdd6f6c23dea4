//! The policies that act on a record before its call: the blocklist, compaction and the key's quota.
//! They act only on the first of a lane, so that its records still finish in order.

use std::hash::BuildHasher;

use super::entry::{Entry, Stage};
use super::{Partition, Remedy};
use crate::flow::Role;
use crate::processor::Shared;
use crate::{Failure, FailureKind, OnFailure, Ordering, Record, Time};

/// A key with this many records waiting outruns its handler, even if it keeps to its rate.
const LONG_LANE: u32 = 1000;

/// What happens to a record in place of a call.
pub(super) enum Detour {
    Drop(OnFailure),
    Wait(Time),
    Compact,
    Divert(String),
}

impl Partition {
    /// Whether a record that is being admitted is to be diverted. That is judged as it arrives: by the
    /// time of its call, a slow handler would have made any key look quiet.
    pub(super) fn meter_arrival(
        &self,
        record: &Record,
        lane: Option<u32>,
        shared: &mut Shared,
    ) -> bool {
        let (Some(quota), Some(key), Role::Source) =
            (&shared.settings.flow.quota, record.key(), self.role)
        else {
            return false;
        };
        let hash = shared.hasher.hash_one(key);
        shared.valves.hottest.count(hash, key);
        let backed_up = shared.settings.ordering == Ordering::Key
            && lane.is_some_and(|lane| self.lanes[lane].len >= LONG_LANE.max(quota.burst));
        // A copy of a record whose headers cannot be read would pass for a sound one.
        quota.shaping.is_some()
            && !record.headers_unreadable
            && (backed_up || shared.valves.keys.pass(hash, quota, shared.now).is_err())
    }

    pub(super) fn screen(&mut self, id: u32, shared: &mut Shared) -> Option<Detour> {
        let (flow, entry) = (&shared.settings.flow, &mut self.ledger[id]);
        let key = entry.record.key()?;
        if let Some(list) = flow.blocklist.as_ref().filter(|list| list.keys.contains(key)) {
            return Some(Detour::Drop(list.fate.clone()));
        } else if self.role != Role::Source {
            return None;
        }
        // Any other lane holds several keys, whose records must not replace each other.
        let by_key = shared.settings.ordering == Ordering::Key;
        if let Some(linger) =
            flow.compaction.filter(|_| by_key && !entry.flags.chosen && is_untried(entry))
        {
            let due = entry.admitted + linger;
            return Some(if due > shared.now { Detour::Wait(due) } else { Detour::Compact });
        }
        let quota = flow.quota.as_ref()?;
        if let Some(shaping) = &quota.shaping {
            return (entry.flags.over_quota && !entry.record.headers_unreadable)
                .then(|| Detour::Divert(shaping.topic.clone()));
        } else if !entry.flags.metered
            && let Err(due) =
                shared.valves.keys.pass(shared.hasher.hash_one(key), quota, shared.now)
        {
            shared.counters.over_quota +=
                u64::from(!std::mem::replace(&mut entry.flags.over_quota, true));
            return Some(Detour::Wait(due));
        }
        entry.flags.metered = true;
        None
    }

    pub(super) fn take_detour(&mut self, id: u32, detour: Detour, shared: &mut Shared) {
        let lane = self.ledger[id].lane;
        match detour {
            Detour::Drop(fate) => {
                shared.counters.blocked_keys += 1;
                shared.counters.failures[FailureKind::BlockedKey as usize] += 1;
                let failure = Failure::new(
                    FailureKind::BlockedKey,
                    "its key is in `key_blocklist`".to_owned(),
                );
                self.give_up(id, failure, true, &fate, shared);
            }
            Detour::Wait(due) => self.delay(id, due, shared),
            Detour::Compact => self.compact(id),
            Detour::Divert(topic) => {
                shared.counters.over_quota += 1;
                self.move_to(id, &topic, None, shared);
            }
        }
        self.advance(lane, shared);
    }

    /// A record that has been tried ends the stretch, so that it keeps its attempts and its backoff.
    fn compact(&mut self, first: u32) {
        let newer = |&id: &u32| {
            let will_run = |&next: &u32| {
                !matches!(self.ledger[next].stage, Stage::Settled | Stage::Replaced(_))
            };
            self.ledger[id].next.filter(|_| is_untried(&self.ledger[id])).filter(will_run)
        };
        let mut replaced: Vec<u32> = std::iter::successors(Some(first), newer).collect();
        let newest = replaced.pop().expect("the first, at least");
        replaced.into_iter().for_each(|id| self.ledger[id].stage = Stage::Replaced(newest));
        self.ledger[newest].flags.chosen = true;
        self.lanes[self.ledger[newest].lane].cursor = Some(newest);
    }

    /// Undoes a compaction whose newest record will not run here.
    pub(super) fn reinstate(&mut self, newest: u32) {
        let mut next = newest;
        while let Some(id) = self.ledger[next]
            .previous
            .filter(|&id| self.ledger[id].stage == Stage::Replaced(newest))
        {
            self.ledger[id].stage = Stage::Queued;
            if self.is_passed(id) {
                self.lanes[self.ledger[id].lane].cursor = Some(id);
            }
            next = id;
        }
        self.wake(self.ledger[next].lane);
    }

    /// The policies have changed, so records that wait are looked at again.
    pub fn rescreen(&mut self, shared: &mut Shared) {
        self.role = shared.settings.flow.role(&self.topic.name);
        let mut listed = Vec::new();
        for id in self.ledger.ids().collect::<Vec<_>>() {
            let Entry { record, stage, .. } = &self.ledger[id];
            let waits = matches!(stage, Stage::Rejected | Stage::Backoff(_));
            listed.extend((waits && shared.settings.flow.lists(record)).then_some(id));
            if let Stage::Delayed(due) = *stage {
                self.redeliver(id, due);
            }
        }
        self.prescribe(&listed, &Remedy::Retry, shared);
    }
}

fn is_untried(entry: &Entry) -> bool {
    entry.stage == Stage::Queued && entry.failed_attempts == 0 && entry.trouble.is_none()
}
