//! A processor's concurrency, its flow control and its private topics.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use penstock_core::{
    Blocklist, BreakerSettings, Flow, OnFailure, Options, Ordering, Quota, Shaping, Tier,
};

use crate::table::Table;
use crate::topics::topic_for_group;
use crate::values::{Concurrency, Period, Switch};
use crate::{ConfigError, TopicSet, file};

const MAX_CONCURRENCY: u64 = 10_000;
const MAX_TIERS: usize = 16;

/// Returns the most calls at once, and the policies.
pub fn read(
    entry: &file::Processor,
    options: &Options,
    topics: &TopicSet,
    table: &Table<'_>,
) -> Result<(usize, Flow), ConfigError> {
    let (min_concurrency, concurrency) = concurrency(entry, table)?;
    let broadcast = options.broadcast;
    let flow = Flow {
        rate_limit: entry.rate_limit.map(|rate| rate.0),
        partition_rate_limit: entry.partition_rate_limit.map(|rate| rate.0),
        quota: entry.key_quota.as_ref().map(|entry| quota(entry, table)).transpose()?,
        blocklist: entry
            .key_blocklist
            .as_ref()
            .map(|list| blocklist(list, entry, table))
            .transpose()?,
        compaction: entry
            .compaction
            .as_ref()
            .map(|compaction| linger(compaction, options, table))
            .transpose()?,
        retry_tiers: tiers(entry, table)?,
        breaker: breaker(entry, options, table)?,
        min_concurrency,
        redrive_topic: redrive_topic(entry, table)?.filter(|_| !broadcast),
    };
    let in_place = flow.quota.as_ref().is_some_and(|quota| quota.shaping.is_none());
    if in_place && options.ordering == Ordering::None {
        return table.refuse(
            "key_quota",
            "to be slowed in place, a key's records need to be queued in order",
            "remove `ordering`, or add a `shaping_topic`",
        );
    }
    let others = topics.names.iter().chain(&entry.dead_letter_topic).chain(&entry.outputs.0);
    let mut used: BTreeSet<&str> = others.map(|topic| topic.trim()).collect();
    for topic in flow.private_topics() {
        let key = match () {
            () if flow.retry_tiers.iter().any(|tier| tier.topic == *topic) => "retry_topics",
            () if flow.redrive_topic.as_ref() == Some(topic) => "redrive_topic",
            () => "key_quota.shaping_topic",
        };
        if broadcast {
            return table.refuse(key, format!("under `broadcast`, every host would write its own copies to {topic} and read them all"), format!("remove `{key}`"));
        } else if !used.insert(topic) {
            return table.refuse(
                key,
                format!("this processor has another use for {topic}"),
                format!("give `{key}` a topic of its own"),
            );
        }
    }
    Ok((concurrency, flow))
}

fn concurrency(
    entry: &file::Processor,
    table: &Table<'_>,
) -> Result<(Option<usize>, usize), ConfigError> {
    let count = |key, value, default| table.count(key, value, default, 1..=MAX_CONCURRENCY);
    if let Some(Concurrency(None)) = entry.concurrency {
        let max = count(
            "max_concurrency",
            entry.max_concurrency,
            entry.min_concurrency.map_or(0, |min| min.0).clamp(1000, MAX_CONCURRENCY),
        )?;
        let min = table.count("min_concurrency", entry.min_concurrency, max.min(4), 1..=max)?;
        Ok((Some(min as usize), max as usize))
    } else if entry.min_concurrency.or(entry.max_concurrency).is_some() {
        let key =
            if entry.min_concurrency.is_some() { "min_concurrency" } else { "max_concurrency" };
        table.refuse(
            key,
            format!("`{key}` has no effect on a fixed concurrency"),
            r#"remove it, or set `concurrency = "auto"`"#,
        )
    } else {
        Ok((None, count("concurrency", entry.concurrency.and_then(|fixed| fixed.0), 256)? as usize))
    }
}

fn quota(entry: &file::KeyQuota, table: &Table<'_>) -> Result<Quota, ConfigError> {
    let shaping = match (&entry.shaping_topic, entry.shaping_rate) {
        (None, None) => None,
        (None, Some(_)) => {
            return table.refuse(
                "key_quota.shaping_rate",
                "there is no `shaping_topic` for this rate",
                "add one, or remove `shaping_rate`",
            );
        }
        (Some(topic), rate) => Some(Shaping {
            topic: table.name("key_quota.shaping_topic", "topic name", topic)?,
            rate: rate.unwrap_or(entry.rate).0,
        }),
    };
    let burst =
        table.count("key_quota.burst", entry.burst, entry.rate.0.ceil() as u64, 1..=1_000_000)?;
    Ok(Quota { rate: entry.rate.0, burst: burst as u32, shaping })
}

