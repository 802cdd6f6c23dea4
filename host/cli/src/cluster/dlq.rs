use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use penstock_api::letters::{self, Data, Letter, Progress, Redrive, Refused, Summary};
use penstock_cluster::{Decoder, dead_letters, redrive};
use penstock_core::Pacer;

use super::replay;
use super::report::{self, print};
use super::sample::print_decoded;
use crate::options::Target;

use crate::table::{self, Table, or_dash, print_escaped};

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
    Show {
        #[command(flatten)]
        one: One,
        /// Print it as a sample for `penstock test`
        #[arg(long)]
        sample: bool,
    },
    /// Run one through a handler, and produce nothing
    Replay {
        #[command(flatten)]
        one: One,
        #[command(flatten)]
        options: replay::Options,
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
    let processor = || report::one_processor(&target);
    let place = |One { offset, partition }| letters::Place { partition, offset };
    let range =
        |Window { partition, from, to, limit }| letters::Window { partition, from, to, limit };
    match action {
        Action::List(window) => {
            let letters = dead_letters::list(&processor()?, &range(window))?;
            report::show(&target, &letters, &table_of(&letters), "No dead letters.")
        }
        Action::Show { one, sample: false } => {
            print(&target, &dead_letters::show(&processor()?, &place(one))?, print_letter)
        }
        Action::Show { one, sample: true } => {
            let processor = processor()?;
            let letter = dead_letters::fetch(&processor, &place(one))?;
            print_decoded(
                &mut Decoder::new(&processor),
                letter.record,
                &letter.origin,
                letter.failed_attempts,
            );
            Ok(())
        }
        Action::Replay { one, options } => replay::replay(&target, place(one), options),
        Action::Redrive { window, to_source, again, dry_run } => {
            let mut pacer = Pacer::new(1, Duration::from_secs(1));
            let report = |progress: &Progress| {
                if progress.remaining > 0 && pacer.allow(Instant::now()).is_some() {
                    eprintln!("{} done, {} to go", progress.redriven, progress.remaining);
                }
            };
            let progress = redrive::redrive(
                &processor()?,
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

fn print_letter(Letter { summary, key, value, headers, undecoded }: &Letter) {
    print_escaped(format!("source    {}", source(summary)));
    print_escaped(format!(
        "failed    {}, after {} attempt(s)",
        summary.at.as_deref().unwrap_or("-"),
        summary.failed_attempts
    ));
    print_escaped(format!("handler   {}", summary.handler));
    print_escaped(format!("failure   {}: {}", summary.failure, summary.message));
    print_escaped(format!("key       {}", show(key.as_ref())));
    headers.iter().for_each(|(name, value)| {
        print_escaped(format!("header    {name}: {}", show(value.as_ref())))
    });
    print_escaped(format!("value     {}", show(value.as_ref())));
    undecoded.iter().for_each(|why| print_escaped(format!("undecoded {why}")));
}

pub fn show(data: Option<&Data>) -> String {
    match data {
        None => "(none)".to_owned(),
        Some(Data::Text(text)) => text.clone(),
        Some(Data::Base64(text)) => format!("(base64) {text}"),
    }
}
