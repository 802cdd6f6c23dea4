//! Logs that lose their end, and then give the same offsets to other records.

use std::collections::BTreeMap;
use std::ops::Range;

use penstock_core::Output;
use penstock_tests::scenario::in_partition;
use penstock_tests::*;

/// A frozen host keeps its partitions while brokers restart.
const LONG_SESSION_MS: u64 = 120_000;

/// Records for partition 0, each with a key of its own.
fn numbered(name: &str, offsets: Range<i64>) -> Vec<Output> {
    offsets.map(|offset| in_partition(0, record(format!("{name}{offset}"), name))).collect()
}

/// Judges only the records that took the lost ones' place, from offset 100 on.
fn after_the_cut<'a>(s: &'a Scenario, group: &str, topic: &str, since_us: u64) -> Checker<'a> {
    Checker {
        group: group.to_owned(),
        topic: topic.to_owned(),
        since_us,
        starts: BTreeMap::from([(0, 100), (1, 1)]),
        ..s.checker()
    }
}

#[track_caller]
fn assert_reported(host: &Host, topic: &str) {
    let warning = wait_for("the warning", || {
        host.logged("the log was truncated").into_iter().find(|line| line["topic"] == topic)
    });
    assert_eq!(warning["offset"], 100, "{warning}");
}

#[test]
fn records_that_replace_a_lost_end_are_handled_by_running_and_by_restarted_hosts() {
    let mut s = Scenario::on(Cluster::private(Protocol::Classic.servers()), Protocol::Classic);
    let [sparse, stopped, longer, shorter] =
        ["in", "stopped", "longer", "shorter"].map(|suffix| s.create(suffix, 1, &[]));
    let running = s.name("running");
    // Each with its group, and its end after the new records.
    let cases = [
        (&sparse, s.group.clone(), 250),
        (&stopped, s.group.clone(), 250),
        (&longer, running.clone(), 250),
        (&shorter, running.clone(), 150),
    ];
    for (topic, _, _) in &cases {
        // Two writes, since the cut needs a batch to start at 100.
        for offsets in [0..100, 100..200] {
            let mut records = numbered("old", offsets);
            if *topic == &sparse {
                records[10].value = Some(b"!b:fail".to_vec());
            }
            s.kafka.produce(topic, records);
        }
    }
    let a = s
        .host("a")
        .property("session.timeout.ms", LONG_SESSION_MS)
        .set("group", &*running)
        .set("topics", [&*longer, &*shorter])
        .start();
    let [first, second] = ["b", "c"]
        .map(|name| s.host(name).set("topics", [&*sparse, &*stopped]).set("max_attempts", 0));
    let mut b = first.start();
    s.await_commit(0, |commit| {
        commit.high_water == 200 && commit.unfinished.iter().map(|gap| gap.offset).eq([10, 110])
    });
    for (topic, group, _) in &cases[1..] {
        after_the_cut(&s, group, topic, 0).await_commits();
    }
    b.stop();

    a.signal(Signal::STOP);
    s.cluster.command("stop kafka-1");
    for (topic, _, _) in &cases {
        s.cluster.command(&format!("cut-log kafka-1 {topic} 0 100"));
    }
    s.cluster.command("start kafka-1");
    let since_us = now_ms() * 1000;
    for (topic, _, end) in &cases {
        s.kafka.produce(topic, numbered("new", 100..*end));
        assert_eq!(s.kafka.log_end(topic, 0), *end);
    }
    a.signal(Signal::CONT);
    let c = second.start();

    for (topic, group, end) in &cases {
        let found = after_the_cut(&s, group, topic, since_us).complete();
        assert_eq!(found.records as i64, end - 100, "{topic}");
        // The new record inherits nothing from the one that failed at its offset.
        assert_eq!(found.attempts((0, 110))[0], 1, "{topic}");
        let below: Vec<i64> =
            found.audits.iter().map(|call| call.offset).filter(|&offset| offset < 100).collect();
        assert_eq!(below, if *topic == &sparse { vec![10] } else { vec![] }, "{topic}");
        assert_reported(if *group == running { &a } else { &c }, topic);
    }
    for host in [&a, &c] {
        host.await_number("totals/log_truncations", 2);
        assert!(host.get("/metrics", None).1.contains("penstock_log_truncations_total"));
    }
}

#[test]
fn too_few_replicas_are_named_and_an_unclean_election_skips_no_record() {
    let mut s = Scenario::on(Cluster::private("--brokers 3 --zookeepers 0"), Protocol::Classic);
    let out = s.name("out");
    let unclean = [("unclean.leader.election.enable", "true")];
    s.kafka.create_replicated(&s.topic, &[&[1, 2], &[3, 1]], &unclean);
    s.kafka.create_replicated(&out, &[&[3, 2]], &[("min.insync.replicas", "2")]);
    s.produce(numbered("old", 0..100));
    let a = s
        .host("a")
        .property("session.timeout.ms", LONG_SESSION_MS)
        .set("outputs", [&*out, &*s.audit])
        .start();
    s.await_commit(0, |commit| commit.base == 100);
    // Only one of the three brokers can answer this.
    assert_eq!(s.host("b").command("groups").json()[0]["state"], "stable");

    // Broker 2 misses these records, and the output topic is left with one replica.
    s.cluster.command("stop kafka-2");
    s.produce(numbered("old", 100..200));
    s.await_commit(0, |commit| commit.base == 200);
    s.put(1, &[("k", &*format!("output={out}"))]);
    let cause = "min.insync.replicas is 2";
    wait_until("`blocked` to name the cause", || a.command("blocked").succeeds().contains(cause));
    a.await_log(cause);
    a.await_number("totals/produce_errors", 1);
    assert_eq!(s.await_commit(1, |_| true).base, 0);

    a.signal(Signal::STOP);
    s.cluster.command("stop kafka-1");
    s.cluster.command("start kafka-2");
    wait_until("the election", || s.kafka.leaders(&s.topic)[0] == 2);
    let since_us = now_ms() * 1000;
    s.produce(numbered("new", 100..250));
    assert_eq!(s.kafka.log_end(&s.topic, 0), 250);
    a.signal(Signal::CONT);

    assert_eq!(after_the_cut(&s, &s.group, &s.topic, since_us).complete().records, 150);
    assert_reported(&a, &s.topic);
    a.await_number("totals/log_truncations", 1);
    assert!(!s.kafka.read(&out).is_empty());
}
