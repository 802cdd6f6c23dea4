//! What is particular to ZooKeeper groups. The other files run under this protocol too.

use penstock_tests::zookeeper::{Nodes, ask};
use penstock_tests::*;
use rdkafka::consumer::Consumer;
use zookeeper_async::ZkError;

use super::lease::{cut_off, freeze};

/// A scenario with its input, a session of the test's own, and the group's path.
pub fn scenario(partitions: i32) -> (Scenario, Nodes, String) {
    let s = Scenario::new(Protocol::ZooKeeper);
    s.input(partitions);
    let (nodes, path) =
        (Nodes::connect(s.cluster.get("ZOOKEEPER")), format!("/consumers/{}", s.group));
    (s, nodes, path)
}

/// The test cluster grants ten seconds at most, so a lease of half of this would last far too long.
fn greedy(s: &Scenario) -> HostSetup {
    s.host("a").top("zookeeper.session_timeout", "5m")
}

#[test]
fn a_cut_off_host_stops_in_time_though_its_session_is_shorter_than_it_asked_for() {
    let s = Scenario::new(Protocol::ZooKeeper);
    cut_off(&s, greedy(&s)).await_log("granted a session timeout of only 10s");
}

#[test]
fn a_frozen_host_starts_nothing_though_its_session_is_shorter_than_it_asked_for() {
    let s = Scenario::new(Protocol::ZooKeeper);
    freeze(&s, greedy(&s));
}

#[test]
fn deleted_nodes_are_made_again() {
    let (s, nodes, path) = scenario(6);
    let (a, b) = (s.host("a").start(), s.host("b").start());
    await_shares([&a, &b], 3);
    let claim = format!("{path}/owners/{}/{}", s.topic, a.owned()[0]);
    for node in [format!("{path}/ids/a"), claim] {
        let made = nodes.read(&node).unwrap().1.czxid;
        nodes.delete(&node);
        wait_until("the node", || nodes.read(&node).is_some_and(|(_, stat)| stat.czxid > made));
        await_shares([&a, &b], 3);
        s.assert_flowing(0..6);
    }
    assert_eq!(a.number("totals/releases/lost"), 1);
    s.checker().complete();
}

#[test]
fn a_restarted_host_does_not_adopt_its_dead_sessions_claims() {
    let (s, nodes, path) = scenario(6);
    let setup = s.host("a").top("zookeeper.session_timeout", "10s");
    let claim = format!("{path}/owners/{}/0", s.topic);
    let mut a = setup.ready();
    let dead = nodes.read(&claim).unwrap().1.ephemeral_owner;
    // The successor starts first, so that the session cannot expire while it does.
    let successor = s.host("b").top("host.id", "a").start();
    successor.await_log("another session is registered as a");
    a.kill();
    let a = successor;
    // With the registration out of the way, only the claims stand between it and the partitions.
    nodes.delete(&format!("{path}/ids/a"));
    wait_until("the takeover", || {
        let owns = a.owned().contains(&0);
        let owner = nodes.read(&claim).map(|(_, stat)| stat.ephemeral_owner);
        assert!(!(owns && owner == Some(dead)));
        owns
    });
    s.assert_flowing(0..6);
}

#[test]
fn a_lost_reply_to_a_create_costs_only_the_session() {
    for node in ["ids/a", "owners"] {
        let (s, nodes, path) = scenario(6);
        let (relays, setup, _) = s.relay_to_coordinator(s.host("a"));
        // With the parents there, the first create that names the node succeeds.
        nodes.create(&format!("{path}/ids"), "", false);
        nodes.create(&format!("{path}/owners/{}", s.topic), "", false);
        relays.lose_answer_to(if node == "owners" { b"/owners/" } else { b"\"subscription\"" });
        let a = setup.start();
        a.await_share(6);
        assert!(relays.has_lost_the_answer());
        a.await_log("the connection was lost");
        s.assert_flowing(0..6);
        s.checker().exactly_once();
    }
}

