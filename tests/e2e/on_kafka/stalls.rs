//! Surroundings that must not bring a host to a halt.

use std::net::TcpStream;

use penstock_tests::*;
use serde_json::Value;

#[test]
fn a_static_member_that_restarts_with_one_more_topic_reads_it() {
    let s = Scenario::new(Protocol::Classic);
    s.input(2);
    let more = s.create("more", 2, &[]);
    s.kafka.produce(&more, (0..20).map(|key| record(key, "")));
    // The default session outlasts the restart, so the group takes it for the same member.
    let setup = s.host("a").property("group.instance.id", "a").property("session.timeout.ms", ());
    let mut a = setup.start();
    s.assert_flowing(0..2);
    a.stop();

    let _a = setup.set("topics", [s.topic.as_str(), more.as_str()]).start();
    assert_eq!(Checker { topic: more, ..s.checker() }.exactly_once().audits.len(), 20);
    s.assert_flowing(0..2);
    s.checker().exactly_once();
}

#[test]
fn log_lines_that_nobody_reads_are_dropped_and_counted() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    // JSON doubles each quote, so the lines of one burst are twice what the host's queue holds.
    let mut a = s.host("a").script(&format!("say={}", "\"".repeat(4000))).start_unread();
    s.fill(1500, 100, "");
    s.checker().exactly_once();

    let status: Value = serde_json::from_str(&a.get("/api/v1/status", Some(TOKEN)).1).unwrap();
    assert!(status["log_lines_dropped"].as_u64().unwrap() > 0);
    let metrics = a.get("/metrics", None).1;
    let line = metrics.lines().find(|line| line.starts_with("penstock_log_lines_dropped_total"));
    assert!(line.is_some_and(|line| !line.ends_with(" 0")), "{line:?}");
    a.signal(Signal::TERM);
    assert!(a.exit().success());
}

#[test]
fn idle_connections_do_not_shut_a_health_check_out() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let a = s.host("a").ready();
    let _idle: Vec<_> = (0..260).map(|_| TcpStream::connect(a.address()).unwrap()).collect();
    assert_eq!((a.get("/healthz", None).0, a.get("/readyz", None).0), (200, 200));
}
