//! The keys that need code of their own, which is in `validate` and `processor`. The comments become
//! the descriptions in the JSON Schema.
//!
//! A key with a single value and a fixed default is not listed here. It is declared with `settings!`,
//! in `penstock_core::Options`, `penstock_sandbox::Limits` or [`HostOptions`](crate::HostOptions).

mod formats;
mod servers;

use std::collections::BTreeMap;

use penstock_settings::Choices;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::formats::{Encoding, Format, IdPlace, SchemaRegistry, Strategy};
pub use self::servers::{AwsIam, Cache, ClientCert, Http, Kafka, OAuth};
use crate::values::{
    Address, Choice, Concurrency, Count, Later, Names, Pairs, Period, Rate, Share, Size, Switch,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct File {
    /// How to reach Kafka.
    pub kafka: Kafka,
    /// For processors with `group_protocol = "zookeeper"`.
    pub zookeeper: Option<ZooKeeper>,
    /// For processors with `formats`.
    pub schema_registry: Option<SchemaRegistry>,
    /// What all processors share.
    #[serde(default)]
    #[expect(dead_code, reason = "it is here for the schema")]
    pub host: Later<Host>,
    /// The listener for health, metrics, the API and the dashboard.
    #[serde(default)]
    pub admin: Admin,
    /// Makes hosts act as one, through Kafka.
    pub fleet: Option<Fleet>,
    /// Where to send OpenTelemetry traces.
    pub tracing: Option<Tracing>,
    /// Each processor, by its name.
    #[serde(default)]
    pub processors: BTreeMap<String, Later<Processor>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ZooKeeper {
    /// Servers, each as host:port.
    pub servers: Names,
    /// The path that all nodes go under.
    pub chroot: Option<String>,
    /// The session timeout to ask for.
    pub session_timeout: Option<Period>,
    /// user:password, for digest authentication.
    pub auth: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Host {
    /// Names this host in its groups.
    pub id: Option<String>,
    /// Holds the compile cache, deployed handlers, the admin token and a cache of state.
    pub data_dir: Option<String>,
    /// For records and outputs, split evenly between processors.
    pub buffer_memory: Option<Size>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Admin {
    /// The address of the admin listener.
    pub listen: Option<Address>,
    /// A second address, for health and metrics alone.
    pub probes: Option<Address>,
    /// The bearer token. Left out, one is generated into the data folder.
    pub token: Option<String>,
    /// A second token, which can look and change nothing.
    pub read_token: Option<String>,
    /// Serve the admin listener over TLS.
    pub tls: Option<Tls>,
    /// Allow deploys and rollbacks through the API.
    pub api_deploys: Option<Choice<bool>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `name`")]
pub struct Fleet {
    /// Hosts with one name and one `admin.token` act as one.
    pub name: String,
    /// Earlier values of `admin.token`, for as long as it takes to replace it on every host.
    pub earlier_tokens: Option<Tokens>,
}

/// Not `Names`, since a token may have a comma in it.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "this takes a list of tokens\nwrite it like [\"${OLD_TOKEN}\"]")]
pub enum Tokens {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Tls {
    /// The certificate and its chain, in PEM.
    pub cert_file: String,
    /// The private key, in PEM.
    pub key_file: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Tracing {
    /// The base URL of an OTLP/HTTP collector.
    pub endpoint: String,
    /// Headers for the collector.
    #[serde(default)]
    pub headers: Pairs,
    /// Certificates to trust beside the system's, in PEM.
    pub ca_file: Option<String>,
    /// The share of records with no `traceparent` that start a trace.
    pub sample: Option<Share>,
    /// The `service.name` of the spans.
    pub service_name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table for each processor, such as [processors.orders]")]
pub struct Processor {
    /// Topic names, and patterns that start with ^.
    pub topics: Names,
    /// The compiled handler.
    pub handler: String,
    /// The consumer group.
    pub group: String,
    /// librdkafka properties for this processor alone.
    #[serde(default)]
    pub kafka_properties: Pairs,
    /// Who coordinates the group.
    pub group_protocol: Option<Choice<GroupProtocol>>,
    /// The most calls at once, or "auto".
    pub concurrency: Option<Concurrency>,
    /// The lowest level for "auto".
    pub min_concurrency: Option<Count>,
    /// The highest level for "auto".
    pub max_concurrency: Option<Count>,
    /// The wait between attempts.
    #[serde(default)]
    pub backoff: Backoff,
    /// Where records go that are given up on.
    pub dead_letter_topic: Option<String>,
    /// What happens to a record that is given up on.
    pub on_failure: Option<Choice<OnFailure>>,
    /// Topics that the handler may produce to: names, and patterns that start with ^.
    #[serde(default)]
    pub outputs: Names,
    /// The topics whose keys or values have a registry's schemas, by name or pattern.
    #[serde(default)]
    pub formats: BTreeMap<String, Format>,
    /// The handler's environment.
    #[serde(default)]
    pub env: Pairs,
    /// Origins that the handler may call.
    #[serde(default)]
    pub allow_http: Names,
    /// Limits and secrets for the handler's requests.
    #[serde(default)]
    pub http: Http,
    /// When a batch is full, for batch handlers.
    pub batch: Option<Batch>,
    /// The private topic that redriven dead letters go through; empty for none.
    pub redrive_topic: Option<String>,
    /// Records a second, for this processor on this host.
    pub rate_limit: Option<Rate>,
    /// Records a second, for each partition.
    pub partition_rate_limit: Option<Rate>,
    /// Slows or diverts a key that is over its rate.
    pub key_quota: Option<KeyQuota>,
    /// Keys that never reach the handler.
    pub key_blocklist: Option<KeyBlocklist>,
    /// Handles only a key's newest record.
    pub compaction: Option<Compaction>,
    /// Topics for long backoffs, each with the shortest delay that it takes.
    #[serde(default)]
    pub retry_topics: Pairs,
    /// Stops calls, and the spending of attempts, in an outage. `false` turns it off.
    pub breaker: Option<Switch<Breaker>>,
    /// Gives each key a value and timers, and implies exactly-once delivery.
    pub state: Option<Switch<Later<State>>>,
    /// A database that the handler may query and write.
    pub postgres: Option<Later<Postgres>>,
}

/// Its other keys are declared in `penstock_postgres::Options`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a `url`")]
pub struct Postgres {
    /// A URL or key=value pairs, as libpq takes them.
    pub url: String,
    /// A file with the password, which is read for each new connection.
    pub password_file: Option<String>,
    /// Where Penstock's own tables are.
    pub schema: Option<String>,
}

/// All its keys are declared in `penstock_core::StateOptions`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct State {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct KeyQuota {
    /// Records a second, for each key.
    pub rate: Rate,
    /// Records that a quiet key may have at once.
    pub burst: Option<Count>,
    /// Where the excess goes. Left out, it waits in place.
    pub shaping_topic: Option<String>,
    /// Records a second, for each partition of the shaping topic.
    pub shaping_rate: Option<Rate>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct KeyBlocklist {
    /// Whole keys, as text.
    #[serde(default)]
    pub keys: Vec<String>,
    /// Whole keys, in base64.
    #[serde(default)]
    pub keys_base64: Vec<String>,
    /// What happens to their records.
    pub action: Choice<KeyAction>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Compaction {
    /// How long a record waits for newer ones of its key.
    pub linger: Period,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Breaker {
    /// How many keys must fail for it to open.
    pub min_keys: Option<Count>,
    /// The share of results that those failures must be.
    pub failure_share: Option<Share>,
    /// The time between probes while it is open.
    pub probe_interval: Option<Period>,
    /// How long concurrency takes to grow back.
    pub ramp: Option<Period>,
    /// How long failures spend no attempt when no other key can be tried.
    pub patience: Option<Period>,
}

#[derive(Clone, Copy)]
pub enum KeyAction {
    DeadLetter,
    Skip,
}

impl Choices for KeyAction {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("dead-letter", Self::DeadLetter), ("skip", Self::Skip)];
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Batch {
    /// Records in a batch.
    pub max_records: Option<Count>,
    /// Bytes in a batch.
    pub max_bytes: Option<Size>,
    /// How long a batch waits to fill.
    pub linger: Option<Period>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { initial = \"1s\", max = \"5m\" }")]
pub struct Backoff {
    /// The first wait, which doubles with each failure.
    pub initial: Option<Period>,
    /// The longest wait.
    pub max: Option<Period>,
}

#[derive(Clone, Copy)]
pub enum GroupProtocol {
    Classic,
    Consumer,
    ZooKeeper,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnFailure {
    DeadLetter,
    Block,
    Skip,
}

impl Choices for GroupProtocol {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("classic", Self::Classic), ("consumer", Self::Consumer), ("zookeeper", Self::ZooKeeper)];
}

impl Choices for OnFailure {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("dead-letter", Self::DeadLetter), ("block", Self::Block), ("skip", Self::Skip)];
}
