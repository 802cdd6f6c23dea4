//! JSON that keeps every digit. `serde_json::Value` would take two long ids for the same number.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 128;

/// Two are equal whatever their spacing, their order of keys, and how they spell a value.
#[derive(PartialEq, Serialize)]
#[serde(untagged)]
pub enum Json {
    Object(BTreeMap<String, Json>),
    List(Vec<Json>),
    Scalar(Scalar),
}

#[derive(Serialize)]
#[serde(transparent)]
pub struct Scalar(Box<RawValue>);

/// An object's members, in order and with repeats.
pub struct Members<'a>(pub Vec<(String, &'a RawValue)>);

/// A string's content. Unlike a `String`, it can hold half of a surrogate pair.
#[derive(Deserialize, PartialEq)]
struct Content(#[serde(with = "serde_bytes")] Vec<u8>);

impl Json {
    /// `None` unless the text is an object or a list, of at most [`MAX_DEPTH`] levels.
    pub fn container(text: &str) -> Option<Self> {
        let json = Self::parse(serde_json::from_str(text).ok()?, MAX_DEPTH)?;
        Some(json).filter(|json| !matches!(json, Self::Scalar(_)))
    }

    pub fn of(plain: impl Serialize) -> Self {
        let json = serde_json::value::to_raw_value(&plain).expect("plain data");
        Self::parse(&json, usize::MAX).expect("plain data")
    }

    fn parse(json: &RawValue, levels: usize) -> Option<Self> {
        let (text, inner) = (json.get(), |json| Self::parse(json, levels.checked_sub(1)?));
        Some(if text.starts_with('{') {
            let Members(members) = serde_json::from_str(text).ok()?;
            let member = |(name, json)| Some((name, inner(json)?));
            Self::Object(members.into_iter().map(member).collect::<Option<_>>()?)
        } else if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Self::List(items.into_iter().map(inner).collect::<Option<_>>()?)
        } else {
            Self::Scalar(Scalar(json.to_owned()))
        })
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        let both = [self.0.get(), other.0.get()];
        both[0] == both[1]
            || matches!(both.map(fraction), [Some(a), Some(b)] if a == b)
            || matches!(both.map(serde_json::from_str::<Content>), [Ok(a), Ok(b)] if a == b)
    }
}

/// The sign, the digits and the power of ten of a number that is not written as an integer.
/// To a typed consumer 1.50 is 1.5, but 1.0 is not 1.
fn fraction(text: &str) -> Option<(bool, String, i64)> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) || !text.contains(['.', 'e', 'E']) {
        return None;
    }
    let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{decimals}");
    let digits = all.trim_end_matches('0');
    let power = power.parse::<i64>().ok()?.checked_add(whole.len() as i64 - digits.len() as i64)?;
    Some(match digits.trim_start_matches('0') {
        "" => (false, String::new(), 0),
        digits => (text.starts_with('-'), digits.to_owned(), power),
    })
}

/// Serde's message without its position, which counts from the piece that was parsed.
pub fn problem_of(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem).to_owned()
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
