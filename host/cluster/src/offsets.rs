//! A group's commits: showing them, and moving them.

use std::collections::BTreeMap;

use penstock_api::Refusal;
use penstock_api::cluster::{Move, PartitionOffsets, Reset};
use penstock_api::state::StateChoice;
use penstock_config::ProcessorConfig;
use penstock_core::checkpoint::Checkpoint;
use penstock_core::{Committed, LogRange, StartPolicy, Topic, TopicId, TopicPartition};
use penstock_kafka::{Lookup, Tool};
use penstock_postgres::Database;

use crate::{Error, times};
use crate::{cells, database, groups, state, topics};

type Partitions = BTreeMap<TopicPartition, (TopicId, LogRange, Option<Committed>)>;

type Reapplied<'a> = (&'a Database, Vec<(Topic, i32, i64)>);

pub fn offsets(config: &ProcessorConfig) -> Result<Vec<PartitionOffsets>, Error> {
    let lookup = tool(config)?.lookup;
    let mut names = topics::sources(config, &lookup)?;
    names.extend(config.flow.private_topics().cloned());
    Ok(look_up(&lookup, &names)?
        .into_iter()
        .map(|(at, facts)| report(config.options.start_policy(), &at, facts))
        .collect())
}

/// Sparse acks and attempt counts go with the old commit.
pub fn reset(config: &ProcessorConfig, request: &Reset) -> Result<Vec<Move>, Error> {
    let tool = tool(config)?;
    check_state_choice(config, request)?;
    let names = topics::chosen(config, &tool.lookup, request.topic.as_ref())?;
    let mut chosen = look_up(&tool.lookup, &names)?;
    chosen.retain(|at, _| request.partition.is_none_or(|partition| partition == at.partition));
    if chosen.is_empty() {
        return Err(Refusal::not_found("no partition matches", "see `penstock offsets`").into());
    }
    let targets = targets(&request.to, &chosen, &tool.lookup)?;
    let reapplied = reapplied(config, request, &chosen, &targets)?;
    let forget = |commits| {
        reapplied
            .iter()
            .try_for_each(|(database, partitions)| database::forget(database, partitions, commits))
    };
    if !request.dry_run {
        groups::require_stopped(config)?;
        forget(false)?;
        let counts: BTreeMap<_, _> =
            chosen.keys().map(|at| (&at.topic, at.partition as u32 + 1)).collect();
        let mut marks = BTreeMap::new();
        for topic in counts.keys().filter(|_| config.is_exactly_once()) {
            state::settled_commits(&tool, topic)?;
            if let Some(choice) = request.state {
                marks.extend(state::marks_after(config, &tool, topic, choice)?);
            }
        }
        tool.commit(chosen.iter().zip(&targets).map(|((at, (topic_id, _, old)), &to)| {
            // What the group knew of its topics stays, so that no other partition's start changes.
            let Checkpoint { topic_entries, first_partitions, .. } = match old {
                Some(old) => Checkpoint::decode(&old.metadata).unwrap_or_default(),
                None => Checkpoint { topic_entries: Some(Vec::new()), ..Checkpoint::default() },
            };
            let whole_topic = request.partition.is_none().then(|| counts[&at.topic]);
            let checkpoint = Checkpoint {
                base: to,
                high_water: to,
                topic_id: *topic_id,
                first_partitions: first_partitions.or(whole_topic),
                topic_entries,
                changelog: marks.get(at).copied(),
                ..Checkpoint::default()
            };
            (at.clone(), to, checkpoint.encode_whole())
        }))?;
        // Only now: with the old commits and no receipts, the newest records would apply twice.
        forget(true)?;
        tracing::info!(
            processor = config.name,
            to = request.to,
            topic = request.topic,
            partition = request.partition,
            "an operator reset offsets"
        );
        // Kafka would have refused the commit, but it knows nothing of ZooKeeper's members.
        if config.protocol.kafka().is_none()
            && !groups::describe(config, config.group.clone())?.members.is_empty()
        {
            return Err(Refusal::conflict(
                "a member joined during the reset, and may undo it",
                "stop every host of the group, and reset again",
            )
            .into());
        }
    }
    let moves = chosen.into_iter().zip(targets).map(|((at, (.., commit)), to)| Move {
        topic: at.topic.to_string(),
        partition: at.partition,
        from: commit.map(|commit| commit.offset),
        to,
    });
    Ok(moves.collect())
}

/// The partitions whose writes are to be applied again, each with the offset from which.
fn reapplied<'a>(
    config: &'a ProcessorConfig,
    request: &Reset,
    chosen: &Partitions,
    targets: &[i64],
) -> Result<Option<Reapplied<'a>>, Refusal> {
    let moves = || chosen.iter().zip(targets.iter().copied());
    let goes_back = moves().any(|((_, (_, log, commit)), to)| {
        to < commit.as_ref().map_or(log.end, |commit| commit.offset)
    });
    match (database::written_by(config), request.reapply_writes) {
        (None, true) => Err(Refusal::invalid(
            format!("{} writes to no database", config.name),
            "leave out --reapply-writes",
        )),
        (Some(_), false) if goes_back => Err(Refusal::invalid(
            format!(
                "{} writes to a database, and records that are read again would write again",
                config.name
            ),
            "add --reapply-writes if that is what you want",
        )),
        (Some((database, _)), true) => {
            let partitions = moves().map(|((at, (id, ..)), to)| {
                (Topic { name: at.topic.clone(), id: *id }, at.partition, to)
            });
            Ok(Some((database, partitions.collect())))
        }
        (_, false) => Ok(None),
    }
}

