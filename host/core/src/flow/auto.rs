//! Finds the limit on calls for `concurrency = "auto"`.
//!
//! By Little's law, the number of calls that the downstream really serves at once is its rate of
//! acks times its latency with no queue. The limit stays a little above that number, and backs off
//! when retries rise.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::reserved_slots;
use crate::Time;

const MIN_ROUND: Duration = Duration::from_millis(100);
const MIN_CALLS: usize = 20;
/// How far the limit stays above what the downstream serves, to allow for noise and for growth. A
/// downstream that queues the excess ends up this many times slower than its best.
const HEADROOM: f64 = 1.5;
/// The growth in one round near a limit that has caused retries. It is small, since each step too
/// far costs records an attempt.
const CAREFUL_GROWTH: f64 = 1.03;
/// The factor by which the limit shrinks when retries rise.
const BACK_OFF: f64 = 0.9;
const MIN_RETRIES: usize = 5;

#[derive(Clone, Debug, Default)]
pub(crate) struct Auto {
    limit: f64,
    /// The latency of a call with no overload: the lowest average that a round has had.
    base_seconds: Option<f64>,
    /// The share of calls that end in a retry with no overload.
    base_retry_share: f64,
    /// The limit at which retries last rose.
    ceiling: Option<f64>,
    round: Round,
}

/// The measurements since the limit was last reviewed.
#[derive(Clone, Debug, Default)]
struct Round {
    began: Option<Time>,
    /// Calls in flight, summed over time up to `counted`.
    busy_seconds: f64,
    counted: Time,
    /// The most calls that were in flight at once.
    most: usize,
    acks: usize,
    retries: usize,
    /// How many retries to ignore. They are expected from calls that were already in flight when
    /// the limit was last lowered.
    stale: usize,
}

impl Auto {
    pub fn limit(&self, bounds: RangeInclusive<usize>) -> usize {
        (self.limit as usize).clamp(*bounds.start(), *bounds.end())
    }

    /// Accounts for the time up to `now`. Call it before each change in the number of calls in
    /// flight.
    pub fn pass_time(&mut self, in_flight: usize, now: Time) {
        let round = &mut self.round;
        let began = *round.began.get_or_insert(now);
        round.busy_seconds += in_flight as f64 * now.since(round.counted.max(began)).as_secs_f64();
        (round.counted, round.most) = (now, round.most.max(in_flight));
    }

    /// Counts calls that have ended. Once the round has enough of them, or shows overload, this
    /// adjusts the limit and begins a new round.
    pub fn count(
        &mut self,
        (acks, retries): (usize, usize),
        bounds: RangeInclusive<usize>,
        now: Time,
    ) {
        let (limit, is_lowest) =
            (self.limit(bounds.clone()), self.limit(bounds.clone()) == *bounds.start());
        let round = &mut self.round;
        let stale = retries.min(round.stale);
        round.stale -= stale;
        (round.acks, round.retries) = (round.acks + acks, round.retries + retries - stale);
        let (calls, span) = (round.acks + round.retries, now.since(round.began.unwrap_or(now)));
        let share = round.retries as f64 / calls as f64;
        let overloaded = !is_lowest
            && calls >= MIN_CALLS
            && round.retries >= MIN_RETRIES
            && share > 2.0 * self.base_retry_share + 0.05;
        if !overloaded && (calls < MIN_CALLS.max(2 * round.most) || span < MIN_ROUND) {
            return;
        }
        let round = std::mem::take(round);
        let used = round.most + reserved_slots(limit) >= limit;
        let limit = self.limit.clamp(limit as f64, limit as f64 + 1.0);
        self.round = Round { began: Some(now), ..Round::default() };
        if overloaded {
            let level = limit.min(round.most as f64);
            (self.limit, self.ceiling) = (level * BACK_OFF, Some(level));
            self.round.stale = (level - self.limit).ceil() as usize;
            return;
        }
        // At the lowest limit, slowness and retries cannot be our own doing. So they replace the
        // base values, and a downstream that has changed is learnt anew.
        let seconds = round.busy_seconds / calls as f64;
        self.base_retry_share +=
            (share - self.base_retry_share) * if is_lowest { 1.0 } else { 0.1 };
        let base =
            self.base_seconds.filter(|_| !is_lowest).map_or(seconds, |base| base.min(seconds));
        self.base_seconds = Some(base);
        self.ceiling.take_if(|ceiling| limit > *ceiling * 1.2);
        if used {
            let served = base * calls as f64 / span.as_secs_f64();
            let careful = self.ceiling.map_or(f64::MAX, |ceiling| {
                (limit * CAREFUL_GROWTH + 0.25).max(ceiling * BACK_OFF)
            });
            self.limit = (served * HEADROOM + 1.0)
                .clamp(limit / 2.0, limit * HEADROOM + 1.0)
                .min(careful)
                .min(*bounds.end() as f64);
        }
    }
}
