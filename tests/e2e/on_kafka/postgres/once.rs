//! Each way in which a write could be applied twice, or an output disagree with it.

use penstock_tests::postgres::ledger::{Books, Ledger};
use penstock_tests::postgres::relay::{Point, Relay};

use super::*;

fn ledger_through_a_kill_between_the_commits(
    protocol: Protocol,
    is_exactly_once: bool,
    is_guarded: bool,
) -> Books {
    let s = Scenario::new(protocol);
    s.input(2);
    let ledger = Ledger::open(&s.cluster, is_exactly_once);
    let relay = Relay::to(&ledger.db.address);
    let mut a = ledger.host(&s, "a").set("postgres.url", ledger.db.url_at(&relay.address)).ready();
    if !is_guarded {
        ledger.take_the_guard_out();
    }
    let traffic = ledger.traffic(&s, 200);
    a.await_number("totals/finished", 400);
    let _caught = relay.catch(Point::AfterCommit, "booked", || {});
    a.kill();
    drop(traffic);
    let _b = ledger.host(&s, "b").start();
    ledger.close(&s)
}

fn a_kill_between_the_two_commits_books_nothing_twice(protocol: Protocol) {
    let books = ledger_through_a_kill_between_the_commits(protocol, false, true);
    assert!(books.balance(), "{}", books.summary());
}

each_protocol!(a_kill_between_the_two_commits_books_nothing_twice);

#[test]
fn under_exactly_once_no_output_repeats_either_and_timers_write_once() {
    let books = ledger_through_a_kill_between_the_commits(Protocol::Classic, true, true);
    assert!(books.balance() && books.fees > 0, "{}", books.summary());
}

#[test]
fn without_receipts_the_same_checker_fails() {
    let books = ledger_through_a_kill_between_the_commits(Protocol::Consumer, false, false);
    assert!(books.faults.iter().any(|fault| fault.contains("the balance")), "{}", books.summary());
}

#[test]
fn what_was_declined_or_given_up_on_stays_so_after_a_later_deposit_and_a_crash() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let ledger = Ledger::open(&s.cluster, false);
    let relay = Relay::to(&ledger.db.address);
    let slow = ledger.host(&s, "a").set("commit_interval", "1h").set("env.REJECT", "|3");
    let mut a = slow.set("postgres.url", ledger.db.url_at(&relay.address)).ready();
    let payments = [("k", "take;quiet|1"), ("k", "take|2"), ("k", "take|3"), ("k", "|100")];
    let _caught = relay.catch(Point::AfterCommit, "booked 100", || s.put(0, &payments));
    a.kill();
    // As if none of the host's commits had landed.
    s.kafka.commit(&s.group, &s.topic, 0, 0, "");
    let b = ledger.host(&s, "b").start();
    s.checker().await_commits();
    assert_eq!(
        (&*ledger.db.sql("select balance from accounts"), b.number("totals/acks")),
        ("100", 0)
    );
    let last = s.kafka.read(&s.audit).pop().unwrap().value.unwrap();
    assert_eq!(String::from_utf8(last).unwrap(), ledger.db.sql("select line from entries"));
}

#[test]
fn a_timer_whose_write_has_committed_is_not_called_again() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let ledger = Ledger::open(&s.cluster, true);
    let relay = Relay::to(&ledger.db.address);
    let mut a = ledger.host(&s, "a").set("postgres.url", ledger.db.url_at(&relay.address)).ready();
    let _caught =
        relay.catch(Point::AfterCommit, "fee 7", || s.put(0, &[("k", "take|1"), ("k", "fee|7")]));
    a.kill();
    let b = ledger.host(&s, "b").start();
    let books = ledger.close(&s);
    assert!(
        books.balance() && books.fees == 1 && b.number("totals/acks") == 0,
        "{}",
        books.summary()
    );
}

#[test]
fn a_connection_that_drops_at_any_point_costs_no_call_and_applies_once() {
    let rig = Rig::new("");
    let relay = Relay::to(&rig.db.address);
    let a = rig.setup.clone().set("postgres.url", rig.db.url_at(&relay.address)).ready();
    for (key, point) in
        [("after", Point::AfterCommit), ("before", Point::BeforeCommit), ("midway", Point::Midway)]
    {
        relay.catch(point, key, || rig.insert(key, 1)).cut();
    }
    assert!(rig.letters().is_empty());
    assert_eq!((&*rig.rows(), a.number("totals/acks")), ("after1 before1 midway1", 3));
    assert_no_attempt_spent(&a);
}

#[test]
fn a_link_that_falls_silent_is_given_up_and_its_late_bytes_change_nothing() {
    let rig = Rig::new("");
    let relay = Relay::to(&rig.db.address);
    let setup = rig.setup.clone().set("postgres.statement_timeout", "1s");
    let a = setup.set("postgres.url", rig.db.url_at(&relay.address)).ready();
    for (count, (key, point)) in
        (1..).zip([("after", Point::AfterCommit), ("midway", Point::Midway)])
    {
        let _caught = relay.catch(point, key, || rig.insert(key, 1));
        a.await_number("totals/finished", count);
    }
    rig.insert("z", 1);
    rig.await_rows("after1 midway1 z1");
    assert_eq!(a.number("totals/acks"), 3);
    assert_no_attempt_spent(&a);
}

