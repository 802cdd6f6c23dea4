use std::process::Stdio;

use penstock_tests::*;

use super::*;

each_protocol!(a_deploy_through_one_host_reaches_all_and_those_that_start_later);

fn a_deploy_through_one_host_reaches_all_and_those_that_start_later(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(12);
    let hosts = start(["a", "b", "c"].map(|name| member(&s, name)));
    await_shares_of_all(&hosts, 12);
    let rebalances = || hosts.each_ref().map(|host| host.number("totals/rebalances"));
    let (old, before) = (common_handler(&hosts), rebalances());
    let traffic = s.traffic(100, |_| "sleep=20".to_owned());
    hosts.iter().for_each(|host| host.await_number("totals/acks", 1));

    let said = deploy(&hosts[0], &version_of("probe", 1, s.dir.path())).succeeds();
    assert!(said.contains("In effect on 3 of 3 hosts: a, b, c"), "{said}");
    let new = common_handler(&hosts);
    assert_ne!(new, old);
    let time_of =
        |text: &str| hosts.each_ref().map(|host| host.await_log(text)["timestamp"].to_string());
    assert!(time_of("\"staged\"").iter().max() < time_of("switched the handler").iter().min());
    assert_eq!(rebalances(), before);

    let d = member(&s, "d").ready();
    d.await_number("totals/acks", 1);
    assert_only_ever_ran(&d, &new);
    // Its folder has never held the version that it goes back to.
    d.command("rollback").args(["--admin", hosts[1].address()]).succeeds();
    assert_eq!(common_handler(hosts.iter().chain([&d])), old);
    drop(traffic);
    s.checker().exactly_once();
}

/// Waits until every host has partitions, and no hand-over is left to come.
fn await_shares_of_all(hosts: &[Host], partitions: usize) {
    wait_until("the shares", || {
        let shares = Vec::from_iter(hosts.iter().map(|host| host.owned().len()));
        shares.iter().all(|&share| share == partitions / hosts.len())
            && hosts.iter().all(|host| host.status()["state"] == "running")
    });
}

#[test]
fn a_new_host_never_calls_the_configured_version_that_a_deploy_has_replaced() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    // With no `WORK` to do, this handler traps on every record.
    let setup = |name| member(&s, name).set("handler", guest("workloads").to_str());
    let [mut a] = start([setup("a")]);
    deploy(&a, &guest("probe")).succeeds();
    a.stop();
    s.fill(50, 50, "");
    let b = setup("b").ready();
    s.checker().exactly_once();
    assert_eq!([b.number("totals/acks"), b.number("totals/failures/trap")], [50, 0]);
}

#[test]
fn a_canary_that_fails_on_one_host_is_rolled_back_on_all() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(3);
    let hosts = start(["a", "b", "c"].map(|name| member(&s, name).set("max_attempts", 1)));
    await_shares(&hosts, 1);
    let (old, [a, b, c]) = (common_handler(&hosts), &hosts);
    deploy(a, &guest("workloads")).args(["--canary", "50"]).succeeds();
    assert!(hosts.iter().all(|host| host.status()["canary"]["percent"] == 50));
    let (keys, partition) = (Vec::from_iter((0..100).map(|key| key.to_string())), c.owned()[0]);
    s.put(partition, &Vec::from_iter(keys.iter().map(|key| (&**key, ""))));
    for host in &hosts {
        wait_until("the rollback", || host.status()["last_canary"]["state"] == "failed");
        assert!(host.status()["canary"].is_null());
    }
    assert_eq!(common_handler(&hosts), old);
    assert!(b.command("actions").succeeds().contains("the host c"));
    assert_eq!(a.status()["last_canary"], c.status()["last_canary"]);
    assert!(a.command("promote").fails().contains("no canary"));
    assert!(b.command("rollback").fails().contains("rolled itself back already"));

    deploy(b, &version_of("probe", 1, s.dir.path())).args(["--canary", "50"]).succeeds();
    c.command("promote").succeeds();
    assert_ne!(common_handler(&hosts), old);
    s.assert_flowing(0..3);
    s.checker().exactly_once();
}

