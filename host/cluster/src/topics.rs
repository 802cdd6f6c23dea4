//! The topics that a processor reads and writes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::thread;
use std::time::Duration;

use penstock_api::Refusal;
use penstock_api::cluster::TopicReport;
use penstock_api::letters::Window;
use penstock_config::ProcessorConfig;
use penstock_core::{LogRange, TopicId, TopicPartition};
use penstock_kafka::{Code, Lookup, NewTopic, Tool, TopicInfo};

use crate::Error;

pub fn topics(config: &ProcessorConfig) -> Result<Vec<TopicReport>, Error> {
    let lookup = Tool::new(&config.connection, &config.group)?.lookup;
    let mut roles: Vec<(String, &str)> =
        sources(config, &lookup)?.into_iter().map(|name| (name, "source")).collect();
    let changelogs = Vec::from_iter(roles.iter().filter_map(|(name, _)| config.changelog(name, 0)));
    roles.extend(changelogs.into_iter().map(|changelog| (changelog.name, "changelog")));
    roles.extend(config.named_outputs().map(|name| (name.clone(), "output")));
    roles.extend(config.dead_letter_topic.iter().map(|name| (name.clone(), "dead-letters")));
    roles.extend(config.flow.private_topics().map(|name| (name.clone(), "private")));
    let mut reports = Vec::new();
    for (topic, role) in roles {
        let mut report =
            TopicReport { topic, role, id: None, partitions: None, records: None, error: None };
        match describe(&lookup, &report.topic)
            .and_then(|info| Ok((logs(&lookup, &partitions(&report.topic, &info))?, info)))
        {
            Ok((logs, info)) => {
                (report.id, report.partitions) = (Some(info.id.to_string()), Some(info.partitions));
                report.records = Some(logs.values().map(|log| log.end - log.start).sum());
            }
            Err(error @ (Error::NoSuchTopic(_) | Error::UnreadableTopic(..))) => {
                // The redrive topic is made when it is first needed.
                if role == "private" && !config.needs(&report.topic) {
                    continue;
                }
                report.error = Some(error.refusal().error);
            }
            Err(error) => return Err(error),
        }
        reports.push(report);
    }
    Ok(reports)
}

/// The names in `topics`, and those that its patterns match.
pub(crate) fn sources(
    config: &ProcessorConfig,
    lookup: &Lookup,
) -> Result<Vec<String>, penstock_kafka::Error> {
    let mut names = config.topics.names.clone();
    if config.topics.has_patterns() {
        names.extend(
            lookup
                .topic_names()?
                .into_iter()
                .filter(|name| config.reads(name) && !config.is_private(name)),
        );
    }
    Ok(Vec::from_iter(names))
}

/// The source topic that an operator has named, or else all of them.
pub(crate) fn chosen(
    config: &ProcessorConfig,
    lookup: &Lookup,
    topic: Option<&String>,
) -> Result<Vec<String>, Error> {
    match topic {
        Some(topic) if config.reads(topic) => Ok(vec![topic.clone()]),
        Some(topic) => {
            let problem = format!("this processor does not read {topic}");
            Err(Refusal::not_found(problem, "see `penstock topics`").into())
        }
        None => Ok(sources(config, lookup)?),
    }
}

/// `None` if it does not exist.
pub(crate) fn find(lookup: &Lookup, topic: &str) -> Result<Option<TopicInfo>, Error> {
    match lookup.topics(&[topic.to_owned()])?.remove(topic) {
        Some(Err(error)) if error.code != Code::UnknownTopicOrPartition => {
            Err(Error::UnreadableTopic(topic.to_owned(), error))
        }
        found => Ok(found.and_then(Result::ok)),
    }
}

pub(crate) fn describe(lookup: &Lookup, topic: &str) -> Result<TopicInfo, Error> {
    find(lookup, topic)?.ok_or_else(|| Error::NoSuchTopic(topic.to_owned()))
}

pub(crate) fn partitions(topic: &str, info: &TopicInfo) -> Vec<TopicPartition> {
    (0..info.partitions)
        .map(|partition| TopicPartition { topic: topic.into(), partition })
        .collect()
}

/// Every one's range, or an error: a command must not act on some of a topic unawares.
pub(crate) fn logs(
    lookup: &Lookup,
    partitions: &[TopicPartition],
) -> Result<BTreeMap<TopicPartition, LogRange>, Error> {
    let logs = lookup.log_ranges(partitions)?;
    match partitions.iter().find(|at| !logs.contains_key(at)) {
        Some(at) => Err(Error::SilentLeader(at.clone())),
        None => Ok(logs),
    }
}

/// The topic's id, and the part of the window that each partition holds now.
pub(crate) fn ranges(
    lookup: &Lookup,
    topic: &str,
    window: &Window,
) -> Result<(TopicId, BTreeMap<TopicPartition, Range<i64>>), Error> {
    let info = describe(lookup, topic)?;
    let choose = format!("name a partition from 0 to {}", info.partitions - 1);
    match window.partition {
        Some(partition) if !(0..info.partitions).contains(&partition) => {
            return Err(Refusal::not_found(
                format!("{topic} has no partition {partition}"),
                choose,
            )
            .into());
        }
        None if info.partitions > 1 && window.from.or(window.to).is_some() => {
            return Err(Refusal::invalid(
                format!("an offset means something else in each partition of {topic}"),
                choose,
            )
            .into());
        }
        _ if window.from.zip(window.to).is_some_and(|(from, to)| from > to) => {
            return Err(Refusal::invalid("`from` lies after `to`", "swap them").into());
        }
        _ => {}
    }
    let logs = logs(lookup, &partitions(topic, &info))?.into_iter();
    let chosen =
        logs.filter(|(at, _)| window.partition.is_none_or(|partition| partition == at.partition));
    let (from, until) =
        (window.from.unwrap_or(0), window.to.map_or(i64::MAX, |to| to.saturating_add(1)));
    Ok((info.id, chosen.map(|(at, log)| (at, log.start.max(from)..log.end.min(until))).collect()))
}

/// Makes a topic of one partition unless it exists, and waits until it has a leader.
pub(crate) fn create(lookup: &Lookup, topic: &str, settings: &[(&str, &str)]) -> Result<(), Error> {
    if !is_led(lookup, topic) {
        let new =
            NewTopic { name: topic, partitions: 1, replicas: -1, settings, is_dry_run: false };
        lookup.create_topic(&new).map_err(|error| {
            let with: String =
                settings.iter().map(|(name, value)| format!(" with {name}={value}")).collect();
            Refusal::unavailable(
                format!("cannot create {topic}: {error}"),
                format!("have it created{with}, and allow its use"),
            )
        })?;
        await_leader(lookup, topic);
    }
    Ok(())
}

pub(crate) fn await_leader(lookup: &Lookup, topic: &str) {
    (0..100)
        .take_while(|_| !is_led(lookup, topic))
        .for_each(|_| thread::sleep(Duration::from_millis(100)));
}

fn is_led(lookup: &Lookup, topic: &str) -> bool {
    describe(lookup, topic).is_ok_and(|info| info.leader(0).is_some())
}
