//! Compiles handlers and calls them, with no capability that was not granted.

mod abi;
mod cache;
mod compiler;
mod console;
mod contracts;
mod egress;
mod error;
mod exchange;
mod executor;
mod faults;
mod files;
mod filesystem;
mod gate;
mod guest;
mod load;
mod memory;
mod outgoing;
mod pool;
mod precompiled;
mod queries;
mod queue;
mod records;
mod runner;
mod supervisor;
mod terms;
mod ticker;
mod trace;
mod trial;
mod turns;
mod voice;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Weak};

pub use compiler::{COMPILE_COMMAND, CompileLimits, serve_compile};
pub use error::LoadError;
pub use executor::{Executor, Reports};
pub use gate::{Gate, LeaseDeadline};
pub use load::{Handler, HandlerFile};
use parking_lot::Mutex;
pub use pool::Pool;
pub use precompiled::Precompiled;
pub use records::Reserved;
pub use terms::{Grants, Limits};
pub use trace::{Span, Telemetry, Tracer, WriteSpans};
pub use voice::RecentLines;
use wasmtime::Engine;
use wasmtime::component::{InstancePre, Linker};

use crate::cache::Cache;
use crate::guest::{Guest, Instance};
use crate::memory::GuestMemory;
use crate::ticker::Ticker;

/// What all of a host's processors share.
pub struct Sandbox {
    engine: Engine,
    linker: Linker<Guest>,
    cache: Cache,
    precompiled: Option<Precompiled>,
    /// Code that is in use, by its digest, so that processors with the same handler share one copy.
    loaded: Mutex<HashMap<[u8; 32], Weak<InstancePre<Guest>>>>,
    compile_limits: CompileLimits,
    memory: Arc<GuestMemory<Instance>>,
    ticker: Arc<Ticker>,
    cores: usize,
}

impl Sandbox {
    /// Compiled code is kept in `own_cache`, and looked for in `other_cache` too.
    pub fn new(
        [own_cache, other_cache]: [Option<&Path>; 2],
        precompiled: Option<Precompiled>,
        guest_memory: usize,
        compile_limits: CompileLimits,
    ) -> wasmtime::Result<Self> {
        let engine = compiler::engine()?;
        // Toolchains import interfaces that a handler never uses, so all link and deny when called.
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        filesystem::add_to_linker(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        contracts::add_to_linker(&mut linker)?;
        Ok(Self {
            cache: Cache::open(own_cache, other_cache, &engine),
            precompiled,
            loaded: Mutex::default(),
            compile_limits,
            memory: Arc::new(GuestMemory::new(guest_memory)),
            ticker: Arc::new(Ticker::start(&engine)?),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            engine,
            linker,
        })
    }
}
