//! Topics that are missing, grow, go and come back, and where reading starts.

use std::collections::{BTreeMap, BTreeSet};

use penstock_core::TopicPartition;
use penstock_kafka::Tool;
use penstock_tests::scenario::in_partition;
use penstock_tests::*;

each_protocol!(
    a_missing_topic_is_named_and_read_once_it_appears,
    a_pattern_finds_new_topics_and_reads_them_from_their_beginning,
    a_start_at_latest_is_committed_before_the_host_is_ready,
    two_hosts_that_start_at_latest_together_replay_nothing,
    a_broadcast_host_resumes_after_a_crash_and_cleans_up_on_leaving,
    partitions_added_under_latest_are_read_from_their_beginning,
    a_deleted_topic_leaves_nothing_behind,
    a_recreated_topic_is_read_from_its_beginning,
    a_topic_that_is_recreated_longer_unseen_is_read_from_its_beginning,
);

fn other<'a>(s: &'a Scenario, topic: &str) -> Checker<'a> {
    Checker { topic: topic.to_owned(), ..s.checker() }
}

/// Fills the input with records that must never be read, and returns a checker that knows.
fn with_history(s: &Scenario) -> Checker<'_> {
    s.input(6);
    s.fill(60, 60, "say=history");
    let starts: BTreeMap<i32, i64> = (0..)
        .zip(s.kafka.log_ranges(&s.topic))
        .map(|(partition, (_, end))| (partition, end))
        .collect();
    Checker { starts, ..s.checker() }
}

fn a_missing_topic_is_named_and_read_once_it_appears(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let late = s.name("late");
    let a = s.host("a").set("topics", [&*s.topic, &late]).ready();
    s.assert_flowing(0..6);
    assert_eq!(a.await_log("does not exist")["topic"], *late);
    assert_eq!(a.status()["missing_topics"][0], *late);

    s.create("late", 2, &[]);
    s.kafka.produce(&late, (0..10).map(|key| record(key, "")));
    assert_eq!(other(&s, &late).exactly_once().records, 10);
    assert!(a.status()["missing_topics"][0].is_null());
    assert_eq!(a.number("totals/assignments"), 8);
}

fn a_pattern_finds_new_topics_and_reads_them_from_their_beginning(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let a = s
        .host("a")
        .set("topics", [format!("^{}\\.in", s.group)])
        .set("start_from", "latest")
        .ready();
    for suffix in ["in", "input"] {
        let topic = s.create(suffix, 2, &[]);
        s.kafka.produce(&topic, (0..10).map(|key| record(key, "")));
        assert_eq!(other(&s, &topic).exactly_once().records, 10);
    }
    a.await_share(4);
}

fn a_start_at_latest_is_committed_before_the_host_is_ready(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let checker = with_history(&s);
    let setup = s.host("a").set("start_from", "latest").set("commit_interval", "60s");
    setup.ready().kill();
    s.fill(30, 30, "");
    let _a = setup.start();
    assert_eq!(checker.exactly_once().audits.len(), 30);
}

fn two_hosts_that_start_at_latest_together_replay_nothing(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let checker = with_history(&s);
    let hosts = ["a", "b"].map(|name| s.host(name).set("start_from", "latest").start());
    await_shares(&hosts, 3);
    s.fill(30, 30, "");
    assert_eq!(checker.exactly_once().audits.len(), 30);
}

fn a_broadcast_host_resumes_after_a_crash_and_cleans_up_on_leaving(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let history = with_history(&s);
    let own_audit = s.create("audit-b", 1, &[]);
    let setup = s.host("a").set("broadcast", true);
    let mut a = setup.ready();
    let b = s
        .host("b")
        .set("broadcast", true)
        .set("env.AUDIT", &*own_audit)
        .set("outputs", [&*own_audit])
        .ready();
    let group = |host: &Host| host.status()["group"].as_str().unwrap().to_owned();
    let ours = Checker { group: group(&a), starts: history.starts.clone(), ..s.checker() };
    let theirs = Checker { group: group(&b), evidence: vec![own_audit], ..history };
    s.fill(30, 30, "");
    ours.exactly_once();

    a.kill();
    s.fill(30, 30, "");
    let mut a = setup.start();
    assert_eq!((ours.exactly_once().audits.len(), theirs.exactly_once().audits.len()), (60, 60));

    assert!(s.kafka.has_group(&ours.group));
    a.stop();
    assert!(!s.kafka.has_group(&ours.group));
    assert_ne!(group(&setup.ready()), ours.group);
}

