//! `check --connect`: whether a processor's servers and topics are there, and whether it has each
//! right that it needs. It joins no group, and writes no record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use penstock_config::{Config, FleetConfig, GroupProtocol, ProcessorConfig};
use penstock_core::{Position, StateFault, TopicPartition};
use penstock_fleet::FleetTopic;
use penstock_kafka::{
    Code, Diagnostics, Error, Group, Lookup, NoteGroup, Protocol, Tool, TopicInfo, try_transactions,
};
use penstock_zookeeper::Inspector;

use crate::Decoder;

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Ok,
    /// The processor runs, but something works less well or not at all.
    Warning,
    Failure,
}

pub struct Finding {
    pub level: Level,
    pub text: String,
}

pub fn check_connection(config: &ProcessorConfig) -> Vec<Finding> {
    let diagnostics = Arc::new(Diagnostics::default());
    let id = match config.options.broadcast {
        true => format!("{}-bc{:016x}", config.group, 0),
        false => config.group.clone(),
    };
    let group = Group::new(&config.connection, &id, None, &std::thread::current(), &diagnostics);
    let found = group.and_then(|group| {
        let lookup = Lookup::new(group.clone());
        let found = check_topics(config, &lookup).map(|mut findings| {
            findings.extend(check_group(config, &id, &lookup));
            findings.extend(check_start_note(config));
            findings.extend(check_transactions(config, &lookup));
            findings.extend(check_changelogs(config, &lookup));
            findings
        });
        group.poll();
        found
    });
    let mut findings = found.unwrap_or_else(|error| {
        let cause = diagnostics.last_error().unwrap_or(error.message);
        let brokers = config.connection.brokers.join(",");
        let text = format!(
            "no answer from {brokers}: {cause}; check `kafka.brokers` and `kafka.properties`"
        );
        vec![Finding { level: Level::Failure, text }]
    });
    findings.extend(Decoder::new(config).survey(config).into_iter().map(|found| match found {
        Ok(text) => Finding { level: Level::Ok, text },
        Err(text) => Finding { level: Level::Failure, text },
    }));
    findings.extend(crate::database::check(config));
    if let GroupProtocol::ZooKeeper(ensemble) = &config.protocol {
        let granted = Inspector::connect(ensemble).and_then(|zookeeper| {
            zookeeper.is_live(&config.group).map(|_| zookeeper.granted_timeout())
        });
        let level = if granted.is_ok() { Level::Ok } else { Level::Failure };
        let text = match granted {
            Ok(granted) => format!("ZooKeeper grants a session timeout of {granted:?}"),
            Err(error) => format!("ZooKeeper: {error}"),
        };
        findings.push(Finding { level, text });
    }
    findings
}

pub fn check_fleet(config: &Config, fleet: &FleetConfig) -> Vec<Finding> {
    let (connection, group) = config.fleet_access();
    let tool = Tool::new(&connection, &group);
    let check = |topic: &FleetTopic| {
        let lookup = &tool.as_ref().map_err(ToString::to_string)?.lookup;
        match topic.find(lookup)? {
            Some(_) => topic.misfit(lookup).map_or(Ok("may be used"), Err),
            None => topic.create(lookup, true).map(|()| "can be created"),
        }
    };
    let finding = |topic: FleetTopic| match check(&topic) {
        Ok(how) => Finding { level: Level::Ok, text: format!("topic {} {how}", topic.name) },
        Err(text) => Finding { level: Level::Failure, text },
    };
    FleetTopic::both(&fleet.name).map(finding).into()
}

fn check_topics(config: &ProcessorConfig, lookup: &Lookup) -> Result<Vec<Finding>, Error> {
    let mut read = BTreeSet::from_iter(crate::topics::sources(config, lookup)?);
    let mut findings = Vec::new();
    if read.is_empty() {
        let text = "no topic matches `topics`; create one, or correct the pattern".to_owned();
        findings.push(Finding { level: Level::Failure, text });
    }
    let own = config.flow.private_topics().filter(|topic| config.needs(topic));
    let mut written: BTreeSet<String> = own.cloned().collect();
    read.extend(written.clone());
    written.extend(config.named_outputs().chain(&config.dead_letter_topic).cloned());
    let redrive = config.flow.redrive_topic.as_ref().filter(|_| config.dead_letter_topic.is_some());
    let names: Vec<String> = read.union(&written).chain(redrive).cloned().collect();
    let mut topics: BTreeMap<_, _> = lookup.topics(&names)?;
    if let Some((name, found)) = redrive.and_then(|name| topics.remove_entry(name))
        && found.map_or_else(
            |error| error.code == Code::TopicAuthorizationFailed,
            |topic| !topic.rights.read,
        )
    {
        let text = format!(
            "topic {name} cannot be read, so dead letters cannot be redriven; allow Read on it"
        );
        findings.push(Finding { level: Level::Warning, text });
    }
    for (name, found) in topics {
        let (level, text) = judge(found, read.contains(&name), written.contains(&name));
        findings.push(Finding { level, text: format!("topic {name} {text}") });
    }
    Ok(findings)
}

