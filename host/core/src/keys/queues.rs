//! The order of a partition's admitted records: by offset in the ledger, and by key in lanes.

use std::ops::{Index, IndexMut};

use super::entry::{Entry, Stage};
use super::lanes::{Lane, Lanes};
use super::ledger::Ledger;
use crate::Record;
use crate::ids::{LaneId, RecordId};

#[derive(Clone, Debug)]
pub(super) struct Queues {
    ledger: Ledger<Entry>,
    lanes: Lanes,
}

impl Queues {
    pub fn new() -> Self {
        Self { ledger: Ledger::new(), lanes: Lanes::default() }
    }

    pub fn ledger(&self) -> &Ledger<Entry> {
        &self.ledger
    }

    pub fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    pub fn lane_of(&self, id: RecordId) -> &Lane {
        &self.lanes[self[id].lane]
    }

    /// The lane with this hash whose newest record `belongs` with the one that is looked for.
    pub fn find_lane(&self, hash: u64, belongs: impl Fn(&Record) -> bool) -> Option<LaneId> {
        self.lanes.find(hash, |lane| belongs(&self[lane.tail].record))
    }

    /// Adds a record to the end of `lane`, or else opens a lane for it under `hash`. `offset` is
    /// its place in the ledger.
    pub fn push(
        &mut self,
        (mut entry, offset): (Entry, i64),
        lane: Option<LaneId>,
        hash: Option<u64>,
    ) -> RecordId {
        entry.previous = lane.map(|lane| self.lanes[lane].tail);
        let id = self.ledger.push(offset, entry);
        self.ledger[id].lane = match lane {
            Some(number) => {
                let lane = &mut self.lanes[number];
                self.ledger[lane.tail].next = Some(id);
                lane.tail = id;
                lane.len += 1;
                lane.cursor.get_or_insert(id);
                number
            }
            None => self.lanes.open(hash, id),
        };
        id
    }

    /// The record must be the first or the last of its lane. A lane closes with its only record.
    pub fn remove(&mut self, id: RecordId) -> Entry {
        let entry = self.ledger.remove(id);
        let lane = &mut self.lanes[entry.lane];
        lane.len -= 1;
        if lane.cursor == Some(id) {
            lane.cursor = entry.next;
        }
        match (entry.previous, entry.next) {
            (None, None) => self.lanes.close(entry.lane),
            (None, Some(next)) => {
                lane.head = next;
                self.ledger[next].previous = None;
            }
            (Some(previous), None) => {
                lane.tail = previous;
                self.ledger[previous].next = None;
            }
            (Some(_), Some(_)) => unreachable!("a record left the middle of its lane"),
        }
        entry
    }

    /// This record, and the later ones of its lane.
    pub fn lane_from(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        std::iter::successors(Some(id), |&id| self[id].next)
    }

    /// The earlier records of its lane, from the nearest.
    pub fn lane_before(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        std::iter::successors(self[id].previous, |&id| self[id].previous)
    }

    pub fn in_lane(&self, lane: LaneId) -> impl Iterator<Item = RecordId> {
        self.lane_from(self.lanes[lane].head)
    }

    /// The record at the lane's cursor, if it is queued and no other record of the lane holds it up.
    pub fn next_in_turn(&self, lane: LaneId) -> Option<RecordId> {
        let lane = self.lanes.get(lane).filter(|lane| lane.running == 0 && !lane.has_rejected)?;
        lane.cursor.filter(|&id| self[id].stage == Stage::Queued)
    }

    pub fn push_ready(&mut self, lane: LaneId) {
        self.lanes.push_ready(lane, self.ledger.len());
    }

    pub fn pop_ready(&mut self) -> Option<LaneId> {
        self.lanes.pop_ready()
    }

    pub fn push_first(&mut self, lane: LaneId) {
        self.lanes.push_first(lane);
    }

    pub fn set_turn_len(&mut self, calls: usize) {
        self.lanes.turn_len = calls;
    }

    /// Whether its lane's cursor has moved beyond it.
    pub fn is_before_cursor(&self, id: RecordId) -> bool {
        let cursor = self.lane_of(id).cursor;
        cursor.is_none_or(|cursor| self[cursor].serial > self[id].serial)
    }

    pub fn start_call(&mut self, id: RecordId, reserved: usize) {
        self.ledger[id].stage = Stage::Running(reserved);
        self.lanes[self.ledger[id].lane].running += 1;
    }

    /// Returns what was reserved for the call. The caller gives the record its next stage.
    pub fn end_call(&mut self, id: RecordId) -> usize {
        let Stage::Running(reserved) = self[id].stage else {
            unreachable!("a result for a record that is not running");
        };
        self.lanes[self.ledger[id].lane].running -= 1;
        reserved
    }

    /// The record needs no further call, so its lane's next record may start.
    pub fn settle(&mut self, id: RecordId) {
        self.ledger[id].stage = Stage::Finishing;
        if self.lane_of(id).cursor == Some(id) {
            let next = self.lane_from(id).find(|&id| self[id].needs_call());
            self.lanes[self.ledger[id].lane].cursor = next;
        }
    }

    pub fn block(&mut self, id: RecordId) {
        self.ledger[id].stage = Stage::Rejected;
        self.lanes[self.ledger[id].lane].has_rejected |= self.is_before_cursor(id);
    }

    /// Queues the record again, and moves its lane's cursor back if that has passed it.
    pub fn requeue(&mut self, id: RecordId) {
        self.ledger[id].stage = Stage::Queued;
        if self.is_before_cursor(id) {
            self.lanes[self.ledger[id].lane].cursor = Some(id);
        }
    }

    /// To be called when a record before the cursor may have stopped being blocked.
    pub fn review_block(&mut self, lane: LaneId) {
        let Lane { cursor, has_rejected, .. } = self.lanes[lane];
        let mut passed = self.in_lane(lane).take_while(|&id| Some(id) != cursor);
        let blocked = has_rejected && passed.any(|id| self[id].stage == Stage::Rejected);
        drop(passed);
        self.lanes[lane].has_rejected = blocked;
    }

    /// Has the newest record from `first` on replace the others. One that has been tried ends the
    /// stretch, so that it keeps its attempts and its backoff.
    pub fn compact(&mut self, first: RecordId) {
        let newer = |&id: &RecordId| {
            self[id].next.filter(|&next| {
                self[id].is_untried() && self[next].needs_call() && self[next].decision.is_none()
            })
        };
        let mut replaced: Vec<u32> = std::iter::successors(Some(first), newer).collect();
        let newest = replaced.pop().expect("the first, at least");
        replaced.into_iter().for_each(|id| self.ledger[id].stage = Stage::Replaced(newest));
        self.ledger[newest].flags.survived_compaction = true;
        self.lanes[self.ledger[newest].lane].cursor = Some(newest);
    }

    /// For when the record that replaced others will not run here after all.
    pub fn undo_compaction(&mut self, newest: RecordId) {
        let mut next = newest;
        while let Some(id) =
            self[next].previous.filter(|&id| self[id].stage == Stage::Replaced(newest))
        {
            self.requeue(id);
            next = id;
        }
    }

    pub fn shrink(&mut self) {
        self.ledger.shrink();
        self.lanes.shrink();
    }
}

impl Index<RecordId> for Queues {
    type Output = Entry;

    fn index(&self, id: RecordId) -> &Entry {
        &self.ledger[id]
    }
}

impl IndexMut<RecordId> for Queues {
    fn index_mut(&mut self, id: RecordId) -> &mut Entry {
        &mut self.ledger[id]
    }
}
