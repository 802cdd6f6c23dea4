//! The key quota, which limits the rate of each key. Keys are tracked in a table of a fixed size.

use std::time::Duration;

use crate::Time;

/// The table is set-associative: a key's hash picks a set, which has this many entries.
const WAYS: usize = 4;
/// With `WAYS` entries in each set, the table holds 65,536 keys in 1 MiB.
const SETS: usize = 1 << 14;

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub rate: f64,
    /// How many records of a key that has been quiet may pass at once.
    pub burst: u32,
    /// Without this, the records of a key that is over its rate wait in memory.
    pub shaping: Option<Shaping>,
}

/// The topic to which records over their key's quota are moved, to be read at a limited rate.
#[derive(Clone, Debug, PartialEq)]
pub struct Shaping {
    pub topic: String,
    /// The records a second at which each partition of that topic is read.
    pub rate: f64,
}

/// Holds, for each key's hash, the time at which the key will have its whole burst again. A new key
/// replaces the one in its set whose time is earliest, so a hot key is the last to be forgotten.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeyMeter(Vec<[(u64, Time); WAYS]>);

impl KeyMeter {
    /// Counts one record against its key, or else says when that will be possible.
    pub fn try_take(&mut self, hash: u64, quota: &Quota, now: Time) -> Result<(), Time> {
        self.0.resize(SETS, Default::default());
        let set = &mut self.0[hash as usize % SETS];
        let way = set
            .iter_mut()
            .min_by_key(|(other, whole_at)| (*other != hash, *whole_at))
            .expect("a way");
        let interval = Duration::from_secs_f64(1.0 / quota.rate);
        // `owed` is the time until the key has its whole burst again. It is capped, so that a debt
        // from an earlier, lower rate is forgiven.
        let owed = if way.0 == hash {
            way.1.since(now).min(interval * quota.burst)
        } else {
            Duration::ZERO
        };
        let wait = (owed + interval).saturating_sub(interval * quota.burst);
        if wait >= Duration::from_micros(1) {
            way.1 = now + owed;
            return Err(now + wait);
        }
        *way = (hash, now + (owed + interval));
        Ok(())
    }
}
