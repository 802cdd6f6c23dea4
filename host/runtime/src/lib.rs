//! Reads the configuration, and runs each processor on an event loop of its own.

mod clock;
pub mod config;
mod data_dir;
mod host;
mod loader;
mod preflight;
mod processor;
mod prune;
pub mod status;

pub use data_dir::DataDir;
pub use host::{Host, Prepared, StartError};
pub use loader::Loader;
pub use preflight::{Finding, check_connection};
pub use processor::{Ending, Observer, ProcessorHandle};
pub use prune::{Pruned, prune};
