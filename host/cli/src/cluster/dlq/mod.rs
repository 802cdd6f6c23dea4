//! `penstock dlq`: listing, counting, replaying and redriving dead letters.

mod print;
mod source;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use penstock_api::letters::{self, Progress, Redrive, Refused};
use penstock_cluster::{Decoder, dead_letters};
use penstock_core::Pacer;

pub use self::print::show;
use self::print::{print_as_sample, print_counts, print_letter, table_of};
use self::source::Source;
use super::replay;
use super::report::{self, print};
use super::sample::print_decoded;
use crate::options::Target;
use crate::remote::Access;
use crate::table;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    access: Access,
}

#[derive(Subcommand)]
enum Action {
    /// List them, oldest first; 100 unless --limit says otherwise
    List {
        #[command(flatten)]
        window: Window,
        /// Take the newest, and put them first
        #[arg(long)]
        newest: bool,
    },
    /// Count them by reason
    Count(Window),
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
    /// Dead-lettered at or after this time, such as 2026-01-31T09:00:00Z, or this long ago, such as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Dead-lettered before this
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// With this key; a typed one is given as its JSON
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// With this key as it is stored, in base64
    #[arg(long, value_name = "KEY")]
    key_base64: Option<String>,
    /// With this kind of failure, such as reject or trap
    #[arg(long)]
    kind: Option<String>,
    /// Whose reason contains this, in either case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Whose reason has this pattern, as `dlq count` shows it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// Only those that have been redriven, or with `no` only the others
    #[arg(long, value_name = "yes|no", num_args = 0..=1, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    redriven: Option<bool>,
}

impl From<Window> for letters::Window {
    fn from(window: Window) -> Self {
        let Window {
            partition,
            from,
            to,
            limit,
            since,
            until,
            key,
            key_base64,
            kind,
            reason,
            pattern,
            redriven,
        } = window;
        Self {
            partition,
            from,
            to,
            limit,
            since,
            until,
            key,
            key_base64,
            kind,
            reason,
            pattern,
            redriven,
            newest: None,
        }
    }
}

pub fn dlq(Options { action, target, access }: Options) -> Result<()> {
    let source = || Source::of(&target, &access);
    let place = |One { offset, partition }| letters::Place { partition, offset };
    match action {
        Action::List { window, newest } => {
            let window = letters::Window { newest: newest.then_some(true), ..window.into() };
            let letters = source()?.list(&window)?;
            report::show(&target, &letters, &table_of(&letters), "No dead letters.")
        }
        Action::Count(window) => print(&target, &source()?.count(&window.into())?, print_counts),
        Action::Show { one, sample: false } => {
            print(&target, &source()?.show(&place(one))?, print_letter)
        }
        Action::Show { one, sample: true } => match source()? {
            host @ Source::Host(_) => print_as_sample(&host.show(&place(one))?),
            // This keeps the bytes of a header's name that is no text.
            Source::Kafka(processor) => {
                let letter = dead_letters::fetch(&processor, &place(one))?;
                let decoder = &mut Decoder::new(&processor);
                print_decoded(decoder, letter.record, &letter.origin, letter.failed_attempts);
                Ok(())
            }
        },
        Action::Replay { one, options } => replay::replay((&target, &access), place(one), options),
        Action::Redrive { window, to_source, again, dry_run } => {
            let mut pacer = Pacer::new(1, Duration::from_secs(1));
            let report = |progress: &Progress| {
                if progress.remaining > 0 && pacer.allow(Instant::now()).is_some() {
                    eprintln!(
                        "{} done, {} offsets still to read",
                        progress.redriven, progress.remaining
                    );
                }
            };
            let request = Redrive { window: window.into(), to_source, again, dry_run, start: None };
            let progress = source()?.redrive(request, report)?;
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
