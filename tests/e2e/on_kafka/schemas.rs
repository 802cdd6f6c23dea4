//! Typed records when things go wrong. The registry here is a stand-in that can fail on cue.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use penstock_core::{Header, Output};
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;
use serde_json::{Value, json};

const OLD: &str =
    r#"{"type": "record", "name": "Order", "fields": [{"name": "amount", "type": "long"}]}"#;
const NEW: &str = r#"{"type": "record", "name": "Order", "fields": [{"name": "amount", "type": "long"}, {"name": "note", "type": "string", "default": ""}]}"#;

#[derive(Default)]
struct Registry {
    /// By path.
    schemas: BTreeMap<String, Value>,
    /// The status of every answer, while it is not well.
    fault: Option<u16>,
    asked: Vec<String>,
}

struct Typed {
    s: Scenario,
    registry: Arc<Mutex<Registry>>,
    /// What the conformance guest reads, and where it writes each record typed and as JSON.
    topics: [String; 3],
    server: Server,
}

impl Typed {
    fn new() -> Self {
        let (s, registry) = (Scenario::new(Protocol::Consumer), Arc::<Mutex<Registry>>::default());
        let shared = registry.clone();
        let server = Server::start(move |request| {
            let mut registry = shared.lock();
            registry.asked.push(format!("{} {}", request.method, request.path));
            let is_ours = request
                .headers
                .get("authorization")
                .is_some_and(|login| login == "Basic dXNlcjpodW50ZXIy");
            match (
                registry.fault.or((!is_ours).then_some(401)),
                registry.schemas.get(&request.path),
            ) {
                (Some(status), _) => Reply::With(status, String::new(), "<html>".to_owned()),
                (None, Some(schema)) => Reply::ok(schema),
                (None, None) if request.path.starts_with("/schemas/guids/") => {
                    Reply::With(404, String::new(), String::new())
                }
                (None, None) => {
                    Reply::With(404, String::new(), r#"{"error_code": 40403}"#.to_owned())
                }
            }
        });
        let topics = ["in.x", "out.x", "seen.x"].map(|name| s.create(name, 1, &[]));
        let typed = Self { s, registry, topics, server };
        typed.add(1, OLD);
        typed.registry.lock().schemas.insert("/schemas/types".to_owned(), json!(["AVRO"]));
        typed
    }

    fn add(&self, id: u32, schema: &str) {
        self.registry
            .lock()
            .schemas
            .insert(format!("/schemas/ids/{id}"), json!({"schema": schema}));
    }

    fn set_latest(&self, id: u32, schema: &str) {
        let path = format!("/subjects/{}-value/versions/latest", self.topics[1]);
        self.registry
            .lock()
            .schemas
            .insert(path, json!({"schema": schema, "id": id, "version": id}));
    }

    fn host(&self, guest_name: &str) -> HostSetup {
        let [input, output, seen] = &self.topics;
        (self.s.host_with_dead_letters("a").set("handler", guest(guest_name).to_str()))
            .top("schema_registry.url", &*self.server.url)
            .top("schema_registry.username", "user")
            .top("schema_registry.password", "hunter2")
            .set("topics", &**input)
            .set("outputs", [&**output, seen])
            .set(&format!("formats.'{input}'.value"), "registry")
            .set(&format!("formats.'{output}'.value"), "registry")
    }

    fn produce(&self, records: impl IntoIterator<Item = Output>) {
        self.s.kafka.produce(&self.topics[0], records);
    }

    fn values(&self, topic: &str) -> Vec<Vec<u8>> {
        self.s.kafka.read(topic).into_iter().filter_map(|record| record.value).collect()
    }
}

/// Until the oldest record waits for a schema, with these words in its error.
fn await_cause(host: &Host, words: &str) {
    wait_until("the cause", || {
        host.await_oldest(0, "schema")["error"].as_str().is_some_and(|why| why.contains(words))
    });
}

fn framed(id: u32, avro: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), avro].concat()
}

