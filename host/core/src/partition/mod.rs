//! One ownership of one partition.
//!
//! A fetched record waits in the inbox until there is room for it, both in memory and in the commit
//! metadata. It is then admitted to the ledger and to its key's lane, and leaves both on finishing.

mod batches;
mod blocked;
mod calls;
mod entry;
mod intake;
mod progress;
mod retries;
mod screening;
mod sends;
mod verdicts;

use std::collections::VecDeque;
use std::sync::Arc;

pub use self::blocked::Remedy;
use self::entry::{Entry, Stage};
pub(crate) use self::sends::Sent;
use crate::checkpoint::Unfinished;
use crate::flow::{Bucket, Role};
use crate::lanes::Lanes;
use crate::ledger::Ledger;
use crate::processor::Shared;
use crate::{Epoch, OnFailure, Record, Start, Time, Topic};

#[derive(Clone, Debug)]
pub(crate) struct Partition {
    pub epoch: Epoch,
    topic: Arc<Topic>,
    number: i32,
    role: Role,
    first_partitions: Option<u32>,

    pub fetch: Fetch,
    /// The next offset to fetch.
    pub position: i64,
    inbox: VecDeque<Record>,
    pub inbox_bytes: usize,
    /// Whether anything was admitted since the last sweep.
    pub moved: bool,
    /// Offsets below this that are not in `expected` were finished before they were fetched here.
    known_until: i64,
    /// Unfinished offsets that have yet to be admitted, from the last owner or shed by this one.
    expected: VecDeque<Unfinished>,

    ledger: Ledger<Entry>,
    lanes: Lanes,
    pub record_bytes: usize,
    /// Unconfirmed outputs, and room set aside for those of running calls.
    pub output_bytes: usize,
    pub runs: usize,
    /// Whether the partition is in the processor's dispatch queue.
    pub queued: bool,
    /// When the open batch goes at the latest, once a timer is set for it.
    linger_until: Time,
    rate: Bucket,
    /// When the timer for its rate limit is due.
    paced_until: Time,
    /// Sends that are queued for the producer or unanswered by it.
    sending: usize,

    pub drain: Option<Drain>,
    /// The checkpoint differs from the last one sent, or that one failed.
    pub dirty: bool,
    pub committed: Option<i64>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Fetch {
    /// `reserved` bytes of the prefetch pool are set aside until something arrives.
    On {
        reserved: usize,
    },
    Off,
    /// Waiting since this time for room in the prefetch pool.
    Wanted(Time),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Drain {
    pub stage: DrainStage,
    /// When the stage ends at the latest.
    pub deadline: Time,
    pub clean: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum DrainStage {
    /// Running calls may return.
    Calls,
    /// Calls were interrupted, and outputs get a moment more.
    Outputs,
    /// Nothing changes any more, and the last commit is under way.
    Commit,
}

impl Partition {
    pub fn new(
        epoch: Epoch,
        topic: Arc<Topic>,
        number: i32,
        start: Start,
        shared: &Shared,
    ) -> Self {
        let checkpoint = start.checkpoint;
        let same_handler = checkpoint.handler == shared.settings.handler.short();
        let blocks = shared.settings.on_failure == OnFailure::Block;
        let mut expected = VecDeque::from(checkpoint.unfinished);
        for entry in &mut expected {
            // A mark holds only while the handler that earned it, and the policy, are unchanged.
            entry.rejected &= same_handler && blocks;
            if !same_handler && shared.settings.exhausted(entry.failed_attempts) {
                entry.due_secs = None;
            }
        }
        Self {
            epoch,
            role: shared.settings.flow.role(&topic.name),
            topic,
            number,
            first_partitions: checkpoint.first_partitions,
            fetch: Fetch::On { reserved: 0 },
            position: checkpoint.base,
            inbox: VecDeque::new(),
            inbox_bytes: 0,
            moved: true,
            known_until: checkpoint.high_water,
            expected,
            ledger: Ledger::new(),
            lanes: Lanes::default(),
            record_bytes: 0,
            output_bytes: 0,
            runs: 0,
            queued: false,
            linger_until: Time::ZERO,
            rate: Bucket::default(),
            paced_until: Time::ZERO,
            sending: 0,
            drain: None,
            dirty: true,
            committed: start.committed,
        }
    }

    /// The last commit is under way, so results no longer count.
    pub fn frozen(&self) -> bool {
        self.drain.is_some_and(|drain| drain.stage == DrainStage::Commit)
    }

    /// Queues a lane for dispatch if its next record can start.
    fn wake(&mut self, lane: u32) {
        if self.runnable(lane).is_some() {
            self.lanes.push_ready(lane);
        }
    }

    fn runnable(&self, lane: u32) -> Option<u32> {
        let lane = self.lanes.get(lane)?;
        let open = !lane.held && lane.repair.is_none();
        lane.cursor.filter(|&id| open && self.ledger[id].stage == Stage::Queued)
    }

    /// Takes a record out of the ledger and its lane, of which it must be the first or the last.
    fn remove(&mut self, id: u32, shared: &mut Shared) -> Entry {
        let entry = self.ledger.remove(id);
        shared.records.refund(&mut self.record_bytes, entry.record.cost());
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
}
