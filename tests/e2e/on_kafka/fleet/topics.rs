//! A fleet whose topics are written to by others, compacted or lost.

use std::collections::BTreeMap;

use penstock_core::Output;
use penstock_tests::reader::Stored;
use penstock_tests::*;

use super::*;

fn copy(stored: &Stored) -> Output {
    Output { key: stored.key.clone(), value: stored.value.clone(), ..Output::default() }
}

fn is_named(stored: &Stored, start: &str) -> bool {
    stored.key.as_ref().is_some_and(|key| key.starts_with(start.as_bytes()))
}

/// What compaction would leave, in its order.
fn compacted(s: &Scenario) -> Vec<Stored> {
    let last = BTreeMap::from_iter(
        s.kafka.read(&control_topic(s)).into_iter().map(|it| (it.key.clone(), it)),
    );
    let mut left = Vec::from_iter(last.into_values().filter(|it| it.value.is_some()));
    left.sort_by_key(|it| it.offset);
    left
}

#[test]
fn messages_that_are_forged_damaged_too_large_or_replayed_are_ignored_and_reported() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let (topic, [mut a]) = (control_topic(&s), start([member(&s, "a")]));
    a.command("pause").succeeds();
    let paused = compacted(&s).into_iter().rfind(|it| is_named(it, "wanted/")).unwrap();
    a.command("resume").succeeds();
    deploy(&a, &version_of("probe", 1, s.dir.path())).succeeds();
    let wanted = handler(&a);
    let log = compacted(&s);
    let [entry, chunk] =
        ["wanted/", "chunk/"].map(|start| log.iter().rfind(|it| is_named(it, start)).unwrap());
    assert_eq!(link_of(&a)["ignored_messages"], 0);

    let mut damaged = copy(entry);
    damaged.value.as_mut().unwrap()[20] ^= 1;
    let bad = [
        copy(&paused),
        Output { key: Some("wanted/main/99.0/0".into()), ..copy(&paused) },
        record("wanted/main/99.0/1", r#"{"wanted": {"logbook": {"pause": {}}}}"#),
        record("wanted/main/99.0/2", noise(950_000)),
        record("\x1b[2J", ""),
        damaged,
        Output { value: Some("junk".into()), ..copy(chunk) },
    ];
    s.kafka.produce(&topic, bad.clone());
    wait_until("the reports", || link_of(&a)["ignored_messages"] == bad.len());
    assert!(a.command("status").succeeds().contains("7 message(s) were ignored"));
    assert!(a.get("/metrics", None).1.contains("penstock_fleet_messages_ignored_total 7"));
    for cause in ["it is a replay", "it is forged or damaged", "it is larger than"] {
        a.await_log(cause);
    }
    assert_eq!((handler(&a), &a.status()["paused"]), (wanted.clone(), &false.into()));
    s.assert_flowing(0..2);

    // Compaction will put the junk in place of an entry and a chunk, so the host has to publish them again.
    let upload_of =
        |it: &Stored| it.key.as_deref().unwrap().split(|&c| c == b'/').nth(2).map(Vec::from);
    wait_until("the repair", || {
        let log = compacted(&s);
        let entries = log.iter().filter(|it| is_named(it, "wanted/main/4.1/"));
        entries.count() == 1
            && log.iter().any(|it| {
                is_named(it, &format!("chunk/{wanted}")) && upload_of(it) != upload_of(chunk)
            })
    });
    a.stop();
    let left = compacted(&s);
    s.kafka.delete_topic(&topic);
    s.create_named(&topic, 1, &[("cleanup.policy", "compact")]);
    s.kafka.produce(&topic, left.iter().map(copy));
    let b = member(&s, "b").ready();
    assert_only_ever_ran(&b, &wanted);
    assert_eq!(b.status()["paused"], false);
}

