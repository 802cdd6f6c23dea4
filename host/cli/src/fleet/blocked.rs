use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use super::client::{Fleet, Hosts};
use crate::table::{self, Table, age, fields, items, text};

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
    #[arg(long, value_delimiter = ',', requires_all = ["topic", "partition"], required_unless_present = "all")]
    offset: Vec<i64>,
    /// Every blocked record
    #[arg(long, conflicts_with = "offset")]
    all: bool,
}

pub async fn blocked(options: Options) -> Result<()> {
    let fleet = options.hosts.connect()?;
    let (route, done, Selection { topic, partition, offset, all }) = match options.action {
        None => return list(&fleet).await,
        Some(Action::Retry(selection)) => ("blocked/retry", "retried", selection),
        Some(Action::DeadLetter(selection)) => ("blocked/dead-letter", "dead-lettered", selection),
        Some(Action::Skip(selection)) => ("blocked/skip", "skipped", selection),
    };
    let request = json!({"topic": topic, "partition": partition, "offsets": offset, "all": all});
    let answers = fleet.each(async |host| host.post(route, &request).await).await;
    fleet.report(&answers, |answer| format!("{done} {} record(s)", answer["records"]))?;
    let count: u64 =
        answers.iter().filter_map(|(_, answer)| answer.as_ref().ok()?["records"].as_u64()).sum();
    ensure!(
        count >= offset.len() as u64,
        "only {count} of the {} record(s) were held on these hosts\n  fix: see `penstock blocked`",
        offset.len()
    );
    Ok(())
}

async fn list(fleet: &Fleet) -> Result<()> {
    let answers = fleet.each(async |host| {
        let status = host.status().await?;
        let mut processors = Vec::new();
        for name in items(&status["processors"])
            .iter()
            .filter(|p| !items(&p["partitions"]).is_empty())
            .map(|p| text(&p["name"]))
        {
            processors.push(json!({"name": name, "partitions": host.get(&name, "blocked").await?}));
        }
        Ok(json!({"host": status["host"], "processors": processors}))
    });
    let answers = answers.await;
    let mut table =
        Table::new("HOST PROCESSOR TOPIC PARTITION LAG OFFSET KEY STATE ATTEMPTS BEHIND AGE ERROR");
    let mut unlisted = 0;
    for host in answers.iter().filter_map(|(_, answer)| answer.as_ref().ok()) {
        for (processor, at) in items(&host["processors"])
            .iter()
            .flat_map(|p| items(&p["partitions"]).iter().map(move |at| (p, at)))
        {
            unlisted += at["unlisted"].as_u64().unwrap_or(0);
            for record in items(&at["records"]) {
                let place = fields(host, "host")
                    .chain(fields(processor, "name"))
                    .chain(fields(at, "topic partition lag"));
                table.row(
                    place
                        .chain(fields(record, "offset key state failed_attempts behind"))
                        .chain([age(&record["age_ms"]), text(&record["error"])]),
                );
            }
        }
    }
    if !fleet.json && answers.iter().any(|(_, answer)| answer.is_ok()) {
        table.print("Nothing is held up.");
        if unlisted > 0 {
            table::print(format!("and {unlisted} more"));
        }
    }
    fleet.conclude(&answers)
}
