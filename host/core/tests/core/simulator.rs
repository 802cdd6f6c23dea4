//! A seed picks a workload and a mix of faults. Safety is checked at every step; then the faults
//! end, and everything has to drain.
//!
//! `SEEDS=17` replays one seed and prints its steps, and `SEEDS=0..200000` runs a range.

use std::panic::catch_unwind;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use penstock_core::*;

use crate::world::{Act, Break, Item, Judge, Log, Mishap, SESSION, START, Script, Step, World};

const STEPS_TO_DRAIN: usize = 400_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    steps: u64,
    faults: u64,
    records: u64,
    repeats: u64,
    /// Seeds whose records and outputs add up to more than a host may hold.
    tight: u64,
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn settings(rng: &mut Rng, gentle: bool) -> Settings {
    let dead_letter = OnFailure::DeadLetter { topic: "dead".to_owned() };
    Settings {
        options: Options {
            ordering: pick(
                rng,
                &[Ordering::Key, Ordering::Key, Ordering::Key, Ordering::Partition, Ordering::None],
            ),
            max_attempts: pick(rng, &[0, 2, 5]),
            commit_interval: millis(pick(rng, &[10, 200, 60_000])),
            drain_timeout: millis(if gentle { 60_000 } else { pick(rng, &[20, 300, 3000]) }),
            subscription_timeout: rng.bool().then_some(millis(300)),
            ..Options::default()
        },
        group: "group".to_owned(),
        handler: HandlerDigest::default(),
        batch: (rng.u8(..4) == 0).then(|| Batch {
            max_records: pick(rng, &[2, 5, 100]),
            max_bytes: pick(rng, &[300, 1 << 20]),
            linger: millis(pick(rng, &[1, 300])),
        }),
        concurrency: pick(rng, &[1, 2, 5, 32]),
        workers: 2,
        // Chosen once the logs are known.
        buffer_bytes: 0,
        backoff: pick(
            rng,
            &[(20, 50), (20, 1500), (20, 1500), (3000, 5000)]
                .map(|(initial, max)| Backoff { initial: millis(initial), max: millis(max) }),
        ),
        on_failure: pick(
            rng,
            &[dead_letter.clone(), dead_letter, OnFailure::Block, OnFailure::Skip],
        ),
        dead_letter_topic: Some("dead".to_owned()),
        // Without `per_commit` this is a ZooKeeper group.
        lease: LeaseTerms {
            per_commit: (rng.u8(..3) > 0).then_some(SESSION - millis(1000)),
            refresh: SESSION / 6,
            max_without_brokers: rng.bool().then_some(SESSION / 2),
            ..LeaseTerms::default()
        },
        flow: Flow::default(),
        state: None,
        writers: 0,
    }
}

/// Each policy with a chance of one in three, where the configuration would allow it.
fn add_flow(rng: &mut Rng, settings: &mut Settings) {
    let mut maybe = || (rng.u8(..3) == 0).then(|| rng.fork());
    let shaping = Shaping { topic: "shaping".to_owned(), rate: 40.0 };
    let fates = [OnFailure::Skip, OnFailure::DeadLetter { topic: "dead".to_owned() }];
    let tier =
        |mut rng: Rng| Tier { topic: "retry".to_owned(), delay: millis(pick(&mut rng, &[10, 40])) };
    settings.flow = Flow {
        rate_limit: maybe().map(|mut rng| pick(&mut rng, &[20.0, 500.0])),
        partition_rate_limit: maybe().map(|mut rng| pick(&mut rng, &[10.0, 200.0])),
        quota: maybe().map(|mut rng| Quota {
            rate: 20.0,
            burst: rng.u32(1..4),
            shaping: rng.bool().then_some(shaping),
        }),
        blocklist: maybe().map(|mut rng| Blocklist {
            keys: std::collections::BTreeSet::from([vec![1]]).into(),
            fate: pick(&mut rng, &fates),
        }),
        compaction: maybe()
            .filter(|_| settings.options.ordering == Ordering::Key)
            .map(|mut rng| millis(pick(&mut rng, &[1, 400]))),
        retry_tiers: maybe().map(tier).into_iter().collect(),
        breaker: maybe().map(|mut rng| BreakerSettings {
            min_keys: 3,
            failure_share: 0.8,
            probe_interval: millis(100),
            ramp: millis(500),
            patience: millis(pick(&mut rng, &[1000, 20_000])),
        }),
        min_concurrency: maybe().map(|_| 1),
        redrive_topic: None,
    };
}

