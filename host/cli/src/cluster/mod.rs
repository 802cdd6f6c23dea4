//! Commands that ask Kafka and ZooKeeper directly, and need no running host.

mod dlq;
mod groups;
mod offsets;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use penstock_runtime::Refusal;
use penstock_runtime::cluster::topics::topics;
use penstock_runtime::config::{Config, ProcessorConfig};
use serde::Serialize;
use serde_json::{Value, json};

use crate::HostFiles;
use crate::table::{self, Table, fields, items};

#[derive(Subcommand)]
pub enum Command {
    /// Show the group's commits, lag and sparse acks, or reset them
    Offsets(offsets::Options),
    /// Show the group's members and what they own, or prune what crashed hosts left
    Groups(groups::Options),
    /// Show the topics that the processors read and write
    Topics(Target),
    /// List, show, replay and redrive dead letters
    Dlq(dlq::Options),
}

#[derive(Args)]
pub struct Target {
    /// Which processor, if the configuration has several
    #[arg(short, long, value_name = "NAME", global = true)]
    processor: Option<String>,
    /// Print JSON in place of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    files: HostFiles,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Offsets(options) => offsets::offsets(options),
            Self::Groups(options) => groups::groups(&options),
            Self::Dlq(options) => dlq::dlq(options),
            Self::Topics(target) => {
                let rows = target.collect(topics)?;
                target.show(
                    &rows,
                    "PROCESSOR TOPIC ROLE PARTITIONS RECORDS ERROR",
                    "No topics.",
                    |row| {
                        vec![fields(row, "processor topic role partitions records error").collect()]
                    },
                )
            }
        }
    }
}

impl Target {
    /// The configuration, with only the processor that was named, if one was.
    fn config(&self) -> Result<Config> {
        let mut config = self.files.load()?;
        let names = names(&config);
        config
            .processors
            .retain(|processor| self.processor.as_ref().is_none_or(|name| *name == processor.name));
        if config.processors.is_empty() {
            bail!("there is no such processor\n  fix: give --processor one of: {names}");
        }
        Ok(config)
    }

    fn one(&self) -> Result<ProcessorConfig> {
        let config = self.config()?;
        match config.processors.as_slice() {
            [only] => Ok(only.clone()),
            _ => bail!(
                "the configuration has several processors\n  fix: give --processor one of: {}",
                names(&config)
            ),
        }
    }

    /// Every chosen processor's rows, each with that processor's name.
    fn collect<T: Serialize>(
        &self,
        rows: impl Fn(&ProcessorConfig) -> Result<Vec<T>, Refusal>,
    ) -> Result<Value> {
        let mut all = Vec::new();
        for processor in self.config()?.processors {
            for mut row in rows(&processor)?.iter().map(|row| json!(row)) {
                row["processor"] = processor.name.clone().into();
                all.push(row);
            }
        }
        Ok(all.into())
    }

    fn show(
        &self,
        rows: &Value,
        headings: &str,
        otherwise: &str,
        lines: impl Fn(&Value) -> Vec<Vec<String>>,
    ) -> Result<()> {
        if self.json {
            return table::print_json(rows);
        }
        let mut table = Table::new(headings);
        items(rows).iter().flat_map(lines).for_each(|line| table.row(line));
        table.print(otherwise);
        Ok(())
    }
}

fn names(config: &Config) -> String {
    config.processors.iter().map(|processor| processor.name.as_str()).collect::<Vec<_>>().join(", ")
}
