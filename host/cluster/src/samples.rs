//! Reading a few of a topic's records, with no trace in any group.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use penstock_api::Refusal;
use penstock_api::letters::Window;
use penstock_config::ProcessorConfig;
use penstock_core::{Origin, Record, Topic, TopicPartition};
use penstock_kafka::Tool;

use crate::{Error, topics};

const MAX_RECORDS: usize = 10_000;

/// The newest records, or those from the window's first offset on. Each partition's are in order.
pub fn read(
    config: &ProcessorConfig,
    topic: &str,
    window: &Window,
) -> Result<Vec<(Record, Origin)>, Error> {
    let limit =
        window.limit.filter(|limit| (1..=MAX_RECORDS).contains(limit)).ok_or_else(|| {
            Refusal::invalid(
                format!("a sample holds 1 to {MAX_RECORDS} records"),
                "change the limit",
            )
        })?;
    if !Topic::is_valid_name(topic) {
        let fix = format!("use {}", Topic::NAME_RULE);
        return Err(Refusal::invalid("this is no topic name", fix).into());
    }
    let mut tool = Tool::new(&config.connection, &config.group)?;
    let (id, mut ranges) = topics::ranges(&tool.lookup, topic, window)?;
    tool.keep_readable(&mut ranges)?;
    // Each with the latest time up to it in its partition, since producers' clocks differ.
    let mut found = Vec::new();
    for (at, range) in ranges {
        let records = match window.from {
            Some(_) => first(&mut tool, &at, range, limit)?,
            None => last(&mut tool, &at, range, limit)?,
        };
        let mut latest = None;
        for record in records {
            let origin = Origin {
                topic: Topic { name: at.topic.clone(), id },
                partition: at.partition,
                offset: record.offset,
                timestamp_ms: record.timestamp_ms(),
                failed_attempts: 0,
                due_ms: None,
            };
            latest = latest.max(origin.timestamp_ms);
            found.push((latest, (record, origin)));
        }
        found.sort_by_key(|(latest, _)| *latest);
        found.drain(..found.len().saturating_sub(limit));
    }
    Ok(found.into_iter().map(|(_, sample)| sample).collect())
}

fn first(
    tool: &mut Tool,
    at: &TopicPartition,
    range: Range<i64>,
    limit: usize,
) -> Result<Vec<Record>, Error> {
    let mut found = Vec::new();
    tool.scan(at, range, |_, records| {
        found.extend(records.into_iter().take(limit - found.len()));
        let wants_more = found.len() < limit;
        Ok::<_, Error>(if wants_more { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    Ok(found)
}

/// Compaction and transactions leave offsets with no record, so this looks ever further back.
fn last(
    tool: &mut Tool,
    at: &TopicPartition,
    mut range: Range<i64>,
    limit: usize,
) -> Result<Vec<Record>, Error> {
    let (mut found, mut reach) = (Vec::new(), limit as i64);
    while found.len() < limit && !range.is_empty() {
        let (start, mut earlier) = (range.start.max(range.end - reach), VecDeque::new());
        tool.scan(at, start..range.end, |_, records| {
            earlier.extend(records);
            earlier.drain(..earlier.len().saturating_sub(limit - found.len()));
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
        found.splice(..0, earlier);
        (range.end, reach) = (start, reach.saturating_mul(8));
    }
    Ok(found)
}
