//! One processor's committed cells, on the local disk. It is a cache: Kafka holds the truth, so nothing
//! is synced, and after any error the store is thrown away.
//!
//! All of it is in one keyspace, which bounds the memory whatever the number of partitions. It also
//! means that a crash loses only the latest writes, each together with the mark that counts it.

mod engine;
mod layout;

use std::collections::BTreeMap;
use std::path::Path;

use penstock_core::{Cell, Key, Restore, StoreMark, TopicPartition, WakePlace};

use self::engine::{Change, Engine, describe};
use self::layout::{
    CELL, MARK, RETIRED, Shelf, VERSION, VERSION_KEY, WAKE, cell_key, mark_key, prefix, wake_key,
    wake_place,
};

/// A partition that has not been written for this long has probably moved to another host.
const FORGOTTEN_AFTER_MS: i64 = 7 * 24 * 3_600_000;
/// How many keys of retired shelves one `tidy` deletes.
const TIDY_KEYS: usize = 2000;
/// A write of so many cells or bytes, as in a restore, is worth a file of its own.
const TABLE_CELLS: usize = 16_000;
const TABLE_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", describe(.0))]
    Engine(#[from] fjall::Error),
    #[error("it is damaged")]
    Damaged,
    #[error("another version of Penstock wrote it")]
    OtherVersion,
}

pub struct Store {
    engine: Engine,
    /// By the key of their marks.
    shelves: BTreeMap<Vec<u8>, Shelf>,
    /// The numbers of shelves whose keys are still to be deleted, and the last key that was.
    retired: Vec<u32>,
    tidied_to: Vec<u8>,
}

impl Store {
    /// It keeps about `cache` bytes in memory.
    pub fn open(folder: &Path, cache: u64, now_ms: i64) -> Result<Self, Error> {
        let engine = Engine::open(folder, cache)?;
        let keys = engine.keys.clone();
        match keys.get(VERSION_KEY)? {
            Some(version) if *version == *VERSION => {}
            None if keys.is_empty()? => keys.insert(VERSION_KEY, VERSION)?,
            _ => return Err(Error::OtherVersion),
        }
        let (shelves, retired, tidied_to) = Default::default();
        let mut store = Self { engine, shelves, retired, tidied_to };
        for entry in keys.prefix([RETIRED]) {
            store
                .retired
                .push(u32::from_be_bytes(entry.key()?[1..].try_into().or(Err(Error::Damaged))?));
        }
        for entry in keys.prefix([MARK]) {
            let (key, value) = entry.into_inner()?;
            let shelf = Shelf::decode(&value).ok_or(Error::Damaged)?;
            store.shelves.insert(key.to_vec(), shelf);
            if now_ms - shelf.mark.caught_up_ms > FORGOTTEN_AFTER_MS {
                store.retire(&key)?;
            }
        }
        Ok(store)
    }

    /// Empties the partition unless the restore may go on from what is here. Returns where it starts.
    pub fn begin_restore(
        &mut self,
        at: &TopicPartition,
        restore: &Restore,
    ) -> Result<StoreMark, Error> {
        let key = mark_key(at);
        if let Some(shelf) = self.shelves.get(&key).filter(|shelf| restore.may_resume(&shelf.mark))
        {
            return Ok(shelf.mark);
        }
        self.retire(&key)?;
        let in_use =
            self.shelves.values().map(|shelf| shelf.number).chain(self.retired.iter().copied());
        let number = in_use.max().map_or(0, |highest| highest + 1);
        self.shelves.insert(key, Shelf { number, mark: restore.fresh(), has_wakes: false });
        Ok(restore.fresh())
    }

    /// Stores each key's last cell, and with them the partition's mark as `advance` leaves it.
    pub fn write(
        &mut self,
        at: &TopicPartition,
        cells: &[(Key, Cell)],
        advance: impl FnOnce(&mut StoreMark),
    ) -> Result<(), Error> {
        let (mut shelf, cells) = (self.shelf(at), last_of_each_key(cells));
        let wakes = self.wake_changes(&shelf, &cells)?;
        shelf.has_wakes |= !wakes.is_empty();
        advance(&mut shelf.mark);
        let mark = shelf.encode();
        let changes = cells.iter().map(|(key, cell)| (cell_key(shelf.number, key), cell.stored()));
        let changes = changes.chain([(mark_key(at), Some(&*mark))]);
        let bytes: usize = cells.iter().map(|(key, cell)| key.len() + cell.size()).sum();
        if cells.len() < TABLE_CELLS && bytes < TABLE_BYTES {
            self.engine.write_batch(changes.chain(wakes))?;
        } else {
            let version = (VERSION_KEY.to_vec(), Some(VERSION));
            self.engine.write_table(changes.chain([version]).chain(wakes))?;
        }
        self.shelves.insert(mark_key(at), shelf);
        Ok(())
    }

