//! One processor's handler with its instances.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_schemas::Codec;
use tokio::sync::Semaphore;

use crate::guest::Instance;
use crate::memory::PoolMemory;
use crate::queue::Queue;
use crate::terms::Terms;
use crate::ticker::Ticker;
use crate::{Grants, Handler, Limits, Sandbox, Telemetry};

const IDLE_LIFETIME: Duration = Duration::from_secs(30);

pub struct Pool {
    pub telemetry: Arc<Telemetry>,
    pub(crate) terms: Arc<Terms>,
    pub(crate) handler: Handler,
    pub(crate) memory: Arc<PoolMemory<Instance>>,
    pub(crate) ticker: Arc<Ticker>,
    pub(crate) queue: Mutex<Queue>,
    pub(crate) seats: usize,
    /// Its guests that compute for long take turns on these, one for each core.
    pub(crate) cores: Semaphore,
}

impl Sandbox {
    pub fn pool(
        &self,
        processor: &str,
        handler: Handler,
        limits: Limits,
        grants: Grants,
        telemetry: Arc<Telemetry>,
    ) -> wasmtime::Result<Pool> {
        let terms =
            Terms::new(processor, handler.takes_turns, (limits, grants), telemetry.clone())?;
        Ok(Pool {
            terms: Arc::new(terms),
            telemetry,
            handler,
            memory: self.memory.add_pool(),
            ticker: self.ticker.clone(),
            queue: Mutex::default(),
            seats: self.cores,
            cores: Semaphore::new(self.cores),
        })
    }
}

impl Pool {
    pub fn handler(&self) -> &Handler {
        &self.handler
    }

    /// Set if any of its topics is typed.
    pub fn codec(&self) -> Option<&Codec> {
        self.terms.codec.as_ref()
    }

    /// What the instances count against `guest_memory`.
    pub fn memory_bytes(&self) -> usize {
        self.memory.used()
    }

    pub fn instances(&self) -> usize {
        self.memory.instances()
    }

    /// Drops the instances that a past burst left behind.
    pub fn trim(&self) {
        let mut idle = self.memory.idle.lock();
        let stale = idle.partition_point(|instance| instance.last_used.elapsed() > IDLE_LIFETIME);
        let stale: Vec<Instance> = idle.drain(..stale).collect();
        drop(idle);
        drop(stale);
    }

    /// To be called after a gate is interrupted, for the calls that wait to notice.
    pub fn alert(&self) {
        self.memory.alert();
    }

    pub(crate) fn new_instance(&self) -> Instance {
        Instance::new(&self.handler, &self.terms, Arc::new(self.memory.add_instance()))
    }

    pub(crate) fn take_idle(&self) -> Option<Instance> {
        let instance = self.memory.idle.lock().pop()?;
        self.memory.mark_taken(&instance.state);
        Some(instance)
    }

    /// Keeps the instance if it is still good.
    pub(crate) fn put_idle(&self, mut instance: Instance) {
        if !instance.is_spent() {
            instance.last_used = Instant::now();
            self.memory.idle.lock().push(instance);
        }
    }
}
