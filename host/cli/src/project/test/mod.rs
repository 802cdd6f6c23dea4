//! `penstock test`: the samples go through the production sandbox, with no broker.

mod batch;
mod caller;
mod cells;
mod exchanges;
mod expectation;
mod mask;
pub mod sql;
mod update;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use penstock_core::text::printable;
use penstock_core::{FailureKind, Outcome, Verdict};
use serde_json::value::RawValue;

use self::batch::{Member, is_retry};
use self::caller::{Caller, Http};
use self::cells::{Cells, Handled};
use self::expectation::{Expectation, describe, show};
use self::sql::Replies;
use self::update::Edit;
use super::{Language, SAMPLES, Sources};
use crate::samples::{self, Sample};
use crate::table;
use crate::trial::{self, Trial};

/// In one `advance`. A timer that sets itself again might never end.
const MAX_FIRED: usize = 1000;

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
    /// An `advance` is no member of a batch.
    Passed(Option<Box<Member>>, Option<Edit>),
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
    let (caller, mut cells) = (Caller { pool, processor }, Cells::new(processor));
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
        match try_alone((&caller, &mut cells), sample, options.update).await? {
            Alone::Failed(lines) => {
                print_result("", &place, &lines);
                failed += 1;
            }
            Alone::Passed(member, edit) => {
                print_result(if edit.is_some() { "wrote" } else { "ok" }, &place, &[]);
                edits.extend(edit);
                let takes_batches = caller.pool.handler().takes_batches;
                members.extend(
                    member.map(|it| *it).filter(|it| takes_batches || it.speaks_of_a_batch()),
                );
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

async fn try_alone(
    (caller, cells): (&Caller<'_>, &mut Cells),
    mut sample: Sample,
    updates: bool,
) -> Result<Alone> {
    let env = &caller.processor.grants.env;
    let exchanges = match sample.http.as_ref().map(|json| exchanges::parse(json, env)).transpose() {
        Ok(exchanges) => exchanges,
        Err(problem) => return Ok(Alone::Failed(vec![problem])),
    };
    let http = exchanges.as_ref().map_or(Http::Real, |listed| {
        Http::Exactly(listed.iter().filter(|exchange| !exchange.in_batch).cloned().collect())
    });
    let replies = match sample.db.as_deref().map(sql::parse).transpose() {
        Ok(replies) => replies.unwrap_or_default(),
        Err(problem) => return Ok(Alone::Failed(vec![problem])),
    };
    let requests = caller.expect_requests(http, Replies::new(replies.clone(), true));
    let mut handled = match run(caller, cells, &sample).await? {
        Ok(handled) => handled,
        Err(problem) => return Ok(Alone::Failed(vec![show(problem)])),
    };
    let (mut http_problems, mut edit) = (requests.problems(), None);
    let described = || {
        let each = Vec::from_iter(handled.iter().map(describe)).join(", ");
        if sample.advance.is_some() { format!("[{each}]") } else { each }
    };
    let compare = |json| match sample.advance {
        Some(_) => Expectation::list_differences(json, &handled),
        None => Ok(Expectation::parse(json)?.differences(&handled[0])),
    };
    let differences = match sample.expect.as_deref().map(compare) {
        Some(Ok(differences)) => differences,
        Some(Err(problem)) => return Ok(Alone::Failed(vec![problem])),
        None => vec![
            "it has no `expect`. If this is right, add it, or run `penstock test --update`:".into(),
            format!("\"expect\": {}", printable(described().as_bytes(), 1 << 16)),
        ],
    };
    // Neither a crash nor what follows from a wrong request may take the place of an `expect`.
    let is_worth_keeping =
        sample.expect.is_none() || !handled.iter().any(|one| has_crashed(&one.outcome));
    if !http_problems.is_empty() || !(differences.is_empty() || updates && is_worth_keeping) {
        http_problems.extend(differences);
        return Ok(Alone::Failed(http_problems));
    } else if !differences.is_empty() {
        let expect = described();
        match Edit::new(&sample, &expect) {
            Ok(made) => edit = Some(made),
            Err(problem) => return Ok(Alone::Failed(vec![problem.to_string()])),
        }
        sample.expect = Some(RawValue::from_string(expect)?);
    }
    let member = handled.pop().filter(|_| sample.advance.is_none()).map(
        |Handled { call, outcome, .. }| {
            Box::new(Member { sample, call, exchanges, replies, was_retried: is_retry(&outcome) })
        },
    );
    Ok(Alone::Passed(member, edit))
}

/// Makes a record's call, or those of the timers that an `advance` fires. The inner error is the sample's.
async fn run(
    caller: &Caller<'_>,
    cells: &mut Cells,
    sample: &Sample,
) -> Result<Result<Vec<Handled>, String>> {
    let start = match sample.advance {
        Some(span) => {
            cells.time_after(span).map(|until_ms| (cells.next_timer(until_ms), Some(until_ms)))
        }
        None => cells.begin(sample).map(|call| (Some(call), None)),
    };
    let ((mut next, until_ms), mut handled) = match start {
        Ok(start) => (start, Vec::new()),
        Err(problem) => return Ok(Err(problem)),
    };
    while let Some(call) = next {
        if handled.len() == MAX_FIRED {
            return Ok(Err(format!("more than {MAX_FIRED} timers fire; advance by less")));
        }
        let outcome = caller.call(vec![call.input.clone()]).await?.remove(0);
        handled.push(cells.end(call, outcome));
        next = until_ms.and_then(|until_ms| cells.next_timer(until_ms));
    }
    Ok(Ok(handled))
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
