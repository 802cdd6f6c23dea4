use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use penstock_api::held::{self, HeldPartition, HeldRecord};
use penstock_api::operations::{BLOCKED, DEAD_LETTER, Nothing, RETRY, SKIP};
use penstock_api::status::ProcessorStatus;
use serde::Serialize;

use super::answers::Clients;
use super::hosts::Hosts;
use crate::table::{self, Table, age, or_dash};

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    hosts: Hosts,
}

#[derive(Subcommand)]
enum Action {
    /// Try them now
    Retry(Selection),
    /// Send them to the dead-letter topic
    DeadLetter(Selection),
    /// Finish them, and keep no copy
    Skip(Selection),
}

#[derive(Args)]
struct Selection {
    /// Only in this topic
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Only in this partition
    #[arg(long, value_name = "NUMBER")]
    partition: Option<i32>,
    /// An unfinished record, in whatever state; may be repeated
    #[arg(long, value_delimiter = ',', allow_negative_numbers = true, requires_all = ["topic", "partition"], required_unless_present = "all")]
    offset: Vec<i64>,
    /// Every blocked record
    #[arg(long, conflicts_with = "offset")]
    all: bool,
    /// With one --offset, also this many of the later records of its key; see the column BEHIND
    #[arg(long, value_name = "COUNT", conflicts_with = "all")]
    behind: Option<usize>,
    /// Only if the partition is still owned as `blocked --json` showed it
    #[arg(long, value_name = "NAME")]
    ownership: Option<String>,
}

#[derive(Serialize)]
struct HeldOnHost {
    host: String,
    processors: Vec<HeldByProcessor>,
    /// Hosts of its fleet whose records are not among these.
    silent: Vec<String>,
    fleet_trouble: Option<String>,
}

#[derive(Serialize)]
struct HeldByProcessor {
    name: String,
    partitions: Vec<HeldPartition>,
}

pub async fn blocked(options: Options) -> Result<()> {
    let clients = options.hosts.connect().await?;
    let (operation, done, Selection { topic, partition, offset, all, behind, ownership }) =
        match options.action {
            None => return list(&clients).await,
            Some(Action::Retry(selection)) => (RETRY, "retried", selection),
            Some(Action::DeadLetter(selection)) => (DEAD_LETTER, "dead-lettered", selection),
            Some(Action::Skip(selection)) => (SKIP, "skipped", selection),
        };
    let (named, selection) = (
        offset.len(),
        held::Selection { topic, partition, offsets: offset, all, behind, ownership },
    );
    let answers = clients.ask(async |host| host.post(&operation, &selection).await).await;
    answers.report(|affected| format!("{done} {} record(s)", affected.records))?;
    let unanswered = Vec::from_iter(answers.successes().flat_map(|it| it.unanswered.clone()));
    ensure!(
        unanswered.is_empty(),
        "it is not known what was done on {}\n  fix: see `penstock blocked`",
        unanswered.join(", ")
    );
    let count: usize = answers.successes().map(|affected| affected.records).sum();
    ensure!(
        count >= named,
        "only {count} of the {named} record(s) were held on these hosts\n  fix: see `penstock blocked`"
    );
    Ok(())
}

async fn list(clients: &Clients) -> Result<()> {
    let answers = clients.ask(async |host| {
        let (status, mut processors) = (host.status().await?, Vec::new());
        let may_hold = |p: &&ProcessorStatus| status.fleet.is_some() || !p.partitions.is_empty();
        for processor in status.processors.iter().filter(may_hold) {
            let partitions = host.get(&processor.name, BLOCKED, &Nothing {}).await?;
            processors.push(HeldByProcessor { name: processor.name.clone(), partitions });
        }
        let silent = host
            .hosts_beside(status.clone())
            .await?
            .into_iter()
            .filter(|it| it.silent)
            .map(|it| it.status.host);
        let fleet_trouble = status.fleet.and_then(|fleet| fleet.trouble);
        Ok(HeldOnHost { host: status.host, processors, silent: silent.collect(), fleet_trouble })
    });
    let answers = answers.await;
    if answers.need_table() {
        print(answers.successes());
    }
    answers.conclude()
}

fn print<'a>(hosts: impl Iterator<Item = &'a HeldOnHost>) {
    let mut table =
        Table::new("HOST PROCESSOR TOPIC PARTITION LAG OFFSET KEY STATE ATTEMPTS BEHIND AGE ERROR");
    let (mut unlisted, mut notes) = (0, BTreeSet::new());
    for HeldOnHost { host, processors, silent, fleet_trouble } in hosts {
        notes.extend(
            silent
                .iter()
                .map(|host| format!("{host} is silent, so not all its records are listed")),
        );
        notes.extend(
            fleet_trouble.iter().map(|why| format!("{host} may not hear the others: {why}")),
        );
        for (name, at) in
            processors.iter().flat_map(|p| p.partitions.iter().map(|at| (&p.name, at)))
        {
            unlisted += at.unlisted;
            // A host of an earlier version names neither.
            let host = if at.host.is_empty() { host } else { &at.host };
            if at.ownership.is_none() && !at.host.is_empty() {
                notes.insert(format!(
                    "{host} did not answer, so its records are those of its last status"
                ));
            }
            for record in &at.records {
                table.row(&[
                    host,
                    name,
                    &at.topic,
                    &at.partition,
                    &or_dash(at.lag),
                    &record.offset,
                    &key_of(record),
                    &record.state,
                    &record.failed_attempts,
                    &record.behind,
                    &age(record.age_ms),
                    &or_dash(record.error.as_ref()),
                ]);
            }
        }
    }
    table.print("Nothing is held up.");
    if unlisted > 0 {
        table::print(format!("and {unlisted} more"));
    }
    notes.iter().for_each(table::print_escaped);
}

fn key_of(record: &HeldRecord) -> String {
    let key = or_dash(record.key.as_ref());
    record.timer.as_ref().map_or(key.clone(), |name| format!("{key} (timer {name})"))
}
