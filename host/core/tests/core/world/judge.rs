//! The promises, checked against what handlers and the broker really saw.

use std::collections::{BTreeMap, BTreeSet};

use penstock_core::checkpoint::{Checkpoint, DEFAULT_MAX_BYTES};
use penstock_core::*;

use super::Log;
use super::group::Group;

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
    settings: std::sync::Arc<Settings>,
    /// Records whose ack returned, with the outputs that the broker has yet to get.
    acked: BTreeMap<Id, BTreeSet<u8>>,
    /// Calls that returned, counted only under a breaker.
    calls: BTreeMap<Id, u32>,
    /// Dead-lettered, skipped, or copied to a private topic.
    given_up: BTreeSet<Id>,
    tenures: BTreeMap<Ownership, Tenure>,
    serials: BTreeMap<usize, usize>,
    /// A send failed while later ones went on, which may reorder outputs until it is resent.
    overtaken: bool,
    /// Commits may have lost acks: a stale one landed, or the broker's limit was too low for them.
    forgetful: bool,
}

#[derive(Clone, Debug)]
struct Tenure {
    inherited: Checkpoint,
    running: BTreeSet<i64>,
    /// Records that need no further call from this ownership.
    settled: BTreeSet<i64>,
    attempts: BTreeMap<i64, u32>,
    release: Option<Release>,
}

impl Tenure {
    /// Spares the model check the states that differ only in a past that no longer matters.
    fn forget(&mut self) {
        self.inherited = Checkpoint::default();
        self.running.clear();
        self.settled.clear();
        self.attempts.clear();
    }
}

macro_rules! demand {
    ($judge:expr, $holds:expr, $($message:tt)*) => {
        if !$holds {
            $judge.violation.get_or_insert_with(|| format!($($message)*));
        }
    };
}

impl Judge {
    pub fn new(settings: &Settings) -> Self {
        Self {
            violation: None,
            forbid_repeats: false,
            repeats: 0,
            settings: settings.clone().into(),
            acked: BTreeMap::new(),
            calls: BTreeMap::new(),
            given_up: BTreeSet::new(),
            tenures: BTreeMap::new(),
            serials: BTreeMap::new(),
            overtaken: false,
            forgetful: false,
        }
    }

    pub fn acks_may_be_forgotten(&mut self) {
        self.forgetful = true;
    }

    pub fn crashed(&mut self, host: usize) {
        for (_, tenure) in self.tenures.iter_mut().filter(|(at, _)| at.host == host) {
            tenure.forget();
        }
    }

