//! The time that the core is given, and that every lease is measured in.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use penstock_core::Time;
use rustix::time::{ClockId, clock_gettime};

/// The wall time at which the machine started, read once.
static BOOT: LazyLock<Time> = LazyLock::new(|| {
    Time::ZERO + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(uptime())
});

/// Setting the wall clock does not move it. Unlike `Instant`, it runs on while the machine is
/// suspended, as the group's session does.
pub fn now() -> Time {
    *BOOT + uptime()
}

fn uptime() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default()
}
