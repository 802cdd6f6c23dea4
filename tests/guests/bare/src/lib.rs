//! Echoes each event to the topic `echo`, using nothing but the generated bindings.

#![cfg(target_family = "wasm")]

wit_bindgen::generate!({ path: "../../../wit", world: "handler" });

use exports::penstock::handler::single::{Event, Guest, Outcome};
use penstock::handler::types::{Output, Verdict};

struct Echo;

impl Guest for Echo {
    fn handle(event: Event) -> Outcome {
        let Event { key, value, headers, timestamp_ms, .. } = event;
        let topic = std::env::var("ECHO").unwrap_or_else(|_| "echo".to_owned());
        let output = Output { topic, partition: None, timestamp_ms, key, value, headers };
        Outcome { verdict: Verdict::Ack, outputs: vec![output] }
    }
}

export!(Echo);
