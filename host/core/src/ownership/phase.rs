//! How an ownership ends: it drains, makes its last commit, and is released.

use std::time::Duration;

use crate::{Release, Time};

/// How long outputs may still be confirmed after `drain_timeout`.
const OUTPUT_GRACE: Duration = Duration::from_secs(1);
/// How long the last commit is tried again before the partition is released without it.
const COMMIT_PATIENCE: Duration = Duration::from_secs(10);

/// Each phase ends at its `deadline` at the latest. `clean` says that nothing will repeat.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Phase {
    Open,
    /// No call starts. Those that are running may return, and sends may be confirmed.
    Draining {
        deadline: Time,
    },
    /// Calls were interrupted, and sends get a moment more.
    Flushing {
        deadline: Time,
        clean: bool,
    },
    /// Results no longer count, and the last commit is under way.
    Committing {
        deadline: Time,
        clean: bool,
    },
}

/// What a drain still waits for.
#[derive(Clone, Copy)]
pub(super) struct Outstanding {
    pub calls: bool,
    /// Sends that may yet be confirmed.
    pub sends: bool,
}

impl Phase {
    pub fn deadline(self) -> Time {
        match self {
            Self::Open => Time::NEVER,
            Self::Draining { deadline }
            | Self::Flushing { deadline, .. }
            | Self::Committing { deadline, .. } => deadline,
        }
    }

    /// The phase that it is in now. `all_sent` says whether the outbox is empty.
    pub fn advanced(self, left: Outstanding, all_sent: impl Fn() -> bool, now: Time) -> Self {
        let (is_busy, is_late) = (left.calls || left.sends, now >= self.deadline());
        let commit = |clean| Self::Committing { deadline: now + COMMIT_PATIENCE, clean };
        match self {
            Self::Draining { .. } if !is_busy => commit(all_sent()),
            Self::Draining { .. } if is_late => {
                Self::Flushing { deadline: now + OUTPUT_GRACE, clean: !left.calls }
            }
            Self::Flushing { clean, .. } if !is_busy || is_late => commit(clean && all_sent()),
            _ => self,
        }
    }

    /// How the ownership ends, if it does so now.
    pub fn release(self, is_committed: bool, now: Time) -> Option<Release> {
        match self {
            Self::Committing { clean: true, .. } if is_committed => Some(Release::Clean),
            Self::Committing { clean: false, .. } if is_committed => Some(Release::Incomplete),
            Self::Committing { deadline, .. } if now >= deadline => Some(Release::Uncommitted),
            _ => None,
        }
    }
}
