//! Cells through crashes, restores and changes to their topics.

use std::fs;

use penstock_core::{Cell, Contents};
use penstock_tests::bank::Bank;
use penstock_tests::relay::{END_TRANSACTION, Moment, SEND_OFFSETS};
use penstock_tests::*;

use super::*;

each_kafka_protocol!(the_books_balance_as_hosts_come_and_crash);

fn the_books_balance_as_hosts_come_and_crash(protocol: Protocol) {
    let s = Scenario::new(protocol);
    let bank = Bank::open(&s, 4);
    let traffic = bank.traffic(&s, 200);
    let mut hosts = Vec::new();
    for name in ["a", "b", "c", "d"] {
        let host = bank.host(&s, name, "exactly-once").start();
        host.await_number("totals/finished", 50);
        hosts.push(host);
    }
    hosts[0].kill();
    hosts[1].stop();
    drop(traffic);
    let books = bank.close(&s);
    assert!(books.balance(), "{}", books.summary());
}

#[test]
fn the_books_do_not_balance_when_payments_are_forwarded_at_least_once() {
    let s = Scenario::new(Protocol::Consumer);
    let bank = Bank::open(&s, 1);
    let setup = bank.host(&s, "a", "at-least-once");
    let traffic = bank.traffic(&s, 200);
    let mut a = setup.clone().top("processors.forward.commit_interval", "1s").start();
    a.await_number("totals/finished", 50);
    let client = s.kafka.consumer(&s.name("forward"));
    wait_until("outputs beyond the commit", || {
        a.signal(Signal::CONT);
        sleep_ms(50);
        a.signal(Signal::STOP);
        sleep_ms(200);
        let forwarded = s.kafka.log_end(&s.topic, 0);
        s.kafka
            .commits(&client, &bank.payments)
            .get(&0)
            .is_some_and(|commit| commit.0 + 5 < forwarded)
    });
    a.kill();
    let _a = setup.start();
    drop(traffic);
    let books = wait_for("a repeat", || Some(bank.inspect(&s)).filter(|it| !it.wrong.is_empty()));
    assert!(books.summary().contains("not the key's next payment"), "{}", books.summary());
}

#[test]
fn an_old_folder_reads_what_it_missed_and_an_empty_or_damaged_one_reads_all() {
    let (s, a) = one_partition();
    let began_at = |host: &Host| host.await_log("\"restored\"")["from"].as_i64().unwrap();
    let mut host = a.start();
    s.produce((0..2000).map(|key| record(key, "!|1")));
    s.checker().await_commits();
    assert_eq!(pay(&s, "7", 10), 11);
    host.stop();
    // Neither where a new group starts nor what retention has taken has a say in state.
    s.kafka.delete_records(&s.topic, 0, 2001);
    host = teller(&s, "b").set("start_from", "latest").start();
    assert_eq!((pay(&s, "7", 100), began_at(&host)), (111.into(), 0));
    host.stop();
    host = a.start();
    assert_eq!(pay(&s, "7", 1000), 1111);
    assert!(began_at(&host) >= 2000);
    host.stop();

    damage(&s.dir.path().join("a/.penstock/state"));
    host = a.start();
    assert_eq!((pay(&s, "1999", 10_000), began_at(&host)), (10_001.into(), 0));
}

#[test]
fn a_short_restore_does_not_wait_for_a_long_one_and_that_keeps_each_keys_last_cell() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let a = teller(&s, "a");
    let mut host = a.start();
    pay(&s, "k", 1);
    host.stop();
    let cell = |partition, key: u32, balance: u32| {
        let value = format!("[1,{balance}]");
        let cell = Cell::from(Contents { value: Some(value.as_bytes()), ..Contents::default() });
        scenario::in_partition(partition, record(key, cell.stored().unwrap()))
    };
    let many = (0..400_000).map(|index| cell(0, index % 150_000, index));
    s.kafka.produce(&changelog(&s), many.chain([cell(1, 0, 0)]));
    a.command("state keep").succeeds();

    let b = teller(&s, "b").start();
    assert_eq!(b.await_log("\"restored\"")["partition"], 1);
    assert_eq!([pay(&s, "7", 10), pay(&s, "149999", 100)], [300_017, 300_099]);
}

#[test]
fn a_store_that_cannot_be_written_stops_its_partitions_until_it_can() {
    let (s, a) = one_partition();
    let blocker = s.dir.path().join("a/.penstock/state/main.0");
    fs::create_dir_all(blocker.parent().unwrap()).and_then(|()| fs::write(&blocker, "")).unwrap();
    s.put(0, &[("k", "|1")]);
    let a = a.start();
    await_error(&a, "its disk has room");
    assert!(ledger(&s).is_empty() && a.status()["lag"].is_null());
    fs::remove_file(blocker).unwrap();
    assert_eq!(pay(&s, "k", 10), 11);
}

fn damage(folder: &std::path::Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() { damage(&path) } else { fs::write(path, noise(300)).unwrap() }
    }
}

#[test]
fn cells_of_an_aborted_transaction_are_not_restored() {
    let (s, a) = one_partition();
    let relays = Relays::to_kafka(&s.cluster);
    let mut a = a.top("kafka.brokers", relays.addresses.as_str()).start();
    assert_eq!(pay(&s, "k", 1), 1);
    let (end, traffic) = (s.kafka.log_end(&changelog(&s), 0), s.traffic(100, |_| String::new()));
    wait_until("more cells", || s.kafka.log_end(&changelog(&s), 0) > end);
    let held = relays.hold_at(Moment::Before(SEND_OFFSETS));
    a.kill();
    drop((held, traffic));
    let _b = teller(&s, "b").start();
    s.checker().await_commits();
    let books = Bank::direct(&s).inspect(&s);
    assert!(books.wrong.is_empty() && books.missing.is_empty(), "{}", books.summary());
}

