//! A host with no more rights than its configuration suggests.

use penstock_tests::*;

use crate::on_kafka::once::{await_error, changelog, pay};
use crate::on_kafka::security::secure;
use crate::on_kafka::starts::{assert_passed_over, filled};

fn allow(s: &Scenario, rights: &str) {
    s.kafka.tool("AclCommand", &format!("--add --allow-principal User:penstock {rights}"));
}

fn denials(s: &Scenario) -> usize {
    let log = std::fs::read(s.cluster.get("KAFKA_LOG")).unwrap();
    String::from_utf8_lossy(&log).matches("is Denied").count()
}

/// A cluster with an authorizer, and a host that may use its topics, but not yet its group.
fn without_the_group() -> (Scenario, HostSetup) {
    let s = Scenario::on(Cluster::private("--zookeepers 0 --authorizer"), Protocol::Classic);
    s.input(1);
    s.create("dlq", 1, &[]);
    allow(&s, &format!("--operation Read --topic {}", s.topic));
    allow(&s, &format!("--operation Write --topic {} --topic {}", s.audit, s.dead_letters));
    let setup = secure(&s, "PLAIN", s.cluster.get("KAFKA_PASSWORD"));
    let setup = setup.set("dead_letter_topic", &*s.dead_letters);
    (s, setup)
}

fn warns_of(host: &Host, topic: &str) -> bool {
    let warning = format!("the topic {topic} cannot be read, since access is denied");
    host.status()["warnings"].to_string().contains(&warning)
}

#[test]
fn check_names_each_missing_right_and_a_denied_topic_stops_no_other() {
    let (s, setup) = without_the_group();
    let said = setup.command("check --connect").fails();
    assert!(said.contains(&format!("FAIL  group {} is denied", s.group)), "{said}");
    assert_eq!(said.matches("FAIL").count(), 1, "{said}");
    allow(&s, &format!("--operation Read --group {}", s.group));
    let said = setup.command("check --connect").succeeds();
    assert!(said.contains("dead letters cannot be redriven"), "{said}");

    let other = s.create("other", 1, &[]);
    s.kafka.produce(&other, [record("early", "")]);
    allow(&s, &format!("--operation Describe --topic {other}"));
    let setup = setup.set("topics", [&*s.topic, &*other]);
    let said = setup.command("check --connect").fails();
    assert!(said.contains(&format!("FAIL  topic {other} is denied; allow Read")), "{said}");
    let a = setup.start();
    s.fill(20, 5, "");
    s.checker().exactly_once();
    a.await_ready();
    assert!(warns_of(&a, &other), "{}", a.status());
    assert_eq!(a.status()["missing_topics"], serde_json::json!([other]));

    allow(&s, &format!("--operation Read --topic {other}"));
    a.await_number("totals/acks", 21);
    assert!(!warns_of(&a, &other));
}

#[test]
fn a_redrive_waits_for_the_hosts_right_to_read_it_and_causes_no_stream_of_denials() {
    let (s, setup) = without_the_group();
    allow(&s, &format!("--operation Read --group {}", s.group));
    let topic = format!("__penstock.redrive.{}", s.group);
    s.put(0, &[("k", "reject")]);
    let a = setup.ready();
    a.await_number("totals/dead_letters", 1);
    wait_until("the warning", || warns_of(&a, &topic));
    // The host has to ask once, which also shows that the broker logs denials.
    let before = wait_for("the first denial", || Some(denials(&s)).filter(|&count| count > 0));

    // The command waits 20 seconds for a reader, and the host looks at its topics every second.
    let administrator = s.host_with_dead_letters("administrator");
    let said = administrator.command("dlq redrive").fails();
    assert!(said.contains(&format!("do not read {topic}, so nothing was sent")), "{said}");
    assert!(s.kafka.read(&topic).is_empty());
    let after = denials(&s);
    assert!(after < before + 5, "{before} denials became {after}");

    allow(&s, &format!("--operation Read --topic {topic}"));
    assert_eq!(administrator.command("dlq redrive").json()["redriven"], 1);
    a.await_number("totals/dead_letters", 2);
    assert!(!warns_of(&a, &topic));
}

#[test]
fn with_no_right_to_the_start_note_a_topic_that_appears_during_a_stop_is_read_whole() {
    let (s, setup) = without_the_group();
    allow(&s, &format!("--operation Read --group {}", s.group));
    let setup = setup.set("start_from", "latest");
    let said = setup.command("check --connect").succeeds();
    s.fill(20, 5, "");
    setup.ready().stop();
    assert_passed_over(&s.checker());

    s.kafka.delete_topic(&s.topic);
    let recreated = filled(&s, "in");
    let a = setup.start();
    assert_eq!(recreated.exactly_once().records, 100);
    a.await_log("the start note is denied");
    assert!(said.contains(&format!("Read on the group {}.start", s.group)), "{said}");
}

