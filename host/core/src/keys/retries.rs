//! When and where a record that failed runs again, and whether the failure counts.

use std::sync::Arc;
use std::time::Duration;

use super::entry::{Failures, Stage};
use super::{Context, Keys};
use crate::agenda::Timer;
use crate::flow::{FailedCall, FlowState, KeyId};
use crate::ids::RecordId;
use crate::outbox::Purpose;
use crate::{Backoff, Event, Failure, Notice, Origin, Settings, Time, Wait, Waiting};

/// A handler that always asks for no delay must not keep a core busy.
const MIN_DELAY: Duration = Duration::from_millis(5);
const SCHEMA_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(10), max: Duration::from_secs(4) };
/// Each of these tries is a whole call.
const DATABASE_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(250), max: Duration::from_secs(8) };

impl Keys {
    pub(super) fn retry(
        &mut self,
        id: RecordId,
        failure: Failure,
        after: Option<Duration>,
        throttled: bool,
        cx: &mut Context<'_>,
    ) {
        let (settings, now) = (cx.settings, cx.agenda.now);
        let is_outage = self.tell_breaker_of_failure(id, &failure, throttled, cx);
        if !is_outage {
            self.count_failure(id, &failure, throttled, cx);
        }
        let entry = &self.queues[id];
        let failed_attempts = entry.failed_attempts;
        if !is_outage && !throttled && settings.exhausted(failed_attempts) {
            return self.give_up(id, failure, false, &settings.on_failure, cx);
        }
        let throttles = entry.failures.as_ref().map_or(0, |failures| failures.throttles);
        let failures = failed_attempts.saturating_add(throttles);
        let after = after.map(|after| after.clamp(MIN_DELAY, Settings::MAX_DELAY));
        let delay = after.unwrap_or_else(|| {
            let patience = self.patience_left(id, settings, cx.flow, now).filter(|_| is_outage);
            let delay = settings.backoff.delay(failures, &mut cx.agenda.jitter);
            delay.min(patience.unwrap_or(Duration::MAX))
        });
        // There a dead letter could not be told from its other copies.
        let is_letter = self.letter_id(id, settings).is_some();
        // An outage must not empty the source into the retry topics either.
        match settings.flow.tier(after.unwrap_or(settings.backoff.full(failures))) {
            Some(tier) if !is_outage && !is_letter => {
                self.move_to(id, &tier.topic, Some(now + delay), cx)
            }
            _ => self.back_off(id, delay, cx),
        }
        self.store_timer_failure(id, cx);
        self.notify(id, Notice::Retrying { failure, failed_attempts, delay }, cx);
    }

    pub(super) fn count_failure(
        &mut self,
        id: RecordId,
        failure: &Failure,
        throttled: bool,
        cx: &mut Context<'_>,
    ) {
        let failures = self.remember_failure(id, failure);
        failures.throttles = failures.throttles.saturating_add(throttled.into());
        if !throttled {
            let entry = &mut self.queues[id];
            entry.failed_attempts = entry.failed_attempts.saturating_add(1);
            entry.flags.spent_attempt = true;
            cx.agenda.totals.count_failure(failure.kind);
        }
    }

    /// This is no failure, so neither the breaker nor a retry topic hears of it.
    pub(super) fn wait(&mut self, id: RecordId, wait: Arc<Wait>, cx: &mut Context<'_>) {
        let entry = &mut self.queues[id];
        entry.flags.waits = entry.flags.waits.saturating_add(1);
        let totals = &mut cx.agenda.totals;
        let (backoff, count) = match wait.on {
            Waiting::Schema => (SCHEMA_BACKOFF, &mut totals.schema_waits),
            _ => (DATABASE_BACKOFF, &mut totals.database_waits),
        };
        *count += 1;
        let delay = backoff.delay(entry.flags.waits.into(), &mut cx.agenda.jitter);
        entry.awaited = Some(wait);
        if entry.flags.outdated {
            entry.forget_awaited_output();
        }

        self.refund_rates(cx);
        self.back_off(id, delay, cx);
    }

    pub(super) fn back_off(&mut self, id: RecordId, delay: Duration, cx: &mut Context<'_>) {
        let due = cx.agenda.now + delay;
        self.queues[id].stage = Stage::Backoff(due);
        cx.agenda.set_timer(due, self.epoch, Timer::Redeliver(id));
    }

