//! One topic that is produced to: how large its batches may be, and which sends have to wait.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use penstock_core::Output;

use super::facts::Facts;
use crate::properties::Mode;
use crate::raw::Partitioner;

const MIN_BATCH_BYTES: usize = 512;
/// A record's own framing, and that of its batch.
const FRAMING_BYTES: usize = 100;
/// Brokers forget a producer after a day by default, or when retention takes its last record.
const MEMORY: Duration = Duration::from_secs(60);

pub struct Destination {
    pub name: String,
    pub facts: Facts,
    /// When the facts were asked for. Without them, batched sends wait.
    pub asked: Option<Instant>,
    /// The same for the last question that was answered.
    pub described: Option<Instant>,
    partitioner: Option<Partitioner>,
    /// Why the last send failed. Until one succeeds alone, none may stop a batching client.
    pub trouble: Option<String>,
    /// How batched sends go now. It follows `batch_bytes` whenever none is under way.
    pub mode: Mode,
    pub batched: usize,
    pub confirmed_at: Instant,
    batch_bytes: usize,
    usual_batch: usize,
    /// The size of the smallest record that was refused alone.
    too_large: usize,
    /// The tokens of the sends that wait for the facts.
    pub waiting: Vec<usize>,
    /// Those of the sends that name a partition which the facts lack.
    pub doubtful: Vec<usize>,
    partitions: HashMap<usize, Partition>,
}

/// A broker keeps batches in order by their sequence numbers, but takes any number from a producer
/// that is new to it. If the first batch were refused, the second would land. So the first send
/// to a partition goes by itself.
enum Partition {
    /// The tokens of the sends that wait for the first.
    Opening(Vec<usize>),
    /// When a send was last confirmed.
    Open(Instant),
}

pub enum Turn {
    Now,
    First,
    Later,
}

impl Destination {
    pub fn new(
        name: &str,
        usual_batch: usize,
        partitioner: Option<Partitioner>,
        now: Instant,
    ) -> Self {
        Self {
            name: name.to_owned(),
            facts: Facts::default(),
            asked: None,
            described: None,
            partitioner,
            trouble: None,
            mode: Mode::Batching(usual_batch),
            batched: 0,
            confirmed_at: now,
            batch_bytes: usual_batch,
            usual_batch,
            too_large: usize::MAX,
            waiting: Vec::new(),
            doubtful: Vec::new(),
            partitions: HashMap::default(),
        }
    }

    /// Returns the sends that have to be routed anew, in their order. With no `facts`, the old
    /// ones stand: forgetting the partitions would let new sends overtake those that are held.
    pub fn learn(&mut self, facts: Option<Facts>, asked: Instant, renewed: bool) -> Vec<usize> {
        let mut tokens = Vec::new();
        self.asked = Some(asked);
        if let Some(facts) = facts {
            let max_bytes = facts.max_bytes.or(self.facts.max_bytes);
            let changed = max_bytes != self.facts.max_bytes;
            // Keys move when partitions are added, and their held sends must move first.
            if facts.partitions.len() != self.facts.partitions.len() {
                for partition in self.partitions.values_mut() {
                    if let Partition::Opening(waiting) = partition {
                        tokens.append(waiting);
                    }
                }
            }
            (self.facts, self.described) = (Facts { max_bytes, ..facts }, Some(asked));
            // What refusals have taught stands until the limit changes, or the facts are old.
            if changed || renewed {
                self.batch_bytes = self.usual_batch.min(self.room().unwrap_or(usize::MAX));
                self.too_large = usize::MAX;
            }
        }
        tokens.append(&mut self.waiting);
        tokens.append(&mut self.doubtful);
        tokens
    }

    /// The limit counts compressed bytes, and compressing noise makes it a little larger.
    fn room(&self) -> Option<usize> {
        self.facts.max_bytes.map(|limit| (limit - limit / 16).max(1))
    }

    /// The limit is lower than was thought, or cannot be read.
    pub fn batch_was_too_large(&mut self, mode: Mode) {
        if mode == Mode::Batching(self.batch_bytes) {
            self.batch_bytes = (self.batch_bytes / 4).max(MIN_BATCH_BYTES.min(self.batch_bytes));
            self.asked = None;
        }
    }

    pub fn record_was_too_large(&mut self, bytes: usize) {
        self.too_large = self.too_large.min(bytes);
    }

    /// Only the broker can tell whether it fits, since it may be compressed.
    pub fn may_be_too_large(&self, bytes: usize) -> bool {
        bytes > self.room().unwrap_or(self.batch_bytes) || bytes >= self.too_large
    }

    pub fn lacks_partition(&self, output: &Output) -> bool {
        let count = self.facts.partitions.len();
        count > 0 && output.partition.is_some_and(|partition| partition as usize >= count)
    }

    /// `None` where any partition will do, or their number is unknown.
    pub fn partition_of(&self, output: &Output) -> Option<usize> {
        let count = self.facts.partitions.len() as i32;
        let by_key = || self.partitioner?.place(output.key.as_ref()?, count);
        let only = || (count == 1).then_some(0);
        output.partition.or_else(by_key).or_else(only).map(|partition| partition as usize)
    }

    /// Says when a batched send may go, and queues it if that is later.
    pub fn take_turn(&mut self, token: usize, partition: Option<usize>, now: Instant) -> Turn {
        if self.batched == 0 && self.mode != Mode::Batching(self.batch_bytes) {
            self.mode = Mode::Batching(self.batch_bytes);
            self.partitions.clear();
        }
        let Some(partition) = partition else { return Turn::Now };
        match self.partitions.get_mut(&partition) {
            Some(Partition::Open(confirmed)) if now < *confirmed + MEMORY => Turn::Now,
            Some(Partition::Opening(waiting)) => {
                waiting.push(token);
                Turn::Later
            }
            _ => {
                self.partitions.insert(partition, Partition::Opening(Vec::new()));
                Turn::First
            }
        }
    }

    /// Returns the sends that waited for this one.
    pub fn confirm(&mut self, partition: usize, was_first: bool, now: Instant) -> Vec<usize> {
        match self.partitions.get_mut(&partition) {
            Some(state) if was_first || matches!(state, Partition::Open(_)) => {
                match std::mem::replace(state, Partition::Open(now)) {
                    Partition::Opening(waiting) => waiting,
                    Partition::Open(_) => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }

    /// Takes out every batched send that waits. Each partition then counts as new again.
    pub fn start_over(&mut self) -> Vec<usize> {
        let mut tokens = std::mem::take(&mut self.waiting);
        for (_, state) in self.partitions.drain() {
            if let Partition::Opening(waiting) = state {
                tokens.extend(waiting);
            }
        }
        tokens
    }
}

/// About what it takes in a batch of its own, uncompressed.
pub fn size_of(output: &Output) -> usize {
    let size = |field: &Option<Vec<u8>>| field.as_ref().map_or(0, Vec::len);
    let headers = output.headers.iter().map(|header| 4 + header.name.len() + size(&header.value));
    FRAMING_BYTES + size(&output.key) + size(&output.value) + headers.sum::<usize>()
}
