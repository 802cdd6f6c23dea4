//! Joins and leaves.

use std::collections::BTreeSet;

use penstock_tests::*;

each_protocol!(
    a_host_that_gets_no_partition_is_ready_to_take_over,
    full_queues_reach_the_new_owners,
    a_join_and_a_leave_repeat_nothing_however_rare_the_commits,
    kept_partitions_flow_while_revoked_ones_drain,
    a_call_that_outlasts_the_drain_is_interrupted_and_settles_nothing,
    a_partition_under_backpressure_resumes_from_the_other_hosts_commit,
    a_backoff_delays_no_drain_and_survives_it,
    a_topic_that_appears_during_a_drain_leaves_one_owner,
    partitions_that_appear_during_a_drain_leave_one_owner,
    a_rolling_restart_of_three_loaded_hosts_repeats_nothing,
);

fn full_queues_reach_the_new_owners(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    // On A and B this backlog outlasts the test's patience, however slowly C starts.
    s.fill(6000, 30, "a:sleep=1000;b:sleep=1000");
    let mut a = s.host("a").start();
    a.await_share(6);
    a.await_number("partitions/5/unfinished", 100);
    let mut b = s.host("b").start();
    b.await_share(3);
    b.await_number("totals/acks", 1);
    let c = s.host("c").start();
    await_shares([&a, &b, &c], 2);
    assert!(s.checker().safe().unfinished.len() > 100);
    a.stop();
    b.stop();
    let findings = s.checker().exactly_once();
    assert!(["a", "b", "c"].iter().all(|host| findings.calls_on(host) > 0));
}

fn a_join_and_a_leave_repeat_nothing_however_rare_the_commits(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let host = |name| s.host(name).set("commit_interval", "60s");
    let mut a = host("a").ready();
    let traffic = s.traffic(300, |index| format!("sleep={}", 1 + index * 37 % 200));
    a.await_number("totals/acks", 100);
    let mut b = host("b").start();
    b.await_number("totals/acks", 100);
    b.stop();
    a.await_share(6);
    drop(traffic);
    let findings = s.checker().exactly_once();
    // The audit would miss a call whose result was thrown away. The host's own count would not.
    assert_eq!(a.number("totals/acks"), findings.calls_on("a") as u64);
    assert_eq!(a.number("totals/releases/clean"), 3);
    a.stop();
}

/// This also pins what librdkafka does when a rebalance is answered with an empty list.
fn kept_partitions_flow_while_revoked_ones_drain(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let mut a = s.host("a").set("drain_timeout", "200s").top("host.shutdown_timeout", "8s").ready();
    s.put_everywhere("slow", "a:say=begun;a:hang");
    a.await_number("calls_in_flight", 6);
    a.await_begun(6);
    let b = s.host("b").start();
    let (draining, kept) = a.await_drain();
    assert_eq!(a.status()["state"], "rebalancing");
    for _ in 0..3 {
        s.assert_flowing(kept.clone());
    }
    assert_eq!((a.await_drain().0, b.owned()), (draining, vec![]));
    a.stop();
    s.checker().exactly_once();
}

fn a_call_that_outlasts_the_drain_is_interrupted_and_settles_nothing(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let a = s.host("a").set("drain_timeout", "200ms").ready();
    s.put_everywhere("k", "a:say=begun;a:hang");
    s.put_everywhere("k", "");
    a.await_number("calls_in_flight", 6);
    a.await_begun(6);
    let mut b = s.host("b").start();
    b.await_share(3);
    let moved = b.owned();
    s.assert_flowing(moved.clone());
    assert_eq!((a.number("totals/releases/cut"), a.number("calls_in_flight")), (3, 3));

    b.stop();
    a.await_share(6);
    for &partition in &moved {
        assert_eq!(a.number(&format!("partitions/{partition}/committed")), 3);
    }
    s.assert_flowing(moved);
    let findings = s.checker().safe();
    assert_eq!((findings.calls_on("a"), findings.calls_on("b"), findings.repeats.len()), (3, 9, 0));
}

