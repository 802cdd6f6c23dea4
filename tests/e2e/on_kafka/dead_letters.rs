use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use penstock_core::{Header, Output};
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;
use serde_json::json;

each_protocol!(a_redrive_keeps_identities_and_repeats_nothing);

fn a_redrive_keeps_identities_and_repeats_nothing(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(2);
    let setup = s.host_with_dead_letters("a").set("start_from", "latest");
    let a = setup.clone().script("reject").ready();
    let header = Header { name: "mine".into(), value: Some("kept".into()) };
    s.produce((0..30).map(|n| Output { headers: vec![header.clone()], ..record(n, "v") }));
    let failed = s.checker().complete().audits;
    s.kafka.produce(&s.dead_letters, [record("stranger", "no letter")]);
    a.reload(&setup);
    a.await_log("reloaded");

    let redrive = |words: &str| setup.command(&format!("dlq redrive {words}")).json();
    assert_eq!(redrive("--dry-run")["redriven"], 30);
    assert_eq!(redrive("--from 5 --to 14")["redriven"], 10);
    let (_, some) = a.request(
        "POST",
        "/api/v1/processors/main/dlq/redrive",
        Some(TOKEN),
        r#"{"window": {"limit": 7}}"#,
    );
    assert!(some.contains(r#""redriven":7"#) && some.contains(r#""remaining":14"#), "{some}");
    let rest = redrive("");
    assert_eq!(
        ["redriven", "done_before", "foreign", "remaining", "refused"]
            .map(|name| rest[name].clone()),
        [json!(13), json!(17), json!(1), json!(0), json!([])]
    );
    assert_eq!(redrive("")["redriven"], 0);

    a.await_number("totals/finished", 60);
    let mut seen: [Vec<_>; 2] = Default::default();
    for stored in s.kafka.read(&s.audit) {
        let call: script::Audit = serde_json::from_slice(&stored.value.unwrap()).unwrap();
        seen[usize::from(call.acked)].push((
            call.topic,
            call.topic_id,
            call.partition,
            call.offset,
            call.fingerprint,
        ));
    }
    seen.iter_mut().for_each(|calls| calls.sort());
    assert_eq!((&seen[0], seen[1].len()), (&seen[1], failed.len()));
    let in_source = || s.kafka.read(&s.topic).len();
    assert_eq!(in_source(), 30);
    assert_eq!(redrive("--to-source --again --to 1")["redriven"], 2);
    assert_eq!(in_source(), 32);
}

/// Dead-letters one record for each value, under the keys 0, 1 and so on, and leaves no host running.
fn with_letters(values: &[&[u8]]) -> (Scenario, HostSetup) {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.produce(values.iter().enumerate().map(|(key, value)| record(key, value.to_vec())));
    let setup = s.host_with_dead_letters("a").set("ordering", "partition").script("reject");
    let mut a = setup.start();
    s.checker().exactly_once();
    a.stop();
    (s, setup)
}

fn redrive_topic(s: &Scenario) -> String {
    format!("__penstock.redrive.{}", s.group)
}

fn redriven_keys(s: &Scenario) -> Vec<String> {
    let copies = s.kafka.read(&redrive_topic(s));
    copies.into_iter().map(|copy| String::from_utf8(copy.key.unwrap()).unwrap()).collect()
}

/// Does what `offsets.retention.minutes` does to the group that once held the notes.
fn expire_commits(s: &Scenario) {
    s.kafka.delete_group(&s.name("redrive"));
}

#[test]
fn a_letter_too_large_to_redrive_is_named_and_holds_up_no_other() {
    let large = noise(5000);
    let (s, setup) = with_letters(&[b"v", b"v", large.as_slice(), b"v", b"v"]);
    s.create_named(&redrive_topic(&s), 1, &[("max.message.bytes", "3000")]);
    for _ in 0..2 {
        let said = setup.command("dlq redrive").fails();
        assert!(said.contains("the letter at offset 2 of partition 0"), "{said}");
        assert_eq!(said.matches("the letter at").count(), 1, "{said}");
        assert_eq!(redriven_keys(&s), ["0", "1", "3", "4"]);
    }
    s.kafka.configure_topic(&redrive_topic(&s), &[]);
    wait_until("the raised limit", || {
        setup.command("dlq redrive").output().unwrap().status.success()
    });
    assert_eq!(redriven_keys(&s), ["0", "1", "3", "4", "2"]);
}

#[test]
fn redrive_notes_outlast_commits_and_retention() {
    let (s, setup) = with_letters(&[b"v", b"v", b"v"]);
    assert_eq!(setup.command("dlq redrive").json()["redriven"], 3);
    expire_commits(&s);
    assert_eq!(setup.command("dlq redrive").json()["done_before"], 3);
    assert_eq!(redriven_keys(&s), ["0", "1", "2"]);

    let notes = format!("__penstock.redriven.{}", s.group);
    assert_eq!(s.kafka.topic_settings(&notes)["cleanup.policy"], "compact");
}

fn commit_old_note(s: &Scenario, setup: &HostSetup, ranges: &str) {
    let topics = setup.command("topics").json();
    let letters = topics.as_array().unwrap().iter().find(|topic| topic["role"] == "dead-letters");
    let note = format!("psr1:{}:{ranges}", letters.unwrap()["id"].as_str().unwrap());
    s.kafka.commit(&s.name("redrive"), &s.dead_letters, 0, 4, &note);
}

#[test]
fn an_old_note_that_reaches_beyond_the_log_is_not_trusted() {
    let (s, setup) = with_letters(&[b"v", b"v", b"v"]);
    commit_old_note(&s, &setup, "0-9");
    let said = setup.command("dlq redrive").fails();
    assert!(said.contains("was cut back") && said.contains("--again --from"), "{said}");
    setup.command("dlq redrive --again --from 2").succeeds();
    assert_eq!(setup.command("dlq redrive").json()["done_before"], 3);
    assert_eq!(redriven_keys(&s), ["2"]);
}

#[test]
fn redrive_notes_in_commits_are_honoured_and_migrated() {
    let (s, setup) = with_letters(&[b"v", b"v", b"v", b"v", b"v"]);
    commit_old_note(&s, &setup, "0-1,3-3");

    let redrive = |words: &str| setup.command(&format!("dlq redrive {words}")).json();
    assert_eq!(redrive("--dry-run")["done_before"], 3);
    assert_eq!(redrive("--limit 0")["redriven"], 0);
    expire_commits(&s);
    assert_eq!(redrive("")["done_before"], 3);
    assert_eq!(redriven_keys(&s), ["2", "4"]);
}

#[test]
fn the_api_refuses_to_redrive_again_more_than_one_request_can_finish() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a = s.host_with_dead_letters("a").ready();
    s.kafka.produce(&s.dead_letters, (0..10_001).map(|key| record(key, "no letter")));
    let redrive = |body: serde_json::Value| {
        a.request("POST", "/api/v1/processors/main/dlq/redrive", Some(TOKEN), &body.to_string())
    };
    let (status, answer) = redrive(json!({"again": true}));
    assert!(status == 400 && answer.contains("narrow it"), "{status} {answer}");
    let (status, answer) = redrive(json!({"again": true, "window": {"from": 1}}));
    assert!(status == 200 && answer.contains(r#""foreign":10000"#), "{status} {answer}");
}

#[test]
fn a_letter_that_fails_again_still_names_its_source() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.put(0, &[("fine", ""), ("bad", "reject=\x1b[2J")]);
    let setup = s.host_with_dead_letters("a");
    let a = setup.ready();
    a.await_number("totals/dead_letters", 1);
    setup.command("dlq redrive").succeeds();
    a.await_number("totals/dead_letters", 2);
    let [first, second] = [0, 1].map(|offset| setup.command(&format!("dlq show {offset}")).json());
    for field in ["source_topic", "source_offset", "key", "value", "headers"] {
        assert_eq!(first[field], second[field]);
    }
    assert_eq!((&second["source_topic"], &second["source_offset"]), (&json!(s.topic), &json!(1)));
    for words in ["dlq list", "dlq show 1"] {
        let text = setup.command(words).succeeds();
        assert!(text.contains("refused") && !text.contains('\x1b'), "{text}");
    }
    assert_eq!(setup.command("dlq list --from 1").json().as_array().unwrap().len(), 1);
    assert!(setup.command("dlq show 2").fails().contains("no dead letter at offset 2"));
}

#[test]
fn a_replay_shows_logs_and_trace_and_has_no_effect_unless_asked() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let server = Server::start(move |_| Reply::ok(counter.fetch_add(1, Ordering::SeqCst)));
    s.put(0, &[(&server.url, "say=hello;request=GET")]);
    let setup = s.host_with_dead_letters("a").set("allow_http", &*server.url);
    let mut a = setup.ready();
    a.await_number("totals/dead_letters", 1);
    let (_, remote) =
        a.request("POST", "/api/v1/processors/main/dlq/replay", Some(TOKEN), r#"{"offset": 0}"#);
    assert!(remote.contains("\"verdict\""), "{remote}");
    a.stop();

    let said = setup.command("dlq replay 0").fails();
    assert!(
        said.contains("hello 0/0")
            && said.contains("--allow-http")
            && said.contains("(not produced)"),
        "{said}"
    );
    assert_eq!(requests.load(Ordering::SeqCst), 1);
    let said = setup.command("dlq replay 0 --allow-http").fails();
    assert!(said.contains("200 1") && said.matches("trace ").count() == 2, "{said}");
    let fixed = setup
        .clone()
        .set("env.ECHO", &*s.audit)
        .command(&format!("dlq replay 0 --handler {}", guest("bare").display()))
        .json();
    assert_eq!(fixed["verdict"], "ack");
    assert_eq!([s.kafka.read(&s.audit).len(), s.kafka.read(&s.dead_letters).len()], [1, 1]);
}

#[test]
fn a_replay_uses_the_version_that_the_host_runs() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.put(0, &[("k", "reject=it")]);
    let setup = s.host_with_dead_letters("a").set("env.ECHO", &*s.audit);
    let mut a = setup.ready();
    a.await_number("totals/dead_letters", 1);
    a.command(&format!("deploy {}", guest("bare").display())).succeeds();
    assert_eq!(setup.command("dlq replay 0").json()["verdict"], "ack");
    // From another machine, which has neither the configuration nor the data folder.
    assert_eq!(a.command("dlq replay 0").json()["verdict"], "ack");
    let elsewhere = format!("dlq replay 0 --data-dir {}", s.dir.path().join("none").display());
    let said = setup.command(&elsewhere).fails();
    assert!(said.contains("refused it") && said.contains("--admin"), "{said}");
    a.stop();
}

mod own_cluster {
    use super::*;

    #[test]
    fn letters_that_take_the_offsets_of_lost_ones_are_redriven() {
        let mut s = Scenario::on(Cluster::private(Protocol::Classic.servers()), Protocol::Classic);
        s.input(1);
        let setup = s.host_with_dead_letters("a").set("ordering", "partition").script("reject");
        // The host does not read the topic to which the command sends.
        let (running, mut keys) = (setup.clone().set("redrive_topic", s.name("unused")), 0..);
        let mut add_letters = |s: &Scenario, count: usize| {
            let mut a = running.start();
            s.produce(keys.by_ref().take(count).map(|key| record(key, "")));
            a.await_number("totals/dead_letters", count as u64);
            a.stop();
        };
        let redrive = |words: &str| setup.command(&format!("dlq redrive {words}")).json();
        add_letters(&s, 2);
        add_letters(&s, 3);
        assert_eq!(redrive("")["redriven"], 5);

        s.cluster.command("stop kafka-1");
        s.cluster.command(&format!("cut-log kafka-1 {} 0 2", s.dead_letters));
        s.cluster.command("start kafka-1");
        add_letters(&s, 3);
        // The older notes are still in their topic when the second command reads them.
        assert_eq!(redrive("--limit 1")["redriven"], 1);
        assert_eq!(redrive("")["redriven"], 2);
        assert_eq!(redrive("")["done_before"], 5);
        assert_eq!(redriven_keys(&s), ["0", "1", "2", "3", "4", "5", "6", "7"]);
    }
}