#[test]
fn check_names_the_rights_that_state_needs_and_a_denied_transaction_loses_nothing() {
    let (s, setup) = without_the_group();
    allow(&s, &format!("--operation Read --group {}", s.group));
    let setup = (setup.set("handler", guest("bank").to_str()).set("state", true))
        .set("env.LEDGER", &*s.audit);
    let said = setup.command("check --connect").fails();
    assert!(said.contains("transactional ids") && said.contains(&changelog(&s)), "{said}");
    let operations =
        ["Create", "Read", "Write", "DescribeConfigs"].map(|it| format!("--operation {it}"));
    allow(&s, &format!("{} --topic {}", operations.join(" "), changelog(&s)));
    s.put(0, &[("k", "|1")]);
    let a = setup.start();
    await_error(&a, "transactions are denied");
    assert!(s.kafka.read(&s.audit).is_empty());
    allow(
        &s,
        &format!(
            "--operation Write --transactional-id {}. --resource-pattern-type prefixed",
            s.group
        ),
    );
    assert_eq!(pay(&s, "k", 10), 11);
    setup.command("check --connect").succeeds();
}

#[test]
fn what_setup_creates_and_its_acls_are_all_that_a_host_needs() {
    let s = Scenario::on(Cluster::private("--zookeepers 0 --authorizer"), Protocol::Consumer);
    s.create("in", 3, &[("max.message.bytes", "3000000")]);
    let [retries, accounts, ledger] = ["retries", "accounts", "ledger"].map(|name| s.name(name));
    let configured = |host: HostSetup| {
        (host.copy_processor("bank").set("dead_letter_topic", &*s.dead_letters))
            .set("outputs", [format!(r"^{}\.a.*t$", s.group)])
            .set(&format!("retry_topics.'{retries}'"), "1m")
            .set("start_from", "latest")
            .top("processors.bank.group", s.name("bank"))
            .top("processors.bank.topics", &*accounts)
            .top("processors.bank.outputs", &*ledger)
            .top("processors.bank.env.LEDGER", &*ledger)
            .top("processors.bank.handler", guest("bank").to_str())
            .top("processors.bank.state", true)
            .top("fleet.name", "least")
    };
    let administrator = configured(s.host("administrator"));
    assert!(administrator.command("setup").succeeds().contains("create the 9 that are missing"));
    assert!(s.kafka.leaders(&s.dead_letters).is_empty());
    let made = administrator.command("setup --apply --partitions 2").json();
    let letters = s.kafka.topic_settings(&s.dead_letters);
    assert_eq!([&letters["retention.ms"], &letters["max.message.bytes"]], ["-1", "3065536"]);
    assert_eq!([&retries, &accounts].map(|topic| s.kafka.leaders(topic).len()), [3, 2]);
    assert!(!administrator.command("setup").succeeds().contains("missing"));

    for acl in made["acls"].as_array().unwrap() {
        let operations = acl["operations"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| format!("--operation {} ", name.as_str().unwrap()));
        let [resource, name] = ["resource", "name"].map(|field| acl[field].as_str().unwrap());
        let kind = if acl["is_prefix"] == true { "prefixed" } else { "literal" };
        allow(
            &s,
            &format!(
                "{}--{resource} {name} --resource-pattern-type {kind}",
                String::from_iter(operations)
            ),
        );
    }
    let setup = configured(secure(&s, "PLAIN", s.cluster.get("KAFKA_PASSWORD")));
    let said = setup.command("check --connect").succeeds();
    assert!(!said.contains("warn"), "{said}");
    let (before, a) = (denials(&s), setup.ready());
    a.await_share(7);
    s.put(0, &[("k", ""), ("k", "reject"), ("k", &format!("output={}", s.name("audits")))]);
    s.kafka.produce(&accounts, [record("k", "!|1")]);
    a.await_number("totals/dead_letters", 2);
    wait_until("the payment", || s.kafka.read(&ledger).len() == 1);
    a.command("pause -p main").succeeds();
    assert_eq!(denials(&s), before);

    // A host that loses its fleet's topic says so, and goes on as it was.
    let deny =
        "--add --deny-principal User:penstock --operation All --topic __penstock.fleet.least";
    s.kafka.tool("AclCommand", deny);
    a.await_log("__penstock.fleet.least is denied");
    assert!(a.command("resume -p main").fails().contains("allow Read and Write on it"));
    assert!(setup.command("check --connect").fails().contains("__penstock.fleet.least is denied"));
    s.kafka.produce(&accounts, [record("k", "!|1")]);
    wait_until("the next payment", || s.kafka.read(&ledger).len() == 2);
    assert_eq!((a.get("/readyz", None).0, &a.status()["paused"]), (200, &true.into()));

    s.kafka.configure_topic(&s.dead_letters, &[("cleanup.policy", "compact")]);
    let said = administrator.command("setup --apply").fails();
    assert!(
        said.contains("has cleanup.policy=compact") && said.contains("raise max.message.bytes"),
        "{said}"
    );
}
