//! State and timers, judged from what each transaction commits.

use std::collections::BTreeSet;

use penstock_core::checkpoint::Checkpoint;
use penstock_core::*;

use super::super::Log;
use super::super::stateful::{Wish, applied, wish, writes};
use super::super::store::Changelog;
use super::outputs::number;
use super::{Judge, Ownership};

/// One partition's share of a transaction that is being committed.
pub struct Committing<'a> {
    pub at: Ownership,
    pub cut: &'a Cut,
    pub cells: &'a [(Key, Cell)],
    pub checkpoint: Checkpoint,
    /// When the cut was taken.
    pub source_partitions: i32,
    pub log: &'a Log,
    /// As it was before.
    pub changelog: &'a Changelog,
    pub now: Time,
}

impl Committing<'_> {
    fn offsets_of(&self, key: &[u8]) -> impl Iterator<Item = i64> {
        let records = self.log.items.iter().map(|item| &item.record);
        records.filter(move |record| record.key() == Some(key)).map(|record| record.offset)
    }

    /// The numbers of this key's timers that have an output in this topic.
    fn timers_in(&self, topic: &str, key: &[u8]) -> Vec<u64> {
        let partition = if topic == "dead" { "__dlq.errors.partition" } else { "partition" };
        let is_one = |output: &&Output| {
            (&*output.topic, output.key.as_deref()) == (topic, Some(key))
                && number(output, partition) == self.at.partition as i64
                && output.headers.iter().any(|header| header.name == b"penstock.timer.number")
        };
        self.cut
            .outputs
            .iter()
            .filter(is_one)
            .map(|it| number(it, "penstock.timer.number") as u64)
            .collect()
    }
}

impl Judge {
    pub fn cells_committed(&mut self, it: &Committing<'_>) {
        let fits =
            it.checkpoint.changelog.is_some_and(|mark| mark.partitions >= it.source_partitions);
        demand!(self, fits, "state: {:?} went on after its keys had moved", it.at);
        let keys: BTreeSet<&[u8]> =
            it.log.items.iter().filter_map(|item| item.record.key()).collect();
        for key in keys {
            let before = it.changelog.cell(key);
            let changed = it.cells.iter().find(|cell| *cell.0 == *key).map(|cell| &cell.1);
            let after = changed.unwrap_or(&before);
            self.check_value(it, key, (&before, after));
            self.check_timers(it, key, (&before, after));
        }
    }

    /// It has each acked record once, in order, and no other.
    fn check_value(&mut self, it: &Committing<'_>, key: &[u8], (before, after): (&Cell, &Cell)) {
        let (at, applied, old) = (it.at, applied(after), applied(before));
        let is_read = it.offsets_of(key).all(|offset| it.checkpoint.is_finished(offset));
        if applied.is_empty() && !old.is_empty() {
            let ttl = self.settings.state.unwrap().ttl;
            let is_due = before.contents().timers.is_empty()
                && before.wake_ms(ttl).is_some_and(|at| at <= it.now.millis());
            demand!(self, is_due && is_read, "ttl: {at:?} deleted the cell of {key:?} early");
            self.expired.insert((at.partition, key.to_vec()));
        }
        if self.expired.contains(&(at.partition, key.to_vec())) {
            return demand!(
                self,
                applied.is_empty(),
                "ttl: {at:?} brought the cell of {key:?} back"
            );
        }
        let is_sound = applied.starts_with(&old) && applied.is_sorted_by(|one, next| one < next);
        demand!(self, is_sound, "state: {at:?} made {applied:?} of {old:?}");
        for offset in it.offsets_of(key).filter(|&offset| writes(offset)) {
            let id = (at.partition, offset);
            let (is_applied, is_finished) =
                (applied.contains(&offset), it.checkpoint.is_finished(offset));
            let fits = match self.written.get(&id).map(|topic| &**topic) {
                Some("out") => is_applied,
                Some(_) => !is_applied,
                None if self.abandoned.contains(&id) => is_finished || !is_applied,
                None => is_applied == is_finished,
            };
            demand!(
                self,
                fits,
                "state: {at:?} has {applied:?} for {key:?}, which is wrong about {offset}"
            );
        }
    }

    /// A timer fires once, in its time, and after all that the log holds for its key. It leaves its
    /// cell by that, or by a record that cancels or replaces it, or by being given up on.
    fn check_timers(&mut self, it: &Committing<'_>, key: &[u8], (before, after): (&Cell, &Cell)) {
        let (at, old, new) = (it.at, before.contents().timers, after.contents().timers);
        let (fired, dead) = (it.timers_in("fired", key), it.timers_in("dead", key));
        let is_read = it.offsets_of(key).all(|offset| it.checkpoint.is_finished(offset));
        for &number in fired.iter().chain(&dead) {
            let timer = old.iter().find(|timer| timer.number == number);
            let is_due = timer.is_some_and(|timer| timer.at_ms <= it.now.millis()) && is_read;
            let is_once = self.fired.insert((at.partition, number))
                && new.iter().all(|timer| timer.number != number);
            demand!(self, is_due && is_once, "timers: {at:?} fired {timer:?} of {key:?} wrongly");
        }
        for &number in fired.iter().chain(&dead).filter(|_| self.settings.keeps_receipts()) {
            let agrees = self.writes.applied.contains(&(at.partition, -(number as i64)))
                == fired.contains(&number);
            demand!(
                self,
                agrees,
                "writes: {at:?} ended the timer {number} otherwise than the database has"
            );
        }
        let just_applied =
            applied(after).split_off(applied(before).len().min(applied(after).len()));
        let last_wish = |name: &str| {
            just_applied.iter().rev().find_map(|&offset| match wish(offset) {
                Wish::Set(wished, at_ms) if wished == name => Some(Some(at_ms)),
                Wish::Cancel(wished) if wished == name => Some(None),
                _ => None,
            })
        };
        for name in ["plain", "flaky", "bad", "last"] {
            let [was, is] =
                [&old, &new].map(|timers| timers.iter().find(|timer| timer.name == name));
            let has_ended =
                was.is_some_and(|was| fired.iter().chain(&dead).any(|&it| it == was.number));
            let may_be_skipped = self.skipped_timers.contains(&at.partition);
            let fits = match (last_wish(name), was, is) {
                (Some(wished), ..) => is.map(|timer| timer.at_ms) == wished,
                (None, Some(_), None) => has_ended || may_be_skipped,
                (None, Some(was), Some(is)) if was.number == is.number => true,
                (None, _, is) => is.is_none() || (name == "last" && !fired.is_empty()),
            };
            demand!(self, fits, "timers: {at:?} made {is:?} of {was:?} for {key:?}");
        }
    }
}
