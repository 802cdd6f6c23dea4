//! Records and commits.

use penstock_core::checkpoint::{Checkpoint, Unfinished};
use penstock_core::{Header, Ordering, Output};
use penstock_tests::kafka::TIMEOUT;
use penstock_tests::scenario::in_partition;
use penstock_tests::*;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

each_protocol!(only_the_unfinished_record_runs_again_after_a_crash);

fn offsets(checkpoint: &Checkpoint) -> Vec<i64> {
    checkpoint.unfinished.iter().map(|entry| entry.offset).collect()
}

fn only_the_unfinished_record_runs_again_after_a_crash(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    s.put(0, &[("x", ""), ("y", "a:fail"), ("z", "")]);
    let mut a = s.host("a").set("max_attempts", 0).start();
    s.await_commit(0, |commit| {
        commit.high_water == 3 && commit.unfinished.first().is_some_and(|y| y.failed_attempts >= 3)
    });
    a.kill();
    let last = s.await_commit(0, |_| true);
    assert_eq!((last.base, offsets(&last)), (1, vec![1]));
    assert_eq!(s.checker().safe().unfinished, [(0, 1)]);

    let _b = s.host("b").start();
    let findings = s.checker().exactly_once();
    assert_eq!(findings.calls_on("b"), 1);
    assert_eq!(findings.attempts((0, 1)).pop(), Some(last.unfinished[0].failed_attempts + 1));
}

#[test]
fn inherited_records_survive_a_second_crash() {
    let s = Scenario::new(Protocol::Classic);
    s.create("in", 1, &[("max.message.bytes", "4000000")]);
    let plain = |key: usize| record(key, vec![b'.'; 1000]);
    s.put(0, &[("first", "a:hang")]);
    s.produce((0..10).map(plain));
    s.produce(
        ["wall", "second wall"]
            .map(|key| record(key, format!("!a:hang;b:hang|{}", ".".repeat(3 << 20)))),
    );
    s.produce((0..10).map(plain));
    s.put(0, &[("second", "a:hang;b:reject"), ("after", "")]);
    let mut a = s.host("a").start();
    s.await_commit(0, |commit| commit.high_water == 25 && offsets(commit) == [0, 11, 12, 23]);
    a.kill();

    // The walls take all of this host's buffer, so it never gets as far as the second record.
    let mut b = s.host("b").top("host.buffer_memory", "4MiB").start();
    let last = s.await_commit(0, |commit| commit.base == 11);
    assert!(b.number("partitions/0/position") < 23);
    b.kill();
    assert_eq!((offsets(&last), last.high_water), (vec![11, 12, 23], 25));

    let _c = s.host("c").start();
    let findings = s.checker().exactly_once();
    assert_eq!((findings.calls_on("b"), findings.calls_on("c")), (1, 3));
}

#[test]
fn aborted_transactions_and_markers_leave_no_lag() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let mut config = s.kafka.config();
    config.set("transactional.id", &s.group).set("linger.ms", "0").set("retry.backoff.ms", "5");
    let producer: BaseProducer = config.create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for transaction in 1..=100 {
        producer.begin_transaction().unwrap();
        for index in 0..3 {
            producer
                .send(
                    BaseRecord::to(&s.topic).key(&format!("{}", transaction + index)).payload("v"),
                )
                .unwrap();
        }
        while producer.in_flight_count() > 0 {
            producer.poll(std::time::Duration::from_millis(1));
        }
        match transaction % 5 {
            0 => producer.abort_transaction(TIMEOUT).unwrap(),
            _ => producer.commit_transaction(TIMEOUT).unwrap(),
        }
    }
    assert!(s.kafka.log_ranges(&s.topic).iter().map(|range| range.1).sum::<i64>() > 400);
    let a = s.host("a").start();
    assert_eq!(s.checker().exactly_once().audits.len(), 240);
    assert_eq!(a.number("totals/acks"), 240);
}

