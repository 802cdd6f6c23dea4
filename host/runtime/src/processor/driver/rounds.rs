//! How often the event loop looks after things. One that has had nothing to do for a while looks less
//! often, so that a host can hold many processors.

use std::time::{Duration, Instant};

const QUIET_AFTER: Duration = Duration::from_secs(5);

pub struct Rounds {
    busy_at: Instant,
    is_quiet: bool,
}

impl Rounds {
    pub fn new() -> Self {
        Self { busy_at: Instant::now(), is_quiet: false }
    }

    /// Returns whether it is quiet now, if that has changed.
    pub fn observe(&mut self, is_busy: bool, now: Instant) -> Option<bool> {
        if is_busy {
            self.busy_at = now;
        }
        let is_quiet = now >= self.busy_at + QUIET_AFTER;
        (std::mem::replace(&mut self.is_quiet, is_quiet) != is_quiet).then_some(is_quiet)
    }

    /// For what no event announces.
    pub fn chores(&self) -> Duration {
        Duration::from_millis(if self.is_quiet { 1000 } else { 250 })
    }

    /// For the topics and their partitions.
    pub fn lookups(&self) -> Duration {
        Duration::from_secs(if self.is_quiet { 5 } else { 1 })
    }

    /// A quiet processor is at the ends of its logs, and a record ends the quiet.
    pub fn lag(&self) -> Duration {
        Duration::from_secs(if self.is_quiet { 15 } else { 1 })
    }
}
