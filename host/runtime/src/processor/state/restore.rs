//! Reads changelogs into the local store.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use penstock_core::{
    Cell, Epoch, Key, Record, Restore, StateFault, StoreAnswer, StoreMark, TopicPartition,
};
use penstock_kafka::{Diagnostics, Fetched, Fetcher};
use penstock_state::{Error, Store};

use crate::processor::spec::Spec;

/// The fetching client's queue, which can hold this much twice over.
const QUEUE_BYTES: usize = 4 << 20;
/// Other requests wait for so many pulls.
const PULLS_AT_ONCE: usize = 4;
/// What a cell that waits to be written takes beyond its bytes and its key's.
const CELL_OVERHEAD_BYTES: usize = 80;

pub struct Restores {
    spec: Arc<Spec>,
    diagnostics: Arc<Diagnostics>,
    /// It exists only while there is something to read.
    fetcher: Option<Fetcher>,
    running: BTreeMap<Epoch, Running>,
}

struct Running {
    source: TopicPartition,
    restore: Restore,
    began_at: i64,
    /// The changelog's next offset.
    position: i64,
    is_fetching: bool,
    unwritten: Vec<(Key, Cell)>,
    unwritten_bytes: usize,
    failure: Option<String>,
}

impl Restores {
    pub fn new(spec: Arc<Spec>, diagnostics: Arc<Diagnostics>) -> Self {
        Self { spec, diagnostics, fetcher: None, running: BTreeMap::new() }
    }

    pub fn start(
        &mut self,
        epoch: Epoch,
        source: TopicPartition,
        restore: Restore,
        from: StoreMark,
    ) {
        let position = from.end.max(restore.facts.log.start);
        let (is_fetching, unwritten, unwritten_bytes, failure) = Default::default();
        self.running.insert(
            epoch,
            Running {
                source,
                restore,
                began_at: position,
                position,
                is_fetching,
                unwritten,
                unwritten_bytes,
                failure,
            },
        );
    }

    pub fn cancel(&mut self, epoch: Epoch) {
        let ended = self.running.remove(&epoch).zip(self.fetcher.as_mut());
        if ended.is_some_and(|(running, fetcher)| fetcher.stop(&running.changelog()).is_err())
            || self.running.is_empty()
        {
            self.drop_fetcher();
        }
    }

    pub fn progress(&self) -> BTreeMap<Epoch, (Range<i64>, i64)> {
        let of =
            |running: &Running| (running.began_at..running.restore.facts.log.end, running.position);
        self.running.iter().map(|(&epoch, running)| (epoch, of(running))).collect()
    }

    /// Stores what has been fetched, and answers for the restores that end. Returns whether more is waiting.
    pub fn step(
        &mut self,
        store: &mut Store,
        mut answer: impl FnMut(Epoch, StoreAnswer),
    ) -> Result<bool, Error> {
        if let Err(error) = self.fetch() {
            self.drop_fetcher();
            self.running.values_mut().for_each(|running| running.fetch_failed(&error));
        }
        let mut ended = Vec::new();
        for (&epoch, running) in &mut self.running {
            ended.extend(running.conclude(store)?.map(|end| (epoch, end)));
        }
        for (epoch, end) in ended {
            self.cancel(epoch);
            answer(epoch, end);
        }
        // The store takes a few large writes much faster than many small ones.
        let room = self.spec.config.state.map_or(0, |state| state.cache.0 as usize / 4);
        while self.running.values().map(|it| it.unwritten_bytes).sum::<usize>() > room {
            let fullest = self.running.values_mut().max_by_key(|it| it.unwritten_bytes);
            fullest.expect("one has those bytes").write(store)?;
        }
        let must_start = self.running.values().any(|running| !running.is_fetching);
        Ok(must_start || self.fetcher.as_ref().is_some_and(Fetcher::has_more))
    }

    fn fetch(&mut self) -> Result<(), penstock_kafka::Error> {
        for (&epoch, running) in
            self.running.iter_mut().filter(|(_, it)| !it.is_fetching && !it.is_read())
        {
            let fetcher = match self.fetcher.take() {
                Some(fetcher) => fetcher,
                None => Fetcher::new(
                    &self.spec.config.connection.for_restores(),
                    &self.spec.group,
                    QUEUE_BYTES,
                    &thread::current(),
                    &self.diagnostics,
                )?,
            };
            let topic_id = running.restore.facts.topic.id;
            self.fetcher.insert(fetcher).start(
                (&running.changelog(), topic_id),
                epoch,
                running.position,
            )?;
            running.is_fetching = true;
        }
        let Some(fetcher) = &mut self.fetcher else { return Ok(()) };
        fetcher.poll()?;
        (0..PULLS_AT_ONCE).try_for_each(|_| {
            fetcher.pull(|epoch, fetched| {
                self.running
                    .get_mut(&epoch)
                    .into_iter()
                    .zip([fetched])
                    .for_each(|(it, fetched)| it.take(fetched))
            })
        })
    }

    fn drop_fetcher(&mut self) {
        self.fetcher = None;
        self.running.values_mut().for_each(|running| running.is_fetching = false);
    }
}

impl Running {
    fn changelog(&self) -> TopicPartition {
        TopicPartition {
            topic: self.restore.facts.topic.name.clone(),
            partition: self.restore.partition,
        }
    }

    fn is_read(&self) -> bool {
        self.position >= self.restore.facts.log.end
    }

    fn take(&mut self, fetched: Fetched<'_>) {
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

    fn fetch_failed(&mut self, error: &penstock_kafka::Error) {
        self.failure = Some(format!(
            "its changelog {} cannot be read: {error}",
            self.restore.facts.topic.name
        ));
    }

    /// Returns how the restore has ended, if it has.
    fn conclude(&mut self, store: &mut Store) -> Result<Option<StoreAnswer>, Error> {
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

    fn write(&mut self, store: &mut Store) -> Result<(), Error> {
        let (cells, _) =
            (std::mem::take(&mut self.unwritten), std::mem::take(&mut self.unwritten_bytes));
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
