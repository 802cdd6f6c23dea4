//! SIGTERM at awkward moments.

use penstock_tests::*;

each_protocol!(
    sigterm_before_the_first_assignment_exits_cleanly,
    sigterm_in_the_middle_of_a_rebalance_commits_and_exits,
    sigterm_with_the_broker_silent_says_that_the_commit_failed,
);

fn sigterm_before_the_first_assignment_exits_cleanly(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let (relays, setup, cut) = s.relay_to_coordinator(s.host("a"));
    relays.set(cut);
    let mut a = setup.top("host.shutdown_timeout", "3s").start();
    wait_until("a try at joining", || relays.connections_made() > 0);
    assert_eq!(a.status()["state"], "starting");
    a.stop();
    assert!(a.logged("assigned").is_empty());
    a.await_log("the last commit succeeded");
}

fn sigterm_in_the_middle_of_a_rebalance_commits_and_exits(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    // Only shutdown_timeout can end this drain within the test's patience.
    let mut a = s.host("a").set("drain_timeout", "10m").top("host.shutdown_timeout", "6s").ready();
    s.put_everywhere("slow", "a:hang");
    s.fill(100, 20, "");
    a.await_number("totals/acks", 100);
    let _b = s.host("b").start();
    a.await_drain();
    a.stop();
    a.await_log("the last commit succeeded");
    assert_eq!(s.checker().exactly_once().calls_on("b"), 6);
}

fn sigterm_with_the_broker_silent_says_that_the_commit_failed(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let relays = Relays::to_kafka(&s.cluster);
    let setup = s
        .host("a")
        .top("kafka.brokers", relays.addresses.as_str())
        .top("host.shutdown_timeout", "3s");
    let mut a = setup.ready();
    s.fill(600, 6, "a:sleep=100");
    a.await_number("totals/acks", 10);
    relays.set(Link::Silent);
    a.await_number("totals/acks", a.number("totals/acks") + 6);
    a.signal(Signal::TERM);
    assert_eq!(a.exit().code(), Some(1));
    a.await_log("the last commit failed");
    drop(relays);
    let _b = s.host("b").start();
    s.checker().complete();
}

#[test]
fn a_second_signal_exits_at_once() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.put(0, &[("k", "say=begun;hang")]);
    let mut a = s.host("a").set("drain_timeout", "10m").top("host.shutdown_timeout", "10m").start();
    a.await_number("calls_in_flight", 1);
    a.await_begun(1);
    a.signal(Signal::TERM);
    a.await_drain();
    assert_eq!((a.status()["state"].as_str(), a.get("/readyz", None).0), (Some("stopping"), 503));
    a.signal(Signal::INT);
    assert_eq!(a.exit().code(), Some(1));
    s.checker().safe();
}

#[test]
fn a_host_that_is_fenced_while_it_drains_does_not_claim_to_have_committed() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.put(0, &[("k", "a:say=begun;a:hang")]);
    let member = |name| s.host(name).property("group.instance.id", "twin");
    let mut a = member("a").set("drain_timeout", "10m").top("host.shutdown_timeout", "10m").start();
    a.await_number("calls_in_flight", 1);
    a.await_begun(1);
    a.signal(Signal::TERM);
    a.await_drain();
    let _b = member("b").start();
    assert_eq!(a.exit().code(), Some(1));
    a.await_log("another host joined with the same group.instance.id");
    assert!(!a.log().contains("the last commit succeeded"));
    s.checker().complete();
}
