use penstock_tests::scenario::in_partition;
use penstock_tests::*;
use serde_json::json;

each_protocol!(
    a_pause_moves_partitions_only_past_the_subscription_timeout,
    offsets_groups_and_topics_work_with_and_without_a_host
);

fn a_pause_moves_partitions_only_past_the_subscription_timeout(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(4);
    let setup = s.host("a").set("subscription_timeout", "20s");
    let (a, b) = (setup.ready(), s.host("b").ready());
    await_shares([&a, &b], 2);
    let rebalances = || [a.number("totals/rebalances"), b.number("totals/rebalances")];
    let (traffic, before) = (s.traffic(100, |_| "sleep=50".to_owned()), rebalances());

    a.command("pause").succeeds();
    let timeout_at = now_ms() + 20_000;
    wait_until("the last call", || a.number("calls_in_flight") == 0);
    let acks = a.number("totals/acks");
    sleep_ms(SESSION_MS + 1000);
    assert_eq!((a.status()["state"].as_str(), a.number("totals/acks")), (Some("paused"), acks));
    assert!(a.number("lag") > 0);
    a.command("resume").succeeds();
    a.await_number("totals/acks", acks + 100);
    sleep_ms((timeout_at + 2000).saturating_sub(now_ms()));
    assert_eq!(rebalances(), before);

    a.reload(&setup.set("subscription_timeout", "500ms"));
    a.command("pause").succeeds();
    b.await_share(4);
    assert!(!a.get("/metrics", None).1.contains("partition="));
    a.command("resume").succeeds();
    await_shares([&a, &b], 2);
    drop(traffic);
    s.checker().exactly_once();
}

#[test]
fn blocked_records_are_shown_as_text_and_can_be_retried_dead_lettered_and_skipped() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    s.put(
        0,
        &[
            ("\x1b[2Jkey", "reject=\x1b[31mred"),
            ("\x1b[2Jkey", ""),
            ("later", "retry=1"),
            ("free", ""),
        ],
    );
    s.put(1, &[("a", "reject"), ("b", "reject"), ("c", "reject"), ("a", "")]);
    let a = s
        .host_with_dead_letters("a")
        .set("on_failure", "block")
        .set("backoff.initial", "1h")
        .set("backoff.max", "1h")
        .ready();
    a.await_number("blocked", 4);
    a.await_number("totals/retries", 1);
    let table = a.command("blocked").succeeds();
    assert!(
        table.contains(r"\u{1b}[2Jkey")
            && table.contains(r"refused \u{1b}[31mred")
            && !table.contains('\x1b'),
        "{table}"
    );
    let held =
        &a.command("blocked").json()[0]["result"]["processors"][0]["partitions"][0]["records"];
    assert_eq!(
        [&held[0]["behind"], &held[0]["failed_attempts"], &held[1]["state"]],
        [&json!(1), &json!(1), &json!("backoff")]
    );

    let act = |words: &str| a.command(&format!("blocked {words} --topic {}", s.topic));
    act("retry --partition 0 --offset 2").succeeds();
    act("dead-letter --partition 0 --offset 0").succeeds();
    s.await_commit(0, |commit| commit.base == 4);
    assert!(act("skip --partition 0 --offset 0").fails().contains("only 0 of the 1"));
    assert_eq!(a.request("POST", "/api/v1/processors/main/blocked/skip", Some(TOKEN), "{}").0, 400);
    act("skip --partition 1 --offset 1").succeeds();
    assert!(act("dead-letter --all").succeeds().contains("2 record(s)"));
    s.checker().await_commits();
    let findings = s.checker().inspect();
    assert_eq!((findings.dead_letters, findings.unfinished), (3, vec![(1, 1)]));
    assert!(a.command("blocked").succeeds().contains("Nothing is held up"));
    assert_eq!(a.logged("an operator acted").len(), 5);
}

