//! What the kernel says of a process.

use std::fs;
use std::time::Duration;

/// User and system time of all its threads so far.
pub fn cpu_time(pid: u32) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("it is alive");
    let fields = stat.rsplit_once(") ").expect("a name").1.split(' ');
    let ticks: u64 =
        fields.skip(11).take(2).map(|field| field.parse::<u64>().expect("ticks")).sum();
    // Linux reports these in hundredths on every architecture.
    Duration::from_millis(ticks * 10)
}

/// A number from its status, such as `Threads:`, or `VmHWM:` in KiB.
pub fn usage(pid: u32, name: &str) -> u64 {
    field(pid, name).and_then(|text| text.split(' ').next()?.parse().ok()).expect("it is alive")
}

pub fn is_alive(pid: u32) -> bool {
    field(pid, "State:").is_some_and(|state| !state.starts_with('Z'))
}

fn field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned())
}
