//! The promises, checked against what handlers and the broker really saw.
//!
//! A record that has been cut off the log is nobody's concern any more, whatever a host still does
//! with it.

macro_rules! demand {
    ($judge:expr, $holds:expr, $($message:tt)*) => {
        if !$holds {
            $judge.violation.get_or_insert_with(|| format!($($message)*));
        }
    };
}

mod calls;
mod commits;
mod failures;
mod once;
mod outputs;
mod state;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use penstock_core::checkpoint::Checkpoint;
use penstock_core::*;

pub use self::state::Committing;
use self::writes::Writes;
use super::{Item, Log};

/// A partition and an offset.
type Id = (usize, i64);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Ownership {
    pub host: usize,
    pub partition: usize,
    serial: usize,
}

#[derive(Clone, Debug)]
pub struct Judge {
    /// The first broken promise.
    pub violation: Option<String>,
    /// No fault is injected that may cost a repeat, so any repeat is a violation.
    pub forbid_repeats: bool,
    pub repeats: usize,
    /// The most that a host may hold.
    pub memory_bound: usize,
    settings: std::sync::Arc<Settings>,
    /// Records whose ack returned, with the outputs that the broker has yet to get.
    acked: BTreeMap<Id, BTreeSet<u8>>,
    /// Records whose last ack the core has said that it dropped.
    undone: BTreeSet<Id>,
    /// Calls that returned, counted only under a breaker.
    calls: BTreeMap<Id, u32>,
    /// Dead-lettered, skipped, or copied to a private topic.
    given_up: BTreeSet<Id>,
    /// Records whose outputs may never come, so that later ones need not wait for them.
    abandoned: BTreeSet<Id>,
    /// The last attempt of each record whose outputs a transaction has committed.
    written_attempts: BTreeMap<Id, u32>,
    /// The topic in which a transaction has committed each record's outputs or dead letter.
    written: BTreeMap<Id, String>,
    /// By partition: the numbers of timers that have fired, the keys whose cells have expired, and
    /// whether any timer was skipped.
    fired: BTreeSet<(usize, u64)>,
    expired: BTreeSet<(usize, Vec<u8>)>,
    skipped_timers: BTreeSet<usize>,
    writes: Writes,
    tenures: BTreeMap<Ownership, Tenure>,
    serials: BTreeMap<usize, usize>,
    /// By host, kept only under a breaker.
    breakers: BTreeMap<usize, Breaker>,
    /// Something has happened that can undo an ack.
    may_rewind: bool,
    /// Commits may have lost acks: a stale one landed, or the broker's limit was too low for them.
    forgetful: bool,
}

#[derive(Clone, Debug, Default)]
struct Tenure {
    inherited: Checkpoint,
    /// Its own last commit that landed, or else the one that it found. The log's will not do: a host
    /// can hear of its last commit so late that the next owner has committed over it.
    committed: Checkpoint,
    /// The timestamp of the first record that it got at each offset, and under a breaker, when.
    read: BTreeMap<i64, (Option<i64>, Time)>,
    running: BTreeSet<i64>,
    /// Records that need no further call from this ownership.
    settled: BTreeSet<i64>,
    blocked: BTreeSet<i64>,
    attempts: BTreeMap<i64, u32>,
    /// The verdicts that were no ack, until the core says what it made of them.
    failed: BTreeMap<i64, FailureKind>,
    /// Those that an operator has asked to be given up on.
    doomed: BTreeSet<i64>,
    /// Records that a later one has passed. Only a copy for a private topic may follow for them.
    passed: BTreeSet<i64>,
    /// Under exactly-once, the records that have been handed to a worker, each with whether a
    /// verdict was undone since. Such a call may still start, and the core then drops its result.
    handed_out: BTreeMap<i64, bool>,
    /// Under exactly-once, records whose verdict was undone, and with it perhaps their last attempt.
    taken_back: BTreeSet<i64>,
    release: Option<Release>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Breaker {
    is_open: bool,
    /// At some point in this turn.
    was_open: bool,
    last_ack: Time,
}

impl Tenure {
    /// Spares the model check the states that differ only in a past that no longer matters.
    fn forget(&mut self) {
        *self = Self { release: self.release, ..Self::default() };
    }

