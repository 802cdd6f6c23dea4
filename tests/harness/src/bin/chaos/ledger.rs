//! The ledger in PostgreSQL under faults, among them a kill, a freeze and a cut at each point of a write.

use std::time::{Duration, Instant};

use penstock_tests::postgres::ledger::Ledger;
use penstock_tests::postgres::relay::{Point, Relay};
use penstock_tests::*;

use crate::RECORDS_A_SECOND;
use crate::faults::{Fault, Run};

#[derive(Clone, Copy, Debug)]
enum Card {
    Usual(Fault),
    /// With `true`, as by a crash.
    RestartDatabase(bool),
    /// These three are done to the first host.
    Kill(Point),
    Freeze(Point),
    Cut(Point),
}

fn deck() -> Vec<Card> {
    use Fault::*;
    let usual =
        [KillHost, FreezeHost, RollingRestart, KillBroker, CutLink, Deploy, Rollback, Pause]
            .map(Card::Usual);
    let points = [Point::AfterCommit, Point::AfterCommit, Point::BeforeCommit, Point::Midway];
    let own = points
        .into_iter()
        .flat_map(|point| [Card::Kill(point), Card::Freeze(point), Card::Cut(point)]);
    usual.into_iter().chain(own).chain([true, false].map(Card::RestartDatabase)).collect()
}

/// Returns whether the books balance.
pub fn chaos(
    (protocol, is_exactly_once): (Protocol, bool),
    seed: u64,
    length: Duration,
    is_guarded: bool,
) -> bool {
    let (s, mut server) = (Run::scenario(protocol), Cluster::private("--postgres --brokers 0"));
    s.input(12);
    let ledger = Ledger::open(&server, is_exactly_once);
    let relay = Relay::to(&ledger.db.address);
    let mut setups = ["a", "b", "c"].map(|name| ledger.host(&s, name));
    setups[0] = setups[0].clone().set("postgres.url", ledger.db.url_at(&relay.address));
    let output = s.audit.clone();
    let mut run = Run::start(s, seed, setups, (output, &["sql"]));
    await_shares(run.hosts.iter().map(|(_, host)| host), 4);
    if !is_guarded {
        ledger.take_the_guard_out();
    }
    let traffic = ledger.traffic(&run.scenario, RECORDS_A_SECOND);
    let name = format!(
        "{}, {}",
        protocol.name(),
        if is_exactly_once { "exactly once" } else { "at least once" }
    );
    let (start, mut cards, mut injected) = (Instant::now(), Vec::new(), 0);
    while start.elapsed() < length {
        if cards.is_empty() {
            cards = deck();
            run.rng.shuffle(&mut cards);
        }
        let card = cards.pop().expect("never left empty");
        eprintln!("{:>5.0?} {name} {card:?}", start.elapsed());
        play(card, &mut run, &relay, &mut server);
        injected += 1;
        sleep_ms(run.rng.u64(..3000));
    }
    drop(traffic);
    let books = ledger.close(&run.scenario);
    println!(
        "{name}: {injected} faults, or {:.1} decks; {}",
        f64::from(injected) / deck().len() as f64,
        books.summary()
    );
    run.scenario.dir.disable_cleanup(is_guarded && !books.balance());
    books.balance()
}

fn play(card: Card, run: &mut Run, relay: &Relay, server: &mut Cluster) {
    // On either side of the session timeout, and of the server's patience with an idle transaction.
    let outage_ms = run.rng.u64(200..2 * SESSION_MS);
    let catch = |point| relay.catch(point, "booked", || {});
    let (setup, host) = &mut run.hosts[0];
    match card {
        Card::Usual(fault) => run.inject(fault),
        Card::RestartDatabase(crashes) => {
            server.command(if crashes { "stop postgres --kill" } else { "stop postgres" });
            sleep_ms(outage_ms / 4);
            server.command("start postgres");
        }
        Card::Kill(point) => {
            let _caught = catch(point);
            host.kill();
            *host = setup.start();
            // A dead host's commit may arrive at any time.
            sleep_ms(outage_ms);
        }
        Card::Freeze(point) => {
            let caught = catch(point);
            host.signal(Signal::STOP);
            sleep_ms(outage_ms);
            drop(caught);
            host.signal(Signal::CONT);
        }
        Card::Cut(point) => catch(point).cut(),
    }
}
