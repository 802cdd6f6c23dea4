//! The probe under `penstock:handler@1.0.0`.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!({ path: "../../../wit", world: "handler" });

use exports::penstock::handler::single::Guest;
use penstock::handler::types::{Event, Header, Outcome, Output, Redelivery, Verdict};
use penstock_sdk as sdk;

struct Probe;

impl Guest for Probe {
    fn handle(event: Event) -> Outcome {
        let mut record = sdk::Record::default().with_attempt(event.attempt);
        (record.topic, record.topic_id) = (event.topic, event.topic_id);
        (record.partition, record.offset) = (event.partition, event.offset);
        (record.key, record.value) = (event.key, event.value);
        let header = |Header { name, value }| sdk::Header { name, value };
        record.headers = event.headers.into_iter().map(header).collect();
        let outcome = script::run(record);
        let verdict = match outcome.verdict {
            sdk::Verdict::Ack => Verdict::Ack,
            sdk::Verdict::Retry { reason, after, throttled } => {
                let after_ms = after.map(|delay| delay.as_millis() as u64);
                Verdict::Retry(Redelivery { reason, after_ms, throttled })
            }
            sdk::Verdict::Reject { reason } => Verdict::Reject(reason),
        };
        let output = |sdk::Output { topic, partition, timestamp_ms, key, value, .. }| Output {
            topic,
            partition,
            timestamp_ms,
            key,
            value,
            headers: Vec::new(),
        };
        Outcome { verdict, outputs: outcome.outputs.into_iter().map(output).collect() }
    }
}

export!(Probe);
