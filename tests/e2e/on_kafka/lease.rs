//! Hosts that the group evicts without their knowing.

use penstock_tests::*;

each_protocol!(
    a_frozen_host_starts_nothing_stale_on_waking,
    a_host_cut_off_from_its_coordinator_stops_by_its_own_clock,
);

fn a_frozen_host_starts_nothing_stale_on_waking(protocol: Protocol) {
    let s = Scenario::new(protocol);
    assert!(freeze(&s, s.host("a")).number("totals/lease_expiries") >= 1);
}

fn a_host_cut_off_from_its_coordinator_stops_by_its_own_clock(protocol: Protocol) {
    let s = Scenario::new(protocol);
    cut_off(&s, s.host("a")).await_log("the lease ran out");
}

pub fn freeze(s: &Scenario, a: HostSetup) -> Host {
    outlast_the_session(s, a, |a, _| a.signal(Signal::STOP), |a| a.signal(Signal::CONT))
}

pub fn cut_off(s: &Scenario, a: HostSetup) -> Host {
    let (relays, setup, cut) = s.relay_to_coordinator(a);
    let begin = |a: &Host, b: &Host| {
        relays.set(cut);
        wait_until("B to gain a partition", || b.owned().len() > 3);
        assert_eq!(a.number("calls_in_flight"), 0);
    };
    outlast_the_session(s, setup, begin, |_| relays.set(Link::Open))
}

/// Keeps A in an outage, with a backlog queued, until B has taken over and caught up.
fn outlast_the_session(
    s: &Scenario,
    a: HostSetup,
    begin: impl FnOnce(&Host, &Host),
    end: impl FnOnce(&Host),
) -> Host {
    s.input(6);
    let a = a.start();
    let b = s.host("b").start();
    await_shares([&a, &b], 3);
    s.put_everywhere("endless", "a:hang");
    // A stale call leaves no audit, as its outputs are not sent. Its log line shows it all the same.
    for script in ["a:stamp;a:sleep=3000", "a:stamp"] {
        s.put_everywhere("watched", script);
    }
    s.fill(3000, 30, "a:sleep=200");
    a.await_number("totals/acks", 20);

    let began = now_ms();
    begin(&a, &b);
    b.await_share(6);
    s.checker().await_commits();
    sleep_ms((began + 2 * SESSION_MS).saturating_sub(now_ms()));
    end(&a);
    a.await_number("totals/releases/lost", 3);
    await_shares([&a, &b], 3);

    let (audits, stamps) = (s.checker().complete().audits, a.logged("\"stamp "));
    assert!(stamps.len() >= 3);
    for partition in 0..6 {
        let starts = |host| {
            let calls = audits.iter().filter(move |call| call.partition == partition);
            calls.filter(move |call| call.host == host).map(|call| call.started_us)
        };
        let stamped = (stamps.iter().filter(|line| line["partition"] == partition))
            .map(|line| line["message"].as_str().unwrap()[6..].parse::<u64>().unwrap());
        assert!(
            starts("a").chain(stamped).max() < starts("b").min(),
            "A started a call on partition {partition} after B had"
        );
    }
    s.assert_flowing(0..6);
    a
}
