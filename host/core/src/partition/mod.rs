//! One ownership of one partition.
//!
//! A fetched record waits in the inbox until there is room for it, both in memory and in the commit
//! metadata. It is then admitted to the ledger and to its key's lane, and leaves both on finishing.

mod batches;
mod calls;
mod entry;
mod eviction;
mod intake;
mod invariants;
mod progress;
mod remedies;
mod repair;
mod retries;
mod screening;
mod sends;
mod truncation;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use self::entry::{Entry, Stage};
pub use self::remedies::Remedy;
pub(crate) use self::sends::Sent;
use self::truncation::Check;
use crate::checkpoint::Unfinished;
use crate::flow::{Bucket, Role};
use crate::lanes::{Lane, Lanes};
use crate::ledger::Ledger;
use crate::processor::Shared;
use crate::{Epoch, LogHistory, OnFailure, Record, Start, Time, Topic};

#[derive(Clone, Debug)]
pub(crate) struct Partition {
    pub epoch: Epoch,
    pub topic: Arc<Topic>,
    number: i32,
    role: Role,
    first_partitions: Option<u32>,

    pub fetch: Fetch,
    /// The next offset that intake needs.
    pub position: i64,
    /// What the fetch is for, while it is not for intake.
    side_read: Option<SideRead>,
    history: LogHistory,
    /// Whether this fetch has shown that the log still ends as the history does.
    overlapped: bool,
    /// At the last look.
    log_start: i64,
    /// The log was cut back to here, so nothing that is known about later offsets holds.
    pub cut: Option<i64>,
    inbox: VecDeque<Record>,
    pub inbox_bytes: usize,
    /// Whether anything was admitted since the last sweep.
    pub moved: bool,
    /// Offsets below this that are not in `expected` were finished before they were fetched here.
    known_until: i64,
    /// Records below this offset may have failed before they were given back for want of memory.
    shed_failed_until: i64,
    /// Unfinished offsets that have yet to be admitted, from the last owner or shed by this one.
    expected: VecDeque<Unfinished>,

    ledger: Ledger<Entry>,
    lanes: Lanes,
    /// By offset, the records that gave up their content, and how many bytes that freed.
    evicted: BTreeMap<i64, (u32, usize)>,
    /// The offsets of those that are to be fetched again.
    wanted_back: BTreeSet<i64>,
    /// By lane and record, the remedies that wait for a call, a send or a fetch.
    remedies: BTreeMap<(u32, u32), Remedy>,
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
    /// Waiting to be told the log's range.
    Failed,
}

#[derive(Clone, Copy, Debug)]
enum SideRead {
    Check(Check),
    /// For an evicted record, with memory set aside.
    Refetch {
        offset: i64,
        reserved: usize,
    },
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
        shared: &mut Shared,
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
        let mut partition = Self {
            epoch,
            role: shared.settings.flow.role(&topic.name),
            topic,
            number,
            first_partitions: checkpoint.first_partitions,
            fetch: Fetch::Off,
            position: checkpoint.base,
            side_read: None,
            history: checkpoint.history.unwrap_or_default(),
            overlapped: false,
            log_start: 0,
            cut: None,
            inbox: VecDeque::new(),
            inbox_bytes: 0,
            moved: true,
            known_until: checkpoint.high_water,
            shed_failed_until: 0,
            expected,
            ledger: Ledger::new(),
            lanes: Lanes::default(),
            evicted: BTreeMap::new(),
            wanted_back: BTreeSet::new(),
            remedies: BTreeMap::new(),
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
        };
        partition.fit_history(start.log, shared);
        partition
    }

    /// The last commit is under way, so results no longer count.
    pub fn frozen(&self) -> bool {
        self.drain.is_some_and(|drain| drain.stage == DrainStage::Commit)
    }

    /// Queues a lane for dispatch if its next record can start.
    fn wake(&mut self, lane: u32) {
        match self.next_call(lane) {
            Some(id) if self.ledger[id].flags.evicted => self.want_back(id),
            Some(_) => self.lanes.push_ready(lane),
            None => {}
        }
    }

    /// The record whose turn it is, if nothing holds its lane up.
    fn next_call(&self, number: u32) -> Option<u32> {
        let lane = self.lanes.get(number)?;
        let open =
            lane.running == 0 && !lane.held && lane.repair.is_none() && !self.awaits_remedy(number);
        lane.cursor.filter(|&id| open && self.ledger[id].stage == Stage::Queued)
    }

    fn runnable(&self, lane: u32) -> Option<u32> {
        self.next_call(lane).filter(|&id| !self.ledger[id].flags.evicted)
    }

    /// This record, and the later ones of its lane.
    fn lane_from(&self, id: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(id), |&id| self.ledger[id].next)
    }

    /// Whether its lane's cursor has moved beyond it.
    fn is_passed(&self, id: u32) -> bool {
        let entry = &self.ledger[id];
        let cursor = self.lanes[entry.lane].cursor;
        cursor.is_none_or(|cursor| self.ledger[cursor].record.offset > entry.record.offset)
    }

    /// To be called when a record before the cursor may have stopped being blocked.
    fn update_held(&mut self, lane: u32) {
        let Lane { head, cursor, held, .. } = self.lanes[lane];
        let mut passed = self.lane_from(head).take_while(|&id| Some(id) != cursor);
        let held = held && passed.any(|id| self.ledger[id].stage == Stage::Rejected);
        drop(passed);
        self.lanes[lane].held = held;
    }

    /// Takes a record out of the ledger and its lane, of which it must be the first or the last.
    fn remove(&mut self, id: u32, shared: &mut Shared) -> Entry {
        let entry = self.ledger.remove(id);
        if entry.flags.evicted {
            self.evicted.remove(&entry.record.offset);
            self.wanted_back.remove(&entry.record.offset);
        }
        if !self.remedies.is_empty() {
            self.remedies.remove(&(entry.lane, id));
        }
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