fn offsets_groups_and_topics_work_with_and_without_a_host(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(1);
    let hours_ago = |hours: i64| Some(now_ms() as i64 - hours * 3_600_000);
    let scripts = ["", "!reject", "", "", "!reject", ""].into_iter().zip(0..);
    s.produce(scripts.map(|(script, n)| {
        in_partition(
            0,
            penstock_core::Output { timestamp_ms: hours_ago(6 - n), ..record(n, script) },
        )
    }));
    let setup = s.host("a");
    let mut a = setup.ready();
    s.await_commit(0, |commit| commit.high_water == 6 && commit.unfinished.len() == 2);
    let group = &setup.command("groups").json()[0];
    assert_eq!(group["state"], "stable");
    assert!(group["members"][0]["id"].as_str().unwrap().starts_with('a'));
    assert_eq!(group["members"][0]["partitions"], json!([{"topic": s.topic, "partition": 0}]));
    assert!(setup.command("offsets reset --to earliest").fails().contains("has members"));
    for route in ["offsets", "groups", "topics"] {
        let (code, body) = a.get(&format!("/api/v1/processors/main/{route}"), Some(TOKEN));
        assert!(code == 200 && body.contains(&s.topic), "{body}");
    }
    a.stop();

    assert!(setup.command("groups").succeeds().contains("empty"));
    assert_eq!(setup.command("topics").json()[0]["records"], 6);
    let offsets = &setup.command("offsets").json()[0];
    assert_eq!(
        [&offsets["committed"], &offsets["lag"], &offsets["acked"]],
        [&json!(1), &json!(2), &json!([[2, 3], [5, 5]])]
    );
    for (to, offset) in [
        ("earliest", 0),
        ("Latest", 6),
        ("3", 3),
        ("150m", 4),
        ("2001-01-01T00:00:00Z", 0),
        ("1s", 6),
    ] {
        assert_eq!(
            setup.command(&format!("offsets reset --dry-run --to {to}")).json()[0]["to"],
            offset,
            "{to}"
        );
    }
    assert!(setup.command("offsets reset --to 7").fails().contains("give 0 to 6"));
    assert!(setup.command("offsets reset --to soon").fails().contains("no place to reset to"));
    assert_eq!(&setup.command("offsets").json()[0], offsets);
    setup.command("offsets reset --to 5").succeeds();
    let a = setup.ready();
    s.checker().await_commits();
    assert_eq!([a.number("totals/acks"), a.number("totals/rejects")], [1, 0]);
}

#[test]
fn a_pause_survives_a_crash_and_names_the_members_that_it_did_not_reach() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let (mut a, mut b) = (s.host("a").ready(), s.host("b").ready());
    await_shares([&a, &b], 1);
    let handler = version_of("probe", 1, s.dir.path());
    for words in
        ["status", &format!("deploy {}", handler.display()), "pause --by ops --reason audit"]
    {
        let said = a.command(words).succeeds();
        assert!(said.contains("main: not reached, though in its group: b;"), "{said}");
    }
    assert!(!a.command("status").args(["--admin", b.address()]).succeeds().contains("not reached"));
    assert!(
        a.command(&format!("pause --reason {}", "x".repeat(501))).fails().contains("500 bytes")
    );
    b.stop();
    a.kill();

    s.fill(10, 10, "");
    let a = s.host("a").ready();
    wait_until("the records to wait", || a.status()["lag"] == 10);
    let status = a.status();
    assert_eq!(
        [&status["state"], &status["pause"]["by"], &status["pause"]["reason"]],
        ["paused", "ops", "audit"]
    );
    assert_eq!(a.number("totals/acks"), 0);
    a.command("resume").succeeds();
    s.checker().exactly_once();
    let actions = a.command("actions").json()[0]["result"].take();
    assert_eq!([&actions[0]["what"], &actions[1]["what"]], ["resumed", "paused: audit"]);
}

#[test]
fn a_processor_that_starts_paused_and_gives_its_partitions_up_is_ready() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let setup = s.host("a").set("subscription_timeout", "1ms");
    let mut a = setup.ready();
    a.command("pause").succeeds();
    a.stop();
    s.fill(1, 1, "");
    let a = setup.ready();
    assert_eq!(a.status()["state"], "paused");
    a.command("resume").succeeds();
    s.checker().exactly_once();
}
