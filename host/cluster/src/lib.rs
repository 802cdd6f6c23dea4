//! What operators ask of Kafka, ZooKeeper and PostgreSQL directly. None of it needs a running host, or joins a
//! group, and all of it blocks.

pub mod cells;
pub mod database;
pub mod dead_letters;
mod decoding;
mod error;
pub mod groups;
pub mod offsets;
pub mod preflight;
pub mod prune;
pub mod redrive;
mod redrive_lock;
mod redrive_notes;
mod redriven;
pub mod samples;
pub mod setup;
pub mod state;
mod times;
pub mod topics;

pub use decoding::Decoder;
pub use error::Error;