/// Without the policies that the configuration refuses beside it.
fn add_state(rng: &mut Rng, settings: &mut Settings) {
    let flow = &mut settings.flow;
    (flow.retry_tiers, flow.compaction) = Default::default();
    flow.quota.take_if(|quota| quota.shaping.is_some());
    let mut state =
        StateOptions { ttl: rng.bool().then_some(millis(2000)), ..StateOptions::default() };
    state.cache.0 = pick(rng, &[200, 1 << 20]);
    settings.state = Some(state);
}

/// Likewise.
fn add_database(rng: &mut Rng, settings: &mut Settings) {
    settings.writers = pick(rng, &[1, 3]);
    if !settings.is_exactly_once() {
        settings.flow.retry_tiers.clear();
        settings.flow.quota.take_if(|quota| quota.shaping.is_some());
    }
}

/// As a redrive to the source has it. All of a partition's are copies of one letter, whose own record is
/// none of those that are still to be handled.
fn redriven(record: &Record, partition: usize, group: &str) -> Record {
    let origin = Origin {
        offset: 1_000_000,
        ..record.identity(&Topic { name: "in".into(), id: TopicId(1, 2) }, partition as i32)
    };
    let (failure, message, handler) = Default::default();
    let letter = DeadLetter {
        record: record.clone(),
        origin,
        group: group.to_owned(),
        failed_attempts: 1,
        failure,
        message,
        handler,
    };
    let mut copy = Output::default();
    letter.mark(&mut copy);
    let Header { name, value } = &copy.headers[0];
    record.with_parts(record.key(), record.value(), &[(name, value.as_deref())])
}

fn log(rng: &mut Rng, settings: &Settings, partition: usize, gentle: bool) -> Log {
    let private = settings.flow.private_topics().nth(partition.wrapping_sub(1));
    let topic = ["retry", "shaping"]
        .into_iter()
        .find(|name| private.is_some_and(|topic| topic == name))
        .unwrap_or("in");
    let (keys, holes, slow, trouble) =
        (pick(rng, &[1, 3, 12]), rng.bool(), pick(rng, &[0, 10, 100]), pick(rng, &[0, 5, 30]));
    // What runs ahead of a blocked output repeats after a hand-over.
    let may_be_refused =
        !gentle || (settings.on_failure != OnFailure::Block && !settings.keeps_receipts());
    let (outputs, large) = (rng.u8(..3), pick(rng, &[0, 50, 100]));
    let (count, mut next) =
        (if partition == 0 { pick(rng, &[40, 60]) } else { pick(rng, &[0, 5, 20, 40]) }, 0);
    let item = |_| {
        let offset = next + if holes { pick(rng, &[0, 0, 0, 1, 5, 50_000]) } else { 0 };
        next = offset + 1;
        let key = [rng.u8(..keys)];
        let value = vec![0; if rng.u8(..100) < large { 5000 } else { pick(rng, &[0, 10, 200]) }];
        let most_failures = if settings.options.max_attempts == 0 { 3 } else { u32::MAX };
        let script = Script {
            takes: millis(if rng.u8(..100) < slow { pick(rng, &[1, 10, 10, 80, 700]) } else { 0 }),
            failures: if rng.u8(..100) < trouble {
                pick(rng, &[1, 1, 2, 2, 3, most_failures])
            } else {
                0
            },
            rejects: rng.u8(..200) < trouble,
            outputs: rng.u8(..=outputs),
            output_bytes: if rng.u8(..200) < large { 4000 } else { 0 },
            bad_output: may_be_refused && rng.u8(..250) < trouble,
            misdirected: !gentle && rng.u16(..1000) < u16::from(trouble),
            sql_trouble: match settings.keeps_receipts() && rng.u8(..200) < trouble {
                true => pick(rng, &["refused", "deferred", "slow"]),
                false => "",
            },
        };
        let mut record =
            Record::new(offset, Some(0), (rng.u8(..10) > 0).then_some(&key), Some(&value), &[]);
        if topic == "retry" {
            let here =
                record.identity(&Topic { name: "in".into(), id: TopicId(1, 2) }, partition as i32);
            let due_ms = Some(START.0 / 1000 + rng.u64(..3000));
            record.origin = Some(Origin { failed_attempts: 1, due_ms, ..here }.into());
        } else if topic == "in" && settings.keeps_receipts() && offset % 11 == 7 {
            record = redriven(&record, partition, &settings.group);
        }
        Item { record, script }
    };
    let items = (0..count).map(item).collect();
    Log { keeps_epoch: rng.u8(..4) == 0, ..Log::new(topic, items, next + rng.i64(0..2)) }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Move,
    FailFetch,
    Crowd,
    Reload,
    Pause,
    Outage,
    FailLookUp,
    Rejoin,
    FailWrite,
    // The faults from here on may cost a repeat.
    Freeze,
    Cut,
    Lose,
    FailCommit,
    FailSend,
    Crash,
    Stop,
    Delay,
    Deploy,
    Canary,
    Remedy,
    Panic,
    CutBack,
    LimitMetadata,
    Wipe,
    Grow,
    LoseRegistry,
    LoseDatabase,
    RaiseFence,
}

