//! The circuit breaker, which keeps an outage from using up records' attempts.
//!
//! It tells an outage from bad records in that an outage fails many keys, with few acks in between.
//! While the breaker is open, only single calls, the *probes*, are made. A failure is *excused*
//! when it costs the record no attempt.

use std::time::Duration;

use super::evidence::{Evidence, FailureHistory};
use crate::Time;

/// The breaker closes as soon as this many probes have been acked.
const GOOD_PROBES: u32 = 3;
/// The breaker also closes this many probe intervals after an acked probe, if no new record has
/// failed a probe since. Otherwise it would stay open when only bad records are left.
const LENIENT_INTERVALS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakerSettings {
    /// The breaker opens when this many keys have failed, subject to `failure_share`.
    pub min_keys: usize,
    /// The share that failed keys must keep among failed keys and acks together. When they fall
    /// below it, the count towards `min_keys` starts again.
    pub failure_share: f64,
    pub probe_interval: Duration,
    /// How long concurrency takes to grow back from one.
    pub ramp: Duration,
    /// How long failures are still excused after the last time that a record failed for the first
    /// time. Without this limit, a bad record with nothing else to call would look like an outage
    /// for ever.
    pub patience: Duration,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum BreakerState {
    Closed,
    Open,
    Ramping,
}

impl BreakerState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::Open => "open",
            Self::Ramping => "ramping",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct FailedCall {
    /// The hash of the record's key.
    pub key: u64,
    pub started: Time,
    pub was_probe: bool,
    /// The record may have been shed to free memory and fetched again, which loses its `FailureHistory`. So
    /// this may not be its first failure.
    pub was_shed: bool,
    /// It was the record's last attempt, and nothing showed that the downstream worked.
    pub is_in_doubt: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Breaker {
    open: Option<Probing>,
    closed_at: Option<Time>,
    /// How many times the breaker has closed. A record's failures count as new once in each period
    /// between closings.
    closings: u32,
    pub evidence: Evidence,
    /// The hashes of the keys in the present streak of failures.
    failed: Vec<u64>,
    /// The acks since that streak began.
    acks_between: usize,
    /// The last time that any record had its first failure.
    last_new_failure: Time,
}

/// The state of an open breaker.
#[derive(Clone, Debug)]
struct Probing {
    /// When the next probe is due.
    next: Time,
    /// The probes that were acked since a new record last failed one.
    good: u32,
    last_good: Time,
}

impl Breaker {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn state(&self, settings: &BreakerSettings, now: Time) -> BreakerState {
        match self.closed_at {
            _ if self.is_open() => BreakerState::Open,
            Some(at) if now < at + settings.ramp => BreakerState::Ramping,
            _ => BreakerState::Closed,
        }
    }

    /// How many calls a run may have, or else when the next probe is due.
    pub fn allowance(&self, now: Time) -> Result<usize, Time> {
        match &self.open {
            None => Ok(usize::MAX),
            Some(probing) if probing.next <= now => Ok(1),
            Some(probing) => Err(probing.next),
        }
    }

    pub fn probe_started(&mut self, settings: &BreakerSettings, now: Time) {
        self.open.iter_mut().for_each(|probing| probing.next = now + settings.probe_interval);
    }

    /// How many of the `full` call slots may be used. During the ramp, the number grows
    /// exponentially from one.
    pub fn slots(&self, settings: &BreakerSettings, full: usize, now: Time) -> usize {
        match self.closed_at.map(|at| now.since(at).div_duration_f64(settings.ramp)) {
            Some(progress) if progress < 1.0 => (full as f64).powf(progress) as usize,
            _ => full,
        }
    }

    pub fn acked(&mut self, settings: &BreakerSettings, was_probe: bool, now: Time) {
        self.acks_between += 1;
        let failed = self.failed.len() as f64;
        if failed < settings.failure_share * (failed + self.acks_between as f64) {
            self.failed.clear();
            self.acks_between = 0;
        }
        if let Some(probing) = self.open.as_mut().filter(|_| was_probe) {
            *probing = Probing { next: now, good: probing.good + 1, last_good: now };
            self.close_if_recovered(settings, now);
        }
    }

    /// Counts a failed call, and updates the record's `history`. Returns whether the failure is
    /// excused.
    pub fn failed(
        &mut self,
        settings: &BreakerSettings,
        call: FailedCall,
        history: &mut Option<FailureHistory>,
        now: Time,
    ) -> bool {
        // A record that keeps failing says nothing new about the downstream.
        let is_new_failure = history.is_none_or(|history| history.closings != self.closings);
        let history = history.get_or_insert_with(|| {
            self.evidence.newly_failed += 1;
            if !call.was_shed {
                self.last_new_failure = now;
            }
            let (acks, first_start) = (self.evidence.acks, call.started);
            FailureHistory { closings: 0, acks, first_start, last_failure: now, excused: false }
        });
        (history.closings, history.last_failure) = (self.closings, now);
        let patient = now < self.patience_end(settings);
        let was_open = self.is_open();
        if let Some(probing) = &mut self.open {
            probing.good = if is_new_failure && call.was_probe { 0 } else { probing.good };
            self.close_if_recovered(settings, now);
        } else {
            if is_new_failure && !self.failed.contains(&call.key) {
                self.failed.push(call.key);
            }
            // A topic may have fewer keys than `min_keys`, so two failing keys are enough when a
            // record's last attempt is at stake.
            let few_keys =
                call.is_in_doubt && self.failed.len().min(self.evidence.newly_failed) > 1;
            if self.failed.len() >= settings.min_keys || (few_keys && patient) {
                let next = now + settings.probe_interval;
                self.open = Some(Probing { next, good: 0, last_good: now });
            }
        }
        history.excused = patient && (was_open || self.is_open() || call.is_in_doubt);
        history.excused
    }

    /// When failures stop being excused. Each record's first failure moves this on, so an outage
    /// may last any time while new records keep coming and failing.
    pub fn patience_end(&self, settings: &BreakerSettings) -> Time {
        self.last_new_failure + settings.patience
    }

    fn close_if_recovered(&mut self, settings: &BreakerSettings, now: Time) {
        let is_well = |probing: &mut Probing| {
            probing.good >= GOOD_PROBES
                || (probing.good > 0
                    && now >= probing.last_good + settings.probe_interval * LENIENT_INTERVALS)
        };
        if self.open.take_if(is_well).is_some() {
            *self = Self {
                closed_at: Some(now),
                closings: self.closings + 1,
                evidence: std::mem::take(&mut self.evidence),
                last_new_failure: self.last_new_failure,
                ..Self::default()
            };
        }
    }
}
