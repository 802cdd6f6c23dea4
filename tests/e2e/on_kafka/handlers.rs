//! Handlers that misbehave, and the sandbox's limits.

use std::net::TcpListener;

use penstock_tests::*;

#[test]
fn each_kind_of_misbehaviour_fails_with_its_own_reason() {
    misbehave("probe");
}

#[test]
fn under_the_simple_contract_too() {
    misbehave("probe_simple");
}

fn misbehave(handler: &str) {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let cases = [
        ("spin", "cpu-timeout", "cpu_timeout (200ms)"),
        ("recurse", "trap", "call stack exhausted"),
        ("allocate", "memory-limit", "memory_limit (48.0 MiB)"),
        ("hang", "ack-timeout", "ack_timeout (8s)"),
        ("panic", "trap", "told to panic"),
        ("exit", "exit", "exited with status"),
        ("flood", "cpu-timeout", "cpu_timeout"),
        ("long_reason=10000000", "reject", "long long"),
    ];
    s.fill(300, 50, "");
    s.produce(cases.map(|(script, ..)| record(script, format!("!{script}"))));
    s.fill(300, 50, "");
    let setup = s.host_with_dead_letters("a").set("cpu_timeout", "200ms").set("ack_timeout", "8s");
    let setup = setup.set("handler", guest(handler).to_str());
    let a =
        setup.set("memory_limit", "48MiB").set("max_attempts", 1).set("concurrency", 32).start();
    assert_eq!(s.checker().exactly_once().dead_letters, cases.len());

    let letters = s.kafka.read(&s.dead_letters);
    for (script, kind, reason) in cases {
        let letter =
            letters.iter().find(|letter| letter.key.as_deref() == Some(script.as_bytes())).unwrap();
        let message = letter.header("__dlq.errors.message").unwrap();
        assert_eq!(letter.header("penstock.failure"), Some(kind), "{script}: {message}");
        assert!(message.contains(reason) && message.len() <= 1024, "{script}: {message}");
    }
    let flood = a.logged("[2Jflood");
    assert!((1..5000).contains(&flood.len()), "{} lines", flood.len());
    assert!(!flood[0]["message"].as_str().unwrap().contains('\x1b'));
    assert_eq!(a.number("totals/assignments"), 6);

    s.fill(200, 200, "hang");
    a.await_number("calls_in_flight", 32);
}

#[test]
fn a_leaking_handler_costs_no_record_an_attempt() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    // 100 MB in all, which instances of 4 MiB can only do by being replaced.
    s.fill(500, 50, "say=slow-leak;leak=200000");
    let a = s
        .host_with_dead_letters("a")
        .set("memory_limit", "4MiB")
        .set("max_attempts", 1)
        .set("concurrency", 4)
        .start();
    s.checker().await_commits();
    assert_eq!(a.logged("slow-leak").len(), 500, "a call was repeated");
    // These fit only in a fresh instance, and give no warning.
    s.fill(20, 1, "leak=2500000");
    assert_eq!(s.checker().exactly_once().dead_letters, 0);
    assert_eq!(a.number("totals/retries"), 0);
}

#[test]
fn work_goes_on_when_instances_together_reach_guest_memory() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    s.fill(120, 120, "hold=5000000;sleep=50");
    let a = s
        .host_with_dead_letters("a")
        .top("host.guest_memory", "32MiB")
        .set("max_attempts", 1)
        .start();
    let mut peak = 0;
    wait_until("every ack", || {
        peak = peak.max(a.number("guest_bytes"));
        a.number("totals/acks") == 120
    });
    // Growth is granted first and paid for at once, so a reading can fall in between.
    assert!((20 << 20..=44 << 20).contains(&peak), "{peak}");
    a.await_log("guest_memory is used up");
    assert_eq!(s.checker().exactly_once().dead_letters, 0);
    assert_eq!(a.number("totals/retries"), 0);
}

#[test]
fn a_handler_reaches_nothing_that_was_not_granted() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    s.put(0, &[("k", &format!("reach={}", listener.local_addr().unwrap().port()))]);
    let a = s.host("a").start();
    assert_eq!(
        a.await_oldest(0, "blocked")["error"],
        "files=false sockets=false args=0 env=AUDIT,HOST"
    );
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn what_a_handler_prints_is_logged_with_its_record() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(6);
    s.put(4, &[("k", ""), ("k", "say=hello")]);
    let line = s.host("a").start().await_log("hello 4/1");
    assert_eq!(line["topic"], *s.topic);
    assert_eq!(
        (&line["partition"], &line["offset"], &line["stream"]),
        (&4.into(), &1.into(), &"stdout".into())
    );
}

#[test]
fn throttled_retries_spend_no_attempt_and_skip_finishes_the_rest() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a =
        s.host("a").set("max_attempts", 2).set("on_failure", "skip").set("breaker", false).ready();
    s.put(0, &[("throttled", &format!("throttle_until={}", now_ms() + 5000)), ("broken", "fail")]);
    s.checker().await_commits();
    let findings = s.checker().inspect();
    let throttled = findings.attempts((0, 0));
    assert!(throttled.len() > 2 && throttled.iter().all(|&attempt| attempt == 1), "{throttled:?}");
    assert_eq!((findings.attempts((0, 1)), findings.unfinished), (vec![1, 2], vec![(0, 1)]));
    assert_eq!(a.number("totals/skipped"), 1);
}
