//! Hosts that act as one.

mod deploys;
mod operating;
mod topics;

use std::path::Path;
use std::process::Command;

use penstock_tests::*;
use serde_json::Value;

pub fn member(s: &Scenario, name: &str) -> HostSetup {
    s.host(name).top("fleet.name", s.group.as_str())
}

/// Starts them, and waits until each has heard of all.
fn start<const N: usize>(setups: [HostSetup; N]) -> [Host; N] {
    let hosts = setups.map(|setup| setup.start());
    for host in &hosts {
        host.await_ready();
        wait_until("the others to be heard", || {
            let live = heard_by(host).into_iter().filter(|it| it["silent"] == false);
            live.filter(|it| it["status"]["processors"][0]["ready"] == true).count() == N
        });
    }
    hosts
}

fn heard_by(host: &Host) -> Vec<Value> {
    let overview: Value = serde_json::from_str(&host.get("/api/v1/fleet", Some(TOKEN)).1).unwrap();
    overview["hosts"].as_array().unwrap().clone()
}

fn link_of(host: &Host) -> Value {
    serde_json::from_str::<Value>(&host.get("/api/v1/status", Some(TOKEN)).1).unwrap()["fleet"]
        .take()
}

fn control_topic(s: &Scenario) -> String {
    format!("__penstock.fleet.{}", s.group)
}

fn deploy(host: &Host, handler: &Path) -> Command {
    host.command(&format!("deploy {}", handler.display()))
}

fn handler(host: &Host) -> String {
    host.status()["handler"].as_str().unwrap().to_owned()
}

/// The one version that they all run.
#[track_caller]
fn common_handler<'a>(hosts: impl IntoIterator<Item = &'a Host>) -> String {
    let mut all = Vec::from_iter(hosts.into_iter().map(handler));
    all.dedup();
    assert_eq!(all.len(), 1, "{all:?}");
    all.remove(0)
}

#[track_caller]
fn assert_only_ever_ran(host: &Host, version: &str) {
    assert_eq!(handler(host), version);
    assert_eq!(host.logged("switched the handler"), [] as [Value; 0]);
}
