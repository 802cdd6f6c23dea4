//! Write a Penstock handler: one function from a [`Record`] to ack, retry or reject.
//!
//! ```
//! use penstock_sdk::{OrFail, Outcome, Output, Record, Result, handler};
//!
//! #[handler]
//! fn handle(record: Record) -> Result<Outcome> {
//!     let amount: u64 = record.text()?.parse().or_reject()?;
//!     Ok(Outcome::ack().output(Output::to("doubled").json(&(2 * amount))?))
//! }
//!
//! let outcome = Outcome::from(handle(Record::default().with_value("21")));
//! assert_eq!(outcome.outputs[0].value.as_deref(), Some(&b"42"[..]));
//! assert!(Outcome::from(handle(Record::default().with_value("many"))).is_reject());
//! ```
//!
//! A handler that waits is best `async`: thousands of its calls then share one instance.
//!
//! ```
//! use std::time::Duration;
//!
//! use penstock_sdk::{Record, Result, block_on, handler, http, sleep, timeout};
//!
//! #[handler]
//! async fn handle(record: Record) -> Result<()> {
//!     let request = http::post("https://api.example.com/orders").body(record.bytes()?);
//!     timeout(Duration::from_secs(2), request).await??.success().map(drop)
//! }
//!
//! http::fake(|_| Ok(http::Response::new(204)));
//! assert_eq!(block_on(handle(Record::default().with_value("{}"))), Ok(()));
//! assert!(block_on(timeout(Duration::from_millis(1), sleep(Duration::MAX))).is_err());
//! ```
//!
//! Build it as a `cdylib` for `wasm32-wasip2`. `println!` and `eprintln!` go to the host's log, and
//! `std::env::var` reads the processor's `env`.

pub mod db;
mod error;
#[doc(hidden)]
pub mod export;
pub mod http;
mod json;
pub mod log;
mod metrics;
mod outcome;
mod record;
mod state;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod time;
mod timer;
#[cfg(target_family = "wasm")]
mod turns;
mod verdict;

pub use error::{Error, OrFail, Result};
pub use metrics::{Counter, Gauge, Histogram};
pub use outcome::{IntoOutcomes, Outcome, Output};
pub use penstock_sdk_macros::{batch_handler, handler};
pub use record::{Header, Record};
pub use state::{State, Timers};
#[cfg(not(target_family = "wasm"))]
pub use time::block_on;
pub use time::{sleep, timeout};
pub use timer::Timer;
pub use verdict::Verdict;
