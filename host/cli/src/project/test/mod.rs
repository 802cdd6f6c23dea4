//! `penstock test`: the samples go through the production sandbox, with no broker.

mod batch;
mod caller;
mod exchanges;
mod expectation;
mod mask;
mod update;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use penstock_core::text::printable;
use penstock_core::{FailureKind, Outcome, Verdict};
use serde_json::value::RawValue;

use self::batch::{Member, is_retry};
use self::caller::{Called, Caller, Http};
use self::expectation::{Expectation, describe};
use self::update::Edit;
use super::{Language, SAMPLES, Sources};
use crate::samples::{self, Sample};
use crate::table;
use crate::trial::{self, Trial};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    trial: Trial,
    /// Sample records in JSON, each with what it expects
    #[arg(short, long, value_name = "FILE", default_value = SAMPLES)]
    records: PathBuf,
    /// Write what the handler does into each sample whose `expect` is missing or not met
    #[arg(short, long)]
    update: bool,
}

/// How a sample fared in a call of its own.
enum Alone {
    Passed(Box<Member>, Option<Edit>),
    Failed(Vec<String>),
}

pub async fn test(options: Options) -> Result<()> {
    let (config, topic) = trial::configure(&options.trial, trial::NO_BROKER)?;
    let processor = &config.processors[0];
    let mut samples = samples::open(Some(&options.records))?;
    let pool = trial::loader(&config)?.load(processor, Default::default())?;
    if let Some(file) = changed_since(&processor.handler) {
        eprintln!("warning: {} is newer than the handler; run `penstock build`", file.display());
    }
    let caller = Caller { pool, processor };
    let (mut count, mut failed, mut members, mut edits) = (0, 0, Vec::new(), Vec::new());
    while let Some(sample) = samples.recv().await {
        count += 1;
        let Ok(mut sample) = sample.inspect_err(|problem| table::print(format!("FAIL  {problem}")))
        else {
            failed += 1;
            continue;
        };
        sample.offset.get_or_insert(count as i64 - 1);
        if sample.record.topic.is_empty() || options.trial.topic.is_some() {
            sample.record.topic.clone_from(&topic);
        }
        let place = sample.place.clone();
        match try_alone(&caller, sample, options.update).await? {
            Alone::Failed(lines) => {
                print_result("", &place, &lines);
                failed += 1;
            }
            Alone::Passed(member, edit) => {
                print_result(if edit.is_some() { "wrote" } else { "ok" }, &place, &[]);
                edits.extend(edit);
                let is_needed = caller.pool.handler().takes_batches || member.speaks_of_a_batch();
                members.extend(is_needed.then_some(*member));
            }
        }
    }
    if !edits.is_empty() {
        update::apply(&options.records, &edits)?;
    }
    failed += batch::check(&caller, &members).await?;
    let updated = if options.update { format!(", {} updated", edits.len()) } else { String::new() };
    table::print(format!("\n{} passed, {failed} failed{updated}", count - failed));
    ensure!(failed == 0, "{failed} sample(s) failed");
    ensure!(
        count > 0,
        "{} has no samples\n  fix: add one, such as {{\"value\": 1, \"expect\": {{\"verdict\": \"ack\"}}}}",
        options.records.display()
    );
    Ok(())
}

async fn try_alone(caller: &Caller<'_>, mut sample: Sample, updates: bool) -> Result<Alone> {
    let env = &caller.processor.grants.env;
    let exchanges = match sample.http.as_ref().map(|json| exchanges::parse(json, env)).transpose() {
        Ok(exchanges) => exchanges,
        Err(problem) => return Ok(Alone::Failed(vec![problem])),
    };
    let http = exchanges.as_ref().map_or(Http::Real, |listed| {
        Http::Exactly(listed.iter().filter(|exchange| !exchange.in_batch).cloned().collect())
    });
    let Called { outcomes, mut http_problems } = caller.call(&[&sample], http).await?;
    let (outcome, mut edit) = (&outcomes[0], None);
    let differences = match sample.expect.as_deref().map(Expectation::parse) {
        Some(Ok(expectation)) => expectation.differences(outcome),
        Some(Err(problem)) => return Ok(Alone::Failed(vec![problem])),
        None => vec![
            "it has no `expect`. If this is right, add it, or run `penstock test --update`:".into(),
            format!("\"expect\": {}", printable(describe(outcome).as_bytes(), 1 << 16)),
        ],
    };
    // Neither a crash nor what follows from a wrong request may take the place of an `expect`.
    let is_worth_keeping = sample.expect.is_none() || !has_crashed(outcome);
    if !http_problems.is_empty() || !(differences.is_empty() || updates && is_worth_keeping) {
        http_problems.extend(differences);
        return Ok(Alone::Failed(http_problems));
    } else if !differences.is_empty() {
        let expect = describe(outcome);
        match Edit::new(&sample, &expect) {
            Ok(made) => edit = Some(made),
            Err(problem) => return Ok(Alone::Failed(vec![problem.to_string()])),
        }
        sample.expect = Some(RawValue::from_string(expect)?);
    }
    Ok(Alone::Passed(Box::new(Member { sample, exchanges, was_retried: is_retry(outcome) }), edit))
}

fn has_crashed(outcome: &Outcome) -> bool {
    match &outcome.verdict {
        Verdict::Ack => false,
        Verdict::Retry { failure, .. } | Verdict::Reject(failure) => {
            !matches!(failure.kind, FailureKind::Retry | FailureKind::Reject)
        }
    }
}

/// `word` is for a result with no problems.
fn print_result(word: &str, what: &str, problems: &[String]) {
    table::print(format!("{:5} {what}", if problems.is_empty() { word } else { "FAIL" }));
    problems.iter().for_each(|line| table::print(format!("      {line}")));
}

fn changed_since(handler: &Path) -> Option<PathBuf> {
    Language::of_project().ok()?;
    let built = handler.metadata().ok()?.modified().ok()?;
    Sources::scan().ok()?.code_newer_than(built).cloned()
}
