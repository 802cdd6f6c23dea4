//! Defaults, limits and contradictions within one processor's table.

use std::time::Duration;

use bytesize::{ByteSize, MIB};
use penstock_core::{Backoff, Batch, OnFailure, Options, Position};
use penstock_http::Endpoint;
use penstock_kafka::{Protocol, Timers};
use penstock_sandbox::{Grants, Limits, Reserved};
use penstock_settings::Declared;
use penstock_zookeeper::{Ensemble, is_valid_node_name};

use crate::kafka::Cluster;
use crate::table::Table;
use crate::topics::changelog_prefix;
use crate::{
    ConfigError, GroupProtocol, ProcessorConfig, TopicSet, delivery, file, flow, formats, http,
    postgres,
};

/// What a hand-over may take beyond `drain_timeout`, for its outputs and its last commit.
const HANDOVER_MARGIN: Duration = Duration::from_secs(15);

const fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

/// What the file says of them for all processors.
pub struct Servers {
    pub kafka: Cluster,
    pub ensemble: Option<Ensemble>,
    pub registry: Option<Endpoint>,
}

pub fn read(
    table: &Table<'_>,
    Servers { kafka, ensemble, registry }: &Servers,
    guest_memory: ByteSize,
) -> Result<ProcessorConfig, ConfigError> {
    let (mut options, mut limits) = (Options::default(), Limits::default());
    let entry: file::Processor =
        table.read(options.keys().into_iter().chain(limits.keys()).collect())?;
    if options.broadcast && !table.has("start_from") {
        options.start_from = Position::Latest;
    }
    let state = delivery::read(&entry, &mut options, table)?;
    let topics = subscription(&entry, table)?;
    let (concurrency, flow) = flow::read(&entry, &options, &topics, table)?;
    let mut config = ProcessorConfig {
        name: table.name("", "processor name", table.path[1])?,
        handler: table.source.resolve(&entry.handler),
        handler_place: table.place("handler"),
        group: group(&entry, table)?,
        connection: kafka.connection(&entry.kafka_properties, table)?,
        protocol: protocol(&entry, table, ensemble.as_ref())?,
        options,
        batch: entry.batch.as_ref().map(|entry| batch(entry, table)).transpose()?,
        concurrency,
        backoff: backoff(&entry.backoff, table)?,
        on_failure: on_failure(&entry, &topics, table)?,
        dead_letter_topic: entry.dead_letter_topic.as_ref().map(|topic| topic.trim().to_owned()),
        flow,
        limits: fit_memory(limits, guest_memory, table)?,
        grants: grants(&entry, (&topics, registry.as_ref()), table)?,
        topics,
        state,
        is_on_embedded_broker: false,
    };
    delivery::check(&mut config, table)?;
    postgres::check(&config, table)?;

    if config.grants.outputs.as_ref().is_some_and(TopicSet::has_patterns) {
        config.grants.reserved = Reserved {
            names: config.flow.private_topics().chain(&config.dead_letter_topic).cloned().collect(),
            prefix: config.state.map(|_| changelog_prefix(&config.group)),
            inputs: config.topics.clone(),
        };
    }
    fit_connection(&mut config, table)?;
    Ok(config)
}

fn subscription(entry: &file::Processor, table: &Table<'_>) -> Result<TopicSet, ConfigError> {
    if entry.topics.0.is_empty() {
        return table.refuse("topics", "`topics` is empty", "name at least one topic");
    }
    table.topics("topics", &entry.topics.0)
}

fn group(entry: &file::Processor, table: &Table<'_>) -> Result<String, ConfigError> {
    let group = entry.group.trim();
    if !(1..=200).contains(&group.len()) || group.contains(char::is_control) {
        return table.refuse(
            "group",
            format!("{group:?} is not a valid group id"),
            "use 1 to 200 printable characters",
        );
    }
    Ok(group.to_owned())
}

fn protocol(
    entry: &file::Processor,
    table: &Table<'_>,
    ensemble: Option<&Ensemble>,
) -> Result<GroupProtocol, ConfigError> {
    match (entry.group_protocol.map(|choice| choice.0), ensemble) {
        (None | Some(file::GroupProtocol::Classic), _) => {
            Ok(GroupProtocol::Kafka(Protocol::Classic))
        }
        (Some(file::GroupProtocol::Consumer), _) => Ok(GroupProtocol::Kafka(Protocol::Consumer)),
        (Some(file::GroupProtocol::ZooKeeper), None) => table.refuse(
            "group_protocol",
            "the file names no ZooKeeper servers",
            "add a [zookeeper] table with `servers`",
        ),
        (Some(file::GroupProtocol::ZooKeeper), _) if !is_valid_node_name(entry.group.trim()) => {
            table.refuse(
                "group",
                "this group id cannot name a ZooKeeper node",
                "choose one with no slash",
            )
        }
        (Some(file::GroupProtocol::ZooKeeper), Some(ensemble)) => {
            Ok(GroupProtocol::ZooKeeper(ensemble.clone()))
        }
    }
}

/// A default never contradicts what the user wrote.
fn backoff(backoff: &file::Backoff, table: &Table<'_>) -> Result<Backoff, ConfigError> {
    let default_initial = backoff.max.map_or(secs(1), |max| max.0.min(secs(1)));
    let initial = table.period(
        "backoff.initial",
        backoff.initial,
        default_initial.max(Duration::from_millis(1)),
    )?;
    let max = table.period("backoff.max", backoff.max, initial.max(secs(300)))?;
    if initial > max {
        return table.refuse(
            "backoff",
            "`backoff.initial` is longer than `backoff.max`",
            "lower `initial` or raise `max`",
        );
    }
    Ok(Backoff { initial, max })
}

