use penstock_tests::*;
use serde_json::Value;

fn deploy(host: &Host, handler: &std::path::Path) -> std::process::Command {
    host.command(&format!("deploy {}", handler.display()))
}

fn versions(host: &Host) -> Vec<Value> {
    host.status()["versions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|version| version["digest"].clone())
        .collect()
}

#[test]
fn a_bad_file_changes_nothing_and_a_good_one_frees_blocked_records() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(6, 2, "");
    // With no `WORK` to do, this handler traps on every record.
    let a = s
        .host("a")
        .set("handler", guest("workloads").to_str())
        .set("max_attempts", 1)
        .set("backoff.max", "1h")
        .ready();
    a.await_number("blocked", 2);
    let (before, path) = (versions(&a), s.dir.path().join("bad.wasm"));
    let good = std::fs::read(guest("probe")).unwrap();
    for (bytes, cause) in [
        (&b"hello"[..], "is not WebAssembly"),
        (&good[..good.len() / 2], "is not a valid component"),
        (b"", "is not WebAssembly"),
    ] {
        std::fs::write(&path, bytes).unwrap();
        assert!(deploy(&a, &path).fails().contains(cause));
    }
    assert!(a.command("rollback").fails().contains("no earlier version"));
    assert_eq!((versions(&a), a.number("blocked")), (before, 2));
    deploy(&a, &guest("probe")).succeeds();
    s.checker().exactly_once();
}

#[test]
fn a_deploy_stands_until_the_configured_handler_changes() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let [one, two] = [1, 2].map(|number| version_of("probe", number, s.dir.path()));
    let (setup, source) = (s.host("a"), |host: &Host| host.status()["handler_source"].clone());
    let mut a = setup.ready();
    deploy(&a, &one).succeeds();
    let deployed = a.status()["handler"].clone();
    a.kill();
    let mut a = setup.ready();
    assert_eq!((a.status()["handler"].clone(), source(&a)), (deployed.clone(), "api".into()));
    assert!(a.get("/metrics", None).1.contains(&format!("digest={deployed},source=\"api\"}} 1")));
    a.stop();

    let setup = setup.set("handler", two.to_str());
    let mut a = setup.ready();
    assert_eq!((versions(&a).len(), source(&a)), (3, "config".into()));
    a.command("rollback").succeeds();
    assert_eq!(a.status()["handler"], deployed);
    a.stop();

    let a = setup.top("admin.api_deploys", false).ready();
    assert_eq!(source(&a), "config");
    for mut command in [deploy(&a, &one), a.command("rollback"), a.command("promote")] {
        assert!(command.fails().contains("admin.api_deploys"));
    }
}

#[test]
fn a_kill_in_the_middle_of_a_deploy_leaves_the_old_version_or_the_new() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let setup = s.host("a");
    let mut a = setup.start();
    for (round, step) in (0..).zip(["staged", "switched the handler", "admin listening"].repeat(2))
    {
        let before = wait_for("a handler", || versions(&a).pop());
        let mut deploying = deploy(&a, &version_of("probe", round, s.dir.path()));
        let mut deploying = deploying
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        a.await_log(step);
        a.kill();
        let (confirmed, switched) =
            (deploying.wait().unwrap().success(), a.logged("switched the handler").pop());
        a = setup.start();
        let running = wait_for("a handler", || versions(&a).pop());
        assert!(!confirmed || running != before);
        assert!(switched.is_none_or(|line| line["to"] == running));
    }
    s.assert_flowing([0]);
}

#[test]
fn a_damaged_version_is_refused_and_never_replaced_silently() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let mut a = s.host("a").ready();
    deploy(&a, &guest("batched")).succeeds();
    let name =
        format!("a/.penstock/handlers/main/{}.wasm", &a.status()["handler"].as_str().unwrap()[7..]);
    a.stop();
    std::fs::copy(guest("probe"), s.dir.path().join(name)).unwrap();
    assert!(s.host("a").command("run").fails().contains("another digest"));
}

#[test]
fn a_canary_that_traps_rolls_itself_back_and_costs_no_record_an_attempt() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let a = s.host_with_dead_letters("a").set("max_attempts", 1).ready();
    let traffic = s.traffic(200, |_| String::new());
    deploy(&a, &guest("workloads")).args(["--canary", "20"]).succeeds();
    wait_until("the rollback", || a.status()["last_canary"]["state"] == "failed");
    drop(traffic);
    let findings = s.checker().exactly_once();
    assert_eq!((findings.dead_letters, versions(&a).len()), (0, 1));
    assert!(findings.audits.iter().all(|call| call.attempt == 1));
    assert!(a.command("promote").fails().contains("no canary"));
    assert!(a.command("status").succeeds().contains("of keys: failed"));
    assert!(a.command("rollback").fails().contains("rolled itself back already"));
    deploy(&a, &guest("batched")).succeeds();
    assert!(a.get("/metrics", None).1.contains("penstock_canary_failed{processor=\"main\"} 0"));
}

