//! `penstock dev`, on its embedded broker.

use std::io::{Seek, Write};
use std::process::Command;

use penstock_tests::{binary, guest, root};
use tempfile::TempDir;

/// Whether it succeeded, and what it printed to each stream.
fn dev(arguments: &[&str], input: &str) -> (bool, String, String) {
    let dir = TempDir::new().unwrap();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let mut command = Command::new(binary());
    let output = command
        .arg("dev")
        .args(arguments)
        .stdin(file)
        .current_dir(&dir)
        .env("XDG_CACHE_HOME", dir.path())
        .output()
        .unwrap();
    (
        output.status.success(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn path(name: &str) -> String {
    guest(name).to_str().unwrap().to_owned()
}

#[test]
fn the_demo_shows_each_verdict_and_a_summary() {
    let file = |name| root().join("examples/orders").join(name).to_str().unwrap().to_owned();
    let (ok, printed, logged) = dev(
        &[&path("orders"), "--config", &file("penstock.toml"), "--records", &file("records.jsonl")],
        "",
    );
    assert!(ok && logged.is_empty(), "{logged}");
    for line in [
        "#1    retry       key=c2  the warehouse could not reserve slow-kettle",
        "#1    ack         key=c2 attempt=2",
        "#1      output    orders.express key=c2 {\"order\":\"o2\",\"total_cents\":3900} source:orders/0/1",
        "#3    reject      key=c3  order o4 has no items",
        "#4    dead letter orders.dlq attempts=3  the warehouse could not reserve gone-teapot",
        "records: 7  acked: 4  dead-lettered: 3  skipped: 0  retries: 4  outputs: 4",
    ] {
        assert!(printed.lines().any(|printed| printed == line), "no {line:?} in:\n{printed}");
    }
    assert!(printed.find("#1    ack") < printed.find("#2    ack"));
}

#[test]
fn sloppy_samples_reach_a_component_that_uses_no_sdk() {
    let input = "\u{feff}{\"key\": 7, \"value\": {\"n\": 1.50}}\r\n\r\n  \r\n{\"key\": \"\", \"value_base64\": \"/xs=\", \"headers\": [[\"h\", null], [\"h\", \"v\"]]}";
    let (ok, printed, logged) = dev(&[&path("bare")], input);
    assert!(ok, "{logged}");
    assert!(printed.contains("echo key=7 {\"n\": 1.50}\n"), "{printed}");
    assert!(printed.contains("echo key=(empty) \\xff\\u{1b} h:(none) h:v\n"), "{printed}");
}

#[test]
fn bad_lines_are_named_and_the_rest_still_run() {
    let huge = format!("{{\"value\": \"{}\"}}", "x".repeat(3 << 20));
    let (ok, printed, logged) =
        dev(&[&path("bare")], &format!("{{\"vaule\": 1}}\nplain\n{huge}\n{{\"value\": 1}}\n"));
    assert!(!ok && printed.contains("records: 1  acked: 1"), "{printed}");
    for problem in [
        "input:1: unknown field `vaule`",
        "input:2: this is not a JSON object",
        "input:3: the sample is longer",
        "3 sample(s)",
    ] {
        assert!(logged.contains(problem), "no {problem:?} in:\n{logged}");
    }
}

#[test]
fn more_input_than_the_broker_keeps_is_all_handled() {
    let line = format!("{{\"key\": \"k\", \"value\": \"{}\"}}\n", "x".repeat(100_000));
    let input = format!("{{\"key\": \"k\", \"value\": \"!sleep=1000\"}}\n{}", line.repeat(200));
    let (ok, printed, logged) = dev(&[&path("probe"), "--quiet"], &input);
    assert!(ok && printed.starts_with("records: 201  acked: 201"), "{printed}{logged}");
}

#[test]
fn a_handler_that_feeds_itself_is_stopped() {
    let (ok, _, logged) = dev(&[&path("bare"), "--env", "ECHO=input"], "{\"value\": 1}");
    assert!(!ok && logged.contains("--topic"), "{logged}");
}

#[test]
fn the_secrets_of_the_real_servers_are_not_needed() {
    let mut config = tempfile::NamedTempFile::new().unwrap();
    let text = "kafka.brokers = '${UNSET}'\nprocessors.p = { topics = 'in', group = 'g', handler = '', outputs = 'echo' }";
    config.write_all(text.as_bytes()).unwrap();
    let (ok, printed, logged) =
        dev(&[&path("bare"), "--config", config.path().to_str().unwrap()], "{}");
    assert!(ok && printed.contains("acked: 1"), "{printed}{logged}");
}
