//! Which letters a window's filters let through.

use std::collections::BTreeMap;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use penstock_api::Refusal;
use penstock_api::letters::Window;
use penstock_config::ProcessorConfig;
use penstock_core::text::printable;
use penstock_core::{DeadLetter, FailureKind, Record, TopicPartition};
use penstock_kafka::Lookup;
use serde_json::Value;

use crate::{Decoder, Error, times};

const PATTERN_BYTES: usize = 200;

pub struct Filter<'a> {
    window: &'a Window,
    pub since_ms: Option<i64>,
    pub until_ms: Option<i64>,
    stored_key: Option<Vec<u8>>,
    /// Both in lower case.
    kind: Option<String>,
    reason: Option<String>,
    decoder: Decoder,
}

impl<'a> Filter<'a> {
    pub fn new(config: &ProcessorConfig, window: &'a Window) -> Result<Self, Refusal> {
        let time = |text: &String| {
            let fix =
                "give a time such as 2026-01-31T09:00:00Z, a day, or a duration ago such as 2h";
            times::parse(text).ok_or_else(|| Refusal::invalid(format!("{text:?} is no time"), fix))
        };
        let since_ms = window.since.as_ref().map(time).transpose()?;
        let until_ms = window.until.as_ref().map(time).transpose()?;
        if since_ms.zip(until_ms).is_some_and(|(since, until)| since > until) {
            return Err(Refusal::invalid("`since` lies after `until`", "swap them"));
        }
        let kind = window.kind.as_ref().map(|kind| kind.trim().to_lowercase().replace('_', "-"));
        let kinds = FailureKind::ALL.map(FailureKind::name);
        if let Some(kind) = kind.as_deref().filter(|kind| !kinds.contains(kind)) {
            let fix = format!("give one of: {}", kinds.join(", "));
            return Err(Refusal::invalid(format!("{kind:?} is no kind of failure"), fix));
        }
        let stored_key = window.key_base64.as_ref().map(|key| BASE64_STANDARD.decode(key.trim()));
        let stored_key = stored_key.transpose().map_err(|_| {
            Refusal::invalid("the key is not base64", "copy it from `penstock dlq show`")
        })?;
        // As an unset variable leaves it. A redrive would take every letter.
        if window.reason.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(Refusal::invalid("`reason` is empty", "give some text, or leave it out"));
        }
        let reason = window.reason.as_ref().map(|text| text.to_lowercase());
        let decoder = Decoder::new(config);
        Ok(Self { window, since_ms, until_ms, stored_key, kind, reason, decoder })
    }

    /// Takes off each range what is too old for `since`, so that it need not be read.
    pub fn narrow(
        &self,
        lookup: &Lookup,
        ranges: &mut BTreeMap<TopicPartition, Range<i64>>,
    ) -> Result<(), Error> {
        let Some(since_ms) = self.since_ms else { return Ok(()) };
        let firsts =
            lookup.offsets_at(&Vec::from_iter(ranges.keys().cloned()), Some(since_ms.max(0)))?;
        for (at, range) in ranges {
            let first =
                firsts.get(at).map_or(0, |&first| if first < 0 { range.end } else { first });
            range.start = range.start.max(first);
        }
        Ok(())
    }

    /// `redriven` is unknown if the notes cannot be read.
    pub fn takes(&mut self, letter: &DeadLetter, redriven: Option<bool>) -> bool {
        let (window, at_ms) = (self.window, letter.record.timestamp_ms().unwrap_or(0));
        self.since_ms.is_none_or(|since| since <= at_ms)
            && self.until_ms.is_none_or(|until| at_ms < until)
            && window.redriven.is_none_or(|wanted| redriven == Some(wanted))
            && self.kind.as_ref().is_none_or(|kind| *kind == letter.failure)
            && self.stored_key.as_deref().is_none_or(|key| letter.record.key() == Some(key))
            && self.reason.as_ref().is_none_or(|text| letter.message.to_lowercase().contains(text))
            && window.pattern.as_ref().is_none_or(|wanted| *wanted == pattern(&letter.message))
            && window.key.as_ref().is_none_or(|key| self.has_key(letter, key))
    }

    /// The letter's record with only its key and headers. The key is decoded if it is typed, and can be.
    pub fn key_of(&mut self, DeadLetter { record, origin, .. }: &DeadLetter) -> Record {
        let mut bare = record.with_parts(record.key(), None, &Vec::from_iter(record.headers()));
        let _ = self.decoder.decode(&origin.topic.name, &mut bare);
        bare
    }

    fn has_key(&mut self, letter: &DeadLetter, wanted: &str) -> bool {
        let Some(stored) = letter.record.key() else { return false };
        if stored == wanted.as_bytes() {
            return true;
        }
        let bare = self.key_of(letter);
        let json = bare.key().filter(|json| *json != stored);
        json.and_then(|json| serde_json::from_slice::<Value>(json).ok()).is_some_and(|key| {
            key == wanted || serde_json::from_str::<Value>(wanted).is_ok_and(|wanted| key == wanted)
        })
    }
}

/// What reasons that differ only in their ids have in common. The number of a status or a code stays.
pub fn pattern(reason: &str) -> String {
    let (mut pattern, mut last_word) = (String::new(), "");
    let is_in_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
    for piece in reason.split_inclusive(|c| !is_in_word(c)) {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let is_code = word.len() <= 5
            && ["status", "http", "code"].iter().any(|name| name.eq_ignore_ascii_case(last_word));
        pattern += if word.contains(|c: char| c.is_ascii_digit()) && !is_code { "#" } else { word };
        pattern += &piece[word.len()..];
        last_word = if word.is_empty() { last_word } else { word };
    }
    printable(pattern.as_bytes(), PATTERN_BYTES)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pattern_hides_ids_and_keeps_codes() {
        for (reason, pattern) in [
            ("order 1234 of ü-77 is empty", "order # of # is empty"),
            ("no user 3f2b8c1e-dead-beef-aaaa-0242ac120002.", "no user #."),
            ("status: 503 from shop-2", "status: 503 from #"),
            ("two\nlines", r"two\nlines"),
            ("", ""),
        ] {
            assert_eq!(super::pattern(reason), pattern);
        }
    }
}