#[test]
fn two_deploys_at_once_end_with_one_version_and_the_loser_is_told() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(3);
    let hosts = start(["a", "b", "c"].map(|name| member(&s, name)));
    let traffic = s.traffic(100, |_| String::new());
    // Neither can switch before this host has staged it, so both begin from the same version.
    hosts[2].signal(Signal::STOP);
    let deploys = [0, 1].map(|index| {
        let mut command = deploy(&hosts[index], &version_of("probe", index as u8, s.dir.path()));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    // Each stages its own for the upload and for the deploy, and then the other's.
    wait_until("both to be under way", || {
        hosts[..2].iter().all(|it| it.logged("\"staged\"").len() >= 3)
    });
    hosts[2].signal(Signal::CONT);
    let ends = deploys.map(|command| command.wait_with_output().unwrap());
    let losers = Vec::from_iter(ends.iter().filter(|end| !end.status.success()));
    assert_eq!(losers.len(), 1, "{ends:?}");
    assert!(
        String::from_utf8_lossy(&losers[0].stderr).contains("another change got in first"),
        "{ends:?}"
    );
    wait_until("one version", || hosts.iter().all(|host| handler(host) == handler(&hosts[0])));
    assert!(hosts.iter().all(|host| host.status()["versions"].as_array().unwrap().len() == 2));
    drop(traffic);
    s.checker().complete();
}

#[test]
fn no_host_switches_unless_every_live_one_can() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [a, mut b] = start([member(&s, "a"), member(&s, "b").top("admin.api_deploys", false)]);
    let (old, new) = (handler(&a), version_of("probe", 1, s.dir.path()));
    let said = deploy(&a, &new).fails();
    assert!(said.contains("no host was switched, since b cannot take it"), "{said}");
    assert_eq!(common_handler([&a, &b]), old);

    b.kill();
    let said = deploy(&a, &new).succeeds();
    assert!(said.contains("b is silent"), "{said}");
    assert!(a.command("status").succeeds().contains("b has been silent for"));
    let mut b = member(&s, "b").ready();
    assert_only_ever_ran(&b, &handler(&a));
    b.stop();
    wait_until("a stopped host to leave the list", || heard_by(&a).len() == 1);
}

#[test]
fn a_configured_file_runs_where_it_is_and_becomes_the_fleets_once_all_have_it() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [deployed, next] = [1, 2].map(|number| version_of("probe", number, s.dir.path()));
    let (old, new) =
        (|name| member(&s, name), |name| member(&s, name).set("handler", next.to_str()));
    let [a, b] = start([old("a"), old("b")]);
    let first = handler(&a);
    deploy(&a, &deployed).succeeds();
    let wanted = handler(&a);

    b.reload(&new("b"));
    let updated = handler(&b);
    assert!(updated != wanted && handler(&a) == wanted);
    wait_until("the difference", || {
        a.command("status").succeeds().contains("b has another configured handler")
    });
    assert!(deploy(&a, &guest("batched")).fails().contains("is another on b"));
    b.reload(&old("b"));
    assert_eq!(handler(&b), wanted);

    let all_agree =
        || heard_by(&a).iter().all(|it| it["differences"].as_array().unwrap().is_empty());
    let adoptions =
        || a.command("actions").succeeds().matches("every host has the configured").count();
    for (round, (setup, version)) in
        [(&new as &dyn Fn(_) -> _, &updated), (&old, &first)].into_iter().enumerate()
    {
        a.reload(&setup("a"));
        b.reload(&setup("b"));
        wait_until("the fleet to take it", || adoptions() > round && all_agree());
        assert_eq!((&common_handler([&a, &b]), adoptions()), (version, round + 1));
    }
    a.command("rollback").succeeds();
    assert_eq!(common_handler([&a, &b]), updated);
}

#[test]
fn running_hosts_become_a_fleet_by_a_reload_and_a_new_one_waits_for_that() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let a = s.host("a").ready();
    deploy(&a, &version_of("probe", 1, s.dir.path())).succeeds();
    let b = member(&s, "b").start();
    b.await_log("the group has members, such as a");
    assert_eq!((b.get("/readyz", None).0, b.number("totals/assignments")), (503, 0));
    a.reload(&member(&s, "a"));
    b.await_ready();
    assert_only_ever_ran(&b, &handler(&a));
}

#[test]
fn a_host_that_missed_a_new_configured_file_keeps_its_version() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(2);
    let [a, b] = start([member(&s, "a"), member(&s, "b")]);
    deploy(&a, &version_of("probe", 1, s.dir.path())).succeeds();
    let deployed = handler(&b);
    b.signal(Signal::STOP);
    a.reload(&member(&s, "a").set("handler", version_of("probe", 2, s.dir.path()).to_str()));
    let has_heard = |host: &Host| {
        host.get("/api/v1/processors/main/actions", Some(TOKEN)).1.contains("every host has")
    };
    wait_until("the fleet to take it", || has_heard(&a));
    b.signal(Signal::CONT);
    wait_until("b to hear of it", || has_heard(&b));
    wait_until("the difference", || {
        b.command("status").succeeds().contains("b has another configured")
    });
    b.reload(&member(&s, "b"));
    assert_eq!((handler(&b), b.logged("switched the handler").len()), (deployed, 1));
}
