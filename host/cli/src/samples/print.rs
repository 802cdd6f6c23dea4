//! Records written as samples, which are read back as the same bytes.

use std::fmt::{self, Display};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use penstock_core::{Origin, Record};
use serde_json::json;
use serde_json::value::RawValue;

use super::data::header_pairs;
use super::split::MAX_SAMPLE_BYTES;
use crate::table::{self, harmless_json};

/// An object on one line, with its members in the order in which they were added.
#[derive(Default)]
pub struct Line(Vec<String>);

impl Line {
    pub fn add(&mut self, name: &str, json: impl Display) {
        self.0.push(format!("\"{name}\": {}", harmless_json(&json.to_string())));
    }

    /// `embed` gives a text's form as an object or a list, if it has one.
    pub fn add_bytes(
        &mut self,
        name: &str,
        bytes: Option<&[u8]>,
        embed: impl FnOnce(&str) -> Option<String>,
    ) {
        let Some(bytes) = bytes else { return self.add(name, "null") };
        let text = str::from_utf8(bytes).ok();
        let json = text.map(|text| embed(text).unwrap_or_else(|| json!(text).to_string()));
        // Binary data can be valid UTF-8, and its escapes take six bytes each.
        match json.filter(|json| json.len() <= 2 * bytes.len() + 16) {
            Some(json) => self.add(name, json),
            None => self.add(&format!("{name}_base64"), json!(STANDARD.encode(bytes))),
        }
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{}}}", self.0.join(", "))
    }
}

/// `origin` is the identity that the handler sees, and `attempt` the one to repeat.
pub fn print_sample(record: &Record, origin: &Origin, attempt: u32) {
    let Origin { topic, partition, offset, timestamp_ms, .. } = origin;
    let mut line = Line::default();
    line.add("topic", json!(&*topic.name));
    line.add("partition", partition);
    line.add("offset", offset);
    timestamp_ms.filter(|&ms| ms > 0).into_iter().for_each(|ms| line.add("timestamp_ms", ms));
    if attempt > 1 {
        line.add("attempt", attempt);
    }
    line.add_bytes("key", record.key(), as_it_is);
    if record.headers().next().is_some() {
        line.add("headers", json!(header_pairs(record.headers())));
    }
    line.add_bytes("value", record.value(), as_it_is);
    let line = line.to_string();
    if line.len() > MAX_SAMPLE_BYTES {
        eprintln!("warning: at offset {offset}, the sample is over the 2 MiB that `test` reads");
    }
    table::print(line);
}

/// Only if none of its bytes would be lost or changed, since a handler may check a signature.
fn as_it_is(text: &str) -> Option<String> {
    let fits = text.starts_with(['{', '['])
        && serde_json::from_str::<&RawValue>(text).is_ok_and(|json| json.get() == text)
        && !text.contains(['\n', '\r'])
        && harmless_json(text) == text;
    fits.then(|| text.to_owned())
}
