//! Dead letters by the thousand: filters, counts, and redriving just some.

use penstock_core::Output;
use penstock_tests::*;
use serde_json::{Value, json};

fn offsets(letters: &Value) -> Vec<i64> {
    letters.as_array().unwrap().iter().map(|it| it["source_offset"].as_i64().unwrap()).collect()
}

#[test]
fn letters_are_filtered_counted_and_redriven_alike_by_the_configuration_and_by_a_host() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let setup = s.host_with_dead_letters("a").set("ordering", "partition").set("max_attempts", 1);
    let a = setup.ready();
    let script = |n: usize| {
        ["!reject=order {n} is Empty", "!reject=no account a-{n}", "!fail"][n % 3]
            .replace("{n}", &n.to_string())
    };
    s.produce((0..30).map(|n| record(format!("key {}", n % 10), script(n))));
    s.checker().complete();
    let between = a.command("dlq redrive --dry-run").json()["until"].as_str().unwrap().to_owned();
    s.produce([Output { key: Some(vec![0xff]), ..record("", "!reject=late") }]);
    s.checker().complete();

    let empty = s.dir.path().join("empty");
    std::fs::create_dir(&empty).unwrap();
    let ask = |words: &[&str]| {
        let answer = setup.command("dlq").args(words).json();
        assert_eq!(a.command("dlq").args(words).current_dir(&empty).json(), answer, "{words:?}");
        answer
    };
    for (filter, wanted) in [
        (&["--key", "key 1"][..], &[1, 11, 21][..]),
        (&["--key", "key 1", "--kind", "Retry"], &[11]),
        (&["--key-base64", "/w=="], &[30]),
        (&["--reason", "IS empty", "--limit", "2"], &[0, 3]),
        (&["--pattern", "refused no account #", "--newest", "--limit", "3"], &[28, 25, 22]),
        (&["--since", &between], &[30]),
        (&["--since", "1h", "--until", &between, "--from", "28"], &[28, 29]),
        (&["--redriven"], &[]),
    ] {
        assert_eq!(offsets(&ask(&[&["list"], filter].concat())), wanted, "{filter:?}");
    }
    let sample = "dlq show 30 --sample";
    assert_eq!(a.command(sample).succeeds(), setup.command(sample).succeeds());
    for (words, cause) in [
        ("--since soon", "is no time"),
        ("--kind oops", "give one of: retry"),
        ("--key-base64 !", "not base64"),
    ] {
        assert!(a.command(&format!("dlq list {words}")).fails().contains(cause));
    }

    a.command("pause").succeeds();
    let redrive =
        |words: &str| a.command(&format!("dlq redrive {words}")).json()["redriven"].take();
    assert_eq!(
        [
            redrive("--reason account --dry-run"),
            redrive("--reason account"),
            redrive("--reason account")
        ],
        [10, 10, 0]
    );
    assert_eq!(offsets(&ask(&["list", "--redriven"])), Vec::from_iter((1..30).step_by(3)));
    assert_eq!([&ask(&["show", "1"])["redriven"], &ask(&["show", "2"])["redriven"]], [true, false]);
    let counts = ask(&["count"]);
    let row = |it: &Value| json!([it["kind"], it["pattern"], it["letters"], it["redriven"]]);
    assert_eq!(
        Vec::from_iter(counts["reasons"].as_array().unwrap().iter().map(row)),
        [
            json!(["reject", "refused no account #", 10, 10]),
            json!(["reject", "refused order # is Empty", 10, 0]),
            json!(["retry", "still broken", 10, 0]),
            json!(["reject", "refused late", 1, 0]),
        ]
    );
    // What the filter passed over is still to be had, and nothing goes twice.
    assert_eq!(setup.command("dlq redrive").json()["redriven"], 21);
    assert_eq!(s.kafka.read(&format!("__penstock.redrive.{}", s.group)).len(), 31);
    assert!(
        a.command("actions")
            .succeeds()
            .contains(r#"redrove 10 dead letter(s), with reason "account""#)
    );

    let replay = format!("dlq replay 0 --handler {}", guest("workloads").display());
    assert!(a.command(&replay).current_dir(&empty).fails().contains("failure   trap"));
}

#[test]
fn a_redrive_through_a_host_takes_more_letters_than_one_request_does() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.create("dlq", 2, &[]);
    let a = s.host_with_dead_letters("a").ready();
    s.put(0, &[("a", "reject=odd"), ("a", "reject=even")]);
    s.checker().complete();
    a.command("pause").succeeds();
    let letters = s.kafka.read(&s.dead_letters);
    s.kafka.produce(
        &s.dead_letters,
        (0..21_000).map(|n| Output {
            partition: Some(i32::from(n >= 12_000)),
            headers: Vec::from_iter(
                letters[n % 2]
                    .headers
                    .iter()
                    .cloned()
                    .map(|(name, value)| penstock_core::Header { name, value }),
            ),
            ..record(n, "")
        }),
    );
    let redrive =
        |words: &str| a.command(&format!("dlq redrive {words}")).json()["redriven"].take();
    assert_eq!([redrive("--reason odd"), redrive("--redriven --again")], [10_501, 10_501]);
    assert_eq!(a.command("dlq count --redriven no").json()["letters"], 10_501);
    assert_eq!(s.kafka.log_end(&format!("__penstock.redrive.{}", s.group), 0), 21_002);
}

#[test]
fn redrives_at_once_send_each_letter_once() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let setup = s.host_with_dead_letters("a");
    let mut a = setup.ready();
    s.produce((0..3000).map(|n| record(n, ["!reject=odd", "!reject=even", "!reject=rest"][n % 3])));
    s.checker().await_commits();
    a.stop();
    assert!(setup.command("dlq redrive --reason=").fails().contains("is empty"));
    let mut commands = ["odd", "odd", "even", "even"]
        .map(|word| setup.command(&format!("dlq redrive --reason {word}")));
    let sent = std::thread::scope(|scope| {
        let running = commands.each_mut().map(|command| scope.spawn(|| command.json()));
        running.map(|thread| thread.join().unwrap()["redriven"].as_u64().unwrap())
    });
    assert_eq!([sent[0] + sent[1], sent[2] + sent[3]], [1000, 1000]);
    assert_eq!(s.kafka.log_end(&format!("__penstock.redrive.{}", s.group), 0), 2000);

    // Compaction will leave one note, which has it all.
    let notes = s.kafka.read(&format!("__penstock.redriven.{}", s.group));
    let last =
        std::collections::BTreeMap::from_iter(notes.into_iter().map(|it| (it.key, it.value)));
    let left = Vec::from_iter(last.into_values().flatten());
    assert_eq!(left.len(), 1);
    assert!(String::from_utf8_lossy(&left[0]).contains(":0-1,3-4,"));
    assert_eq!(setup.command("dlq redrive").json()["redriven"], 1000);
}
