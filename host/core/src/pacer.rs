use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

/// Lets a burst of log lines through, and then one for each interval.
#[derive(Clone, Debug)]
pub struct Pacer {
    interval: Duration,
    burst: u32,
    /// When the allowance will be whole again.
    whole_at: Option<Instant>,
    suppressed: u64,
}

impl Pacer {
    pub fn new(burst: u32, interval: Duration) -> Self {
        Self { interval, burst, whole_at: None, suppressed: 0 }
    }

    /// If a line may be written now, how many were held back since the last one.
    pub fn allow(&mut self, now: Instant) -> Option<u64> {
        let whole_at = self.whole_at.map_or(now, |at| at.max(now)) + self.interval;
        if whole_at > now + self.interval * self.burst {
            self.suppressed += 1;
            return None;
        }
        self.whole_at = Some(whole_at);
        Some(std::mem::take(&mut self.suppressed))
    }
}

/// A pace for each kind of line, so that a frequent kind cannot hide a rare one.
#[derive(Debug)]
pub struct Pacers<Kind> {
    fresh: Pacer,
    kinds: HashMap<Kind, Pacer>,
}

impl<Kind: Eq + Hash> Pacers<Kind> {
    pub fn new(burst: u32, interval: Duration) -> Self {
        Self { fresh: Pacer::new(burst, interval), kinds: HashMap::new() }
    }

    /// As [`Pacer::allow`]. No kind is ever forgotten, so there must be few.
    pub fn allow(&mut self, kind: Kind, now: Instant) -> Option<u64> {
        self.kinds.entry(kind).or_insert_with(|| self.fresh.clone()).allow(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allows_a_burst_and_then_counts_what_it_holds_back() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut pacer = Pacer::new(2, second);
        let burst = [(); 4].map(|()| pacer.allow(start));
        assert_eq!(burst, [Some(0), Some(0), None, None]);
        assert_eq!(pacer.allow(start + second), Some(2));
        assert_eq!(pacer.allow(start + second), None);
    }

    #[test]
    fn a_frequent_kind_does_not_hide_a_rare_one() {
        let (now, mut pacers) = (Instant::now(), Pacers::new(1, Duration::from_secs(1)));
        let lines = ["often", "often", "rare", "rare"].map(|kind| pacers.allow(kind, now));
        assert_eq!(lines, [Some(0), None, Some(0), None]);
    }
}
