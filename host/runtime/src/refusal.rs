use std::fmt::Display;

use penstock_core::text::printable;
use schemars::JsonSchema;
use serde::Serialize;

/// Why an operator's request was not carried out.
#[derive(Clone, Debug, thiserror::Error, Serialize, JsonSchema)]
#[error("{error}\n  fix: {fix}")]
pub struct Refusal {
    /// The HTTP status that says the same.
    #[serde(skip)]
    pub status: u16,
    pub error: String,
    pub fix: String,
}

impl Refusal {
    pub fn new(status: u16, error: impl Display, fix: impl Display) -> Self {
        let clean = |text: String| printable(text.as_bytes(), 2000);
        Self { status, error: clean(error.to_string()), fix: clean(fix.to_string()) }
    }

    pub fn invalid(error: impl Display, fix: impl Display) -> Self {
        Self::new(400, error, fix)
    }

    pub fn not_found(error: impl Display, fix: impl Display) -> Self {
        Self::new(404, error, fix)
    }

    pub fn conflict(error: impl Display, fix: impl Display) -> Self {
        Self::new(409, error, fix)
    }

    pub fn unavailable(error: impl Display, fix: impl Display) -> Self {
        Self::new(503, error, fix)
    }
}

const CHECK: &str = "see what `penstock check --connect` says";

impl From<penstock_kafka::Error> for Refusal {
    fn from(error: penstock_kafka::Error) -> Self {
        Self::unavailable(format!("Kafka: {error}"), CHECK)
    }
}

impl From<penstock_zookeeper::Error> for Refusal {
    fn from(error: penstock_zookeeper::Error) -> Self {
        Self::unavailable(format!("ZooKeeper: {error}"), CHECK)
    }
}

impl From<crate::config::ConfigError> for Refusal {
    fn from(error: crate::config::ConfigError) -> Self {
        Self::invalid(format!("{}: {}", error.place, error.problem), error.fix)
    }
}
