//! Finds the most frequent keys with the Misra-Gries algorithm. It never overstates a key's count,
//! and understates it by at most a 33rd of all records.

use std::cmp::Reverse;
use std::time::Duration;

use crate::Time;

const COUNTERS: usize = 32;
const SHOWN: usize = 10;
const KEY_BYTES: usize = 200;
const WINDOW: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct HotKey {
    /// The key's first 200 bytes.
    pub key: Vec<u8>,
    pub per_second: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Hottest {
    /// The counters of the present window, each with a key's hash, its count and its first bytes.
    counters: Vec<(u64, u32, Vec<u8>)>,
    since: Time,
    /// The hottest keys of the last whole window, hottest first.
    pub keys: Vec<HotKey>,
}

impl Hottest {
    pub fn count(&mut self, hash: u64, key: &[u8]) {
        self.counters.resize_with(COUNTERS, Default::default);
        if let Some(counter) = self.counters.iter_mut().find(|counter| counter.0 == hash) {
            counter.1 += 1;
        } else if let Some(free) = self.counters.iter_mut().find(|counter| counter.1 == 0) {
            (free.0, free.1) = (hash, 1);
            key[..key.len().min(KEY_BYTES)].clone_into(&mut free.2);
        } else {
            self.counters.iter_mut().for_each(|counter| counter.1 -= 1);
        }
    }

    /// Once the window is over, publishes its hottest keys in `keys` and begins the next.
    pub fn roll(&mut self, now: Time) {
        let span = now.since(self.since);
        if span >= WINDOW && !(self.counters.is_empty() && self.keys.is_empty()) {
            self.counters.sort_by_key(|counter| Reverse(counter.1));
            // A count of one means nothing: any key that came late in the window can have it.
            let hot = self.counters.drain(..).filter(|counter| counter.1 > 1).take(SHOWN);
            self.keys = hot
                .map(|(_, count, key)| HotKey {
                    key,
                    per_second: f64::from(count) / span.as_secs_f64(),
                })
                .collect();
            self.since = now;
        } else if self.counters.is_empty() && self.keys.is_empty() {
            self.since = now;
        }
    }
}
