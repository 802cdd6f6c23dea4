use anyhow::{Result, anyhow};
use clap::{Args, Subcommand};
use penstock_api::cluster::Owned;
use penstock_cluster::groups;
use penstock_cluster::prune::{Pruned, prune};
use serde_json::json;

use super::report::{self, Row};
use crate::options::Target;
use crate::table::{self, Table};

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
    let rows = report::collect(target, groups::groups)?;
    let mut table = Table::new("PROCESSOR GROUP PROTOCOL STATE MEMBER OWNS");
    for Row { processor, item } in &rows {
        let members = item.members.iter().map(|member| (&*member.id, owned(&member.partitions)));
        let nobody = item.members.is_empty().then(|| ("-", String::new()));
        for (member, owns) in members.chain(nobody) {
            table.row(&[processor, &item.group, &item.protocol, &item.state, &member, &owns]);
        }
    }
    report::show(target, &rows, &table, "No groups.")
}

/// Such as `orders:0,1 refunds:3`.
fn owned(partitions: &[Owned]) -> String {
    let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|same| {
        let numbers: Vec<String> = same.iter().map(|at| at.partition.to_string()).collect();
        format!("{}:{}", same[0].topic, numbers.join(","))
    });
    topics.collect::<Vec<_>>().join(" ")
}

fn prune_all(target: &Target, dry_run: bool) -> Result<()> {
    let mut rows = Vec::new();
    for processor in report::config(target)?.processors {
        let pruned = prune(&processor, dry_run).map_err(|error| {
            anyhow!("cannot prune the groups of {}: {error}\n  fix: see what `penstock check --connect` says", processor.name)
        })?;
        if pruned.is_empty() && !target.json {
            println!("{}: nothing to prune", processor.name);
        }
        for (group, outcome) in pruned {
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
