//! Listing, replaying and redriving dead letters.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which letters to take: those at these offsets of the dead-letter topic that pass every filter.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// `from` and `to` need this, unless the topic has one partition.
    pub partition: Option<i32>,
    pub from: Option<i64>,
    /// The last offset to take.
    pub to: Option<i64>,
    /// The most letters to take.
    pub limit: Option<usize>,
    /// Dead-lettered at or after this: a time in RFC 3339, or a duration ago such as `2h`.
    pub since: Option<String>,
    /// Dead-lettered before this.
    pub until: Option<String>,
    /// The whole key, as text. A typed one is given as its JSON.
    pub key: Option<String>,
    /// The whole key as it is stored, in base64.
    pub key_base64: Option<String>,
    /// The kind of failure, such as `reject` or `timeout`.
    pub kind: Option<String>,
    /// Text that the reason contains, in either case.
    pub reason: Option<String>,
    /// A pattern of reasons, exactly as the counts give it.
    pub pattern: Option<String>,
    /// Only those that have been redriven, or only those that have not.
    pub redriven: Option<bool>,
    /// For a list: take the newest, and put them first.
    pub newest: Option<bool>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Place {
    #[serde(default)]
    pub partition: i32,
    pub offset: i64,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct Counts {
    pub letters: usize,
    /// The most frequent first, and at most 1,000.
    pub reasons: Vec<ReasonCount>,
    /// Letters with still other reasons.
    pub other: usize,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ReasonCount {
    pub kind: String,
    /// The start of the reason, with `#` for each word that has a digit, such as an id.
    pub pattern: String,
    pub letters: usize,
    /// Unknown if the redrive notes cannot be read.
    pub redriven: Option<usize>,
    /// When the first and the last were dead-lettered, in RFC 3339.
    pub first: Option<String>,
    pub last: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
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
    /// Unknown if the redrive notes cannot be read.
    pub redriven: Option<bool>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Letter {
    #[serde(flatten)]
    pub summary: Summary,
    pub key: Option<Data>,
    pub value: Option<Data>,
    pub headers: Vec<(String, Option<Data>)>,
    /// A typed record is shown as JSON. If that fails this says why, and it is shown as it is stored.
    pub undecoded: Option<String>,
    /// The record's own timestamp, in milliseconds since 1970.
    pub source_timestamp_ms: Option<i64>,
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

#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Redrive {
    pub window: Window,
    /// Send to the source topic, where every other group reads it again under a new offset.
    pub to_source: bool,
    /// Also send the letters that were redriven before.
    pub again: bool,
    pub dry_run: bool,
    /// Go on from the `next` of the last answer.
    pub start: Option<Place>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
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
    /// Where it stopped, if some of the window remains.
    pub next: Option<Place>,
    /// The window's `since` as a time, for the requests that go on from this one.
    pub since: Option<String>,
    /// Its `until` as a time, but no later than now, so that those requests take no newer letter.
    pub until: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Refused {
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
}
