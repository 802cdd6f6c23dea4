//! Handlers that call services, under a running host.

use std::sync::Arc;

use parking_lot::Mutex;
use penstock_core::{Header, Output};
use penstock_tests::project::{Project, run};
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;
use serde_json::Value;

#[test]
fn endless_and_silent_responses_are_failed_attempts_and_memory_stays_flat() {
    let server = Server::start(|request| match &*request.path {
        "/endless" => Reply::Endless,
        "/halfway" => Reply::Stall("HTTP/1.1 200 X\r\ncontent-length: 9\r\n\r\nhalf"),
        _ => Reply::Stall(""),
    });
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a = (s.host("a").set("allow_http", &*server.url).set("max_attempts", 0))
        .set("http.timeout", "1s")
        .set("http.max_body", "1MiB")
        .set("backoff.max", "20ms")
        .ready();
    s.produce(
        ["silent", "halfway", "endless"]
            .map(|path| record(format!("{}/{path}", server.url), "!request=GET")),
    );
    a.await_number("totals/failures/retry", 30);
    let before = a.usage("VmRSS:");
    a.await_number("totals/failures/retry", 230);
    // 200 MiB have been read meanwhile.
    let (after, descriptors) = (a.usage("VmRSS:"), a.descriptors());
    assert!(after < before + (40 << 10), "{after} KiB after {before}");
    assert!(descriptors < 100, "{descriptors} descriptors");
    wait_until("every kind to fail twice", || {
        let found = s.checker().safe();
        (0..3).all(|offset| found.attempts((0, offset)).len() > 1) && found.unfinished.len() == 3
    });
    a.await_log("longer than `http.timeout`");
    a.await_log("larger than `http.max_body`");
}

#[test]
fn the_webhook_example_waits_out_a_429_without_spending_attempts() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let server = Server::start(move |request| {
        let mut log = log.lock();
        log.push((now_ms(), request.headers["idempotency-key"].clone(), request.body));
        if log.len() <= 2 {
            Reply::With(429, "retry-after: 1\r\n".into(), String::new())
        } else {
            Reply::ok("")
        }
    });
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let headers = vec![Header { name: "url".into(), value: Some(server.url.clone().into()) }];
    s.produce(["1", "2"].map(|body| Output { headers: headers.clone(), ..record("shop", body) }));
    let setup = s.host_with_dead_letters("a").set("handler", guest("webhook").to_str());
    let _a = setup.set("allow_http", &*server.url).set("max_attempts", 1).start();
    s.checker().await_commits();

    let seen = seen.lock();
    assert_eq!(seen.iter().map(|request| request.2[0]).collect::<Vec<_>>(), b"1112");
    assert!(seen[1].0 >= seen[0].0 + 1000 && seen[2].0 >= seen[1].0 + 1000);
    assert!(
        seen[0].1 == seen[2].1 && seen[2].1 != seen[3].1 && !seen[0].1.starts_with("00000000000")
    );
    assert!(s.kafka.read(&s.dead_letters).is_empty());
    test_example("webhook", &server);
}

#[test]
fn the_bulk_sink_example_writes_in_batches_and_dead_letters_only_the_refused() {
    let sizes = Arc::new(Mutex::new(Vec::new()));
    let log = sizes.clone();
    let server = Server::start(move |request| {
        let documents: Vec<Value> = serde_json::from_slice(&request.body).unwrap();
        log.lock().push(documents.len());
        Reply::ok(Value::from_iter(
            documents.iter().map(|document| if document["body"] == 7 { 400 } else { 201 }),
        ))
    });
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.produce((0..300).map(|index| record(index, index.to_string())));
    let _a = (s.host_with_dead_letters("a").set("handler", guest("bulk_sink").to_str()))
        .set("allow_http", &*server.url)
        .set("env.STORE_URL", &*server.url)
        .set("batch.linger", "1h")
        .start();
    s.checker().await_commits();
    assert_eq!(*sizes.lock(), [100; 3]);
    assert_eq!(
        s.kafka
            .read(&s.dead_letters)
            .iter()
            .map(|letter| letter.value.as_deref())
            .collect::<Vec<_>>(),
        [Some(&b"7"[..])]
    );
    test_example("bulk-sink", &server);
}

/// Runs the example's own samples with its own configuration.
fn test_example(name: &str, server: &Server) {
    let project = Project::copy_of(&format!("examples/{name}"));
    std::fs::copy(guest(&name.replace('-', "_")), project.handler()).unwrap();
    run(project.command("test").env("STORE_URL", &server.url)).success();
}
