mod behaviour;

use penstock_sdk::{Outcome, Record, Result, handler};

#[handler]
fn handle(record: Record) -> Result<Outcome> {
    behaviour::follow(record)
}
