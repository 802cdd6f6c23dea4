//! What is kept for each key, as operators see it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::letters::Data;

/// What becomes of a topic's state when its commits no longer account for it.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum StateChoice {
    /// Go on with whatever the changelog holds.
    Keep,
    /// Go on with no state and no timers.
    Clear,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CellQuery {
    pub key: String,
    /// The key is given in base64, as a typed one has to be.
    #[serde(default)]
    pub base64: bool,
    /// Needed if the processor reads several.
    pub topic: Option<String>,
    /// Only this partition, which is quicker.
    pub partition: Option<i32>,
}

#[derive(Serialize, JsonSchema)]
pub struct CellReport {
    pub topic: String,
    pub partition: i32,
    pub key: Data,
    pub value: Option<Data>,
    /// When a handler last changed it, in RFC 3339.
    pub written: String,
    /// Each name with its time.
    pub timers: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct CellPage {
    pub cells: Vec<CellReport>,
    /// The key at which the next page starts, if there may be one.
    pub next: Option<Data>,
}
