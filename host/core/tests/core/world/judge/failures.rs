//! What the core may make of a failure. The core says what it did, and each claim is checked.

use std::collections::BTreeSet;
use std::time::Duration;

use penstock_core::*;

use super::super::{Item, Log};
use super::{Judge, Ownership, Tenure};

impl Tenure {
    pub fn failed_attempts(&self, record: &Record) -> u32 {
        let brought = record.origin.as_ref().map_or(0, |origin| origin.failed_attempts);
        brought.max(self.attempts.get(&record.offset).copied().unwrap_or(0))
    }
}

impl Judge {
    pub fn may_rewind(&mut self) {
        self.may_rewind = true;
    }

    pub fn may_give_up(&mut self, at: Ownership, offsets: &BTreeSet<i64>) {
        self.tenure(at).doomed.extend(offsets);
    }

    pub fn breaker_changed(&mut self, host: usize, is_open: bool) {
        let breaker = self.breakers.entry(host).or_default();
        (breaker.is_open, breaker.was_open) = (is_open, true);
    }

    /// The core hears of an ack only with its run's report.
    pub fn reported(&mut self, host: usize, report: &Report, now: Time) {
        let is_ack = |(_, result): &(Ticket, CallResult)| result.is_ack();
        if self.settings.flow.breaker.is_some() && report.results.iter().any(is_ack) {
            self.breakers.entry(host).or_default().last_ack = now;
        }
    }

    pub fn noticed(&mut self, at: Ownership, offset: i64, notice: &Notice, log: &Log, now: Time) {
        if offset < 0 && matches!(notice, Notice::GaveUp { fate: Fate::Skip, .. }) {
            self.skipped_timers.insert(at.partition);
        }
        let Some(item) = self.tenures[&at].item(offset, log) else { return };
        let id = (at.partition, offset);
        match notice {
            &Notice::Retrying { failed_attempts, .. } => {
                self.check_retry(at, item, failed_attempts)
            }
            Notice::GaveUp { failure, failed_attempts, fate } => {
                let follows_receipt = self.writes.inherits_giving_up(at, offset)
                    || (self.keeps_receipts()
                        && *fate != Fate::Block
                        && self.tenures[&at].settled.contains(&offset)
                        && self.abandoned.contains(&id));
                if !follows_receipt {
                    self.check_giving_up(at, item, (failure.kind, *failed_attempts), now);
                }
                self.abandoned.insert(id);
                self.given_up.extend((*fate == Fate::Skip).then_some(id));
                match fate {
                    // If it was acked, its output was refused, and its key has run ahead.
                    Fate::Block => _ = self.tenure(at).blocked.insert(offset),
                    _ => _ = self.tenure(at).settled.insert(offset),
                }
            }
            Notice::Repeating(why) => {
                self.may_rewind |= *why != Repeat::Rewound;
                if !self.writes.is_stored(id) {
                    self.tenure(at).failed.remove(&offset);
                }
                if self.settings.is_exactly_once() && *why == Repeat::Rewound {
                    self.tenure(at).passed.remove(&offset);
                    self.tenure(at).taken_back.insert(offset);
                    self.tenure(at).handed_out.values_mut().for_each(|is_late| *is_late = true);
                }
                if self.tenure(at).settled.remove(&offset) {
                    demand!(
                        self,
                        self.may_rewind,
                        "repeat: {at:?} undid the ack of {offset} for no cause"
                    );
                    self.undone.insert(id);
                } else if self.keeps_receipts() && self.may_rewind && self.acked.contains_key(&id) {
                    self.undone.insert(id);
                }
            }
            Notice::Removed => {
                demand!(self, false, "no loss: {at:?} dropped {offset}, which is in the log")
            }
            Notice::Decided
            | Notice::Unwritten
            | Notice::Duplicate
            | Notice::OutputDropped { .. } => self.write_noticed(at, offset, notice),
            Notice::ProduceFailed { .. } => {}
        }
    }

    /// A failure spends one attempt, unless the breaker is open or doubts the last one.
    fn check_retry(&mut self, at: Ownership, item: &Item, failed_attempts: u32) {
        let (offset, before) =
            (item.record.offset, self.tenures[&at].failed_attempts(&item.record));
        let has_failed = self.tenure(at).failed.remove(&offset).is_some();
        let is_excusable = self.settings.flow.breaker.is_some()
            && (self.is_exhausted(before + 1)
                || self.breakers.get(&at.host).is_some_and(|b| b.was_open));
        let spent = failed_attempts == before + 1 && !self.is_exhausted(failed_attempts);
        demand!(
            self,
            has_failed && (spent || (failed_attempts == before && is_excusable)),
            "attempts: {at:?} retries {offset} with {failed_attempts} failed, after {before}"
        );
        self.tenure(at).attempts.insert(offset, failed_attempts);
    }

    fn check_giving_up(
        &mut self,
        at: Ownership,
        item: &Item,
        (kind, failed_attempts): (FailureKind, u32),
        now: Time,
    ) {
        let (offset, tenure) = (item.record.offset, &self.tenures[&at]);
        let is_new = failed_attempts == tenure.failed_attempts(&item.record) + 1;
        let is_justified = match tenure.failed.get(&offset) {
            _ if !is_new => tenure.doomed.contains(&offset) || self.is_listed(&item.record),
            _ if kind == FailureKind::BadOutput => item.script.bad_output,
            Some(FailureKind::Reject) => true,
            Some(_) => self.is_exhausted(failed_attempts) && !self.may_be_outage(at, offset, now),
            None => false,
        };
        demand!(
            self,
            is_justified,
            "{at:?} gave up on {offset} for {kind:?}, after {failed_attempts} attempts"
        );
        self.tenure(at).failed.remove(&offset);
        self.tenure(at).attempts.insert(offset, failed_attempts);
    }

    /// Whether the host has seen no ack since about when it read the record, and is still patient.
    fn may_be_outage(&self, at: Ownership, offset: i64, now: Time) -> bool {
        let Some(BreakerSettings { patience, .. }) = self.settings.flow.breaker else {
            return false;
        };
        let read = self.tenures[&at].read[&offset].1;
        let last_ack = self.breakers.get(&at.host).map_or(Time::ZERO, |breaker| breaker.last_ack);
        last_ack + Duration::from_secs(1) < read && now < read + patience
    }

    fn is_exhausted(&self, failed_attempts: u32) -> bool {
        self.settings.options.max_attempts != 0
            && failed_attempts >= self.settings.options.max_attempts
    }
}
