//! What a worker checks before every call, without asking the event loop.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use penstock_core::{Time, Topic, TopicPartition};

/// When a processor's lease runs out. Workers read their own clock, so a host that wakes from a
/// freeze starts nothing even before its event loop has noticed.
#[derive(Default)]
pub struct LeaseDeadline(AtomicU64);

impl LeaseDeadline {
    pub fn set(&self, until: Time) {
        // A store would take it out of the workers' caches, even with the same value.
        if self.0.load(Acquire) != until.0 {
            self.0.store(until.0, Release);
        }
    }
}

/// The signals of one ownership. Once shut, a gate stays shut.
// Keeps what workers read off the cache line of its reference count, which each run changes.
#[repr(align(64))]
pub struct Gate {
    pub topic: Arc<Topic>,
    pub partition: i32,
    lease: Arc<LeaseDeadline>,
    halted: AtomicBool,
    interrupted: AtomicBool,
}

impl Gate {
    pub fn new(topic: Arc<Topic>, partition: i32, lease: Arc<LeaseDeadline>) -> Self {
        Self {
            topic,
            partition,
            lease,
            halted: AtomicBool::new(false),
            interrupted: AtomicBool::new(false),
        }
    }

    pub fn topic_partition(&self) -> TopicPartition {
        TopicPartition { topic: self.topic.name.clone(), partition: self.partition }
    }

    /// No further call starts.
    pub fn halt(&self) {
        self.halted.store(true, Release);
    }

    /// No further call starts, and those that are running end once their pool is
    /// [alerted](crate::Pool::alert).
    pub fn interrupt(&self) {
        self.halt();
        self.interrupted.store(true, Release);
    }

    pub(crate) fn may_start(&self, now: Time) -> bool {
        !self.halted.load(Acquire) && self.is_leased(now)
    }

    pub(crate) fn is_interrupted(&self, now: Time) -> bool {
        self.interrupted.load(Acquire) || !self.is_leased(now)
    }

    fn is_leased(&self, now: Time) -> bool {
        now.0 < self.lease.0.load(Acquire)
    }
}
