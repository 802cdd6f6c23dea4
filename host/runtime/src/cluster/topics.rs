//! The topics that a processor reads and writes.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use penstock_core::{LogRange, TopicPartition};
use penstock_kafka::{Code, Lookup, Tool, TopicInfo};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Refusal;
use crate::config::ProcessorConfig;

#[derive(Serialize, JsonSchema)]
pub struct TopicReport {
    pub topic: String,
    /// `source`, `output`, `dead-letters` or `private`.
    pub role: &'static str,
    pub id: Option<String>,
    pub partitions: Option<i32>,
    /// Offsets between the logs' starts and ends.
    pub records: Option<i64>,
    pub error: Option<String>,
}

pub fn topics(config: &ProcessorConfig) -> Result<Vec<TopicReport>, Refusal> {
    let lookup = Tool::new(&config.connection, &config.group)?.lookup;
    let mut roles: Vec<(String, &str)> =
        sources(config, &lookup)?.into_iter().map(|name| (name, "source")).collect();
    roles.extend(config.grants.outputs.iter().flatten().map(|name| (name.clone(), "output")));
    roles.extend(config.dead_letter_topic.iter().map(|name| (name.clone(), "dead-letters")));
    roles.extend(config.flow.private_topics().map(|name| (name.clone(), "private")));
    let mut reports = Vec::new();
    for (topic, role) in roles {
        let mut report =
            TopicReport { topic, role, id: None, partitions: None, records: None, error: None };
        match describe(&lookup, &report.topic)
            .and_then(|info| Ok((logs(&lookup, &report.topic, &info)?, info)))
        {
            Ok((logs, info)) => {
                (report.id, report.partitions) = (Some(info.id.to_string()), Some(info.partitions));
                report.records = Some(logs.values().map(|log| log.end - log.start).sum());
            }
            Err(refusal)
                if refusal.status == 404 && role == "private" && !config.needs(&report.topic) =>
            {
                continue;
            }
            Err(refusal) if refusal.status == 404 => report.error = Some(refusal.error),
            Err(refusal) => return Err(refusal),
        }
        reports.push(report);
    }
    Ok(reports)
}

/// The names in `topics`, and those that its patterns match.
pub(super) fn sources(
    config: &ProcessorConfig,
    lookup: &Lookup,
) -> Result<Vec<String>, penstock_kafka::Error> {
    let mut names = config.topics.names.clone();
    if config.topics.has_patterns() {
        names.extend(
            lookup
                .topic_names()?
                .into_iter()
                .filter(|name| config.topics.matches(name) && !config.is_private(name)),
        );
    }
    Ok(Vec::from_iter(names))
}

/// `None` if it does not exist.
pub(super) fn find(lookup: &Lookup, topic: &str) -> Result<Option<TopicInfo>, Refusal> {
    match lookup.topics(&[topic.to_owned()])?.remove(topic) {
        Some(Err(error)) if error.code != Code::UnknownTopicOrPartition => Err(Refusal::not_found(
            format!("the topic {topic} cannot be read: {error}"),
            "check its access rights",
        )),
        found => Ok(found.and_then(Result::ok)),
    }
}

pub(super) fn describe(lookup: &Lookup, topic: &str) -> Result<TopicInfo, Refusal> {
    find(lookup, topic)?.ok_or_else(|| {
        Refusal::not_found(
            format!("the topic {topic} does not exist"),
            "create it, or correct its name",
        )
    })
}

/// Every partition's range, or an error: a command must not act on some of a topic unawares.
pub(super) fn logs(
    lookup: &Lookup,
    topic: &str,
    info: &TopicInfo,
) -> Result<BTreeMap<TopicPartition, LogRange>, Refusal> {
    let all: Vec<_> = (0..info.partitions)
        .map(|partition| TopicPartition { topic: topic.into(), partition })
        .collect();
    let logs = lookup.log_ranges(&all)?;
    match all.iter().find(|at| !logs.contains_key(at)) {
        Some(at) => Err(silent_leader(at)),
        None => Ok(logs),
    }
}

pub(super) fn silent_leader(at: &TopicPartition) -> Refusal {
    Refusal::unavailable(format!("the leader of {at} does not answer"), "try again")
}

/// Makes a topic of one partition unless it exists, and waits until it has a leader.
pub(super) fn create(
    lookup: &Lookup,
    topic: &str,
    settings: &[(&str, &str)],
) -> Result<(), Refusal> {
    let is_led = || describe(lookup, topic).is_ok_and(|info| info.leader(0).is_some());
    if !is_led() {
        lookup.create_topic(topic, settings).map_err(|error| {
            let with: String =
                settings.iter().map(|(name, value)| format!(" with {name}={value}")).collect();
            Refusal::unavailable(
                format!("cannot create {topic}: {error}"),
                format!("have it created{with}, and allow its use"),
            )
        })?;
        (0..100).take_while(|_| !is_led()).for_each(|_| thread::sleep(Duration::from_millis(100)));
    }
    Ok(())
}
