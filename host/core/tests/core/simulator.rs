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

use crate::world::{Act, Item, Log, SESSION, START, Script, Step, World};

const STEPS_TO_DRAIN: usize = 400_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    steps: u64,
    faults: u64,
    records: u64,
    repeats: u64,
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn settings(rng: &mut Rng, gentle: bool) -> Settings {
    let dead_letter = OnFailure::DeadLetter { topic: "dead".to_owned() };
    Settings {
        group: "group".to_owned(),
        handler: HandlerDigest::default(),
        batch: (rng.u8(..4) == 0).then(|| Batch {
            max_records: pick(rng, &[2, 5, 100]),
            max_bytes: pick(rng, &[300, 1 << 20]),
            linger: millis(pick(rng, &[1, 300])),
        }),
        ordering: pick(
            rng,
            &[Ordering::Key, Ordering::Key, Ordering::Key, Ordering::Partition, Ordering::None],
        ),
        concurrency: pick(rng, &[1, 2, 5, 32]),
        workers: 2,
        buffer_bytes: pick(rng, &[2_000, 8_000, 30_000, 1 << 20]),
        max_attempts: pick(rng, &[0, 2, 5]),
        backoff: Backoff { initial: millis(20), max: millis(pick(rng, &[50, 1500])) },
        on_failure: pick(
            rng,
            &[dead_letter.clone(), dead_letter, OnFailure::Block, OnFailure::Skip],
        ),
        commit_interval: millis(pick(rng, &[10, 200, 60_000])),
        drain_timeout: millis(if gentle { 60_000 } else { pick(rng, &[20, 300, 3000]) }),
        // Without `per_commit` this is a ZooKeeper group.
        lease: Lease {
            per_commit: (rng.u8(..3) > 0).then_some(SESSION - millis(1000)),
            refresh: SESSION / 6,
        },
        flow: Flow::default(),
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
            .filter(|_| settings.ordering == Ordering::Key)
            .map(|mut rng| millis(pick(&mut rng, &[1, 400]))),
        retry_tiers: maybe().map(tier).into_iter().collect(),
        breaker: maybe().map(|_| BreakerSettings {
            min_keys: 3,
            failure_share: 0.8,
            probe_interval: millis(100),
            ramp: millis(500),
            patience: millis(3_600_000),
        }),
        min_concurrency: maybe().map(|_| 1),
        redrive_topic: None,
    };
    // The judge sees a dead letter, but could not tell whether the breaker had excused a skip.
    if settings.flow.breaker.is_some() && settings.on_failure == OnFailure::Skip {
        settings.max_attempts = 0;
    }
}

fn log(rng: &mut Rng, settings: &Settings, partition: usize) -> Log {
    let private = settings.flow.private_topics().nth(partition.wrapping_sub(1));
    let topic = ["retry", "shaping"]
        .into_iter()
        .find(|name| private.is_some_and(|topic| topic == name))
        .unwrap_or("in");
    let (keys, holes, slow, trouble) =
        (pick(rng, &[1, 3, 12]), rng.bool(), pick(rng, &[0, 10, 100]), pick(rng, &[0, 5, 30]));
    // A rejected record would block for ever, and so never drain.
    let may_reject = settings.on_failure != OnFailure::Block;
    let outputs = rng.u8(..3);
    let (count, mut next) = (pick(rng, &[0, 5, 20, 40, 60]), 0);
    let item = |_| {
        let offset = next + if holes { pick(rng, &[0, 0, 0, 1, 5, 50_000]) } else { 0 };
        next = offset + 1;
        let key = [rng.u8(..keys)];
        let value = vec![0; pick(rng, &[0, 10, 10, 10, 200, 200, 5000])];
        let script = Script {
            takes: millis(if rng.u8(..100) < slow { pick(rng, &[1, 10, 10, 80, 700]) } else { 0 }),
            failures: if rng.u8(..100) < trouble { rng.u32(1..4) } else { 0 },
            rejects: may_reject && rng.u8(..200) < trouble,
            outputs: rng.u8(..=outputs),
            bad_output: may_reject && rng.u8(..250) < trouble,
        };
        let mut record =
            Record::new(offset, None, (rng.u8(..10) > 0).then_some(&key), Some(&value), &[]);
        if topic == "retry" {
            let here =
                record.identity(&Topic { name: "in".into(), id: TopicId(1, 2) }, partition as i32);
            let due_ms = Some(START.0 / 1000 + rng.u64(..3000));
            record.origin = Some(Origin { failed_attempts: 1, due_ms, ..here }.into());
        }
        Item { record, script }
    };
    let items = (0..count).map(item).collect();
    Log { topic, items, end: next + rng.i64(0..2), committed: None }
}

fn fault(rng: &mut Rng, kind: u8, world: &World) -> Step {
    let (host, partition) = (rng.usize(..world.hosts.len()), rng.usize(..world.outside.logs.len()));
    let span = millis(pick(rng, &[100, 3000, 5500, 7000, 13_000]));
    let act = match kind {
        0 => return Step::Move(partition, host),
        1 => Act::FailFetch(partition),
        2 => Act::Crowd(rng.usize(..4)),
        3 => Act::Reload(rng.bool()),
        4 => Act::Freeze(span),
        5 => Act::Cut(span),
        6 => Act::Lose(partition),
        7 => Act::FailCommit(rng.bool()),
        8 => Act::FailSend(rng.bool()),
        9 => Act::FailAllSends,
        10 => Act::Crash,
        _ => return Step::Tick(span / 4),
    };
    Step::Host(host, act)
}

fn simulate(seed: u64, verbose: bool) -> Result<Tally, String> {
    let rng = &mut Rng::with_seed(seed);
    // A gentle run has only the faults that must cost no repeat.
    let gentle = rng.u8(..4) == 0;
    let mut settings = settings(rng, gentle);
    if rng.bool() {
        add_flow(rng, &mut settings);
    }
    let logs: Vec<Log> =
        (0..rng.usize(1..5)).map(|partition| log(rng, &settings, partition)).collect();
    let mut tally =
        Tally { records: logs.iter().map(|log| log.items.len() as u64).sum(), ..Tally::default() };
    let max_metadata_bytes = if gentle { 4096 } else { pick(rng, &[4096, 4096, 4096, 70]) };
    let mut world = World::new(&settings, rng.usize(2..4), logs, max_metadata_bytes);
    world.outside.judge.forbid_repeats = gentle;
    let kinds: Vec<u8> =
        (0..if gentle { 4 } else { 12 }).filter(|&kind| kind == 0 || rng.bool()).collect();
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
            fault(rng, kind, &world)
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
        "{} seeds, {} steps, {} faults, {} records, {} repeats",
        tallies.len(),
        sum(|t| t.steps),
        sum(|t| t.faults),
        sum(|t| t.records),
        sum(|t| t.repeats)
    );
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..20 {
        assert_eq!(simulate(seed, false), simulate(seed, false));
    }
}
