//! Reading ahead what is about to be needed. None of it changes anything.
//!
//! Most of the event loop's time goes into waiting for memory, one miss after another: a lane, then
//! its record, then that record's bytes. A short loop over many records has their misses overlap.

use std::hint::black_box;

use super::Keys;
use crate::flow::FlowState;
use crate::ids::{LaneId, RecordId};
use crate::{Record, Ticket};

/// About as many misses as a core can have open.
pub const WARM_AHEAD: usize = 32;

impl Keys {
    /// For a record whose result has come. Use both steps, each for all records before the next.
    pub fn warm_entry(&self, Ticket(id): Ticket) {
        self.read_entry(id);
    }

    pub fn warm_neighbours(&self, Ticket(id): Ticket) {
        if let Some(entry) = self.queues.ledger().get(id) {
            black_box(self.queues.lanes().get(entry.lane).map(|lane| lane.running));
            black_box(entry.record.key().and_then(|key| key.first().copied()));
            entry.next.into_iter().for_each(|next| self.read_entry(next));
        }
    }

    /// For records that are about to join their keys' lanes.
    pub fn warm_lanes_of<'a>(&self, records: impl Iterator<Item = &'a Record>, flow: &FlowState) {
        let (mut lanes, mut count) = ([0; WARM_AHEAD], 0);
        for key in records.take(WARM_AHEAD).filter_map(Record::key) {
            if let Some(lane) = self.queues.lanes().guess(flow.hash(key)) {
                (lanes[count], count) = (lane, count + 1);
            }
        }
        self.read_lanes(lanes[..count].iter().copied(), |lane| Some(lane.tail));
    }

    /// For the lanes whose turn comes next.
    pub(super) fn warm_ready_lanes(&self) {
        self.read_lanes(self.queues.lanes().ready().take(WARM_AHEAD), |lane| lane.cursor);
    }

    fn read_lanes(
        &self,
        lanes: impl Iterator<Item = LaneId>,
        pick: impl Fn(&super::lanes::Lane) -> Option<RecordId>,
    ) {
        let (mut records, mut count) = ([0; WARM_AHEAD], 0);
        for record in lanes.filter_map(|lane| pick(self.queues.lanes().get(lane)?)) {
            (records[count], count) = (record, count + 1);
        }
        records[..count].iter().for_each(|&id| self.read_entry(id));
        for entry in records[..count].iter().filter_map(|&id| self.queues.ledger().get(id)) {
            black_box(entry.record.key().and_then(|key| key.first().copied()));
        }
    }

    fn read_entry(&self, id: RecordId) {
        if let Some(entry) = self.queues.ledger().get(id) {
            black_box((entry.record.offset, entry.stage, entry.lane));
        }
    }
}