    /// Ends with the cell that reaches `max_bytes`.
    pub fn read(
        &self,
        at: &TopicPartition,
        keys: &[Key],
        max_bytes: usize,
    ) -> Result<Vec<Cell>, Error> {
        let (number, mut cells, mut bytes) =
            (self.shelf(at).number, Vec::with_capacity(keys.len()), 0);
        for key in keys {
            let cell = self.cell(number, key)?;
            bytes += cell.size();
            cells.push(cell);
            if bytes >= max_bytes {
                break;
            }
        }
        Ok(cells)
    }

    /// See [`StoreRequest::Due`](penstock_core::StoreRequest::Due).
    pub fn due(
        &self,
        at: &TopicPartition,
        (from, until_ms): (&WakePlace, i64),
        limit: usize,
    ) -> Result<(Vec<WakePlace>, Option<WakePlace>), Error> {
        let (number, mut due) = (self.shelf(at).number, Vec::new());
        for entry in self
            .engine
            .keys
            .range(wake_key(number, from.0, &from.1)..prefix(WAKE, number + 1).to_vec())
        {
            let place = wake_place(&entry.key()?).ok_or(Error::Damaged)?;
            if place.0 > until_ms || due.len() == limit {
                return Ok((due, Some(place)));
            }
            due.push(place);
        }
        Ok((due, None))
    }

    /// Deletes some of what emptied partitions have left. Returns whether there is more.
    pub fn tidy(&mut self) -> Result<bool, Error> {
        let Some(&number) = self.retired.first() else { return Ok(false) };
        let from_kind = |kind| {
            prefix(kind, number).to_vec().max(self.tidied_to.clone())
                ..prefix(kind, number + 1).to_vec()
        };
        let ranges =
            [from_kind(CELL), from_kind(WAKE)].into_iter().filter(|range| !range.is_empty());
        let left = ranges.flat_map(|range| self.engine.keys.range(range)).take(TIDY_KEYS);
        let mut keys: Vec<_> =
            left.map(|entry| Ok(entry.key()?.to_vec())).collect::<Result<_, Error>>()?;
        self.tidied_to = keys.get(TIDY_KEYS - 1).cloned().unwrap_or_default();
        if keys.len() < TIDY_KEYS {
            keys.push(prefix(RETIRED, number).to_vec());
            self.retired.remove(0);
        }
        self.engine.write_batch(keys.into_iter().map(|key| (key, None)))?;
        Ok(!self.retired.is_empty())
    }

    /// Whether long restores and tidying should wait, so that other writes will not have to.
    pub fn is_crowded(&self) -> Result<bool, Error> {
        Ok(self.engine.is_crowded()?)
    }

    /// Of its files and its latest writes.
    pub fn bytes(&self) -> u64 {
        self.engine.bytes()
    }

    /// What these cells do to the index of wake times, in its order.
    fn wake_changes(
        &self,
        shelf: &Shelf,
        cells: &[(&[u8], &Cell)],
    ) -> Result<Vec<Change<'static>>, Error> {
        let (number, ttl, mut changes) = (shelf.number, shelf.mark.ttl, Vec::new());
        for (key, cell) in cells {
            let old = if shelf.has_wakes { self.cell(number, key)?.wake_ms(ttl) } else { None };
            let new = cell.wake_ms(ttl);
            if old != new {
                changes.extend(old.map(|at_ms| (wake_key(number, at_ms, key), None)));
                changes.extend(new.map(|at_ms| (wake_key(number, at_ms, key), Some(&[][..]))));
            }
        }
        changes.sort_unstable();
        Ok(changes)
    }

    fn shelf(&self, at: &TopicPartition) -> Shelf {
        *self.shelves.get(&mark_key(at)).expect("a restore comes first")
    }

    fn cell(&self, shelf: u32, key: &[u8]) -> Result<Cell, Error> {
        Cell::from_stored(self.engine.keys.get(cell_key(shelf, key))?.as_deref())
            .or(Err(Error::Damaged))
    }

    fn retire(&mut self, mark_key: &[u8]) -> Result<(), Error> {
        let Some(Shelf { number, .. }) = self.shelves.remove(mark_key) else { return Ok(()) };
        self.retired.push(number);
        let changes =
            [(mark_key.to_vec(), None), (prefix(RETIRED, number).to_vec(), Some(&[][..]))];
        Ok(self.engine.write_batch(changes)?)
    }
}

/// In the keys' order.
fn last_of_each_key(cells: &[(Key, Cell)]) -> Vec<(&[u8], &Cell)> {
    let mut cells = Vec::from_iter(cells.iter().rev().map(|(key, cell)| (&**key, cell)));
    cells.sort_by_key(|&(key, _)| key);
    cells.dedup_by_key(|&mut (key, _)| key);
    cells
}

#[cfg(test)]
mod tests;
