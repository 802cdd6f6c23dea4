//! librdkafka settings: ours, the user's, and those that the user may not touch.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use crate::raw::{Client, Kind, MESSAGE_BYTES};
use crate::{Error, Login};

/// Short, since a partition that resumes has to wait for the long poll of the idle ones to end.
pub(crate) const FETCH_WAIT: Duration = Duration::from_millis(100);

/// For a client that records wait for. Once a new one has its first metadata, it connects to no broker
/// for half of this backoff.
const QUICK_START: (&str, &str) = ("reconnect.backoff.ms", "20");

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Protocol {
    Classic,
    /// KIP-848.
    Consumer,
}

/// How to reach a cluster. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Connection {
    pub brokers: Vec<String>,
    pub host_id: String,
    pub properties: BTreeMap<String, String>,
    pub login: Option<Login>,
}

#[derive(Debug, thiserror::Error)]
pub enum PropertyError {
    #[error("cannot be set: {0}")]
    Refused(&'static str),
    #[error("is not a librdkafka property")]
    Unknown,
    #[error("has a value that librdkafka refuses: {0}")]
    Invalid(String),
}

/// The properties that the user may not set, each list with the reason or what to use instead.
const REFUSED: &[(&[&str], &str)] = &[
    (&["group.id"], "use the processor's `group`"),
    (&["group.protocol", "group.protocol.type"], "use the processor's `group_protocol`"),
    (&["auto.offset.reset"], "use the processor's `start_from` and `on_offset_out_of_range`"),
    (
        &[
            "enable.auto.commit",
            "auto.commit.enable",
            "enable.auto.offset.store",
            "auto.commit.interval.ms",
            "offset.store.method",
        ],
        "the client would commit unfinished records; use the processor's `commit_interval`",
    ),
    (&["partition.assignment.strategy"], "hand-overs rely on cooperative-sticky assignment"),
    (&["enable.partition.eof"], "commits rely on it to pass transaction markers"),
    (
        &[
            "fetch.max.bytes",
            "max.partition.fetch.bytes",
            "fetch.message.max.bytes",
            "queued.min.messages",
            "queued.max.messages.kbytes",
            "queue.buffering.max.messages",
            "queue.buffering.max.kbytes",
        ],
        "the client's queues follow `host.buffer_memory`",
    ),
    (
        &[
            "acks",
            "request.required.acks",
            "enable.idempotence",
            "enable.gapless.guarantee",
            "retries",
            "message.send.max.retries",
            "delivery.timeout.ms",
            "message.timeout.ms",
            "delivery.report.only.error",
            "queuing.strategy",
            "transactional.id",
        ],
        "outputs could be lost or reordered",
    ),
    (
        &["log.queue", "enabled_events", "statistics.interval.ms"],
        "the host reads the client's events itself",
    ),
];

/// Settings of group membership, which only the subscribing consumer may see.
const MEMBER: &[&str] = &["group.instance.id", "max.poll.interval.ms"];
const CLASSIC_MEMBER: &[&str] = &["session.timeout.ms", "heartbeat.interval.ms"];
const CONSUMER_MEMBER: &[&str] = &["group.remote.assignor"];

/// Checks one librdkafka property that the user has set.
pub fn check_property(name: &str, value: &str) -> Result<(), PropertyError> {
    // librdkafka takes topic-level properties with this prefix too.
    let names = [name, name.trim_start_matches("topic.")];
    if let Some((_, why)) = REFUSED.iter().find(|(list, _)| names.iter().any(|n| list.contains(n)))
    {
        return Err(PropertyError::Refused(why));
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            Err(PropertyError::Unknown)
        }
        Err(error) => Err(PropertyError::Invalid(Error::from(error).message)),
    }
}

/// How soon a group gives up on a silent member.
#[derive(Clone, Copy, Debug)]
pub struct Timers {
    pub session: Duration,
    pub heartbeat: Duration,
}

impl Timers {
    /// From `session.timeout.ms` and `heartbeat.interval.ms`, or else the defaults.
    pub fn configured(connection: &Connection, protocol: Option<Protocol>) -> Self {
        let read = |name| millis(&connection.properties, name);
        let session = read("session.timeout.ms").unwrap_or(Duration::from_secs(45));
        let usual = match protocol {
            // The broker's default.
            Some(Protocol::Consumer) => Duration::from_secs(5).min(session / 3),
            _ => Duration::from_secs(3).min(session / 12),
        };
        let heartbeat = read("heartbeat.interval.ms").unwrap_or(usual);
        Self { session, heartbeat }
    }

