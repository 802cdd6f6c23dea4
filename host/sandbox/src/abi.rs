//! The types of `wit/handler.wit`, written out so that an event borrows its record: generated
//! bindings would copy every key and value once more. Loading checks them against the component.

use std::borrow::Cow;
use std::time::Duration;

use penstock_core::{Failure, FailureKind, RunRecord, Topic};
use wasmtime::component::{ComponentType, Lift, Lower, TypedFunc};

pub const SINGLE: &str = "penstock:handler/single@1.0.0";
pub const BATCH: &str = "penstock:handler/batch@1.0.0";
pub const TURN_SINGLE: &str = "penstock:turns/single@1.0.0";
pub const TURN_BATCH: &str = "penstock:turns/batch@1.0.0";
pub const TURN_HOST: &str = "penstock:turns/host@1.0.0";
pub const TURN_DATABASE: &str = "penstock:turns/database@1.0.0";

/// The exported function, of whichever world.
#[derive(Clone, Copy)]
pub enum Handle<'a> {
    Single(TypedFunc<(Event<'a>,), (Outcome,)>),
    Batch(TypedFunc<(Vec<Event<'a>>,), (Vec<Outcome>,)>),
    Turn(TypedFunc<(&'a [u8],), ()>),
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct HeaderRef<'a> {
    name: &'a str,
    value: Option<&'a [u8]>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct Event<'a> {
    topic: &'a str,
    #[component(name = "topic-id")]
    topic_id: (u64, u64),
    partition: i32,
    offset: i64,
    #[component(name = "timestamp-ms")]
    timestamp_ms: Option<i64>,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: Vec<HeaderRef<'a>>,
    attempt: u32,
}

/// A record's headers with their names as text, for an [`Event`] to borrow.
pub type NamedHeaders<'a> = Vec<(Cow<'a, str>, Option<&'a [u8]>)>;

pub fn name_headers(call: &RunRecord) -> NamedHeaders<'_> {
    let headers = call.record.headers();
    headers.map(|(name, value)| (String::from_utf8_lossy(name), value)).collect()
}

impl<'a> Event<'a> {
    pub fn new(
        topic: &'a Topic,
        partition: i32,
        call: &'a RunRecord,
        headers: &'a NamedHeaders<'a>,
    ) -> Self {
        let (topic, partition, offset, timestamp_ms) = match call.record.origin.as_deref() {
            Some(origin) => (&origin.topic, origin.partition, origin.offset, origin.timestamp_ms),
            None => (topic, partition, call.record.offset, call.record.timestamp_ms()),
        };
        Self {
            topic: &topic.name,
            topic_id: (topic.id.0, topic.id.1),
            partition,
            offset,
            timestamp_ms,
            key: call.record.key(),
            value: call.record.value(),
            headers: headers
                .iter()
                .map(|(name, value)| HeaderRef { name, value: *value })
                .collect(),
            attempt: call.attempt,
        }
    }
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Header {
    name: String,
    value: Option<Vec<u8>>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Output {
    topic: String,
    partition: Option<i32>,
    #[component(name = "timestamp-ms")]
    timestamp_ms: Option<i64>,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<Header>,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Redelivery {
    reason: String,
    #[component(name = "after-ms")]
    after_ms: Option<u64>,
    throttled: bool,
}

#[derive(ComponentType, Lift)]
#[component(variant)]
pub enum Verdict {
    #[component(name = "ack")]
    Ack,
    #[component(name = "retry")]
    Retry(Redelivery),
    #[component(name = "reject")]
    Reject(String),
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct Outcome {
    verdict: Verdict,
    outputs: Vec<Output>,
}

impl From<Outcome> for penstock_core::Outcome {
    fn from(outcome: Outcome) -> Self {
        let verdict = match outcome.verdict {
            Verdict::Ack => penstock_core::Verdict::Ack,
            Verdict::Retry(retry) => penstock_core::Verdict::Retry {
                failure: Failure::new(FailureKind::Retry, retry.reason),
                after: retry.after_ms.map(Duration::from_millis),
                throttled: retry.throttled,
            },
            Verdict::Reject(reason) => {
                penstock_core::Verdict::Reject(Failure::new(FailureKind::Reject, reason))
            }
        };
        let outputs = outcome.outputs.into_iter().map(Into::into).collect();
        Self { outputs, ..verdict.into() }
    }
}

impl From<Output> for penstock_core::Output {
    fn from(output: Output) -> Self {
        let header =
            |Header { name, value }| penstock_core::Header { name: name.into_bytes(), value };
        Self {
            topic: output.topic,
            partition: output.partition,
            timestamp_ms: output.timestamp_ms,
            key: output.key,
            value: output.value,
            headers: output.headers.into_iter().map(header).collect(),
        }
    }
}
