//! The figures in `docs/performance.md`. Each is a ratio within one run, and none is asserted.

mod edit_loop;
mod fleet;
mod memory;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use penstock_tests::*;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

#[derive(Parser)]
struct Options {
    /// What to measure [default: all]
    what: Vec<Measure>,
    /// Records for `drain`
    #[arg(long, default_value_t = 1_000_000)]
    records: usize,
    /// Runs, of which the median is given
    #[arg(long, default_value_t = 5)]
    runs: usize,
    /// Another `penstock` binary, which gets the edit loop and the memory workloads too
    #[arg(long)]
    baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    /// The orders example on a backlog, beside a bare poll loop
    Drain,
    /// 200 keys that each wait 100 ms, on one partition
    Keys,
    /// The longest pause on kept partitions while revoked ones drain for 3 s
    Pause,
    /// The longest pause during a deploy of a compiled handler, and memory over 50 of them
    Deploy,
    /// A deploy to three hosts under load, from the last compile to the last switch
    Fleet,
    /// From a fresh host's start to its first record in Python, with and without precompiled code
    FreshStart,
    /// From a save to its verdicts under `dev --watch`, in each language
    EditLoop,
    /// Peak memory while calls of 500 ms each return 4 MB that cannot be written
    MemoryOutputs,
    /// Peak memory on a backlog of 100 KB records that zstd packs very well
    MemoryPacked,
    /// Peak memory and descriptors while calls hold many HTTP requests open
    MemoryHttp,
}

fn main() {
    let options = Options::parse();
    let wanted = |measure| options.what.is_empty() || options.what.contains(&measure);
    if wanted(Measure::Drain) {
        let [host, bare] =
            medians(options.runs, "drain, records a second", ["example", "bare loop"], || {
                drain(options.records)
            });
        println!("  ratio {:.2}", host / bare);
    }
    if wanted(Measure::Keys) {
        let [rate] = medians(options.runs, "keys, records a second", ["host"], || [keys()]);
        println!("  {:.1}% of the ideal 2000", rate / 20.0);
    }
    for protocol in Protocol::ALL.into_iter().filter(|_| wanted(Measure::Pause)) {
        let title = format!("pause under {}, ms", protocol.name());
        let [with, without, _] =
            medians(options.runs, &title, ["rebalance", "control", "drain"], || pause(protocol));
        println!("  difference {:.0} ms", with - without);
    }
    if wanted(Measure::Deploy) {
        let [with, without] =
            medians(options.runs, "pause in a deploy, ms", ["deploy", "control"], deploy_pause);
        println!("  difference {:.0} ms", with - without);
        medians(1, "RSS in MiB after so many deploys", ["10", "30", "50", "100"], deploy_memory);
    }
    if wanted(Measure::Fleet) {
        let names = ["last compile to last switch", "the whole command"];
        medians(options.runs, "a fleet's deploy, ms", names, fleet::deploy);
    }
    if wanted(Measure::FreshStart) {
        fleet::report_fresh_starts(options.runs);
    }
    if wanted(Measure::EditLoop) {
        edit_loop::report(options.runs, options.baseline.as_deref());
    }
    for (measure, workload) in [
        (Measure::MemoryOutputs, memory::Workload::Outputs),
        (Measure::MemoryPacked, memory::Workload::Packed),
        (Measure::MemoryHttp, memory::Workload::Http),
    ] {
        if wanted(measure) {
            memory::report(workload, options.baseline.as_deref());
        }
    }
}

fn medians<const N: usize>(
    runs: usize,
    title: &str,
    names: [&str; N],
    run: impl Fn() -> [f64; N],
) -> [f64; N] {
    let results: Vec<[f64; N]> = (0..runs).map(|_| run()).collect();
    println!("{title}");
    std::array::from_fn(|index| {
        let mut values: Vec<f64> = results.iter().map(|result| result[index]).collect();
        values.sort_by(f64::total_cmp);
        println!(
            "  {}: {:.0} ({:.0} to {:.0})",
            names[index],
            values[runs / 2],
            values[0],
            values[runs - 1]
        );
        values[runs / 2]
    })
}

/// The host is timed from its start to its last commit, and the loop to its last record.
fn drain(records: usize) -> [f64; 2] {
    let s = Scenario::new(Protocol::Consumer);
    s.input(8);
    s.produce((0..records).map(orders::sample));
    let bare = bare_loop(&s, records);
    let (setup, checker) = orders::route(&s);
    // The first start fills the compile cache.
    setup.clone().set("topics", "nothing").ready().stop();
    let start = Instant::now();
    let host = setup.start();
    checker.await_commits();
    let took = start.elapsed();
    eprintln!("peak RSS {} MiB", host.usage("VmHWM:") >> 10);
    assert_eq!(checker.exactly_once().records, records);
    [took, bare].map(|took| records as f64 / took.as_secs_f64())
}