    /// The item that this ownership means by an offset, if the log still holds it.
    fn item<'a>(&self, offset: i64, log: &'a Log) -> Option<&'a Item> {
        log.find(offset, self.read.get(&offset)?.0)
    }

    fn cut(&mut self, at: i64) {
        (self.inherited.base, self.inherited.high_water) =
            (self.inherited.base.min(at), self.inherited.high_water.min(at));
        self.running.split_off(&at);
        self.settled.split_off(&at);
    }
}

impl Judge {
    pub fn new(settings: &Settings, logs: &[Log]) -> Self {
        Self {
            violation: None,
            forbid_repeats: false,
            repeats: 0,
            memory_bound: 2 * settings.buffer_bytes + Self::memory_exceptions(settings, logs),
            settings: settings.clone().into(),
            acked: BTreeMap::new(),
            undone: BTreeSet::new(),
            calls: BTreeMap::new(),
            given_up: BTreeSet::new(),
            abandoned: BTreeSet::new(),
            written_attempts: BTreeMap::new(),
            written: BTreeMap::new(),
            fired: BTreeSet::new(),
            expired: BTreeSet::new(),
            skipped_timers: BTreeSet::new(),
            writes: Writes::default(),
            tenures: BTreeMap::new(),
            serials: BTreeMap::new(),
            breakers: BTreeMap::new(),
            // What ran ahead of a refused output may be taken back.
            may_rewind: settings.is_exactly_once()
                && logs.iter().any(|log| log.items.iter().any(|item| item.script.bad_output)),
            forgetful: false,
        }
    }

    /// What may go past the budget: one oversized record in the inboxes, one among the admitted and
    /// one that is fetched again, one call's outputs, and for each partition, one copy of a record
    /// that a policy or a refusal turns away.
    pub fn memory_exceptions(settings: &Settings, logs: &[Log]) -> usize {
        let items = || logs.iter().flat_map(|log| log.items.iter());
        let record = items().map(|item| item.record.size() + 240).max().unwrap_or(0);
        let outputs =
            items().map(|item| item.outcome(0, u32::MAX).output_cost()).max().unwrap_or(0);
        // A statement, and a header in each output.
        let outputs = outputs + if settings.keeps_receipts() { 500 } else { 0 };
        let turns_away = settings.flow.blocklist.is_some()
            || settings.flow.quota.is_some()
            || items().any(|item| item.script.bad_output);
        // A cell has 8 bytes for each record. A partition lets a few wake-ups in whatever it holds.
        let state = settings.state.map_or(0, |_| 4000 * (logs.len() + 1));
        state
            + 3 * record
            + outputs
            + (2 * record + 2500) * (1 + if turns_away { logs.len() } else { 0 })
    }

    pub fn turn_ended(&mut self, host: usize, core: &Processor, workers: usize) {
        demand!(self, workers <= self.settings.concurrency, "bounded: {workers} calls at once");
        let (bytes, bound) = (core.buffered_bytes(), self.memory_bound);
        demand!(self, bytes <= bound, "bounded: {bytes} bytes are buffered, and not {bound}");
        if let Some(breaker) = self.breakers.get_mut(&host) {
            breaker.was_open = breaker.is_open;
        }
    }

    pub fn ttl(&self) -> Option<std::time::Duration> {
        self.settings.state?.ttl
    }

    pub fn crashed(&mut self, host: usize) {
        self.breakers.remove(&host);
        for (_, tenure) in self.tenures.iter_mut().filter(|(at, _)| at.host == host) {
            tenure.forget();
        }
    }

