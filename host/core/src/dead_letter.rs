//! Dead letters are a stored format: headers may be added, but never renamed or redefined.

use std::sync::Arc;

use crate::{Failure, Origin, Output, Record, Settings};

const FORMAT_VERSION: &str = "1";
/// For the added headers and the bookkeeping.
const ADDED_COST: usize = 2500;
const ORIGIN: [&str; 5] = [
    "__dlq.errors.topic",
    "penstock.topic.id",
    "__dlq.errors.partition",
    "__dlq.errors.offset",
    "penstock.timestamp",
];

/// A dead letter, read back.
pub struct DeadLetter {
    /// As the handler saw it, but for `offset` and the timestamp, which are the letter's own.
    pub record: Record,
    pub origin: Origin,
    pub group: String,
    pub failed_attempts: u32,
    pub failure: String,
    pub message: String,
    pub handler: String,
}

impl DeadLetter {
    /// About what a record's letter counts against `buffer_memory`.
    pub(crate) fn cost(record: &Record) -> usize {
        2 * record.size() + ADDED_COST
    }

    pub(crate) fn write(
        topic: &str,
        record: &Record,
        origin: &Origin,
        (failure, failed_attempts): (&Failure, u32),
        settings: &Settings,
    ) -> Output {
        let mut letter = record.copy_to(topic);
        letter.add_header(ORIGIN[0], &origin.topic.name);
        letter.add_header(ORIGIN[2], origin.partition);
        letter.add_header(ORIGIN[3], origin.offset);
        letter.add_header("__dlq.errors.group", &settings.group);
        letter.add_header("__dlq.errors.delivery.count", failed_attempts);
        letter.add_header("__dlq.errors.message", failure.reason());
        letter.add_header("penstock.version", FORMAT_VERSION);
        letter.add_header("penstock.failure", failure.kind.name());
        letter.add_header("penstock.handler", settings.handler);
        letter.add_header(ORIGIN[1], origin.topic.id);
        letter.add_header(ORIGIN[4], origin.timestamp_ms.unwrap_or(-1));
        if record.headers_unreadable {
            letter.add_header("penstock.headers.incomplete", true);
        }
        letter
    }

    /// `None` for a record that no host wrote.
    pub fn read(stored: &Record) -> Option<Self> {
        let (mut record, trailer) = stored.split_trailer(ORIGIN[0])?;
        let origin = trailer.origin(ORIGIN)?;
        record.origin = Some(Arc::new(origin.clone()));
        Some(Self {
            record,
            origin,
            group: trailer.parse("__dlq.errors.group")?,
            failed_attempts: trailer.parse("__dlq.errors.delivery.count")?,
            failure: trailer.parse("penstock.failure")?,
            message: trailer.parse("__dlq.errors.message")?,
            handler: trailer.parse("penstock.handler")?,
        })
    }
}