#[test]
fn a_record_that_was_compacted_away_frees_the_commit() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.put(0, &[("k", "hang"), ("other", "")]);
    let mut a = s.host("a").start();
    s.await_commit(0, |commit| commit.high_water == 2 && offsets(commit) == [0]);
    a.kill();

    s.produce((0..100_000).map(|_| record("k", "")));
    let compact = [
        ("cleanup.policy", "compact"),
        ("segment.ms", "100"),
        ("min.cleanable.dirty.ratio", "0.0"),
    ];
    s.kafka.configure_topic(&s.topic, &compact);
    wait_until("compaction", || {
        sleep_ms(200);
        s.put(0, &[("k", "")]);
        s.kafka.read(&s.topic).len() < 100
    });
    s.kafka.configure_topic(&s.topic, &[]);
    assert_ne!(s.kafka.read(&s.topic)[0].offset, 0);

    let b = s.host("b").top("host.buffer_memory", "4MiB").start();
    assert!(s.checker().exactly_once().calls((0, 0)).is_empty());
    wait_until("an empty buffer", || b.number("buffer_bytes") == 0);
}

#[test]
fn odd_bytes_reach_the_handler_and_the_dead_letter() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let fields = [None, Some(vec![]), Some(vec![0xff, 0, 0xc3])];
    let header =
        |name: &[u8], value: &Option<Vec<u8>>| Header { name: name.to_vec(), value: value.clone() };
    let headers: Vec<Header> = fields
        .iter()
        .flat_map(|value| [header(b"same", value), header(b"\xff\xfe", value), header(b"", value)])
        .collect();
    let pairs =
        fields.iter().flat_map(|key| fields.iter().map(move |value| (key.clone(), value.clone())));
    s.produce(pairs.map(|(key, value)| Output {
        key,
        value,
        headers: headers.clone(),
        ..Output::default()
    }));
    assert!(
        s.kafka
            .read(&s.topic)
            .iter()
            .all(|stored| stored.headers[1] == (b"\xff\xfe".to_vec(), None))
    );

    // The checker compares what the handler saw, and what each letter holds, with the source.
    let mut a = s.host_with_dead_letters("a").script("reject").start();
    let findings = s.checker().exactly_once();
    assert_eq!((findings.audits.len(), findings.dead_letters), (9, 9));
    a.stop();
}

#[test]
fn every_codec_and_large_records_are_delivered() {
    let s = Scenario::new(Protocol::Classic);
    s.create("in", 6, &[("max.message.bytes", "20000000")]);
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let records = (0..200)
            .map(|index| record(index, codec.repeat(50)))
            .chain([record(codec, vec![b'x'; 5_000_000])]);
        s.kafka.produce_with(&s.topic, &[("compression.codec", codec)], records);
    }
    s.produce([record("giant", vec![b'x'; 17_000_000])]);
    let _a =
        s.host_with_dead_letters("a").set("memory_limit", "16MiB").set("max_attempts", 1).start();
    assert_eq!(s.checker().exactly_once().audits.len(), 804);
    let [letter] = &s.kafka.read(&s.dead_letters)[..] else { panic!("expected one dead letter") };
    assert_eq!(letter.header("penstock.failure"), Some("memory-limit"));
    assert!(letter.header("__dlq.errors.message").unwrap().contains("17000005 bytes"));
}

#[test]
fn untrustworthy_metadata_skips_nothing() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let claiming = |base, high_water| {
        Checkpoint {
            base,
            high_water,
            unfinished: vec![Unfinished::untried(base)],
            ..Checkpoint::default()
        }
        .encode(4096)
    };
    let cases = [
        ("{\"written\":\"by another tool\"}".to_owned(), "another tool"),
        (claiming(0, 10).replacen("AAAA", "AABA", 1), "damaged"),
        (claiming(2, 10), "made for offset 2"),
        (claiming(0, 11), "beyond the log's end"),
    ];
    for (partition, (metadata, _)) in (0..).zip(&cases) {
        s.produce((0..10).map(|key| in_partition(partition, record(key, ""))));
        s.kafka.commit(&s.group, &s.topic, partition, 0, metadata);
    }
    let a = s.host("a").start();
    assert_eq!(s.checker().exactly_once().audits.len(), 40);
    for (partition, (_, warning)) in cases.iter().enumerate() {
        let line = a.await_log(warning);
        assert_eq!((&line["level"], &line["partition"]), (&"WARN".into(), &partition.into()));
    }
}

