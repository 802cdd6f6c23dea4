//! Dead letters are a stored format: headers may be added, but never renamed or redefined.

use crate::{Failure, Header, Output, Record, Settings, Topic};

const FORMAT_VERSION: &str = "1";

pub(crate) struct DeadLetter<'a> {
    pub settings: &'a Settings,
    pub origin: &'a Topic,
    pub partition: i32,
    pub record: &'a Record,
    pub failure: &'a Failure,
    pub failed_attempts: u32,
}

impl DeadLetter<'_> {
    /// The timestamp is left to the producer: an old one could expire the letter on arrival.
    pub fn addressed_to(&self, topic: &str) -> Output {
        let record = self.record;
        let mut headers: Vec<Header> = record
            .headers()
            .map(|(name, value)| Header { name: name.to_vec(), value: value.map(<[u8]>::to_vec) })
            .collect();
        let mut add = |name: &str, value: &dyn ToString| {
            headers.push(Header { name: name.into(), value: Some(value.to_string().into()) });
        };
        add("__dlq.errors.topic", &self.origin.name);
        add("__dlq.errors.partition", &self.partition);
        add("__dlq.errors.offset", &record.offset);
        add("__dlq.errors.group", &self.settings.group);
        add("__dlq.errors.delivery.count", &self.failed_attempts);
        add("__dlq.errors.message", &self.failure.reason());
        add("penstock.version", &FORMAT_VERSION);
        add("penstock.failure", &self.failure.kind.name());
        add("penstock.handler", &self.settings.handler);
        let id = self.origin.id;
        add("penstock.topic.id", &format!("{:016x}{:016x}", id.0, id.1));
        add("penstock.timestamp", &record.timestamp_ms().unwrap_or(-1));
        Output {
            topic: topic.to_owned(),
            partition: None,
            timestamp_ms: None,
            key: record.key().map(<[u8]>::to_vec),
            value: record.value().map(<[u8]>::to_vec),
            headers,
        }
    }
}