fn batch(batch: &file::Batch, table: &Table<'_>) -> Result<Batch, ConfigError> {
    let usual = Batch::default();
    Ok(Batch {
        max_records: table.count(
            "batch.max_records",
            batch.max_records,
            usual.max_records as u64,
            1..=10_000,
        )? as usize,
        max_bytes: table.size(
            "batch.max_bytes",
            batch.max_bytes,
            usual.max_bytes as u64,
            1..=64 * MIB,
        )?,
        linger: table.period("batch.linger", batch.linger, usual.linger)?,
    })
}

fn on_failure(
    entry: &file::Processor,
    topics: &TopicSet,
    table: &Table<'_>,
) -> Result<OnFailure, ConfigError> {
    match (entry.on_failure.map(|choice| choice.0), &entry.dead_letter_topic) {
        (None | Some(file::OnFailure::Block), None) => Ok(OnFailure::Block),
        (Some(file::OnFailure::Skip), None) => Ok(OnFailure::Skip),
        (Some(file::OnFailure::DeadLetter), None) => table.refuse(
            "on_failure",
            "`on_failure` is \"dead-letter\", but there is no `dead_letter_topic`",
            "add `dead_letter_topic`",
        ),
        (
            choice @ (None | Some(file::OnFailure::DeadLetter | file::OnFailure::Block)),
            Some(topic),
        ) => {
            let topic = table.name("dead_letter_topic", "topic name", topic)?;
            if topics.matches(&topic) {
                let problem = format!(
                    "this processor reads its own dead-letter topic {topic}, so failures would loop"
                );
                return table.refuse(
                    "dead_letter_topic",
                    problem,
                    "choose a topic that `topics` does not match",
                );
            }
            Ok(match choice {
                Some(file::OnFailure::Block) => OnFailure::Block,
                _ => OnFailure::DeadLetter { topic },
            })
        }
        (Some(file::OnFailure::Skip), Some(_)) => table.refuse(
            "on_failure",
            "`dead_letter_topic` is set, but `on_failure` would never use it",
            "remove one of the two",
        ),
    }
}

fn fit_memory(limits: Limits, all: ByteSize, table: &Table<'_>) -> Result<Limits, ConfigError> {
    if limits.memory_limit > all && table.has("memory_limit") {
        let problem = format!("`memory_limit` is more than `host.guest_memory` ({all})");
        return table.refuse("memory_limit", problem, "lower it, or raise `host.guest_memory`");
    }
    Ok(Limits { memory_limit: limits.memory_limit.min(all), ..limits })
}

fn grants(
    entry: &file::Processor,
    (topics, registry): (&TopicSet, Option<&Endpoint>),
    table: &Table<'_>,
) -> Result<Grants, ConfigError> {
    let unusable = |(name, value): &(&String, &String)| {
        name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
    };
    if let Some((name, _)) = entry.env.0.iter().find(unusable) {
        return table.refuse(
            "env",
            format!("{name:?} cannot be an environment variable"),
            "use a name with no `=`, and no NUL anywhere",
        );
    }
    let outputs = table.topics("outputs", &entry.outputs.0)?;
    Ok(Grants {
        env: entry.env.0.clone().into_iter().collect(),
        formats: formats::read(entry, [topics, &outputs], registry, table)?,
        outputs: Some(outputs),
        reserved: Reserved::default(),
        http: http::policy(entry, table)?,
        database: entry
            .postgres
            .as_ref()
            .map(|_| postgres::read(entry.group.trim(), table))
            .transpose()?,
    })
}

/// Checks the client's properties against the processor's settings and against each other.
fn fit_connection(config: &mut ProcessorConfig, table: &Table<'_>) -> Result<(), ConfigError> {
    let own = table.place("kafka_properties");
    let place = if own.line == table.place("").line {
        table.source.place(&["kafka", "properties"])
    } else {
        own
    };
    let timers = Timers::configured(&config.connection, config.protocol.kafka());
    if timers.heartbeat * 3 > timers.session {
        let problem = "heartbeat.interval.ms is more than a third of session.timeout.ms";
        return Err(place.error(problem, "lower it, or leave it out"));
    }
    let properties = &mut config.connection.properties;
    if config.options.broadcast && properties.contains_key("group.instance.id") {
        let problem = "a broadcast group is deleted on leaving, which a static member never does";
        return table.refuse("broadcast", problem, "remove group.instance.id");
    }
    // The group waits this long for a member to finish its hand-over.
    let needed = (config.options.drain_timeout + HANDOVER_MARGIN).as_millis();
    let default = needed.max(timers.session.as_millis()).clamp(300_000, 86_400_000).to_string();
    let limit = properties.entry("max.poll.interval.ms".to_owned()).or_insert(default);
    if limit.parse().is_ok_and(|limit: u128| limit < needed) {
        let problem = format!("a hand-over may outlast max.poll.interval.ms ({limit})");
        return Err(place.error(problem, format!("raise it to {needed}, or lower `drain_timeout`")));
    }
    config.connection.verify(config.protocol.kafka()).map_err(|error| {
        let problem = format!("the Kafka client refuses these properties: {error}");
        let fix = match problem.contains("RC2") {
            true => {
                "turn the key store into PEM with `openssl pkcs12 -legacy -in FILE -out key.pem`"
            }
            false => "correct them",
        };
        place.error(problem, fix)
    })
}