#[test]
fn while_the_registry_is_away_known_schemas_flow_and_others_wait_with_no_attempt_spent() {
    for (guest_name, delivery, status) in [
        ("conformance", "at-least-once", 503),
        ("conformance_batch", "exactly-once", 401),
        ("conformance", "at-least-once", 404),
    ] {
        let t = Typed::new();
        t.set_latest(2, NEW);
        t.add(2, NEW);
        t.produce([record("a", framed(1, b"\x02"))]);
        let a = t.host(guest_name).set("max_attempts", 1).set("delivery", delivery).start();
        a.await_number("totals/finished", 1);

        t.registry.lock().fault = Some(status);
        t.produce([
            record("b", framed(2, b"\x04\x00")),
            record("b", framed(1, b"\x06")),
            record("c", framed(1, b"\x08")),
        ]);
        a.await_number("totals/acks", 2);
        await_cause(&a, &format!("answers {status}"));
        // A record is not listed while it is being called again.
        wait_until("`blocked` to say so", || {
            a.command("blocked").succeeds().contains("schema registry")
        });

        t.registry.lock().fault = None;
        a.await_number("totals/finished", 4);
        assert_eq!(t.values(&t.topics[1]), [2, 8, 4, 6].map(|amount| framed(2, &[amount, 0])));
        assert_eq!((a.number("totals/acks"), a.number("totals/retries")), (4, 0));
        assert!(
            !a.log().contains("hunter2")
                && t.registry.lock().asked.iter().all(|line| line.starts_with("GET "))
        );
    }
}

#[test]
fn guids_in_headers_are_read_and_written() {
    let t = Typed::new();
    let [input, output] = [0xab, 0xcd].map(|byte| [&[1][..], &[byte; 16]].concat());
    t.registry.lock().schemas.extend([
        ("/schemas/guids/abababab-abab-abab-abab-abababababab".to_owned(), json!({"schema": OLD})),
        (
            format!("/subjects/{}-value/versions/latest", t.topics[1]),
            json!({"schema": NEW, "id": 2, "version": 2, "guid": "cdcdcdcd-cdcd-cdcd-cdcd-cdcdcdcdcdcd"}),
        ),
    ]);
    let headers = vec![Header { name: "__value_schema_id".into(), value: Some(input) }];
    t.produce([Output { headers, ..record("a", b"\x02".to_vec()) }]);
    let setup = t.host("conformance").set(&format!("formats.'{}'.id_in", t.topics[1]), "header");
    setup.start().await_number("totals/finished", 1);
    let written = t.s.kafka.read(&t.topics[1]).remove(0);
    let ids = written.headers.iter().filter(|(name, _)| name == b"__value_schema_id");
    assert_eq!(Vec::from_iter(ids.map(|(_, id)| id.clone())), [Some(output)]);
    assert_eq!(written.value.unwrap(), b"\x02\x00");
}

#[test]
fn an_id_that_arrives_late_is_retried_and_a_flood_of_bad_ones_costs_few_lookups() {
    let t = Typed::new();
    t.set_latest(1, OLD);
    t.produce([record("late", framed(7, b"\x02"))]);
    let a = t
        .host("conformance")
        .set("max_attempts", 0)
        .set("breaker", false)
        .set("backoff.max", "2s")
        .start();
    a.await_number("totals/failures/bad-record", 1);
    t.add(7, OLD);
    a.await_number("totals/finished", 1);

    t.add(8, OLD);
    let (began, before) = (now_ms(), t.registry.lock().asked.len() as u64);
    t.produce((0..1500).map(|index| record(index, framed(1000 + index * 1_000_003, b"\x02"))));
    t.produce([record("new", framed(8, b"\x02"))]);
    a.await_number("totals/finished", 2);
    let lookups = t.registry.lock().asked.len() as u64 - before;
    assert!(lookups <= 55 + (now_ms() - began) / 100, "{lookups}");
}

