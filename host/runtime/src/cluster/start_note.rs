//! What a group knows of its `topics`, kept where it outlasts the group's commits. A group has none
//! before its first topic exists, and Kafka drops them along with a topic.
//!
//! The note is a stored format, laid out in `docs/formats.md`. It is a commit by a group of its own,
//! or failing that a file in the data folder.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, slice, thread};

use penstock_core::{Committed, TopicPartition};
use penstock_kafka::{Code, Connection, Error, Group, Lookup};

use crate::config::ProcessorConfig;
use crate::data_dir::write_whole;

/// The one topic that every cluster has.
const TOPIC: &str = "__consumer_offsets";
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
    pub witnesses: Vec<u32>,
}

impl StartNote {
    pub fn new(entries: &BTreeSet<u32>, witnesses: &BTreeSet<u32>) -> Self {
        Self {
            entries: (entries.len() <= MAX_ENTRIES).then(|| entries.iter().copied().collect()),
            witnesses: witnesses.iter().copied().take(MAX_WITNESSES).collect(),
        }
    }

    fn encode(&self) -> String {
        let list = |digests: &[u32]| {
            Vec::from_iter(digests.iter().map(|digest| format!("{digest:08x}"))).join(",")
        };
        let entries = self.entries.as_deref().map_or("?".to_owned(), list);
        format!("pss1:{entries}:{}", list(&self.witnesses))
    }

    /// One that cannot be read still shows that the group has run.
    fn decode(text: &[u8]) -> Self {
        let list = |text: &str| -> Option<Vec<u32>> {
            text.split_terminator(',').map(|hex| u32::from_str_radix(hex, 16).ok()).collect()
        };
        let read = || {
            let (entries, witnesses) =
                str::from_utf8(text).ok()?.trim().strip_prefix("pss1:")?.split_once(':')?;
            Some(Self { entries: list(entries), witnesses: list(witnesses)? })
        };
        read().unwrap_or_default()
    }
}

pub struct NoteKeeper {
    connection: Connection,
    /// The note's own. `None` for a broadcast processor, and once it is denied.
    group: Option<String>,
    /// The warning about that, until it is taken.
    pub denial: Option<String>,
    file: Option<PathBuf>,
    /// What was last written, and when it is due again.
    written: Option<(StartNote, Instant)>,
}

impl NoteKeeper {
    pub fn new(config: &ProcessorConfig, file: Option<PathBuf>) -> Self {
        let group = (!config.broadcast).then(|| format!("{}.start", config.group));
        Self { connection: config.connection.clone(), group, denial: None, file, written: None }
    }

    pub fn read(&mut self) -> Result<Vec<StartNote>, Error> {
        let commit = self.ask(|_, _, commit| Ok(commit))?.flatten().map(|commit| commit.metadata);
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
        let committed = self.ask(|notes, at, _| {
            // Any offset would do, but this one keeps lag monitors quiet.
            let ends = notes.offsets_at(slice::from_ref(&at), None)?;
            notes.commit(&at, ends.get(&at).copied().unwrap_or(0), &text)
        });
        let filed = match (&self.file, &committed) {
            (None, _) => Ok(()),
            (Some(path), Ok(Some(()))) => fs::remove_file(path).or(Ok(())),
            (Some(path), _) => write_whole(path, 1, text.as_bytes()),
        };
        let wait = if committed.is_ok() && filed.is_ok() { RENEWAL } else { RETRY };
        self.written = Some((note, Instant::now() + wait));
        filed.and(committed.map(drop).map_err(io::Error::other))
    }

    /// Writes nothing: the broker checks the rights first, and then finds no such partition.
    pub fn try_rights(mut self) -> Option<String> {
        let nowhere = |at| TopicPartition { partition: i32::MAX, ..at };
        let _ = self.ask(|notes, at, _| notes.commit(&nowhere(at), 0, ""));
        self.denial
    }

    /// Shows `action` the note's place and its commit. `None` if the note has no place in Kafka.
    fn ask<T>(
        &mut self,
        action: impl FnOnce(&Lookup, TopicPartition, Option<Committed>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let Some(group) = &self.group else { return Ok(None) };
        let waker = thread::current();
        let notes =
            Lookup::new(Group::new(&self.connection, group, None, &waker, &Arc::default())?);
        let at = TopicPartition { topic: TOPIC.into(), partition: 0 };
        let result = check_topic(&notes)
            .and_then(|()| notes.committed(slice::from_ref(&at)))
            .and_then(|mut commits| action(&notes, at.clone(), commits.remove(&at)));
        let is_denied = result.as_ref().is_err_and(|error| notes.is_denied(error));
        penstock_kafka::discard(notes);
        if is_denied {
            self.denial = Some(format!(
                "the start note is denied in Kafka, so it goes to the data folder; keep that folder between restarts, or allow Read on the group {group} and the topic {TOPIC}"
            ));
            self.group = None;
            return Ok(None);
        }
        result.map(Some)
    }
}

/// A denied topic shows at once, whereas a denied group takes a timeout.
fn check_topic(notes: &Lookup) -> Result<(), Error> {
    match notes.topics(&[TOPIC.to_owned()])?.remove(TOPIC) {
        Some(Ok(topic)) if !topic.rights.read => Err(Code::TopicAuthorizationFailed.into()),
        Some(Err(error)) if error.code == Code::TopicAuthorizationFailed => Err(error),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_note_of_the_first_format_opens_whole() {
        let text = include_str!("../../../../tests/fixtures/start-note-v1.txt");
        let note = StartNote { entries: Some(vec![2, 7]), witnesses: vec![0xabcd_0123] };
        assert_eq!(StartNote::decode(text.as_bytes()), note);
        assert_eq!(note.encode(), text.trim());
    }
}
