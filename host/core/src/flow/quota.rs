//! Each key's rate, in a table of a fixed size.

use std::time::Duration;

use crate::Time;

const WAYS: usize = 4;
/// With the ways, 65,536 keys in 1 MiB.
const SETS: usize = 1 << 14;

#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub rate: f64,
    /// Records that a quiet key may have at once.
    pub burst: u32,
    /// Without this, a key over its rate is slowed in place.
    pub shaping: Option<Shaping>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shaping {
    pub topic: String,
    /// For each partition of the topic.
    pub rate: f64,
}

/// For each key's hash, when its allowance will be whole again. A new key takes the place of the one
/// that owes least, so a hot key is the last to be forgotten.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeyMeter(Vec<[(u64, Time); WAYS]>);

impl KeyMeter {
    /// Counts one record against its key, or else says when that will be possible.
    pub fn pass(&mut self, hash: u64, quota: &Quota, now: Time) -> Result<(), Time> {
        self.0.resize(SETS, Default::default());
        let set = &mut self.0[hash as usize % SETS];
        let way = set
            .iter_mut()
            .min_by_key(|(other, whole_at)| (*other != hash, *whole_at))
            .expect("a way");
        let interval = Duration::from_secs_f64(1.0 / quota.rate);
        // What a key owes under an earlier, lower rate is forgiven.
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
