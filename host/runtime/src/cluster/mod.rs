//! What operators ask of Kafka and ZooKeeper directly. None of it needs a running host, or joins a
//! group, and all of it but a replay blocks.

pub mod dead_letters;
pub mod groups;
pub mod offsets;
pub mod preflight;
pub mod prune;
pub mod redrive;
mod redrive_notes;
mod redriven;
pub mod replay;
pub(crate) mod start_note;
pub mod topics;
