//! Several hosts running the production core, around a model of Kafka, on a virtual clock.
//!
//! Every nondeterministic choice is a [`Step`]. The simulator draws steps from a seed, and the
//! model check tries them all. The [`Judge`] checks safety inside each one.

mod database;
mod group;
mod host;
mod judge;
mod log;
mod producer;
mod stateful;
mod store;
mod transactions;
mod turns;
mod worker;

use std::time::Duration;

use penstock_core::{Settings, Time};

use self::database::Database;
pub use self::database::Mishap;
use self::group::Group;
use self::host::Host;
pub use self::judge::Judge;
pub use self::log::{Item, Log, Script};
use self::store::Changelog;
use self::transactions::Transaction;
pub use self::turns::Break;

pub const SESSION: Duration = Duration::from_secs(6);
pub const START: Time = Time(1_000_000_000_000);

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Step {
    /// Time passes, and every host that is awake notices.
    Tick(Duration),
    /// The group wants this partition on this host.
    Move(usize, usize),
    /// This partition's log loses this share of its records, in percent, and gets so many new ones.
    CutBack(usize, usize, usize),
    /// Every call fails for this long.
    Outage(Duration),
    /// Some records, and the outputs of others, lack their schemas for this long.
    LoseRegistry(Duration),
    /// The broker takes this much metadata for a partition from now on.
    LimitMetadata(usize),
    /// The topics gain a partition, so that keys move. The world has no log for it.
    Grow,
    /// An operator runs `penstock state keep`.
    KeepState,
    /// The broker commits this transaction, though its host has stopped waiting for that.
    CommitOrphan(usize),
    /// The same, for the database.
    CommitOrphanWrite(usize),
    /// The database is down for this long. With `true` it only lacks the handler's table.
    LoseDatabase(Duration, bool),
    /// A former owner's request to raise this partition's fence arrives late.
    RaiseFence(usize),
    Host(usize, Act),
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Act {
    /// Takes the next message from the group.
    Listen,
    /// The host learns that its topics have grown.
    SeeTopics,
    /// Up to this many records of this partition arrive.
    Fetch(usize, usize),
    /// This worker starts its next call, or its call returns.
    Work(usize),
    /// The host has no memory for this worker's call.
    Crowd(usize),
    /// This worker's call fails as a whole.
    Panic(usize),
    /// This shared instance starts or resumes a task, or takes runs.
    Turn(usize),
    Break(usize, Break),
    /// The host's oldest question about a partition is answered. With `false` the look-up fails.
    LookUp(bool),
    /// The oldest send reaches the broker.
    Deliver,
    /// The oldest send fails. With `true` its batch was refused.
    FailSend(bool),
    /// The oldest send lands, and is reported as failed.
    LoseAnswer,
    /// The oldest send is reported as stalled.
    Stall,
    FailAllSends,
    /// The broker's oldest answer to a send reaches the core.
    Confirm,
    SendCommit,
    /// Under exactly-once, the host's transaction takes one step.
    LandCommit,
    /// The commit fails. With `true` it still lands, and only the answer is lost.
    FailCommit(bool),
    AnswerCommit,
    /// The local store takes one step.
    Store,
    /// The store's oldest answer reaches the core.
    HearStore,
    /// The local store loses all that it has.
    Wipe,
    /// The oldest question about a log's end is answered. With `false` the leader is silent.
    FindEnd(bool),
    /// This one of the host's transactions in the database takes a step.
    Write(usize),
    FailWrite(usize, Mishap),
    /// The host's oldest request to raise a fence reaches the database.
    RaiseFence,
    /// One of the database's answers reaches the core.
    HearDatabase,
    Lose(usize),
    /// The fetch of this partition fails, and starts again.
    FailFetch(usize),
    /// Turns the limits, compaction and the quota on or off.
    Reload(bool),
    /// The host switches to the handler's next version.
    Deploy,
    Canary(bool),
    Pause(bool),
    /// An operator retries (0), dead-letters (1) or skips (2) the record at this place in this
    /// partition, or with no place, the partition's blocked records.
    Remedy(u8, usize, Option<usize>),
    /// The host drains all its partitions, and asks for them anew.
    Rejoin,
    /// The host drains, with this long for its calls, and then exits.
    Stop(Duration),
    Crash,
    Restart,
    Freeze(Duration),
    /// The host runs on, but hears nothing from its group.
    Cut(Duration),
}

/// What is outside the hosts.
#[derive(Clone, Debug)]
pub struct Outside {
    pub now: Time,
    pub logs: Vec<Log>,
    /// One for each log.
    pub changelogs: Vec<Changelog>,
    /// How many partitions each topic says that it has.
    pub source_partitions: i32,
    pub group: Group,
    /// Those that are open.
    pub transactions: Vec<Transaction>,
    pub database: Database,
    pub judge: Judge,
    pub max_metadata_bytes: usize,
    /// Partitions in one commit.
    pub max_commit_entries: usize,
    pub outage_until: Time,
    pub registry_back: Time,
    /// Whether an operator may skip a record in the middle of its batch.
    pub has_operator: bool,
    /// Whether the handler is `async`, so that its calls share instances.
    pub shares_instances: bool,
    /// Prints what the cores say.
    pub verbose: bool,
}

#[derive(Clone, Debug)]
pub struct World {
    pub outside: Outside,
    pub hosts: Vec<Host>,
}

impl World {
    /// Host 0 is meant to own everything at first.
    pub fn new(
        settings: &Settings,
        hosts: usize,
        logs: Vec<Log>,
        max_metadata_bytes: usize,
    ) -> Self {
        let now = START;
        let mut world = Self {
            hosts: (0..hosts).map(|index| Host::new(index, settings, now)).collect(),
            outside: Outside {
                now,
                group: Group::new(hosts, logs.len(), now, settings.lease.per_commit.is_some()),
                judge: Judge::new(settings, &logs),
                changelogs: vec![Changelog::default(); logs.len()],
                logs,
                source_partitions: 100,
                transactions: Vec::new(),
                database: Database::default(),
                max_metadata_bytes,
                max_commit_entries: usize::MAX,
                outage_until: Time::ZERO,
                registry_back: Time::ZERO,
                has_operator: false,
                shares_instances: false,
                verbose: false,
            },
        };
        world.outside.group.settle();
        world
    }

    /// What can happen next if nothing goes wrong, time aside.
    pub fn ordinary_steps(&self, fetch_size: usize) -> Vec<Step> {
        let of = |(index, host): (usize, &Host)| {
            host.ordinary_acts(&self.outside, fetch_size)
                .into_iter()
                .map(move |act| Step::Host(index, act))
        };
        let open = &self.outside.transactions;
        let orphans = (0..open.len()).filter(|&index| open[index].is_orphan());
        let writes = &self.outside.database.open;
        let writes = (0..writes.len())
            .filter(|&index| writes[index].is_orphan())
            .map(Step::CommitOrphanWrite);
        self.hosts
            .iter()
            .enumerate()
            .flat_map(of)
            .chain(orphans.map(Step::CommitOrphan))
            .chain(writes)
            .collect()
    }

    /// A step that is not possible right now does nothing.
    pub fn take(&mut self, step: Step) {
        let outside = &mut self.outside;
        match step {
            Step::Tick(span) => {
                outside.now = outside.now + span;
                for (host, result) in outside.time_transactions_out() {
                    self.hosts[host].writer.result = Some(result);
                }
                for (host, result) in outside.database.time_out(outside.now) {
                    self.hosts[host].database.results.push_back(result);
                }
                self.hosts.iter_mut().for_each(|host| host.tick(outside));
                outside.group.evict_the_silent(outside.now);
            }
            Step::Move(partition, host) => outside.group.wanted[partition] = host,
            Step::CutBack(partition, percent, new) => {
                let log = &outside.logs[partition];
                let first_lost = log.items.get(log.items.len() * (100 - percent) / 100);
                let at = first_lost.map_or(log.end, |item| item.record.offset);
                outside.judge.cut_back(partition, at, log);
                outside.logs[partition].cut(at, new);
                self.hosts.iter_mut().for_each(|host| host.leader_restarted(partition));
            }
            Step::LoseRegistry(span) => outside.registry_back = outside.now + span,
            Step::Outage(span) => outside.outage_until = outside.now + span,
            Step::LimitMetadata(bytes) => outside.max_metadata_bytes = bytes,
            Step::Grow => outside.source_partitions += 1,
            Step::KeepState => outside.keep_state(),
            Step::CommitOrphan(index) => _ = outside.commit_transaction(index),
            Step::CommitOrphanWrite(index) => outside.commit_write(index),
            Step::LoseDatabase(span, false) => outside.database.down_until = outside.now + span,
            Step::LoseDatabase(span, true) => outside.database.broken_until = outside.now + span,
            Step::RaiseFence(at) if outside.database.can_raise(at as i32) => {
                _ = outside.database.raise(at as i32, outside.now)
            }
            Step::RaiseFence(_) => {}
            Step::Host(index, act) => self.hosts[index].act(act, outside),
        }
        outside.group.settle();
    }

    /// Whether every record is finished and committed, and every host holds nothing.
    pub fn is_drained(&self) -> bool {
        let Outside { logs, judge, changelogs, .. } = &self.outside;
        logs.iter().all(Log::is_committed)
            && self.hosts.iter().all(Host::is_empty)
            && judge.all_finished(logs)
            && self.outside.database.is_tidy()
            && changelogs
                .iter()
                .flat_map(Changelog::cells)
                .all(|cell| cell.wake_ms(judge.ttl()).is_none())
    }
}
