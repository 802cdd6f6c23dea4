//! `penstock dev`: the real host on an embedded broker, with every verdict shown.

mod draft;
mod feed;
mod printer;
mod watch;

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use parking_lot::Mutex;
use penstock_config::ProcessorConfig;
use penstock_kafka::EmbeddedBroker;
use penstock_postgres::{Address, Database};
use penstock_runtime::Prepared;

use self::feed::Feed;
use self::printer::Printer;
use self::watch::Watch;
use crate::project::SAMPLES;
use crate::project::test::sql::Replies;
use crate::samples;
use crate::signals::StopSignals;
use crate::trial::{self, Trial};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    trial: Trial,
    /// Sample records in JSON [default: standard input; with --watch, records.jsonl]
    #[arg(short, long, value_name = "FILE")]
    records: Option<PathBuf>,
    /// Build the project in this folder on every save, switch to it, and run the samples again
    #[arg(short, long)]
    watch: bool,
    /// Query and write this real database [default: the samples' `db` answers queries, and no statement runs]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Print only the summary
    #[arg(short, long)]
    quiet: bool,
}

pub async fn dev(options: Options) -> Result<()> {
    // It lasts as long as the process, or the clients would report its going.
    let broker = ManuallyDrop::new(EmbeddedBroker::start()?);
    let (mut config, topic) = trial::configure(&options.trial, &broker.address())?;
    broker.create_topic(&topic, 1)?;
    let replies = use_database(&mut config.processors[0], options.database.as_deref())?;
    let state_folder = tempfile::tempdir()?;
    if let Some(changelog) = config.processors[0].changelog(&topic, 1) {
        broker.create_topic(&changelog.name, 1)?;
    }
    let watch = if options.watch {
        Some(Watch::start(&options.trial, broker.address(), &config).await?)
    } else {
        None
    };
    let default_file = Some(Path::new(SAMPLES)).filter(|file| options.watch && file.exists());
    let file = options.records.as_deref().or(default_file).filter(|&file| file != "-");
    let samples = samples::open(file)?;
    let processor = config.processors[0].clone();
    let printer = Arc::new(Printer::new(&processor, options.quiet));
    let loader = trial::loader(&config)?;
    config.data_dir = state_folder.path().to_owned();
    let host = Prepared::new(config, loader, None, Some(printer.clone()))?.start()?;
    let slot = host.slot(&processor.name)?;

    let mut signals = StopSignals::listen()?;
    let mut feed = Feed::new(&processor.connection, topic, &slot.handle, replies)?;
    feed.awaits_deploys = options.watch;
    let feeding = async {
        match watch {
            Some(watch) => watch.run(&host, &mut feed, samples, file).await,
            None => feed.run(samples).await,
        }
    };
    let fed = tokio::select! {
        biased;
        () = printer.looped.notified() => {
            bail!("the handler produced to the topic that it is fed from\n  fix: feed it under another name, with --topic");
        }
        fed = feeding => fed,
        () = signals.next() => Ok(()),
    };
    let totals = feed.status().await?.totals;
    printer.summary(feed.sent, &totals);
    fed?;
    let unfinished = feed.sent.saturating_sub(totals.finished);
    ensure!(unfinished == 0, "stopped with {unfinished} record(s) unfinished");
    ensure!(feed.refused == 0, "{} sample(s) could not be read", feed.refused);
    Ok(())
}

/// The configured URL is never used, since it may well be that of production. Returns where the samples' `db` go
/// if there is no other.
fn use_database(
    processor: &mut ProcessorConfig,
    url: Option<&str>,
) -> Result<Option<Arc<Mutex<Replies>>>> {
    let database = &mut processor.grants.database;
    let Some(url) = url else {
        let replies = Replies::new(Vec::new(), false);
        return Ok(database.as_ref().map(|database| {
            *database.stand_in.lock() = Some(Replies::stand_in(&replies));
            replies
        }));
    };
    let options = database
        .as_ref()
        .context("--database needs a processor with a `postgres` table\n  fix: add one")?
        .options;
    let address = Address::parse(url, &|name| std::env::var(name).ok());
    let address = address
        .map_err(|[problem, fix]| anyhow!("--database cannot be used: {problem}\n  fix: {fix}"))?;
    *database = Some(Arc::new(Database::new(Some(address), options, None)));
    Ok(None)
}
