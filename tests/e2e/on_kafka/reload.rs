use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use penstock_tests::*;

each_protocol!(topics_come_and_go_and_the_others_stay_where_they_are);

fn topics_come_and_go_and_the_others_stay_where_they_are(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(2);
    let other = s.create("other", 2, &[]);
    let alone = s.host("a");
    let both = alone.clone().set("topics", [s.topic.as_str(), other.as_str()]);
    let a = alone.ready();
    let traffic =
        [&s.topic, &other].map(|topic| s.traffic_to(topic, 100, |_| "sleep=100".to_owned()));
    for (setup, partitions) in [(&both, 4), (&alone, 2), (&both, 4)] {
        a.reload(setup);
        a.await_share(partitions);
        a.await_number("totals/acks", a.number("totals/acks") + 100);
    }
    drop(traffic);
    s.checker().exactly_once();
    Checker { topic: other, ..s.checker() }.exactly_once();
    assert_eq!([a.number("totals/assignments"), a.number("totals/releases/clean")], [6, 2]);
}

#[test]
fn settings_apply_live_and_what_cannot_says_so() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(20, 20, "");
    let setup = s
        .host_with_dead_letters("a")
        .top("host.id", ())
        .set("concurrency", 2)
        .set("max_attempts", 0);
    let hold = format!("sleep_until={}", now_ms() + 3_600_000);
    let a = setup.clone().script(&hold).set("ack_timeout", "15s").ready();
    a.await_number("calls_in_flight", 2);
    a.reload(&setup.clone().script(&hold).set("ack_timeout", "5s").set("concurrency", 7));
    a.await_number("calls_in_flight", 7);

    a.reload(&setup.clone().set("concurency", 7));
    assert!(a.command("status").succeeds().contains("did you mean `concurrency`"));
    assert!(a.get("/metrics", None).1.contains("penstock_reload_failed 1"));

    a.reload(
        &setup
            .script("fail")
            .set("max_attempts", 1)
            .set("group", "another")
            .set("ordering", "none"),
    );
    assert_eq!(s.checker().complete().dead_letters, 20);
    let host = &a.command("status").json()[0]["result"];
    assert_eq!(
        host["needs_restart"],
        serde_json::json!(["processors.main.group", "processors.main.ordering"])
    );
    assert!(host["reload_error"].is_null());
    assert_eq!(a.number("totals/assignments"), 1);
}

#[test]
fn a_policy_that_needs_a_new_ordering_waits_for_the_restart_with_it() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a = s.host("a").set("ordering", "partition").ready();
    a.reload(&s.host("a").set("compaction.linger", "1s"));
    s.fill(20, 2, "");
    s.checker().exactly_once();
    assert!(a.command("status").succeeds().contains("compaction` waits for a restart"));
}

#[test]
fn processors_come_and_go_beside_one_that_is_untouched() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let (group, audit) = (s.name("second"), s.create("audit2", 1, &[]));
    let setup = s.host("a");
    let with = |name: &str| {
        let key = |key: &str| format!("processors.{name}.{key}");
        setup
            .clone()
            .copy_processor(name)
            .top(&key("group"), &*group)
            .top(&key("outputs"), &*audit)
            .top(&key("env.AUDIT"), &*audit)
    };
    let mut a = setup.ready();
    let traffic = s.traffic(100, |_| "sleep=20".to_owned());
    for name in ["second", "renamed"] {
        a.reload(&with(name));
        wait_until("the new processor to work", || {
            a.status_of(name)["totals"]["acks"].as_u64() > Some(50)
        });
    }
    drop(traffic);
    Checker { group: group.clone(), evidence: vec![audit.clone()], ..s.checker() }.exactly_once();
    a.reload(&setup);
    assert!(!a.get("/metrics", None).1.contains("renamed"));
    s.checker().exactly_once();
    assert_eq!(a.number("totals/assignments"), 1);
    a.stop();
}

#[test]
fn a_swapped_symlink_in_a_read_only_folder_is_noticed() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let (mount, data) = (s.dir.path().join("mount"), s.dir.path().join("a/data"));
    let setup = s
        .host("a")
        .top("host.auto_reload", ())
        .top("host.data_dir", data.to_str())
        .set("handler", "handler.wasm");
    setup.write();
    let set_mode = |mode| fs::set_permissions(&mount, fs::Permissions::from_mode(mode)).unwrap();
    // This is how Kubernetes updates a mounted ConfigMap.
    let publish = |number: u8, setup: &HostSetup| {
        let version = s.dir.path().join(format!("version-{number}"));
        fs::create_dir_all(&version).and_then(|()| fs::create_dir_all(&mount)).unwrap();
        fs::write(version.join("penstock.toml"), setup.text()).unwrap();
        fs::rename(version_of("probe", number, &version), version.join("handler.wasm")).unwrap();
        set_mode(0o755);
        symlink(version, mount.join("..next"))
            .and_then(|()| fs::rename(mount.join("..next"), mount.join("..data")))
            .unwrap();
        for name in ["penstock.toml", "handler.wasm"].into_iter().filter(|_| number == 1) {
            symlink(format!("..data/{name}"), mount.join(name)).unwrap();
        }
        set_mode(0o555);
    };
    publish(1, &setup);
    let a = setup.start_from(&mount.join("penstock.toml"));
    a.await_ready();
    publish(2, &setup.set("env.HOST", "reloaded"));
    a.await_log("switched the handler");
    s.fill(1, 1, "");
    assert_eq!(s.checker().exactly_once().calls_on("reloaded"), 1);
    set_mode(0o755);
}

#[test]
fn half_written_files_change_nothing() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let handler = version_of("probe", 1, s.dir.path());
    let setup = s.host("a").top("host.auto_reload", ()).set("handler", handler.to_str());
    let config = setup.write();
    let a = setup.start_from(&config);
    a.await_ready();

    let whole = fs::read(guest("probe")).unwrap();
    fs::write(&handler, &whole[..whole.len() / 2]).unwrap();
    a.await_log("the old settings stay");
    s.assert_flowing([0]);
    fs::write(&handler, whole).unwrap();
    a.await_log("\"reloaded\"");
    assert_eq!(a.logged("switched the handler").len(), 1);

    // The first half is a valid configuration, under which the record below would be rejected.
    let mut file = fs::File::create(&config).unwrap();
    file.write_all(setup.clone().set("outputs", ()).text().as_bytes()).unwrap();
    sleep_ms(3000);
    s.assert_flowing([0]);
    assert_eq!(a.logged("\"reloaded\"").len(), 1);
    writeln!(file, "processors.main.outputs = \"{}\"", s.audit).unwrap();
    drop(file);
    wait_until("the second reload", || a.logged("\"reloaded\"").len() == 2);
}
