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
//! Build it as a `cdylib` for `wasm32-wasip2`. `println!` and `eprintln!` go to the host's log, and
//! `std::env::var` reads the processor's `env`.

mod error;
#[doc(hidden)]
pub mod export;
pub mod http;
mod json;
mod outcome;
mod record;
mod verdict;

pub use error::{Error, OrFail, Result};
pub use outcome::{IntoOutcomes, Outcome, Output};
pub use penstock_sdk_macros::{batch_handler, handler};
pub use record::{Header, Record};
pub use verdict::Verdict;
