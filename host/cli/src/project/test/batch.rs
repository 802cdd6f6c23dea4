//! A batch handler gets its samples a second time, together. Faults such as outcomes in the wrong
//! order, or one bad record that rejects its neighbours, show only then.

use std::collections::HashSet;

use anyhow::Result;
use penstock_core::{Ordering, Outcome, Verdict};

use super::caller::{Caller, Http};
use super::cells::{Call, Handled};
use super::exchanges::Exchange;
use super::expectation::{Expectation, describe, show};
use super::sql::{Replies, Reply};
use crate::samples::Sample;

const HTTP_HINT: &str = "if the batch needs other requests or replies than its records alone, \
    list them in one of its samples, each with \"in_batch\": true";

/// A sample that has passed alone.
pub struct Member {
    pub sample: Sample,
    /// With the state that it found then.
    pub call: Call,
    pub exchanges: Option<Vec<Exchange>>,
    pub replies: Vec<Reply>,
    pub was_retried: bool,
}

struct Called {
    /// One for each member.
    handled: Vec<Handled>,
    http_problems: Vec<String>,
}

/// Prints each batch's result, and returns how many samples failed in theirs.
pub async fn check(caller: &Caller<'_>, members: &[Member]) -> Result<usize> {
    let (mut failed, mut batched) = (0, HashSet::new());
    for mut batch in batches(caller, members) {
        let mut called = call(caller, &batch).await?;
        // A handler may retry a whole batch for one record. That is no fault, but tests nothing.
        let is_unsaid = |member: &&Member| member.sample.expect_in_batch.is_none();
        if called.handled.iter().all(|one| is_retry(&one.outcome))
            && batch.iter().all(is_unsaid)
            && batch.iter().any(|member| member.was_retried)
            && batch.iter().any(|member| !member.was_retried)
        {
            batch.retain(|member| !member.was_retried);
            called = call(caller, &batch).await?;
        }
        failed += report(&batch, &called);
        batched.extend(batch.iter().map(|member| &member.sample.place));
    }
    for member in members.iter().filter(|member| member.speaks_of_a_batch()) {
        if !batched.contains(&member.sample.place) {
            let problem =
                "it is in no batch with others, so `in_batch` and `expect_in_batch` check nothing";
            super::print_result("", &member.sample.place, &[problem.to_owned()]);
            failed += 1;
        }
    }
    Ok(failed)
}

pub fn is_retry(outcome: &Outcome) -> bool {
    matches!(outcome.verdict, Verdict::Retry { .. })
}

impl Member {
    pub fn speaks_of_a_batch(&self) -> bool {
        self.sample.expect_in_batch.is_some()
            || self.exchanges.iter().flatten().any(|exchange| exchange.in_batch)
    }

    /// The reply that makes this sample a retry would do the same to the whole batch.
    fn would_fail_the_batch(&self) -> bool {
        let has_own = self.exchanges.iter().flatten().any(|exchange| !exchange.in_batch);
        self.was_retried && has_own && self.sample.expect_in_batch.is_none()
    }
}

/// All in one, unless the host would never make such a batch. A batch of one was tested already.
fn batches<'a>(caller: &Caller<'_>, members: &'a [Member]) -> Vec<Vec<&'a Member>> {
    let writes = caller.processor.grants.database.as_ref().is_some_and(|it| !it.options.read_only);
    let most = match caller.processor.options.ordering {
        // Each record reads what the last has written.
        Ordering::Partition if writes => 1,
        _ => caller.processor.batch.unwrap_or_default().max_records,
    };
    let by_key =
        caller.processor.options.ordering == Ordering::Key || caller.processor.state.is_some();
    let mut batches: Vec<Vec<&Member>> = Vec::new();
    let takes_batches = caller.pool.handler().takes_batches;
    for member in members.iter().filter(|member| takes_batches && !member.would_fail_the_batch()) {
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
    let requests = caller.expect_requests(
        http,
        Replies::new(batch.iter().flat_map(|member| member.replies.clone()).collect(), false),
    );
    let outcomes =
        caller.call(batch.iter().map(|member| member.call.input.clone()).collect()).await?;
    let handled = batch
        .iter()
        .zip(outcomes)
        .map(|(member, outcome)| member.call.clone().ended(outcome, || 0));
    Ok(Called { handled: handled.collect(), http_problems: requests.problems() })
}

fn report(batch: &[&Member], Called { handled, http_problems }: &Called) -> usize {
    let (mut lines, mut failed) = (http_problems.clone(), 0);
    let listed = || batch.iter().flat_map(|member| member.exchanges.iter().flatten());
    // Then the outcomes may follow from a reply that was meant for one record.
    let doubts_http = http_problems.iter().any(|line| line.starts_with("http"))
        || (listed().next().is_some() && listed().all(|exchange| !exchange.in_batch));
    for (Member { sample, .. }, handled) in batch.iter().zip(handled) {
        let expect = sample.expect_in_batch.as_ref().or(sample.expect.as_ref());
        let differences = expect.map_or_else(Vec::new, |json| {
            Expectation::parse(json).map_or_else(|bad| vec![bad], |one| one.differences(handled))
        });
        if !differences.is_empty() {
            failed += 1;
            lines.push(format!("{}:", sample.place));
            lines.extend(differences.iter().map(|line| format!("  {line}")));
            let hint = format!("\"expect_in_batch\": {}", describe(handled));
            if !doubts_http {
                lines.push(format!("  if this is right in a batch, add {}", show(hint)));
            }
        }
    }
    if !lines.is_empty() && doubts_http {
        lines.push(HTTP_HINT.to_owned());
    }
    super::print_result("ok", &format!("{} samples in one batch", batch.len()), &lines);
    failed.max(usize::from(!lines.is_empty()))
}