fn a_partition_under_backpressure_resumes_from_the_other_hosts_commit(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    s.fill(6000, 60, &format!("a:sleep=500|{}", "x".repeat(3000)));
    let a = s.host("a").top("host.buffer_memory", "4MiB").start();
    a.await_number("buffer_bytes", 1 << 20);
    let mut b = s.host("b").start();
    b.await_share(3);
    let moved = b.owned();
    let ends = s.kafka.log_ranges(&s.topic);
    moved.iter().for_each(|&partition| {
        drop(s.await_commit(partition, |commit| commit.base == ends[partition as usize].1))
    });
    b.stop();
    s.assert_flowing(moved);
    assert!(s.checker().safe().repeats.is_empty());
}

fn a_backoff_delays_no_drain_and_survives_it(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    // A drain that waited for anything here would outlast the test's patience.
    let a = s.host("a").set("drain_timeout", "10m").ready();
    let mut idle = s.host("b").start();
    idle.await_share(3);
    idle.stop();
    a.await_share(6);

    s.put_everywhere("k", "retry_after=600000");
    a.await_number("totals/retries", 6);
    let b = s.host("b").start();
    b.await_share(3);
    s.assert_flowing(0..6);
    for partition in b.owned() {
        assert_eq!(b.await_oldest(partition, "backoff")["failed_attempts"], 1);
        assert_eq!(s.checker().safe().attempts((partition, 0)), [1]);
    }
}

#[test]
fn the_next_owner_retries_no_sooner_than_the_handler_asked() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let (mut a, b) = (s.host("a").ready(), s.host("b").ready());
    await_shares([&a, &b], 1);
    let partition = a.owned()[0];
    s.put(partition, &[("k", "retry_after=12000")]);
    a.await_number("totals/retries", 1);
    a.stop();

    let findings = s.checker().exactly_once();
    let [first, second] = findings.calls((partition, 0))[..] else { panic!("{findings:?}") };
    assert_eq!((&*second.host, second.attempt), ("b", 2));
    assert!(second.started_us >= first.ended_us + 12_000_000, "{first:?}, {second:?}");
}

/// `change` brings six more partitions while A drains for B.
fn change_during_a_drain(s: &Scenario, topics: [&str; 2], change: impl FnOnce()) -> [Host; 2] {
    s.input(6);
    let host = |name| s.host(name).set("topics", topics).set("drain_timeout", "8s");
    let a = host("a").ready();
    s.put_everywhere("slow", "a:say=begun;a:hang");
    a.await_number("calls_in_flight", 6);
    a.await_begun(6);
    let b = host("b").start();
    a.await_drain();
    change();
    let names = |host: &Host| -> BTreeSet<String> {
        host.partitions().iter().map(|at| format!("{}{}", at["topic"], at["partition"])).collect()
    };
    wait_until("six partitions each, none shared", || {
        let (ours, theirs) = (names(&a), names(&b));
        (ours.len(), theirs.len()) == (6, 6) && ours.is_disjoint(&theirs)
    });
    s.assert_flowing(0..s.kafka.leaders(&s.topic).len() as i32);
    assert!(s.checker().safe().repeats.is_empty());
    [a, b]
}

fn a_topic_that_appears_during_a_drain_leaves_one_owner(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let late = s.name("late");
    let _hosts = change_during_a_drain(&s, [&s.topic, &late], || s.create_named(&late, 6, &[]));
    s.kafka.produce(&late, (0..60).map(|key| record(key, "")));
    Checker { topic: late, ..s.checker() }.exactly_once();
}

fn partitions_that_appear_during_a_drain_leave_one_owner(protocol: Protocol) {
    let s = Scenario::new(protocol);
    change_during_a_drain(&s, [&s.topic, &s.topic], || s.kafka.grow_topic(&s.topic, 12));
}