fn judge(found: Result<TopicInfo, Error>, is_read: bool, is_written: bool) -> (Level, String) {
    let (may_read, may_write) = match &found {
        Ok(topic) => (topic.rights.read, topic.rights.write),
        Err(error) if error.code == Code::TopicAuthorizationFailed => (false, false),
        Err(error) if error.code == Code::UnknownTopicOrPartition => {
            return (Level::Failure, "does not exist; create it".to_owned());
        }
        Err(error) => return (Level::Failure, format!("cannot be described: {error}")),
    };
    let lacking =
        [(is_read && !may_read).then_some("Read"), (is_written && !may_write).then_some("Write")];
    let lacking: Vec<&str> = lacking.into_iter().flatten().collect();
    match found {
        Ok(topic) if lacking.is_empty() && is_written && !topic.rights.describe_configs => {
            let text = "does not show its size limit, which takes refusals to learn; allow DescribeConfigs on it";
            (Level::Warning, text.to_owned())
        }
        Ok(topic) if lacking.is_empty() => {
            (Level::Ok, format!("has {} partition(s)", topic.partitions))
        }
        _ => (Level::Failure, format!("is denied; allow {} on it", lacking.join(" and "))),
    }
}

fn check_group(config: &ProcessorConfig, id: &str, lookup: &Lookup) -> Vec<Finding> {
    if let Some(reason) = lookup.lacks(config.protocol.kafka(), config.is_exactly_once()) {
        return vec![Finding { level: Level::Failure, text: reason.to_owned() }];
    }
    // The broker checks the right to the group first, and then finds that there is no such partition.
    let topic =
        crate::topics::sources(config, lookup).ok().and_then(|names| names.into_iter().next());
    let nowhere =
        TopicPartition { topic: topic.as_deref().unwrap_or("none").into(), partition: i32::MAX };
    let tried = lookup
        .committed(std::slice::from_ref(&nowhere))
        .and_then(|_| lookup.commit(&nowhere, 0, ""));
    let (level, text) = match tried.map_err(|error| (error.code, lookup.is_denied(&error))) {
        Err((code, true)) if code != Code::TopicAuthorizationFailed => {
            let which = if config.options.broadcast { "every group with its prefix" } else { "it" };
            (Level::Failure, format!("is denied; allow Read on {which}"))
        }
        Err((code @ (Code::OperationTimedOut | Code::WaitingForCoordinator), _)) => {
            (Level::Failure, format!("has no coordinator that answers: {code}"))
        }
        _ if config.protocol.kafka() == Some(Protocol::Consumer)
            && !config.connection.properties.contains_key("session.timeout.ms")
            && lookup.broker_timers().is_err() =>
        {
            let text = "does not show its session timeout; allow DescribeConfigs on it, or set session.timeout.ms";
            (Level::Warning, text.to_owned())
        }
        _ => (Level::Ok, "may be used".to_owned()),
    };
    vec![Finding {
        level,
        text: format!("group {} {text}", if config.options.broadcast { &config.group } else { id }),
    }]
}

fn check_transactions(config: &ProcessorConfig, lookup: &Lookup) -> Option<Finding> {
    if !config.is_exactly_once() || lookup.lacks(None, true).is_some() {
        return None;
    }
    Some(match try_transactions(&config.connection, &config.group) {
        Ok(()) => Finding { level: Level::Ok, text: "transactions may be written".to_owned() },
        Err(text) => Finding { level: Level::Failure, text },
    })
}

fn check_changelogs(config: &ProcessorConfig, lookup: &Lookup) -> Vec<Finding> {
    let check = |topic: String| {
        let changelog = config.changelog(&topic, lookup.topic(&topic).ok()?.partitions)?;
        let name = &changelog.name;
        let found = changelog.find(lookup).and_then(|found| match found {
            Err(StateFault::Missing(_)) => {
                Ok(changelog.create(lookup, &<_>::default(), true)?.map(|()| "can be created"))
            }
            found => Ok(found.map(|_| "may be used")),
        });
        let (level, text) = match found {
            Ok(Ok(how)) => (Level::Ok, format!("changelog {name} {how}")),
            Ok(Err(fault)) => (Level::Failure, format!("topic {topic} cannot be read: {fault}")),
            Err(error) => {
                (Level::Failure, format!("changelog {name} cannot be described: {error}"))
            }
        };
        Some(Finding { level, text })
    };
    let sources = config.state.and_then(|_| crate::topics::sources(config, lookup).ok());
    sources.into_iter().flatten().filter_map(check).collect()
}

fn check_start_note(config: &ProcessorConfig) -> Option<Finding> {
    if config.options.start_from == Position::Earliest {
        return None;
    }
    let note =
        NoteGroup { connection: config.connection.clone(), group: config.start_note_group()? };
    note.denial().map(|text| Finding { level: Level::Warning, text })
}
