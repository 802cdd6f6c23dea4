//! Commit metadata: which records above the committed offset are finished.
//!
//! This is a stored format, laid out in `docs/formats.md`.

mod bits;
mod decode;
mod encode;
mod pixy;

pub(crate) use bits::gap_bits;
pub use decode::DecodeError;

use crate::{LogHistory, TopicId};

/// What brokers allow unless `offset.metadata.max.bytes` says otherwise.
pub const DEFAULT_MAX_BYTES: usize = 4096;

const MARKER: &str = "ps1:";
const TOPIC_ID: u64 = 1;
const FIRST_PARTITIONS: u64 = 2;
const ACKS: u64 = 3;
const ATTEMPTS: u64 = 4;
const HISTORY: u64 = 5;
const TOPIC_ENTRIES: u64 = 6;
/// No version will ever read this section.
const PADDING: u64 = 127;
/// The most that sections 1 to 4 can take without their gaps and attempt entries, before base64.
const FRAME_BYTES: usize = 72;
/// The most that the history and the head of the topic entries can take.
const EXTRA_BYTES: usize = 76;

#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Checkpoint {
    /// The committed offset that this belongs to.
    pub base: i64,
    pub topic_id: TopicId,
    /// The topic's partition count when the group first read it.
    pub first_partitions: Option<u32>,
    /// Every offset below this is finished, unless it is listed in `unfinished`.
    pub high_water: i64,
    /// Ascending, from `base` and below `high_water`.
    pub unfinished: Vec<Unfinished>,
    /// The start of the digest of the handler that the `rejected` marks are about.
    pub handler: [u8; 4],
    /// What the log was like when it was read.
    pub history: Option<LogHistory>,
    /// The CRC-32 of each entry in `topics` under which the group has fixed its starts. A topic that
    /// one of them matches, and that has no commit, appeared later. `None` if that is not known.
    pub topic_entries: Option<Vec<u32>>,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Unfinished {
    pub offset: i64,
    pub failed_attempts: u32,
    /// Seconds since the Unix epoch before which it should not run again.
    pub due_secs: Option<u64>,
    /// Rejected, and blocking until something changes.
    pub rejected: bool,
}

impl Unfinished {
    pub fn untried(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    pub(crate) fn has_history(&self) -> bool {
        *self != Self::untried(self.offset)
    }
}

impl Checkpoint {
    /// Whether this says that `offset` needs no further delivery.
    pub fn is_finished(&self, offset: i64) -> bool {
        let listed = || self.unfinished.binary_search_by_key(&offset, |u| u.offset);
        offset < self.base || (offset < self.high_water && listed().is_err())
    }
}

/// Bytes before base64 that fit in `max_bytes` of metadata.
fn raw_capacity(max_bytes: usize) -> usize {
    max_bytes.saturating_sub(MARKER.len()) * 3 / 4
}

/// The bits that gaps between unfinished offsets may take. An eighth is left for attempt details.
pub(crate) fn gap_capacity_bits(max_bytes: usize, topic_entries: usize) -> usize {
    let room = raw_capacity(max_bytes).saturating_sub(FRAME_BYTES);
    (room - (EXTRA_BYTES + 4 * topic_entries).min(room / 2)) * 7
}