const GENTLE_FAULTS: [Fault; 7] = {
    use Fault::*;
    [FailFetch, Crowd, Reload, Pause, Outage, FailLookUp, Rejoin]
};
const ROUGH_FAULTS: [Fault; 16] = {
    use Fault::*;
    [
        Freeze,
        Cut,
        Lose,
        FailCommit,
        FailSend,
        Crash,
        Stop,
        Delay,
        Deploy,
        Canary,
        Remedy,
        Panic,
        CutBack,
        Wipe,
        Grow,
        LoseRegistry,
    ]
};

/// A transaction's commit cannot do without metadata.
fn metadata_limit(rng: &mut Rng, settings: &Settings) -> usize {
    pick(rng, &[if settings.is_exactly_once() { 170 } else { 70 }, 200, 4096])
}

fn fault(rng: &mut Rng, kind: Fault, settings: &Settings, world: &World) -> Step {
    let (host, partition) = (rng.usize(..world.hosts.len()), rng.usize(..world.outside.logs.len()));
    let owner = world.outside.group.owner[partition].unwrap_or(host);
    let span = millis(pick(rng, &[100, 3000, 5500, 7000, 13_000]));
    let (coin, place) = (rng.bool(), rng.usize(..60));
    let act = match kind {
        Fault::Move => return Step::Move(partition, host),
        Fault::Outage => return Step::Outage(span / 4),
        Fault::LoseRegistry => return Step::LoseRegistry(span),
        Fault::LoseDatabase => return Step::LoseDatabase(span, coin),
        Fault::RaiseFence => return Step::RaiseFence(partition),
        Fault::FailWrite => Act::FailWrite(
            place % 2,
            pick(rng, &[Mishap::Disconnect(coin), Mishap::Disconnect(true), Mishap::Deadlock]),
        ),
        Fault::Delay => return Step::Tick(span / 4),
        // A cell cannot be cut back along with the records that made it.
        Fault::CutBack if settings.state.is_none() && world.outside.logs[partition].cuts < 8 => {
            return Step::CutBack(
                partition,
                pick(rng, &[0, 3, 50, 100]),
                pick(rng, &[0, 1, 10, 40]),
            );
        }
        Fault::LimitMetadata => return Step::LimitMetadata(metadata_limit(rng, settings)),
        Fault::FailFetch | Fault::CutBack => Act::FailFetch(partition),
        Fault::Crowd if world.outside.shares_instances => Act::Break(place % 3, Break::NoMemory),
        Fault::Panic if world.outside.shares_instances => {
            Act::Break(place % 3, pick(rng, &[Break::Trap, Break::StrayTrap, Break::OutOfMemory]))
        }
        Fault::Crowd => Act::Crowd(rng.usize(..4)),
        Fault::Reload => Act::Reload(coin),
        Fault::Pause => Act::Pause(rng.u8(..3) == 0),
        Fault::Freeze => Act::Freeze(span),
        Fault::Cut => Act::Cut(span),
        Fault::Lose => Act::Lose(partition),
        Fault::FailCommit => Act::FailCommit(coin),
        Fault::FailSend => pick(
            rng,
            &[
                Act::FailSend(coin),
                Act::FailSend(coin),
                Act::LoseAnswer,
                Act::Stall,
                Act::FailAllSends,
            ],
        ),
        Fault::FailLookUp if coin && settings.state.is_some() => Act::FindEnd(false),
        Fault::FailLookUp => Act::LookUp(false),
        Fault::Wipe => Act::Wipe,
        Fault::Grow if world.outside.is_outgrown() => return Step::KeepState,
        Fault::Grow => return Step::Grow,
        Fault::Rejoin => Act::Rejoin,
        Fault::Crash => Act::Crash,
        Fault::Stop => Act::Stop(span / 10),
        Fault::Deploy => Act::Deploy,
        Fault::Canary => Act::Canary(coin),
        Fault::Remedy => Act::Remedy(rng.u8(..3), partition, (rng.u8(..4) > 0).then_some(place)),
        Fault::Panic => Act::Panic(rng.usize(..4)),
    };
    Step::Host(if rng.bool() { host } else { owner }, act)
}

