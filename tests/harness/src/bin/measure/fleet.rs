//! How soon a fleet switches, and how soon a host with an empty data folder is at work.

use std::path::Path;
use std::process::Command;
use std::time::{Instant, UNIX_EPOCH};

use penstock_tests::project::Project;
use penstock_tests::*;

use crate::medians;

pub fn deploy() -> [f64; 2] {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let member = |name| s.host(name).own_compile_cache().top("fleet.name", s.group.as_str());
    let hosts = ["a", "b", "c"].map(|name| member(name).start());
    await_shares(&hosts, 2);
    let traffic = s.traffic(1000, |_| "sleep=10".to_owned());
    hosts.iter().for_each(|host| host.await_number("totals/acks", 500));
    let began = Instant::now();
    hosts[0].command("deploy").arg(guest("batched")).succeeds();
    let whole = began.elapsed().as_secs_f64() * 1000.0;
    let last = |text| hosts.iter().map(|host| logged_at_ms(host, text)).fold(0.0, f64::max);
    let switching = last("switched the handler") - last("\"staged\"");
    drop(traffic);
    s.checker().exactly_once();
    [switching, whole]
}

pub fn report_fresh_starts(runs: usize) {
    let project = Project::copy_of("tests/guests/workloads-python");
    project.succeed("build");
    let (handler, folder) = (project.handler(), project.dir.join("precompiled"));
    Command::new(binary())
        .arg("precompile")
        .arg(&handler)
        .arg("--precompiled")
        .arg(&folder)
        .succeeds();
    for (title, protocol, in_fleet) in [
        ("classic", Protocol::Classic, false),
        ("consumer", Protocol::Consumer, false),
        ("classic, in a fleet", Protocol::Classic, true),
    ] {
        let title = format!("a fresh host's first record under {title}, ms");
        let [with, without] = medians(runs, &title, ["precompiled", "not"], || {
            [Some(&*folder), None].map(|folder| first_record(protocol, in_fleet, &handler, folder))
        });
        println!("  ratio {:.3}", with / without);
    }
}

fn first_record(
    protocol: Protocol,
    in_fleet: bool,
    handler: &Path,
    precompiled: Option<&Path>,
) -> f64 {
    let s = Scenario::new(protocol);
    s.input(1);
    let setup = |name| {
        let host = s.host(name).set("handler", handler.to_str()).set("env.WORK", "wait");
        host.top("fleet.name", in_fleet.then_some(s.group.as_str()))
    };
    if in_fleet {
        // The fleet is there already, with its handler in the topic.
        let (mut first, topic) = (setup("first").ready(), format!("__penstock.fleet.{}", s.group));
        let chunks = handler.metadata().expect("a file").len().div_ceil(512 << 10);
        wait_until("the upload", || s.kafka.log_end(&topic, 0) > chunks as i64);
        first.stop();
    }
    s.produce([record("key", "{}")]);
    let fresh = setup("fresh").own_compile_cache();
    let fresh = precompiled
        .iter()
        .fold(fresh, |it, dir| it.variable("PENSTOCK_PRECOMPILED", dir.display()));
    let (began, host) = (Instant::now(), fresh.start());
    // The usual waits look too seldom for this.
    while host.logged("admin listening").is_empty() || host.number("totals/acks") == 0 {
        assert!(began.elapsed() < PATIENCE, "no record was acked");
        sleep_ms(5 + began.elapsed().as_millis() as u64 / 100);
    }
    began.elapsed().as_secs_f64() * 1000.0
}

fn logged_at_ms(host: &Host, text: &str) -> f64 {
    let line = host.await_log(text);
    let time = humantime::parse_rfc3339(line["timestamp"].as_str().expect("text")).expect("a time");
    time.duration_since(UNIX_EPOCH).expect("a time since 1970").as_secs_f64() * 1000.0
}
