//! Outputs and dead letters.

use penstock_core::Output;
use penstock_tests::scenario::in_partition;
use penstock_tests::*;

#[test]
fn a_dead_letter_for_an_ancient_record_survives_retention() {
    let s = Scenario::new(Protocol::Classic);
    s.create("in", 6, &[("retention.ms", "-1")]);
    let hour = [("retention.ms", "3600000")];
    s.create("dlq", 1, &hour);
    let ancient = Output { timestamp_ms: Some(1000), ..record("k", "!reject=for good") };
    s.produce([ancient.clone()]);
    let _a = s.host_with_dead_letters("a").start();
    s.checker().exactly_once();

    // A copy that keeps its date shows that retention has really run.
    let control = s.create("control", 1, &hour);
    s.kafka.produce(&control, [ancient]);
    wait_until("retention", || s.kafka.log_ranges(&control) == [(1, 1)]);
    let [letter] = &s.kafka.read(&s.dead_letters)[..] else { panic!("expected one dead letter") };
    assert_eq!(letter.header("penstock.timestamp"), Some("1000"));
    assert_eq!(letter.header("__dlq.errors.message"), Some("refused for good"));
    assert_eq!(letter.header("__dlq.errors.group"), Some(&*s.group));
}

/// Partition 0 is held at its first record, with this error in the status, while partition 1 flows.
fn assert_blocks(s: &Scenario, host: &Host, error: &str) {
    wait_until("the error in the status", || {
        host.await_oldest(0, "producing")["error"].as_str().is_some_and(|text| text.contains(error))
    });
    host.await_log(error);
    s.assert_flowing([1]);
    assert_eq!(s.await_commit(0, |_| true).base, 0);
}

#[test]
fn an_absent_dead_letter_topic_blocks_until_it_exists() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    s.put(0, &[("k", "reject")]);
    let a = s.host("a").set("dead_letter_topic", s.dead_letters.as_str()).start();
    assert_blocks(&s, &a, "does not exist");
    s.checker().safe();
    s.create("dlq", 1, &[]);
    assert_eq!(s.checker().exactly_once().attempts((0, 0)), [1]);
}

#[test]
fn a_small_dead_letter_topic_blocks_until_it_is_raised() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    s.create("dlq", 1, &[("max.message.bytes", "2000")]);
    s.produce([in_partition(0, record("k", [b"!reject|".to_vec(), noise(5000)].concat()))]);
    let a = s.host_with_dead_letters("a").start();
    assert_blocks(&s, &a, "max.message.bytes");
    s.checker().safe();
    s.kafka.configure_topic(&s.dead_letters, &[]);
    assert_eq!(s.checker().exactly_once().attempts((0, 0)), [1]);
}

#[test]
fn an_unreachable_dead_letter_topic_blocks_until_it_answers() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let relays = Relays::to_kafka(&s.cluster);
    relays.set(Link::NoProduce);
    s.put(0, &[("k", "reject")]);
    let a = s
        .host_with_dead_letters("a")
        .top("kafka.brokers", relays.addresses.as_str())
        .set("env.AUDIT", "")
        .start();
    assert_eq!(a.await_log("holds the commit back")["state"], "producing");
    s.assert_flowing([1]);
    assert_eq!(s.await_commit(0, |_| true).base, 0);
    relays.set(Link::Open);
    s.checker().await_commits();
    assert_eq!((s.kafka.read(&s.dead_letters).len(), a.number("totals/rejects")), (1, 1));
}

#[test]
fn an_absent_output_topic_blocks_and_then_keeps_order() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let out = s.name("out");
    s.put(0, &[("k", &*format!("output={out}")); 50]);
    let a = s.host("a").set("outputs", [out.as_str(), &s.audit]).start();
    assert_blocks(&s, &a, "does not exist");
    s.create("out", 1, &[]);
    s.checker().complete();
    assert_eq!(a.number("totals/acks"), 51);
    let written = s
        .kafka
        .read(&out)
        .into_iter()
        .map(|output| String::from_utf8(output.value.unwrap()).unwrap());
    assert_eq!(
        written.map(|text| text.trim().parse().unwrap()).collect::<Vec<i32>>(),
        Vec::from_iter(0..50)
    );
}

#[test]
fn a_faulty_output_rejects_its_own_record_and_no_other() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let out = s.create("out", 1, &[("max.message.bytes", "2000")]);
    let faults = [
        (format!("output={out},5000"), "too large"),
        (format!("output={out},10,7"), "no such partition"),
        ("output=forbidden".to_owned(), "add \"forbidden\" to `outputs`"),
    ];
    // Each of these fits the topic, though a batch of them does not.
    s.fill(20, 20, &format!("output={out},1000"));
    s.produce(faults.iter().map(|(script, _)| record(script, format!("!{script}"))));
    let _a =
        s.host_with_dead_letters("a").set("outputs", [out.as_str()]).set("env.AUDIT", "").start();
    s.checker().await_commits();
    assert_eq!(s.kafka.read(&out).len(), 20);
    let letters = s.kafka.read(&s.dead_letters);
    assert_eq!(letters.len(), faults.len());
    for (script, reason) in &faults {
        let letter =
            letters.iter().find(|letter| letter.key.as_deref() == Some(script.as_bytes())).unwrap();
        assert_eq!(letter.header("penstock.failure"), Some("bad-output"));
        assert!(letter.header("__dlq.errors.message").unwrap().contains(reason), "{letter:?}");
    }
}

#[test]
fn outputs_are_partitioned_as_the_java_producer_would() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let out = s.create("out", 7, &[]);
    s.put(0, &[("21", &*format!("output={out}")), ("foobar", &*format!("output={out}"))]);
    let _a = s.host("a").set("outputs", [out.as_str(), &s.audit]).start();
    s.checker().exactly_once();
    // The murmur2 hashes of these keys, as Kafka's own tests give them.
    for (key, hash) in [("21", -973_932_308), ("foobar", -790_332_482)] {
        let output = s
            .kafka
            .read(&out)
            .into_iter()
            .find(|output| output.key.as_deref() == Some(key.as_bytes()))
            .unwrap();
        assert_eq!(output.partition, (hash & i32::MAX) % 7);
    }
}

#[test]
fn the_example_routes_retries_and_dead_letters() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    s.produce((0..3000).map(orders::sample));
    let (setup, checker) = orders::route(&s);
    let a = setup.start();
    let findings = checker.exactly_once();
    assert_eq!((findings.records, findings.dead_letters, a.number("totals/retries")), (3000, 3, 3));
}
