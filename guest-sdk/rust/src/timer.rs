use serde::de::DeserializeOwned;

use crate::db::Db;
use crate::record::{parse_json, utf8};
use crate::{Record, Result, State, Timers};

/// One call for a timer that is due. It is no longer among its key's `timers`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer {
    pub name: String,
    /// The time that it was set to, in milliseconds since the Unix epoch.
    pub at_ms: i64,
    pub key: Vec<u8>,
    pub topic: String,
    pub topic_id: (u64, u64),
    pub partition: i32,
    /// One more than the failed attempts so far.
    pub attempt: u32,
    pub state: State,
    pub timers: Timers,
    pub db: Db,
    number: u64,
}

impl Timer {
    /// The host sends a timer's call as a record, with the timer's time as its timestamp.
    pub(crate) fn of(record: Record, name: String, number: u64) -> Self {
        let Record {
            topic,
            topic_id,
            partition,
            timestamp_ms,
            key,
            attempt,
            state,
            timers,
            db,
            ..
        } = record;
        let (at_ms, key) = (timestamp_ms.unwrap_or(0), key.unwrap_or_default());
        Self { name, at_ms, key, topic, topic_id, partition, attempt, state, timers, db, number }
    }

    /// The key as text. Rejects one that is not UTF-8.
    pub fn key_text(&self) -> Result<&str> {
        utf8("key", &self.key)
    }

    /// The key parsed as JSON. Rejects one that does not fit `T`.
    pub fn key_json<T: DeserializeOwned>(&self) -> Result<T> {
        parse_json("key", &self.key)
    }

    /// The same on every call for this timer, and on no other timer's or record's.
    pub fn idempotency_key(&self) -> String {
        let (high, low) = self.topic_id;
        format!("{high:016x}{low:016x}-{}-t{}", self.partition, self.number)
    }
}
