//! A lane holds records that must run in order: one key's, a whole partition's, or a single one.

use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use slab::Slab;

use super::ready::Ready;
use crate::ids::{LaneId, RecordId};

#[derive(Clone, Debug)]
pub(super) struct Lane {
    /// The hash under which later records find this lane, if any may join it.
    pub hash: Option<u64>,
    /// The oldest unfinished record. Only it can finish.
    pub head: RecordId,
    pub tail: RecordId,
    pub len: u32,
    /// The first record that may still need a call. Those before it wait only for the broker.
    pub cursor: Option<RecordId>,
    /// Whether the lane is in the ready queue.
    queued: bool,
    /// A record before the cursor is `Rejected`, so no further one may start.
    pub has_rejected: bool,
    /// Its records that are with a worker.
    pub running: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Lanes {
    lanes: Slab<Lane>,
    by_hash: HashTable<u32>,
    /// Lanes that were runnable when they were queued. Check again on the way out.
    ready: Ready,
    /// How many calls a lane can get in one turn. With several, a long one catches up by itself.
    pub turn_len: usize,
}

impl Lanes {
    pub fn find(&self, hash: u64, same_key: impl Fn(&Lane) -> bool) -> Option<LaneId> {
        let matches = |id: &LaneId| self[*id].hash == Some(hash) && same_key(&self[*id]);
        self.by_hash.find(hash, matches).copied()
    }

    pub fn open(&mut self, hash: Option<u64>, entry: RecordId) -> LaneId {
        let id = self.lanes.insert(Lane {
            hash,
            head: entry,
            tail: entry,
            len: 1,
            cursor: Some(entry),
            queued: false,
            has_rejected: false,
            running: 0,
        }) as u32;
        if let Some(hash) = hash {
            self.by_hash.insert_unique(hash, id, rehash(&self.lanes));
        }
        id
    }

    pub fn close(&mut self, id: LaneId) {
        let lane = self.lanes.remove(id as usize);
        if let Some(hash) = lane.hash
            && let Ok(entry) = self.by_hash.find_entry(hash, |other| *other == id)
        {
            entry.remove();
        }
    }

    pub fn get(&self, id: LaneId) -> Option<&Lane> {
        self.lanes.get(id as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter().map(|(_, lane)| lane)
    }

    /// All lanes together hold this many `records`.
    pub fn push_ready(&mut self, id: LaneId, records: usize) {
        if !std::mem::replace(&mut self[id].queued, true) {
            // Beyond its first record, it has a quarter more than the mean.
            let is_long = 4 * (self[id].len as usize - 1) * self.lanes.len() > 5 * records;
            self.ready.push(id, is_long && self.turn_len <= 1);
        }
    }

    pub fn pop_ready(&mut self) -> Option<LaneId> {
        loop {
            let id = self.ready.pop()?;
            if let Some(lane) = self.lanes.get_mut(id as usize)
                && std::mem::take(&mut lane.queued)
            {
                return Some(id);
            }
        }
    }

    pub fn push_first(&mut self, id: LaneId) {
        self[id].queued = true;
        self.ready.push_first(id);
    }

    /// In the order in which they will be popped, but that some long lanes are listed last.
    pub fn ready(&self) -> impl Iterator<Item = LaneId> {
        self.ready.iter()
    }

    pub fn any_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn shrink(&mut self) {
        self.lanes.shrink_to_fit();
        self.ready.shrink();
        self.by_hash.shrink_to_fit(rehash(&self.lanes));
    }
}

fn rehash(lanes: &Slab<Lane>) -> impl Fn(&u32) -> u64 {
    |id| lanes[*id as usize].hash.unwrap_or_default()
}

impl Index<LaneId> for Lanes {
    type Output = Lane;

    fn index(&self, id: LaneId) -> &Lane {
        &self.lanes[id as usize]
    }
}

impl IndexMut<LaneId> for Lanes {
    fn index_mut(&mut self, id: LaneId) -> &mut Lane {
        &mut self.lanes[id as usize]
    }
}
