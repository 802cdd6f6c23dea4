use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::db::Db;
use crate::state::{Access, Cell};
use crate::{Error, Result, State, Timers, json};

/// A name may repeat, and order is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    pub value: Option<Vec<u8>>,
}

/// One delivery of one Kafka record. An absent key or value differs from an empty one.
///
/// In tests, start from `Record::default()` and use the `with_` methods or set the fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    pub topic: String,
    /// Changes when a topic is recreated. Zero where the broker has no topic ids.
    pub topic_id: (u64, u64),
    pub partition: i32,
    pub offset: i64,
    /// Milliseconds since the Unix epoch.
    pub timestamp_ms: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
    /// One more than the failed attempts so far.
    pub attempt: u32,
    /// What the host keeps for its key, if the processor has `state`.
    pub state: State,
    pub timers: Timers,
    /// For queries and statements, if the processor has `postgres`.
    pub db: Db,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            topic: "test".to_owned(),
            topic_id: (0, 0),
            partition: 0,
            offset: 0,
            timestamp_ms: None,
            key: None,
            value: None,
            headers: Vec::new(),
            attempt: 1,
            state: State::default(),
            timers: Timers::default(),
            db: Db::default(),
        }
    }
}

impl Record {
    /// The value's bytes. Rejects a record with no value.
    pub fn bytes(&self) -> Result<&[u8]> {
        self.value.as_deref().ok_or_else(|| Error::reject("the record has no value"))
    }

    /// The value as text. Rejects one that is absent or not UTF-8.
    pub fn text(&self) -> Result<&str> {
        utf8("value", self.bytes()?)
    }

    /// The value parsed as JSON. Rejects one that is absent or does not fit `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        parse_json("value", self.bytes()?)
    }

    /// The key as text. Rejects one that is absent or not UTF-8.
    pub fn key_text(&self) -> Result<&str> {
        utf8("key", self.key_bytes()?)
    }

    /// The key parsed as JSON, as a typed key is. Rejects one that is absent or does not fit `T`.
    pub fn key_json<T: DeserializeOwned>(&self) -> Result<T> {
        parse_json("key", self.key_bytes()?)
    }

    fn key_bytes(&self) -> Result<&[u8]> {
        self.key.as_deref().ok_or_else(|| Error::reject("the record has no key"))
    }

    /// The value of the last header with this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|header| header.name == name)?.value.as_deref()
    }

    /// The same on every delivery of this record, and on no other record's. Send it with a request,
    /// so that the receiver can recognise a repeat.
    pub fn idempotency_key(&self) -> String {
        let (high, low) = self.topic_id;
        format!("{high:016x}{low:016x}-{}-{}", self.partition, self.offset)
    }

    /// It also gets an empty `state` and `timers`, which a test can fill before the call.
    #[must_use]
    pub fn with_key(self, key: impl Into<Vec<u8>>) -> Self {
        let cell = Cell { base_ms: self.timestamp_ms.unwrap_or(0), ..Cell::default() };
        Self { key: Some(key.into()), ..self }.with_access(Access::to(cell))
    }

    pub(crate) fn with_access(self, access: Access) -> Self {
        Self { state: State(access.clone()), timers: Timers(access), ..self }
    }

    #[must_use]
    pub fn with_value(self, value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..self }
    }

    /// # Panics
    /// If `value` has no JSON form.
    #[must_use]
    pub fn with_json(self, value: &impl Serialize) -> Self {
        self.with_value(serde_json::to_vec(value).expect("the value has a JSON form"))
    }

    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push(Header { name: name.into(), value: Some(value.into()) });
        self
    }

    #[must_use]
    pub fn with_attempt(self, attempt: u32) -> Self {
        Self { attempt, ..self }
    }
}

pub(crate) fn parse_json<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    json::parse(bytes).map_err(|error| {
        Error::reject(format_args!("the {what} is not the expected JSON: {error}"))
    })
}

pub(crate) fn utf8<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a str> {
    std::str::from_utf8(bytes)
        .map_err(|error| Error::reject(format_args!("the {what} is not UTF-8: {error}")))
}
