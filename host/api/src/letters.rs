//! Listing, replaying and redriving dead letters.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Offsets in the dead-letter topic.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// `from` and `to` need this, unless the topic has one partition.
    pub partition: Option<i32>,
    pub from: Option<i64>,
    /// The last offset to take.
    pub to: Option<i64>,
    /// The most letters to take.
    pub limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Place {
    #[serde(default)]
    pub partition: i32,
    pub offset: i64,
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    pub partition: i32,
    pub offset: i64,
    /// When it was dead-lettered, in RFC 3339.
    pub at: Option<String>,
    pub source_topic: String,
    pub source_partition: i32,
    pub source_offset: i64,
    /// Escaped and cut short.
    pub key_preview: Option<String>,
    pub failed_attempts: u32,
    pub failure: String,
    pub message: String,
    pub handler: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Letter {
    #[serde(flatten)]
    pub summary: Summary,
    pub key: Option<Data>,
    pub value: Option<Data>,
    pub headers: Vec<(String, Option<Data>)>,
    /// A typed record is shown as JSON. If that fails this says why, and it is shown as it is stored.
    pub undecoded: Option<String>,
}

/// Text if it is UTF-8.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Data {
    Text(String),
    Base64(String),
}

impl From<&[u8]> for Data {
    fn from(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(
            |_| Self::Base64(BASE64_STANDARD.encode(bytes)),
            |text| Self::Text(text.to_owned()),
        )
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayRequest {
    #[serde(default)]
    pub partition: i32,
    pub offset: i64,
    /// Of a version that is staged or in the history. The running one by default.
    pub digest: Option<String>,
    #[serde(default)]
    pub allow_http: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Replay {
    /// `ack`, `retry` or `reject`.
    pub verdict: String,
    pub failure: Option<String>,
    pub reason: Option<String>,
    pub outputs: Vec<ReplayOutput>,
    /// They are not run.
    #[serde(default)]
    pub statements: Vec<ReplayStatement>,
    /// The call, and then its HTTP requests and queries.
    pub trace: Vec<ReplaySpan>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ReplayOutput {
    pub topic: String,
    pub key: Option<Data>,
    pub value: Option<Data>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ReplayStatement {
    pub sql: String,
    /// A JSON list.
    pub params: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ReplaySpan {
    pub name: String,
    pub seconds: f64,
    pub attributes: Vec<(String, String)>,
    pub error: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Redrive {
    pub window: Window,
    /// Send to the source topic, where every other group reads it again under a new offset.
    pub to_source: bool,
    /// Also send the letters that were redriven before.
    pub again: bool,
    pub dry_run: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Progress {
    pub redriven: usize,
    /// Offsets that an earlier redrive covered.
    pub done_before: i64,
    /// Records that are no dead letters of this group.
    pub foreign: usize,
    /// Offsets of the window that are still to be read.
    pub remaining: i64,
    /// Letters that the broker would not take. A later redrive tries them again.
    pub refused: Vec<Refused>,
}

#[derive(Serialize, JsonSchema)]
pub struct Refused {
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
}
