//! What a host says about itself. During an upgrade, a command reads this from hosts of another
//! version, so a field that is missing takes its default.

use penstock_core::Histogram;
pub use penstock_core::Totals;
use penstock_core::metrics::Metrics;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::deploys::Deployment;
use crate::fleet::FleetLink;
use crate::held::HeldRecord;
use crate::logbook::Pause;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct HostStatus {
    pub host: String,
    /// Another for each start of the host.
    pub run: String,
    /// When this was taken, in milliseconds since 1970 by the host's clock.
    pub at_ms: u64,
    pub version: String,
    pub fleet: Option<FleetLink>,
    pub api_deploys: bool,
    /// Why the last reload changed nothing.
    pub reload_error: Option<String>,
    /// Keys whose new values wait for a restart.
    pub needs_restart: Vec<String>,
    /// Since standard error was not read.
    pub log_lines_dropped: u64,
    pub processors: Vec<ProcessorStatus>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct ProcessorStatus {
    pub name: String,
    pub group: String,
    pub protocol: String,
    pub exactly_once: bool,
    pub state: String,
    pub ready: bool,
    /// Why it failed, or why it cannot reach its servers.
    pub error: Option<String>,
    /// By an operator.
    pub paused: bool,
    pub pause: Option<Pause>,
    /// Why it cannot take up its fleet's version. It goes on with the one that it has, if any.
    pub fleet_error: Option<String>,
    /// Whether each host has a group of its own, and reads every partition.
    pub broadcast: bool,
    /// The partitions of all its topics, whoever owns them. Unknown until the brokers have answered.
    pub subscribed_partitions: Option<usize>,
    /// The digest of the running handler.
    pub handler: String,
    #[serde(flatten)]
    pub deployment: Deployment,
    pub can_dead_letter: bool,
    /// How many calls may run at once right now.
    pub concurrency: usize,
    pub rate_limit: Option<f64>,
    pub partition_rate_limit: Option<f64>,
    /// `closed`, `open` or `ramping`, if there is one.
    pub breaker: Option<String>,
    /// Over the last two seconds. Known only under `key_quota`.
    pub hottest_keys: Vec<HotKey>,
    /// Records that have yet to finish in this host's partitions. Unknown while any partition's is, or
    /// one has stopped, and before and after the processor runs.
    pub lag: Option<i64>,
    /// Records that were given up on, and wait for an operator.
    pub blocked: usize,
    pub call_latency: Latencies,
    /// From a record's timestamp until it finished.
    pub end_to_end_latency: Latencies,
    pub missing_topics: Vec<String>,
    /// Each topic that cannot be read, the redrive topic included, with the reason. And each partition
    /// whose offset was moved back over records that the database has applied.
    pub warnings: Vec<String>,
    pub calls_in_flight: usize,
    pub instances: usize,
    pub buffer_bytes: usize,
    pub guest_bytes: usize,
    /// What the local store holds, if the processor has `state`.
    pub state_bytes: Option<u64>,
    /// Set if the processor has `postgres`.
    pub database: Option<DatabaseStatus>,
    /// Assigned partitions that are not read, since their state or the database cannot be used.
    pub stopped_partitions: Vec<StoppedPartition>,
    pub totals: Totals,
    /// These two are only served as metrics.
    #[serde(skip)]
    pub own_metrics: Metrics,
    #[serde(skip)]
    pub http_metrics: Metrics,
    pub partitions: Vec<PartitionStatus>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct DatabaseStatus {
    pub pool_size: usize,
    /// Connections.
    pub idle: usize,
    pub in_use: usize,
    /// Queries and writes that wait for one.
    pub waiting: usize,
    pub queries: u64,
    /// Transactions, each for any number of records.
    pub writes: u64,
    /// Queries and writes that failed.
    pub errors: u64,
    /// What all of them have taken, with their waits for a connection.
    pub seconds: f64,
    /// Why records wait: for an outage, or for a repair such as a missing table.
    pub trouble: Option<String>,
    #[serde(skip)]
    pub metrics: Metrics,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct HotKey {
    /// Escaped and cut short.
    pub key: String,
    /// At least this many records were taken in.
    pub per_second: f64,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub draining: bool,
    pub committed: Option<i64>,
    /// The next offset to fetch.
    pub position: i64,
    pub lag: Option<i64>,
    /// The age of the oldest unfinished record, by its timestamp. 0 with no lag.
    #[serde(default)]
    pub lag_ms: Option<u64>,
    pub blocked: usize,
    pub unfinished: usize,
    pub calls_in_flight: usize,
    /// The record that holds the commit back.
    pub oldest: Option<HeldRecord>,
    /// Set while its state is being restored.
    #[serde(default)]
    pub restoring: Option<Restoring>,
    /// Under `state`, how long ago its most overdue timer was due.
    #[serde(default)]
    pub timer_lag_ms: Option<u64>,
}

/// In offsets of the changelog.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Restoring {
    pub read: i64,
    pub total: i64,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct StoppedPartition {
    pub topic: String,
    pub partition: i32,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Latencies {
    pub bounds_seconds: Vec<f64>,
    /// One for each bound, and one for what is beyond them all. They are not cumulative.
    pub counts: Vec<u64>,
    pub sum_seconds: f64,
}

impl From<&Histogram> for Latencies {
    fn from(histogram: &Histogram) -> Self {
        Self {
            bounds_seconds: Histogram::BOUNDS_MICROS.map(|micros| micros as f64 / 1e6).into(),
            counts: histogram.counts.into(),
            sum_seconds: histogram.sum_seconds,
        }
    }
}
