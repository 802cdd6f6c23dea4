use anyhow::Result;
use clap::{Args, Subcommand};
use penstock_runtime::cluster::offsets::{self, Reset};
use serde_json::{Value, json};

use super::Target;
use crate::table::{self, fields, items, text};

/// Runs that a table shows. The JSON has them all.
const SHOWN: usize = 5;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Move the commits, once every host of the group has stopped
    Reset {
        /// earliest, latest, an offset, a UTC time such as 2026-01-31T09:00:00Z, or a duration ago such as 2h
        #[arg(long, value_name = "WHERE")]
        to: String,
        /// Only this topic
        #[arg(long, value_name = "NAME")]
        topic: Option<String>,
        /// Only this partition
        #[arg(long, value_name = "NUMBER")]
        partition: Option<i32>,
        /// Say where they would move, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn offsets(Options { action, target }: Options) -> Result<()> {
    let Some(Action::Reset { to, topic, partition, dry_run }) = action else {
        let named = target.processor.is_some();
        let rows = target.collect(|processor| {
            if processor.broadcast && !named { Ok(Vec::new()) } else { offsets::offsets(processor) }
        })?;
        return target.show(
            &rows,
            "PROCESSOR TOPIC PARTITION START COMMITTED END LAG ACKED FAILING WARNING",
            "No partitions.",
            |row| {
                let acked = list(&row["acked"], |run| {
                    if run[0] == run[1] { text(&run[0]) } else { format!("{}-{}", run[0], run[1]) }
                });
                let failing =
                    list(&row["failing"], |entry| format!("{} ({}x)", entry[0], entry[1]));
                vec![
                    fields(row, "processor topic partition start committed end lag")
                        .chain([acked, failing, text(&row["warning"])])
                        .collect(),
                ]
            },
        );
    };
    let moves = offsets::reset(&target.one()?, &Reset { to, topic, partition, dry_run })?;
    target.show(&json!(moves), "TOPIC PARTITION FROM TO", "", |row| {
        vec![fields(row, "topic partition from to").collect()]
    })?;
    if dry_run && !target.json {
        table::print("This was a dry run: nothing has moved.");
    }
    Ok(())
}

fn list(values: &Value, show: impl Fn(&Value) -> String) -> String {
    let mut parts: Vec<String> = items(values).iter().take(SHOWN).map(show).collect();
    parts.extend(
        (items(values).len() > SHOWN).then(|| format!("and {} more", items(values).len() - SHOWN)),
    );
    if parts.is_empty() { "-".to_owned() } else { parts.join(", ") }
}
