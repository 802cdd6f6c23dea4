use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use penstock_runtime::cluster::groups;
use penstock_runtime::cluster::prune::{Pruned, prune};
use serde_json::{Value, json};

use super::Target;
use crate::table::{self, fields, items, text};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Remove the ZooKeeper nodes and broadcast groups that crashed hosts left behind
    Prune {
        /// Say what would be removed, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn groups(Options { action, target }: &Options) -> Result<()> {
    if let Some(Action::Prune { dry_run }) = action {
        return prune_all(target, *dry_run);
    }
    target.show(
        &target.collect(groups::groups)?,
        "PROCESSOR GROUP PROTOCOL STATE MEMBER OWNS",
        "No groups.",
        |group| {
            let line = |member: &Value| {
                fields(group, "processor group protocol state")
                    .chain([text(&member["id"]), owned(items(&member["partitions"]))])
                    .collect()
            };
            match items(&group["members"]) {
                [] => vec![line(&Value::Null)],
                members => members.iter().map(line).collect(),
            }
        },
    )
}

/// Such as `orders:0,1 refunds:3`.
fn owned(partitions: &[Value]) -> String {
    let topics = partitions.chunk_by(|a, b| a["topic"] == b["topic"]).map(|same| {
        let numbers: Vec<String> = same.iter().map(|at| text(&at["partition"])).collect();
        format!("{}:{}", text(&same[0]["topic"]), numbers.join(","))
    });
    topics.collect::<Vec<_>>().join(" ")
}

fn prune_all(target: &Target, dry_run: bool) -> Result<()> {
    let mut rows = Vec::new();
    for processor in target.config()?.processors {
        let report = prune(&processor, dry_run).map_err(|error| {
            anyhow!("cannot prune the groups of {}: {error}\n  fix: see what `penstock check --connect` says", processor.name)
        })?;
        if report.is_empty() && !target.json {
            println!("{}: nothing to prune", processor.name);
        }
        for (group, outcome) in report {
            let (word, sentence) = match outcome {
                Pruned::Live => ("live", "is live, and stays"),
                Pruned::Abandoned => ("abandoned", "would be removed"),
                Pruned::Removed => ("removed", "was removed"),
                Pruned::Shared => ("shared", "was removed, but for nodes that another tool wrote"),
            };
            match target.json {
                true => {
                    rows.push(json!({"processor": processor.name, "group": group, "outcome": word}))
                }
                false => println!("{}: {group} {sentence}", processor.name),
            }
        }
    }
    if target.json { table::print_json(&rows) } else { Ok(()) }
}