fn bare_loop(s: &Scenario, records: usize) -> Duration {
    let start = Instant::now();
    let mut config = s.kafka.config();
    config
        .set("group.id", "bare")
        .set("enable.auto.commit", "false")
        .set("fetch.queue.backoff.ms", "2");
    let consumer: BaseConsumer = config.create().expect("a client");
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(&s.topic, 0, 7);
    partitions.set_all_offsets(Offset::Offset(0)).expect("an offset");
    consumer.assign(&partitions).expect("an assignment");
    for _ in 0..records {
        consumer.poll(PATIENCE).expect("a record in time").expect("a record");
    }
    start.elapsed()
}

/// From the first call's start to the last one's end, as the handler saw them.
fn keys() -> f64 {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(10_000, 200, "sleep=100");
    let _host = s.host("a").set("concurrency", 200).start();
    let calls = s.checker().exactly_once().audits;
    let first = calls.iter().map(|call| call.started_us).min().expect("a call");
    let last = calls.iter().map(|call| call.ended_us).max().expect("a call");
    calls.len() as f64 * 1e6 / (last - first) as f64
}

/// The same five seconds with a rebalance and without, and how long the drain took.
fn pause(protocol: Protocol) -> [f64; 3] {
    const WINDOW_MS: u64 = 5000;
    let s = Scenario::new(protocol);
    s.input(6);
    let (mut a, b) = (s.host("a").set("drain_timeout", "3s").ready(), s.host("b"));
    // Compiling B's handler inside the window would be load, not a pause.
    b.clone().set("topics", "nothing").ready().stop();
    let traffic = s.traffic(1200, |_| String::new());
    a.await_number("totals/acks", 1200);
    let control = now_ms();
    sleep_ms(WINDOW_MS);

    let rebalance = now_ms();
    s.put_everywhere("slow", "a:hang");
    let b = b.start();
    let (_, kept) = a.await_drain();
    let draining = now_ms();
    wait_until("the release", || a.number("totals/releases/cut") == 3);
    let drain = now_ms() - draining;
    b.await_share(3);
    let end = now_ms().max(rebalance + WINDOW_MS);
    sleep_ms(end + 200 - now_ms());
    drop(traffic);
    // B finishes what still hangs on the kept partitions.
    a.stop();

    let calls = s.checker().exactly_once().audits;
    let longest = |from, to| longest_pause(&calls, &kept, from..to);
    [longest(rebalance, end), longest(control, rebalance), drain as f64]
}

/// Two seconds with a deploy, and two without.
fn deploy_pause() -> [f64; 2] {
    let s = Scenario::new(Protocol::Consumer);
    s.input(6);
    let a = s.host("a").ready();
    let deploy = format!("deploy {}", version_of("probe", 1, s.dir.path()).display());
    a.command(&deploy).succeeds();
    a.command("rollback").succeeds();
    let traffic = s.traffic(1200, |_| String::new());
    a.await_number("totals/acks", 2400);
    let start = now_ms();
    sleep_ms(2500);
    a.command(&deploy).succeeds();
    sleep_ms(2000);
    drop(traffic);
    let calls = s.checker().exactly_once().audits;
    [start + 2000, start].map(|from| longest_pause(&calls, &a.owned(), from..from + 2000))
}

fn deploy_memory() -> [f64; 4] {
    let s = Scenario::new(Protocol::Consumer);
    s.input(6);
    let a = s.host("a").ready();
    let _traffic = s.traffic(600, |_| "sleep=20".to_owned());
    [0..10, 10..30, 30..50, 50..100].map(|rounds| {
        for round in rounds {
            let deploy = format!("deploy {}", version_of("probe", round, s.dir.path()).display());
            a.command(if round % 3 == 2 { "rollback" } else { &deploy }).succeeds();
        }
        sleep_ms(2000);
        a.usage("VmRSS:") as f64 / 1024.0
    })
}

/// The longest time in which one of these partitions started no call, in milliseconds like the window.
fn longest_pause(calls: &[script::Audit], partitions: &[i32], window: std::ops::Range<u64>) -> f64 {
    let window = window.start * 1000..window.end * 1000;
    let on = |&partition: &i32| {
        let starts =
            calls.iter().filter(|call| call.partition == partition).map(|call| call.started_us);
        let mut starts: Vec<u64> =
            starts.filter(|at| window.contains(at)).chain([window.start, window.end]).collect();
        starts.sort_unstable();
        starts.windows(2).map(|pair| pair[1] - pair[0]).max()
    };
    partitions.iter().filter_map(on).max().expect("a partition") as f64 / 1000.0
}
