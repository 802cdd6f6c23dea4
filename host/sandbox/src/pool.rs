//! One processor's handler with its limits and its instances.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::{ByteSize, GIB, MIB};
use parking_lot::Mutex;
use penstock_core::text::printable;
use penstock_core::{FailureKind, Outcome, Output, Pacer, Topic};
use penstock_http::{Client, Policy};
use penstock_settings::settings;

use crate::console::{Console, MAX_LINE_BYTES};
use crate::guest::Instance;
use crate::memory::PoolMemory;
use crate::outgoing::Egress;
use crate::ticker::Ticker;
use crate::{Gate, Handler, Sandbox, Telemetry};

const MAX_OUTPUTS: usize = 10_000;
const IDLE_LIFETIME: Duration = Duration::from_secs(30);
const LOG_BURST_LINES: u32 = 1000;
const LOG_LINE_INTERVAL: Duration = Duration::from_millis(10);

settings! {
    /// The keys of a processor's table that bound a call. A change gives the handler a new pool.
    pub struct Limits {
        /// The longest that one call may take.
        ack_timeout: Duration = Duration::from_secs(300);
        /// The longest that one call may compute.
        cpu_timeout: Duration = Duration::from_secs(5);
        /// For one instance of the handler.
        memory_limit: ByteSize = ByteSize::mib(128), in MIB..=4 * GIB;
    }
}

/// All that a handler gets beyond clocks, randomness and its log.
#[derive(Clone, PartialEq)]
pub struct Grants {
    pub env: Vec<(String, String)>,
    /// Topics that it may produce to. `None` allows any.
    pub outputs: Option<BTreeSet<String>>,
    pub http: Policy,
}

pub struct Pool {
    pub(crate) processor: String,
    pub telemetry: Arc<Telemetry>,
    pub(crate) handler: Handler,
    pub(crate) limits: Limits,
    pub(crate) grants: Grants,
    pub(crate) egress: Arc<Egress>,
    pub(crate) memory: Arc<PoolMemory<Instance>>,
    pub(crate) ticker: Arc<Ticker>,
    log_pacer: Mutex<Pacer>,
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
        Ok(Pool {
            egress: Arc::new(Egress::new(
                processor,
                Client::new(grants.http.clone())?,
                telemetry.clone(),
            )),
            telemetry,
            processor: processor.to_owned(),
            handler,
            limits,
            grants,
            memory: self.memory.add_pool(),
            ticker: self.ticker.clone(),
            log_pacer: Mutex::new(Pacer::new(LOG_BURST_LINES, LOG_LINE_INTERVAL)),
        })
    }
}

impl Pool {
    pub fn handler(&self) -> &Handler {
        &self.handler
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

    pub(crate) fn new_instance(&self) -> Instance {
        let (engine, limit) = (self.handler.pre.engine(), self.limits.memory_limit.0 as usize);
        Instance::new(
            engine,
            &self.grants.env,
            self.handler.files.clone(),
            self.egress.clone(),
            self.memory.add_instance(),
            limit,
        )
    }

    pub(crate) fn take_idle(&self) -> Option<Instance> {
        let instance = self.memory.idle.lock().pop()?;
        self.memory.mark_taken(&instance.state);
        Some(instance)
    }

    pub(crate) fn put_idle(&self, mut instance: Instance) {
        instance.last_used = Instant::now();
        self.memory.idle.lock().push(instance);
    }

    /// Turns an outcome whose outputs can never be produced into a reject, and drops them all.
    pub(crate) fn vet(&self, outcome: Outcome) -> Outcome {
        let count = outcome.outputs.len();
        let fault = if count > MAX_OUTPUTS {
            Some(format!("{count} outputs from one call, where the limit is {MAX_OUTPUTS}"))
        } else {
            outcome.outputs.iter().find_map(|output| self.fault_of(output))
        };
        fault.map_or(outcome, |fault| Outcome::rejected(FailureKind::BadOutput, fault))
    }

    fn fault_of(&self, output: &Output) -> Option<String> {
        let topic = || printable(output.topic.as_bytes(), 260);
        let granted = self.grants.outputs.as_ref().map(|topics| topics.contains(&output.topic));
        if granted != Some(true) && !Topic::is_valid_name(&output.topic) {
            Some(format!("\"{}\" is no topic name: use {}", topic(), Topic::NAME_RULE))
        } else if granted == Some(false) {
            let (topic, processor) = (topic(), &self.processor);
            Some(format!(
                "the handler may not produce to {topic}: add \"{topic}\" to `outputs` under [processors.{processor}]"
            ))
        } else if output.partition.is_some_and(|partition| partition < 0) {
            Some(format!("the output to {} has a negative partition", topic()))
        } else if output.timestamp_ms.is_some_and(|millis| millis <= 0) {
            Some(format!("the output to {} has a timestamp that is not positive", topic()))
        } else {
            None
        }
    }

    pub(crate) fn log(&self, console: &Console, end: bool, gate: &Gate, offset: i64) {
        console.drain(end, |stream, line| {
            let Some(suppressed) = self.log_pacer.lock().allow(Instant::now()) else {
                return;
            };
            tracing::info!(
                target: "handler",
                processor = self.processor,
                topic = &*gate.topic.name,
                partition = gate.partition,
                offset,
                stream,
                suppressed = (suppressed > 0).then_some(suppressed),
                "{}",
                printable(line, MAX_LINE_BYTES),
            );
        });
    }
}