/// What an operator does once the faults have ended, and that nothing drains without: resuming,
/// shipping the fix for a wrong topic, keeping state, and giving up on blocked records.
fn tidy_up(rng: &mut Rng, world: &World) -> Option<Step> {
    if world.outside.is_outgrown() {
        return Some(Step::KeepState);
    }
    let partition = rng.usize(..world.outside.logs.len());
    let owner = world.outside.group.owner[partition]?;
    let (host, log) = (&world.hosts[owner], &world.outside.logs[partition]);
    // A host can be stuck on a record that the log has since lost.
    let needs_fix = log.cuts > 0 || log.items.iter().any(|item| item.script.misdirected);
    let act = if host.paused {
        Act::Pause(false)
    } else if host.handler.version == 0 && needs_fix {
        Act::Deploy
    } else {
        Act::Remedy(rng.u8(1..3), partition, None)
    };
    Some(Step::Host(owner, act))
}

fn simulate(seed: u64, verbose: bool) -> Result<Tally, String> {
    let rng = &mut Rng::with_seed(seed);
    // A gentle run has only the faults that must cost no repeat.
    let gentle = rng.u8(..4) == 0;
    let mut settings = settings(rng, gentle);
    if settings.lease.per_commit.is_some() && rng.bool() {
        settings.options.delivery = Delivery::ExactlyOnce;
    }
    if rng.bool() {
        add_flow(rng, &mut settings);
    }
    if settings.is_exactly_once() && settings.options.ordering != Ordering::None && rng.bool() {
        add_state(rng, &mut settings);
    }
    if seed.is_multiple_of(3) {
        add_database(rng, &mut settings);
    }
    let logs: Vec<Log> =
        (0..rng.usize(1..5)).map(|partition| log(rng, &settings, partition, gentle)).collect();
    let items = || logs.iter().flat_map(|log| log.items.iter());
    let volume: usize = items()
        .map(|item| item.record.size() + 240 + item.outcome(0, u32::MAX).output_cost())
        .sum();
    // With all in memory at once, a host would pass its bound.
    let spare = volume.saturating_sub(Judge::memory_exceptions(&settings, &logs));
    settings.buffer_bytes = (spare / pick(rng, &[3, 3, 6, 30])).max(1000);
    let mut tally = Tally { records: items().count() as u64, ..Tally::default() };
    let possible = GENTLE_FAULTS.iter().chain(ROUGH_FAULTS.iter().filter(|_| !gentle));
    let mut kinds: Vec<Fault> =
        possible.copied().filter(|_| rng.bool()).chain([Fault::Move]).collect();
    if settings.keeps_receipts() {
        let possible = [Fault::FailWrite, Fault::FailWrite, Fault::LoseDatabase, Fault::RaiseFence];
        kinds.extend(possible.into_iter().take(if gentle { 2 } else { 4 }).filter(|_| rng.bool()));
    }
    // Metadata that cannot hold the log's history cannot tell the next owner of a cut.
    let is_limited = !gentle && !kinds.contains(&Fault::CutBack) && rng.bool();
    kinds.extend(is_limited.then_some(Fault::LimitMetadata));
    let max_metadata_bytes = if is_limited { metadata_limit(rng, &settings) } else { 4096 };
    let mut world = World::new(&settings, rng.usize(2..4), logs, max_metadata_bytes);
    world.outside.judge.forbid_repeats = gentle;
    world.outside.max_commit_entries = pick(rng, &[1, 2, usize::MAX, usize::MAX]);
    world.outside.has_operator = kinds.contains(&Fault::Remedy);
    world.outside.shares_instances = settings.batch.is_none() && seed % 2 == 1;
    world.outside.verbose = verbose;
    tally.tight = u64::from(volume > world.outside.judge.memory_bound);
    let (stormy_steps, faults_in_1000) = (rng.usize(100..1500), pick(rng, &[5, 20, 80]));
    if verbose {
        println!("{settings:?}, gentle: {gentle}, metadata: {max_metadata_bytes}");
        world.outside.logs.iter().for_each(|log| println!("{:?}", log.items));
    }

    for count in 0..stormy_steps + STEPS_TO_DRAIN {
        let stormy = count < stormy_steps;
        if !stormy && world.is_drained() {
            return Ok(Tally { repeats: world.outside.judge.repeats as u64, ..tally });
        }
        let mut steps = world.ordinary_steps(pick(rng, &[1, 4, 30]));
        let down =
            |host: &usize| world.hosts[*host].crashed && world.outside.group.members[*host].evicted;
        steps
            .extend((0..world.hosts.len()).filter(down).map(|host| Step::Host(host, Act::Restart)));
        let step = if stormy && rng.u32(..1000) < faults_in_1000 {
            tally.faults += 1;
            let kind = pick(rng, &kinds);
            fault(rng, kind, &settings, &world)
        } else if let Some(step) =
            (!stormy && rng.u8(..30) == 0).then(|| tidy_up(rng, &world)).flatten()
        {
            step
        } else if steps.is_empty() {
            Step::Tick(millis(rng.u64(1..200)))
        } else if rng.u8(..10) == 0 {
            Step::Tick(millis(rng.u64(1..5)))
        } else {
            pick(rng, &steps)
        };
        if verbose {
            println!("{:?} {step:?}", world.outside.now);
        }
        world.take(step);
        tally.steps += 1;
        if let Some(violation) = world.outside.judge.violation.take() {
            return Err(violation);
        }
    }
    if verbose {
        world.hosts.iter().for_each(|host| println!("{:?}", host.core));
    }
    Err("recovery: the faults ended, and it never drained".to_owned())
}

