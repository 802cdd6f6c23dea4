//! Compiles handlers and calls them, with no capability that was not granted.

mod abi;
mod cache;
mod call;
mod compiler;
mod console;
mod error;
mod executor;
mod files;
mod filesystem;
mod gate;
mod guest;
mod load;
mod memory;
mod outgoing;
mod pool;
mod ticker;
mod trace;
mod trial;

use std::path::Path;
use std::sync::Arc;

pub use compiler::{COMPILE_COMMAND, CompileLimits, serve_compile};
pub use error::LoadError;
pub use executor::{Pools, execute};
pub use gate::{Gate, LeaseDeadline};
pub use load::{Handler, HandlerFile};
pub use pool::{Grants, Limits, Pool};
pub use trace::{Span, Telemetry, Tracer};
use wasmtime::Engine;
use wasmtime::component::Linker;

use crate::cache::Cache;
use crate::guest::{Guest, Instance, StartOver};
use crate::memory::GuestMemory;
use crate::ticker::Ticker;

/// What all of a host's processors share.
pub struct Sandbox {
    engine: Engine,
    linker: Linker<Guest>,
    cache: Cache,
    compile_limits: CompileLimits,
    memory: Arc<GuestMemory<Instance>>,
    ticker: Arc<Ticker>,
}

impl Sandbox {
    /// Compiled code is kept in `own_cache`, and looked for in `other_cache` too.
    pub fn new(
        [own_cache, other_cache]: [Option<&Path>; 2],
        guest_memory: usize,
        compile_limits: CompileLimits,
    ) -> wasmtime::Result<Self> {
        let engine = compiler::engine()?;
        // Toolchains import interfaces that a handler never uses, so all link and deny when called.
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        filesystem::add_to_linker(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        linker
            .instance("penstock:sandbox/instance@1.0.0")?
            .func_wrap("start-over", |_, (): ()| wasmtime::Result::<()>::Err(StartOver.into()))?;
        Ok(Self {
            cache: Cache::open(own_cache, other_cache, &engine),
            compile_limits,
            memory: Arc::new(GuestMemory::new(guest_memory)),
            ticker: Arc::new(Ticker::start(&engine)?),
            engine,
            linker,
        })
    }
}