/// Returns whether the next owner had to end the transaction.
fn a_host_that_freezes_inside_a_transaction_holds_nobody_up(point: Point) -> bool {
    let rig = Rig::new("");
    let relay = Relay::to(&rig.db.address);
    let a = rig.setup.clone().set("postgres.url", rig.db.url_at(&relay.address)).ready();
    let caught = relay.catch(point, "frozen", || rig.insert("frozen", 1));
    a.signal(Signal::STOP);
    let b = rig.other("b").start();
    rig.await_rows("frozen1");
    drop(caught);
    a.signal(Signal::CONT);
    a.await_log("lost, with no drain");
    rig.insert("frozen", 2);
    assert!(rig.letters().is_empty());
    assert_eq!(rig.rows(), "frozen1 frozen2");
    !b.logged("silent host").is_empty()
}

#[test]
fn the_server_ends_a_transaction_whose_host_froze_before_its_commit() {
    assert!(!a_host_that_freezes_inside_a_transaction_holds_nobody_up(Point::BeforeCommit));
}

#[test]
fn the_next_owner_ends_one_whose_host_froze_while_sending_it() {
    assert!(a_host_that_freezes_inside_a_transaction_holds_nobody_up(Point::Midway));
}

#[test]
fn a_write_that_arrives_after_the_next_owner_has_opened_is_fenced() {
    let rig = Rig::new("");
    let relay = Relay::to(&rig.db.address);
    let a = rig.setup.clone().set("postgres.url", rig.db.url_at(&relay.address)).ready();
    // The transaction has begun, and has yet to look at the fence.
    let caught = relay.catch(Point::Midway, "add_receipts", || rig.insert("late", 1));
    a.signal(Signal::STOP);
    let _b = rig.other("b").start();
    rig.await_rows("late1");
    drop(caught);
    let log = rig.s.cluster.get("POSTGRES_LOG");
    wait_until("the refusal", || {
        std::fs::read_to_string(log).unwrap().contains("the partition has a new owner")
    });
    a.signal(Signal::CONT);
    a.await_log("lost, with no drain");
    assert_eq!(rig.rows(), "late1");
}

#[test]
fn an_owner_that_finds_its_fence_raised_opens_anew_and_spends_no_attempt() {
    let rig = Rig::new("");
    let a = rig.setup.ready();
    rig.db.sql("update penstock.partitions set fence = fence + 1");
    rig.insert("k", 1);
    assert!(rig.letters().is_empty());
    a.await_log("another host has opened the partition");
    assert_eq!((&*rig.rows(), a.number("totals/assignments")), ("k1", 2));
    assert_no_attempt_spent(&a);
}

#[test]
fn a_redriven_letter_applies_once_however_many_copies_there_are() {
    let rig = Rig::new("");
    let setup = rig.setup.clone().set("env.REJECT", "insert");
    let mut a = setup.start();
    rig.insert("k", 1);
    assert_eq!(rig.letters().len(), 1);
    a.stop();
    let a = rig.setup.ready();
    for words in ["--to-source", "--again", "--again --to-source", "--again"] {
        rig.setup.command(&format!("dlq redrive {words}")).succeeds();
    }
    a.await_number("totals/finished", 4);
    assert_eq!((&*rig.rows(), a.logged("has no effect").len()), ("k1", 3));
}

#[test]
fn when_writes_are_applied_again_a_record_and_its_redriven_copy_count_once() {
    let rig = Rig::new("");
    let rejects = rig.setup.clone().set("env.REJECT", "insert");
    let run = |setup: &HostSetup| {
        let mut a = setup.start();
        rig.s.checker().await_commits();
        a.stop();
        rig.rows()
    };
    let rebuild = || {
        rig.db.sql("truncate t");
        rig.setup.command("offsets reset --to earliest --reapply-writes").succeeds();
    };
    rig.insert("k", 1);
    assert_eq!(run(&rejects), "");
    rig.setup.command("dlq redrive --to-source").succeeds();
    assert_eq!(run(&rig.setup), "k1");
    rebuild();
    assert_eq!(run(&rig.setup), "k1");

    // This time the record becomes a letter again, and that has to be of use.
    rebuild();
    assert_eq!(run(&rejects), "");
    rig.setup.command("dlq redrive --to-source").succeeds();
    assert_eq!(run(&rig.setup), "k1");
}

#[test]
fn our_tables_stay_small_under_a_steady_load_with_one_key_blocked() {
    let rig = Rig::new("");
    let a = rig.setup.clone().set("on_failure", "block").ready();
    rig.insert("blocked", -1);
    for round in 0..30 {
        rig.s.produce((0..20).map(|key| insert(&key.to_string(), round)));
    }
    a.await_number("totals/finished", 600);
    rig.db.await_rows("select count(*), max(length(data)) < 200 from penstock.receipts", "1|t");
    assert_eq!(a.number("blocked"), 1);
}
