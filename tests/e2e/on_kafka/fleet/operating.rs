use penstock_tests::*;
use serde_json::{Value, json};

use super::*;

#[test]
fn a_pause_holds_through_a_restart_of_every_host_and_leaves_them_ready() {
    let s = Scenario::new(Protocol::Classic);
    s.input(3);
    let mut hosts = start(["a", "b", "c"].map(|name| member(&s, name)));
    let traffic = s.traffic(100, |_| String::new());
    hosts[0].command("pause --by Zoë").args(["--reason", "the bank\nis down"]).succeeds();
    assert!(hosts.iter().all(|host| host.status()["paused"] == true));
    hosts.iter_mut().for_each(Host::stop);
    // Or that folder would bring the pause back, once the fleet has forgotten its end.
    let kept = std::fs::read(s.dir.path().join("a/.penstock/logbooks/main.json")).unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&kept).unwrap()["is_copy"], true);

    // As new pods are, these have empty folders.
    let hosts = start(["d", "e", "f"].map(|name| member(&s, name)));
    await_shares_while_paused(&hosts);
    for host in &hosts {
        let status = host.status();
        assert_eq!(
            [&status["pause"]["by"], &status["pause"]["reason"]],
            ["Zoë", r"the bank\nis down"]
        );
        assert_eq!((&status["state"], host.number("totals/acks")), (&json!("paused"), 0));
    }
    assert!(hosts[1].command("status").succeeds().contains("paused by Zoë at 20"));
    hosts[2].command("resume").succeeds();
    assert!(hosts.iter().all(|host| host.status()["paused"] == false));
    drop(traffic);
    s.checker().exactly_once();
}

/// Until each holds records that it would have called.
fn await_shares_while_paused(hosts: &[Host]) {
    for host in hosts {
        wait_until("records to wait", || host.partitions().iter().any(|at| at["unfinished"] != 0));
    }
}

