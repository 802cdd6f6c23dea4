//! What a group knows of its `topics`, kept where it outlasts the group's commits. A group has none
//! before its first topic exists, and Kafka drops them along with a topic.
//!
//! The note is a stored format, laid out in `docs/formats.md`.

use std::collections::BTreeSet;

/// With these, a note fits in a commit.
const MAX_ENTRIES: usize = 300;
const MAX_WITNESSES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StartNote {
    /// The digests of the entries in `topics`. `None` if they are not known.
    pub entries: Option<Vec<u32>>,
    /// The digests of topics on which the group had commits. If one of them is still there and has
    /// none, the group was deleted, and is to start anew.
    pub topics_with_commits: Vec<u32>,
}

impl StartNote {
    pub(crate) fn new(entries: &BTreeSet<u32>, topics_with_commits: &BTreeSet<u32>) -> Self {
        Self {
            entries: (entries.len() <= MAX_ENTRIES).then(|| entries.iter().copied().collect()),
            topics_with_commits: topics_with_commits.iter().copied().take(MAX_WITNESSES).collect(),
        }
    }

    pub fn encode(&self) -> String {
        let list = |digests: &[u32]| {
            Vec::from_iter(digests.iter().map(|digest| format!("{digest:08x}"))).join(",")
        };
        let entries = self.entries.as_deref().map_or("?".to_owned(), list);
        format!("pss1:{entries}:{}", list(&self.topics_with_commits))
    }

    /// One that cannot be read still shows that the group has run.
    pub fn decode(text: &[u8]) -> Self {
        let list = |text: &str| -> Option<Vec<u32>> {
            text.split_terminator(',').map(|hex| u32::from_str_radix(hex, 16).ok()).collect()
        };
        let read = || {
            let (entries, topics_with_commits) =
                str::from_utf8(text).ok()?.trim().strip_prefix("pss1:")?.split_once(':')?;
            Some(Self { entries: list(entries), topics_with_commits: list(topics_with_commits)? })
        };
        read().unwrap_or_default()
    }
}
