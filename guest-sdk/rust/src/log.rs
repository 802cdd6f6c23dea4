//! Log lines with a level and fields. The host adds the record's topic, partition and offset.
//!
//! ```
//! use penstock_sdk::log;
//!
//! log::warn("payment is late", &[("order", "o1".into()), ("days", 3.into())]);
//! ```

use std::fmt::Display;

use serde_json::Value;

#[cfg(not(target_family = "wasm"))]
use crate::testing::said::say_log;
#[cfg(target_family = "wasm")]
use crate::turns::messages::say_log;

/// Names and values.
pub type Fields<'a> = &'a [(&'a str, Value)];

pub fn error(message: impl Display, fields: Fields<'_>) {
    say_log(1, &message.to_string(), fields);
}

pub fn warn(message: impl Display, fields: Fields<'_>) {
    say_log(2, &message.to_string(), fields);
}

pub fn info(message: impl Display, fields: Fields<'_>) {
    say_log(3, &message.to_string(), fields);
}

/// The host shows these only under a filter such as `info,handler=debug`.
pub fn debug(message: impl Display, fields: Fields<'_>) {
    say_log(4, &message.to_string(), fields);
}
