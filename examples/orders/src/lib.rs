//! Validates orders and routes them to the express or the standard queue.

use penstock_sdk::{Error, OrFail, Outcome, Output, Record, Result, handler};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Order {
    id: String,
    customer: String,
    #[serde(default)]
    express: bool,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    sku: String,
    quantity: u32,
    price_cents: u64,
}

#[derive(Serialize)]
struct Shipment<'a> {
    order: &'a str,
    total_cents: u64,
}

#[handler]
fn handle(record: Record) -> Result<Outcome> {
    // A record that is not an order never will be, so these two reject it.
    let order: Order = record.json()?;
    let total_cents = total_cents(&order).or_reject()?;
    // The warehouse may recover, so this one retries. The customer's later orders wait for it.
    reserve_stock(&order, record.attempt)?;

    let topic = if order.express { "orders.express" } else { "orders.standard" };
    let shipment = Output::to(topic)
        .key(order.customer.as_str())
        // Delivery is at least once, and this lets a reader recognise a repeat.
        .header("source", format!("{}/{}/{}", record.topic, record.partition, record.offset))
        .json(&Shipment { order: &order.id, total_cents })?;
    Ok(Outcome::ack().output(shipment))
}

fn total_cents(order: &Order) -> Result<u64, String> {
    if order.items.is_empty() {
        return Err(format!("order {} has no items", order.id));
    }
    order.items.iter().try_fold(0, |total: u64, item| {
        if item.quantity == 0 {
            return Err(format!("order {} asks for none of {}", order.id, item.sku));
        }
        let cost = item.price_cents.checked_mul(item.quantity.into());
        cost.and_then(|cost| total.checked_add(cost))
            .ok_or_else(|| format!("order {} costs too much", order.id))
    })
}

/// Stands in for a warehouse service: `slow-` items take two attempts, and `gone-` items never come.
fn reserve_stock(order: &Order, attempt: u32) -> Result<()> {
    let unavailable = |item: &&Item| {
        item.sku.starts_with("gone-") || (item.sku.starts_with("slow-") && attempt < 2)
    };
    match order.items.iter().find(unavailable) {
        Some(item) => Err(Error::retry(format!("the warehouse could not reserve {}", item.sku))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(sku: &str, quantity: u32) -> Record {
        Record::default().with_value(format!(
            r#"{{"id": "o1", "customer": "c1", "express": true,
                "items": [{{"sku": "{sku}", "quantity": {quantity}, "price_cents": 250}}]}}"#
        ))
    }

    #[test]
    fn routes_a_valid_order() {
        let outcome = handle(order("tea", 2)).unwrap();
        assert!(outcome.is_ack());
        assert_eq!(outcome.outputs[0].topic, "orders.express");
        assert_eq!(
            outcome.outputs[0].value.as_deref().unwrap(),
            br#"{"order":"o1","total_cents":500}"#
        );
    }

    #[test]
    fn retries_until_the_stock_is_reserved() {
        assert!(Outcome::from(handle(order("slow-tea", 1))).is_retry());
        assert!(Outcome::from(handle(order("slow-tea", 1).with_attempt(2))).is_ack());
    }

    #[test]
    fn rejects_what_can_never_ship() {
        assert_eq!(handle(order("tea", 0)), Err(Error::reject("order o1 asks for none of tea")));
        assert!(Outcome::from(handle(Record::default().with_value("<order/>"))).is_reject());
    }
}
