use penstock_sdk::{Error, Outcome, Output, Record, Result, handler};

#[derive(serde::Deserialize)]
struct Order {
    amount: i64,
    #[serde(default)]
    pending: bool,
}

#[handler]
fn handle(record: Record) -> Result<Outcome> {
    let order: Order = record.json()?; // Rejects a value that is not an order.
    if order.amount <= 0 {
        return Err(Error::reject("the amount must be positive"));
    }
    if order.pending && record.attempt < 3 {
        return Err(Error::retry("the payment is pending"));
    }
    let accepted = Output::to("orders.accepted").key(record.key_text()?).value(record.bytes()?);
    Ok(Outcome::ack().output(accepted))
}

#[test]
fn accepts_only_a_positive_amount() {
    let order = |json| Record::default().with_key("o1").with_value(json);
    assert_eq!(handle(order(r#"{"amount": 25}"#)).unwrap().outputs[0].topic, "orders.accepted");
    assert!(Outcome::from(handle(order(r#"{"amount": 0}"#))).is_reject());
}
