use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use penstock_core::Ordering;
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;

each_protocol!(a_record_waits_in_a_retry_topic_through_a_hand_over);

/// Retry and shaping topics give up key order.
fn unordered(s: &Scenario) -> Checker<'_> {
    Checker { ordering: Ordering::None, ..s.checker() }
}

fn await_commits(s: &Scenario, topics: &[&str]) {
    for &topic in [s.topic.as_str()].iter().chain(topics) {
        Checker { topic: topic.to_owned(), ..s.checker() }.await_commits();
    }
}

#[test]
fn a_key_at_a_hundred_times_its_quota_is_diverted_and_the_others_flow() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let shaping = s.create("shaping", 1, &[]);
    let setup = s
        .host("a")
        .top("host.buffer_memory", "4MiB")
        .set("key_quota.rate", 10)
        .set("key_quota.shaping_topic", &*shaping);
    let a = setup.ready();
    // Each second brings 1,000 records of the hot key, and in all there are several buffers' worth.
    for second in 0..12 {
        let key = |n| if n % 21 == 0 { format!("cold-{second}-{n}") } else { "hot".to_owned() };
        s.produce((0..1050).map(|n| record(key(n), vec![b'x'; 1000])));
        sleep_ms(1000);
        assert!(a.number("buffer_bytes") <= 4 << 20);
        if second == 6 {
            wait_until("the hot key in the status", || {
                a.status()["hottest_keys"][0]["key"] == "hot" || {
                    s.produce([record("hot", ""), record("hot", "")]);
                    false
                }
            });
        }
    }
    await_commits(&s, &[]);
    let findings = unordered(&s).inspect();
    let source = s.kafka.read(&s.topic);
    assert!(
        findings.unfinished.iter().all(|id| source[id.1 as usize].key.as_deref() == Some(b"hot"))
    );
    assert!(findings.unfinished.len() > 9000 && a.number("totals/moved") > 10_000);

    a.reload(&setup.set("key_quota.shaping_rate", 100_000));
    await_commits(&s, &[&shaping]);
    unordered(&s).exactly_once();
}

#[test]
fn limits_in_place_keep_the_order_and_a_blocklist_applies_on_a_reload() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let setup = s
        .host_with_dead_letters("a")
        .set("concurrency", "auto")
        .set("rate_limit", "6000/min")
        .set("partition_rate_limit", 80)
        .set("key_quota.rate", 20)
        .set("key_quota.burst", 1);
    s.put(0, &[("stuck", "fail"), ("stuck", "")]);
    s.put(1, &[("busy", ""); 40]);
    s.fill(200, 50, "");
    let setup = setup.set("max_attempts", 0);
    let a = setup.ready();
    a.await_number("totals/acks", 240);
    a.reload(
        &setup.set("key_blocklist.keys", ["stuck"]).set("key_blocklist.action", "dead-letter"),
    );
    assert_eq!(s.checker().exactly_once().dead_letters, 2);
    assert_eq!(s.kafka.read(&s.dead_letters)[0].header("penstock.failure"), Some("blocked-key"));
    assert!(a.number("totals/rate_waits") > 0 && a.number("totals/over_quota") > 0);
    assert!(
        a.get("/metrics", None)
            .1
            .contains("penstock_records_blocklisted_total{processor=\"main\"} 2")
    );
}

#[test]
fn a_kill_in_a_compaction_window_or_in_its_call_loses_nothing() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(100, 10, "");
    for (linger, script, state) in [("1h", "", "delayed"), ("1s", "hang", "replaced")] {
        let mut a = s.host("a").set("compaction.linger", linger).script(script).ready();
        a.await_oldest(0, state);
        a.await_number("totals/commits", a.number("totals/commits") + 1);
        a.kill();
        assert_eq!(s.checker().safe().unfinished.len(), 100);
    }
    let a = s.host("a").set("compaction.linger", "1s").ready();
    s.checker().await_commits();
    let mut handled: Vec<i64> =
        s.checker().inspect().audits.iter().map(|call| call.offset).collect();
    handled.sort_unstable();
    assert_eq!((handled, a.number("totals/compacted")), ((90..100).collect(), 90));
}

