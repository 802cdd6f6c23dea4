use std::time::{Duration, Instant, SystemTime};

use penstock_core::Time;

/// Wall time read once and advanced monotonically, so that setting the clock moves no deadline.
#[derive(Clone, Copy)]
pub struct Clock {
    instant: Instant,
    time: Time,
}

impl Clock {
    pub fn start() -> Self {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { instant: Instant::now(), time: Time::ZERO + wall }
    }

    pub fn time(self, instant: Instant) -> Time {
        self.time + instant.saturating_duration_since(self.instant)
    }

    pub fn instant(self, time: Time) -> Instant {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        self.instant + time.since(self.time).min(CENTURY)
    }
}