#[test]
fn a_new_topic_is_registered_in_place_and_moves_nothing_else() {
    let (s, nodes, path) = scenario(6);
    let late = s.name("late");
    let hosts = ["a", "b"].map(|name| s.host(name).set("topics", [&*s.topic, &late]).start());
    await_shares(&hosts, 3);
    let paths: Vec<String> = (0..6)
        .map(|partition| format!("{path}/owners/{}/{partition}", s.topic))
        .chain([format!("{path}/ids/a")])
        .collect();
    let made = || paths.iter().map(|path| nodes.read(path).unwrap().1.czxid).collect::<Vec<_>>();
    let before = made();
    s.create("late", 2, &[]);
    await_shares(&hosts, 4);
    assert_eq!(made(), before);
    assert!(nodes.read(&paths[6]).unwrap().0.contains(&late));

    assert!(s.kafka.delete_topics(&[&late]));
    wait_until("the topic's claims to go", || {
        nodes.children(&format!("{path}/owners")) == [&*s.topic]
    });
    assert_eq!(made(), before);
}

#[test]
fn a_claim_that_is_held_elsewhere_holds_up_no_other_and_is_awaited() {
    let (s, nodes, path) = scenario(6);
    let claim = format!("{path}/owners/{}/2", s.topic);
    nodes.create(&claim, "squatter", true);
    nodes.create(&format!("{path}/ids/garbled"), "not JSON", true);
    let a = s.host("a").start();
    s.assert_flowing([0, 1, 3, 4, 5]);
    a.await_log("skipping the member garbled");
    a.await_log("still waiting for \\\"squatter");
    assert_eq!(a.owned(), [0, 1, 3, 4, 5]);
    nodes.delete(&claim);
    s.assert_flowing([2]);
}

#[test]
fn a_chroot_and_digest_auth_keep_the_nodes_private() {
    let (s, nodes, path) = scenario(2);
    let chroot = format!("/{}/prod", s.group);
    let with =
        |name, auth| s.host(name).top("zookeeper.chroot", &*chroot).top("zookeeper.auth", auth);
    let mut command = with("a", "penstock:hunter2").command("check --connect --log-level trace");
    let checked = command.output().unwrap();
    assert!(String::from_utf8_lossy(&checked.stdout).contains("ok    ZooKeeper grants"));
    assert!(!String::from_utf8_lossy(&checked.stderr).contains("passwd"));

    let a = with("a", "penstock:hunter2").ready();
    s.assert_flowing(0..2);
    let node = format!("{chroot}{path}/ids/a");
    assert_eq!(nodes.try_read(&node).unwrap_err(), ZkError::NoAuth);
    let b = with("b", "penstock:wrong").start();
    b.await_log("check `zookeeper.auth`");
    nodes.authenticate("penstock:hunter2");
    assert!(nodes.read(&node).is_some() && nodes.read(&path).is_none());
    assert!(!a.log().contains("hunter2"));
}

#[test]
fn no_log_filter_shows_the_sessions_password() {
    let (s, ..) = scenario(1);
    for filter in ["info,[processor]=info", "info,[processor]=trace,zookeeper_async=trace"] {
        let mut a = s.host("a").variable("PENSTOCK_LOG", filter).ready();
        s.assert_flowing([0]);
        a.stop();
        assert!(!a.log().contains("passwd"), "{filter}");
    }
}

#[test]
fn a_member_with_private_nodes_does_not_stop_the_others() {
    let (s, ..) = scenario(4);
    let a = s.host("a").ready();
    let _b = s.host("b").top("zookeeper.auth", "penstock:hunter2").start();
    a.await_log("skipping the member b");
    s.assert_flowing(0..4);
    assert_eq!((a.owned().len(), a.number("totals/releases/lost")), (4, 0));
}

