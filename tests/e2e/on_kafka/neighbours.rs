//! Trouble on some partitions, on one broker or on one host leaves the others working.

use penstock_tests::scenario::in_partition;
use penstock_tests::*;

#[test]
fn hanging_calls_on_two_partitions_leave_the_others_a_slot() {
    let s = Scenario::new(Protocol::Classic);
    s.input(4);
    let a = s.host("a").ready();
    a.await_share(4);
    // The default `concurrency` is 256, and the default `ack_timeout` outlasts the test.
    for (partition, records, calls) in [(0, 300, 240), (1, 20, 250)] {
        s.produce((0..records).map(|key| in_partition(partition, record(key, "!hang"))));
        a.await_number("calls_in_flight", calls);
    }
    s.assert_flowing([2, 3]);
    assert_eq!(s.checker().safe().unfinished.len(), 320);
}

#[test]
fn large_blocked_records_leave_memory_for_the_other_partitions() {
    let s = Scenario::new(Protocol::Classic);
    s.input(48);
    let sized = |partition, script: &str, bytes| {
        let value = [format!("!{script}|").into_bytes(), noise(bytes)].concat();
        in_partition(partition, record("k", value))
    };
    s.produce((0..5).map(|partition| sized(partition, "a:reject", 900_000)));
    // What each of 16 processors gets of the default.
    let setup = s.host("a").top("host.buffer_memory", "16MiB");
    let a = setup.start();
    a.await_number("blocked", 5);
    s.produce((0..3).flat_map(|_| 5..48).map(|partition| sized(partition, "", 100_000)));
    a.await_number("totals/finished", 3 * 43);
    assert_eq!(a.number("blocked"), 5);

    // The checker sees that the blocked records reach the fixed handler whole.
    let fixed = version_of("probe", 1, s.dir.path());
    a.reload(&setup.set("handler", fixed.to_str()).set("env.HOST", "fixed"));
    assert_eq!(s.checker().exactly_once().calls_on("fixed"), 5);
}

#[test]
fn a_host_keeps_working_while_its_join_waits_for_a_killed_one() {
    let s = Scenario::new(Protocol::Classic);
    s.input(4);
    // As with the default timers, a commit's lease of 10 s ends before the dead member's session.
    let host = |name| {
        s.host(name).property("session.timeout.ms", 18_000).property("heartbeat.interval.ms", 4000)
    };
    let (mut a, b) = (host("a").start(), host("b").start());
    await_shares([&a, &b], 2);
    let traffic = s.traffic(20, |_| String::new());
    b.await_number("totals/acks", 10);

    a.kill();
    let a = host("a").start();
    await_shares([&a, &b], 2);
    drop(traffic);
    s.checker().complete();
    assert_eq!([b.number("totals/lease_expiries"), b.number("totals/releases/lost")], [0, 0]);
}

mod own_cluster {
    use super::*;

    #[test]
    fn an_unreachable_broker_holds_up_only_the_partitions_that_it_leads() {
        let mut s = Scenario::on(Cluster::private("--zookeepers 0 --relays 1"), Protocol::Classic);
        // The first commit creates the offsets topic, so that broker 1 coordinates every group.
        s.kafka.commit("first", &s.audit, 0, 0, "");
        s.cluster.command("add-broker");
        s.kafka.create_replicated(&s.topic, &[&[1], &[2], &[1], &[2]], &[]);
        s.put_everywhere("k", "");
        let [near, far] = [1, 2].map(|id| Relays::to_broker(&s.cluster, id));
        far.set(Link::Closed);

        let brokers = [far.addresses.as_str(), near.addresses.as_str()];
        let _a = s.host("a").top("kafka.brokers", brokers).start();
        s.assert_flowing([0, 2]);
        assert_eq!(s.checker().safe().unfinished, [(1, 0), (3, 0)]);
        far.set(Link::Open);
        s.checker().exactly_once();
    }
}