/// The state belongs to the old commits, so there is no safe default.
fn check_state_choice(config: &ProcessorConfig, request: &Reset) -> Result<(), Refusal> {
    match request.state {
        None if config.state.is_some() => Err(Refusal::invalid(
            format!(
                "{} has state, which records that are read again would change again",
                config.name
            ),
            "add --state keep to go on with it, or --state clear to start from none",
        )),
        Some(StateChoice::Clear) if request.partition.is_some() => {
            Err(Refusal::invalid("state is cleared for whole topics", "leave out --partition"))
        }
        Some(_) => cells::options(config).map(drop),
        None => Ok(()),
    }
}

fn tool(config: &ProcessorConfig) -> Result<Tool, Error> {
    if config.options.broadcast {
        return Err(Refusal::conflict(
            format!("{} broadcasts, so each host has a disposable group of its own", config.name),
            "see a host's offsets with `penstock status`",
        )
        .into());
    }
    Ok(Tool::new(&config.connection, &config.group)?)
}

/// Topics that are missing are left out.
fn look_up(lookup: &Lookup, names: &[String]) -> Result<Partitions, Error> {
    let mut all = Partitions::new();
    for (name, info) in lookup.topics(names)? {
        let Ok(info) = info else { continue };
        let partitions = topics::partitions(&name, &info);
        // The commits come first, so that none can seem to lie beyond its log's end.
        let mut commits = lookup.committed(&partitions)?;
        for (at, log) in topics::logs(lookup, &partitions)? {
            let commit = commits.remove(&at);
            all.insert(at, (info.id, log, commit));
        }
    }
    Ok(all)
}

fn targets(to: &str, chosen: &Partitions, lookup: &Lookup) -> Result<Vec<i64>, Error> {
    let (word, logs) =
        (to.trim().to_lowercase(), chosen.iter().map(|(at, (_, log, _))| (at, *log)));
    if word == "earliest" || word == "latest" {
        return Ok(logs
            .map(|(_, log)| if word == "latest" { log.end } else { log.start })
            .collect());
    } else if let Ok(offset) = word.parse::<i64>() {
        let within = |(at, log): (_, LogRange)| match (log.start..=log.end).contains(&offset) {
            true => Ok(offset),
            false => Err(Refusal::invalid(
                format!("{at} has no offset {offset}"),
                format!("give {} to {}, or name another partition", log.start, log.end),
            )
            .into()),
        };
        return logs.map(within).collect();
    }
    let millis = times::parse(to).ok_or_else(|| {
        Refusal::invalid(format!("{to:?} is no place to reset to"), "give earliest, latest, an offset, a UTC time such as 2026-01-31T09:00:00Z, or a duration ago such as 2h")
    })?;
    let found =
        lookup.offsets_at(&chosen.keys().cloned().collect::<Vec<_>>(), Some(millis.max(0)))?;
    logs.map(|(at, log)| match found.get(at) {
        Some(&offset) => Ok(if offset < 0 { log.end } else { offset }),
        None => Err(Error::SilentLeader(at.clone())),
    })
    .collect()
}

/// Reads the commit as a host that took the partition over would.
fn report(
    policy: StartPolicy,
    at: &TopicPartition,
    (id, log, commit): (TopicId, LogRange, Option<Committed>),
) -> PartitionOffsets {
    let mut report = PartitionOffsets {
        topic: at.topic.to_string(),
        partition: at.partition,
        start: log.start,
        end: log.end,
        committed: commit.as_ref().map(|commit| commit.offset),
        lag: None,
        acked: Vec::new(),
        failing: Vec::new(),
        warning: None,
    };
    match commit.map(|commit| policy.resolve((id, at.partition), 0, log, Some(&commit))) {
        None => {}
        Some(Err(fault)) => report.warning = Some(fault.to_string()),
        Some(Ok(start)) => {
            let Checkpoint { unfinished, high_water, .. } = start.checkpoint;
            let cut =
                (high_water > log.end).then(|| "the log was cut back since this commit".to_owned());
            report.warning = start.warnings.first().map(ToString::to_string).or(cut);
            report.lag = Some((log.end - high_water).max(0) + unfinished.len() as i64);
            let nexts = unfinished.iter().skip(1).map(|entry| entry.offset).chain([high_water]);
            let runs =
                unfinished.iter().zip(nexts).map(|(entry, next)| (entry.offset + 1, next - 1));
            report.acked = runs.filter(|(first, last)| first <= last).collect();
            let failing = unfinished.iter().filter(|entry| entry.failed_attempts > 0);
            report.failing = failing.map(|entry| (entry.offset, entry.failed_attempts)).collect();
        }
    }
    report
}
