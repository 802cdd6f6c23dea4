//! The configuration file, from text to settings that are known to fit together.

mod admin;
mod file;
mod flow;
mod http;
mod interpolate;
mod processor;
mod schema;
mod source;
mod topics;
mod validate;
mod values;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use penstock_core::{Backoff, Batch, Flow, OnFailure, Ordering, StartPolicy};
use penstock_http::Endpoint;
use penstock_kafka::{Connection, Protocol};
use penstock_sandbox::{CompileLimits, Grants, Handler, Limits};
use penstock_zookeeper::Ensemble;
pub use schema::schema;
pub use source::{ConfigError, Place};
pub use topics::{Subscription, entry_digest, is_pattern_digest};

/// It holds secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Config {
    pub host_id: String,
    pub id_is_generated: bool,
    pub data_dir: PathBuf,
    pub buffer_memory: usize,
    pub guest_memory: usize,
    pub compile_limits: CompileLimits,
    pub shutdown_timeout: Duration,
    pub auto_reload: bool,
    pub api_deploys: bool,
    pub admin: AdminConfig,
    pub tracing: Option<TracingConfig>,
    pub processors: Vec<ProcessorConfig>,
}

#[derive(Clone, PartialEq)]
pub struct AdminConfig {
    pub listen: SocketAddr,
    pub probes: Option<SocketAddr>,
    pub token: Option<String>,
    pub tls: Option<TlsFiles>,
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
    pub topics: Subscription,
    pub handler: PathBuf,
    /// Where `handler` is set, for the error if it cannot be loaded.
    pub handler_place: Place,
    pub group: String,
    pub connection: Connection,
    pub protocol: GroupProtocol,
    pub broadcast: bool,
    pub start: StartPolicy,
    /// The `batch` table, if there is one.
    pub batch: Option<Batch>,
    pub ordering: Ordering,
    pub concurrency: usize,
    pub commit_interval: Duration,
    pub drain_timeout: Duration,
    pub max_attempts: u32,
    pub backoff: Backoff,
    pub on_failure: OnFailure,
    /// Under `block` it serves operators alone.
    pub dead_letter_topic: Option<String>,
    pub flow: Flow,
    pub subscription_timeout: Option<Duration>,
    pub limits: Limits,
    pub grants: Grants,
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
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &source::read(path)?, &|name| std::env::var(name).ok())
    }

    /// Loads the file with `broker` in place of all that it says about servers, so that their
    /// secrets need not be at hand.
    pub fn load_for(path: &Path, broker: &str) -> Result<Self, ConfigError> {
        let text = source::read(path)?;
        let mut source = source::Source::parse(path, &text)?;
        source.replace_servers(broker);
        Self::from_source(source, &|name| std::env::var(name).ok())
    }

    /// `path` names the text in errors, and its folder anchors relative paths.
    pub fn parse(
        path: &Path,
        text: &str,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        Self::from_source(source::Source::parse(path, text)?, env)
    }

    /// An even split, so that no processor's backlog can take another's room.
    pub fn buffer_share(&self) -> usize {
        self.buffer_memory / self.processors.len()
    }

    fn from_source(
        mut source: source::Source<'_>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        source.interpolate(env)?;
        validate::config(source.deserialize()?, &source)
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
        flow::topic_for_group("redriven", &self.group)
    }

    /// The group whose commit holds the start note. A broadcast processor keeps its own in a file.
    pub fn start_note_group(&self) -> Option<String> {
        (!self.broadcast).then(|| format!("{}.start", self.group))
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
        self.is_private(topic) || self.topics.matches(topic)
    }
}
