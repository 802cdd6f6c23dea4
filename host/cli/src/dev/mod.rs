//! `penstock dev`: the real host on an embedded broker, with every verdict shown.

mod feed;
mod printer;
mod samples;
mod setup;

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;
use penstock_kafka::EmbeddedBroker;
use penstock_runtime::{DataDir, Prepared};

use self::feed::Feed;
use self::printer::Printer;
use crate::signals::StopSignals;

#[derive(Args)]
pub struct Options {
    /// The compiled handler [default: the one in the configuration]
    handler: Option<PathBuf>,
    /// Sample records in JSON Lines [default: standard input]
    #[arg(short, long, value_name = "FILE")]
    records: Option<PathBuf>,
    /// Take the processor's settings from this file [default: penstock.toml, without HANDLER]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Which processor, if the configuration has several
    #[arg(short, long, value_name = "NAME")]
    processor: Option<String>,
    /// The topic that the records appear to come from
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Add to the handler's environment
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = setup::variable)]
    env: Vec<(String, String)>,
    /// Print only the summary
    #[arg(short, long)]
    quiet: bool,
}

pub async fn dev(options: Options) -> Result<()> {
    // It lasts as long as the process, or the clients would report its going.
    let broker = ManuallyDrop::new(EmbeddedBroker::start()?);
    let (config, topic) = setup::configure(&options, &broker)?;
    let samples = samples::open(options.records.as_deref())?;
    let processor = config.processors[0].clone();
    let data_dir = setup::cache_dir().and_then(|dir| DataDir::open(&dir).ok());
    let printer = Arc::new(Printer::new(&processor, options.quiet));
    let host = Prepared::new(config, data_dir)?.start(Some(printer.clone()))?;

    let mut signals = StopSignals::listen()?;
    let mut feed = Feed::new(&processor.connection, topic, &host.processors[0]);
    let fed = tokio::select! {
        biased;
        () = printer.looped.notified() => {
            bail!("the handler produced to the topic that it is fed from\n  fix: feed it under another name, with --topic");
        }
        fed = feed.run(samples) => fed,
        () = signals.next() => Ok(()),
    };
    let totals = feed.status().await?.totals;
    printer.summary(feed.sent, &totals);
    fed?;
    let unfinished = feed.sent.saturating_sub(totals.finished);
    ensure!(unfinished == 0, "stopped with {unfinished} record(s) unfinished");
    ensure!(feed.refused == 0, "{} line(s) were not records", feed.refused);
    Ok(())
}
