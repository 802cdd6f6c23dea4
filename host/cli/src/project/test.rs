//! `penstock test`: each sample goes through the production sandbox once, with no broker.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;
use penstock_core::text::printable;
use penstock_core::{HeaderRef, Record, Topic, TopicId};
use penstock_runtime::Loader;

use super::expectation::{Expectation, describe};
use super::{Language, SAMPLES, Sources};
use crate::samples::{self, Sample};
use crate::trial::{self, Trial};

/// No client is ever given it.
const NO_BROKER: &str = "localhost:9092";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    trial: Trial,
    /// Sample records in JSON Lines, each with what it expects
    #[arg(short, long, value_name = "FILE", default_value = SAMPLES)]
    records: PathBuf,
}

pub async fn test(options: Options) -> Result<()> {
    let (config, topic) = trial::configure(&options.trial, NO_BROKER)?;
    let processor = &config.processors[0];
    let mut samples = samples::open(Some(&options.records))?;
    let pool =
        Loader::new(&config, trial::cache_dir().as_ref())?.load(processor, Default::default())?;
    if let Some(file) = changed_since(&processor.handler) {
        eprintln!("warning: {} is newer than the handler; run `penstock build`", file.display());
    }
    let topic = Arc::new(Topic { name: topic.into(), id: TopicId::default() });
    let (mut passed, mut failed) = (0, 0);
    while let Some(sample) = samples.recv().await {
        let Ok(Sample { place, record, offset, attempt, expect }) =
            sample.inspect_err(|problem| println!("FAIL  {problem}"))
        else {
            failed += 1;
            continue;
        };
        let headers: Vec<HeaderRef<'_>> = record
            .headers
            .iter()
            .map(|header| (&header.name[..], header.value.as_deref()))
            .collect();
        let offset = offset.unwrap_or(passed + failed);
        let record = Record::new(
            offset,
            record.timestamp_ms,
            record.key.as_deref(),
            record.value.as_deref(),
            &headers,
        );
        let outcome = pool.try_record(topic.clone(), 0, record, attempt.unwrap_or(1)).await;
        let outcome = outcome.context("the handler needs more memory than `host.guest_memory`")?;
        let differences = match expect.map(|json| Expectation::parse(&json)) {
            Some(Ok(expectation)) => expectation.differences(&outcome),
            Some(Err(problem)) => vec![problem],
            None => vec![
                "it has no `expect`. If this is right, add it to the line:".to_owned(),
                format!(
                    "\"expect\": {}",
                    printable(describe(&outcome).to_string().as_bytes(), 1 << 16)
                ),
            ],
        };
        println!("{}  {place}", if differences.is_empty() { "ok  " } else { "FAIL" });
        differences.iter().for_each(|line| println!("      {line}"));
        *if differences.is_empty() { &mut passed } else { &mut failed } += 1;
    }
    println!("\n{passed} passed, {failed} failed");
    ensure!(failed == 0, "{failed} sample(s) failed");
    ensure!(
        passed > 0,
        "{} has no samples\n  fix: add one, such as {{\"value\": 1, \"expect\": {{\"verdict\": \"ack\"}}}}",
        options.records.display()
    );
    Ok(())
}

fn changed_since(handler: &Path) -> Option<PathBuf> {
    Language::of_project().ok()?;
    let built = handler.metadata().ok()?.modified().ok()?;
    Sources::scan().ok()?.code_newer_than(built).cloned()
}
