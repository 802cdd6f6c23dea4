//! Whatever a guest says is read without a panic, and gives no more bytes than it had.

#![no_main]

use penstock_core::turn::{Message, Messages};

libfuzzer_sys::fuzz_target!(|said: &[u8]| {
    let size = |message| match message {
        Message::Outcomes(_, outcomes) => {
            let outputs = outcomes.iter().flat_map(|outcome| &outcome.outputs);
            outputs.map(|output| output.topic.len() + output.value.iter().flatten().count()).sum()
        }
        Message::Http(request) => request.url.len() + request.body.len(),
        Message::Query(query) => query.statement.sql.len() + query.statement.params.len(),
        Message::Metric(metric) => metric.name.len() + 8 * metric.bounds.len(),
        Message::Log(line) => line.message.len() + line.fields.len(),
        Message::Abort(_) | Message::NeverBlocks(_) => 0,
    };
    assert!(Messages::new(said).flatten().map(size).sum::<usize>() <= said.len());
});
