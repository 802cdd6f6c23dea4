//! Three hosts and three brokers under seeded faults, judged by the checker.

mod bank;
mod faults;
mod ledger;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use penstock_tests::checker::Id;
use penstock_tests::*;

use self::faults::{FAULTS, Fault, Run};

const RECORDS_A_SECOND: u32 = 300;

#[derive(Parser)]
struct Options {
    /// How long faults go on for each protocol. However short the run, each kind comes once in it
    #[arg(long, default_value_t = 120)]
    seconds: u64,
    /// Picks the faults [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Only this protocol
    #[arg(long)]
    protocol: Option<String>,
    /// Run the bank, which has state and timers. A short run meets only some of its faults
    #[arg(long)]
    bank: bool,
    /// Run the ledger in PostgreSQL, for each protocol under each delivery that it allows
    #[arg(long, conflicts_with = "bank")]
    ledger: bool,
    /// Have the database keep no receipts. The run should then fail
    #[arg(long, requires = "ledger")]
    unguarded: bool,
    /// How the bank's payments are forwarded. With at-least-once, the run should fail
    #[arg(long, default_value = "exactly-once", requires = "bank")]
    delivery: String,
}

/// Most records are quick. Some are slow, some need retries, and a few are rejected.
fn script(index: u32) -> String {
    match index % 199 {
        0 => "reject".to_owned(),
        1..4 => "retry=2".to_owned(),
        4..40 => format!("sleep={}", index % 100),
        _ => String::new(),
    }
}

/// Returns whether every promise held. The fault that is `put_off` is not in the first deck.
fn chaos(protocol: Protocol, seed: u64, length: Duration, put_off: Option<Fault>) -> bool {
    let mut run = Run::of_the_probe(protocol, seed);
    await_shares(run.hosts.iter().map(|(_, host)| host), 4);
    let traffic = run.scenario.lossy_traffic(RECORDS_A_SECOND, script);
    let (start, mut injected) = (Instant::now(), BTreeMap::from(FAULTS.map(|fault| (fault, 0u32))));
    // Dealt like cards, so that even a short run meets every kind.
    let mut deck: Vec<Fault> = FAULTS.into_iter().filter(|&fault| Some(fault) != put_off).collect();
    run.rng.shuffle(&mut deck);
    let mut first_deck = true;
    while first_deck || start.elapsed() < length {
        let fault = deck.pop().expect("never left empty");
        eprintln!("{:>5.0?} {} {fault:?}", start.elapsed(), protocol.name());
        run.inject(fault);
        *injected.entry(fault).or_default() += 1;
        sleep_ms(run.rng.u64(..if first_deck { 500 } else { 3000 }));
        if deck.is_empty() {
            (deck, first_deck) = (FAULTS.to_vec(), false);
            run.rng.shuffle(&mut deck);
        }
    }
    let sent = traffic.finish();
    await_shares(run.hosts.iter().map(|(_, host)| host), 4);
    let checker = run.scenario.checker();
    checker.await_commits();
    let found = checker.inspect_after_cuts(sent);
    let given_up = wrongly_given_up(&run.scenario);
    println!(
        "{}: {} faults {injected:?}; {} records, {} lost, {} repeated, {} out of order, {} garbled, \
         {} wrongly given up; {} results for records that Kafka cut",
        protocol.name(),
        injected.values().sum::<u32>(),
        found.records,
        found.unfinished.len().max(found.lost.len()),
        found.repeats.len(),
        found.out_of_order.len(),
        found.garbled.len(),
        given_up.len(),
        found.cut.len(),
    );
    let broken: Vec<_> =
        [&found.unfinished, &found.lost, &found.out_of_order, &found.garbled, &given_up]
            .into_iter()
            .flatten()
            .collect();
    for &&id in broken.iter().take(5) {
        println!("{id:?}: {:?}", found.calls(id));
    }
    let harmless = injected[&Fault::UncleanElection] > 0 && found.cut.is_empty();
    if harmless {
        println!("no election cut a handled record, so they proved nothing");
    }
    let passed = broken.is_empty() && !harmless;
    run.scenario.dir.disable_cleanup(!passed);
    passed
}

/// A dead letter finishes a record, so a fault that caused one would otherwise go unseen.
fn wrongly_given_up(s: &Scenario) -> Vec<Id> {
    let letters = s.kafka.read(&s.dead_letters).into_iter();
    letters
        .filter(|letter| !letter.value.as_deref().unwrap_or_default().starts_with(b"!reject|"))
        .map(|letter| {
            let number = |name| {
                letter.header(name).and_then(|text| text.parse::<i64>().ok()).expect("a number")
            };
            (number("__dlq.errors.partition") as i32, number("__dlq.errors.offset"))
        })
        .collect()
}

fn main() -> ExitCode {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}");
    let chosen = |protocol: &Protocol| {
        options.protocol.as_deref().is_none_or(|name| name == protocol.name())
            && !(options.bank && *protocol == Protocol::ZooKeeper)
    };
    let protocols: Vec<Protocol> = Protocol::ALL.into_iter().filter(chosen).collect();
    assert!(!protocols.is_empty(), "no such protocol");
    let once =
        protocols.iter().filter(|&&protocol| options.ledger && protocol != Protocol::ZooKeeper);
    let runs =
        Vec::from_iter(protocols.iter().map(|&it| (it, false)).chain(once.map(|&it| (it, true))));
    let passed = runs
        .iter()
        .filter(|&&(protocol, is_exactly_once)| {
            let (seed, length) = (
                seed + protocol as u64 + 3 * u64::from(is_exactly_once),
                Duration::from_secs(options.seconds),
            );
            if options.ledger {
                return ledger::chaos(
                    (protocol, is_exactly_once),
                    seed,
                    length,
                    !options.unguarded,
                );
            }
            if options.bank {
                return bank::chaos(protocol, seed, length, &options.delivery);
            }
            // An election is slow, and restarts brokers too. A short run has only one.
            let put_off = if protocol == protocols[0] {
                Fault::RestartBroker
            } else {
                Fault::UncleanElection
            };
            let put_off = (protocols.len() > 1).then_some(put_off);
            chaos(protocol, seed, length, put_off)
        })
        .count();
    println!("{passed} passed, {} failed", runs.len() - passed);
    if passed == runs.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
