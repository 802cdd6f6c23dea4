//! A batch handler gets its samples a second time, together. Faults such as outcomes in the wrong
//! order, or one bad record that rejects its neighbours, show only then.

use anyhow::Result;
use penstock_core::{Ordering, Outcome, Verdict};

use super::caller::{Called, Caller, Http};
use super::exchanges::Exchange;
use super::expectation::{Expectation, describe, show};
use crate::samples::Sample;

const HTTP_HINT: &str =
    "list the requests of the whole batch in any of its samples, each with \"in_batch\": true";

/// A sample that has passed alone.
pub struct Member {
    pub sample: Sample,
    pub exchanges: Option<Vec<Exchange>>,
    pub was_retried: bool,
}

/// Prints each batch's result, and returns how many samples failed in theirs.
pub async fn check(caller: &Caller<'_>, mut members: Vec<Member>) -> Result<usize> {
    // The reply that fails such a sample would fail the whole batch.
    members.retain(|member| {
        let fails_by_reply = member.was_retried && member.own_exchanges().next().is_some();
        !fails_by_reply || member.sample.expect_in_batch.is_some()
    });
    let mut failed = 0;
    for mut batch in batches(caller, &members) {
        let mut called = call(caller, &batch).await?;
        // A handler may retry a whole batch for one record. That is no fault, but tests nothing.
        let is_unsaid = |member: &&Member| member.sample.expect_in_batch.is_none();
        if called.outcomes.iter().all(is_retry)
            && batch.iter().all(is_unsaid)
            && batch.iter().any(|member| member.was_retried)
            && batch.iter().any(|member| !member.was_retried)
        {
            batch.retain(|member| !member.was_retried);
            called = call(caller, &batch).await?;
        }
        failed += report(&batch, &called);
    }
    Ok(failed)
}

pub fn is_retry(outcome: &Outcome) -> bool {
    matches!(outcome.verdict, Verdict::Retry { .. })
}

impl Member {
    fn own_exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().flatten().filter(|exchange| !exchange.in_batch)
    }
}

/// All in one, unless the host would never make such a batch. A batch of one was tested already.
fn batches<'a>(caller: &Caller<'_>, members: &'a [Member]) -> Vec<Vec<&'a Member>> {
    let most = caller.processor.batch.unwrap_or_default().max_records;
    let by_key = caller.processor.options.ordering == Ordering::Key;
    let mut batches: Vec<Vec<&Member>> = Vec::new();
    for member in members {
        let key = member.sample.record.key.as_ref().filter(|_| by_key);
        let clashes = |other: &&Member| key.is_some() && other.sample.record.key.as_ref() == key;
        match batches.iter_mut().find(|batch| batch.len() < most && !batch.iter().any(clashes)) {
            Some(batch) => batch.push(member),
            None => batches.push(vec![member]),
        }
    }
    batches.retain(|batch| batch.len() > 1);
    batches
}

async fn call(caller: &Caller<'_>, batch: &[&Member]) -> Result<Called> {
    let listed = batch.iter().flat_map(|member| member.exchanges.iter().flatten()).cloned();
    let (joint, own): (Vec<_>, Vec<_>) = listed.partition(|exchange| exchange.in_batch);
    let http = if batch.iter().all(|member| member.exchanges.is_none()) {
        Http::Real
    } else if joint.is_empty() {
        Http::AnyOf(own)
    } else {
        Http::Exactly(joint)
    };
    caller.call(&Vec::from_iter(batch.iter().map(|member| &member.sample)), http).await
}

fn report(batch: &[&Member], Called { outcomes, http_problems }: &Called) -> usize {
    let (mut lines, mut failed) = (http_problems.clone(), 0);
    for (Member { sample, .. }, outcome) in batch.iter().zip(outcomes) {
        let expect = sample.expect_in_batch.as_ref().or(sample.expect.as_ref());
        let differences = expect.map_or_else(Vec::new, |json| {
            Expectation::parse(json).map_or_else(|bad| vec![bad], |one| one.differences(outcome))
        });
        if !differences.is_empty() {
            failed += 1;
            lines.push(format!("{}:", sample.place));
            lines.extend(differences.iter().map(|line| format!("  {line}")));
            let hint = format!("\"expect_in_batch\": {}", describe(outcome));
            lines.push(format!("  if this is right in a batch, add {}", show(hint)));
        }
    }
    if !lines.is_empty() && batch.iter().any(|member| member.exchanges.is_some()) {
        lines.push(format!("if a batch makes other requests than its records alone, {HTTP_HINT}"));
    }
    super::print_result("ok", &format!("{} samples in one batch", batch.len()), &lines);
    failed.max(usize::from(!lines.is_empty()))
}
