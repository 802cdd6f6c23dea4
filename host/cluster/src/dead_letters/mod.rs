//! Reading a processor's dead letters.

mod filter;
mod search;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use penstock_api::Refusal;
use penstock_api::letters::{Data, Letter, Place, Summary, Window};
use penstock_config::ProcessorConfig;
use penstock_core::text::printable;
use penstock_core::{DeadLetter, Record, TopicId, TopicPartition};
use penstock_kafka::Tool;

pub(crate) use self::filter::Filter;
use self::search::Search;
pub use self::search::{count, list};
use crate::{Decoder, Error, times, topics};

pub fn show(config: &ProcessorConfig, place: &Place) -> Result<Letter, Error> {
    let (window, mut found) = (window_of(place), None);
    let mut search = Search::new(config, &window)?;
    for (at, range) in std::mem::take(&mut search.ranges) {
        search.scan((&at, range), |_, letter, redriven| {
            found.replace((letter, redriven)).is_none()
        })?;
    }
    let (mut letter, redriven) = found.ok_or_else(|| missing(place))?;
    let undecoded =
        Decoder::new(config).decode(&letter.origin.topic.name, &mut letter.record).err();
    let record = &letter.record;
    Ok(Letter {
        undecoded,
        source_timestamp_ms: letter.origin.timestamp_ms,
        summary: summary(place.partition, &letter, redriven),
        key: record.key().map(Data::from),
        value: record.value().map(Data::from),
        headers: record
            .headers()
            .map(|(name, value)| {
                (String::from_utf8_lossy(name).into_owned(), value.map(Data::from))
            })
            .collect(),
    })
}

pub fn fetch(config: &ProcessorConfig, place: &Place) -> Result<DeadLetter, Error> {
    let (mut tool, mut found) = (Tool::new(&config.connection, &config.group)?, None);
    for (at, range) in ranges(config, &tool, &window_of(place))?.1 {
        tool.scan(&at, range, |_, records| {
            found = found.take().or_else(|| read(config, records.first()?));
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
    }
    Ok(found.ok_or_else(|| missing(place))?)
}

fn window_of(&Place { partition, offset }: &Place) -> Window {
    Window { partition: Some(partition), from: Some(offset), to: Some(offset), ..Window::default() }
}

fn missing(Place { partition, offset }: &Place) -> Refusal {
    Refusal::not_found(
        format!("this processor has no dead letter at offset {offset} of partition {partition}"),
        "see `penstock dlq list`",
    )
}

/// `None` unless this processor's group wrote it.
pub(crate) fn read(config: &ProcessorConfig, record: &Record) -> Option<DeadLetter> {
    let ours = |letter: &DeadLetter| {
        letter.group == config.group
            || (config.options.broadcast && config.is_broadcast_group(&letter.group))
    };
    DeadLetter::read(record).filter(ours)
}

/// [`topics::ranges`] of the dead-letter topic.
pub(crate) fn ranges(
    config: &ProcessorConfig,
    tool: &Tool,
    window: &Window,
) -> Result<(TopicId, BTreeMap<TopicPartition, Range<i64>>), Error> {
    let topic = config.dead_letter_topic.as_ref().ok_or_else(|| {
        Refusal::conflict(
            format!("{} has no dead-letter topic", config.name),
            "add `dead_letter_topic`",
        )
    })?;
    topics::ranges(&tool.lookup, topic, window)
}

fn summary(partition: i32, letter: &DeadLetter, redriven: Option<bool>) -> Summary {
    let DeadLetter { record, origin, .. } = letter;
    let millis = record.timestamp_ms().filter(|millis| (0..=times::LAST_MS).contains(millis));
    Summary {
        partition,
        offset: record.offset,
        at: millis.map(times::to_the_second),
        source_topic: origin.topic.name.to_string(),
        source_partition: origin.partition,
        source_offset: origin.offset,
        key_preview: record.key().map(|key| printable(key, 200)),
        failed_attempts: letter.failed_attempts,
        failure: letter.failure.clone(),
        message: letter.message.clone(),
        handler: letter.handler.clone(),
        redriven,
    }
}
