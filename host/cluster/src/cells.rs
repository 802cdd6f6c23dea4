//! Reading committed state from its changelog. A key may be anywhere in a partition's, so all of
//! that is read.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range, RangeBounds};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use penstock_api::Refusal;
use penstock_api::letters::Window;
use penstock_api::state::{CellPage, CellQuery, CellReport};
use penstock_config::ProcessorConfig;
use penstock_core::{CallState, Cell, DeadLetter, StateOptions, TimerCall, TopicPartition};
use penstock_kafka::Tool;

use crate::times::{self, to_the_millisecond as time};
use crate::{Error, topics};

pub const MAX_PAGE_CELLS: usize = 10_000;
/// Deleted keys take room too while a page is collected. Past this, it ends early.
const MAX_PAGE_KEYS: usize = 100_000;

/// Where to look. The topic may be left out if the processor reads only one.
#[derive(Default)]
pub struct Scope {
    pub topic: Option<String>,
    pub partition: Option<i32>,
}

/// By key and partition, and the first key that found no room.
type Found = (BTreeMap<(Vec<u8>, i32), Cell>, Option<Vec<u8>>);

/// In the order of their keys.
pub fn list(
    config: &ProcessorConfig,
    scope: &Scope,
    keys: impl RangeBounds<Vec<u8>>,
    limit: usize,
) -> Result<CellPage, Error> {
    let mut tool = Tool::new(&config.connection, &config.group)?;
    let topic = one_topic(config, &tool, scope)?;
    let (cells, next) = read(config, &mut tool, (&topic, scope.partition), keys, limit)?;
    let report = |((key, partition), cell): (&(Vec<u8>, i32), &Cell)| {
        let contents = cell.contents();
        CellReport {
            topic: topic.clone(),
            partition: *partition,
            key: key[..].into(),
            value: contents.value.map(Into::into),
            written: time(contents.written_ms),
            timers: contents.timers.iter().map(|it| (it.name.to_owned(), time(it.at_ms))).collect(),
        }
    };
    Ok(CellPage { cells: cells.iter().map(report).collect(), next: next.map(|key| key[..].into()) })
}

pub fn get(config: &ProcessorConfig, query: CellQuery) -> Result<Vec<CellReport>, Error> {
    let key = key_from(query.key, query.base64)?;
    let scope = Scope { topic: query.topic, partition: query.partition };
    Ok(list(config, &scope, key.clone()..=key, 1)?.cells)
}

pub fn key_from(text: String, is_base64: bool) -> Result<Vec<u8>, Refusal> {
    let invalid =
        |_| Refusal::invalid("the key is not base64", "copy it from `penstock state list`");
    if is_base64 { BASE64_STANDARD.decode(text).map_err(invalid) } else { Ok(text.into_bytes()) }
}

/// What the letter would find if it were redriven now.
pub fn for_letter(
    config: &ProcessorConfig,
    letter: &DeadLetter,
) -> Result<Option<CallState>, Error> {
    let DeadLetter { record, origin, .. } = letter;
    let Some((state, key)) = config.state.zip(record.key()) else { return Ok(None) };
    let mut tool = Tool::new(&config.connection, &config.group)?;
    let at = (&*origin.topic.name, Some(origin.partition));
    let cell = read(config, &mut tool, at, key.to_vec()..=key.to_vec(), 1)?.0.into_values().next();
    let now_ms = times::now_ms();
    let is_timer = TimerCall::is_for(record, &config.group);
    Ok(Some(CallState::new(cell.unwrap_or_default(), record, (&state, now_ms), is_timer)))
}

pub(crate) fn options(config: &ProcessorConfig) -> Result<StateOptions, Refusal> {
    config.state.ok_or_else(|| {
        Refusal::conflict(format!("{} has no `state`", config.name), "name a processor that has")
    })
}

pub(crate) fn one_topic(
    config: &ProcessorConfig,
    tool: &Tool,
    scope: &Scope,
) -> Result<String, Error> {
    options(config)?;
    match <[String; 1]>::try_from(topics::chosen(config, &tool.lookup, scope.topic.as_ref())?) {
        Ok([topic]) => Ok(topic),
        Err(all) => {
            let fix = format!("give --topic one of: {}", all.join(", "));
            Err(Refusal::invalid("each topic has its own state", fix).into())
        }
    }
}

pub(crate) fn read(
    config: &ProcessorConfig,
    tool: &mut Tool,
    (topic, partition): (&str, Option<i32>),
    keys: impl RangeBounds<Vec<u8>>,
    limit: usize,
) -> Result<Found, Error> {
    let name = config.changelog(topic, 0).expect("it has state").name;
    let (_, mut ranges) =
        topics::ranges(&tool.lookup, &name, &Window { partition, ..Window::default() })?;
    tool.keep_readable(&mut ranges)?;
    let ((mut cells, mut next), mut live) = (Found::default(), 0);
    let counts = |cell: &Cell| usize::from(cell.stored().is_some());
    for (at, range) in ranges {
        tool.scan(&at, range, |_, records| {
            for record in records {
                let key = record.key().unwrap_or_default().to_vec();
                if !keys.contains(&key) || next.as_ref().is_some_and(|next| key >= *next) {
                    continue;
                }
                let cell = Cell::from_stored(record.value()).map_err(|error| {
                    Refusal::conflict(
                        format!("offset {} of {at}: {error}", record.offset),
                        "upgrade Penstock",
                    )
                })?;
                live += counts(&cell);
                live -= cells.insert((key, at.partition), cell).as_ref().map_or(0, counts);
                // A page has all the cells of its last key, so that the next page gets further.
                while (live > limit || cells.len() > MAX_PAGE_KEYS)
                    && let Some(((last, _), ((first, _), _))) =
                        cells.keys().next_back().zip(cells.first_key_value())
                    && last != first
                {
                    let last = last.clone();
                    live -= cells.split_off(&(last.clone(), 0)).values().map(counts).sum::<usize>();
                    next = Some(last);
                }
            }
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
    }
    cells.retain(|_, cell| cell.stored().is_some());
    Ok((cells, next))
}

/// Whether any of these offsets of a changelog holds a committed record.
pub(crate) fn has_records(
    tool: &mut Tool,
    (topic, partition): (&str, i32),
    offsets: Range<i64>,
) -> Result<bool, Error> {
    let mut has_any = false;
    tool.scan(&TopicPartition { topic: topic.into(), partition }, offsets, |_, records| {
        has_any = !records.is_empty();
        Ok::<_, Error>(if has_any { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(has_any)
}
