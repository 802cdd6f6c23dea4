//! Hosts that the group evicts without their knowing.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::Instant;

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

#[test]
fn a_lease_has_ended_when_a_suspended_machine_wakes() {
    let s = Scenario::new(Protocol::Classic);
    let [library, path] = ["suspend.so", "suspended"].map(|name| s.dir.path().join(name));
    let source = root().join("tests/e2e/suspend.c");
    Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).succeeds();
    let file = fs::File::create(&path).unwrap();
    let hide = |nanos: u64| file.write_all_at(&nanos.to_ne_bytes(), 0).unwrap();
    hide(0);

    let stopped = Cell::new(Instant::now());
    let suspend = |a: &Host, _: &Host| {
        a.signal(Signal::STOP);
        wait_until("every thread to stop", || is_stopped(a));
        stopped.set(Instant::now());
    };
    let wake = |a: &Host| {
        hide(stopped.get().elapsed().as_nanos() as u64);
        a.signal(Signal::CONT);
    };
    let setup = s.host("a").variable("LD_PRELOAD", library.display());
    let a = outlast_the_session(&s, setup.variable("SUSPENDED_FOR", path.display()), suspend, wake);
    assert!(a.number("totals/lease_expiries") >= 1);
    let maps = fs::read_to_string(format!("/proc/{}/maps", a.pid())).unwrap();
    assert!(maps.contains("suspend.so"), "the host ran on the real clocks");
}

fn is_stopped(host: &Host) -> bool {
    fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap().all(|task| {
        let status = fs::read_to_string(task.unwrap().path().join("status"));
        status.is_ok_and(|status| status.contains("T (stopped)"))
    })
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