    /// The record finishes here once the broker has confirmed its copy.
    pub(super) fn move_to(
        &mut self,
        id: RecordId,
        topic: &str,
        due: Option<Time>,
        cx: &mut Context<'_>,
    ) {
        let entry = &self.queues[id];
        let origin = Origin {
            failed_attempts: entry.failed_attempts,
            due_ms: due.map(|due| due.0.div_ceil(1000)),
            ..entry.record.identity(&self.topic, self.partition)
        };
        let copy = entry.record.wrapped(topic, &origin);
        self.queues.settle(id);
        self.send(id, vec![copy], Purpose::Move, cx);
    }

    pub(super) fn tell_breaker_of_ack(&self, id: RecordId, cx: &mut Context<'_>) {
        if let Some(settings) = cx.settings.flow.breaker {
            let (entry, breaker) = (&self.queues[id], &mut cx.flow.breaker);
            let was_open = breaker.is_open();
            breaker.evidence.acked(self.key_id(id), entry.started, cx.agenda.now);
            breaker.acked(&settings, entry.flags.probe, cx.agenda.now);
            announce_breaker(was_open, cx);
        }
    }

    /// Whether a failure of the call that starts now would be known to be the record's own.
    pub(super) fn has_downstream_worked(&self, id: RecordId, cx: &Context<'_>) -> bool {
        let (entry, evidence) = (&self.queues[id], &cx.flow.breaker.evidence);
        let history = entry.failures.as_ref().and_then(|failures| failures.history);
        (history.is_some() || entry.failed_attempts > 0)
            && evidence.shows_working(self.key_id(id), history, entry.admitted, cx.agenda.now)
    }

    /// How long the breaker will go on sparing a record that has failed, if it does.
    pub(super) fn patience_left(
        &self,
        id: RecordId,
        settings: &Settings,
        flow: &FlowState,
        now: Time,
    ) -> Option<Duration> {
        self.queues[id].failures.as_ref()?.history.filter(|history| history.excused)?;
        let end = flow.breaker.patience_end(&settings.flow.breaker?);
        (end > now).then(|| end.since(now))
    }

    fn key_id(&self, id: RecordId) -> KeyId {
        self.queues.lane_of(id).hash.map(|hash| (self.epoch, hash))
    }

    /// Returns whether the breaker puts this failure down to the downstream.
    fn tell_breaker_of_failure(
        &mut self,
        id: RecordId,
        failure: &Failure,
        throttled: bool,
        cx: &mut Context<'_>,
    ) -> bool {
        let Some(settings) = cx.settings.flow.breaker else {
            return false;
        };
        let entry = &self.queues[id];
        let key = match entry.record.key() {
            Some(key) => cx.flow.hash(key),
            None => {
                let Origin { topic, partition, offset, .. } =
                    entry.record.identity(&self.topic, self.partition);
                cx.flow.hash((topic.name, partition, offset))
            }
        };
        let is_last = !throttled && entry.is_on_last_attempt(cx.settings);
        let call = FailedCall {
            key,
            started: entry.started,
            was_probe: entry.flags.probe,
            was_shed: entry.record.offset < self.shed_failed_until,
            is_in_doubt: is_last && !entry.flags.downstream_worked,
        };
        let (was_open, history) =
            (cx.flow.breaker.is_open(), &mut self.remember_failure(id, failure).history);
        let is_outage = cx.flow.breaker.failed(&settings, call, history, cx.agenda.now);
        announce_breaker(was_open, cx);
        is_outage
    }

    pub(super) fn remember_failure(&mut self, id: RecordId, failure: &Failure) -> &mut Failures {
        self.changed = true;
        let first = || Box::new(Failures { last: failure.clone(), throttles: 0, history: None });
        let failures = self.queues[id].failures.get_or_insert_with(first);
        failures.last.clone_from(failure);
        failures
    }
}

fn announce_breaker(was_open: bool, cx: &mut Context<'_>) {
    if cx.flow.breaker.is_open() != was_open {
        cx.agenda.totals.breaker_openings += u64::from(!was_open);
        cx.agenda.tell(if was_open { Event::BreakerClosed } else { Event::BreakerOpened });
    }
}
