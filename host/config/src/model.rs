//! A configuration whose settings are known to fit together.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::{ByteSize, MIB, TIB};
use penstock_core::{Backoff, Batch, Delivery, Flow, OnFailure, Options, StateOptions};
use penstock_http::Endpoint;
use penstock_kafka::{Changelog, Connection, Protocol};
use penstock_sandbox::{CompileLimits, Grants, Handler, Limits};
use penstock_settings::settings;
use penstock_zookeeper::Ensemble;

use crate::TopicSet;
use crate::source::Place;
use crate::topics::{changelog_prefix, changelog_topic, topic_for_group};

settings! {
    /// The plain keys of `[host]`.
    pub struct HostOptions {
        /// For all handler instances together.
        guest_memory: ByteSize = ByteSize::gib(2), in MIB..=TIB, needs restart;
        /// The CPU time for compiling one handler, summed over all cores.
        compile_timeout: Duration = Duration::from_secs(120), needs restart;
        /// The memory for compiling one handler.
        compile_memory: ByteSize = ByteSize::gib(2), in MIB..=TIB, needs restart;
        /// How long a shutdown may take.
        shutdown_timeout: Duration = Duration::from_secs(25);
        /// Reload when the configuration or a handler file changes.
        auto_reload: bool = true;
    }
}

/// It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Config {
    pub host_id: String,
    pub id_is_generated: bool,
    pub data_dir: PathBuf,
    pub buffer_memory: usize,
    pub options: HostOptions,
    pub api_deploys: bool,
    pub admin: AdminConfig,
    pub fleet: Option<FleetConfig>,
    pub tracing: Option<TracingConfig>,
    pub processors: Vec<ProcessorConfig>,
    /// The secrets, certificates and schemas that were read with it.
    pub files: Vec<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct AdminConfig {
    pub listen: SocketAddr,
    pub probes: Option<SocketAddr>,
    pub token: Option<String>,
    pub read_token: Option<String>,
    pub tls: Option<TlsFiles>,
}

#[derive(Clone, PartialEq)]
pub struct FleetConfig {
    pub name: String,
    /// `admin.token`, and then the earlier ones.
    pub tokens: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, PartialEq)]
pub struct TracingConfig {
    pub endpoint: Endpoint,
    pub sample: f64,
    pub service_name: String,
}

#[derive(Clone)]
pub struct ProcessorConfig {
    pub name: String,
    pub topics: TopicSet,
    pub handler: PathBuf,
    /// Where `handler` is set, for the error if it cannot be loaded.
    pub handler_place: Place,
    pub group: String,
    pub connection: Connection,
    pub protocol: GroupProtocol,
    pub options: Options,
    /// The `batch` table, if there is one.
    pub batch: Option<Batch>,
    pub concurrency: usize,
    pub backoff: Backoff,
    pub on_failure: OnFailure,
    /// Under `block` it serves operators alone.
    pub dead_letter_topic: Option<String>,
    pub flow: Flow,
    pub limits: Limits,
    pub grants: Grants,
    pub state: Option<StateOptions>,
    /// Set by `dev`, whose broker has no transactions and no topic settings.
    pub is_on_embedded_broker: bool,
}

#[derive(Clone, PartialEq)]
pub enum GroupProtocol {
    Kafka(Protocol),
    ZooKeeper(Ensemble),
}

impl GroupProtocol {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kafka(Protocol::Classic) => "classic",
            Self::Kafka(Protocol::Consumer) => "consumer",
            Self::ZooKeeper(_) => "zookeeper",
        }
    }

    /// The protocol, if Kafka runs the group.
    pub fn kafka(&self) -> Option<Protocol> {
        match self {
            Self::Kafka(protocol) => Some(*protocol),
            Self::ZooKeeper(_) => None,
        }
    }
}

impl Config {
    /// An even split, so that no processor's backlog can take another's room.
    pub fn buffer_share(&self) -> usize {
        self.buffer_memory / self.processors.len()
    }

    /// The login with which a host uses its fleet's topics, and a group that it may name. It never
    /// joins that group.
    pub fn fleet_access(&self) -> (Connection, String) {
        let first = &self.processors[0];
        let suffix = if first.options.broadcast { "-fleet" } else { "" };
        (first.connection.clone(), format!("{}{suffix}", first.group))
    }

    pub fn compile_limits(&self) -> CompileLimits {
        let HostOptions { compile_timeout, compile_memory, .. } = self.options;
        CompileLimits { cpu_time: compile_timeout, memory: compile_memory.0 as usize }
    }
}

impl ProcessorConfig {
    pub fn batch_for(&self, handler: &Handler) -> Option<Batch> {
        handler.takes_batches.then(|| self.batch.unwrap_or_default())
    }

    /// The redrive topic is made when it is first needed. Any other that is missing is a fault.
    pub fn needs(&self, topic: &str) -> bool {
        self.topics.names.contains(topic)
            || (self.is_private(topic) && self.flow.redrive_topic.as_deref() != Some(topic))
    }

    pub fn redrive_notes_topic(&self) -> String {
        topic_for_group("redriven", &self.group)
    }

    /// The group whose commit holds the start note. A broadcast processor keeps its own in a file.
    pub fn start_note_group(&self) -> Option<String> {
        (!self.options.broadcast).then(|| format!("{}.start", self.group))
    }

    /// Whether `candidate` is the group with a suffix such as broadcasting hosts give it.
    pub fn is_broadcast_group(&self, candidate: &str) -> bool {
        let random = candidate.strip_prefix(&self.group).and_then(|rest| rest.strip_prefix("-bc"));
        random.is_some_and(|hex| {
            hex.len() == 16 && hex.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
        })
    }

    pub fn is_private(&self, topic: &str) -> bool {
        self.flow.private_topics().any(|name| name == topic)
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.is_private(topic) || (self.topics.matches(topic) && !self.is_changelog(topic))
    }

    /// The names in `outputs`.
    pub fn named_outputs(&self) -> impl Iterator<Item = &String> {
        self.grants.outputs.iter().flat_map(|topics| &topics.names)
    }

    pub fn is_exactly_once(&self) -> bool {
        self.options.delivery == Delivery::ExactlyOnce
    }

    /// Under `state`, the changelog of a topic that it reads.
    pub fn changelog(&self, topic: &str, partitions: i32) -> Option<Changelog> {
        let max_value = self.state?.max_value.0 as usize;
        Some(Changelog { name: changelog_topic(&self.group, topic), partitions, max_value })
    }

    pub fn is_changelog(&self, topic: &str) -> bool {
        self.state.is_some() && topic.starts_with(&changelog_prefix(&self.group))
    }

    /// What keeps this handler from running here, if anything does, and the fix.
    pub fn misfit(
        &self,
        takes_batches: bool,
        takes_turns: bool,
    ) -> Option<(&'static str, &'static str)> {
        if self.batch.is_some() && !takes_batches {
            Some((
                "there is a `batch` table, but the handler takes one record at a time",
                "remove the table, or use a batch handler",
            ))
        } else if self.state.is_some() && !takes_turns {
            Some((
                "there is a `state` table, but the handler has the contract penstock:handler, which cannot reach state",
                "build it with this version's SDK, or use `delivery = \"exactly-once\"` alone",
            ))
        } else if self.grants.database.as_ref().is_some_and(|it| it.address().is_some())
            && !takes_turns
        {
            Some((
                "there is a `postgres` table, but the handler has the contract penstock:handler, which cannot reach a database",
                "build it with this version's SDK, or remove the table",
            ))
        } else {
            None
        }
    }
}
