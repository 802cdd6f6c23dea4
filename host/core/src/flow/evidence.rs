//! Whether other records show that the downstream works. Until they do, the breaker lets no record
//! spend its last attempt, however few keys there are.

use std::time::Duration;

use crate::{Epoch, Time};

/// An ack up to this long before a call still counts as a sign that the downstream worked then.
const RECENT: Duration = Duration::from_secs(1);

/// What the breaker remembers of a record that has failed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct FailureHistory {
    /// How many times the breaker had closed when the record last failed.
    pub closings: u32,
    /// The value of `Evidence::acks` when the record first failed.
    pub acks: u64,
    /// When the record's first failed call started.
    pub first_start: Time,
    pub last_failure: Time,
    /// Whether the last failure cost no attempt.
    pub excused: bool,
}

/// Equal for records that must run in order, one after another. `None` for a record that waits for
/// no other.
pub(crate) type KeyId = Option<(Epoch, u64)>;

/// What recent acks and failures say about the downstream.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub acks: u64,
    /// The latest start time of any call that was acked.
    newest_start: Time,
    /// The key and time of the last ack, and then those of the last ack for a different key.
    last: [(KeyId, Time); 2],
    /// Records that have failed for the first time since the last ack.
    pub newly_failed: usize,
}

impl Evidence {
    pub fn acked(&mut self, key: KeyId, started: Time, now: Time) {
        if key.is_none() || key != self.last[0].0 {
            self.last[1] = self.last[0];
        }
        self.last[0] = (key, now);
        self.newest_start = self.newest_start.max(started);
        (self.acks, self.newly_failed) = (self.acks + 1, 0);
    }

    /// Whether other records show that the downstream works, so that a failure of this record is
    /// its own fault. A record with no `history` brought its failed attempts from another owner or
    /// topic.
    pub fn shows_working(
        &self,
        key: KeyId,
        history: Option<FailureHistory>,
        admitted: Time,
        now: Time,
    ) -> bool {
        let other_key_acked = self.last[usize::from(key.is_some() && key == self.last[0].0)].1;
        let Some(history) = history else {
            return self.newly_failed == 0 && other_key_acked + RECENT >= now;
        };
        let acked_since = self.newest_start >= history.last_failure;
        // The records around this one may all have finished before its first retry, which leaves no
        // later ack. If it alone failed among them, and no other has failed since, that also shows
        // a bad record.
        let failed_alone = self.newly_failed == usize::from(history.acks == self.acks)
            && other_key_acked >= admitted
            && other_key_acked + RECENT >= history.first_start;
        acked_since || failed_alone
    }
}