fn partitions_added_under_latest_are_read_from_their_beginning(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let checker = with_history(&s);
    let setup = s.host("a").set("start_from", "latest");
    let mut a = setup.ready();
    s.kafka.grow_topic(&s.topic, 7);
    s.put(6, &[("k", ""); 5]);
    assert_eq!(checker.exactly_once().audits.len(), 5);

    // This time no host sees it happen: only the commits know how many there were.
    a.stop();
    s.kafka.grow_topic(&s.topic, 8);
    s.put(7, &[("k", ""); 5]);
    let _a = setup.start();
    assert_eq!(checker.exactly_once().audits.len(), 10);
}

fn a_deleted_topic_leaves_nothing_behind(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let doomed = s.name("doomed");
    s.kafka.create_topic(&doomed, 3, &[]);
    s.kafka.produce(&doomed, (0..30).map(|key| record(key, "!hang")));
    let setup = s.host("a").set("topics", [&*s.topic, &doomed]);
    let a = setup.start();
    a.await_number("calls_in_flight", 30);
    assert!(a.get("/metrics", None).1.contains(&doomed));

    assert!(s.kafka.delete_topics(&[&doomed]));
    a.await_share(6);
    s.assert_flowing(0..6);
    assert_eq!((a.number("calls_in_flight"), a.number("buffer_bytes")), (0, 0));
    assert!(!a.get("/metrics", None).1.contains(&doomed));
    let errors = a.number("totals/commit_errors");
    s.assert_flowing(0..6);
    assert_eq!(a.number("totals/commit_errors"), errors);
    let described = s
        .kafka
        .tool("consumer.group.ConsumerGroupCommand", &format!("--describe --group {}", s.group));
    assert!(
        !described.contains(&doomed) && described.matches(&s.topic).count() == 6,
        "{described}"
    );
    wait_until("`groups` to agree", || setup.described_share() == 6);
    s.checker().exactly_once();
}

fn a_recreated_topic_is_read_from_its_beginning(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    s.put(0, &[("stuck", "hang")]);
    s.fill(300, 60, "");
    let a = s.host("a").start();
    a.await_number("totals/acks", 300);
    let mut ids = vec![s.await_commit(0, |commit| commit.high_water > 1).topic_id];
    for records in [60, 1200] {
        s.kafka.delete_topic(&s.topic);
        // If it grew past the old offsets unseen, records could repeat, as in the next test.
        if records > 60 {
            a.await_share(0);
        }
        let since_us = now_ms() * 1000;
        s.kafka.create_topic(&s.topic, 6, &[]);
        s.fill(records, 60, "");
        for partition in 0..6 {
            s.await_commit(partition, |commit| !ids.contains(&commit.topic_id));
        }
        let findings = Checker { since_us, ..s.checker() }.exactly_once();
        let id = s.await_commit(0, |_| true).topic_id;
        assert!(
            findings.records == records
                && findings.audits.iter().all(|call| call.topic_id == (id.0, id.1))
        );
        ids.push(id);
    }
}

/// The host's old positions are valid in the new log, so only the topic's id gives the change away.
fn a_topic_that_is_recreated_longer_unseen_is_read_from_its_beginning(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(2);
    s.fill(100, 60, "");
    let a = s.host("a").start();
    s.checker().await_commits();
    let old = s.await_commit(0, |_| true).topic_id;
    a.signal(Signal::STOP);
    s.kafka.delete_topic(&s.topic);
    s.kafka.create_topic(&s.topic, 2, &[]);
    s.fill(400, 60, "");
    a.signal(Signal::CONT);

    for (partition, (_, end)) in (0..).zip(s.kafka.log_ranges(&s.topic)) {
        s.await_commit(partition, |commit| commit.topic_id != old && commit.base == end);
    }
    let handled: BTreeSet<_> = (s.checker().inspect().audits.iter())
        .filter(|call| call.topic_id != (old.0, old.1))
        .map(|call| (call.partition, call.offset))
        .collect();
    assert_eq!(handled.len(), 400);
}

/// Of 1,001 records, retention removes the first 900 while a full buffer holds the host back.
fn overtaken_by_retention(s: &Scenario, setup: HostSetup) -> Host {
    s.input(1);
    let large = |_| in_partition(0, record("k", vec![b'x'; 10_000]));
    s.produce((0..=1000).map(large));
    let setup = setup.top("host.buffer_memory", "4MiB");
    let a = setup.clone().script(&format!("throttle_until={}", now_ms() + 3_600_000)).start();
    a.await_number("buffer_bytes", 1 << 20);
    s.kafka.delete_records(&s.topic, 0, 900);
    assert!(a.number("partitions/0/position") < 900);
    a.reload(&setup);
    a
}

