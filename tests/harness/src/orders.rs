//! Input for the orders example.

use penstock_core::Output;

use crate::record;

/// About 250 bytes. Of each thousand, one needs a retry and one is rejected.
pub fn sample(index: usize) -> Output {
    let customer = format!("c{}", index * 7919 % 10_000);
    let (sku, quantity) = match index % 1000 {
        500 => ("slow-kettle", 1),
        999 => ("tea", 0),
        _ => ("tea", 2),
    };
    let order = serde_json::json!({
        "id": format!("o{index}"),
        "customer": customer,
        "express": index.is_multiple_of(4),
        "items": [
            {"sku": sku, "quantity": quantity, "price_cents": 450},
            {"sku": "mug", "quantity": 1, "price_cents": 800},
        ],
        "note": "Leave it with the neighbour at number 12 if nobody answers the door bell.",
    });
    record(customer, order.to_string())
}
