//! What a pool's handler may do, and how far.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use bytesize::{ByteSize, GIB, MIB};
use penstock_core::TaskLimits;
use penstock_http::{Client, Policy};
use penstock_postgres::Database;
use penstock_schemas::{Codec, Formats};
use penstock_settings::settings;
use penstock_topics::TopicSet;

use crate::egress::Egress;
use crate::voice::Voice;
use crate::{Reserved, Telemetry};

settings! {
    /// The keys of a processor's table that bound a call. A change gives the handler a new pool.
    pub struct Limits {
        /// The longest that one call may take.
        ack_timeout: Duration = Duration::from_secs(300);
        /// The longest that one call may compute.
        cpu_timeout: Duration = Duration::from_secs(5);
        /// For one instance of the handler.
        memory_limit: ByteSize = ByteSize::mib(128), in MIB..=4 * GIB;
        /// The most series of the handler's own metrics.
        max_series: u32 = 1000, in 0..=100_000;
    }
}

/// All that a handler gets beyond clocks, randomness and its log.
#[derive(Clone, PartialEq)]
pub struct Grants {
    pub env: Vec<(String, String)>,
    /// Topics that it may produce to. `None` allows any.
    pub outputs: Option<TopicSet>,
    pub reserved: Reserved,
    pub formats: Formats,
    pub http: Policy,
    pub database: Option<Arc<Database>>,
}

/// Shared by a pool and its instances.
pub struct Terms {
    pub processor: String,
    /// Whether the handler has the turn contract.
    pub takes_turns: bool,
    pub limits: Limits,
    pub grants: Grants,
    pub egress: Arc<Egress>,
    pub telemetry: Arc<Telemetry>,
    pub voice: Voice,
    /// Set if any topic is typed.
    pub codec: Option<Codec>,
    /// Whether the registry has answered for each topic that `outputs` names.
    pub knows_outputs: AtomicBool,
}

impl Limits {
    pub(crate) fn for_tasks(self) -> TaskLimits {
        TaskLimits { ack_timeout: self.ack_timeout, cpu_timeout: self.cpu_timeout }
    }
}

impl Terms {
    pub fn new(
        processor: &str,
        takes_turns: bool,
        (limits, grants): (Limits, Grants),
        telemetry: Arc<Telemetry>,
    ) -> wasmtime::Result<Self> {
        let client = Client::new(grants.http.clone())?;
        Ok(Self {
            egress: Arc::new(Egress::new(processor, client, telemetry.clone())),
            codec: Codec::new(&grants.formats).map_err(wasmtime::Error::msg)?,
            knows_outputs: AtomicBool::new(false),
            processor: processor.to_owned(),
            takes_turns,
            limits,
            grants,
            telemetry,
            voice: Voice::default(),
        })
    }

    pub fn database(&self) -> Result<&Arc<Database>, String> {
        let lacking = || {
            format!(
                "the processor has no database; add a table [processors.{}.postgres] with a `url`",
                self.processor
            )
        };
        self.grants.database.as_ref().ok_or_else(lacking)
    }
}
