//! Logs each batch's offsets. A record whose value is `drop` gets no outcome.

use penstock_sdk::{Outcome, Record, batch_handler};

#[batch_handler]
fn handle(mut records: Vec<Record>) -> Vec<Outcome> {
    println!("batch {:?}", records.iter().map(|record| record.offset).collect::<Vec<_>>());
    records.retain(|record| record.text() != Ok("drop"));
    records.into_iter().map(script::run).collect()
}