fn a_record_waits_in_a_retry_topic_through_a_hand_over(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(1);
    let [short, long] = ["short", "long"].map(|name| s.create(name, 1, &[]));
    let tiers = |host: HostSetup| {
        host.set("max_attempts", 3)
            .set("breaker", false)
            .set(&format!("retry_topics.\"{short}\""), "100ms")
            .set(&format!("retry_topics.\"{long}\""), "1h")
            .set("backoff.initial", "100ms")
    };
    s.put(
        0,
        &[
            ("k", "retry_after=7200000"),
            ("k", "retry_after=1800000"),
            ("k", "retry_after=12000"),
            ("k", "retry=2"),
            ("k", "fail"),
            ("k", ""),
        ],
    );
    let mut a = tiers(s.host_with_dead_letters("a")).ready();
    await_commits(&s, &[]);
    a.await_number("totals/dead_letters", 1);
    a.stop();
    assert_eq!(a.logged("not clean").len(), 0);
    let b = tiers(s.host_with_dead_letters("b")).ready();
    let findings = wait_for("the third record", || {
        Some(unordered(&s).inspect()).filter(|findings| findings.unfinished.len() == 2)
    });
    assert_eq!(
        [2, 3, 4].map(|offset| findings.attempts((0, offset))),
        [vec![1, 2], vec![1, 2, 3], vec![1, 2, 3]]
    );
    let calls = findings.calls((0, 2));
    assert!(calls[1].started_us - calls[0].ended_us >= 12_000_000);
    wait_until("only the two to be left", || {
        b.status()["lag"] == 2 && b.number("calls_in_flight") == 0
    });

    for topic in [&short, &long] {
        b.command(&format!("blocked retry --topic {topic} --partition 0 --offset 0")).succeeds();
    }
    await_commits(&s, &[&short, &long]);
    assert_eq!(unordered(&s).exactly_once().dead_letters, 1);
}

/// A host that moves every retry, and every record of a key after its first.
fn moving_to(s: &Scenario, retry: &str, shaping: &str) -> HostSetup {
    s.host("a")
        .set(&format!("retry_topics.\"{retry}\""), "10ms")
        .set("key_quota.rate", "1/h")
        .set("key_quota.shaping_topic", shaping)
        .set("key_quota.shaping_rate", 10)
}

#[test]
fn a_retry_or_shaping_topic_that_cannot_be_written_holds_the_commit_back() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let (retry, shaping) = (s.name("retry"), s.name("shaping"));
    s.put(0, &[("a", "retry=1"), ("b", "")]);
    s.put(1, &[("hot", ""), ("hot", ""), ("c", "")]);
    let setup = moving_to(&s, &retry, &shaping);
    assert!(
        setup.command("check --connect").fails().contains(&format!("{shaping} does not exist"))
    );
    let mut a = setup.ready();
    for partition in [0, 1] {
        a.await_oldest(partition, "producing");
        s.await_commit(partition, |commit| {
            commit.high_water == 2 + i64::from(partition) && commit.unfinished.len() == 1
        });
    }
    assert_eq!(unordered(&s).safe().unfinished, [(0, 0), (1, 1)]);
    s.create_named(&shaping, 1, &[]);
    s.await_commit(1, |commit| commit.base == 3);
    a.kill();

    s.create_named(&retry, 1, &[]);
    let _a = setup.ready();
    await_commits(&s, &[&retry, &shaping]);
    unordered(&s).complete();
}

#[test]
fn a_move_that_the_broker_never_confirms_holds_the_commit_back() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [retry, shaping] = ["retry", "shaping"].map(|name| s.create(name, 1, &[]));
    let setup = moving_to(&s, &retry, &shaping);
    let relays = Relays::to_kafka(&s.cluster);
    let mut a = setup.clone().top("kafka.brokers", relays.addresses.as_str()).ready();
    s.put(1, &[("hot", "")]);
    s.await_commit(1, |commit| commit.base == 1);
    relays.set(Link::NoProduce);
    s.put(0, &[("a", "retry=1")]);
    s.put(1, &[("hot", "")]);
    for partition in [0, 1] {
        a.await_oldest(partition, "producing");
    }
    a.await_number("totals/commits", a.number("totals/commits") + 2);
    assert_eq!(unordered(&s).safe().unfinished, [(0, 0), (1, 1)]);
    a.kill();
    drop(relays);

    let _a = setup.ready();
    await_commits(&s, &[&retry, &shaping]);
    unordered(&s).complete();
}

mod soak {
    use super::*;

    #[test]
    fn a_sink_that_is_down_for_a_minute_costs_no_record() {
        let s = Scenario::new(Protocol::Consumer);
        s.input(4);
        let (down, refused) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let (is_down, count) = (down.clone(), refused.clone());
        let sink = Server::start(move |_| match is_down.load(SeqCst) {
            true => Reply::With(503, String::new(), count.fetch_add(1, SeqCst).to_string()),
            false => Reply::ok(""),
        });
        let setup =
            s.host_with_dead_letters("a").set("max_attempts", 3).set("breaker.min_keys", 20);
        let a = setup.set("allow_http", &*sink.url).set("env.SINK", &*sink.url).ready();
        let traffic = s.traffic(200, |_| "deliver".to_owned());
        a.await_number("totals/acks", 200);
        down.store(true, SeqCst);
        a.await_log("the breaker is open");
        let at_opening = refused.load(SeqCst);
        sleep_ms(60_000);
        assert!(a.command("status").succeeds().contains("the breaker is open"));
        down.store(false, SeqCst);
        a.await_log("the breaker is closed");
        drop(traffic);
        let findings = s.checker().exactly_once();
        // Up to `concurrency` calls were under way as it opened, and then there is one a second.
        let probes = refused.load(SeqCst) - at_opening;
        assert!(
            findings.dead_letters == 0 && findings.records > 12_000 && probes < 256 + 90,
            "{probes} calls"
        );
        println!("{} records, {} calls in the outage", findings.records, refused.load(SeqCst));
    }
}
