use anyhow::Result;
use serde_json::Value;

use super::client::Fleet;
use crate::table::{self, Table, age, fields, items, print_escaped, short_digest, text};

pub async fn status(fleet: &Fleet) -> Result<()> {
    let answers = fleet.each(async |host| host.status().await).await;
    let hosts: Vec<&Value> =
        answers.iter().filter_map(|(_, answer)| answer.as_ref().ok()).collect();
    if !fleet.json && !hosts.is_empty() {
        print(&hosts);
    }
    fleet.conclude(&answers)
}

fn print(hosts: &[&Value]) {
    let mut processors = Table::new(
        "HOST PROCESSOR STATE PARTITIONS LAG BLOCKED CALLS LIMIT HANDLER SOURCE VERSIONS",
    );
    let mut partitions =
        Table::new("HOST PROCESSOR TOPIC PARTITION COMMITTED LAG CALLS OLDEST AGE");
    let mut notes = Vec::new();
    for host in hosts {
        let id = text(&host["host"]);
        notes.extend(host["reload_error"].as_str().map(|error| {
            format!("{id}: the last reload was refused: {}", error.replace("\n ", ";"))
        }));
        notes.extend(
            items(&host["needs_restart"])
                .iter()
                .map(|key| format!("{id}: `{}` waits for a restart", text(key))),
        );
        for p in items(&host["processors"]) {
            let names = [id.clone(), text(&p["name"])];
            let count = |field: &str| items(&p[field]).len().to_string();
            processors.row(
                names
                    .clone()
                    .into_iter()
                    .chain([text(&p["state"]), count("partitions")])
                    .chain(fields(p, "lag blocked calls_in_flight concurrency"))
                    .chain([
                        short_digest(&p["handler"]),
                        text(&p["handler_source"]),
                        count("versions"),
                    ]),
            );
            for at in items(&p["partitions"]) {
                let oldest = [text(&at["oldest"]["state"]), age(&at["oldest"]["age_ms"])];
                partitions.row(
                    names
                        .clone()
                        .into_iter()
                        .chain(fields(at, "topic partition committed lag calls_in_flight"))
                        .chain(oldest),
                );
            }
            notes.extend(remarks(p).map(|remark| format!("{id}: {}: {remark}", names[1])));
        }
    }
    processors.print("");
    table::print("");
    partitions.print("No partitions are assigned.");
    if !notes.is_empty() {
        table::print("");
    }
    notes.iter().for_each(print_escaped);
}

fn remarks(processor: &Value) -> impl Iterator<Item = String> {
    let canary = [&processor["canary"], &processor["last_canary"]]
        .into_iter()
        .find(|canary| canary.is_object());
    let canary = canary.map(|canary| {
        let [percent, failures, calls, current_failures, current_calls] = ["percent", "failures", "calls", "current_failures", "current_calls"].map(|name| &canary[name]);
        format!(
            "canary {} on {percent}% of keys: {}; it failed {failures} of {calls} calls, and the current handler {current_failures} of {current_calls}",
            short_digest(&canary["digest"]),
            text(&canary["state"]),
        )
    });
    processor["error"]
        .as_str()
        .map(str::to_owned)
        .into_iter()
        .chain(items(&processor["warnings"]).iter().map(text))
        .chain(canary)
        .chain(flow(processor))
}

fn flow(processor: &Value) -> Vec<String> {
    let mut remarks = Vec::from_iter(
        processor["breaker"].as_str().map(|state| format!("the breaker is {state}")),
    );
    remarks.extend(
        processor["rate_limit"].as_f64().map(|rate| format!("limited to {rate} records a second")),
    );
    remarks.extend(
        processor["partition_rate_limit"]
            .as_f64()
            .map(|rate| format!("limited to {rate} records a second in each partition")),
    );
    for (total, what) in [
        ("over_quota", "over their key's quota"),
        ("blocked_keys", "blocklisted"),
        ("compacted", "compacted"),
        ("moved", "moved to a retry or shaping topic"),
    ] {
        remarks.extend(
            processor["totals"][total]
                .as_u64()
                .filter(|&count| count > 0)
                .map(|count| format!("{count} record(s) were {what}")),
        );
    }
    let hot = |hot: &Value| {
        format!(
            "hot key, at {:.0} a second: {}",
            hot["per_second"].as_f64().unwrap_or_default(),
            text(&hot["key"])
        )
    };
    remarks.extend(items(&processor["hottest_keys"]).iter().take(3).map(hot));
    remarks
}
