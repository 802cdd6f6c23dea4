//! Stores the [`StartNote`]: as a commit by a group of its own, or failing that in the data folder.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};

use penstock_config::ProcessorConfig;
use penstock_core::StartNote;
use penstock_kafka::{Error, NoteError, NoteGroup};

use crate::data_dir::write_whole;

/// Kafka drops a commit that is not renewed.
const RENEWAL: Duration = Duration::from_secs(600);
const RETRY: Duration = Duration::from_secs(10);

pub struct NoteKeeper {
    /// `None` for a broadcast processor, and once it is denied.
    group: Option<NoteGroup>,
    file: Option<PathBuf>,
    /// What was last written, and when it is due again.
    written: Option<(StartNote, Instant)>,
}

impl NoteKeeper {
    pub fn new(config: &ProcessorConfig, file: Option<PathBuf>) -> Self {
        let connection = config.connection.clone();
        let group = config.start_note_group().map(|group| NoteGroup { connection, group });
        Self { group, file, written: None }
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
                tracing::warn!("{denial}");
                self.group = None;
                Ok(None)
            }
        }
    }
}
