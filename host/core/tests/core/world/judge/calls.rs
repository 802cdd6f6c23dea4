//! Who may call what, and in which order.

use std::collections::BTreeSet;

use penstock_core::*;

use super::super::Log;
use super::super::group::Group;
use super::{Judge, Ownership};

impl Judge {
    /// A breaker may excuse a failure, so under one a script goes by calls and not by attempts.
    pub fn attempt_as_scripted(&self, partition: usize, call: &RunRecord) -> u32 {
        match self.settings.flow.breaker {
            Some(_) => 1 + self.calls.get(&(partition, call.record.offset)).unwrap_or(&0),
            None => call.attempt,
        }
    }

    pub fn count_scripted_call(&mut self, partition: usize, call: &RunRecord) {
        if self.settings.flow.breaker.is_some() {
            *self.calls.entry((partition, call.record.offset)).or_default() += 1;
        }
    }

    pub fn dispatched(&mut self, at: Ownership, run: &Run, paused: bool, log: &Log) {
        if self.settings.is_exactly_once() {
            self.tenure(at)
                .handed_out
                .extend(run.records.iter().map(|call| (call.record.offset, false)));
        }
        demand!(self, !paused, "pause: a run started");
        let Some(batch) = self.settings.batch else { return };
        let (count, bytes) =
            (run.records.len(), run.records.iter().map(|call| call.record.size()).sum::<usize>());
        let fits = count <= batch.max_records && (count == 1 || bytes <= batch.max_bytes);
        demand!(self, fits, "batch: {count} records of {bytes} bytes");
        let keys: Vec<&[u8]> = run.records.iter().filter_map(|call| call.record.key()).collect();
        let distinct = keys.iter().collect::<BTreeSet<_>>().len() == keys.len();
        let has_timer = run.records.iter().any(|call| call.timer().is_some());
        demand!(self, count == 1 || !has_timer, "batch: a timer is not alone");
        let may_repeat =
            self.settings.options.ordering != Ordering::Key && self.settings.state.is_none();
        demand!(self, distinct || may_repeat || log.topic == "retry", "batch: one key twice");
    }

    pub fn call_started(
        &mut self,
        at: Ownership,
        call: &RunRecord,
        (log, group): (&Log, &Group),
        now: Time,
    ) {
        let tenure = &self.tenures[&at];
        let owns = tenure.release.is_none() && group.owner[at.partition] == Some(at.host);
        demand!(self, owns, "one owner: {at:?} started a call for {}", call.record.offset);
        self.call_goes_on(at, call, log, now);
    }

    /// The core may have turned away the first record that it got at this offset.
    pub fn core_holds(&mut self, at: Ownership, call: &RunRecord) {
        self.tenure(at).read.entry(call.record.offset).or_default().0 = call.record.timestamp_ms();
    }

    /// A call that has started comes to this record. Only a batch has more than one.
    pub fn call_goes_on(&mut self, at: Ownership, call: &RunRecord, log: &Log, now: Time) {
        let (offset, origin) = (call.record.offset, call.record.origin.as_deref());
        demand!(self, !self.is_listed(&call.record), "blocklist: {at:?} called {offset}");
        let due = origin.and_then(|origin| origin.due_ms).unwrap_or(0);
        let is_due = now.0 >= due * 1000 || self.may_rewind;
        demand!(self, is_due, "retry topic: {at:?} called {offset} before it was due");
        self.core_holds(at, call);
        let (may_rewind, tenure) = (self.may_rewind, self.tenure(at));
        if tenure.blocked.remove(&offset) && may_rewind && tenure.settled.remove(&offset) {
            self.undone.insert((at.partition, offset));
        }
        let tenure = self.tenure(at);
        if tenure.taken_back.remove(&offset) && call.attempt == tenure.failed_attempts(&call.record)
        {
            tenure.attempts.insert(offset, call.attempt - 1);
        }
        let Some(item) = log.find(offset, call.record.timestamp_ms()) else { return };
        demand!(self, item.record == call.record, "{at:?} called {offset} with other content");
        self.check_call_is_first(at, item, log);
        let tenure = &self.tenures[&at];
        let again = tenure.inherited.is_finished(offset)
            || tenure.settled.contains(&offset)
            || tenure.running.contains(&offset);
        demand!(
            self,
            !again,
            "repeat: {at:?} called {offset}, which it knew to be done or running"
        );
        let expected = tenure.failed_attempts(&call.record) + 1;
        demand!(
            self,
            call.attempt == expected,
            "attempts: {at:?} called {offset} as attempt {}, not {expected}",
            call.attempt
        );
        let earlier =
            log.items.iter().map(|item| &item.record).take_while(|record| record.offset < offset);
        let open = |record: &Record| {
            let replaced = self.compacts(log)
                && tenure.failed_attempts(record) == 0
                && !tenure.running.contains(&record.offset);
            !tenure.inherited.is_finished(record.offset)
                && !tenure.settled.contains(&record.offset)
                && !replaced
                && !self.is_listed(record)
        };
        let jumped: Vec<i64> = earlier
            .filter(|record| self.ordered(log, record, &call.record) && open(record))
            .filter(|_| tenure.handed_out.get(&offset) != Some(&true))
            .map(|record| record.offset)
            .collect();
        // A copy can be held back in its lane, where the judge has not seen it yet.
        let may_move = self.settings.flow.private_topics().next().is_some();
        let was_passed = tenure.passed.contains(&offset);
        demand!(
            self,
            jumped.is_empty() || may_move,
            "order: {at:?} called {offset} ahead of {jumped:?}"
        );
        demand!(self, !was_passed, "order: {at:?} called {offset} after a later record of its key");
        self.tenure(at).passed.extend(jumped);
        self.tenure(at).running.insert(offset);
    }

    /// An ack that went `astray` finishes nothing, and still owes that many right outputs.
    pub fn call_returned(
        &mut self,
        at: Ownership,
        call: &RunRecord,
        (outcome, astray): (&Outcome, Option<u8>),
    ) {
        let (offset, id) = (call.record.offset, (at.partition, call.record.offset));
        if let Verdict::Retry { failure, .. } | Verdict::Reject(failure) = &outcome.verdict {
            self.tenure(at).failed.insert(offset, failure.kind);
            return;
        }
        // With a database, its key goes on only once that has the ack.
        if !self.keeps_receipts() {
            self.tenure(at).settled.insert(offset);
        }
        if let Some(owed) = astray {
            if owed > 0 && !self.acked.contains_key(&id) {
                self.acked.insert(id, (0..owed).collect());
                self.undone.insert(id);
            }
            return;
        }
        let repeated = self.acked.contains_key(&id) && !self.undone.remove(&id);
        self.repeats += usize::from(repeated);
        demand!(
            self,
            !(repeated && self.forbid_repeats),
            "clean hand-over: {id:?} was acked twice"
        );
        self.acked.entry(id).or_insert_with(|| (0..outcome.outputs.len() as u8).collect());
    }

    /// The core never heard of an ack that this record may have got, so it has to run again.
    pub fn answer_was_lost(&mut self, at: Ownership, call: &RunRecord) {
        if self.tenure(at).settled.remove(&call.record.offset) || self.keeps_receipts() {
            self.undone.insert((at.partition, call.record.offset));
        }
    }

    pub fn call_ended(&mut self, at: Ownership, call: &RunRecord, logs: &[Log]) {
        if logs[at.partition].find(call.record.offset, call.record.timestamp_ms()).is_some() {
            self.tenure(at).running.remove(&call.record.offset);
        }
    }
}
