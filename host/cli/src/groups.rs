use anyhow::{Result, anyhow};
use clap::Subcommand;
use penstock_runtime::{Pruned, prune};

use crate::HostFiles;

#[derive(Subcommand)]
pub enum Command {
    /// Remove the ZooKeeper nodes and broadcast groups that crashed hosts left behind
    Prune {
        #[command(flatten)]
        files: HostFiles,
        /// Say what would be removed, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn groups(Command::Prune { files, dry_run }: &Command) -> Result<()> {
    for processor in files.load()?.processors {
        let report = prune(&processor, *dry_run).map_err(|error| {
            anyhow!("cannot prune the groups of {}: {error}\n  fix: see what `penstock check --connect` says", processor.name)
        })?;
        if report.is_empty() {
            println!("{}: nothing to prune", processor.name);
        }
        for (group, outcome) in report {
            let outcome = match outcome {
                Pruned::Live => "is live, and stays",
                Pruned::Abandoned => "would be removed",
                Pruned::Removed => "was removed",
                Pruned::Shared => "was removed, but for nodes that another tool wrote",
            };
            println!("{}: {group} {outcome}", processor.name);
        }
    }
    Ok(())
}