#[test]
fn native_members_of_the_group_are_named_as_the_problem() {
    for native in ["classic", "consumer"] {
        let (s, _nodes, _) = scenario(2);
        s.fill(10, 10, "");
        let mut config = s.kafka.config();
        config
            .set("group.id", &s.group)
            .set("group.protocol", native)
            .set("enable.auto.commit", "false");
        let intruder: rdkafka::consumer::BaseConsumer = config.create().unwrap();
        intruder.subscribe(&[&s.topic]).unwrap();
        wait_until("the native member", || {
            intruder.poll(std::time::Duration::from_millis(50));
            intruder.assignment().unwrap().count() == 2
        });
        let mut a = s.host("a").start();
        assert_eq!(a.exit().code(), Some(1));
        a.await_log("native Kafka consumers are members of the group");
        assert!(s.checker().safe().audits.is_empty());
    }
}

mod own_cluster {
    use super::*;

    #[test]
    fn a_server_with_no_connection_to_spare_is_explained_and_awaited() {
        let s = Scenario::on(Cluster::private("--zookeepers 1"), Protocol::ZooKeeper);
        s.input(1);
        // As many as ZooKeeper allows one machine by default.
        let sessions: Vec<Nodes> = (0..60)
            .map(|_| {
                let nodes = Nodes::connect(s.cluster.get("ZOOKEEPER"));
                assert!(!nodes.children("/").is_empty());
                nodes
            })
            .collect();
        let said = s.host("a").command("check --connect").fails();
        assert!(said.contains("maxClientCnxns"), "{said}");
        let a = s.host("a").start();
        a.await_log("maxClientCnxns");
        drop(sessions);
        s.assert_flowing([0]);
    }

    #[test]
    fn killing_the_ensembles_leader_under_load_loses_nothing() {
        let mut s = Scenario::on(Cluster::private("--zookeepers 3"), Protocol::ZooKeeper);
        s.input(6);
        let hosts = ["a", "b"].map(|name| s.host(name).start());
        await_shares(&hosts, 3);
        let traffic = s.traffic(200, |index| format!("sleep={}", index % 30));
        hosts[0].await_number("totals/acks", 100);
        let leader = s
            .cluster
            .get("ZOOKEEPER")
            .split(',')
            .position(|server| ask(server, "srvr").contains("Mode: leader"));
        s.cluster.command(&format!("stop zookeeper-{} --kill", leader.unwrap() + 1));
        for host in &hosts {
            host.await_number("totals/releases/lost", 3);
        }
        await_shares(&hosts, 3);
        drop(traffic);
        s.assert_flowing(0..6);
        s.checker().complete();
    }
}

mod soak {
    use super::*;

    /// Five processors, each with a session of its own, are expired twenty times.
    #[test]
    fn a_hundred_session_expiries_leak_nothing() {
        let s = Scenario::on(Cluster::private("--zookeepers 1"), Protocol::ZooKeeper);
        s.input(1);
        let server = s.cluster.get("ZOOKEEPER");
        let nodes = Nodes::connect(server);
        let mut setup = s
            .host("a")
            .top("zookeeper.session_timeout", "1s")
            .set("env.AUDIT", "")
            .set("outputs", ());
        let mut groups = vec![s.group.clone()];
        for name in ["p1", "p2", "p3", "p4"] {
            groups.push(s.name(name));
            setup =
                setup.copy_processor(name).top(&format!("processors.{name}.group"), s.name(name));
        }
        let a = setup.start();
        let claims = || {
            groups
                .iter()
                .filter(|group| {
                    nodes.read(&format!("/consumers/{group}/owners/{}/0", s.topic)).is_some()
                })
                .count()
        };
        let usage = || {
            wait_until("every claim", || claims() == 5);
            a.await_ready();
            (a.usage("Threads:"), a.descriptors())
        };
        let (threads, descriptors) = usage();
        for _ in 0..20 {
            a.signal(Signal::STOP);
            wait_until("the sessions to expire", || claims() == 0);
            a.signal(Signal::CONT);
            usage();
        }
        wait_until("no more threads and sockets than at first", || {
            let now = usage();
            // A Kafka client may not have made all its connections at first.
            now.0 <= threads + 10 && now.1 <= descriptors + 30
        });
        wait_until("only the live sessions", || {
            ask(server, "mntr").contains("zk_global_sessions\t6\n")
        });
        s.checker().await_commits();
    }
}
