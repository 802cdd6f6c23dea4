//! The file's keys. Defaults and limits are applied in `validate` and `processor`.

use std::collections::BTreeMap;

use penstock_core::{Ordering, Position};
use serde::Deserialize;

use super::values::{Address, Choice, Choices, Count, Names, Pairs, Size, Span};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct File {
    pub kafka: Kafka,
    pub zookeeper: Option<ZooKeeper>,
    #[serde(default)]
    pub host: Host,
    #[serde(default)]
    pub admin: Admin,
    #[serde(default)]
    pub processors: BTreeMap<String, Processor>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Kafka {
    pub brokers: Names,
    #[serde(default)]
    pub properties: Pairs,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ZooKeeper {
    pub servers: Names,
    pub chroot: Option<String>,
    pub session_timeout: Option<Span>,
    pub auth: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Host {
    pub id: Option<String>,
    pub data_dir: Option<String>,
    pub buffer_memory: Option<Size>,
    pub guest_memory: Option<Size>,
    pub shutdown_timeout: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Admin {
    pub listen: Option<Address>,
    pub probes: Option<Address>,
    pub token: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table for each processor, such as [processors.orders]")]
pub struct Processor {
    pub topics: Names,
    pub handler: String,
    pub group: String,
    #[serde(default)]
    pub kafka_properties: Pairs,
    pub group_protocol: Option<Choice<GroupProtocol>>,
    pub pixy_acks: Option<Choice<bool>>,
    pub broadcast: Option<Choice<bool>>,
    pub start_from: Option<Choice<Position>>,
    pub on_offset_out_of_range: Option<Choice<Option<Position>>>,
    pub ordering: Option<Choice<Ordering>>,
    pub concurrency: Option<Count>,
    pub commit_interval: Option<Span>,
    pub ack_timeout: Option<Span>,
    pub cpu_timeout: Option<Span>,
    pub drain_timeout: Option<Span>,
    pub memory_limit: Option<Size>,
    pub max_attempts: Option<Count>,
    #[serde(default)]
    pub backoff: Backoff,
    pub dead_letter_topic: Option<String>,
    pub on_failure: Option<Choice<OnFailure>>,
    #[serde(default)]
    pub outputs: Names,
    #[serde(default)]
    pub env: Pairs,
    #[serde(default)]
    pub allow_http: Names,
    #[serde(default)]
    pub http: Http,
    pub batch: Option<Batch>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Http {
    pub timeout: Option<Span>,
    pub max_body: Option<Size>,
    pub max_requests: Option<Count>,
    pub ca_file: Option<String>,
    #[serde(default)]
    pub secret_headers: BTreeMap<String, Pairs>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Batch {
    pub max_records: Option<Count>,
    pub max_bytes: Option<Size>,
    pub linger: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as {{ initial = \"1s\", max = \"5m\" }}")]
pub struct Backoff {
    pub initial: Option<Span>,
    pub max: Option<Span>,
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

impl Choices for Position {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("earliest", Self::Earliest), ("latest", Self::Latest)];
}

impl Choices for Option<Position> {
    const CHOICES: &'static [(&'static str, Self)] = &[
        ("earliest", Some(Position::Earliest)),
        ("latest", Some(Position::Latest)),
        ("stop", None),
    ];
}

impl Choices for Ordering {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("key", Self::Key), ("partition", Self::Partition), ("none", Self::None)];
}