    /// How long a successful commit proves membership. The session runs from the last heartbeat,
    /// which may be one interval older than the commit. A second interval is taken off as a margin.
    pub fn lease(self) -> Duration {
        self.session.saturating_sub(2 * self.heartbeat).max(self.session / 3)
    }
}

/// How a producing client sends.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Mode {
    /// In batches of this many bytes. Such a client stops for good at its first failure.
    Batching(usize),
    /// One record in each batch.
    Alone,
    /// One record in each batch, compressed with zstd at a high level.
    Compressed,
}

impl Connection {
    /// Makes each kind of client, with no broker to talk to. This finds faults that checking the
    /// properties one by one cannot: a missing certificate file, say, or SASL without a user name.
    pub fn verify(&self, protocol: Option<Protocol>) -> Result<(), Error> {
        let clients = [
            (self.group("verify", protocol), Kind::Member),
            (self.fetcher("verify", 1 << 20), Kind::Fetcher),
            (self.producer(Mode::Batching(self.batch_bytes())), Kind::Producer),
        ];
        clients.into_iter().try_for_each(|(mut config, kind)| {
            config.remove("bootstrap.servers");
            Client::new(self, &config, kind, &std::thread::current(), &Default::default())
                .map(crate::discard)
        })
    }

    /// With no `protocol`, the client commits for the group but never joins it.
    pub(crate) fn group(&self, group: &str, protocol: Option<Protocol>) -> ClientConfig {
        let mut config = self.consumer(
            group,
            &[
                // This is how a classic group's leader learns of added partitions.
                ("topic.metadata.refresh.interval.ms", "3000"),
                ("metadata.max.age.ms", "900000"),
            ],
        );
        // This client fetches nothing and only looks offsets up. The end of a log that it finds
        // must include the records of open transactions.
        config.set("isolation.level", "read_uncommitted");
        let specific = match protocol {
            None => return config,
            Some(Protocol::Classic) => {
                config.set("partition.assignment.strategy", "cooperative-sticky");
                let heartbeat = Timers::configured(self, protocol).heartbeat;
                config.set("heartbeat.interval.ms", heartbeat.as_millis().max(1).to_string());
                CLASSIC_MEMBER
            }
            Some(Protocol::Consumer) => {
                config.set("group.protocol", "consumer");
                CONSUMER_MEMBER
            }
        };
        for &name in MEMBER.iter().chain(specific) {
            if let Some(value) = self.properties.get(name) {
                config.set(name, value);
            }
        }
        config
    }

    /// The client's queue holds about `queue_bytes`, and one fetch brings at most that much again.
    pub(crate) fn fetcher(&self, group: &str, queue_bytes: usize) -> ClientConfig {
        let bytes = queue_bytes.to_string();
        // Only the `topic` debug log tells that a topic was recreated while it was being fetched.
        let debug =
            self.properties.get("debug").map_or("topic".to_owned(), |own| format!("topic,{own}"));
        self.consumer(
            group,
            &[
                ("enable.partition.eof", "true"),
                ("auto.offset.reset", "error"),
                ("queued.max.messages.kbytes", &(queue_bytes / 1024).to_string()),
                // The byte limit counts only values, so the number of messages is limited too.
                ("queued.min.messages", &(queue_bytes / MESSAGE_BYTES).to_string()),
                ("fetch.max.bytes", &bytes),
                ("max.partition.fetch.bytes", &queue_bytes.min(1 << 20).to_string()),
                ("fetch.queue.backoff.ms", "2"),
                ("fetch.wait.max.ms", &FETCH_WAIT.as_millis().to_string()),
            ],
        )
        // For a consumer this only has to stay below `fetch.max.bytes`.
        .set("message.max.bytes", "100000")
        .set("debug", debug)
        .set("log_level", "7")
        .set_log_level(RDKafkaLogLevel::Debug)
        .clone()
    }

    /// For a fetcher that reads changelogs to their ends.
    pub fn for_restores(&self) -> Self {
        let mut properties = self.properties.clone();
        properties.entry(QUICK_START.0.into()).or_insert(QUICK_START.1.into());
        properties.insert("isolation.level".into(), "read_committed".into());
        // Only a fetch that finds nothing tells of a log's end, so that one must be short.
        properties.insert("fetch.wait.max.ms".into(), "10".into());
        Self { properties, ..self.clone() }
    }

