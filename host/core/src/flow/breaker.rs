//! Tells an outage from bad records: an outage fails many keys, with few acks in between.

use std::time::Duration;

use crate::Time;

/// Probes that have to succeed for it to close at once.
const GOOD_PROBES: u32 = 3;
/// After a good probe it also closes within this many intervals, should only bad records be left.
const LENIENT_INTERVALS: u32 = 5;
/// While nothing is acked, this is how long it has to open before a record is given up on.
const DOUBT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BreakerSettings {
    /// It opens when this many keys have failed...
    pub min_keys: usize,
    /// ...and all the while have been at least this share of failed keys and acks together.
    pub failure_share: f64,
    pub probe_interval: Duration,
    /// How long concurrency takes to grow back from one.
    pub ramp: Duration,
    /// How long one record's failures are excused. With nothing else to call, a bad record looks
    /// like an outage for ever.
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

/// How things stood at a record's last failure.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Mark {
    closings: u32,
    acks: u64,
    first_failure: Time,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Breaker {
    open: Option<Probing>,
    closed_at: Option<Time>,
    closings: u32,
    acks: u64,
    /// The hashes of the keys in the present run of failures, and the acks since it began.
    failed: Vec<u64>,
    acks_between: usize,
    /// The first failure since the last ack.
    failing_since: Option<Time>,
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
        (self.acks, self.failing_since) = (self.acks + 1, None);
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
        key: u64,
        mark: &mut Option<Mark>,
        (was_probe, is_last): (bool, bool),
        now: Time,
    ) -> bool {
        let first_failure = mark.map_or(now, |mark| mark.first_failure);
        let before = mark.replace(Mark { closings: self.closings, acks: self.acks, first_failure });
        let patient = now < first_failure + settings.patience;
        let since = *self.failing_since.get_or_insert(now);
        // A record that keeps failing says nothing new about the downstream.
        let is_news = before.is_none_or(|before| before.closings != self.closings);
        if let Some(probing) = &mut self.open {
            probing.good = if is_news && was_probe { 0 } else { probing.good };
            self.close_if_well(settings, now);
            return patient;
        }
        if is_news && !self.failed.contains(&key) {
            self.failed.push(key);
        }
        if self.failed.len() >= settings.min_keys {
            self.open =
                Some(Probing { next: now + settings.probe_interval, good: 0, last_good: now });
            return patient;
        }
        is_last && before.is_none_or(|before| before.acks == self.acks) && now < since + DOUBT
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
                acks: self.acks,
                ..Self::default()
            };
        }
    }
}
