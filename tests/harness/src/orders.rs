//! The orders example, and input for it.

use penstock_core::Output;

use crate::{Checker, HostSetup, Scenario, guest, record};

/// A host that runs the example with the settings of its own file, and the checker for it.
/// The example's topics have fixed names, so only one scenario at a time can do this.
pub fn route(s: &Scenario) -> (HostSetup, Checker<'_>) {
    let routes = ["orders.express", "orders.standard"];
    for topic in routes {
        s.create_named(topic, 4, &[]);
    }
    let host = (s.host_with_dead_letters("a").set("handler", guest("orders").to_str()))
        .set("outputs", routes)
        .set("max_attempts", 3)
        .set("backoff.initial", "100ms")
        .set("backoff.max", "10s")
        .set("commit_interval", ());
    (host, Checker { evidence: routes.map(str::to_owned).into(), ..s.checker() })
}

/// About 250 bytes. Of each thousand, one needs a retry and one is rejected.
pub fn sample(index: usize) -> Output {
    // Each round shifts by one, or the same ten customers would wait out every retry, one by one.
    let customer = format!("c{}", (index + index / 10_000) * 7919 % 10_000);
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
