//! A running host: each processor on an event loop of its own, with deploys and reloads.

mod data_dir;
mod error;
mod host;
mod loader;
pub mod log_queue;
mod otlp;
mod processor;
mod replay;
mod stored;

pub use data_dir::DataDir;
pub use error::StartError;
pub use host::{Host, Prepared, Slot, Watcher, running_version};
pub use loader::Loader;
pub use penstock_fleet::{Caller, Change};
pub use penstock_sandbox::{
    COMPILE_COMMAND, CompileLimits, HandlerFile, Pool, Precompiled, serve_compile,
};
pub use processor::{Ending, Observer, ProcessorHandle};
pub use replay::replay;

pub const MAX_HANDLER_BYTES: usize = penstock_sandbox::HandlerFile::MAX_BYTES;