#[test]
fn a_record_that_both_versions_fail_does_not_end_a_canary() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a = s.host_with_dead_letters("a").set("max_attempts", 10).set("breaker", false).ready();
    let canary = version_of("probe", 1, s.dir.path());
    deploy(&a, &canary).args(["--canary", "10"]).succeeds();
    s.fill(1000, 1000, "");
    s.checker().exactly_once();
    let calls = a.number("canary/calls");
    // This key is among the canary's.
    s.put(0, &[("poison-4", "fail")]);
    assert_eq!(s.checker().complete().dead_letters, 1);
    deploy(&a, &canary).args(["--canary", "10"]).succeeds();
    assert_eq!([a.number("canary/calls"), a.number("canary/failures")], [calls + 10, 0]);
}

#[test]
fn a_canary_that_fails_like_the_current_handler_stays_until_it_is_promoted() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let setup = s.host("a");
    let mut a = setup.ready();
    deploy(&a, &version_of("probe", 1, s.dir.path())).args(["--canary", "30%"]).succeeds();
    a.stop();
    let a = setup.ready();
    s.fill(1000, 500, "retry=1");
    s.checker().exactly_once();
    let canary = a.status()["canary"].clone();
    assert!((400..800).contains(&canary["calls"].as_u64().unwrap()), "{canary}");
    a.command("promote").succeeds();
    assert_eq!(a.status()["handler"], canary["digest"]);
}

#[test]
fn no_host_switches_unless_all_have_staged() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let (a, b) = (s.host("a").ready(), s.host("b").ready());
    let closed = s.host("c").top("admin.api_deploys", false).ready();
    let new = version_of("probe", 1, s.dir.path());
    let said = deploy(&a, &new).args(["--admin", b.address(), "--admin", closed.address()]).fails();
    assert!(said.contains("no host was switched") && said.contains(closed.address()), "{said}");
    assert_eq!([versions(&a).len(), versions(&b).len()], [1, 1]);

    assert_eq!(deploy(&a, &new).args(["--admin", b.address()]).json().as_array().unwrap().len(), 2);
    deploy(&b, &guest("batched")).succeeds();
    assert!(
        a.command("rollback").args(["--admin", b.address()]).fails().contains("different versions")
    );
    let from = b.status()["handler"].as_str().unwrap()[7..19].to_owned();
    a.command("rollback").args(["--admin", b.address(), "--from", &from]).succeeds();
    assert_eq!((versions(&a).len(), versions(&a)), (2, versions(&b)));

    let (canary, both) = (version_of("probe", 2, s.dir.path()), ["--admin", b.address()]);
    deploy(&a, &canary).args(["--canary", "10"]).succeeds();
    assert!(a.command("promote").args(both).fails().contains("none was switched"));
    deploy(&b, &canary).succeeds();
    a.command("promote").args(both).succeeds();
    assert_eq!(versions(&a), versions(&b));
}

#[test]
fn no_host_rolls_back_while_one_does_not_know_which_processor_is_meant() {
    let s = Scenario::new(Protocol::Classic);
    s.input(2);
    let a = s.host("a").copy_processor("other").top("processors.other.group", s.name("o")).ready();
    let b = s.host("b").ready();
    deploy(&b, &version_of("probe", 1, s.dir.path())).succeeds();
    let said = b.command(&format!("rollback --admin {}", a.address())).fails();
    assert!(said.contains("give --processor one of: main, other"), "{said}");
    assert_eq!(versions(&b).len(), 2);
}

mod soak {
    use super::*;

    #[test]
    fn fifty_deploys_and_rollbacks_under_load_disturb_nothing() {
        let s = Scenario::new(Protocol::Classic);
        s.input(4);
        let a = s.host("a").ready();
        a.await_share(4);
        let rebalances = a.number("totals/rebalances");
        let traffic =
            s.traffic(300, |n| if n % 50 == 0 { "retry=1" } else { "sleep=20" }.to_owned());
        // Switching between single calls and batches is the hardest case for key order.
        let handlers = [
            version_of("probe", 1, s.dir.path()),
            guest("batched"),
            version_of("probe", 2, s.dir.path()),
        ];
        for round in 0..50 {
            let (before, acks) = (a.status()["handler"].clone(), a.number("totals/acks"));
            match round % 4 {
                3 => a.command("rollback").succeeds(),
                step => deploy(&a, &handlers[step]).succeeds(),
            };
            assert_ne!(a.status()["handler"], before);
            a.await_number("totals/acks", acks + 20);
        }
        drop(traffic);
        s.checker().exactly_once();
        assert_eq!(
            [a.number("totals/rebalances"), a.number("totals/assignments")],
            [rebalances, 4]
        );
        assert_eq!(versions(&a).len(), 10);
        assert!(s.dir.path().join("a/.penstock/handlers/main").read_dir().unwrap().count() <= 4);
        deploy(&a, &handlers[0]).succeeds();
        wait_until("the old versions' instances to go", || a.number("instances") == 0);
    }
}
