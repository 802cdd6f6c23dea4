//! Where a topic that is new, or made anew, is read from.

use penstock_core::checkpoint::{Checkpoint, DEFAULT_MAX_BYTES};
use penstock_tests::*;

fn at_latest(s: &Scenario, name: &str) -> HostSetup {
    s.host(name).set("topics", [pattern(s)]).set("start_from", "latest")
}

fn pattern(s: &Scenario) -> String {
    format!("^{}\\.in", s.group)
}

/// Creates a topic with 100 records.
pub fn filled<'a>(s: &'a Scenario, suffix: &str) -> Checker<'a> {
    let topic = s.create(suffix, 4, &[]);
    s.kafka.produce(&topic, (0..100).map(|key| record(key, "")));
    Checker { topic, ..s.checker() }
}

#[track_caller]
pub fn assert_passed_over(checker: &Checker<'_>) {
    checker.await_commits();
    assert_eq!(checker.inspect().audits.len(), 0, "{}", checker.topic);
}

#[test]
fn a_topic_that_appears_as_a_second_host_starts_is_read_from_its_beginning() {
    let s = Scenario::new(Protocol::Classic);
    let history = filled(&s, "in");
    let a = at_latest(&s, "a").property("session.timeout.ms", ()).ready();
    // So that the second host is the first to see the topic.
    a.signal(Signal::STOP);
    let appeared = filled(&s, "input");
    let b = at_latest(&s, "b").start();
    b.await_log("admin listening");
    sleep_ms(1000);
    a.signal(Signal::CONT);
    await_shares([&a, &b], 4);
    assert_eq!(appeared.complete().records, 100);
    assert_passed_over(&history);
}

#[test]
fn after_a_stop_a_topic_that_appeared_is_read_whole_and_one_that_was_added_from_its_end() {
    let s = Scenario::new(Protocol::Classic);
    let history = filled(&s, "in");
    let setup = at_latest(&s, "a");
    setup.ready().stop();

    let (appeared, added) = (filled(&s, "input"), filled(&s, "added"));
    let _a = setup.set("topics", [pattern(&s), added.topic.clone()]).start();
    assert_eq!(appeared.exactly_once().records, 100);
    assert_passed_over(&history);
    assert_passed_over(&added);
    s.kafka.produce(&added.topic, (0..10).map(|key| record(key, "")));
    added.await_commits();
    assert_eq!(added.inspect().audits.len(), 10);
}

#[test]
fn a_topic_that_appeared_is_read_whole_though_its_pattern_was_edited() {
    let s = Scenario::new(Protocol::Classic);
    let history = filled(&s, "in");
    let setup = at_latest(&s, "a");
    setup.ready().stop();

    let appeared = filled(&s, "input");
    let _a = setup.set("topics", [format!("^{}\\.(in|more)", s.group)]).start();
    assert_eq!(appeared.exactly_once().records, 100);
    assert_passed_over(&history);
}

#[test]
fn a_first_topic_that_appears_while_every_host_is_down_is_read_from_its_beginning() {
    let s = Scenario::new(Protocol::Classic);
    let mut a = at_latest(&s, "a").ready();
    wait_until("the group's note", || s.kafka.has_group(&s.name("start")));
    a.stop();

    let appeared = filled(&s, "in");
    let _b = at_latest(&s, "b").start();
    assert_eq!(appeared.exactly_once().records, 100);
}

#[test]
fn an_absent_topic_that_a_reload_adds_is_read_whole_if_it_appears_while_every_host_is_down() {
    let s = Scenario::new(Protocol::Classic);
    let setup = at_latest(&s, "a").set("topics", [s.name("never")]);
    let mut a = setup.ready();
    let topics = [s.name("never"), s.topic.clone()];
    a.reload(&setup.set("topics", topics.clone()));
    wait_until("the added topic", || a.status()["missing_topics"][1].is_string());
    a.stop();

    let appeared = filled(&s, "in");
    let _b = at_latest(&s, "b").set("topics", topics).start();
    assert_eq!(appeared.exactly_once().records, 100);
}

#[test]
fn an_only_topic_that_is_recreated_while_every_host_is_down_is_read_from_its_beginning() {
    let s = Scenario::new(Protocol::Classic);
    let history = filled(&s, "in");
    at_latest(&s, "a").ready().stop();
    assert_passed_over(&history);

    s.kafka.delete_topic(&s.topic);
    let recreated = filled(&s, "in");
    let _b = at_latest(&s, "b").start();
    assert_eq!(recreated.exactly_once().records, 100);
}

#[test]
fn a_crashed_broadcast_host_reads_its_recreated_topic_from_the_beginning() {
    let s = Scenario::new(Protocol::Classic);
    filled(&s, "in");
    let setup = at_latest(&s, "a").set("broadcast", true);
    setup.ready().kill();

    s.kafka.delete_topic(&s.topic);
    let recreated = filled(&s, "in");
    let a = setup.ready();
    let group = a.status()["group"].as_str().unwrap().to_owned();
    assert_eq!(Checker { group, ..recreated }.exactly_once().records, 100);
}

