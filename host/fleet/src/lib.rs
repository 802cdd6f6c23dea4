//! How hosts act as one. The control topic holds what is wanted of each processor, and the handlers.
//! On the status topic, hosts say how they are, and ask each other things.
//!
//! [`Control`] and [`Peers`] work out what each topic says, with no I/O. [`Link`] feeds them, and writes.

mod control;
mod history;
mod link;
mod logbook;
mod peers;
mod seal;
#[cfg(test)]
mod tests;
mod topics;
mod uploads;

use std::time::SystemTime;

pub use control::{Control, Entry, Revision, Wanted};
pub use history::{CanaryEntry, Change, History};
pub use link::{Access, Answers, Link, View};
pub use logbook::{Caller, Logbook};
pub use peers::{Ask, Beat, Call, Peer, Peers};
pub use seal::Flaw;
pub use topics::FleetTopic;

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

/// For keys that no other writer may happen to use.
pub fn random_id() -> String {
    hex::encode(seal::random::<8>())
}

fn now_text() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