fn a_rolling_restart_of_three_loaded_hosts_repeats_nothing(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let setups = ["a", "b", "c"].map(|name| s.host(name));
    let mut hosts = setups.each_ref().map(HostSetup::start);
    let traffic = s
        .traffic(500, |index| format!("sleep={};retry={}", index % 40, u32::from(index % 50 == 0)));
    for (index, setup) in setups.iter().enumerate() {
        await_shares(&hosts, 2);
        hosts[index].await_number("totals/acks", 100);
        hosts[index].stop();
        assert!(
            hosts[index].logged("not clean").is_empty() && hosts[index].logged("\"lost").is_empty()
        );
        hosts[index] = setup.start();
    }
    await_shares(&hosts, 2);
    drop(traffic);
    s.checker().exactly_once();
}

#[test]
fn a_revocation_whose_heartbeat_timed_out_is_carried_out() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(6);
    let (relays, setup, _) = s.relay_to_coordinator(s.host("a"));
    let a = setup.start();
    a.await_share(6);
    relays.swallow_next_assignment();
    let b = s.host("b").start();
    await_shares([&a, &b], 3);
    assert!(relays.has_swallowed_the_assignment());
    assert_eq!((a.number("totals/releases/clean"), a.number("totals/releases/lost")), (3, 0));
    s.assert_flowing(0..6);
}

#[test]
fn an_assignment_whose_heartbeat_timed_out_is_taken_up_and_costs_no_partition() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(6);
    let (relays, setup, _) = s.relay_to_coordinator(s.host("a"));
    let (a, mut b) = (setup.start(), s.host("b").start());
    await_shares([&a, &b], 3);
    relays.swallow_next_assignment();
    b.stop();
    a.await_share(6);
    assert!(relays.has_swallowed_the_assignment());
    assert_eq!(a.number("totals/releases/lost"), 0);
    s.assert_flowing(0..6);
}

fn a_static_member_restarts_without_a_rebalance(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    // The default session outlasts a slow restart.
    let member =
        |name| s.host(name).property("group.instance.id", name).property("session.timeout.ms", ());
    let (mut a, b) = (member("a").start(), member("b").start());
    await_shares([&a, &b], 3);
    let (before, assignments) = (a.owned(), b.number("totals/assignments"));
    s.assert_flowing(0..6);
    a.stop();
    let mut a = member("a").start();
    a.await_share(3);
    assert_eq!((a.owned(), b.number("totals/assignments")), (before, assignments));

    // After a crash the group still has the old member, which must not shut the new one out.
    a.kill();
    let a = member("a").start();
    a.await_share(3);
    s.assert_flowing(0..6);
    s.checker().exactly_once();
}

#[test]
fn a_static_classic_member_restarts_without_a_rebalance() {
    a_static_member_restarts_without_a_rebalance(Protocol::Classic);
}

#[test]
fn a_static_consumer_member_restarts_without_a_rebalance() {
    a_static_member_restarts_without_a_rebalance(Protocol::Consumer);
}

fn a_host_that_gets_no_partition_is_ready_to_take_over(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(1);
    let mut hosts = ["a", "b"].map(|name| s.host(name).ready());
    let owner = wait_for("an owner", || hosts.iter().position(|host| !host.owned().is_empty()));
    hosts[owner].stop();
    s.assert_flowing([0]);
}

mod soak {
    use super::*;

    each_protocol!(fifty_quick_joins_and_leaves_lose_no_assignment);

    fn fifty_quick_joins_and_leaves_lose_no_assignment(protocol: Protocol) {
        let s = Scenario::new(protocol);
        s.input(6);
        let host = |name| s.host(name).set("commit_interval", "10ms");
        let a = host("a").ready();
        let traffic = s.traffic(100, |_| "sleep=5".to_owned());
        for round in 0..50 {
            let mut b = host("b").start();
            match round % 10 {
                0 => b.await_share(3),
                _ => drop((b.await_log("admin listening"), sleep_ms(round * 97 % 600))),
            }
            b.stop();
        }
        a.await_share(6);
        drop(traffic);
        s.assert_flowing(0..6);
        s.checker().exactly_once();
        assert!(a.number("totals/releases/clean") >= 15);
    }
}
