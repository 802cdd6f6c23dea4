//! Exactly-once delivery and `state`, and what cannot go with them.

use std::time::Duration;

use penstock_core::{Delivery, Options, Ordering, StateOptions};
use penstock_settings::Declared;

use crate::table::Table;
use crate::{ConfigError, ProcessorConfig, file};

/// Readers see nothing until it is committed.
const COMMIT_INTERVAL: Duration = Duration::from_millis(100);

/// Reads the `state` table, and sets the defaults that follow from it and from `delivery`.
pub fn read(
    entry: &file::Processor,
    options: &mut Options,
    table: &Table<'_>,
) -> Result<Option<StateOptions>, ConfigError> {
    let mut state =
        entry.state.as_ref().and_then(|switch| switch.0.as_ref()).map(|_| StateOptions::default());
    if let Some(state) = &mut state {
        let own = table.below(&["state"]);
        if table.source.value(&own.path).is_some_and(|value| value.get_ref().is_table()) {
            own.read::<file::State>(state.keys())?;
        }
        if table.has("delivery") && options.delivery == Delivery::AtLeastOnce {
            let problem =
                "under at-least-once, a record that repeats would change its key's state twice";
            return table.refuse("delivery", problem, "remove `delivery`, or remove `state`");
        }
        options.delivery = Delivery::ExactlyOnce;
    }
    if options.delivery == Delivery::ExactlyOnce && !table.has("commit_interval") {
        options.commit_interval = COMMIT_INTERVAL;
    }
    Ok(state)
}

pub fn check(config: &mut ProcessorConfig, table: &Table<'_>) -> Result<(), ConfigError> {
    if !config.is_exactly_once() {
        return Ok(());
    }
    let cause = if config.state.is_some() { "`state`" } else { "exactly-once delivery" };
    if config.protocol.kafka().is_none() {
        let problem = format!(
            "{cause} needs a group that Kafka runs, since only that can fence a former owner"
        );
        return table.refuse("group_protocol", problem, r#"use "classic" or "consumer""#);
    } else if config.options.broadcast {
        let problem =
            format!("under `broadcast` every host handles every record, which rules out {cause}");
        return table.refuse("broadcast", problem, "remove one of the two");
    } else if config
        .connection
        .properties
        .get("isolation.level")
        .is_some_and(|level| !level.eq_ignore_ascii_case("read_committed"))
    {
        let problem = format!(
            "with this `isolation.level` it would handle aborted records too, which rules out {cause}"
        );
        let key = if config.state.is_some() { "state" } else { "delivery" };
        return table.refuse(key, problem, "remove that Kafka property");
    }
    let Some(state) = config.state else { return Ok(()) };
    let reorders = |key: &str| {
        let problem =
            format!("`state` needs each key's records in order, and `{key}` gives that up");
        table.refuse(key, problem, format!("remove `{key}`"))
    };
    let flow = &mut config.flow;
    if config.options.ordering == Ordering::None {
        return reorders("ordering");
    } else if !flow.retry_tiers.is_empty() {
        return reorders("retry_topics");
    } else if flow.quota.as_ref().is_some_and(|quota| quota.shaping.is_some()) {
        return reorders("key_quota.shaping_topic");
    } else if flow.compaction.is_some() {
        let problem = "`compaction` skips records, so `state` would miss them";
        return table.refuse("compaction", problem, "remove `compaction`");
    } else if flow.redrive_topic.take().is_some() && table.has("redrive_topic") {
        let problem = "a copy in the redrive topic would not find its key's state";
        return table.refuse("redrive_topic", problem, "remove it, and redrive with --to-source");
    } else if !state.per_topic && (config.topics.names.len() > 1 || config.topics.has_patterns()) {
        return table.refuse(
            "state",
            "topics do not share state, so a record of one would not see what another has stored, or cancel its timer",
            "merge them into one keyed topic with a first processor, or set `state.per_topic = true`",
        );
    }
    let mut written = config.named_outputs().chain(&config.dead_letter_topic);
    match written.find(|topic| config.is_changelog(topic)) {
        Some(topic) => table.refuse(
            "state",
            format!("{topic} is a name for this processor's changelogs"),
            "produce to another topic",
        ),
        None => Ok(()),
    }
}
