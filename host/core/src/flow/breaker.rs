//! Tells an outage from bad records: an outage fails many keys, with few acks in between.

use std::time::Duration;

use super::evidence::{Evidence, Mark};
use crate::Time;

/// Probes that have to succeed for it to close at once.
const GOOD_PROBES: u32 = 3;
/// After a good probe it also closes within this many intervals, should only bad records be left.
const LENIENT_INTERVALS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakerSettings {
    /// It opens when this many keys have failed...
    pub min_keys: usize,
    /// ...and all the while have been at least this share of failed keys and acks together.
    pub failure_share: f64,
    pub probe_interval: Duration,
    /// How long concurrency takes to grow back from one.
    pub ramp: Duration,
    /// How long failures are excused once no further record can be tried. With nothing else to
    /// call, a bad record looks like an outage for ever.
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
    /// The record may have lost its mark, so this may not be its first failure.
    pub was_shed: bool,
    /// It was the record's last attempt, and nothing showed that the downstream worked.
    pub is_in_doubt: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Breaker {
    open: Option<Probing>,
    closed_at: Option<Time>,
    closings: u32,
    pub evidence: Evidence,
    /// The hashes of the keys in the present run of failures, and the acks since it began.
    failed: Vec<u64>,
    acks_between: usize,
    /// When a record last failed for the first time.
    last_new_failure: Time,
}

#[derive(Clone, Debug)]
struct Probing {
    next: Time,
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

    /// Grows by the same factor in each moment of the ramp.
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
            self.close_if_well(settings, now);
        }
    }

    /// `mark` is the record's own. Returns whether the failure is to cost no attempt.
    pub fn failed(
        &mut self,
        settings: &BreakerSettings,
        call: FailedCall,
        mark: &mut Option<Mark>,
        now: Time,
    ) -> bool {
        // A record that keeps failing says nothing new about the downstream.
        let is_news = mark.is_none_or(|mark| mark.closings != self.closings);
        let mark = mark.get_or_insert_with(|| {
            self.evidence.newly_failed += 1;
            if !call.was_shed {
                self.last_new_failure = now;
            }
            let (acks, first_start) = (self.evidence.acks, call.started);
            Mark { closings: 0, acks, first_start, last_failure: now, excused: false }
        });
        (mark.closings, mark.last_failure) = (self.closings, now);
        let patient = now < self.patience_end(settings);
        let was_open = self.is_open();
        if let Some(probing) = &mut self.open {
            probing.good = if is_news && call.was_probe { 0 } else { probing.good };
            self.close_if_well(settings, now);
        } else {
            if is_news && !self.failed.contains(&call.key) {
                self.failed.push(call.key);
            }
            // A topic may have fewer keys than `min_keys`.
            let few_keys =
                call.is_in_doubt && self.failed.len().min(self.evidence.newly_failed) > 1;
            if self.failed.len() >= settings.min_keys || (few_keys && patient) {
                let next = now + settings.probe_interval;
                self.open = Some(Probing { next, good: 0, last_good: now });
            }
        }
        mark.excused = patient && (was_open || self.is_open() || call.is_in_doubt);
        mark.excused
    }

    /// While further records come and fail too, it is an outage however long it lasts.
    pub fn patience_end(&self, settings: &BreakerSettings) -> Time {
        self.last_new_failure + settings.patience
    }

    fn close_if_well(&mut self, settings: &BreakerSettings, now: Time) {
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