    pub fn assigned(&mut self, host: usize, partition: usize, start: &Start) -> Ownership {
        demand!(
            self,
            start.warnings.is_empty(),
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
        self.tenures.insert(
            ownership,
            Tenure {
                inherited,
                attempts,
                running: BTreeSet::new(),
                settled: BTreeSet::new(),
                release: None,
            },
        );
        ownership
    }

    /// A breaker may excuse any failure, so under one a script goes by calls and not by attempts.
    pub fn attempt_as_scripted(&mut self, partition: usize, call: &Call) -> u32 {
        if self.settings.flow.breaker.is_none() {
            return call.attempt;
        }
        let calls = self.calls.entry((partition, call.record.offset)).or_default();
        *calls += 1;
        *calls
    }

    /// From the moment that its dead letter or its copy is sent, a record needs no further call.
    pub fn launched(&mut self, at: Ownership, output: &Output) {
        let Some((_, offset)) = copy_of(output) else { return };
        let tenure = self.tenures.get_mut(&at).unwrap();
        tenure.settled.insert(offset);
        let failed = tenure.attempts.get(&offset).copied();
        let carried =
            (output.topic == "retry").then(|| number(output, "penstock.origin.attempts") as u32);
        demand!(
            self,
            carried.is_none() || carried == failed,
            "attempts: {offset} moved with {carried:?}, not {failed:?}"
        );
    }

    pub fn dispatched(&mut self, run: &Run, log: &Log) {
        let Some(batch) = self.settings.batch else { return };
        let (count, bytes) =
            (run.calls.len(), run.calls.iter().map(|call| call.record.size()).sum::<usize>());
        let fits = count <= batch.max_records && (count == 1 || bytes <= batch.max_bytes);
        demand!(self, fits, "batch: {count} records of {bytes} bytes");
        let keys: Vec<&[u8]> = run.calls.iter().filter_map(|call| call.record.key()).collect();
        let distinct = keys.iter().collect::<BTreeSet<_>>().len() == keys.len();
        demand!(
            self,
            distinct || self.settings.ordering != Ordering::Key || log.topic == "retry",
            "batch: one key twice"
        );
    }

    pub fn call_started(
        &mut self,
        at: Ownership,
        call: &Call,
        (log, group): (&Log, &Group),
        now: Time,
    ) {
        let (offset, origin) = (call.record.offset, call.record.origin.as_deref());
        demand!(self, !self.is_listed(&call.record), "blocklist: {at:?} called {offset}");
        let due = origin.and_then(|origin| origin.due_ms).unwrap_or(0);
        demand!(self, now.0 >= due * 1000, "retry topic: {at:?} called {offset} before it was due");
        let tenure = &self.tenures[&at];
        let owns = tenure.release.is_none() && group.owner[at.partition] == Some(at.host);
        demand!(self, owns, "one owner: {at:?} started a call for {offset}");
        let again = tenure.inherited.is_finished(offset)
            || tenure.settled.contains(&offset)
            || tenure.running.contains(&offset);
        demand!(
            self,
            !again,
            "repeat: {at:?} called {offset}, which it knew to be done or running"
        );
        let brought = origin.map_or(0, |origin| origin.failed_attempts);
        let expected = brought.max(tenure.attempts.get(&offset).copied().unwrap_or(0)) + 1;
        let excused = self.settings.flow.breaker.is_some() && call.attempt + 1 == expected;
        demand!(
            self,
            call.attempt == expected || excused,
            "attempts: {at:?} called {offset} as attempt {}, not {expected}",
            call.attempt
        );
        let mut earlier =
            log.items.iter().map(|item| &item.record).take_while(|record| record.offset < offset);
        let open = |record: &Record| {
            // A first attempt that the breaker excused is forgotten when its record is shed.
            let spare = u32::from(self.settings.flow.breaker.is_some());
            let replaced = self.compacts(log)
                && tenure.attempts.get(&record.offset).is_none_or(|&failed| failed <= spare)
                && !tenure.running.contains(&record.offset);
            !tenure.inherited.is_finished(record.offset)
                && !tenure.settled.contains(&record.offset)
                && !replaced
                && !self.is_listed(record)
        };
        let jumped = earlier
            .find(|record| self.ordered(log, record, &call.record) && open(record))
            .map(|record| record.offset);
        demand!(self, jumped.is_none(), "order: {at:?} called {offset} ahead of {jumped:?}");
        self.tenures.get_mut(&at).unwrap().running.insert(offset);
    }

    pub fn call_returned(&mut self, at: Ownership, call: &Call, outcome: &Outcome) {
        let (offset, id) = (call.record.offset, (at.partition, call.record.offset));
        let settings = &self.settings;
        let exhausted = settings.flow.breaker.is_none()
            && settings.max_attempts != 0
            && call.attempt >= settings.max_attempts;
        let gives_up = settings.on_failure != OnFailure::Block
            && (exhausted || matches!(outcome.verdict, Verdict::Reject(_)));
        let tenure = self.tenures.get_mut(&at).unwrap();
        tenure.attempts.insert(offset, call.attempt);
        if outcome.verdict == Verdict::Ack {
            tenure.settled.insert(offset);
            let repeated = self.acked.contains_key(&id);
            self.repeats += usize::from(repeated);
            demand!(
                self,
                !(repeated && self.forbid_repeats),
                "clean hand-over: {id:?} was acked twice"
            );
            self.acked.entry(id).or_insert_with(|| (0..outcome.outputs.len() as u8).collect());
        } else if gives_up {
            tenure.settled.insert(offset);
            self.given_up.extend((settings.on_failure == OnFailure::Skip).then_some(id));
        }
    }

    pub fn call_ended(&mut self, at: Ownership, offset: i64) {
        self.tenures.get_mut(&at).unwrap().running.remove(&offset);
    }

    pub fn sent(&mut self, output: &Output, landed: bool, logs: &[Log]) {
        let origin = || (output.partition.unwrap() as usize, output.timestamp_ms.unwrap());
        self.overtaken |= !landed;
        match output.topic.as_str() {
            "bad" if self.settings.on_failure == OnFailure::Skip => {
                _ = self.given_up.insert(origin())
            }
            "dead" | "retry" | "shaping" if landed => self.given_up.extend(copy_of(output)),
            "out" if landed => {
                let (partition, offset) = origin();
                let log = &logs[partition];
                let record = &log.from(offset)[0].record;
                // A new owner may divert a record whose outputs the last one never sent.
                let unsent = |earlier: &Record| {
                    let id = (partition, earlier.offset);
                    !self.given_up.contains(&id)
                        && self.acked.get(&id).is_some_and(|left| !left.is_empty())
                };
                let earlier = log
                    .items
                    .iter()
                    .map(|item| &item.record)
                    .take_while(|earlier| earlier.offset < offset);
                // Or it may replace one.
                let reran = self.compacts(log) && self.serials[&partition] > 1;
                let jumped = !reran
                    && earlier.filter(|earlier| self.ordered(log, earlier, record)).any(unsent);
                demand!(
                    self,
                    self.overtaken || !jumped,
                    "order: an output of {partition}/{offset} overtook its key's earlier one"
                );
                self.acked.get_mut(&origin()).unwrap().remove(&output.value.as_ref().unwrap()[0]);
            }
            _ => {}
        }
    }

    pub fn commit_sent(&mut self, at: Ownership, commit: &Commit, log: &Log, group: &Group) {
        let owns = group.fences || group.owner[at.partition] == Some(at.host);
        demand!(self, owns, "one owner: {at:?} sent a commit that nothing would fence");
        demand!(self, commit.metadata.len() <= DEFAULT_MAX_BYTES, "the metadata is too long");
        let claimed = claims(commit.offset, commit.metadata.as_bytes());
        demand!(self, claimed.high_water <= log.end, "safe commit: {at:?} passed the log's end");
        let mut passed = log
            .items
            .iter()
            .map(|item| item.record.offset)
            .filter(|&offset| claimed.is_finished(offset));
        let lost = passed.find(|&offset| !self.is_finished(at.partition, offset, log));
        demand!(self, lost.is_none(), "safe commit: {at:?} passed the unfinished record {lost:?}");
    }

    pub fn commit_landed(&mut self, at: Ownership, group: &Group) {
        let release = self.tenures[&at].release;
        demand!(
            self,
            release.is_none_or(|how| how == Release::Lost),
            "one owner: a commit of {at:?} landed after its release"
        );
        self.forgetful |= release.is_some() || group.owner[at.partition] != Some(at.host);
    }

    pub fn released(&mut self, at: Ownership, release: Release, log: &Log) {
        let tenure = self.tenures.get_mut(&at).unwrap();
        tenure.release = Some(release);
        demand!(
            self,
            release == Release::Clean || !self.forbid_repeats,
            "clean hand-over: {at:?} ended as {release:?}"
        );
        if release == Release::Clean && !self.forgetful {
            let kept = log
                .committed
                .as_ref()
                .map(|commit| claims(commit.offset, &commit.metadata))
                .unwrap_or_default();
            let known = log.items.iter().map(|item| item.record.offset).filter(|offset| {
                tenure.inherited.is_finished(*offset) || tenure.settled.contains(offset)
            });
            let forgotten: Vec<i64> = known.filter(|&offset| !kept.is_finished(offset)).collect();
            demand!(
                self,
                forgotten.is_empty(),
                "clean hand-over: {at:?} was released with {forgotten:?} uncommitted"
            );
            demand!(
                self,
                tenure.running.is_empty(),
                "clean hand-over: {at:?} was released with a call running"
            );
        }
        tenure.forget();
    }

    pub fn limits(&mut self, core: &Processor, workers: usize, logs: &[Log]) {
        let settings = &self.settings;
        demand!(self, workers <= settings.concurrency, "bounded: {workers} calls at once");
        // Past the budget go an oversized record or two, outputs that no earlier call predicted, and
        // for a moment what a partition held before its share shrank.
        let allowed = 2 * settings.buffer_bytes
            + 12_000
            + 8_000 * logs.len()
            + 3_000 * settings.concurrency * 8;
        demand!(
            self,
            core.buffered_bytes() <= allowed,
            "bounded: {} bytes are buffered",
            core.buffered_bytes()
        );
    }

    fn is_finished(&self, partition: usize, offset: i64, log: &Log) -> bool {
        let (record, skips) =
            (&log.from(offset)[0].record, |list: &Blocklist| list.fate == OnFailure::Skip);
        let by_itself = |record: &Record| {
            let id = (partition, record.offset);
            self.given_up.contains(&id) || self.acked.get(&id).is_some_and(BTreeSet::is_empty)
        };
        let mut newer = log
            .from(offset + 1)
            .iter()
            .map(|item| &item.record)
            .filter(|newer| self.ordered(log, record, newer));
        by_itself(record)
            || (self.is_listed(record) && self.settings.flow.blocklist.as_ref().is_some_and(skips))
            || (self.compacts(log) && newer.any(by_itself))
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
        match self.settings.ordering {
            _ if log.topic == "retry" => false,
            Ordering::Key => one.key().is_some() && one.key() == other.key(),
            Ordering::Partition => true,
            Ordering::None => false,
        }
    }
}

fn claims(offset: i64, metadata: &[u8]) -> Checkpoint {
    Checkpoint::decode(metadata).unwrap_or(Checkpoint {
        base: offset,
        high_water: offset,
        ..Checkpoint::default()
    })
}

/// Which record a dead letter or a copy in a private topic stands for.
fn copy_of(output: &Output) -> Option<Id> {
    let prefix = match output.topic.as_str() {
        "dead" => "__dlq.errors",
        "retry" | "shaping" => "penstock.origin",
        _ => return None,
    };
    Some((
        number(output, &format!("{prefix}.partition")) as usize,
        number(output, &format!("{prefix}.offset")),
    ))
}

fn number(output: &Output, name: &str) -> i64 {
    let header = output.headers.iter().rfind(|header| header.name == name.as_bytes()).unwrap();
    str::from_utf8(header.value.as_ref().unwrap()).unwrap().parse().unwrap()
}
