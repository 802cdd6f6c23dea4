//! Policies that slow, divert or drop work.

mod auto;
mod breaker;
mod bucket;
mod evidence;
mod hottest;
mod quota;

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;

pub(crate) use self::auto::Auto;
pub(crate) use self::breaker::{Breaker, FailedCall};
pub use self::breaker::{BreakerSettings, BreakerState};
pub(crate) use self::bucket::Bucket;
pub(crate) use self::evidence::{FailureHistory, KeyId};
pub use self::hottest::HotKey;
pub(crate) use self::hottest::Hottest;
pub(crate) use self::quota::KeyMeter;
pub use self::quota::{Quota, Shaping};
use crate::{OnFailure, Record, Time};

/// Rates are calls a second.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flow {
    pub rate_limit: Option<f64>,
    pub partition_rate_limit: Option<f64>,
    pub quota: Option<Quota>,
    pub blocklist: Option<Blocklist>,
    /// How long a key's record waits for newer ones.
    pub compaction: Option<Duration>,
    /// By ascending delay.
    pub retry_tiers: Vec<Tier>,
    pub breaker: Option<BreakerSettings>,
    /// Under `"auto"`, the lowest concurrency. The highest is the processor's `concurrency`.
    pub min_concurrency: Option<usize>,
    pub redrive_topic: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blocklist {
    pub keys: Arc<BTreeSet<Vec<u8>>>,
    /// A skip or a dead letter.
    pub fate: OnFailure,
}

/// A retry topic, for delays from this one up to the next tier's.
#[derive(Clone, Debug, PartialEq)]
pub struct Tier {
    pub delay: Duration,
    pub topic: String,
}

/// What a topic is to the processor.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Role {
    Source,
    Redrive,
    Retry,
    Shaping,
}

/// What the policies remember, for all of a processor's partitions.
#[derive(Clone, Debug, Default)]
pub(crate) struct FlowState {
    hasher: FixedState,
    pub rate: Bucket,
    pub keys: KeyMeter,
    pub hottest: Hottest,
    pub breaker: Breaker,
    pub auto: Auto,
    /// When a policy may let more work through.
    pub wake_at: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct FlowStatus {
    /// How many calls may run at once right now.
    pub concurrency: usize,
    pub breaker: Option<BreakerState>,
    /// Known only under a quota.
    pub hottest: Vec<HotKey>,
}

impl Flow {
    /// The topics that only Penstock writes for this processor. They are read from their beginning,
    /// and hold records that came from elsewhere.
    pub fn private_topics(&self) -> impl Iterator<Item = &String> {
        let tiers = self.retry_tiers.iter().map(|tier| &tier.topic);
        self.redrive_topic.iter().chain(tiers).chain(self.shaping().map(|shaping| &shaping.topic))
    }

    pub(crate) fn is_private(&self, topic: &str) -> bool {
        self.role(topic) != Role::Source
    }

    pub fn shaping(&self) -> Option<&Shaping> {
        self.quota.as_ref()?.shaping.as_ref()
    }

    pub(crate) fn role(&self, topic: &str) -> Role {
        if self.retry_tiers.iter().any(|tier| tier.topic == topic) {
            Role::Retry
        } else if self.shaping().is_some_and(|shaping| shaping.topic == topic) {
            Role::Shaping
        } else if self.redrive_topic.as_deref() == Some(topic) {
            Role::Redrive
        } else {
            Role::Source
        }
    }

    /// Whether any policy looks at single records before they are called.
    pub(crate) fn judges_records(&self) -> bool {
        self.quota.is_some() || self.blocklist.is_some() || self.compaction.is_some()
    }

    pub(crate) fn is_blocklisted(&self, record: &Record) -> bool {
        self.blocklist.as_ref().zip(record.key()).is_some_and(|(list, key)| list.keys.contains(key))
    }

    pub(crate) fn tier(&self, delay: Duration) -> Option<&Tier> {
        self.retry_tiers.iter().rfind(|tier| tier.delay <= delay)
    }
}

/// The last call slots are kept for partitions that have less than their even share.
pub(crate) fn reserved_slots(slots: usize) -> usize {
    slots.div_ceil(16)
}

impl FlowState {
    pub fn new(seed: u64) -> Self {
        Self { hasher: FixedState::with_seed(seed), ..Self::default() }
    }

    /// Seeded, so that nobody can choose keys which collide.
    pub fn hash(&self, key: impl Hash) -> u64 {
        self.hasher.hash_one(key)
    }

    pub fn wake(&mut self, at: Time) {
        self.wake_at = Some(self.wake_at.map_or(at, |other| other.min(at)));
    }
}
