mod waiting;

use penstock_sdk::{Outcome, Record, handler};

#[handler]
async fn handle(record: Record) -> Outcome {
    match record.header("do") {
        Some(b"task") => waiting::follow(record).await.into(),
        _ => script::follow(record, script::Waits::Awaiting).await,
    }
}