#[test]
fn a_group_that_an_operator_deleted_starts_at_the_end_again() {
    let s = Scenario::new(Protocol::Classic);
    let (oldest, history) = (filled(&s, "in"), filled(&s, "input"));
    let setup = at_latest(&s, "a");
    setup.ready().stop();

    s.kafka.delete_group(&s.group);
    s.kafka.delete_topic(&oldest.topic);
    let _a = setup.start();
    assert_passed_over(&history);
}

#[test]
fn a_topic_that_appears_before_any_commit_lists_its_pattern_is_read_from_its_beginning() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    at_latest(&s, "a").ready().stop();
    // A host that is killed as it becomes ready can leave only its first commit.
    let first = Checkpoint { topic_entries: Some(Vec::new()), ..s.await_commit(0, |_| true) };
    s.kafka.commit(&s.group, &s.topic, 0, 0, &first.encode(DEFAULT_MAX_BYTES));

    let appeared = filled(&s, "input");
    let _b = at_latest(&s, "b").start();
    assert_eq!(appeared.exactly_once().records, 100);
}

#[test]
fn partitions_that_are_added_after_a_reset_are_read_from_their_beginning() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let setup = at_latest(&s, "a");
    setup.command("offsets reset --to latest").succeeds();

    s.kafka.grow_topic(&s.topic, 2);
    s.put(1, &[("k", ""); 5]);
    let _a = setup.start();
    assert_eq!(s.checker().exactly_once().records, 5);
}

#[test]
fn a_reset_of_one_partition_of_a_topic_that_appeared_skips_nothing_in_the_others() {
    let s = Scenario::new(Protocol::Classic);
    let setup = at_latest(&s, "a");
    setup.ready().stop();

    let appeared = filled(&s, "in");
    let reset = format!("offsets reset --to earliest --topic {} --partition 0", s.topic);
    setup.command(&reset).succeeds();
    let _a = setup.start();
    assert_eq!(appeared.exactly_once().records, 100);
}

#[test]
fn no_record_of_a_quickly_recreated_topic_is_handled_under_the_old_id() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.fill(20, 20, "");
    let a = s.host("a").start();
    let mut old = s.await_commit(0, |commit| commit.base == 20).topic_id;
    // Each log is longer than the last, so the host's position is valid in it. A frozen host has no
    // chance to see the topic missing.
    for (records, frozen) in [(100, false), (300, true)] {
        if frozen {
            a.signal(Signal::STOP);
        }
        s.kafka.delete_topic(&s.topic);
        let since_us = now_ms() * 1000;
        s.kafka.create_topic(&s.topic, 1, &[]);
        s.fill(records, 20, "");
        a.signal(Signal::CONT);

        let is_done = |base: i64| base == records as i64;
        let id =
            s.await_commit(0, |commit| commit.topic_id != old && is_done(commit.base)).topic_id;
        let found = Checker { since_us, ..s.checker() }.complete();
        let stale = found.audits.iter().filter(|call| call.topic_id != (id.0, id.1));
        assert_eq!((found.records, stale.count()), (records, 0));
        old = id;
    }
}

mod own_cluster {
    use super::*;

    #[test]
    fn a_start_note_that_cannot_be_reached_holds_up_only_the_topics_that_are_new() {
        // A group's hash has the parity of its note's, so an even count can keep the two together.
        let flags = "--brokers 2 --zookeepers 0 --relays 1 --set offsets.topic.num.partitions=3";
        let s = Scenario::on(Cluster::private(flags), Protocol::Classic);
        let (near, leaders) = (s.kafka.leaders(&s.audit)[0], s.kafka.leaders("__consumer_offsets"));
        // Kafka places a group by Java's hash of its id.
        let is_near = |group: &str| {
            let hash =
                group.bytes().fold(0i32, |sum, c| sum.wrapping_mul(31).wrapping_add(c.into()));
            leaders[hash.unsigned_abs() as usize % leaders.len()] == near
        };
        let mut groups = (0..1000).map(|n| s.name(&n.to_string()));
        let group = groups.find(|id| is_near(id) && !is_near(&format!("{id}.start"))).unwrap();
        let added = s.name("input");
        for topic in [&s.topic, &added] {
            s.kafka.create_replicated(topic, &[&[near]], &[]);
        }
        s.kafka.commit(&group, &s.topic, 0, 0, "");
        s.fill(20, 20, "");
        let [near, far] = [near, 3 - near].map(|id| Relays::to_broker(&s.cluster, id as _));
        far.set(Link::Closed);

        let setup = at_latest(&s, "a").set("group", &*group);
        let a = setup.top("kafka.brokers", near.addresses.as_str()).start();
        a.await_number("totals/finished", 20);
        a.await_log("cannot read the start note");
        far.set(Link::Open);
        a.await_ready();
    }
}
