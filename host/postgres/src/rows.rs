//! A query's result, from the server's text to the JSON that `docs/turns.md` lays out.

use std::borrow::Cow;

use chrono::{Datelike, NaiveDateTime, TimeDelta};
use serde_json::json;

use crate::pipeline::{Answers, fields};

/// What a guest makes of a value's text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind(pub &'static str);

impl Kind {
    /// Each with the ids of its types. Any other type is the last.
    pub const ALL: [(&'static str, &'static [u32]); 12] = [
        ("int", &[20, 21, 23, 26]),
        ("float", &[700, 701]),
        ("numeric", &[1700]),
        ("bool", &[16]),
        ("bytes", &[17]),
        ("date", &[1082]),
        ("time", &[1083]),
        ("timestamp", &[1114]),
        ("timestamptz", &[1184]),
        ("uuid", &[2950]),
        ("json", &[114, 3802]),
        ("text", &[25, 1043]),
    ];

    pub(crate) fn of(type_id: u32) -> Option<Self> {
        Self::ALL.iter().find(|(_, ids)| ids.contains(&type_id)).map(|(name, _)| Self(name))
    }

    fn convert(self, text: &str) -> Cow<'_, str> {
        match self.0 {
            "bytes" => text.trim_start_matches(r"\x").into(),
            "timestamp" => {
                time_of(text).and_then(|time| iso(time, "")).map_or(text.into(), Cow::from)
            }
            "timestamptz" => {
                in_utc(text).and_then(|time| iso(time, "Z")).map_or(text.into(), Cow::from)
            }
            _ => text.into(),
        }
    }
}

/// `kinds` has each column's, and whether it is an array. `None` once it is longer than `max_bytes`.
pub fn to_json(answers: &Answers, kinds: &[(Kind, bool)], max_bytes: usize) -> Option<Vec<u8>> {
    let columns = Vec::from_iter(
        answers.columns.iter().zip(kinds).map(|((name, _), (kind, _))| [name, kind.0]),
    );
    let mut json = format!("{{\"columns\":{},\"rows\":[", json!(columns)).into_bytes();
    for (index, row) in answers.rows.iter().enumerate() {
        json.extend_from_slice(if index == 0 { b"[" } else { b",[" });
        for (index, (field, &(kind, is_array))) in fields(row).zip(kinds).enumerate() {
            json.extend((index > 0).then_some(b','));
            match field.map(String::from_utf8_lossy) {
                None => json.extend_from_slice(b"null"),
                Some(text) if is_array => write_array(&text, kind, &mut json),
                Some(text) => write_value(&text, kind, &mut json),
            }
        }
        json.push(b']');
        (json.len() <= max_bytes).then_some(())?;
    }
    json.extend_from_slice(b"]}");
    Some(json)
}

fn write_value(text: &str, kind: Kind, json: &mut Vec<u8>) {
    serde_json::to_writer(json, &kind.convert(text)).expect("text goes into memory");
}

/// Bounds that do not start at 1 come before the first brace, and are left out.
fn write_array(text: &str, kind: Kind, json: &mut Vec<u8>) {
    let mut chars = text.chars().skip_while(|&c| c != '{').peekable();
    while let Some(first) = chars.next() {
        let mut item = String::new();
        match first {
            '{' => json.push(b'['),
            '}' => json.push(b']'),
            ',' => json.push(b','),
            '"' => {
                while let Some(c) = chars.next().filter(|&c| c != '"') {
                    item.extend(if c == '\\' { chars.next() } else { Some(c) });
                }
                write_value(&item, kind, json);
            }
            _ => {
                item.extend(
                    [first]
                        .into_iter()
                        .chain(std::iter::from_fn(|| chars.next_if(|c| !",}".contains(*c)))),
                );
                if item == "NULL" {
                    json.extend_from_slice(b"null")
                } else {
                    write_value(&item, kind, json)
                }
            }
        }
    }
}

fn time_of(text: &str) -> Option<NaiveDateTime> {
    NaiveDateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f").ok()
}

/// The offset is hours, and minutes and seconds if it has any.
fn in_utc(text: &str) -> Option<NaiveDateTime> {
    let (local, offset) = text.split_at(text.rfind(['+', '-'])?);
    let parts = offset[1..]
        .split(':')
        .zip([3600, 60, 1])
        .map(|(part, unit)| Some(part.parse::<i64>().ok()? * unit));
    let seconds = parts.sum::<Option<i64>>()? * if offset.starts_with('-') { -1 } else { 1 };
    time_of(local)?.checked_sub_signed(TimeDelta::seconds(seconds))
}

fn iso(time: NaiveDateTime, zone: &str) -> Option<String> {
    (1..=9999)
        .contains(&time.year())
        .then(|| format!("{}{zone}", time.format("%Y-%m-%dT%H:%M:%S%.f")))
}
