//! Stores a short text in Kafka, as the commit metadata of a group with no members.
//!
//! The host keeps its start note this way: see `docs/formats.md`.

use std::sync::Arc;
use std::{slice, thread};

use penstock_core::{Committed, TopicPartition};

use crate::{Code, Connection, Error, Group, Lookup};

/// A commit has to name a topic, and this is the only one that every cluster has.
const TOPIC: &str = "__consumer_offsets";

/// The group that holds a note. Each method blocks, and makes a client of its own.
pub struct NoteGroup {
    pub connection: Connection,
    pub group: String,
}

pub enum NoteError {
    /// A right is missing. The text tells the operator what to allow.
    Denied(String),
    Failed(Error),
}

impl NoteGroup {
    pub fn read(&self) -> Result<Option<Vec<u8>>, NoteError> {
        self.ask(|_, _, commit| Ok(commit.map(|commit| commit.metadata)))
    }

    pub fn write(&self, text: &str) -> Result<(), NoteError> {
        self.ask(|notes, at, _| {
            // Any offset would do, but the log's end keeps lag monitors quiet.
            let ends = notes.offsets_at(slice::from_ref(&at), None)?;
            notes.commit(&at, ends.get(&at).copied().unwrap_or(0), text)
        })
    }

    /// Says which rights are missing to write the note, if any. It finds out by committing to a
    /// partition that does not exist: the broker checks the rights first, and stores nothing.
    pub fn denial(&self) -> Option<String> {
        let nowhere = |at| TopicPartition { partition: i32::MAX, ..at };
        match self.ask(|notes, at, _| notes.commit(&nowhere(at), 0, "")) {
            Err(NoteError::Denied(denial)) => Some(denial),
            _ => None,
        }
    }

    /// Calls `action` with the partition that the note is committed on, and its commit, if any.
    fn ask<T>(
        &self,
        action: impl FnOnce(&Lookup, TopicPartition, Option<Committed>) -> Result<T, Error>,
    ) -> Result<T, NoteError> {
        let (group, waker) = (&self.group, thread::current());
        let client = Group::new(&self.connection, group, None, &waker, &Arc::default());
        let notes = Lookup::new(client.map_err(NoteError::Failed)?);
        let at = TopicPartition { topic: TOPIC.into(), partition: 0 };
        let result = check_topic(&notes)
            .and_then(|()| notes.committed(slice::from_ref(&at)))
            .and_then(|mut commits| action(&notes, at.clone(), commits.remove(&at)))
            .map_err(|error| match notes.is_denied(&error) {
                true => NoteError::Denied(format!(
                    "the start note is denied in Kafka, so it goes to the data folder; keep that folder between restarts, or allow Read on the group {group} and the topic {TOPIC}"
                )),
                false => NoteError::Failed(error),
            });
        crate::discard(notes);
        result
    }
}

/// Checks the right to read the topic. This goes first because a denied topic shows at once,
/// whereas a denied group shows only after a timeout.
fn check_topic(notes: &Lookup) -> Result<(), Error> {
    match notes.topics(&[TOPIC.to_owned()])?.remove(TOPIC) {
        Some(Ok(topic)) if !topic.rights.read => Err(Code::TopicAuthorizationFailed.into()),
        Some(Err(error)) if error.code == Code::TopicAuthorizationFailed => Err(error),
        _ => Ok(()),
    }
}
