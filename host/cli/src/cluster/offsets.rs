use anyhow::Result;
use clap::{Args, Subcommand};
use penstock_api::cluster::Reset;
use penstock_api::state::StateChoice;
use penstock_cluster::offsets;

use super::report::{self, Row};
use crate::options::Target;
use crate::table::{self, Table, or_dash};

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
        /// What becomes of the processor's state, if it has any
        #[arg(long, value_parser = ["keep", "clear"])]
        state: Option<String>,
        /// Have the records that are read again write to the database again
        #[arg(long)]
        reapply_writes: bool,
        /// Say where they would move, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn offsets(Options { action, target }: Options) -> Result<()> {
    let Some(Action::Reset { to, topic, partition, state, reapply_writes, dry_run }) = action
    else {
        return show(&target);
    };
    let state =
        state.map(|word| if word == "clear" { StateChoice::Clear } else { StateChoice::Keep });
    let request = Reset { to, topic, partition, state, reapply_writes, dry_run };
    let moves = offsets::reset(&report::one_processor(&target)?, &request)?;
    let mut table = Table::new("TOPIC PARTITION FROM TO");
    moves.iter().for_each(|at| table.row(&[&at.topic, &at.partition, &or_dash(at.from), &at.to]));
    report::show(&target, &moves, &table, "")?;
    if dry_run && !target.json {
        table::print("This was a dry run: nothing has moved.");
    }
    Ok(())
}

fn show(target: &Target) -> Result<()> {
    let is_named = target.processor.is_some();
    let rows = report::collect(target, |processor| {
        if processor.options.broadcast && !is_named {
            Ok(Vec::new())
        } else {
            offsets::offsets(processor)
        }
    })?;
    let mut table =
        Table::new("PROCESSOR TOPIC PARTITION START COMMITTED END LAG ACKED FAILING WARNING");
    for Row { processor, item: at } in &rows {
        let acked = list(&at.acked, |(first, last)| match first == last {
            true => first.to_string(),
            false => format!("{first}-{last}"),
        });
        let failing = list(&at.failing, |(offset, attempts)| format!("{offset} ({attempts}x)"));
        table.row(&[
            processor,
            &at.topic,
            &at.partition,
            &at.start,
            &or_dash(at.committed),
            &at.end,
            &or_dash(at.lag),
            &acked,
            &failing,
            &or_dash(at.warning.as_ref()),
        ]);
    }
    report::show(target, &rows, &table, "No partitions.")
}

fn list<T>(values: &[T], show: impl Fn(&T) -> String) -> String {
    let mut parts: Vec<String> = values.iter().take(SHOWN).map(show).collect();
    parts.extend((values.len() > SHOWN).then(|| format!("and {} more", values.len() - SHOWN)));
    if parts.is_empty() { "-".to_owned() } else { parts.join(", ") }
}
