//! Outputs and dead letters that meet a topic's limits, or find no topic.

use std::collections::HashMap;

use penstock_tests::*;

/// The input has four partitions, and the output topic takes batches of 64 KiB.
fn with_small_output_topic() -> (Scenario, HostSetup, String) {
    let s = Scenario::new(Protocol::Classic);
    s.input(4);
    let out = s.create("out", 1, &[("max.message.bytes", "65536")]);
    let setup = s.host_with_dead_letters("a").set("outputs", [&*out]).set("env.AUDIT", "");
    (s, setup, out)
}

/// Each output holds its record's offset, so within a key they have to rise.
#[track_caller]
fn assert_once_and_in_order(s: &Scenario, host: &Host, out: &str, count: usize) {
    s.checker().await_commits();
    let (outputs, mut newest) = (s.kafka.read(out), HashMap::new());
    for output in &outputs {
        let text = str::from_utf8(output.value.as_deref().unwrap()).unwrap();
        let offset: i64 = text.trim().parse().unwrap();
        let before = newest.insert(output.key.clone(), offset);
        assert!(before < Some(offset), "{offset} landed after {before:?}");
    }
    assert_eq!(outputs.len(), count);
    let kept = (s.kafka.leaders(&s.topic).len() as u64, 0);
    assert_eq!((host.number("totals/assignments"), host.number("totals/lease_expiries")), kept);
}

#[test]
fn outputs_to_a_topic_with_a_small_limit_land_once_and_in_order() {
    let (s, setup, out) = with_small_output_topic();
    s.fill(20_000, 400, &format!("output={out},200"));
    let a = setup.start();
    assert_once_and_in_order(&s, &a, &out, 20_000);
    assert_eq!(s.kafka.read(&s.dead_letters).len(), 0);
}

#[test]
fn an_output_that_is_too_large_reorders_no_valid_one() {
    let (s, setup, out) = with_small_output_topic();
    let bytes = |index: usize| if index % 101 == 50 { 100_000 } else { 200 };
    s.produce((0..2020).map(|index| record(index % 20, format!("!output={out},{}", bytes(index)))));
    let a = setup.start();
    assert_once_and_in_order(&s, &a, &out, 2000);
    let letters = s.kafka.read(&s.dead_letters);
    assert_eq!(letters.len(), 20);
    assert!(letters.iter().all(|letter| letter.value.as_ref().unwrap().ends_with(b",100000")));
}

#[test]
fn a_silent_broker_reorders_no_output_that_waits_for_its_partitions_first() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let (out, relays) = (s.create("out", 4, &[]), Relays::to_kafka(&s.cluster));
    let setup = s.host("a").top("kafka.brokers", relays.addresses.as_str());
    let a = setup.property("session.timeout.ms", ()).set("outputs", [&*out]).set("env.AUDIT", "");
    let a = a.start();
    // The host learns of the topic's partitions, and writes to another one than the key's.
    s.put(0, &[("b", &*format!("output={out},20,0"))]);
    s.checker().await_commits();

    s.put(0, &[("pay", &*format!("sleep=1000;output={out}")); 12]);
    a.await_oldest(0, "running");
    relays.set(Link::Silent);
    a.await_number("totals/acks", 11);
    relays.set(Link::Open);
    assert_once_and_in_order(&s, &a, &out, 13);
}

#[test]
fn an_output_to_a_partition_that_was_just_added_lands() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let out = s.create("out", 1, &[]);
    let _a = s.host_with_dead_letters("a").set("outputs", [&*out, &*s.audit]).start();
    // Each round gives the host the metadata that is stale in the next, unless a refresh falls between.
    for partition in 0..10 {
        if partition > 0 {
            s.kafka.grow_topic(&out, partition + 1);
        }
        s.put(0, &[("k", &*format!("output={out},20,{partition}"))]);
        s.checker().await_commits();
    }
    assert_eq!(s.checker().exactly_once().dead_letters, 0);
    assert_eq!(s.kafka.log_ranges(&out), [(0, 1); 10]);
}

#[test]
fn a_record_that_fits_only_when_compressed_is_dead_lettered() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let large = record("k", format!("!reject|{}", ".".repeat(1_500_000)));
    s.kafka.produce_with(&s.topic, &[("compression.codec", "zstd")], [large]);
    let _a = s.host_with_dead_letters("a").start();
    assert_eq!(s.checker().exactly_once().dead_letters, 1);
}

#[test]
fn a_mistyped_topic_is_reported_and_not_created_and_its_records_can_be_skipped() {
    let s = Scenario::new(Protocol::Classic);
    s.input(2);
    let mistyped = [s.name("dql"), s.name("otu")];
    s.put(0, &[("k", "reject"), ("k", "")]);
    s.put(1, &[("k", &*format!("output={}", mistyped[1])), ("k", "")]);
    let a = s
        .host("a")
        .set("dead_letter_topic", &*mistyped[0])
        .set("outputs", [&*mistyped[1]])
        .set("env.AUDIT", "")
        .start();
    for (partition, topic) in (0..).zip(&mistyped) {
        wait_until("the cause in the status", || {
            let oldest = a.await_oldest(partition, "producing");
            oldest["error"].as_str().is_some_and(|error| error.contains("does not exist"))
        });
        a.await_log(&format!("cannot produce to {topic}"));
        assert_eq!(s.await_commit(partition, |_| true).base, 0);

        let place = format!("--topic {} --partition {partition} --offset 0", s.topic);
        a.command(&format!("blocked skip {place}")).succeeds();
        s.await_commit(partition, |commit| commit.base == 2);
    }
    a.await_number("totals/skipped", 2);
    assert!(mistyped.iter().all(|topic| s.kafka.leaders(topic).is_empty()));
}