#[test]
fn every_seed_keeps_the_promises_and_drains() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..2000".to_owned());
    let number =
        |text: &str| text.parse::<u64>().expect("SEEDS is a number or a range such as 0..2000");
    let (first, end) = seeds
        .split_once("..")
        .map_or_else(|| (number(&seeds), number(&seeds) + 1), |(a, b)| (number(a), number(b)));
    let next = AtomicU64::new(first);
    let work = || {
        let seeds =
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < end);
        let run = |seed| {
            let result = catch_unwind(|| simulate(seed, end - first == 1))
                .unwrap_or_else(|_| Err("a panic".to_owned()));
            result
                .inspect_err(|_| next.store(end, Relaxed))
                .map_err(|why| format!("{why}\nreplay it: make simulate SEEDS={seed}"))
        };
        seeds.map(run).collect::<Result<Vec<Tally>, String>>()
    };
    let tallies: Vec<Tally> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..std::thread::available_parallelism().map_or(1, usize::from))
            .map(|_| scope.spawn(work))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap().unwrap_or_else(|why| panic!("{why}")))
            .collect()
    });
    let sum = |field: fn(&Tally) -> u64| tallies.iter().map(field).sum::<u64>();
    assert_eq!(tallies.len() as u64, end - first);
    println!(
        "{} seeds, {} steps, {} faults, {} records, {} repeats; {} seeds could pass the memory bound",
        tallies.len(),
        sum(|t| t.steps),
        sum(|t| t.faults),
        sum(|t| t.records),
        sum(|t| t.repeats),
        sum(|t| t.tight)
    );
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(simulate(seed, false), simulate(seed, false));
    }
}