#[test]
fn a_cut_that_was_committed_and_never_stored_is_restored() {
    let (s, a) = one_partition();
    let relays = Relays::to_kafka(&s.cluster);
    let mut host = a.clone().top("kafka.brokers", relays.addresses.as_str()).start();
    let traffic = s.traffic(500, |_| String::new());
    host.await_number("totals/finished", 100);
    let held = relays.hold_at(Moment::After(END_TRANSACTION));
    host.kill();
    drop(held);
    host = a.start();
    drop(traffic);
    s.checker().await_commits();
    let books = Bank::direct(&s).inspect(&s);
    assert!(books.wrong.is_empty() && books.missing.is_empty(), "{}", books.summary());
    host.await_log("\"restored\"");
}

#[test]
fn a_value_past_its_limit_is_rejected_with_its_size_and_changes_nothing() {
    let (s, a) = one_partition();
    let _a = a.set("state", ()).set("state.max_value", "8B").start();
    s.put(0, &[("k", "|1"), ("k", "set=0|1000000")]);
    assert_eq!(pay(&s, "k", 2), 3);
    let letters = s.kafka.read(&s.dead_letters);
    let reason = letters[0].header("__dlq.errors.message").unwrap();
    assert!(
        letters.len() == 1 && reason.contains("11 bytes") && reason.contains("max_value"),
        "{reason}"
    );
    assert_eq!(ledger(&s).len(), 2);
}

#[test]
fn a_changelog_that_deletes_or_is_missing_stops_its_partitions() {
    let (s, a) = one_partition();
    s.create_named(&changelog(&s), 1, &[("cleanup.policy", "compact,delete")]);
    s.put(0, &[("k", "|1")]);
    let mut host = a.start();
    await_error(&host, "set it to compact alone");
    assert!(a.command("check --connect").fails().contains("compact alone"));
    s.kafka.configure_topic(&changelog(&s), &[("cleanup.policy", "compact")]);
    assert_eq!(balance_after(&s, 1), 1);
    host.stop();

    s.kafka.delete_topic(&changelog(&s));
    s.put(0, &[("k", "|10")]);
    host = a.start();
    await_error(&host, "is missing");
    assert_eq!(host.status()["stopped_partitions"][0]["partition"], 0);
    host.stop();
    assert_eq!(ledger(&s).len(), 1);
    a.command("state clear --yes").succeeds();
    let _a = a.start();
    assert_eq!(balance_after(&s, 10), 10);
}

#[test]
fn a_cell_that_the_changelog_refuses_holds_up_only_its_own_key() {
    let (s, a) = one_partition();
    let _a = a.start();
    pay(&s, "k", 1);
    let limit = |bytes| {
        let settings = [("cleanup.policy", "compact"), ("max.message.bytes", bytes)];
        s.kafka.configure_topic(&changelog(&s), &settings);
    };
    limit("1000");
    s.put(0, &[(&"long".repeat(1000), "|10"), ("k", "|100")]);
    assert_eq!(balance_after(&s, 100), 101);
    assert_eq!((ledger(&s).len(), s.kafka.read(&s.dead_letters).len()), (2, 0));
    limit("1048588");
    assert_eq!(balance_after(&s, 10), 10);
}

#[test]
fn a_recreated_source_does_not_inherit_the_state_of_the_old_one() {
    let (s, a) = one_partition();
    let mut host = a.start();
    pay(&s, "k", 1);
    host.stop();
    s.kafka.delete_topic(&s.topic);
    s.input(1);
    s.put(0, &[("k", "|10")]);
    host = a.start();
    await_error(&host, "does not know");
    host.stop();
    s.kafka.delete_topic(&changelog(&s));
    let _a = a.start();
    assert_eq!(balance_after(&s, 10), 10);
}

#[test]
fn a_pattern_does_not_take_the_changelog_for_a_source() {
    let (s, a) = one_partition();
    let a =
        a.set("state", ()).set("state.per_topic", true).set("topics", format!("^.*{}$", s.topic));
    let mut host = a.start();
    pay(&s, "k", 1);
    host.stop();
    host = a.start();
    assert_eq!(pay(&s, "k", 10), 11);
    let status = host.status();
    assert_eq!(status["partitions"].as_array().unwrap().len(), 1, "{status}");
}

mod own_cluster {
    use super::*;

    #[test]
    fn a_compacted_changelog_restores_the_last_value_of_each_key() {
        let eager = "--zookeepers 0 --set log.cleaner.backoff.ms=200";
        let s = Scenario::on(Cluster::private(eager), Protocol::Classic);
        s.input(1);
        let soon = [
            ("cleanup.policy", "compact"),
            ("segment.ms", "200"),
            ("min.cleanable.dirty.ratio", "0"),
        ];
        s.create_named(&changelog(&s), 1, &soon);
        let mut a = teller(&s, "a").start();
        assert_eq!(pay(&s, "quiet", 1), 1);
        let traffic = s.traffic(200, |_| String::new());
        wait_until("compaction", || {
            let kept = s.kafka.read(&changelog(&s));
            kept.get(1).is_some_and(|second| second.offset > 100)
        });
        a.stop();
        let b = teller(&s, "b").start();
        b.await_number("totals/finished", 100);
        drop(traffic);
        assert_eq!(pay(&s, "quiet", 1_000_000), 1_000_001);
        let books = Bank::direct(&s).inspect(&s);
        assert!(books.wrong.is_empty(), "{}", books.summary());
    }
}
