//! A short text that is kept as the commit of a group with no members.

use std::sync::Arc;
use std::{slice, thread};

use penstock_core::{Committed, TopicPartition};

use crate::{Code, Connection, Error, Group, Lookup};

/// The one topic that every cluster has.
const TOPIC: &str = "__consumer_offsets";

/// Each method blocks, on a client of its own.
pub struct NoteGroup {
    pub connection: Connection,
    pub group: String,
}

pub enum NoteError {
    /// This says what to allow.
    Denied(String),
    Failed(Error),
}

impl NoteGroup {
    pub fn read(&self) -> Result<Option<Vec<u8>>, NoteError> {
        self.ask(|_, _, commit| Ok(commit.map(|commit| commit.metadata)))
    }

    pub fn write(&self, text: &str) -> Result<(), NoteError> {
        self.ask(|notes, at, _| {
            // Any offset would do, but this one keeps lag monitors quiet.
            let ends = notes.offsets_at(slice::from_ref(&at), None)?;
            notes.commit(&at, ends.get(&at).copied().unwrap_or(0), text)
        })
    }

    /// Writes nothing: the broker checks the rights first, and then finds no such partition.
    pub fn denial(&self) -> Option<String> {
        let nowhere = |at| TopicPartition { partition: i32::MAX, ..at };
        match self.ask(|notes, at, _| notes.commit(&nowhere(at), 0, "")) {
            Err(NoteError::Denied(denial)) => Some(denial),
            _ => None,
        }
    }

    /// Shows `action` the note's place and its commit.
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

/// A denied topic shows at once, whereas a denied group takes a timeout.
fn check_topic(notes: &Lookup) -> Result<(), Error> {
    match notes.topics(&[TOPIC.to_owned()])?.remove(TOPIC) {
        Some(Ok(topic)) if !topic.rights.read => Err(Code::TopicAuthorizationFailed.into()),
        Some(Err(error)) if error.code == Code::TopicAuthorizationFailed => Err(error),
        _ => Ok(()),
    }
}
