//! Confluent's serializers judge what a handler reads, and what the host writes for it.

use std::process::Command;

use penstock_tests::project::Project;
use penstock_tests::*;
use serde_json::{Map, Value};

/// The project's handler is a conformance guest.
pub fn check_typed_records(project: &Project) {
    let (s, registry) = (Scenario::new(Protocol::Consumer), Served::registry());
    let judge = |verb| {
        let mut command = Command::new(root().join("tests/schemas/run"));
        command
            .args([
                verb,
                "--brokers",
                &s.kafka.brokers,
                "--registry",
                registry.get("URL"),
                "--prefix",
                &s.group,
            ])
            .succeeds()
    };
    let formats: Map<String, Value> = serde_json::from_str(&judge("write")).unwrap();
    let mut setup = (s.host_with_dead_letters("a").set("handler", project.handler().to_str()))
        .variable("XDG_CACHE_HOME", project.cache_home().display())
        .top("schema_registry.url", registry.get("URL"))
        .set("topics", [format!(r"^{}\.in\.", s.group)])
        .set("outputs", [format!(r"^{}\.(out|seen)\.", s.group)])
        .set("max_attempts", 1);
    for (topic, format) in &formats {
        for (key, value) in format.as_object().unwrap() {
            setup = setup.set(&format!("formats.'{topic}'.{key}"), value.clone());
        }
    }
    let inputs = setup.command("topics").json();
    let inputs =
        Vec::from_iter(inputs.as_array().unwrap().iter().filter(|topic| topic["role"] == "source"));
    let mut a = setup.start();
    a.await_number(
        "totals/finished",
        inputs.iter().map(|topic| topic["records"].as_u64().unwrap()).sum(),
    );
    assert_eq!(a.number("totals/dead_letters"), 0, "{}", setup.command("dlq list").succeeds());
    a.stop();
    assert!(judge("verify").contains("records agree"));
    let copies = |topic: &&Value| {
        [".in.", ".out.", ".seen."]
            .map(|kind| topic["topic"].as_str().unwrap().replace(".in.", kind))
    };
    s.kafka.delete_topics(&Vec::from_iter(
        Vec::from_iter(inputs.iter().flat_map(copies)).iter().map(String::as_str),
    ));
}

/// A label's value is a record's, and so may be anything.
pub fn check_own_metrics(project: &Project) {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let headers = vec![penstock_core::Header { name: "do".into(), value: Some("measure".into()) }];
    let countries = ["DE", "DE", "a\"} 1\nb\\", "FR"];
    s.produce(
        countries.map(|country| penstock_core::Output {
            headers: headers.clone(),
            ..record("k", country)
        }),
    );
    let setup = s.host("a").set("handler", project.handler().to_str()).set("max_series", 4);
    let a = setup.variable("XDG_CACHE_HOME", project.cache_home().display()).start();
    a.await_number("totals/acks", 4);
    let page = a.get("/metrics", Some(TOKEN)).1;
    for line in [
        r#"handler_orders_total{processor="main",country="DE"} 4"#,
        r#"handler_orders_total{processor="main",country="a\"} 1\\nb\\"} 2"#,
        r#"handler_depth{processor="main"} 7"#,
        r#"handler_amount_sum{processor="main"} 50"#,
        r#"handler_amount_bucket{le="10.0",processor="main"} 0"#,
        r#"handler_amount_bucket{le="100.0",processor="main"} 4"#,
        r#"handler_amount_bucket{le="+Inf",processor="main"} 4"#,
        r#"penstock_handler_values_dropped_total{processor="main"} 1"#,
    ] {
        assert!(page.contains(line), "no {line} in {page}");
    }
    assert!(page.contains(r#"penstock_call_duration_seconds_bucket{le="+Inf""#), "{page}");
    a.await_log("`max_series`");
    let line = a.await_log("payment is late");
    assert!(line["level"] == "WARN" && line["offset"] == 0, "{line}");
    assert!(line["fields"]["order"] == "o1" && line["fields"]["days"] == 3, "{line}");
    assert!(!page.contains("FR") && !a.log().contains("not shown"));
}
