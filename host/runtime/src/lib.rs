//! Reads the configuration, runs each processor on an event loop of its own, and does what operators ask.

pub mod cluster;
pub mod config;
mod data_dir;
mod host;
mod loader;
pub mod log_queue;
mod otlp;
mod processor;
mod refusal;
pub mod status;

pub use data_dir::DataDir;
pub use host::{Action, Host, Prepared, Slot, StartError, Watcher};
pub use loader::Loader;
pub use penstock_sandbox::{COMPILE_COMMAND, CompileLimits, serve_compile};
pub use processor::{Ending, Observer, ProcessorHandle};
pub use refusal::Refusal;

pub const MAX_HANDLER_BYTES: usize = penstock_sandbox::HandlerFile::MAX_BYTES;
