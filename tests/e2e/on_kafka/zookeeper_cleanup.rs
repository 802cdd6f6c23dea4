//! What groups leave behind: nothing, or what `groups prune` removes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use penstock_core::{Change, Membership};
use penstock_tests::zookeeper::Nodes;
use penstock_tests::*;
use penstock_zookeeper::{Ensemble, ZooKeeperMembership};

use super::zookeeper::scenario;

each_protocol!(
    prune_removes_an_abandoned_broadcast_group_and_no_live_one,
    a_broadcast_host_that_was_pruned_while_frozen_skips_nothing
);

fn prune(setup: &HostSetup, flags: &str) -> String {
    let output = setup.command(&format!("groups prune {flags}")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_group_that_rebalances_does_not_make_the_brokers_look_old() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let setup = s.host("a").set("drain_timeout", "2m");
    let a = setup.ready();
    s.put_everywhere("k", "say=begun;hang");
    a.await_number("calls_in_flight", 2);
    a.await_begun(2);
    let _b = s.host("b").start();
    let group = wait_for("the second member", || {
        Some(setup.command("groups").json()[0].take())
            .filter(|group| group["members"][1].is_object())
    });
    prune(&setup, "--dry-run");
    assert_eq!(group["state"], "reconciling");
}

#[test]
fn the_last_member_cleans_up_once_its_handlers_have_drained() {
    let (s, nodes, path) = scenario(6);
    let mut a = s.host("a").set("drain_timeout", "3s").ready();
    s.put_everywhere("k", "say=begun;hang");
    a.await_number("calls_in_flight", 6);
    a.await_begun(6);
    a.signal(Signal::TERM);
    a.await_drain();
    assert_eq!(nodes.children(&format!("{path}/owners/{}", s.topic)).len(), 6);
    assert!(a.exit().success());
    assert!(nodes.read(&path).is_none());
    s.checker().safe();
}

#[test]
fn prune_removes_a_dead_groups_nodes_but_not_its_offsets_or_another_tools_nodes() {
    let (s, nodes, path) = scenario(2);
    let setup = s.host("a");
    let mut a = setup.ready();
    assert!(prune(&setup, "").contains("is live"));
    s.assert_flowing(0..2);
    a.kill();
    wait_until("the session to expire", || prune(&setup, "--dry-run").contains("would be removed"));
    assert_eq!(nodes.children(&path), ["ids", "owners"]);

    nodes.create(&format!("{path}/offsets"), "theirs", false);
    assert!(prune(&setup, "").contains("another tool"));
    assert_eq!(nodes.children(&path), ["offsets"]);
    nodes.delete(&format!("{path}/offsets"));
    assert!(prune(&setup, "").contains("was removed") && nodes.read(&path).is_none());
    s.checker().exactly_once();
}

fn prune_removes_an_abandoned_broadcast_group_and_no_live_one(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(2);
    let setups = ["a", "b"].map(|name| s.host(name).set("broadcast", true));
    let [mut a, b] = setups.each_ref().map(HostSetup::ready);
    let [dead, live] = [&a, &b].map(|host| host.status()["group"].as_str().unwrap().to_owned());
    let lookalike = format!("{}-backfill", s.group);
    s.kafka.commit(&lookalike, &s.topic, 0, 0, "");
    a.kill();
    wait_until("the removal", || prune(&setups[1], "").contains(&format!("{dead} was removed")));
    assert_eq!(
        [&dead, &live, &lookalike].map(|group| s.kafka.has_group(group)),
        [false, true, true]
    );
    assert!(
        Nodes::connect(s.cluster.get("ZOOKEEPER")).read(&format!("/consumers/{dead}")).is_none()
    );
    s.fill(5, 5, "");
    Checker { group: live, ..s.checker() }.exactly_once();
}

fn a_broadcast_host_that_was_pruned_while_frozen_skips_nothing(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(2);
    let setup = s.host("a").set("broadcast", true);
    let a = setup.ready();
    let group = a.status()["group"].as_str().unwrap().to_owned();
    a.signal(Signal::STOP);
    wait_until("the removal", || prune(&setup, "").contains(&format!("{group} was removed")));
    s.fill(20, 5, "");
    a.signal(Signal::CONT);
    Checker { group, ..s.checker() }.complete();
}

mod soak {
    use super::*;

    /// The members here are the host's own membership code without a process around it, whose start-up
    /// would be a thousand times longer than the window that is aimed at.
    #[test]
    fn a_joiner_survives_two_hundred_races_with_the_last_leaver() {
        let (s, nodes, path) = scenario(2);
        let servers = vec![s.cluster.get("ZOOKEEPER").to_owned()];
        let ensemble = Ensemble {
            servers,
            chroot: String::new(),
            session_timeout: Duration::from_secs(10),
            auth: None,
        };
        let join = |id: &str| {
            let mut member = ZooKeeperMembership::start(&ensemble, &s.group, id).unwrap();
            member.subscribe(&BTreeMap::from([(s.topic.as_str().into(), 2)]));
            member
        };
        let made = || nodes.read(&path).map(|(_, stat)| stat.czxid);
        let (mut member, mut remade, mut head_start) = (join("first"), 0, 0i64);
        for round in 0..200 {
            let (id, before) = (format!("m{round}"), made());
            // A negative head start is the leaver's.
            let pause =
                Duration::from_micros((head_start + fastrand::i64(-300..300)).unsigned_abs());
            let mut joiner = if head_start < 0 {
                member.leave();
                std::thread::sleep(pause);
                join(&id)
            } else {
                let joiner = join(&id);
                std::thread::sleep(pause);
                member.leave();
                joiner
            };
            let (mut assigned, deadline) = (0, Instant::now() + PATIENCE);
            while assigned < 2 || !member.has_left() {
                match joiner.poll() {
                    Some(Change::Assigned(partitions)) => assigned += partitions.len(),
                    Some(Change::Lease(_)) | None => {
                        std::thread::park_timeout(Duration::from_millis(1))
                    }
                    Some(other) => panic!("round {round}: {other:?}"),
                }
                assert!(Instant::now() < deadline, "round {round}: the joiner got nothing");
            }
            assert_eq!(nodes.children(&format!("{path}/ids")), [&*id]);
            assert_eq!(nodes.read(&format!("{path}/owners/{}/1", s.topic)).unwrap().0, id);
            // Steer toward the moment at which either side may win.
            let cleaned_up = made() != before;
            head_start += if cleaned_up { 400 } else { -400 };
            remade += usize::from(cleaned_up);
            member = joiner;
        }
        assert!((10..190).contains(&remade), "the leaver won {remade} of 200, so this was no race");
        let _a = s.host("a").start();
        drop(member);
        s.assert_flowing(0..2);
    }

    #[test]
    fn a_hundred_broadcast_hosts_leave_nothing_behind() {
        let (s, nodes, _) = scenario(2);
        // They share a data folder, and so the compile cache.
        let setup = s.host("a").set("broadcast", true).top("host.id", ());
        let ours = || {
            nodes
                .children("/consumers")
                .into_iter()
                .filter(|group| group.starts_with(&s.group))
                .collect::<Vec<_>>()
        };
        setup.ready().stop();
        for _ in 0..20 {
            let mut hosts = [(); 5].map(|()| setup.start());
            await_shares(&hosts, 2);
            let groups = ours();
            assert!(groups.len() == 5 && s.kafka.has_group(&groups[0]));
            hosts.iter().for_each(|host| host.signal(Signal::TERM));
            assert!(hosts.iter_mut().all(|host| host.exit().success()));
            assert!(ours().is_empty() && !groups.iter().any(|group| s.kafka.has_group(group)));
        }
    }
}