#[test]
fn a_key_that_is_stuck_on_another_host_is_found_and_dealt_with_in_one_action() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    s.create("dlq", 1, &[]);
    let setup = |name| {
        member(&s, name).set("dead_letter_topic", &*s.dead_letters).set("on_failure", "block")
    };
    let [a, mut b] = start([setup("a"), setup("b")]);
    await_shares([&a, &b], 1);
    let partition = b.owned()[0];
    s.put(
        partition,
        &[&[("stuck", "say=hello;reject"); 300][..], &[("stuck", ""), ("other", "reject")]]
            .concat(),
    );
    b.await_number("blocked", 2);

    let held = &a.command("blocked").json()[0]["result"]["processors"][0]["partitions"][0];
    assert_eq!((&held["host"], &held["records"][0]["behind"]), (&json!("b"), &json!(300)));
    assert!(a.get("/api/v1/processors/main/logs", Some(TOKEN)).1.contains(r#""host":"b""#));
    let act = |words: &str| {
        a.command(&format!("blocked {words} --topic {} --partition {partition}", s.topic))
    };
    let ownership = format!("--ownership {}", held["ownership"].as_str().unwrap());
    let said = act(&format!("dead-letter --offset 0 --behind 299 --by ops {ownership}")).succeeds();
    assert!(said.contains("dead-lettered 300 record(s)"), "{said}");
    s.await_commit(partition, |commit| commit.base == 301);
    assert_eq!([b.number("totals/dead_letters"), b.number("totals/acks")], [300, 1]);
    let action = &b.command("actions").json()[0]["result"][0];
    assert!(action["by"] == "ops" && action["what"].as_str().unwrap().contains("300"), "{action}");

    b.stop();
    a.await_number("blocked", 1);
    assert!(act(&format!("skip --offset 301 {ownership}")).fails().contains("changed hands"));
    assert_eq!(a.number("blocked"), 1);
}

#[test]
fn the_token_is_replaced_one_host_at_a_time() {
    const NEW: &str = "the-next-token-for-tests";
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [mut a, mut b] = start([member(&s, "a"), member(&s, "b")]);
    deploy(&a, &version_of("probe", 1, s.dir.path())).succeeds();
    let wanted = handler(&a);
    let with_new = |name| member(&s, name).top("admin.token", NEW);
    let status = |host: &Host| -> Value {
        serde_json::from_str(&host.get("/api/v1/status", Some(NEW)).1).unwrap()
    };

    let stranger = with_new("stranger").start();
    stranger.await_log("this host's token does not open");
    assert_eq!(stranger.get("/readyz", None).0, 503);
    drop(stranger);

    a.stop();
    let c = with_new("c").top("fleet.earlier_tokens", [TOKEN]).ready();
    // The old host hears the new one, and commands it.
    wait_until("b to hear c", || heard_by(&b).iter().any(|it| it["status"]["host"] == "c"));
    assert!(b.command("pause").succeeds().contains("2 of 2 hosts"));
    b.stop();
    c.await_log("publishing the fleet's version again");
    let d = with_new("d").ready();
    let processor = &status(&d)["processors"][0];
    assert_eq!((&processor["handler"], &processor["paused"]), (&json!(wanted), &json!(true)));
}

#[test]
fn a_pause_of_the_first_format_opens_whole_with_and_without_a_fleet() {
    for (fixture, file) in
        [("logbook-v1.json", "logbooks/main"), ("fleet-v1/remembered.json", "fleets/NAME")]
    {
        let s = Scenario::new(Protocol::Consumer);
        s.input(1);
        let file = s.dir.path().join(format!("a/.penstock/{file}.json").replace("NAME", &s.group));
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::copy(root().join("tests/fixtures").join(fixture), &file).unwrap();
        let setup = if fixture.starts_with("fleet") { member(&s, "a") } else { s.host("a") };
        let mut a = setup.ready();
        assert_eq!(
            (&a.status()["pause"]["reason"], &a.status()["paused"]),
            (&json!("an audit"), &json!(true))
        );
        assert!(a.command("actions").succeeds().contains("gave 10% of the keys"));
        a.stop();
        std::fs::write(&file, "{").unwrap();
        assert!(setup.command("run").fails().contains(&format!("cannot use {}", file.display())));
    }
}

#[test]
fn a_pause_outlasts_joining_a_fleet_and_a_new_name() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let (a, b) = (s.host("a").ready(), s.host("b").ready());
    b.command("pause --by ops").succeeds();
    a.reload(&member(&s, "a"));
    a.await_log("gave the fleet its version");
    // The fleet does not have b yet, and says so.
    assert!(a.command("resume").fails().contains("not reached, though in its group: b"));
    b.reload(&member(&s, "b"));
    wait_until("the pause to spread", || a.status()["pause"]["by"] == "ops");
    assert!(b.status()["paused"] == true && b.logged("resumed").is_empty());

    let file = member(&s, "a").write();
    let renamed =
        std::fs::read_to_string(&file).unwrap().replace("processors.main.", "processors.new.");
    std::fs::write(&file, renamed).unwrap();
    a.signal(Signal::HUP);
    wait_until("the reload", || a.logged("\"reloaded\"").len() == 2);
    a.await_ready();
    assert_eq!(
        [&a.status_of("new")["state"], &a.status_of("new")["pause"]["by"]],
        ["paused", "ops"]
    );
}

#[test]
fn a_command_reaches_each_fleet_that_it_names_and_fails_for_an_address_that_is_dead() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [a, b] = start([member(&s, "a"), member(&s, "b")]);
    let c = s.host("c").top("fleet.name", s.name("other")).set("group", s.name("other")).ready();
    let mut gone = s.host("gone").set("group", s.name("gone")).ready();
    let all = [b.address(), c.address(), gone.address()].join(",");
    gone.stop();
    let said = a.command(&format!("pause --admin {all}")).fails();
    assert!(said.contains(gone.address()) && !said.contains(a.address()), "{said}");
    assert!([&a, &b, &c].iter().all(|host| host.status()["paused"] == true));
}

#[test]
fn a_pause_through_a_host_that_missed_the_resume_before_it_reaches_all_later() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let relays = Relays::to_kafka(&s.cluster);
    let [a, b] =
        start([member(&s, "a"), member(&s, "b").top("kafka.brokers", relays.addresses.as_str())]);
    a.command("pause").succeeds();
    relays.set(Link::Closed);
    wait_until("b to notice", || !link_of(&b)["trouble"].is_null());
    assert_eq!(a.request("POST", "/api/v1/processors/main/resume", Some(TOKEN), "").0, 200);
    assert!(b.command("pause --reason again").fails().contains("only this host is paused"));
    relays.set(Link::Open);
    wait_until("the pause to spread", || a.status()["pause"]["reason"] == "again");
    assert!(b.logged("resumed").is_empty());
}
