//! Pauses, who did what, and what a handler has logged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fleet::Reached;

/// The header in which a request names its operator, percent-encoded. Nothing verifies it.
pub const OPERATOR_HEADER: &str = "penstock-operator";

/// This is also a stored format, laid out in `docs/formats.md`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize, JsonSchema)]
pub struct Pause {
    pub by: String,
    /// In RFC 3339.
    pub at: String,
    pub reason: Option<String>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PauseRequest {
    /// Up to 500 bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Paused {
    pub paused: bool,
    /// A second pause leaves the first one's record, unless it gives a reason.
    #[serde(default)]
    pub pause: Option<Pause>,
    /// Empty with no fleet.
    #[serde(default)]
    pub hosts: Vec<Reached>,
}

/// Something that an operator or a host did to a processor. This is also a stored format.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize, JsonSchema)]
pub struct Action {
    /// In RFC 3339.
    pub at: String,
    /// The name that the request gave, or else its address.
    pub by: String,
    /// The address that the request came from. None if a host acted by itself.
    pub from: Option<String>,
    /// The rest of a sentence that begins with `by`.
    pub what: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct LogEntry {
    pub host: String,
    /// In RFC 3339.
    pub at: String,
    /// `error`, `warn`, `info` or `debug`.
    pub level: String,
    /// The record whose call wrote it, as `topic/partition@offset`.
    pub record: Option<String>,
    /// Escaped and cut short, with its fields.
    pub message: String,
}

/// It stands for the caller's token, once and for a minute.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    pub ticket: String,
}
