//! The cells of the keys that have admitted records.
//!
//! A cell is read from the store before its key's first call, and stays while the key has records, so
//! each of them sees the last one's change at once. The store gets a change once it is committed.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use slab::Slab;

use crate::ids::{CellId, LaneId};
use crate::{Cell, Key};

/// The most keys in one read.
const READ_KEYS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct Cells {
    slots: Slab<Slot>,
    by_hash: HashTable<CellId>,
    /// Those that wait for a read, and those that the read under way is for.
    wanted: VecDeque<CellId>,
    reading: Vec<CellId>,
    /// Of cells with no change pending. The others count against the outbox.
    clean_bytes: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub key: Key,
    /// All of a key's records are in one lane.
    pub lane: LaneId,
    /// A worker has the cell.
    pub is_lent: bool,
    /// Its records that wait for the database, whose answer may need the cell.
    pub writers: u32,
    /// While the lane has a wake-up for this key: the time up to which its timers are due.
    pub wakes_until: Option<i64>,
    hash: u64,
    /// The key's admitted records.
    users: u32,
    /// Those of them whose changes are not committed yet.
    pending: u32,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Absent,
    Wanted,
    Loaded { committed: Cell, current: Cell },
}

impl Slot {
    /// With the changes that are pending.
    pub fn current(&self) -> Option<&Cell> {
        let Content::Loaded { current, .. } = &self.content else { return None };
        Some(current)
    }

    pub fn committed(&self) -> Option<&Cell> {
        let Content::Loaded { committed, .. } = &self.content else { return None };
        Some(committed)
    }

    pub fn is_wanted(&self) -> bool {
        matches!(self.content, Content::Wanted)
    }

    pub fn has_pending(&self) -> bool {
        self.pending > 0
    }

    fn clean_bytes(&self) -> usize {
        self.committed().filter(|_| self.pending == 0).map_or(0, Cell::size)
    }
}

impl Cells {
    pub fn find(&self, hash: u64, key: &[u8]) -> Option<CellId> {
        self.by_hash.find(hash, |&id| *self[id].key == *key).copied()
    }

    /// One more record of this key has been admitted.
    pub fn join(&mut self, hash: u64, key: &[u8], lane: LaneId) -> CellId {
        let id = self.find(hash, key).unwrap_or_else(|| {
            let (is_lent, writers, wakes_until, users, pending) = Default::default();
            let (key, content) = (key.into(), Content::Absent);
            let slot =
                Slot { key, lane, is_lent, writers, wakes_until, hash, users, pending, content };
            let id = self.slots.insert(slot) as CellId;
            self.by_hash.insert_unique(hash, id, |&id| self.slots[id as usize].hash);
            id
        });
        (self[id].users, self[id].lane) = (self[id].users + 1, lane);
        self.want(id);
        id
    }

    pub fn leave(&mut self, id: CellId) {
        self[id].users -= 1;
        // A queue still names one that is wanted.
        if !self[id].is_wanted() {
            self.drop_if_unused(id);
        }
    }

    pub fn want(&mut self, id: CellId) {
        if matches!(self[id].content, Content::Absent) {
            self[id].content = Content::Wanted;
            self.wanted.push_back(id);
        }
    }

    /// The keys for the next read, and how many bytes it may bring.
    pub fn next_read(&mut self, allowance: usize) -> Option<(Vec<Key>, usize)> {
        if self.wanted.is_empty() || !self.reading.is_empty() || self.clean_bytes >= allowance {
            return None;
        }
        self.reading.extend(self.wanted.drain(..self.wanted.len().min(READ_KEYS)));
        let keys = self.reading.iter().map(|&id| self[id].key.clone());
        Some((keys.collect(), allowance - self.clean_bytes))
    }

    /// Returns the lanes that have waited for them.
    pub fn loaded(&mut self, cells: Vec<Cell>) -> Vec<LaneId> {
        let mut asked = std::mem::take(&mut self.reading);
        asked.drain(cells.len()..).rev().for_each(|id| self.wanted.push_front(id));
        let mut lanes = Vec::with_capacity(asked.len());
        for (id, cell) in asked.into_iter().zip(cells) {
            self.change(id, |slot| {
                slot.content = Content::Loaded { committed: cell.clone(), current: cell }
            });
            lanes.extend((self[id].users > 0).then_some(self[id].lane));
            self.drop_if_unused(id);
        }
        lanes
    }

