//! Follows a script, and reports every call to the topic that `AUDIT` names.
//!
//! A script is steps such as `sleep=5;retry=2`. It comes from the variable `SCRIPT`, and then from
//! a value of the form `!script|padding`.

mod steps;

use std::hash::{Hash, Hasher};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::SystemTime;

use penstock_sdk::{Outcome, Output, Record};
use serde::{Deserialize, Serialize};

pub use self::steps::Waits;

/// One call that returned.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Audit {
    pub host: String,
    pub topic: String,
    pub topic_id: (u64, u64),
    pub partition: i32,
    pub offset: i64,
    pub attempt: u32,
    pub acked: bool,
    pub started_us: u64,
    pub ended_us: u64,
    pub fingerprint: u64,
}

/// For a plain handler.
pub fn run(record: Record) -> Outcome {
    match pin!(follow(record, Waits::Blocking)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => unreachable!("a step that blocks awaits nothing"),
    }
}

pub async fn follow(record: Record, waits: Waits) -> Outcome {
    let started_us = now_us();
    let own = record
        .value
        .as_deref()
        .and_then(|value| value.strip_prefix(b"!")?.split(|&c| c == b'|').next());
    let script =
        format!("{};{}", variable("SCRIPT"), String::from_utf8_lossy(own.unwrap_or_default()));
    let outcome = steps::follow(&script, &record, waits).await;
    if variable("AUDIT").is_empty() {
        return outcome;
    }
    let headers =
        record.headers.iter().map(|header| (header.name.as_str(), header.value.as_deref()));
    let audit = Audit {
        host: variable("HOST"),
        topic: record.topic.clone(),
        topic_id: record.topic_id,
        partition: record.partition,
        offset: record.offset,
        attempt: record.attempt,
        acked: outcome.is_ack(),
        started_us,
        ended_us: now_us(),
        fingerprint: fingerprint(record.key.as_deref(), record.value.as_deref(), headers),
    };
    outcome.output(Output::to(variable("AUDIT")).partition(0).json(&audit).expect("plain data"))
}

/// A digest of a record's content that comes out the same in a guest and natively.
pub fn fingerprint<'a>(
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: impl Iterator<Item = (&'a str, Option<&'a [u8]>)>,
) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    for field in [key, value]
        .into_iter()
        .chain(headers.flat_map(|(name, value)| [Some(name.as_bytes()), value]))
    {
        field.map_or(-1, |bytes| bytes.len() as i64).hash(&mut hasher);
        hasher.write(field.unwrap_or_default());
    }
    hasher.finish()
}

pub fn now_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("after 1970").as_micros() as u64
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}