#[test]
fn a_remedy_that_is_replayed_does_nothing() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [a, b] = start([member(&s, "a"), member(&s, "b")]);
    await_shares([&a, &b], 1);
    let topic = format!("__penstock.fleet-status.{}", s.group);
    s.put(b.owned()[0], &[("first", "reject")]);
    b.await_number("blocked", 1);
    assert!(a.command("blocked skip --all").succeeds().contains("skipped 1 record"));
    s.put(b.owned()[0], &[("second", "reject")]);
    b.await_number("totals/rejects", 2);
    let said = s.kafka.read(&topic);
    assert!(
        !said
            .iter()
            .flat_map(|it| &it.value)
            .any(|it| it.windows(s.topic.len()).any(|it| it == s.topic.as_bytes()))
    );
    s.kafka.produce(&topic, said.iter().filter(|it| is_named(it, "call/")).map(copy));
    b.await_log("it is a replay");
    assert_eq!([b.number("blocked"), b.number("totals/skipped")], [1, 1]);
}

#[test]
fn hosts_go_on_without_their_topics_and_make_them_anew() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [mut a, mut b] = start([member(&s, "a"), member(&s, "b")]);
    let first = handler(&a);
    deploy(&a, &version_of("probe", 1, s.dir.path())).succeeds();
    let (wanted, traffic) = (handler(&a), s.traffic(50, |_| String::new()));
    assert!(
        s.kafka
            .delete_topics(&[&control_topic(&s), &format!("__penstock.fleet-status.{}", s.group)])
    );
    let mut c = member(&s, "c").ready();
    assert_only_ever_ran(&c, &wanted);
    assert_eq!(s.kafka.topic_settings(&control_topic(&s))["cleanup.policy"], "compact");
    wait_until("the hosts to hear each other", || {
        [&a, &b, &c].iter().all(|host| link_of(host)["trouble"].is_null())
            && heard_by(&c).iter().filter(|it| it["silent"] == false).count() == 3
    });
    c.command("rollback").succeeds();
    assert_eq!(common_handler([&a, &b, &c]), first);
    wait_until("the forgotten version to be deleted", || {
        let log = compacted(&s);
        !log.iter().any(|it| is_named(it, &format!("chunk/{wanted}")))
            && log.iter().filter(|it| is_named(it, "wanted/")).count() == 1
    });

    // With every host down too, a data folder still has it all.
    deploy(&a, &version_of("probe", 1, s.dir.path())).succeeds();
    drop(traffic);
    s.checker().exactly_once();
    a.command("pause").succeeds();
    [&mut a, &mut b, &mut c].into_iter().for_each(Host::stop);
    s.kafka.delete_topic(&control_topic(&s));
    let [_b, d] = [member(&s, "b").ready(), member(&s, "d").ready()];
    assert_only_ever_ran(&d, &wanted);
    assert_eq!(d.status()["paused"], true);
}

#[test]
fn a_host_that_cannot_read_the_topic_says_so_and_is_not_ready() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let relays = Relays::to_kafka(&s.cluster);
    relays.set(Link::Closed);
    let a = member(&s, "a").top("kafka.brokers", relays.addresses.as_str()).start();
    wait_until("the cause", || a.status()["error"].to_string().contains(&control_topic(&s)));
    assert_eq!(
        (a.get("/readyz", None).0, a.get("/healthz", None).0, handler(&a)),
        (503, 200, String::new())
    );
    assert!(a.command("pause").fails().contains("only this host is paused"));
    let b = member(&s, "b").ready();
    relays.set(Link::Open);
    a.await_ready();
    wait_until("the pause to spread", || b.status()["paused"] == true);
    wait_until("b to hear a", || heard_by(&b).len() == 2);
    b.command("resume").succeeds();
    s.assert_flowing([0]);
}

#[test]
fn an_old_data_folder_does_not_undo_a_fleet_that_began_anew() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [mut a] = start([member(&s, "a")]);
    for words in ["pause", "resume", "pause", "resume"] {
        a.command(words).succeeds();
    }
    a.stop();
    s.kafka.delete_topic(&control_topic(&s));
    let [b] = start([member(&s, "b")]);
    deploy(&b, &version_of("probe", 1, s.dir.path())).succeeds();
    b.command("pause").succeeds();
    let a = member(&s, "a").ready();
    assert_only_ever_ran(&a, &handler(&b));
    assert!(a.status()["paused"] == true && link_of(&b)["ignored_messages"] == 0);
}
