//! Logs each batch's offsets. A record whose value is `drop` gets no outcome, and `reverse`
//! puts the outcomes in the wrong order.

use penstock_sdk::{Outcome, Record, batch_handler};

#[batch_handler]
fn handle(mut records: Vec<Record>) -> Vec<Outcome> {
    println!("batch {:?}", records.iter().map(|record| record.offset).collect::<Vec<_>>());
    records.retain(|record| record.text() != Ok("drop"));
    if records.iter().any(|record| record.text() == Ok("reverse")) {
        records.reverse();
    }
    records.into_iter().map(script::run).collect()
}
