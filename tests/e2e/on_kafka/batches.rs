//! Batch handlers.

use penstock_tests::*;

fn batching(partitions: i32) -> (Scenario, HostSetup) {
    batching_under(Protocol::Consumer, partitions)
}

fn batching_under(protocol: Protocol, partitions: i32) -> (Scenario, HostSetup) {
    let s = Scenario::new(protocol);
    s.input(partitions);
    let setup = s.host_with_dead_letters("a").set("handler", guest("batched").to_str());
    (s, setup)
}

/// The offsets of each call so far.
fn batches(host: &Host) -> Vec<Vec<i64>> {
    let offsets = |line: serde_json::Value| {
        serde_json::from_str(&line["message"].as_str().unwrap()[6..]).unwrap()
    };
    host.logged("\"batch [").into_iter().map(offsets).collect()
}

#[test]
fn a_batch_is_filled_by_count_by_bytes_or_by_time() {
    for (key, value, records, sizes) in [
        ("max_records", "4", 8, vec![4, 4]),
        ("max_bytes", "2500 B", 5, vec![2, 2]),
        ("linger", "3s", 3, vec![3]),
    ] {
        let (s, setup) = batching(1);
        s.produce((0..records).map(|index| record(index, vec![b'x'; 1000])));
        let a = setup.set("batch.linger", "1h").set(&format!("batch.{key}"), value).start();
        a.await_number("totals/finished", sizes.iter().sum::<usize>() as u64);
        assert_eq!(batches(&a).iter().map(Vec::len).collect::<Vec<_>>(), sizes, "{key}");
    }
}

#[test]
fn each_record_has_its_own_verdict_and_keys_keep_their_order() {
    let (s, setup) = batching(3);
    let script = |index: usize| ["", "retry=1", "", "reject", "", "", ""][index % 7];
    s.produce((0..600).map(|index| record(index % 40, format!("!{}", script(index)))));
    let a = setup.start();
    assert_eq!(s.checker().exactly_once().dead_letters, 86);
    assert!(batches(&a).iter().any(|batch| batch.len() > 5));
}

#[test]
fn under_partition_ordering_the_records_after_a_retry_come_again() {
    let (s, setup) = batching(1);
    s.put(0, &[("a", ""), ("b", "retry=1"), ("c", ""), ("d", "")]);
    let a = setup
        .set("ordering", "partition")
        .set("batch.linger", "2s")
        .set("batch.max_records", 4)
        .start();
    let found =
        Checker { ordering: penstock_core::Ordering::Partition, ..s.checker() }.exactly_once();
    assert_eq!(batches(&a), [vec![0, 1, 2, 3], vec![1, 2, 3]]);
    assert_eq!(found.attempts((0, 2)), [1]);
}

#[test]
fn a_trap_splits_the_batch_until_the_guilty_record_stands_alone() {
    for fault in ["panic", "allocate", "spin"] {
        let (s, setup) = batching(1);
        s.produce((0..16).map(|index| {
            record(index, if index == 11 { format!("!{fault}") } else { String::new() })
        }));
        let setup =
            setup.set("batch.linger", "1h").set("batch.max_records", 16).set("max_attempts", 1);
        let a = setup.set("cpu_timeout", "200ms").set("memory_limit", "8MiB").start();
        let found = s.checker().exactly_once();
        assert!(found.dead_letters == 1 && found.calls((0, 11)).is_empty(), "{fault}");
        assert!(found.audits.len() == 15 && found.audits.iter().all(|call| call.attempt == 1));
        assert!(batches(&a).contains(&vec![11]) && batches(&a).contains(&Vec::from_iter(0..8)));
    }
}

#[test]
fn a_wrong_number_of_outcomes_fails_only_the_record_that_causes_it() {
    let (s, setup) = batching(1);
    s.produce([record("a", "drop"), record("b", "")]);
    let _a =
        setup.set("batch.linger", "1h").set("batch.max_records", 2).set("max_attempts", 1).start();
    assert_eq!(s.checker().exactly_once().dead_letters, 1);
    let letter = &s.kafka.read(&s.dead_letters)[0];
    assert_eq!(letter.header("penstock.failure"), Some("bad-batch"));
    assert_eq!(
        letter.header("__dlq.errors.message"),
        Some("the handler gave 0 outcomes for 1 records")
    );
}

#[test]
fn a_hand_over_does_not_wait_for_the_open_batch() {
    let (s, setup) = batching_under(Protocol::Classic, 2);
    s.put_everywhere("k", "");
    let a = setup.set("batch.linger", "1h").set("drain_timeout", "10m").ready();
    wait_until("both open batches", || a.partitions().iter().all(|at| at["unfinished"] == 1));
    let b = s.host("b").start();
    b.await_number("totals/finished", 1);
    assert!(batches(&a).is_empty() && a.number("totals/releases/clean") == 1);
    assert_eq!(s.checker().safe().unfinished.len(), 1);
}
