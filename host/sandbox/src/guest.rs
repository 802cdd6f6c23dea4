//! One instance of a handler: what it may reach, and how far it may grow.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;
use penstock_core::TaskId;
use penstock_core::turn::Events;
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::console::{Console, Stream};
use crate::files::Files;
use crate::filesystem::Filesystem;
use crate::memory::{InstanceState, Reservation};
use crate::outgoing::{Outgoing, give_body_errors_their_codes, held_bytes};
use crate::terms::Terms;
use crate::turns::{BadTurn, Next, Turns};
use crate::{Handler, abi};

/// Everything that one call returns, or passes to one WASI function.
pub const MAX_TRANSFER_BYTES: usize = 64 << 20;
const MAX_HANDLES: usize = 1024;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Core instances, memories and tables in one component, each.
const MAX_PARTS: usize = 256;
/// A stack and the host's side of an instance, roughly.
const OVERHEAD_BYTES: usize = 64 << 10;

pub struct Instance {
    pub store: Store<Guest>,
    /// Set by the first call, which instantiates under that call's limits.
    pub handle: Option<abi::Handle<'static>>,
    pub state: Arc<InstanceState>,
    pub turns: Arc<Mutex<Turns>>,
    /// Those of the turn under way.
    pub events: Events,
    pub last_used: Instant,
}

pub struct Guest {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    files: Arc<Files>,
    pub turns: Arc<Mutex<Turns>>,
    pub outgoing: Outgoing,
    /// The most that its HTTP handles have held, which counts against `guest_memory`.
    http_bytes: usize,
    table: ResourceTable,
    limiter: Limiter,
    has_run: bool,
    /// Its size after its first call.
    first_bytes: Option<usize>,
}

/// Why growth was refused. It reaches the caller as the trap's cause.
#[derive(Debug, thiserror::Error)]
pub enum Outgrown {
    #[error("memory_limit reached")]
    Instance,
    #[error("guest_memory reached")]
    Host,
}

struct Limiter {
    bytes: usize,
    limit: usize,
    reservation: Arc<Reservation<Instance>>,
}

impl Instance {
    pub fn new(handler: &Handler, terms: &Arc<Terms>, reservation: Arc<Reservation<Self>>) -> Self {
        let console = Arc::new(Console::default());
        let wasi = WasiCtx::builder()
            .envs(&terms.grants.env)
            .stdout(console.writer(Stream::Stdout))
            .stderr(console.writer(Stream::Stderr))
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        reservation.grow(OVERHEAD_BYTES);
        let state = reservation.state.clone();
        let turns = Arc::new(Mutex::new(Turns::new(terms.clone(), console, reservation.clone())));
        let limit = terms.limits.memory_limit.0 as usize;
        let limiter = Limiter { bytes: 0, limit, reservation };
        let guest = Guest {
            wasi,
            http: WasiHttpCtx::new(),
            files: handler.files.clone(),
            turns: turns.clone(),
            outgoing: Outgoing::new(terms.egress.clone()),
            http_bytes: 0,
            table,
            limiter,
            has_run: false,
            first_bytes: None,
        };

        let mut store = Store::new(handler.pre.engine(), guest);
        store.limiter(|guest| &mut guest.limiter);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store.epoch_deadline_callback(|store| {
            // Ticks that passed while the call waited are not its own.
            let state = &store.data().limiter.reservation.state;
            Ok(if state.resumed.swap(false, Relaxed) {
                UpdateDeadline::Continue(1)
            } else {
                state.has_yielded.store(true, Relaxed);
                UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))
            })
        });
        let (events, last_used) = (Events::default(), Instant::now());
        Self { store, handle: None, state, turns, events, last_used }
    }

    /// Whether it is to take no further task.
    pub fn is_spent(&mut self) -> bool {
        self.state.is_cancelled()
            || self.turns.lock().has_cancelled()
            || self.store.data_mut().has_leaked()
    }
}

impl Guest {
    /// What the guest is to do next in its turn.
    pub fn next(&mut self, acked: TaskId) -> Result<Option<Next>, BadTurn> {
        let takes_tasks = !self.has_leaked();
        let next = self.turns.lock().next(acked, takes_tasks, &mut self.outgoing)?;
        self.has_run |= next.is_some();
        Ok(next)
    }

    /// Whether it has used up half the room that its first call left. A guest that leaks, as
    /// Python's bindings do, is best replaced between calls: one that hits the limit must repeat.
    fn has_leaked(&mut self) -> bool {
        let Limiter { bytes, limit, .. } = self.limiter;
        self.has_run && bytes > self.first_bytes.get_or_insert(bytes).midpoint(limit)
    }

    pub fn filesystem(&mut self) -> Filesystem<'_> {
        Filesystem { files: &self.files, table: &mut self.table }
    }
}

impl Limiter {
    /// Traps where it could fail the allocation, so that the cause is known for certain.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > self.limit {
            Err(Outgrown::Instance.into())
        } else if self.reservation.grow(bytes) {
            Ok(true)
        } else {
            Err(Outgrown::Host.into())
        }
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if max.is_some_and(|max| to > max) && to <= self.limit {
            return Ok(false);
        }
        self.grow(to - from)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        max: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if max.is_some_and(|max| to > max) {
            return Ok(false);
        }
        self.grow((to - from).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        give_body_errors_their_codes(&mut self.table);
        // With no room, the instance is cancelled, which ends its call when that next waits or yields.
        let more = held_bytes(&mut self.table).saturating_sub(self.http_bytes);
        if more > 0 {
            self.http_bytes += more;
            self.limiter.reservation.grow(more);
        }
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.outgoing }
    }
}
