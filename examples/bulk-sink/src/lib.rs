//! Writes a batch of JSON documents with one request. The store answers with a status for each.

use penstock_sdk::{OrFail, Outcome, Record, Result, batch_handler, http};
use serde_json::{Value, json};

#[batch_handler]
async fn handle(records: Vec<Record>) -> Result<Vec<Outcome>> {
    // With the same id on every delivery, a repeat overwrites and does not duplicate.
    let document = |record: &Record| {
        Ok(json!({"id": record.idempotency_key(), "body": record.json::<Value>()?}))
    };
    let documents: Vec<Result<Value>> = records.iter().map(document).collect();
    let valid: Vec<&Value> = documents.iter().flatten().collect();
    // An error here applies to the whole batch.
    let mut statuses = if valid.is_empty() { Vec::new() } else { store(&valid).await? }.into_iter();
    let outcome = |document: Result<Value>| match document.map(|_| statuses.next()) {
        Err(error) => error.into(),
        Ok(Some(200..300)) => Outcome::ack(),
        Ok(Some(400)) => Outcome::reject("the store refused the document"),
        Ok(_) => Outcome::retry("the store did not write the document"),
    };
    Ok(documents.into_iter().map(outcome).collect())
}

async fn store(documents: &[&Value]) -> Result<Vec<u16>> {
    let url = format!("{}/bulk", std::env::var("STORE_URL").or_retry()?);
    // A failed request cannot say which record is to blame, so it never rejects.
    let response = http::post(url).json(&documents)?.await?.success().or_retry()?;
    response.json()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_record_gets_its_own_verdict_from_one_request() {
        // SAFETY: no other test of this crate runs beside this one.
        unsafe { std::env::set_var("STORE_URL", "https://store.example.com") };
        http::fake(|request| {
            assert_eq!(serde_json::from_slice::<Vec<Value>>(&request.body).unwrap().len(), 3);
            Ok(http::Response::new(200).with_body("[201, 400, 503]"))
        });
        let records = ["1", "not JSON", "2", "3"].map(|value| Record::default().with_value(value));
        let outcomes = penstock_sdk::block_on(handle(records.into())).unwrap();
        assert!(outcomes[0].is_ack() && outcomes[1].is_reject());
        assert!(outcomes[2].is_reject() && outcomes[3].is_retry());
    }
}
