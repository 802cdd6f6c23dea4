//! From production to a test: real records, printed as samples.

use penstock_core::{Header, Output};
use penstock_tests::project::Project;
use penstock_tests::scenario::in_partition;
use penstock_tests::*;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

fn parsed(printed: &str) -> Vec<Value> {
    let samples = printed.lines().filter(|line| line.starts_with('{'));
    samples.map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_sample_gives_the_handler_what_production_gave_it() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let header = |name: &str, value: Option<&[u8]>| Header {
        name: name.into(),
        value: value.map(Vec::from),
    };
    let values: [&[u8]; 9] = [
        br#"{"id": 25000000000000000001,  "b": 1.50}"#,
        b" [1]",
        b"{\n}",
        b"\"quoted\"",
        b"null",
        b"",
        b"\xff\x00",
        "[\"\u{9b}2J\"]".as_bytes(),
        "\u{feff}{}".as_bytes(),
    ];
    let headers = [
        header("n", Some(&200_u64.to_be_bytes())),
        header("n", None),
        header("j", Some(br#"{"base64": "AA=="}"#)),
    ];
    let records = values.map(|value| Output { headers: headers.to_vec(), ..record("k", value) });
    s.produce(records.into_iter().chain([Output::default()]).map(|one| in_partition(1, one)));
    let setup = s.host_with_dead_letters("a").script("reject");
    let mut a = setup.ready();
    a.await_number("totals/dead_letters", 10);
    a.stop();
    let seen = |audit: &Value| {
        ["topic", "partition", "offset", "fingerprint"].map(|name| audit[name].to_string())
    };
    let audits = s.kafka.read(&s.audit).into_iter();
    let mut in_production: Vec<_> =
        audits.map(|audit| seen(&serde_json::from_slice(&audit.value.unwrap()).unwrap())).collect();
    in_production.sort();

    let letters = (0..10).map(|at| setup.command(&format!("dlq show {at} --sample")).succeeds());
    for printed in [setup.command(&format!("sample {}", s.topic)).succeeds(), letters.collect()] {
        assert!(!printed.contains('\u{9b}'), "{printed}");
        let project = Project::named("p");
        project.write("records.jsonl", &printed);
        project.succeed(&format!("test {} --update --env AUDIT=audit", guest("probe").display()));
        let updated = std::fs::read_to_string(project.dir.join("records.jsonl")).unwrap();
        let audit = |sample: &Value| seen(&sample["expect"]["outputs"][0]["value"]);
        let mut in_test: Vec<_> = parsed(&updated).iter().map(audit).collect();
        in_test.sort();
        assert_eq!((in_test.len(), &in_test), (10, &in_production));
    }
}

#[test]
fn sample_prints_the_newest_records_and_leaves_no_group() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(3);
    let start = now_ms() as i64;
    s.produce((0..30).map(|n| {
        in_partition(n % 2, Output { timestamp_ms: Some(start + i64::from(n)), ..record(n, "v") })
    }));
    let sample = |words: &str| s.host("a").command(&format!("sample {} {words}", s.topic));
    let keys = |words| {
        Value::from_iter(parsed(&sample(words).succeeds()).iter().map(|one| one["key"].clone()))
    };
    assert_eq!(keys("-n 3"), json!(["27", "28", "29"]));
    assert_eq!(keys("--partition 1 --from 2 --limit 2"), json!(["5", "7"]));
    assert_eq!(keys("--partition 2"), json!([]));
    assert!(sample("--from 2").fails().contains("name a partition"));
    assert!(sample("-n 10001").fails().contains("1 to 10000"));
    let missing = s.name("missing");
    assert!(s.host("a").command(&format!("sample {missing}")).fails().contains(&missing));
    assert!(!s.kafka.has_group(&s.group));
}

#[test]
fn sample_looks_back_past_aborted_and_open_transactions() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.produce([record("plain", "v")]);
    let producer: BaseProducer =
        s.kafka.config().set("transactional.id", &s.group).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for key in ["committed", "aborted", "open"] {
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::to(&s.topic).key(key).payload("v")).unwrap();
        producer.flush(PATIENCE).unwrap();
        match key {
            "committed" => producer.commit_transaction(PATIENCE).unwrap(),
            "aborted" => producer.abort_transaction(PATIENCE).unwrap(),
            _ => {}
        }
    }
    let printed = s.host("a").command(&format!("sample {} -n 2", s.topic)).succeeds();
    let keys = Value::from_iter(parsed(&printed).iter().map(|sample| sample["key"].clone()));
    assert_eq!(keys, json!(["plain", "committed"]));
    producer.abort_transaction(PATIENCE).unwrap();
}
