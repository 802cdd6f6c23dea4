use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use penstock_api::letters::{self, Data, Letter, Progress, Redrive, Refused, Replay, Summary};
use penstock_cluster::{dead_letters, redrive};
use penstock_config::Place;
use penstock_core::Pacer;
use penstock_runtime::Loader;

use super::report;
use crate::options::Target;
use crate::table::{self, Table, or_dash, print_escaped};
use crate::trial::cache_dir;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// List them, oldest first; 100 unless --limit says otherwise
    List(Window),
    /// Show one, whole
    Show(One),
    /// Run one through a handler here, and produce nothing
    Replay {
        #[command(flatten)]
        one: One,
        /// The compiled handler [default: the one in the configuration]
        #[arg(long, value_name = "FILE")]
        handler: Option<PathBuf>,
        /// Let it send the HTTP requests that the configuration allows; they are real
        #[arg(long)]
        allow_http: bool,
    },
    /// Give them back to the processor, each once
    Redrive {
        #[command(flatten)]
        window: Window,
        /// Send them to their source topic, where every other group reads them again
        #[arg(long)]
        to_source: bool,
        /// Also send those that were redriven before
        #[arg(long)]
        again: bool,
        /// Count them, and send nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
struct One {
    /// Its offset in the dead-letter topic
    offset: i64,
    /// Its partition there
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    partition: i32,
}

#[derive(Args)]
struct Window {
    /// Only this partition of the dead-letter topic
    #[arg(long, value_name = "NUMBER")]
    partition: Option<i32>,
    /// The first offset
    #[arg(long, value_name = "OFFSET")]
    from: Option<i64>,
    /// The last offset
    #[arg(long, value_name = "OFFSET")]
    to: Option<i64>,
    /// The most letters
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
}

pub fn dlq(Options { action, target }: Options) -> Result<()> {
    let mut processor = report::one_processor(&target)?;
    let place = |One { offset, partition }| letters::Place { partition, offset };
    let range =
        |Window { partition, from, to, limit }| letters::Window { partition, from, to, limit };
    match action {
        Action::List(window) => {
            let letters = dead_letters::list(&processor, &range(window))?;
            report::show(&target, &letters, &table_of(&letters), "No dead letters.")
        }
        Action::Show(one) => {
            print(&target, &dead_letters::show(&processor, &place(one))?, print_letter)
        }
        Action::Replay { one, handler, allow_http } => {
            if let Some(handler) = handler {
                (processor.handler, processor.handler_place) =
                    (handler, Place { file: "the command line".into(), line: None });
            }
            let loader = Loader::new(&report::config(&target)?, cache_dir().as_ref())?;
            let handler = loader.load(&processor, Default::default())?.handler().clone();
            let letter = dead_letters::fetch(&processor, &place(one))?;
            if !allow_http && !processor.grants.http.allowed.is_empty() {
                eprintln!("HTTP is denied in a replay, unless you give --allow-http");
            }
            let replay = tokio::runtime::Handle::current().block_on(penstock_runtime::replay(
                &loader, processor, handler, letter, allow_http,
            ))?;
            print(&target, &replay, print_replay)?;
            ensure!(replay.verdict == "ack", "the handler did not ack it");
            Ok(())
        }
        Action::Redrive { window, to_source, again, dry_run } => {
            let mut pacer = Pacer::new(1, Duration::from_secs(1));
            let report = |progress: &Progress| {
                if progress.remaining > 0 && pacer.allow(Instant::now()).is_some() {
                    eprintln!("{} done, {} to go", progress.redriven, progress.remaining);
                }
            };
            let progress = redrive::redrive(
                &processor,
                &Redrive { window: range(window), to_source, again, dry_run },
                report,
            )?;
            print(
                &target,
                &progress,
                |Progress { redriven, done_before, foreign, remaining, .. }| {
                    let verb = if dry_run { "would redrive" } else { "redriven" };
                    table::print(format!(
                        "{verb}: {redriven}  done before: {done_before}  not this group's: {foreign}  remaining: {remaining}"
                    ));
                },
            )?;
            let refused = progress.refused.iter().map(|Refused { partition, offset, reason }| {
                format!("\n  the letter at offset {offset} of partition {partition}: {reason}")
            });
            let refused: String = refused.collect();
            ensure!(
                refused.is_empty(),
                "not every letter was redriven:{refused}\n  fix: mend that, and redrive again"
            );
            Ok(())
        }
    }
}

fn table_of(letters: &[Summary]) -> Table {
    let mut table = Table::new("PARTITION OFFSET AT SOURCE KEY ATTEMPTS FAILURE MESSAGE");
    for letter in letters {
        table.row(&[
            &letter.partition,
            &letter.offset,
            &or_dash(letter.at.as_ref()),
            &source(letter),
            &or_dash(letter.key_preview.as_ref()),
            &letter.failed_attempts,
            &letter.failure,
            &letter.message,
        ]);
    }
    table
}

fn source(letter: &Summary) -> String {
    format!("{}/{}@{}", letter.source_topic, letter.source_partition, letter.source_offset)
}

fn print<T: serde::Serialize>(target: &Target, value: &T, as_text: impl FnOnce(&T)) -> Result<()> {
    if target.json {
        return table::print_json(value);
    }
    as_text(value);
    Ok(())
}

fn print_letter(Letter { summary, key, value, headers }: &Letter) {
    print_escaped(format!("source    {}", source(summary)));
    print_escaped(format!(
        "failed    {}, after {} attempt(s)",
        summary.at.as_deref().unwrap_or("-"),
        summary.failed_attempts
    ));
    print_escaped(format!("handler   {}", summary.handler));
    print_escaped(format!("failure   {}: {}", summary.failure, summary.message));
    print_escaped(format!("key       {}", show(key)));
    headers
        .iter()
        .for_each(|(name, value)| print_escaped(format!("header    {name}: {}", show(value))));
    print_escaped(format!("value     {}", show(value)));
}

fn print_replay(replay: &Replay) {
    print_escaped(format!("verdict   {}", replay.verdict));
    if let Some((failure, reason)) = replay.failure.zip(replay.reason.as_ref()) {
        table::print(format!("failure   {failure}"));
        reason.lines().for_each(|line| print_escaped(format!("          {line}")));
    }
    for output in &replay.outputs {
        print_escaped(format!(
            "output    {} key={} {} (not produced)",
            output.topic,
            show(&output.key),
            show(&output.value)
        ));
    }
    for span in &replay.trace {
        let details = span
            .attributes
            .iter()
            .filter(|(name, _)| !name.starts_with("messaging.") && !name.starts_with("penstock."));
        let details: String = details.map(|(name, value)| format!(" {name}={value}")).collect();
        print_escaped(format!("trace     {:.3} ms  {}{details}", span.seconds * 1000.0, span.name));
    }
}

fn show(data: &Option<Data>) -> String {
    match data {
        None => "(none)".to_owned(),
        Some(Data::Text(text)) => text.clone(),
        Some(Data::Base64(text)) => format!("(base64) {text}"),
    }
}
