//! A record is given up on only for failures that are its own.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use penstock_core::Ordering;
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;

/// Nothing here sets `breaker`.
fn dead_lettering() -> (Scenario, HostSetup) {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let setup = s.host_with_dead_letters("a").set("max_attempts", 3);
    (s, setup)
}

fn assert_outage_costs_nothing(records: usize, keys: usize) {
    let (s, setup) = dead_lettering();
    let (is_up, requests) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let (flag, counter) = (is_up.clone(), requests.clone());
    let server = Server::start(move |_| {
        counter.fetch_add(1, SeqCst);
        Reply::With(if flag.load(SeqCst) { 200 } else { 500 }, String::new(), String::new())
    });
    s.fill(records, keys, "deliver");
    let a = setup.set("allow_http", &*server.url).set("env.SINK", &*server.url).start();
    wait_until("the breaker to open", || {
        assert_eq!(a.number("totals/dead_letters"), 0);
        a.status()["breaker"] == "open" && a.number("calls_in_flight") == 0
    });
    let before = requests.load(SeqCst);
    wait_until("probes that fail", || requests.load(SeqCst) >= before + 4);

    is_up.store(true, SeqCst);
    let found = s.checker().exactly_once();
    assert_eq!((found.records, found.dead_letters), (records, 0));
}

#[test]
fn by_default_an_outage_dead_letters_nothing() {
    assert_outage_costs_nothing(2000, 500);
}

#[test]
fn by_default_an_outage_dead_letters_nothing_on_a_topic_with_few_keys() {
    assert_outage_costs_nothing(30, 3);
}

#[test]
fn a_lone_failing_record_is_spared_until_the_patience_ends_and_blocked_says_so() {
    let (s, setup) = dead_lettering();
    s.put(0, &[("k", "fail")]);
    let a = setup.ready();
    wait_until("`blocked` to say why", || {
        assert_eq!(a.number("totals/dead_letters"), 0);
        a.command("blocked").succeeds().contains("breaker.patience")
    });
    a.await_number("totals/retries", 6);
    assert_eq!(a.number("totals/dead_letters"), 0);

    a.reload(&setup.set("breaker.patience", "1s"));
    assert_eq!(s.checker().exactly_once().dead_letters, 1);
}

#[test]
fn the_default_breaker_lets_one_bad_record_among_good_ones_be_given_up_on() {
    let (s, setup) = dead_lettering();
    s.produce((0..200).map(|key| record(key, if key == 100 { "!fail" } else { "" })));
    let a = setup.start();
    assert_eq!(s.checker().exactly_once().dead_letters, 1);
    assert_eq!(s.kafka.read(&s.dead_letters)[0].header("__dlq.errors.offset"), Some("100"));
    assert_eq!(a.status()["breaker"], "closed");
    assert_eq!(a.number("totals/breaker_openings"), 0);
}

#[test]
fn a_record_that_hangs_in_a_batch_costs_the_others_no_attempt() {
    let (s, setup) = dead_lettering();
    s.produce((0..10).map(|key| record(key, if key == 7 { "!hang" } else { "" })));
    let a = setup
        .set("handler", guest("batched").to_str())
        .set("ordering", "partition")
        .set("batch.max_records", 10)
        .set("batch.linger", "1s")
        .set("ack_timeout", "3s")
        .set("max_attempts", 1)
        .start();
    let found = Checker { ordering: Ordering::Partition, ..s.checker() }.exactly_once();
    a.await_log("batch [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]");
    assert_eq!((found.dead_letters, found.calls((0, 7)).len()), (1, 0));
    assert!(found.audits.len() == 9 && found.audits.iter().all(|call| call.attempt == 1));
}
