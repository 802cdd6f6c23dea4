//! How far one restore has read its changelog, and the cells that it has yet to store.

use std::ops::Range;

use penstock_core::{
    Cell, Key, Record, Restore, StateFault, StoreAnswer, StoreMark, TopicId, TopicPartition,
};
use penstock_kafka::Fetched;
use penstock_state::{Error, Store};

/// What a cell that waits to be written takes beyond its bytes and its key's.
const CELL_OVERHEAD_BYTES: usize = 80;

pub struct Reading {
    source: TopicPartition,
    restore: Restore,
    began_at: i64,
    /// The changelog's next offset.
    pub position: i64,
    pub is_fetching: bool,
    unwritten: Vec<(Key, Cell)>,
    pub unwritten_bytes: usize,
    failure: Option<String>,
}

impl Reading {
    pub fn new(source: TopicPartition, restore: Restore, from: StoreMark) -> Self {
        let position = from.end.max(restore.facts.log.start);
        let (is_fetching, unwritten, unwritten_bytes, failure) = Default::default();
        Self {
            source,
            restore,
            began_at: position,
            position,
            is_fetching,
            unwritten,
            unwritten_bytes,
            failure,
        }
    }

    /// All that it has to read.
    pub fn offsets(&self) -> Range<i64> {
        self.began_at..self.restore.facts.log.end
    }

    pub fn topic_id(&self) -> TopicId {
        self.restore.facts.topic.id
    }

    pub fn changelog(&self) -> TopicPartition {
        TopicPartition {
            topic: self.restore.facts.topic.name.clone(),
            partition: self.restore.partition,
        }
    }

    pub fn is_read(&self) -> bool {
        self.position >= self.restore.facts.log.end
    }

    pub fn take(&mut self, fetched: Fetched<'_>) {
        match fetched {
            _ if self.failure.is_some() => {}
            Fetched::Records(mut records) => {
                self.failure = records.find_map(|record| self.take_record(&record).err());
            }
            Fetched::End(offset) => self.position = self.position.max(offset),
            Fetched::Reconnected => self.is_fetching = false,
            Fetched::Failed(error) => self.fetch_failed(&error),
        }
    }

    pub fn fetch_failed(&mut self, error: &penstock_kafka::Error) {
        self.failure = Some(format!(
            "its changelog {} cannot be read: {error}",
            self.restore.facts.topic.name
        ));
    }

    /// Returns how the restore has ended, if it has.
    pub fn conclude(&mut self, store: &mut Store) -> Result<Option<StoreAnswer>, Error> {
        if let Some(reason) = self.failure.take() {
            return Ok(Some(StoreAnswer::Failed(reason)));
        } else if !self.is_read() {
            return Ok(None);
        }
        self.write(store)?;
        if self.began_at < self.restore.end {
            let (topic, partition) = (&*self.source.topic, self.source.partition);
            tracing::info!(
                topic,
                partition,
                from = self.began_at,
                to = self.restore.end,
                "restored"
            );
        }
        Ok(Some(StoreAnswer::Restored))
    }

    pub fn write(&mut self, store: &mut Store) -> Result<(), Error> {
        let cells = std::mem::take(&mut self.unwritten);
        self.unwritten_bytes = 0;
        store.write(&self.source, &cells, |mark| match self.is_read() {
            true => *mark = self.restore.done(),
            false => mark.end = self.position.min(self.restore.end),
        })
    }

    fn take_record(&mut self, record: &Record) -> Result<(), String> {
        let (name, offset) = (&self.restore.facts.topic.name, record.offset);
        if offset >= self.restore.end {
            return Err(StateFault::Unaccounted(name.clone()).to_string());
        }
        let key = record.key().filter(|key| key.len() <= Cell::MAX_KEY_BYTES);
        let (key, cell) = key.zip(Cell::from_stored(record.value()).ok()).ok_or_else(|| {
            format!("offset {offset} of its changelog {name} is no cell that this host can read; upgrade it, or run `penstock state clear`")
        })?;
        self.unwritten_bytes += key.len() + cell.size() + CELL_OVERHEAD_BYTES;
        self.unwritten.push((key.into(), cell));
        self.position = offset + 1;
        Ok(())
    }
}
