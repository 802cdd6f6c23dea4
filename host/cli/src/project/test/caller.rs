//! Calls the handler with samples, in the production sandbox.

use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use penstock_config::ProcessorConfig;
use penstock_core::{CallResult, Origin, Outcome, Record, RunRecord, Topic, TopicId};
use penstock_runtime::Pool;

use super::exchanges::{Exchange, Script};
use super::sql::Replies;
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

/// Answers the requests and queries of the calls that are made while it lasts.
pub struct Requests(Option<Arc<Mutex<Script>>>, Arc<Mutex<Replies>>);

impl Requests {
    /// How they differed from those that were listed.
    pub fn problems(self) -> Vec<String> {
        [
            self.0.map(|script| script.lock().problems()).unwrap_or_default(),
            self.1.lock().problems(),
        ]
        .concat()
    }
}

impl Caller<'_> {
    pub fn expect_requests(&self, http: Http, replies: Arc<Mutex<Replies>>) -> Requests {
        let env = &self.processor.grants.env;
        let script = match http {
            Http::Real => None,
            Http::Exactly(exchanges) => Some(Script::new(exchanges, true, env)),
            Http::AnyOf(exchanges) => Some(Script::new(exchanges, false, env)),
        };
        self.pool.set_http_stand_in(script.as_ref().map(Script::stand_in));
        if let Some(database) = &self.processor.grants.database {
            *database.stand_in.lock() = Some(Replies::stand_in(&replies));
        }
        Requests(script, replies)
    }

    /// Several records are one batch.
    pub async fn call(&self, records: Vec<RunRecord>) -> Result<Vec<Outcome>> {
        let first = records[0].record.origin.clone().expect("each sample has its origin");
        let results = self.pool.try_batch(Arc::new(first.topic.clone()), first.partition, records);
        let outcome = |result| match result {
            CallResult::Decided(outcome) => Ok(outcome),
            CallResult::Inconclusive(failure) => {
                Ok(Outcome::failed(failure.kind, failure.reason().to_owned()))
            }
            _ => bail!("the handler needs more memory than `host.guest_memory`"),
        };
        results.await.into_iter().map(outcome).collect()
    }
}

pub fn call_of(Sample { record: given, offset, attempt, .. }: &Sample) -> RunRecord {
    let headers: Vec<_> = borrowed(&given.headers).collect();
    let (key, value) = (given.key.as_deref(), given.value.as_deref());
    let record = Record::new(offset.unwrap_or(0), given.timestamp_ms, key, value, &headers);
    let mut call = RunRecord::first(record_at(record, &given.topic, given.partition.unwrap_or(0)));
    call.attempt = attempt.unwrap_or(1);
    call
}

/// With an origin, each record keeps its own topic and partition in a batch, as a redriven one does.
pub fn record_at(mut record: Record, topic: &str, partition: i32) -> Record {
    record.origin = Some(Arc::new(Origin {
        topic: Topic { name: topic.into(), id: TopicId::default() },
        partition,
        offset: record.offset,
        timestamp_ms: record.timestamp_ms(),
        failed_attempts: 0,
        due_ms: None,
    }));
    record
}
