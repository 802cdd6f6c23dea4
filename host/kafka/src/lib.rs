//! The Kafka side of a processor.
//!
//! A processor has two consumers. The [`Group`] one subscribes and commits but never fetches, and
//! the [`Fetcher`] fetches but never subscribes. With a single consumer, holding a rebalance while
//! one partition drains would stop every partition.

mod changelog;
mod diagnostics;
mod embedded;
mod feeder;
mod fetcher;
mod group;
mod headers;
mod info;
mod login;
mod lookup;
mod membership;
mod note_group;
mod producer;
mod properties;
mod raw;
mod tool;
mod transactions;

pub use changelog::{Changelog, FoundChangelog, Make, USUAL_MAX_MESSAGE_BYTES};
pub use diagnostics::Diagnostics;
pub use embedded::EmbeddedBroker;
pub use feeder::Feeder;
pub use fetcher::{Fetched, Fetcher};
pub use group::{CommitOutcome, Committer, Group};
pub use info::{GroupInfo, MemberInfo, PartitionInfo, Rights, TopicInfo};
pub use login::{Credentials, Login, TokenSource};
pub use lookup::Lookup;
pub use membership::KafkaMembership;
pub use note_group::{NoteError, NoteGroup};
pub use producer::{Producer, SendAs};
pub use properties::{Connection, PropertyError, Protocol, Timers, check_property};
pub use raw::{Member, NewTopic};
pub use rdkafka::error::RDKafkaErrorCode as Code;
pub use tool::Tool;
pub use transactions::{Writer, try_transactions};

/// Drops clients on a thread of their own, since a drop can hang for as long as a DNS lookup does.
pub fn discard(clients: impl Send + 'static) {
    let _ = std::thread::Builder::new().name("discard".into()).spawn(move || drop(clients));
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, message: code.to_string() }
    }
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        use rdkafka::error::KafkaError;
        let code = error.rdkafka_error_code().unwrap_or(Code::InvalidArgument);
        let message = match error {
            // The library's own text for this would repeat the value, which may be a secret.
            KafkaError::ClientConfig(_, description, _, _) => description,
            KafkaError::ClientCreation(description) => description,
            other => other.to_string(),
        };
        Self { code, message }
    }
}
