//! A handler's own metrics, which the host serves at `/metrics`.

#[cfg(not(target_family = "wasm"))]
use crate::testing::said::say_metric;
#[cfg(target_family = "wasm")]
use crate::turns::messages::say_metric;

/// Names and values.
pub type Labels<'a> = &'a [(&'a str, &'a str)];

/// Served as `handler_NAME_total`. A name has letters, digits and underscores. The host drops and
/// logs what it cannot take, so no metric ever fails a call.
///
/// ```
/// use penstock_sdk::{Counter, testing};
///
/// const ORDERS: Counter = Counter::new("orders");
///
/// ORDERS.add(1, &[("country", "DE")]);
/// assert_eq!(testing::measured("orders", &[("country", "DE")]), [1.0]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Counter(&'static str);

/// Served as `handler_NAME`, with the value that any call has set last.
#[derive(Clone, Copy, Debug)]
pub struct Gauge(&'static str);

/// Served as `handler_NAME`, with buckets for 0.005 to 10 seconds unless it has its own.
#[derive(Clone, Copy, Debug)]
pub struct Histogram(&'static str, &'static [f64]);

impl Counter {
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    pub fn add(self, amount: impl Into<f64>, labels: Labels<'_>) {
        say_metric(0, self.0, amount.into(), &[], labels);
    }
}

impl Gauge {
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    pub fn set(self, value: impl Into<f64>, labels: Labels<'_>) {
        say_metric(1, self.0, value.into(), &[], labels);
    }
}

impl Histogram {
    pub const fn new(name: &'static str) -> Self {
        Self(name, &[])
    }

    /// Up to 32 upper bounds, which rise.
    #[must_use]
    pub const fn buckets(self, bounds: &'static [f64]) -> Self {
        Self(self.0, bounds)
    }

    pub fn observe(self, value: impl Into<f64>, labels: Labels<'_>) {
        say_metric(2, self.0, value.into(), self.1, labels);
    }
}
