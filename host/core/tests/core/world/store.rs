//! A partition's changelog on the broker, and a host's local store.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use penstock_core::checkpoint::Checkpoint;
use penstock_core::*;

use super::Outside;

const TOMBSTONES_LAST: Duration = Duration::from_secs(8);

#[derive(Clone, Debug, Default)]
pub struct Changelog {
    /// What has been committed, each with its offset and its time.
    records: Vec<(i64, Time, Key, Cell)>,
    /// Past aborted records and markers too.
    end: i64,
}

impl Changelog {
    pub fn facts(&self, source_partitions: i32) -> ChangelogFacts {
        ChangelogFacts {
            topic: Arc::new(Topic { name: "changelog".into(), id: TopicId(3, 4) }),
            log: LogRange { start: 0, end: self.end },
            fewest_partitions: None,
            source_partitions,
            tombstones_last: TOMBSTONES_LAST,
        }
    }

    /// The offsets for a transaction's cells, whether or not it will commit. Its marker follows them.
    pub fn reserve(&mut self, cells: usize) -> Option<Range<i64>> {
        let offsets = Some(self.end..self.end + cells as i64).filter(|_| cells > 0)?;
        self.end = offsets.end + 1;
        Some(offsets)
    }

    /// Also compacts.
    pub fn commit(&mut self, offsets: Range<i64>, cells: &[(Key, Cell)], now: Time) {
        self.records.retain(|(_, written, key, cell)| {
            cells.iter().all(|new| new.0 != *key)
                && (cell.size() > 0 || now < *written + TOMBSTONES_LAST)
        });
        self.records.extend(
            offsets.zip(cells).map(|(at, (key, cell))| (at, now, key.clone(), cell.clone())),
        );
    }

    pub fn cell(&self, key: &[u8]) -> Cell {
        self.records
            .iter()
            .find(|record| *record.2 == *key)
            .map(|record| record.3.clone())
            .unwrap_or_default()
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.records.iter().map(|record| &record.3)
    }
}

impl Outside {
    /// Whether a partition cannot open, since its commit is from before its topic grew.
    pub fn is_outgrown(&self) -> bool {
        let commits = self.logs.iter().filter_map(|log| log.committed.as_ref());
        let mut marks = commits.filter_map(|it| Checkpoint::decode(&it.metadata).ok()?.changelog);
        marks.any(|mark| mark.partitions < self.source_partitions)
    }

    pub fn keep_state(&mut self) {
        for commit in self.logs.iter_mut().filter_map(|log| log.committed.as_mut()) {
            let mut checkpoint = Checkpoint::decode(&commit.metadata).unwrap();
            checkpoint.changelog.iter_mut().for_each(|it| it.partitions = self.source_partitions);
            commit.metadata = checkpoint.encode_whole().into();
        }
    }
}

/// It outlasts its host's process, but for the requests that are still queued.
#[derive(Clone, Debug, Default)]
pub struct Store {
    pub requests: VecDeque<(Epoch, usize, StoreRequest)>,
    pub answers: VecDeque<(Epoch, StoreAnswer)>,
    partitions: BTreeMap<usize, (StoreMark, BTreeMap<Key, Cell>)>,
    /// The ownerships that are open, each with its restore while that goes on.
    open: BTreeMap<Epoch, Option<Box<Restore>>>,
}

impl Store {
    pub fn after_restart(self) -> Self {
        Self { partitions: self.partitions, ..Self::default() }
    }

    /// As when a file turns out to be damaged.
    pub fn wipe(&mut self) {
        self.partitions.clear();
        let open = std::mem::take(&mut self.open).into_keys();
        self.answers
            .extend(open.map(|epoch| (epoch, StoreAnswer::Failed("it is damaged".to_owned()))));
    }

    pub fn has_work(&self, outside: &Outside) -> bool {
        !self.requests.is_empty() || self.next_restore(outside).is_some()
    }

    /// Carries out one request, or else restores a few cells.
    pub fn step(&mut self, outside: &Outside) {
        match self.requests.pop_front() {
            Some((epoch, partition, request)) => {
                let answer = self.carry_out(epoch, partition, request);
                self.answers.extend(answer.map(|answer| (epoch, answer)));
            }
            None => self
                .next_restore(outside)
                .into_iter()
                .for_each(|epoch| self.restore(epoch, outside)),
        }
    }

    fn carry_out(
        &mut self,
        epoch: Epoch,
        partition: usize,
        request: StoreRequest,
    ) -> Option<StoreAnswer> {
        if let StoreRequest::Restore(restore) = request {
            self.partitions.retain(|&at, (mark, _)| at != partition || restore.may_resume(mark));
            self.partitions.entry(partition).or_insert((restore.fresh(), BTreeMap::new()));
            self.open.insert(epoch, Some(restore));
            return None;
        }
        let is_restoring = self.open.get(&epoch)?.is_some();
        let (mark, stored) = self.partitions.get_mut(&partition).unwrap();
        assert!(!is_restoring || request == StoreRequest::Close, "a request came during a restore");
        match request {
            StoreRequest::Read { keys, max_bytes } => {
                let mut cells: Vec<Cell> = Vec::new();
                for key in keys {
                    if cells.iter().map(Cell::size).sum::<usize>() < max_bytes {
                        cells.push(stored.get(&key).cloned().unwrap_or_default());
                    }
                }
                return Some(StoreAnswer::Cells(cells));
            }
            StoreRequest::Write { cells, end, now_ms } => {
                stored.extend(cells.iter().cloned());
                (mark.end, mark.caught_up_ms) = (end, now_ms);
            }
            StoreRequest::Due { from, until_ms, limit } => {
                let places = stored
                    .iter()
                    .filter_map(|(key, cell)| Some((cell.wake_ms(mark.ttl)?, key.clone())));
                let mut places = Vec::from_iter(places.filter(|place| *place >= from));
                places.sort();
                let rest = places.split_off(
                    places.partition_point(|place| place.0 <= until_ms).min(limit).min(3),
                );
                return Some(StoreAnswer::Due(places, rest.first().cloned()));
            }
            StoreRequest::Close | StoreRequest::Restore(_) => _ = self.open.remove(&epoch),
        }
        None
    }

    /// A reader waits at a transaction that is open.
    fn next_restore(&self, outside: &Outside) -> Option<Epoch> {
        let can_read = |restore: &Restore| {
            !outside
                .transactions
                .iter()
                .any(|it| it.wrote_below(restore.partition as usize, restore.facts.log.end))
        };
        self.open
            .iter()
            .find(|(_, restore)| restore.as_deref().is_some_and(can_read))
            .map(|(&epoch, _)| epoch)
    }

    fn restore(&mut self, epoch: Epoch, outside: &Outside) {
        let restore = self.open[&epoch].clone().unwrap();
        let partition = restore.partition as usize;
        let (mark, stored) = self.partitions.get_mut(&partition).unwrap();
        let unread = mark.end..restore.facts.log.end;
        let mut left =
            outside.changelogs[partition].records.iter().filter(|it| unread.contains(&it.0));
        for (offset, _, key, cell) in left.by_ref().take(4) {
            assert!(*offset < restore.end, "a committed cell lies beyond its commit");
            stored.insert(key.clone(), cell.clone());
            mark.end = offset + 1;
        }
        if left.next().is_none() {
            *mark = restore.done();
            self.open.insert(epoch, None);
            self.answers.push_back((epoch, StoreAnswer::Restored));
        }
    }
}