#[test]
fn a_partition_slows_before_its_acks_outgrow_the_metadata() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let alternate =
        |index| if index % 2 == 0 { record("stuck", "!a:fail") } else { record(index, "") };
    s.produce((0..24_000).map(|index| in_partition(0, alternate(index))));
    let mut a = s.host("a").set("max_attempts", 0).start();
    let full = s.await_commit(0, |commit| commit.unfinished.len() > 10_000);
    assert!(full.encode(4096).len() > 3400);
    s.assert_flowing([1]);
    assert_eq!(a.number("totals/commit_errors"), 0);
    a.stop();
    assert!(s.await_commit(0, |_| true).high_water < 24_000);

    let _b = s.host("b").start();
    s.checker().exactly_once();
}

#[test]
fn a_rejected_record_blocks_until_the_handler_changes() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.put(0, &[("k", "reject=politely"), ("k", ""), ("other", "")]);
    let setup = s.host("a").own_compile_cache();
    let mut a = setup.start();
    assert_eq!(a.await_oldest(0, "blocked")["error"], "refused politely");
    a.stop();

    let mut a = setup.start();
    assert_eq!(a.await_oldest(0, "blocked")["offset"], 0);
    assert_eq!(a.await_log("loaded")["cached"], true);
    a.stop();
    assert_eq!(s.checker().safe().audits.len(), 2);

    // This one is built from the WIT alone, and acks whatever it gets.
    let echo = s.create("echo", 1, &[]);
    let _a = setup
        .set("handler", guest("bare").to_str())
        .set("outputs", [echo.as_str()])
        .set("env.ECHO", echo.as_str())
        .start();
    s.checker().await_commits();
    let values: Vec<_> =
        s.kafka.read(&echo).into_iter().map(|echoed| echoed.value.unwrap()).collect();
    assert_eq!(values, [&b"!reject=politely"[..], b"!"]);
}

#[test]
fn partition_ordering_runs_one_record_at_a_time() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    s.produce(
        (0..300).map(|index| record(index, if index % 25 == 0 { "!retry=1" } else { "!sleep=1" })),
    );
    let _a = s.host("a").set("ordering", "partition").start();
    Checker { ordering: Ordering::Partition, ..s.checker() }.exactly_once();
}

#[test]
fn unordered_records_of_one_key_run_together_and_the_checker_notices() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.put(0, &[("k", "retry_after=1000"), ("k", "")]);
    let _a = s.host("a").set("ordering", "none").start();
    Checker { ordering: Ordering::None, ..s.checker() }.exactly_once();
    assert_eq!(s.checker().inspect().out_of_order, [(0, 0)]);
}

#[test]
fn the_checker_notices_a_commit_that_passed_an_unhandled_record() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.put(0, &[("k", ""), ("k", "")]);
    s.kafka.commit(&s.group, &s.topic, 0, 1, "");
    assert_eq!(s.checker().inspect().lost, [(0, 0)]);
}

#[test]
fn one_partition_runs_as_many_keys_at_once_as_concurrency_allows() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.fill(1000, 250, "a:hang;b:sleep=100");
    let mut a = s.host("a").set("concurrency", 200).set("drain_timeout", "10ms").start();
    a.await_number("instances", 200);
    assert_eq!((a.number("calls_in_flight"), a.number("instances")), (200, 200));
    a.stop();
    let _b = s.host("b").set("concurrency", 200).start();
    s.checker().exactly_once();
}

mod own_cluster {
    use super::*;

    #[test]
    fn metadata_shrinks_to_what_the_broker_allows() {
        let s = Scenario::on(
            Cluster::private("--zookeepers 0 --set offset.metadata.max.bytes=600"),
            Protocol::Consumer,
        );
        s.input(1);
        s.produce((0..8000).map(|index| {
            if index % 2 == 0 { record("stuck", "!a:fail") } else { record(index, "") }
        }));
        let mut a = s.host("a").set("max_attempts", 0).start();
        a.await_number("totals/commit_errors", 1);
        s.await_commit(0, |commit| commit.unfinished.len() > 500);
        a.stop();
        let _b = s.host("b").start();
        s.checker().complete();
    }
}