    pub fn assigned(
        &mut self,
        host: usize,
        partition: usize,
        start: &Start,
        log: &Log,
    ) -> Ownership {
        demand!(
            self,
            start
                .warnings
                .iter()
                .all(|it| matches!(it, StartWarning::Applied(..)) && self.forgetful)
                || log.cuts > 0,
            "a host distrusts another's commit: {:?}",
            start.warnings
        );
        let serial = self.serials.entry(partition).or_default();
        *serial += 1;
        let ownership = Ownership { host, partition, serial: *serial };
        let inherited = start.checkpoint.clone();
        let attempts = inherited
            .unfinished
            .iter()
            .map(|entry| (entry.offset, entry.failed_attempts))
            .collect();
        let found = log.committed.as_ref();
        let committed =
            found.map(|it| commits::claims(it.offset, &it.metadata)).unwrap_or_default();
        self.tenures
            .insert(ownership, Tenure { inherited, committed, attempts, ..Tenure::default() });
        ownership
    }

    pub fn fetched(&mut self, at: Ownership, records: &[Record], now: Time) {
        let now = if self.settings.flow.breaker.is_some() { now } else { Time::ZERO };
        for record in records {
            self.tenure(at).read.entry(record.offset).or_insert((record.timestamp_ms(), now));
        }
    }

    /// The log is about to lose the offsets from `at` on.
    pub fn cut_back(&mut self, partition: usize, at: i64, log: &Log) {
        // A record may have been replaced by one that is now gone.
        for Item { record, .. } in
            log.items.iter().filter(|_| self.compacts(log)).cloned().collect::<Vec<_>>()
        {
            if log.from(at).iter().any(|lost| self.ordered(log, &record, &lost.record)) {
                self.given_up.insert((partition, record.offset));
            }
        }
        let stays = |id: &Id| id.0 != partition || id.1 < at;
        self.acked.retain(|id, _| stays(id));
        self.calls.retain(|id, _| stays(id));
        self.writes.cut_back(stays);
        for ids in [&mut self.given_up, &mut self.abandoned, &mut self.undone] {
            ids.retain(stays);
        }
        let tenures = self.tenures.iter_mut().filter(|(owner, _)| owner.partition == partition);
        tenures.for_each(|(_, tenure)| tenure.cut(at));
    }

    pub fn truncated(&mut self, at: Ownership, offset: i64, log: &Log) {
        demand!(self, log.cuts > 0, "{at:?} found a cut at {offset} in a log that has none");
        self.tenure(at).cut(offset);
    }

    pub fn all_finished(&self, logs: &[Log]) -> bool {
        logs.iter().enumerate().all(|(partition, log)| {
            log.items.iter().all(|item| self.is_finished(partition, item.record.offset, log))
        })
    }

    fn tenure(&mut self, at: Ownership) -> &mut Tenure {
        self.tenures.get_mut(&at).unwrap()
    }

    fn is_finished(&self, partition: usize, offset: i64, log: &Log) -> bool {
        let (record, skips) =
            (&log.from(offset)[0].record, |list: &Blocklist| list.fate == OnFailure::Skip);
        let by_itself = |record: &Record| {
            let id = (partition, record.offset);
            self.given_up.contains(&id)
                || (self.acked.get(&id).is_some_and(BTreeSet::is_empty) && !self.owes_write(id))
        };
        let mut newer = log
            .from(offset + 1)
            .iter()
            .map(|item| &item.record)
            .filter(|newer| self.ordered(log, record, newer));
        by_itself(record)
            || (self.is_listed(record) && self.settings.flow.blocklist.as_ref().is_some_and(skips))
            || (self.compacts(log)
                && newer.any(|it| by_itself(it) || self.writes.is_stored((partition, it.offset))))
    }

    fn is_listed(&self, record: &Record) -> bool {
        self.settings
            .flow
            .blocklist
            .as_ref()
            .zip(record.key())
            .is_some_and(|(list, key)| list.keys.contains(key))
    }

    fn compacts(&self, log: &Log) -> bool {
        self.settings.flow.compaction.is_some() && log.topic == "in"
    }

    fn ordered(&self, log: &Log, one: &Record, other: &Record) -> bool {
        match self.settings.options.ordering {
            _ if log.topic == "retry" => false,
            Ordering::Key => one.key().is_some() && one.key() == other.key(),
            Ordering::Partition => true,
            Ordering::None => false,
        }
    }
}
