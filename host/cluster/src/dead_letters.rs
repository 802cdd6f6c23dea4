//! Reading a processor's dead letters.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use penstock_api::Refusal;
use penstock_api::letters::{Data, Letter, Place, Summary, Window};
use penstock_config::ProcessorConfig;
use penstock_core::text::printable;
use penstock_core::{DeadLetter, Record, TopicId, TopicPartition};
use penstock_kafka::Tool;

use crate::{Decoder, Error, topics};

const LISTED: (usize, usize) = (100, 10_000);

/// The oldest first, in each partition. Other groups' letters are left out.
pub fn list(config: &ProcessorConfig, window: &Window) -> Result<Vec<Summary>, Error> {
    let limit = window.limit.unwrap_or(LISTED.0);
    if limit > LISTED.1 {
        return Err(Refusal::invalid(
            format!("a list holds at most {} letters", LISTED.1),
            "lower the limit, and go on with `from`",
        )
        .into());
    }
    let mut tool = Tool::new(&config.connection, &config.group)?;
    let (mut letters, mut decoder) = (Vec::new(), Decoder::new(config));
    let (_, mut ranges) = ranges(config, &tool, window)?;
    tool.keep_readable(&mut ranges)?;
    for (at, range) in ranges {
        if letters.len() < limit {
            tool.scan(&at, range, |_, records| {
                let ours = records.iter().filter_map(|record| read(config, record));
                for mut letter in ours.take(limit - letters.len()) {
                    // Only the key is listed, and it is shown as it is if it cannot be decoded.
                    let headers = Vec::from_iter(letter.record.headers());
                    letter.record = letter.record.with_parts(letter.record.key(), None, &headers);
                    let _ = decoder.decode(&letter.origin.topic.name, &mut letter.record);
                    letters.push(summary(at.partition, &letter));
                }
                Ok::<_, Error>(if letters.len() < limit {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            })?;
        }
    }
    Ok(letters)
}

pub fn show(config: &ProcessorConfig, place: &Place) -> Result<Letter, Error> {
    let mut letter = fetch(config, place)?;
    let undecoded =
        Decoder::new(config).decode(&letter.origin.topic.name, &mut letter.record).err();
    let record = &letter.record;
    Ok(Letter {
        undecoded,
        summary: summary(place.partition, &letter),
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

pub fn fetch(
    config: &ProcessorConfig,
    &Place { partition, offset }: &Place,
) -> Result<DeadLetter, Error> {
    let mut tool = Tool::new(&config.connection, &config.group)?;
    let window =
        Window { partition: Some(partition), from: Some(offset), to: Some(offset), limit: None };
    let mut found = None;
    for (at, range) in ranges(config, &tool, &window)?.1 {
        tool.scan(&at, range, |_, records| {
            found = found.take().or_else(|| read(config, records.first()?));
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
    }
    found.ok_or_else(|| {
        Refusal::not_found(
            format!(
                "this processor has no dead letter at offset {offset} of partition {partition}"
            ),
            "see `penstock dlq list`",
        )
        .into()
    })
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

fn summary(partition: i32, letter: &DeadLetter) -> Summary {
    let DeadLetter { record, origin, .. } = letter;
    // The year 10000 has no such notation.
    let millis = record.timestamp_ms().filter(|millis| (0..253_402_300_800_000).contains(millis));
    let time = millis
        .map(|millis| std::time::UNIX_EPOCH + std::time::Duration::from_millis(millis as u64));
    Summary {
        partition,
        offset: record.offset,
        at: time.map(|time| humantime::format_rfc3339_seconds(time).to_string()),
        source_topic: origin.topic.name.to_string(),
        source_partition: origin.partition,
        source_offset: origin.offset,
        key_preview: record.key().map(|key| printable(key, 200)),
        failed_attempts: letter.failed_attempts,
        failure: letter.failure.clone(),
        message: letter.message.clone(),
        handler: letter.handler.clone(),
    }
}
