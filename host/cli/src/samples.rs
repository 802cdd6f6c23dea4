//! Sample records in JSON Lines: `{"key": "a", "value": {"any": "JSON"}, "headers": {"h": "v"}}`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::Path;
use std::{fmt, thread};

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use penstock_core::text::printable;
use penstock_core::{Header, Output};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

/// The embedded broker must be able to hold a record beside those that are still unfinished.
const MAX_LINE_BYTES: u64 = 2 << 20;
const SHAPE: &str = r#"write one object a line, such as {"key": "a", "value": {"id": 1}}"#;

pub struct Sample {
    /// The file and the line.
    pub place: String,
    /// Its topic is empty.
    pub record: Output,
    /// These three are for `penstock test` alone.
    pub offset: Option<i64>,
    pub attempt: Option<u32>,
    pub expect: Option<Box<RawValue>>,
}

/// Each line's sample, or what is wrong with it.
pub type Samples = mpsc::Receiver<Result<Sample, String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Line {
    key: Option<Box<RawValue>>,
    key_base64: Option<String>,
    value: Option<Box<RawValue>>,
    value_base64: Option<String>,
    headers: Option<Headers>,
    timestamp_ms: Option<i64>,
    offset: Option<i64>,
    attempt: Option<u32>,
    expect: Option<Box<RawValue>>,
}

/// An object, or a list of pairs. Order and repeated names are kept.
pub struct Headers(Vec<(String, Option<Box<RawValue>>)>);

/// Reads on a thread of its own, since a terminal may say nothing for hours.
pub fn open(path: Option<&Path>) -> Result<Samples> {
    let (name, input): (String, Box<dyn Read + Send>) = match path {
        Some(path) => {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            (path.display().to_string(), Box::new(file))
        }
        None => {
            if io::stdin().is_terminal() {
                eprintln!("Type records, and end with Ctrl-D: {SHAPE}");
            }
            ("standard input".to_owned(), Box::new(io::stdin()))
        }
    };
    let (sender, receiver) = mpsc::channel(64);
    thread::spawn(move || {
        let ended = read(BufReader::new(input), |number, sample| {
            let place = format!("{name}:{number}");
            let sample = sample
                .map_err(|problem| format!("{place}: {problem}"))
                .map(|sample| Sample { place, ..sample });
            sender.blocking_send(sample).is_ok()
        });
        if let Err(error) = ended {
            let _ = sender.blocking_send(Err(format!("{name}: {error}")));
        }
    });
    Ok(receiver)
}

fn read(
    mut input: impl BufRead,
    mut emit: impl FnMut(usize, Result<Sample, String>) -> bool,
) -> io::Result<()> {
    if matches!(input.fill_buf()?, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(io::Error::other("this is UTF-16\n  fix: save the file as UTF-8"));
    }
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let sample = if line.len() as u64 > MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            Err("the line is longer than the limit of 2 MiB\n  fix: try such records on real Kafka"
                .to_owned())
        } else if text.is_empty() {
            continue;
        } else {
            parse(text).map_err(|problem| {
                format!("{}\n  fix: {SHAPE}", printable(problem.as_bytes(), 400))
            })
        };
        if !emit(number, sample) {
            break;
        }
    }
    Ok(())
}

fn parse(text: &[u8]) -> Result<Sample, String> {
    if !text.starts_with(b"{") {
        return Err("this is not a JSON object".to_owned());
    }
    let line: Line = serde_json::from_slice(text)
        .map_err(|error| error.to_string().replace("at line 1 column", "at column"))?;
    if line.timestamp_ms.is_some_and(|millis| millis <= 0) {
        return Err("`timestamp_ms` is not positive".to_owned());
    }
    let record = Output {
        key: field("key", line.key.as_deref(), line.key_base64)?,
        value: field("value", line.value.as_deref(), line.value_base64)?,
        headers: line.headers.map(Headers::into_list).transpose()?.unwrap_or_default(),
        timestamp_ms: line.timestamp_ms,
        ..Output::default()
    };
    Ok(Sample {
        place: String::new(),
        record,
        offset: line.offset,
        attempt: line.attempt,
        expect: line.expect,
    })
}

pub fn field(
    name: &str,
    json: Option<&RawValue>,
    base64: Option<String>,
) -> Result<Option<Vec<u8>>, String> {
    match (json, base64) {
        (Some(_), Some(_)) => Err(format!("both `{name}` and `{name}_base64` are given")),
        (json, None) => json.map(bytes).transpose(),
        (None, Some(text)) => {
            STANDARD.decode(text).map(Some).map_err(|error| format!("`{name}_base64`: {error}"))
        }
    }
}

/// A string stands for its text, and any other JSON for itself, exactly as written.
fn bytes(json: &RawValue) -> Result<Vec<u8>, String> {
    match json.get() {
        text if text.starts_with('"') => {
            serde_json::from_str(text).map(String::into_bytes).map_err(|error| error.to_string())
        }
        other => Ok(other.into()),
    }
}

impl Headers {
    pub fn into_list(self) -> Result<Vec<Header>, String> {
        let header = |(name, value): (String, Option<Box<RawValue>>)| {
            Ok(Header { name: name.into_bytes(), value: value.as_deref().map(bytes).transpose()? })
        };
        self.0.into_iter().map(header).collect()
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Headers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("headers as an object, or as a list of [name, value] pairs")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(pair) = list.next_element()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}
