//! When and where a record that failed runs again, and whether the failure counts.

use std::hash::BuildHasher;
use std::time::Duration;

use super::Partition;
use super::entry::{Purpose, Stage, Trouble};
use crate::flow::{FailedCall, KeyId};
use crate::processor::{Shared, Timer};
use crate::{Event, Failure, Notice, Origin, Settings, Time};

/// A handler that always asks for no delay must not keep a core busy.
const MIN_DELAY: Duration = Duration::from_millis(5);

impl Partition {
    pub(super) fn retry(
        &mut self,
        id: u32,
        failure: Failure,
        after: Option<Duration>,
        throttled: bool,
        shared: &mut Shared,
    ) {
        let excused = self.ask_breaker(id, &failure, throttled, shared);
        if !excused {
            self.note_failure(id, &failure, throttled, shared);
        }
        let entry = &self.ledger[id];
        let failed_attempts = entry.failed_attempts;
        if !excused && !throttled && shared.settings.exhausted(failed_attempts) {
            return self.give_up(id, failure, false, &shared.settings.on_failure.clone(), shared);
        }
        let failures = failed_attempts
            .saturating_add(entry.trouble.as_ref().map_or(0, |trouble| trouble.throttles));
        let (backoff, after) = (
            shared.settings.backoff,
            after.map(|after| after.clamp(MIN_DELAY, Settings::MAX_DELAY)),
        );
        let delay = after.unwrap_or_else(|| {
            let patience = self.patience_left(id, shared).filter(|_| excused);
            backoff.delay(failures, &mut shared.rng).min(patience.unwrap_or(Duration::MAX))
        });
        // An outage must not empty the source into the retry topics either.
        match shared
            .settings
            .flow
            .tier(after.unwrap_or(backoff.full(failures)))
            .filter(|_| !excused)
        {
            Some(tier) => self.move_to(id, &tier.topic.clone(), Some(shared.now + delay), shared),
            None => self.postpone(id, delay, shared),
        }
        self.notify(id, Notice::Retrying { failure, failed_attempts, delay }, shared);
    }

    pub(super) fn note_failure(
        &mut self,
        id: u32,
        failure: &Failure,
        throttled: bool,
        shared: &mut Shared,
    ) {
        let trouble = self.trouble(id, failure);
        trouble.throttles = trouble.throttles.saturating_add(throttled.into());
        if !throttled {
            let entry = &mut self.ledger[id];
            entry.failed_attempts = entry.failed_attempts.saturating_add(1);
            shared.counters.failures[failure.kind as usize] += 1;
        }
    }

    pub(super) fn postpone(&mut self, id: u32, delay: Duration, shared: &mut Shared) {
        let due = shared.now + delay;
        self.ledger[id].stage = Stage::Backoff(due);
        shared.set_timer(due, self.epoch, Timer::Redeliver(id));
    }

    /// The record finishes here once the broker has confirmed its copy.
    pub(super) fn move_to(&mut self, id: u32, topic: &str, due: Option<Time>, shared: &mut Shared) {
        let entry = &self.ledger[id];
        let (failed_attempts, due_ms) =
            (entry.failed_attempts, due.map(|due| due.0.div_ceil(1000)));
        let origin =
            Origin { failed_attempts, due_ms, ..entry.record.identity(&self.topic, self.number) };
        let copy = entry.record.wrapped(topic, &origin);
        self.settle(id);
        self.send(id, vec![copy], Purpose::Move, shared);
    }

    pub(super) fn tell_breaker_of_ack(&self, id: u32, shared: &mut Shared) {
        if let Some(settings) = shared.settings.flow.breaker {
            let was_open = shared.valves.breaker.is_open();
            let (entry, breaker) = (&self.ledger[id], &mut shared.valves.breaker);
            breaker.evidence.acked(self.key_id(id), entry.started, shared.now);
            breaker.acked(&settings, entry.flags.probe, shared.now);
            announce_breaker(was_open, shared);
        }
    }

    /// Whether a failure of the call that starts now would be known to be the record's own.
    pub(super) fn is_vouched_for(&self, id: u32, shared: &Shared) -> bool {
        let entry = &self.ledger[id];
        let mark = entry.trouble.as_ref().and_then(|trouble| trouble.mark);
        let evidence = &shared.valves.breaker.evidence;
        (mark.is_some() || entry.failed_attempts > 0)
            && evidence.vouches(self.key_id(id), mark, entry.admitted, shared.now)
    }

    /// How long the breaker will go on sparing a record that has failed, if it does.
    pub(super) fn patience_left(&self, id: u32, shared: &Shared) -> Option<Duration> {
        let (entry, breaker) = (&self.ledger[id], &shared.valves.breaker);
        entry.trouble.as_ref()?.mark.filter(|mark| mark.excused)?;
        let end = breaker.patience_end(&shared.settings.flow.breaker?);
        (end > shared.now && entry.sends.is_none()).then(|| end.since(shared.now))
    }

    fn key_id(&self, id: u32) -> KeyId {
        self.lanes[self.ledger[id].lane].hash.map(|hash| (self.epoch, hash))
    }

    /// Returns whether the breaker puts this failure down to the downstream.
    fn ask_breaker(
        &mut self,
        id: u32,
        failure: &Failure,
        throttled: bool,
        shared: &mut Shared,
    ) -> bool {
        let Some(settings) = shared.settings.flow.breaker else {
            return false;
        };
        let entry = &self.ledger[id];
        let key = match entry.record.key() {
            Some(key) => shared.hasher.hash_one(key),
            None => {
                let Origin { topic, partition, offset, .. } =
                    entry.record.identity(&self.topic, self.number);
                shared.hasher.hash_one((topic.name, partition, offset))
            }
        };
        let is_last = !throttled && entry.is_on_last_attempt(&shared.settings);
        let call = FailedCall {
            key,
            started: entry.started,
            was_probe: entry.flags.probe,
            was_shed: entry.record.offset < self.shed_failed_until,
            is_in_doubt: is_last && !entry.flags.vouched,
        };
        let (was_open, mark) =
            (shared.valves.breaker.is_open(), &mut self.trouble(id, failure).mark);
        let excused = shared.valves.breaker.failed(&settings, call, mark, shared.now);
        announce_breaker(was_open, shared);
        excused
    }

    fn trouble(&mut self, id: u32, failure: &Failure) -> &mut Trouble {
        self.dirty = true;
        let first = || Box::new(Trouble { last: failure.clone(), throttles: 0, mark: None });
        let trouble = self.ledger[id].trouble.get_or_insert_with(first);
        trouble.last.clone_from(failure);
        trouble
    }
}

fn announce_breaker(was_open: bool, shared: &mut Shared) {
    if shared.valves.breaker.is_open() != was_open {
        shared.counters.breaker_openings += u64::from(!was_open);
        shared.events.push_back(if was_open { Event::BreakerClosed } else { Event::BreakerOpened });
    }
}