#[test]
fn an_output_waits_for_its_subject_and_is_judged_by_the_latest_version() {
    let t = Typed::new();
    t.add(2, NEW);
    t.produce([record("a", framed(1, b"\x02"))]);
    let setup = t.host("conformance").set("max_attempts", 1);
    let a = setup.start();
    await_cause(&a, "has no subject");
    assert!(setup.command("check --connect").fails().contains("register its schema"));
    t.set_latest(1, OLD);
    a.await_number("totals/finished", 1);

    t.produce([record("a", framed(2, b"\x04\x02n"))]);
    a.await_number("totals/dead_letters", 1);
    let letter = setup.command("dlq show 0").json();
    assert!(
        letter["message"].as_str().unwrap().contains("`note` is no field of the schema"),
        "{letter}"
    );
    assert_eq!(letter["value"]["text"], r#"{"amount":2,"note":"n"}"#);
    assert_eq!(t.values(&t.s.dead_letters), [framed(2, b"\x04\x02n")]);

    // The host has the old version in its cache, and is not told of the new.
    t.set_latest(2, NEW);
    assert!(
        setup
            .command("dlq replay 0")
            .succeeds()
            .contains(r#"{"amount":2,"note":"n"} (not produced)"#)
    );
    sleep_ms(1000);
    setup.command("dlq redrive").succeeds();
    a.await_number("totals/acks", 2);
    wait_until("the output", || {
        t.values(&t.topics[1]) == [framed(1, b"\x02"), framed(2, b"\x04\x02n")]
    });
    assert!(
        setup
            .command(&format!("sample {}", t.topics[1]))
            .succeeds()
            .contains(r#""value": {"amount":2,"note":"n"}"#)
    );
}

#[test]
fn a_reload_frees_a_record_from_a_subject_that_is_no_longer_needed() {
    let t = Typed::new();
    let mut with_rules = json!({"schema": OLD, "id": 1});
    with_rules["ruleSet"] = json!({"domainRules": [{"type": "ENCRYPT", "tags": ["PII"]}]});
    let path = format!("/subjects/{}-value/versions/latest", t.topics[1]);
    t.registry.lock().schemas.insert(path, with_rules);
    t.produce([record("a", framed(1, b"\x02"))]);
    let setup = t.host("conformance").set("max_attempts", 1);
    let a = setup.start();
    await_cause(&a, "in the clear");
    a.reload(&setup.set(&format!("formats.'{}'.value", t.topics[1]), "bytes"));
    a.await_number("totals/finished", 1);
    assert_eq!(t.values(&t.topics[1]), [br#"{"amount":1}"#]);
}

#[test]
fn a_reference_is_looked_up_in_its_schemas_context() {
    let t = Typed::new();
    let reference = json!({"name": "Order", "subject": "orders", "version": 1});
    t.registry.lock().schemas.extend([
        (
            "/subjects/%3A.prod%3Aout/versions/latest".to_owned(),
            json!({"schema": r#"["null", "Order"]"#, "id": 5, "references": [reference]}),
        ),
        ("/subjects/%3A.prod%3Aorders/versions/1?deleted=true".to_owned(), json!({"schema": OLD})),
    ]);
    t.produce([record("a", framed(1, b"\x06"))]);
    let setup =
        t.host("conformance").set(&format!("formats.'{}'.subject", t.topics[1]), ":.prod:out");
    setup.start().await_number("totals/finished", 1);
    assert_eq!(t.values(&t.topics[1]), [framed(5, b"\x02\x06")]);
}

#[test]
fn an_id_means_another_schema_in_each_context() {
    let t = Typed::new();
    let other = t.s.create("in.y", 1, &[]);
    let mut setup = t.host("conformance").set("topics", [&*t.topics[0], &other]);
    setup = setup.set("outputs", [format!(r"^{}\.(out|seen)\.", t.s.group)]);
    setup = setup.set(&format!("formats.'{}'.value", t.topics[1]), "bytes");
    let copies = [t.s.create("out.y", 1, &[]), t.s.create("seen.y", 1, &[])];
    for (topic, context, field) in [(&t.topics[0], "eu", "euros"), (&other, "us", "dollars")] {
        let schema = json!({"schema": OLD.replace("amount", field)});
        t.registry
            .lock()
            .schemas
            .insert(format!("/schemas/ids/1?subject=%3A.{context}%3Ain"), schema);
        setup = setup.set(&format!("formats.'{topic}'.value"), "registry");
        setup = setup.set(&format!("formats.'{topic}'.subject"), format!(":.{context}:in"));
        t.s.kafka.produce(topic, [record("a", framed(1, b"\x02"))]);
    }
    setup.start().await_number("totals/finished", 2);
    assert_eq!(t.values(&t.topics[2]), [br#"{"euros":1}"#]);
    assert_eq!(t.values(&copies[1]), [br#"{"dollars":1}"#]);
}

#[test]
fn a_timer_whose_key_had_its_id_in_a_header_is_read_by_the_version_that_is_named() {
    let t = Typed::new();
    let [input, _, ledger] = &t.topics;
    let path = format!("/subjects/{input}-key/versions/1?deleted=true");
    t.registry.lock().schemas.insert(path, json!({"schema": OLD, "id": 1}));
    let headers = vec![Header { name: "__key_schema_id".into(), value: Some(framed(1, b"")) }];
    t.produce([
        Output { key: Some(vec![2]), headers, ..record("", "!set=0|1") },
        Output { key: Some(framed(1, b"\x04")), ..record("", "!set=0|1") },
    ]);
    let key = |name| format!("formats.'{input}'.{name}");
    let setup = (t.host("bank").set("state", true).set("env.LEDGER", &**ledger))
        .set(&key("value"), "bytes")
        .set(&key("key"), "registry")
        .set(&key("id_in"), "header");
    let a = setup.start();
    wait_until("the cause", || a.command("blocked").succeeds().contains("set `key_version`"));
    let setup = setup.set(&key("key_version"), 1);
    a.reload(&setup);
    wait_until("the timers", || t.values(ledger).len() == 4);
    let mut keys = Vec::from_iter(t.s.kafka.read(ledger).into_iter().filter_map(|line| line.key));
    keys.sort();
    assert_eq!(keys, [1, 1, 2, 2].map(|amount| format!(r#"0/{{"amount":{amount}}}"#).into_bytes()));
    assert!(setup.command("state list").succeeds().contains(r#"{"amount":1} (base64 Ag==)"#));
    setup.command("state get --base64 Ag==").succeeds();
}

#[test]
fn a_canary_whose_outputs_do_not_fit_fails_also_when_records_are_few() {
    let t = Typed::new();
    t.add(2, NEW);
    t.set_latest(1, OLD);
    let a = t.host("probe_simple").set("env.AUDIT", "").ready();
    a.command(&format!("deploy {} --canary 99", guest("conformance").display())).succeeds();
    for count in 1..=3 {
        // So long that the host asks for a later version each time.
        sleep_ms(1500);
        t.produce([record("a", framed(2, b"\x04\x02n"))]);
        a.await_number("totals/acks", count);
    }
    // The first may have come before the registry's first answer to the canary.
    wait_until("the failures", || a.number("canary/failures") >= 2);
}

#[test]
fn bytes_that_do_not_fit_are_dead_letters_as_they_came() {
    let t = Typed::new();
    t.set_latest(1, OLD);
    t.add(3, "{\"type\": \"recrod\"}");
    let (json, like_a_guid) = (br#"{"amount": 1}"#.to_vec(), vec![1; 20]);
    let bad = [framed(1, b""), json, Vec::new(), framed(3, b"\x02"), like_a_guid];
    t.produce(
        bad.iter().map(|value| record("k", value.clone())).chain([record("k", framed(1, b"\x02"))]),
    );
    let setup = t.host("conformance_batch").set("max_attempts", 2).set("breaker", false);
    setup.start().await_number("totals/finished", 6);
    assert_eq!(t.values(&t.s.dead_letters), bad);
    let listed = setup.command("dlq list").succeeds();
    for words in
        ["`amount` is cut off", "does not begin with a schema's id", "schema 3 cannot be used"]
    {
        assert!(listed.contains(words), "{listed}");
    }
    assert!(
        setup
            .command("dlq show 0")
            .succeeds()
            .contains("undecoded the value does not fit schema 1")
    );
    assert_eq!(t.values(&t.topics[2]), [br#"{"amount":1}"#]);
}

#[test]
fn a_blocked_record_is_shown_decoded() {
    let t = Typed::new();
    t.add(4, r#""string""#);
    t.produce([Output { key: Some(framed(4, b"\x02k")), ..record("", framed(1, b"\x02")) }]);
    let input = &t.topics[0];
    let setup = (t
        .host("probe_simple")
        .set("outputs", ())
        .set("on_failure", "block")
        .script("reject")
        .set("env.AUDIT", ""))
    .set(&format!("formats.'{}'.value", t.topics[1]), ())
    .set(&format!("formats.'{input}'.key"), "registry");
    let a = setup.start();
    a.await_oldest(0, "blocked");
    let held: Value =
        serde_json::from_str(&a.get("/api/v1/processors/main/blocked", Some(TOKEN)).1).unwrap();
    let record = &held[0]["records"][0];
    assert!(record["key"] == r#""k""# && record["value"] == r#"{"amount":1}"#, "{held}");
}

#[test]
fn a_real_registry_gets_a_schema_and_its_references_only_when_the_host_is_told_to() {
    let (t, registry) = (Typed::new(), Served::registry());
    let write = |name: &str, text: &str| std::fs::write(t.s.dir.path().join(name), text).unwrap();
    write("money.proto", "syntax = 'proto3'; message Money { int64 cents = 1; }");
    write(
        "order.proto",
        "syntax = 'proto3'; import 'money.proto'; message Other {} message Order { Money total = 1; }",
    );
    let [input, output, _] = &t.topics;
    t.produce([record("k", r#"{"total": {"cents": 5}}"#)]);
    let key = |name| format!("formats.'{output}'.{name}");
    let setup = (t.host("conformance").top("schema_registry.url", registry.get("URL")))
        .top("schema_registry.username", ())
        .top("schema_registry.password", ())
        .set(&format!("formats.'{input}'.value"), ())
        .set(&key("schema"), "../order.proto")
        .set(&key("type"), "Order");
    let a = setup.start();
    await_cause(&a, "has no subject");
    let setup = setup.set(&key("register"), true);
    setup.command("check --connect").succeeds();
    a.reload(&setup);
    a.await_number("totals/finished", 1);
    assert_eq!(a.logged("registered a schema").len(), 2);
    assert!(
        setup
            .command(&format!("sample {output}"))
            .succeeds()
            .contains(r#""value": {"total":{"cents":5}}"#)
    );
}
