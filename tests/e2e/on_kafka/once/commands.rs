//! `penstock state`, and what a reset does to state.

use penstock_tests::*;

use super::*;

#[test]
fn keys_are_shown_listed_and_deleted() {
    let (s, a) = one_partition();
    let mut host = a.start();
    s.put(0, &[("c", "|1"), ("a", "set=3600000|2"), ("b", "|3")]);
    s.checker().await_commits();
    let cell = &a.command("state get a").json()[0];
    assert!(cell["value"]["text"] == "[1,2]" && cell["timers"]["2"].is_string(), "{cell}");
    let page = a.command("state list --limit 2").succeeds();
    assert!(
        page.contains("[1,3]") && !page.contains("[1,1]") && page.contains("--from=c"),
        "{page}"
    );
    assert!(a.command("state list --from=c").succeeds().contains("[1,1]"));
    assert!(a.command("topics").succeeds().contains(&changelog(&s)));
    assert!(a.command("state delete a").fails().contains("stop every host"));
    host.stop();

    a.command("state delete --base64 YQ==").succeeds();
    assert!(a.command("state get a").fails().contains("has no state"));
    let _a = a.start();
    assert_eq!([pay(&s, "a", 10), pay(&s, "b", 100)], [10, 103]);
}

#[test]
fn a_reset_must_keep_or_clear_and_cleared_state_stays_cleared() {
    let (s, a) = one_partition();
    let balances = || Vec::from_iter(ledger(&s).iter().map(|line| line["balance"].clone()));
    let mut host = a.start();
    pay(&s, "k", 5);
    host.stop();
    assert!(a.command("offsets reset --to earliest").fails().contains("--state keep"));
    for (choice, expected) in [("keep", vec![5, 10]), ("clear", vec![5, 10, 5])] {
        a.command(&format!("offsets reset --to earliest --state {choice}")).succeeds();
        host = a.start();
        wait_until("the payment again", || balances().len() == expected.len());
        assert_eq!(balances(), expected);
        host.stop();
    }
    assert!(a.command("state clear").fails().contains("--yes"));
    let own = [("cleanup.policy", "compact"), ("delete.retention.ms", "123456789")];
    s.kafka.configure_topic(&changelog(&s), &own);
    a.command("state clear --yes").succeeds();
    assert_eq!(s.kafka.topic_settings(&changelog(&s))[own[1].0], own[1].1);
    host = teller(&s, "b").start();
    pay(&s, "other", 6);
    host.stop();
    // This host's folder still has the key.
    let _a = a.start();
    assert_eq!(pay(&s, "k", 7), 7);
}

#[test]
fn a_changelog_that_has_lost_its_start_or_was_grown_too_is_not_used_in_silence() {
    let (s, a) = one_partition();
    let mut host = a.start();
    pay(&s, "old", 1);
    let end = s.kafka.log_end(&changelog(&s), 0);
    pay(&s, "new", 2);
    host.stop();
    s.kafka.configure_topic(&changelog(&s), &[("cleanup.policy", "delete")]);
    s.kafka.delete_records(&changelog(&s), 0, end);
    s.kafka.configure_topic(&changelog(&s), &[("cleanup.policy", "compact")]);
    let b = teller(&s, "b");
    host = b.start();
    await_error(&host, "has lost its records");
    host.stop();
    a.command("state keep").succeeds();
    // This host's folder has what the changelog has lost.
    host = a.start();
    assert_eq!([pay(&s, "new", 10), pay(&s, "old", 100)], [12, 100]);
    host.stop();

    [changelog(&s), s.topic.clone()].iter().for_each(|topic| s.kafka.grow_topic(topic, 2));
    host = b.start();
    wait_until("both partitions to stop", || host.status()["stopped_partitions"][1].is_object());
}

#[test]
fn a_record_that_follows_the_growth_of_its_source_at_once_is_not_committed() {
    let (s, a) = one_partition();
    let mut host = a.start();
    pay(&s, "k", 1);
    // An idle host looks at its topics only every few seconds.
    std::thread::sleep(std::time::Duration::from_secs(6));
    s.kafka.grow_topic(&s.topic, 2);
    s.put(0, &[("moved", "|10")]);
    await_error(&host, "gained partitions");
    host.stop();
    assert_eq!(ledger(&s).len(), 1);
}

#[test]
fn a_single_stray_record_in_the_changelog_is_not_taken_for_a_marker() {
    let (s, a) = one_partition();
    let mut host = a.start();
    pay(&s, "k", 1);
    host.stop();
    a.command("state delete k").succeeds();
    // The store is then level with the commit.
    host = a.start();
    host.await_log("\"restored\"");
    host.stop();
    let tombstone = penstock_core::Output { value: None, ..record("k", "") };
    s.kafka.produce(&changelog(&s), [tombstone]);
    await_error(&a.start(), "records that the last commit does not know");
}

#[test]
fn a_foreign_commit_or_a_grown_source_stops_the_partition_until_state_is_kept() {
    let (s, a) = one_partition();
    let mut host = a.start();
    pay(&s, "k", 1);
    host.stop();
    s.kafka.commit(&s.group, &s.topic, 0, 1, "");
    s.put(0, &[("k", "|10")]);
    host = a.start();
    await_error(&host, "penstock state keep");
    host.stop();
    a.command("state keep").succeeds();
    host = a.start();
    assert_eq!(balance_after(&s, 10), 11);

    s.kafka.grow_topic(&s.topic, 2);
    await_error(&host, "gained partitions");
    s.put(1, &[("k", "|100")]);
    host.stop();
    a.command("state keep").succeeds();
    host = a.start();
    assert_eq!([balance_after(&s, 100), pay(&s, "k", 1000)], [100, 1011]);
    host.stop();

    s.kafka.delete_group(&s.group);
    assert!(a.command("state keep").fails().contains("offsets reset"));
}

mod own_cluster {
    use super::*;

    #[test]
    fn growth_is_seen_whichever_broker_lags_and_a_silent_one_stops_nothing() {
        let mut s = Scenario::on(Cluster::private("--zookeepers 0 --relays 1"), Protocol::Classic);
        s.input(1);
        // Broker 1 is alone when the changelog and the coordinators' topics are made, so it leads all.
        let a = teller(&s, "a");
        let mut host = a.start();
        pay(&s, "k", 1);
        host.stop();
        s.cluster.command("add-broker");
        let relays = [1, 2].map(|id| Relays::to_broker(&s.cluster, id));
        let relayed = a.clone().top("kafka.brokers", relays[0].addresses.as_str());

        let mut host = relayed.start();
        pay(&s, "k", 2);
        relays[1].set(Link::Silent);
        assert_eq!(pay(&s, "k", 3), 6);
        relays[1].set(Link::Open);
        host.stop();

        for (round, lagging) in (0..).zip(&relays) {
            let mut host = relayed.start();
            pay(&s, "k", 10 + round);
            // An idle host looks at its topics only every few seconds.
            std::thread::sleep(std::time::Duration::from_secs(6));
            let booked = ledger(&s).len();
            lagging.set(Link::Stale);
            // Each broker gets one of the new partitions, and this waits until their leaders serve them.
            s.kafka.grow_topic(&s.topic, 3 + 2 * round as i32);
            s.put(0, &[("k", "|100")]);
            await_error(&host, "gained partitions");
            lagging.set(Link::Open);
            wait_until("the partition to stop", || {
                host.status()["stopped_partitions"][0].is_object()
            });
            host.stop();
            assert_eq!(ledger(&s).len(), booked);
            a.command("state keep").succeeds();
        }
    }
}
