use penstock_sdk::{Outcome, Record, handler};

#[handler]
fn handle(record: Record) -> Outcome {
    script::run(record)
}