fn blocklist(
    list: &file::KeyBlocklist,
    entry: &file::Processor,
    table: &Table<'_>,
) -> Result<Blocklist, ConfigError> {
    let mut keys: BTreeSet<Vec<u8>> = list.keys.iter().map(|key| key.clone().into()).collect();
    for (index, key) in list.keys_base64.iter().enumerate() {
        let problem = || format!("entry {} of `keys_base64` is not base64", index + 1);
        keys.insert(BASE64_STANDARD.decode(key.trim()).or_else(|_| {
            table.refuse(
                "key_blocklist.keys_base64",
                problem(),
                "use the standard alphabet, with padding",
            )
        })?);
    }
    let fate = match (list.action.0, &entry.dead_letter_topic) {
        (file::KeyAction::Skip, _) => OnFailure::Skip,
        (file::KeyAction::DeadLetter, Some(topic)) => {
            OnFailure::DeadLetter { topic: topic.trim().to_owned() }
        }
        (file::KeyAction::DeadLetter, None) => {
            return table.refuse(
                "key_blocklist.action",
                "`action` is \"dead-letter\", but there is no `dead_letter_topic`",
                "add `dead_letter_topic`",
            );
        }
    };
    Ok(Blocklist { keys: keys.into(), fate })
}

fn linger(
    compaction: &file::Compaction,
    options: &Options,
    table: &Table<'_>,
) -> Result<Duration, ConfigError> {
    if options.ordering != Ordering::Key {
        return table.refuse(
            "compaction",
            "compaction needs records to be queued by key",
            "remove `ordering`, or set it to \"key\"",
        );
    }
    table.period("compaction.linger", Some(compaction.linger), Duration::ZERO)
}

fn tiers(entry: &file::Processor, table: &Table<'_>) -> Result<Vec<Tier>, ConfigError> {
    let mut tiers = Vec::new();
    for (topic, delay) in &entry.retry_topics.0 {
        let fix = r#"write each like "orders.retry.1m" = "1m""#;
        let delay = humantime::parse_duration(&delay.trim().to_lowercase()).or_else(|_| {
            table.refuse("retry_topics", format!("the delay of {topic} is not a duration"), fix)
        })?;
        let delay = table.period("retry_topics", Some(Period(delay)), delay)?;
        if tiers.iter().any(|tier: &Tier| tier.delay == delay) || tiers.len() == MAX_TIERS {
            return table.refuse(
                "retry_topics",
                format!("{topic} is one tier too many"),
                format!("give up to {MAX_TIERS}, each with another delay"),
            );
        }
        tiers.push(Tier { delay, topic: table.name("retry_topics", "topic name", topic)? });
    }
    tiers.sort_by_key(|tier| tier.delay);
    Ok(tiers)
}

/// On by default wherever an outage would otherwise finish records that did nothing wrong.
fn breaker(
    processor: &file::Processor,
    options: &Options,
    table: &Table<'_>,
) -> Result<Option<BreakerSettings>, ConfigError> {
    let gives_up = match processor.on_failure {
        Some(choice) => !matches!(choice.0, file::OnFailure::Block),
        None => processor.dead_letter_topic.is_some(),
    };
    let defaults = file::Breaker::default();
    let entry = match &processor.breaker {
        Some(Switch(Some(entry))) => entry,
        None if gives_up && options.max_attempts != 1 => &defaults,
        _ => return Ok(None),
    };
    let failure_share = entry.failure_share.map_or(0.8, |share| share.0);
    if failure_share < 0.1 {
        return table.refuse(
            "breaker.failure_share",
            "at this share, a few bad records would open the breaker",
            "give 0.1 to 1",
        );
    }
    Ok(Some(BreakerSettings {
        min_keys: table.count("breaker.min_keys", entry.min_keys, 20, 1..=1000)? as usize,
        failure_share,
        probe_interval: table.period(
            "breaker.probe_interval",
            entry.probe_interval,
            Duration::from_secs(1),
        )?,
        ramp: table.period("breaker.ramp", entry.ramp, Duration::from_secs(5))?,
        patience: table.period("breaker.patience", entry.patience, Duration::from_secs(3600))?,
    }))
}

fn redrive_topic(
    entry: &file::Processor,
    table: &Table<'_>,
) -> Result<Option<String>, ConfigError> {
    Ok(match entry.redrive_topic.as_deref().map(str::trim) {
        Some("") => None,
        Some(topic) => Some(table.name("redrive_topic", "topic name", topic)?),
        None => Some(topic_for_group("redrive", entry.group.trim())),
    })
}
