//! Reads changelogs into the local store.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use penstock_core::{Epoch, StoreAnswer};
use penstock_kafka::{Diagnostics, Fetcher};
use penstock_state::{Error, Store};

use super::reading::Reading;
use crate::processor::spec::Spec;

/// A fetching client's queue, which can hold this much twice over.
const QUEUE_BYTES: usize = 4 << 20;
/// What is gathered for the store is written once it passes this. Other requests wait meanwhile.
const GATHERED_BYTES: usize = 32 << 20;
/// So many pulls come between those requests.
const PULLS_AT_ONCE: usize = 4;
/// The most offsets that a short restore reads.
const SHORT_OFFSETS: i64 = 50_000;

/// A client fills each fetch from its first partitions, so a short restore would wait for all of a long
/// one. Each kind therefore has a client of its own.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Length {
    Short,
    Long,
}

impl Length {
    fn of(reading: &Reading) -> Self {
        let Range { start, end } = reading.offsets();
        if end - start <= SHORT_OFFSETS { Self::Short } else { Self::Long }
    }
}

pub struct Restores {
    spec: Arc<Spec>,
    diagnostics: Arc<Diagnostics>,
    /// Each exists only while it has something to read.
    fetchers: BTreeMap<Length, Fetcher>,
    running: BTreeMap<Epoch, Reading>,
}

impl Restores {
    pub fn new(spec: Arc<Spec>, diagnostics: Arc<Diagnostics>) -> Self {
        Self { spec, diagnostics, fetchers: BTreeMap::new(), running: BTreeMap::new() }
    }

    pub fn start(&mut self, epoch: Epoch, reading: Reading) {
        self.running.insert(epoch, reading);
    }

    pub fn cancel(&mut self, epoch: Epoch) {
        let Some(ended) = self.running.remove(&epoch) else { return };
        let length = Length::of(&ended);
        let stopped = self.fetchers.get_mut(&length).map(|it| it.stop(&ended.changelog()));
        if matches!(stopped, Some(Err(_))) || of_length(&mut self.running, length).next().is_none()
        {
            self.drop_fetcher(length);
        }
    }

    pub fn progress(&self) -> BTreeMap<Epoch, (Range<i64>, i64)> {
        self.running.iter().map(|(&epoch, it)| (epoch, (it.offsets(), it.position))).collect()
    }

    /// Takes what has been fetched, and answers for the restores that end. Returns whether more is waiting.
    /// While the store is crowded, long restores fetch nothing.
    pub fn step(
        &mut self,
        store: &mut Store,
        is_crowded: bool,
        mut answer: impl FnMut(Epoch, StoreAnswer),
    ) -> Result<bool, Error> {
        let may_fetch = |length: &Length| *length == Length::Short || !is_crowded;
        for length in [Length::Short, Length::Long].into_iter().filter(may_fetch) {
            if let Err(error) = self.fetch(length) {
                self.drop_fetcher(length);
                of_length(&mut self.running, length).for_each(|(_, it)| it.fetch_failed(&error));
            }
        }
        let mut ended = Vec::new();
        for (&epoch, reading) in &mut self.running {
            ended.extend(reading.conclude(store)?.map(|end| (epoch, end)));
        }
        for (epoch, end) in ended {
            self.cancel(epoch);
            answer(epoch, end);
        }
        // The store takes a few large writes much faster than many small ones.
        let room = self
            .spec
            .config
            .state
            .map_or(0, |state| state.cache.0 as usize / 4)
            .min(GATHERED_BYTES);
        while self.running.values().map(|it| it.unwritten_bytes).sum::<usize>() > room {
            let fullest = self.running.values_mut().max_by_key(|it| it.unwritten_bytes);
            fullest.expect("one has those bytes").write(store)?;
        }
        let must_start =
            self.running.values().any(|it| !it.is_fetching && may_fetch(&Length::of(it)));
        Ok(must_start
            || self.fetchers.iter().any(|(length, it)| may_fetch(length) && it.has_more()))
    }

    fn fetch(&mut self, length: Length) -> Result<(), penstock_kafka::Error> {
        let unread = of_length(&mut self.running, length).filter(|(_, it)| !it.is_read());
        for (&epoch, reading) in unread.filter(|(_, it)| !it.is_fetching) {
            let fetcher = match self.fetchers.entry(length) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Fetcher::new(
                    &self.spec.config.connection.for_restores(),
                    &self.spec.group,
                    QUEUE_BYTES,
                    &thread::current(),
                    &self.diagnostics,
                )?),
            };
            fetcher.start((&reading.changelog(), reading.topic_id()), epoch, reading.position)?;
            reading.is_fetching = true;
        }
        let Some(fetcher) = self.fetchers.get_mut(&length) else { return Ok(()) };
        fetcher.poll()?;
        (0..PULLS_AT_ONCE).try_for_each(|_| {
            fetcher.pull(|epoch, fetched| {
                if let Some(reading) = self.running.get_mut(&epoch) {
                    reading.take(fetched);
                }
            })
        })
    }

    fn drop_fetcher(&mut self, length: Length) {
        self.fetchers.remove(&length);
        of_length(&mut self.running, length).for_each(|(_, it)| it.is_fetching = false);
    }
}

fn of_length(
    running: &mut BTreeMap<Epoch, Reading>,
    length: Length,
) -> impl Iterator<Item = (&Epoch, &mut Reading)> {
    running.iter_mut().filter(move |(_, reading)| Length::of(reading) == length)
}