#[test]
fn retention_that_overtakes_the_reader_is_logged_and_counted() {
    let s = Scenario::new(Protocol::Classic);
    let a = overtaken_by_retention(&s, s.host("a"));
    assert_eq!(s.checker().exactly_once().records, 101);
    assert!(a.await_log("outside the log")["skipped"].as_str().unwrap().ends_with("..899"));
    assert_eq!(a.number("totals/offset_resets"), 1);
}

#[test]
fn an_overtaken_reader_skips_to_the_end_if_told_to() {
    let s = Scenario::new(Protocol::Consumer);
    let a = overtaken_by_retention(&s, s.host("a").set("on_offset_out_of_range", "latest"));
    s.checker().await_commits();
    assert!(a.await_log("outside the log")["skipped"].as_str().unwrap().ends_with("..1000"));
    s.put(0, &[("k", "")]);
    s.checker().await_commits();
    let calls = s.checker().inspect().audits;
    let in_log = calls.iter().map(|call| call.offset).filter(|&offset| offset >= 900);
    assert_eq!(in_log.collect::<Vec<_>>(), [1001]);
}

#[test]
fn an_overtaken_reader_stops_short_of_the_gap_if_told_to() {
    let s = Scenario::new(Protocol::Consumer);
    let mut a = overtaken_by_retention(&s, s.host("a").set("on_offset_out_of_range", "stop"));
    assert_eq!(a.exit().code(), Some(1));
    a.await_log("on_offset_out_of_range is");
    let findings = s.checker().safe();
    let acks = findings.audits.iter().filter(|call| call.acked).count();
    assert_eq!((s.await_commit(0, |_| true).base, findings.unfinished.len()), (acks as i64, 101));
}

#[test]
fn a_commit_outside_the_log_follows_the_policy() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.fill(10, 10, "");
    s.kafka.delete_records(&s.topic, 0, 4);
    for (index, (commit, policy, acks)) in
        [(50, "earliest", 6), (50, "latest", 0), (1, "latest", 0)].into_iter().enumerate()
    {
        let group = s.name(&index.to_string());
        s.kafka.commit(&group, &s.topic, 0, commit, "");
        let a = s.host("a").set("group", &*group).set("on_offset_out_of_range", policy).start();
        Checker { group, ..s.checker() }.await_commits();
        a.await_log(&format!(
            "offset {commit} is outside the log, which starts at 4 and ends at 10"
        ));
        assert_eq!((a.number("totals/acks"), a.number("totals/offset_resets")), (acks, 1));
    }

    s.kafka.commit(&s.group, &s.topic, 0, 1, "");
    let mut a = s.host("a").set("on_offset_out_of_range", "stop").start();
    assert_eq!(a.exit().code(), Some(1));
    a.await_log("on_offset_out_of_range is");
    assert_eq!(s.kafka.commits(&s.kafka.consumer(&s.group), &s.topic)[&0].0, 1);
}

/// librdkafka remembers that a topic is missing until its older entries expire, for 15 minutes.
#[test]
fn a_client_that_found_a_topic_missing_finds_its_offsets_once_it_is_there() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let late = s.name("late");
    s.kafka.create_topic(&late, 1, &[]);
    s.kafka.delete_topic(&late);
    let lookup = Tool::new(&s.kafka.connection(&[]), &s.group).unwrap().lookup;
    let [first, second] = [&s.topic, &late]
        .map(|topic| TopicPartition { topic: topic.as_str().into(), partition: 0 });
    let both = [first.clone(), second.clone()];
    wait_until("the first topic", || {
        lookup.log_ranges(&both).is_ok_and(|found| found.contains_key(&first))
    });

    let elsewhere = Kafka::new(&s.kafka.brokers);
    elsewhere.create_topic(&late, 1, &[]);
    elsewhere.produce(&late, [record("k", "")]);
    assert_eq!(
        wait_for("the host's lookup", || lookup.log_ranges(&both).ok()?.remove(&second)).end,
        1
    );
    assert_eq!(s.kafka.log_end(&late, 0), 1);
    elsewhere.delete_topic(&late);
}

#[test]
fn setup_sizes_a_chain_of_new_topics_by_its_first_source() {
    let s = Scenario::new(Protocol::Consumer);
    s.create("in", 3, &[("max.message.bytes", "3000000")]);
    let [middle, last] = ["middle", "last"].map(|name| s.name(name));
    // The processor that comes first by name comes last in the chain.
    let setup = (s.host("a").copy_processor("early").set("outputs", &*middle))
        .top("processors.early.group", s.name("early"))
        .top("processors.early.topics", &*middle)
        .top("processors.early.outputs", &*last);
    setup.command("setup --apply").succeeds();
    assert_eq!(s.kafka.topic_settings(&last)["max.message.bytes"], "3000000");
    assert_eq!(s.kafka.leaders(&last).len(), 3);
}
