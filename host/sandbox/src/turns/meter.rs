//! How much CPU time guest code takes.

use std::time::Duration;

use penstock_core::Time;
use rustix::time::{ClockId, clock_gettime};

/// The thread's clock takes a system call, so anything shorter goes by the wall clock.
const SHORT: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Meter {
    lap_began: Time,
    /// The thread's clock at its last reading, plus the short laps since.
    thread: Duration,
    /// What the running code has computed without a break.
    stretch: Duration,
    /// Whether [`passes`](Self::passes) has told of it.
    is_told: bool,
}

impl Meter {
    /// The guest may be on another thread than before.
    pub fn resume(&mut self, now: Time) {
        (self.lap_began, self.thread) = (now, thread_cpu_time());
    }

    /// The CPU time since the last lap. Unlike the wall clock, it does not blame a guest for a busy
    /// or frozen machine.
    pub fn lap(&mut self, now: Time) -> Duration {
        let mut cpu = now.since(std::mem::replace(&mut self.lap_began, now));
        if cpu > SHORT {
            let before = std::mem::replace(&mut self.thread, thread_cpu_time());
            cpu = cpu.min(self.thread.saturating_sub(before));
        } else {
            self.thread += cpu;
        }
        self.stretch += cpu;
        cpu
    }

    /// Other code runs from now on.
    pub fn switch(&mut self) {
        (self.stretch, self.is_told) = (Duration::ZERO, false);
    }

    pub fn stretch(&self) -> Duration {
        self.stretch
    }

    /// True once for code that computes for this long without a break.
    pub fn passes(&mut self, limit: Duration) -> bool {
        self.stretch >= limit && !std::mem::replace(&mut self.is_told, true)
    }
}

fn thread_cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