    /// The size of a batch for a topic that allows at least Kafka's default.
    pub(crate) fn batch_bytes(&self) -> usize {
        self.properties
            .get("batch.size")
            .and_then(|bytes| bytes.trim().parse().ok())
            .unwrap_or(960 << 10)
    }

    pub(crate) fn producer(&self, mode: Mode) -> ClientConfig {
        let mut config = self.base(&[
            ("enable.idempotence", "true"),
            ("allow.auto.create.topics", "false"),
            ("partitioner", "murmur2_random"),
            // A timeout would let a key's later output overtake the one that timed out.
            ("message.timeout.ms", "0"),
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", "2147483647"),
            // The broker decides what is too large.
            ("message.max.bytes", "100000000"),
            ("topic.metadata.propagation.max.ms", "2000"),
            ("topic.metadata.refresh.interval.ms", "3000"),
            ("metadata.max.age.ms", "900000"),
        ]);
        match mode {
            // Without the gapless guarantee, the client would go on after a refused batch and send
            // those behind it.
            Mode::Batching(bytes) => {
                config.set("batch.size", bytes.to_string()).set("enable.gapless.guarantee", "true")
            }
            Mode::Alone => config.set("batch.num.messages", "1"),
            Mode::Compressed => {
                config.remove("compression.codec").set("compression.type", "zstd");
                config.set("batch.num.messages", "1").set("compression.level", "12")
            }
        };
        config
    }

    /// Short, since a crashed host's open transaction holds up the next owner and every reader.
    pub(crate) fn transaction_timeout(&self) -> Duration {
        millis(&self.properties, "transaction.timeout.ms").unwrap_or(Duration::from_secs(10))
    }

    /// A producer for cuts. With a `group` it has a transactional id, which no other client ever has.
    pub(crate) fn cut_writer(&self, mode: Mode, group: Option<&str>) -> ClientConfig {
        let mut config = self.producer(mode);
        // A cut is sent all at once, so nothing more would come for a batch to wait for.
        config
            .remove("enable.gapless.guarantee")
            .remove("queue.buffering.max.ms")
            .set("linger.ms", "1");
        let Some(group) = group else { return config };
        // The broker turns a transaction away until the markers of the last one are written.
        for (name, value) in [("retry.backoff.ms", "2"), QUICK_START] {
            config.set(name, self.properties.get(name).map_or(value, String::as_str));
        }
        // Starting over from `brokers` strands a transaction's requests. A failed client is replaced anyway.
        config.remove("socket.timeout.ms").set("metadata.recovery.strategy", "none");
        config.set("transaction.timeout.ms", self.transaction_timeout().as_millis().to_string());
        config.set(
            "transactional.id",
            format!("{group}.{}.{:012x}", self.host_id, fastrand::u64(..1 << 48)),
        );
        config
    }

    /// For a client that only asks for metadata.
    pub(crate) fn inquirer(&self) -> ClientConfig {
        self.base(&[QUICK_START])
    }

    fn consumer(&self, group: &str, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = self.base(defaults);
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false");
        config
    }

    fn base(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let debugging = self.properties.contains_key("debug");
        config
            .set_log_level(if debugging {
                RDKafkaLogLevel::Debug
            } else {
                RDKafkaLogLevel::Warning
            })
            .set("bootstrap.servers", self.brokers.join(","))
            .set("client.id", &self.host_id)
            .set("log.thread.name", "false")
            .set("socket.keepalive.enable", "true")
            .set("socket.nagle.disable", "true")
            .set("reconnect.backoff.ms", "250")
            .set("reconnect.backoff.max.ms", "2000");
        for &(name, value) in defaults {
            config.set(name, value);
        }
        for (name, value) in &self.properties {
            if ![MEMBER, CLASSIC_MEMBER, CONSUMER_MEMBER]
                .iter()
                .any(|list| list.contains(&name.as_str()))
            {
                config.set(name, value);
            }
        }
        self.login.iter().for_each(|login| login.configure(&mut config));
        config
    }
}

pub(crate) fn millis(settings: &BTreeMap<String, String>, name: &str) -> Option<Duration> {
    settings.get(name)?.trim().parse().ok().map(Duration::from_millis)
}
