//! The policies that act on a record before its call: the blocklist, compaction and the key's quota.
//! They act only on the first of a lane, so that its records still finish in order.

use super::entry::{Entry, Stage};
use super::{Context, Keys, Remedy};
use crate::flow::Role;
use crate::ids::{LaneId, RecordId};
use crate::{Failure, FailureKind, OnFailure, Ordering, Record, Time};

/// A key with this many records waiting outruns its handler, even if it keeps to its rate.
const LONG_LANE: u32 = 1000;

/// What happens to a record in place of a call.
pub(super) enum PolicyAction {
    GiveUp(OnFailure),
    Wait(Time),
    Compact,
    /// To this shaping topic.
    Divert(String),
}

impl Keys {
    /// The policies have changed, so records that wait are looked at again.
    pub fn policies_changed(&mut self, cx: &mut Context<'_>) {
        self.role = cx.settings.flow.role(&self.topic.name);
        let mut listed = Vec::new();
        for id in self.queues.ledger().ids().collect::<Vec<_>>() {
            let Entry { record, stage, .. } = &self.queues[id];
            let waits = matches!(stage, Stage::Rejected | Stage::Backoff(_));
            listed.extend((waits && cx.settings.flow.is_blocklisted(record)).then_some(id));
            if let Stage::Delayed(due) = *stage {
                self.redeliver(id, due, cx.outbox);
            }
        }
        self.add_remedies(&listed, &Remedy::Retry, cx);
    }

    /// Whether a record that is being admitted is to be diverted. That is judged as it arrives: by the
    /// time of its call, a slow handler would have made any key look quiet.
    pub(super) fn arrives_over_quota(
        &self,
        record: &Record,
        lane: Option<LaneId>,
        cx: &mut Context<'_>,
    ) -> bool {
        let (Some(quota), Some(key), Role::Source) =
            (&cx.settings.flow.quota, record.key(), self.role)
        else {
            return false;
        };
        let hash = cx.flow.hash(key);
        cx.flow.hottest.count(hash, key);
        let backed_up = cx.settings.options.ordering == Ordering::Key
            && lane.is_some_and(|lane| self.queues.lanes()[lane].len >= LONG_LANE.max(quota.burst));
        // A copy of a record whose headers cannot be read would pass for a sound one.
        quota.shaping.is_some()
            && !record.headers_unreadable
            && (backed_up || cx.flow.keys.try_take(hash, quota, cx.agenda.now).is_err())
    }

    pub(super) fn ask_policies(
        &mut self,
        id: RecordId,
        cx: &mut Context<'_>,
    ) -> Option<PolicyAction> {
        let is_letter = self.letter_id(id, cx.settings).is_some();
        let (flow, entry, now) = (&cx.settings.flow, &mut self.queues[id], cx.agenda.now);
        let key = entry.record.key()?;
        if let Some(list) = flow.blocklist.as_ref().filter(|list| list.keys.contains(key)) {
            return Some(PolicyAction::GiveUp(list.fate.clone()));
        } else if self.role != Role::Source {
            return None;
        }
        // Any other lane holds several keys, whose records must not replace each other.
        let by_key = cx.settings.options.ordering == Ordering::Key;
        let may_compact = by_key && !entry.flags.survived_compaction && entry.is_untried();
        if let Some(linger) = flow.compaction.filter(|_| may_compact) {
            let due = entry.admitted + linger;
            return Some(if due > now { PolicyAction::Wait(due) } else { PolicyAction::Compact });
        }
        let quota = flow.quota.as_ref()?;
        if let Some(shaping) = &quota.shaping {
            return (entry.flags.over_quota && !is_letter && !entry.record.headers_unreadable)
                .then(|| PolicyAction::Divert(shaping.topic.clone()));
        } else if !entry.flags.counted_in_quota
            && let Err(due) = cx.flow.keys.try_take(cx.flow.hash(key), quota, now)
        {
            cx.agenda.totals.over_quota +=
                u64::from(!std::mem::replace(&mut entry.flags.over_quota, true));
            return Some(PolicyAction::Wait(due));
        }
        entry.flags.counted_in_quota = true;
        None
    }

    pub(super) fn apply_policy(
        &mut self,
        id: RecordId,
        action: PolicyAction,
        cx: &mut Context<'_>,
    ) {
        let lane = self.queues[id].lane;
        match action {
            PolicyAction::GiveUp(how) => {
                cx.agenda.totals.blocked_keys += 1;
                cx.agenda.totals.count_failure(FailureKind::BlockedKey);
                let reason = "its key is in `key_blocklist`".to_owned();
                self.give_up(id, Failure::new(FailureKind::BlockedKey, reason), true, &how, cx);
            }
            PolicyAction::Wait(due) => self.delay(id, due, cx),
            PolicyAction::Compact => self.queues.compact(id),
            PolicyAction::Divert(topic) => {
                cx.agenda.totals.over_quota += 1;
                self.move_to(id, &topic, None, cx);
            }
        }
        self.advance(lane, cx);
    }
}