    /// A record has changed the cell. Without `is_first`, that replaces its earlier change.
    pub fn set(&mut self, id: CellId, cell: Cell, is_first: bool) {
        self.change(id, |slot| {
            slot.pending += u32::from(is_first);
            if let Content::Loaded { current, .. } = &mut slot.content {
                *current = cell;
            }
        });
    }

    /// The last change is undone. `earlier` is the one before it, unless that is committed.
    pub fn undo(&mut self, id: CellId, earlier: Option<Cell>) {
        self.change(id, |slot| {
            slot.pending -= 1;
            if let Content::Loaded { committed, current } = &mut slot.content {
                *current = earlier.unwrap_or_else(|| committed.clone());
            }
        });
    }

    /// The oldest change is committed.
    pub fn commit(&mut self, id: CellId, cell: Cell) {
        self.change(id, |slot| {
            slot.pending -= 1;
            if let Content::Loaded { committed, .. } = &mut slot.content {
                *committed = cell;
            }
        });
    }

    /// Whether keys wait for their cells, since those in memory take all that they may.
    pub fn is_short(&self, allowance: usize) -> bool {
        self.clean_bytes >= allowance && !self.wanted.is_empty()
    }

    /// Drops the cell from memory if the store has it as it is. Returns whether it did.
    pub fn unload(&mut self, id: CellId) -> bool {
        let is_idle = self[id].clean_bytes() > 0 && !self[id].is_lent && self[id].writers == 0;
        if is_idle {
            self.change(id, |slot| slot.content = Content::Absent);
        }
        is_idle
    }

    pub fn ids(&self) -> impl Iterator<Item = CellId> {
        self.slots.iter().map(|(id, _)| id as CellId)
    }

    pub fn shrink(&mut self) {
        self.slots.shrink_to_fit();
        self.wanted.shrink_to_fit();
        self.by_hash.shrink_to_fit(|&id| self.slots[id as usize].hash);
    }

    /// `records` has each admitted record's cell, and whether its change is pending.
    pub fn check(&self, records: impl Iterator<Item = (CellId, bool)>) {
        let mut counts = vec![(0, 0); self.slots.capacity()];
        for (id, is_pending) in records {
            let (users, pending) = &mut counts[id as usize];
            (*users, *pending) = (*users + 1, *pending + u32::from(is_pending));
        }
        for (id, slot) in &self.slots {
            assert_eq!(counts[id], (slot.users, slot.pending), "a cell's records add up");
            assert!(
                slot.pending > 0 || slot.current() == slot.committed(),
                "a change was left behind"
            );
        }
        let wanted = self.slots.iter().filter(|(_, slot)| slot.is_wanted()).count();
        assert_eq!(wanted, self.wanted.len() + self.reading.len());
        let clean: usize = self.slots.iter().map(|(_, slot)| slot.clean_bytes()).sum();
        assert_eq!(clean, self.clean_bytes, "the cells add up");
    }

    fn change(&mut self, id: CellId, change: impl FnOnce(&mut Slot)) {
        let slot = &mut self.slots[id as usize];
        self.clean_bytes -= slot.clean_bytes();
        change(slot);
        self.clean_bytes += slot.clean_bytes();
    }

    fn drop_if_unused(&mut self, id: CellId) {
        if self[id].users == 0 {
            let slot = self.slots.remove(id as usize);
            self.clean_bytes -= slot.clean_bytes();
            if let Ok(entry) = self.by_hash.find_entry(slot.hash, |&other| other == id) {
                entry.remove();
            }
        }
    }
}

impl Index<CellId> for Cells {
    type Output = Slot;

    fn index(&self, id: CellId) -> &Slot {
        &self.slots[id as usize]
    }
}

impl IndexMut<CellId> for Cells {
    fn index_mut(&mut self, id: CellId) -> &mut Slot {
        &mut self.slots[id as usize]
    }
}
