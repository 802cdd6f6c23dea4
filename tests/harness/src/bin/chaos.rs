//! Three hosts and three brokers under seeded faults, judged by the checker.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use penstock_tests::*;

const RECORDS_A_SECOND: u32 = 300;

#[derive(Parser)]
struct Options {
    /// How long faults go on for each protocol, and at least until each kind has come once
    #[arg(long, default_value_t = 120)]
    seconds: u64,
    /// Picks the faults [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Only this protocol
    #[arg(long)]
    protocol: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
enum Fault {
    KillHost,
    FreezeHost,
    RollingRestart,
    RestartBroker,
    KillBroker,
    CutLink,
}

const FAULTS: [Fault; 6] = [
    Fault::KillHost,
    Fault::FreezeHost,
    Fault::RollingRestart,
    Fault::RestartBroker,
    Fault::KillBroker,
    Fault::CutLink,
];

struct Run {
    scenario: Scenario,
    rng: Rng,
    /// The first host reaches every server through these.
    relays: Vec<Relays>,
    hosts: Vec<(HostSetup, Host)>,
}

impl Run {
    fn start(protocol: Protocol, seed: u64) -> Self {
        let cluster = Cluster::private(&format!(
            "--brokers 3 --relayed --set min.insync.replicas=2 {}",
            protocol.servers()
        ));
        let scenario = Scenario::on(cluster, protocol);
        scenario.input(12);
        let mut setups = ["a", "b", "c"]
            .map(|name| scenario.host_with_dead_letters(name).set("drain_timeout", "3s"));
        let mut relays = vec![Relays::to_kafka(&scenario.cluster)];
        setups[0] = setups[0].clone().top("kafka.brokers", relays[0].addresses.as_str());
        if protocol == Protocol::ZooKeeper {
            let (more, setup, _) = scenario.relay_to_coordinator(setups[0].clone());
            relays.push(more);
            setups[0] = setup;
        }
        let hosts = setups.into_iter().map(|setup| (setup.clone(), setup.start())).collect();
        Self { scenario, rng: Rng::with_seed(seed), relays, hosts }
    }

    fn inject(&mut self, fault: Fault) {
        // On either side of the session timeout.
        let outage_ms = self.rng.u64(200..2 * SESSION_MS);
        let broker = format!("kafka-{}", self.rng.u8(1..=3));
        let (setup, host) = &mut self.hosts[self.rng.usize(..3)];
        match fault {
            Fault::KillHost => {
                host.kill();
                sleep_ms(outage_ms / 4);
                *host = setup.start();
            }
            Fault::FreezeHost => {
                host.signal(Signal::STOP);
                sleep_ms(outage_ms);
                host.signal(Signal::CONT);
            }
            Fault::RollingRestart => {
                for (setup, host) in &mut self.hosts {
                    host.await_log("starting");
                    host.signal(Signal::TERM);
                    // After an earlier fault the last commit may fail, but the host must not crash.
                    assert!(matches!(host.exit().code(), Some(0 | 1)));
                    *host = setup.start();
                    sleep_ms(outage_ms / 8);
                }
            }
            Fault::RestartBroker | Fault::KillBroker => {
                let how = if fault == Fault::KillBroker { "--kill" } else { "" };
                self.scenario.cluster.command(&format!("stop {broker} {how}"));
                sleep_ms(outage_ms / 4);
                self.scenario.cluster.command(&format!("start {broker}"));
            }
            Fault::CutLink => {
                // The last two kinds of cut mean something only to Kafka, whose relays come first.
                let index = self.rng.usize(..self.relays.len());
                let (relays, kinds) = (&self.relays[index], if index == 0 { 4 } else { 2 });
                relays.set(
                    [Link::Silent, Link::Closed, Link::NoCoordinator, Link::NoProduce]
                        [self.rng.usize(..kinds)],
                );
                sleep_ms(outage_ms);
                relays.set(Link::Open);
            }
        }
    }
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

/// Returns whether every promise held.
fn chaos(protocol: Protocol, seed: u64, length: Duration) -> bool {
    let mut run = Run::start(protocol, seed);
    await_shares(run.hosts.iter().map(|(_, host)| host), 4);
    let traffic = run.scenario.traffic(RECORDS_A_SECOND, script);
    let (start, mut injected, mut deck) =
        (Instant::now(), BTreeMap::<Fault, u32>::new(), Vec::new());
    while start.elapsed() < length || injected.len() < FAULTS.len() {
        // Dealt like cards, so that even a short run meets every kind.
        if deck.is_empty() {
            deck = FAULTS.to_vec();
            run.rng.shuffle(&mut deck);
        }
        let fault = deck.pop().expect("just filled");
        eprintln!("{:>5.0?} {} {fault:?}", start.elapsed(), protocol.name());
        run.inject(fault);
        *injected.entry(fault).or_default() += 1;
        sleep_ms(run.rng.u64(..3000));
    }
    drop(traffic);
    await_shares(run.hosts.iter().map(|(_, host)| host), 4);
    let checker = run.scenario.checker();
    checker.await_commits();
    let found = checker.inspect();
    println!(
        "{}: {} faults {injected:?}; {} records, {} lost, {} repeated, {} out of order, {} garbled",
        protocol.name(),
        injected.values().sum::<u32>(),
        found.records,
        found.unfinished.len().max(found.lost.len()),
        found.repeats.len(),
        found.out_of_order.len(),
        found.garbled.len(),
    );
    let broken: Vec<_> = [&found.unfinished, &found.lost, &found.out_of_order, &found.garbled]
        .into_iter()
        .flatten()
        .collect();
    for &&id in broken.iter().take(5) {
        println!("{id:?}: {:?}", found.calls(id));
    }
    run.scenario.dir.disable_cleanup(!broken.is_empty());
    broken.is_empty()
}

fn main() -> ExitCode {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}");
    let chosen = |protocol: &Protocol| {
        options.protocol.as_deref().is_none_or(|name| name == protocol.name())
    };
    let protocols: Vec<Protocol> = Protocol::ALL.into_iter().filter(chosen).collect();
    assert!(!protocols.is_empty(), "no such protocol");
    let passed = protocols
        .iter()
        .filter(|&&protocol| {
            chaos(protocol, seed + protocol as u64, Duration::from_secs(options.seconds))
        })
        .count();
    println!("{passed} passed, {} failed", protocols.len() - passed);
    if passed == protocols.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
