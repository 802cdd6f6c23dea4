use std::time::Duration;

use crate::Time;

/// Unused allowance is kept for this long: enough to make up for a late timer, and too little for a
/// burst.
const SLACK_SECONDS: f64 = 0.05;
/// The shortest wait. At high rates, waking for each call would cost more than the calls.
const MIN_WAIT: Duration = Duration::from_millis(1);

/// A token bucket for a rate limit. The rate is passed in on each use, so a new one applies at
/// once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bucket {
    /// This can fall below zero, since a batch is called whole and paid for afterwards.
    tokens: f64,
    /// When `tokens` was last topped up.
    at: Time,
}

impl Bucket {
    /// How many calls may start, or else when the next one may.
    pub fn allowance(&mut self, rate: Option<f64>, now: Time) -> Result<usize, Time> {
        let Some(rate) = rate else {
            return Ok(usize::MAX);
        };
        let earned = rate * now.since(std::mem::replace(&mut self.at, now)).as_secs_f64();
        self.tokens = (self.tokens + earned).min(1.0 + rate * SLACK_SECONDS);
        match self.tokens {
            1.0.. => Ok(self.tokens as usize),
            _ => Err(now + Duration::from_secs_f64((1.0 - self.tokens) / rate).max(MIN_WAIT)),
        }
    }

    /// A negative count gives back what was not used.
    pub fn spend(&mut self, rate: Option<f64>, calls: isize) {
        self.tokens -= rate.map_or(0.0, |_| calls as f64);
    }
}
