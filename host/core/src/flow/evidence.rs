//! Whether other records show that the downstream works. Until they do, the breaker lets no record
//! spend its last attempt, however few keys there are.

use std::time::Duration;

use crate::{Epoch, Time};

/// An ack this long before a call still says something about the time of that call.
const RECENT: Duration = Duration::from_secs(1);

/// What the breaker remembers of a record that has failed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Mark {
    /// The breaker's count of closings, at its last failure.
    pub closings: u32,
    /// The count of all acks, at its first failure.
    pub acks: u64,
    pub first_start: Time,
    pub last_failure: Time,
    /// Whether that failure cost no attempt.
    pub excused: bool,
}

/// Equal for records that wait for each other. `None` for one that waits for no other.
pub(crate) type KeyId = Option<(Epoch, u64)>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    pub acks: u64,
    /// When the latest of the calls that were acked started.
    newest_start: Time,
    /// The last ack, and the last one of another key than that.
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

    /// A record with no `mark` brought its failed attempts from another owner or topic.
    pub fn shows_working(&self, key: KeyId, mark: Option<Mark>, admitted: Time, now: Time) -> bool {
        let other_key_acked = self.last[usize::from(key.is_some() && key == self.last[0].0)].1;
        let Some(mark) = mark else {
            return self.newly_failed == 0 && other_key_acked + RECENT >= now;
        };
        let acked_since = self.newest_start >= mark.last_failure;
        // Its neighbours may all have finished before its first retry. If only it failed among
        // them, and nothing else has since, that is the mark of a bad record too.
        let failed_alone = self.newly_failed == usize::from(mark.acks == self.acks)
            && other_key_acked >= admitted
            && other_key_acked + RECENT >= mark.first_start;
        acked_since || failed_alone
    }
}
