//! Calls the handler with samples, in the production sandbox.

use std::sync::Arc;

use anyhow::{Result, bail};
use penstock_config::ProcessorConfig;
use penstock_core::{CallResult, Origin, Outcome, Record, Topic, TopicId};
use penstock_runtime::Pool;

use super::exchanges::{Exchange, Script};
use crate::samples::Sample;
use crate::samples::data::borrowed;

pub struct Caller<'a> {
    pub pool: Arc<Pool>,
    pub processor: &'a ProcessorConfig,
}

/// Where a call's requests go.
pub enum Http {
    Real,
    /// Each of these must come once.
    Exactly(Vec<Exchange>),
    /// Any of these may come, with any headers and body.
    AnyOf(Vec<Exchange>),
}

pub struct Called {
    /// One for each sample.
    pub outcomes: Vec<Outcome>,
    /// How the requests differed from those that were listed.
    pub http_problems: Vec<String>,
}

impl Caller<'_> {
    /// Several samples are one batch.
    pub async fn call(&self, samples: &[&Sample], http: Http) -> Result<Called> {
        let env = &self.processor.grants.env;
        let script = match http {
            Http::Real => None,
            Http::Exactly(exchanges) => Some(Script::new(exchanges, true, env)),
            Http::AnyOf(exchanges) => Some(Script::new(exchanges, false, env)),
        };
        self.pool.set_http_stand_in(script.as_ref().map(Script::stand_in));
        let Origin { topic, partition, .. } = origin(samples[0]);
        let records = samples.iter().map(|sample| (record(sample), sample.attempt.unwrap_or(1)));
        let mut outcomes = Vec::new();
        for result in self.pool.try_batch(Arc::new(topic), partition, records.collect()).await {
            outcomes.push(match result {
                CallResult::Decided(outcome) => outcome,
                CallResult::Inconclusive(failure) => {
                    Outcome::failed(failure.kind, failure.reason().to_owned())
                }
                _ => bail!("the handler needs more memory than `host.guest_memory`"),
            });
        }
        let http_problems = script.map(|script| script.lock().problems()).unwrap_or_default();
        Ok(Called { outcomes, http_problems })
    }
}

fn record(sample: &Sample) -> Record {
    let (origin, given) = (origin(sample), &sample.record);
    let headers: Vec<_> = borrowed(&given.headers).collect();
    let (key, value) = (given.key.as_deref(), given.value.as_deref());
    let mut record = Record::new(origin.offset, origin.timestamp_ms, key, value, &headers);
    // So that each keeps its own topic and partition in a batch, as a redriven record does.
    record.origin = Some(Arc::new(origin));
    record
}

fn origin(Sample { record, offset, .. }: &Sample) -> Origin {
    Origin {
        topic: Topic { name: record.topic.as_str().into(), id: TopicId::default() },
        partition: record.partition.unwrap_or(0),
        offset: offset.unwrap_or(0),
        timestamp_ms: record.timestamp_ms,
        failed_attempts: 0,
        due_ms: None,
    }
}
