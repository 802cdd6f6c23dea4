//! What a group knows of its `topics`, kept where it outlasts the group's commits. A group has none
//! before its first topic exists, and Kafka drops them along with a topic.
//!
//! The note is a stored format, laid out in `docs/formats.md`. It is a commit by a group of its own,
//! or failing that a file in the data folder.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};

use penstock_config::ProcessorConfig;
use penstock_kafka::{Error, NoteError, NoteGroup};

use crate::data_dir::write_whole;

/// Kafka drops a commit that is not renewed.
const RENEWAL: Duration = Duration::from_secs(600);
const RETRY: Duration = Duration::from_secs(10);
/// With these, a note fits in a commit.
const MAX_ENTRIES: usize = 300;
const MAX_WITNESSES: usize = 100;

#[derive(Debug, Default, PartialEq)]
pub struct StartNote {
    /// The digests of the entries in `topics`. `None` if they are not known.
    pub entries: Option<Vec<u32>>,
    /// The digests of topics on which the group had commits. If one of them is still there and has
    /// none, the group was deleted, and is to start anew.
    pub topics_with_commits: Vec<u32>,
}

impl StartNote {
    pub fn new(entries: &BTreeSet<u32>, topics_with_commits: &BTreeSet<u32>) -> Self {
        Self {
            entries: (entries.len() <= MAX_ENTRIES).then(|| entries.iter().copied().collect()),
            topics_with_commits: topics_with_commits.iter().copied().take(MAX_WITNESSES).collect(),
        }
    }

    fn encode(&self) -> String {
        let list = |digests: &[u32]| {
            Vec::from_iter(digests.iter().map(|digest| format!("{digest:08x}"))).join(",")
        };
        let entries = self.entries.as_deref().map_or("?".to_owned(), list);
        format!("pss1:{entries}:{}", list(&self.topics_with_commits))
    }

    /// One that cannot be read still shows that the group has run.
    fn decode(text: &[u8]) -> Self {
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

pub struct NoteKeeper {
    /// `None` for a broadcast processor, and once it is denied.
    group: Option<NoteGroup>,
    /// The warning about that, until it is taken.
    pub denial: Option<String>,
    file: Option<PathBuf>,
    /// What was last written, and when it is due again.
    written: Option<(StartNote, Instant)>,
}

impl NoteKeeper {
    pub fn new(config: &ProcessorConfig, file: Option<PathBuf>) -> Self {
        let connection = config.connection.clone();
        let group = config.start_note_group().map(|group| NoteGroup { connection, group });
        Self { group, denial: None, file, written: None }
    }

    pub fn read(&mut self) -> Result<Vec<StartNote>, Error> {
        let commit = self.ask(NoteGroup::read)?.flatten();
        let file = self.file.as_ref().and_then(|path| match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.unwrap_or_default()),
        });
        Ok(commit.iter().chain(&file).map(|text| StartNote::decode(text)).collect())
    }

    /// Writes the note if it has changed or is due.
    pub fn keep(&mut self, note: StartNote) -> io::Result<()> {
        if self.written.as_ref().is_some_and(|(old, due)| *old == note && Instant::now() < *due) {
            return Ok(());
        }
        let text = note.encode();
        let committed = self.ask(|group| group.write(&text));
        let filed = match (&self.file, &committed) {
            (None, _) => Ok(()),
            (Some(path), Ok(Some(()))) => fs::remove_file(path).or(Ok(())),
            (Some(path), _) => write_whole(path, 1, text.as_bytes()),
        };
        let wait = if committed.is_ok() && filed.is_ok() { RENEWAL } else { RETRY };
        self.written = Some((note, Instant::now() + wait));
        filed.and(committed.map(drop).map_err(io::Error::other))
    }

    /// `None` if the note has no place in Kafka.
    fn ask<T>(
        &mut self,
        action: impl FnOnce(&NoteGroup) -> Result<T, NoteError>,
    ) -> Result<Option<T>, Error> {
        match self.group.as_ref().map(action).transpose() {
            Ok(answer) => Ok(answer),
            Err(NoteError::Failed(error)) => Err(error),
            Err(NoteError::Denied(denial)) => {
                (self.group, self.denial) = (None, Some(denial));
                Ok(None)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_note_of_the_first_format_opens_whole() {
        let text = include_str!("../../../../tests/fixtures/start-note-v1.txt");
        let note = StartNote { entries: Some(vec![2, 7]), topics_with_commits: vec![0xabcd_0123] };
        assert_eq!(StartNote::decode(text.as_bytes()), note);
        assert_eq!(note.encode(), text.trim());
    }
}
