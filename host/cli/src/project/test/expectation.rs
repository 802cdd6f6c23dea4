//! A sample's `expect`, and how an outcome differs from it. What it leaves out is not compared.

use std::fmt::Display;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use penstock_core::text::printable;
use penstock_core::{Header, Outcome, Output, Verdict};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::samples::data::{self, borrowed, field, header_pairs};
use crate::samples::json::{Json, problem_of};
use crate::samples::print::Line;

const MAX_SHOWN_BYTES: usize = 2000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {{\"verdict\": \"ack\"}}")]
pub struct Expectation {
    verdict: String,
    /// Any part of the reason.
    reason: Option<String>,
    after_ms: Option<u64>,
    throttled: Option<bool>,
    outputs: Option<Vec<ExpectedOutput>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {{\"topic\": \"out\"}}")]
struct ExpectedOutput {
    topic: Option<String>,
    #[serde(default, deserialize_with = "even_null")]
    key: Option<Option<Box<RawValue>>>,
    key_base64: Option<String>,
    #[serde(default, deserialize_with = "even_null")]
    value: Option<Option<Box<RawValue>>>,
    value_base64: Option<String>,
    headers: Option<Box<RawValue>>,
    partition: Option<i32>,
    timestamp_ms: Option<i64>,
}

/// `null` expects an absent field, which differs from expecting nothing.
fn even_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Lines for the report, which are safe to print.
#[derive(Default)]
pub struct Differences(pub Vec<String>);

impl Differences {
    pub fn compare(&mut self, what: &str, expected: Option<impl Serialize>, got: impl Serialize) {
        let got = Json::of(got);
        if let Some(expected) = expected.map(Json::of).filter(|expected| *expected != got) {
            self.add(what, expected, got);
        }
    }

    /// Objects and lists compare as JSON. All else is exact.
    pub fn compare_bytes(&mut self, what: &str, expected: Option<&[u8]>, got: Option<&[u8]>) {
        let both = [expected, got];
        if both.iter().flatten().all(|bytes| str::from_utf8(bytes).is_ok()) {
            let [expected, got] = both.map(as_json);
            self.compare(what, Some(expected), got);
        } else {
            let [expected, got] = both.map(|bytes| bytes.map(|bytes| STANDARD.encode(bytes)));
            self.compare(&format!("{what}_base64"), Some(expected), got);
        }
    }

    fn add(&mut self, what: &str, expected: impl Display, got: impl Display) {
        self.0.extend([
            format!("{}:", show(what)),
            format!("  - expected {}", show(expected)),
            format!("  + got      {}", show(got)),
        ]);
    }
}

impl Expectation {
    pub fn parse(json: &RawValue) -> Result<Self, String> {
        let mut parsed: Self = serde_json::from_str(json.get())
            .map_err(|error| format!("`expect`: {}", show(problem_of(&error))))?;
        parsed.verdict = parsed.verdict.trim().to_lowercase();
        match parsed.verdict.as_str() {
            "ack" | "retry" | "reject" => Ok(parsed),
            _ => Err("`expect`: the verdict is \"ack\", \"retry\" or \"reject\"".to_owned()),
        }
    }

    pub fn differences(self, outcome: &Outcome) -> Vec<String> {
        let (mut found, got) = (Differences::default(), Said::by(&outcome.verdict));
        found.compare("verdict", Some(self.verdict), got.verdict);
        if !found.0.is_empty() {
            found.0.extend(got.reason.lines().map(|line| format!("    {}", show(line))));
            return found.0;
        }
        found.compare("reason", self.reason.filter(|part| !got.reason.contains(part)), got.reason);
        found.compare("after_ms", self.after_ms, got.after_ms);
        found.compare("throttled", self.throttled, got.throttled);
        let Some(expected) = self.outputs else { return found.0 };
        found.compare("number of outputs", Some(expected.len()), outcome.outputs.len());
        for (index, (expected, got)) in expected.into_iter().zip(&outcome.outputs).enumerate() {
            if let Err(problem) = expected.compare(&format!("outputs[{index}]"), got, &mut found) {
                found.0.push(format!("`expect`: {}", show(problem)));
            }
        }
        found.0
    }
}

impl ExpectedOutput {
    fn compare(self, at: &str, got: &Output, found: &mut Differences) -> Result<(), String> {
        found.compare(&format!("{at}.topic"), self.topic, got.topic.as_str());
        for (name, json, base64, got) in [
            ("key", self.key, self.key_base64, &got.key),
            ("value", self.value, self.value_base64, &got.value),
        ] {
            if json.is_some() || base64.is_some() {
                let expected = field(name, json.flatten().as_deref(), base64)?;
                found.compare_bytes(&format!("{at}.{name}"), expected.as_deref(), got.as_deref());
            }
        }
        if let Some(expected) = self.headers.as_deref().map(data::headers).transpose()? {
            let same = |(a, b): (&Header, &Header)| {
                let mut values = Differences::default();
                values.compare_bytes("", a.value.as_deref(), b.value.as_deref());
                a.name == b.name && values.0.is_empty()
            };
            if expected.len() != got.headers.len() || !expected.iter().zip(&got.headers).all(same) {
                let [expected, got] =
                    [&expected, &got.headers].map(|list| json!(header_pairs(borrowed(list))));
                found.add(&format!("{at}.headers"), expected, got);
            }
        }
        found.compare(&format!("{at}.partition"), self.partition, got.partition);
        found.compare(&format!("{at}.timestamp_ms"), self.timestamp_ms, got.timestamp_ms);
        Ok(())
    }
}

/// A verdict, in the terms of `expect`.
struct Said<'a> {
    verdict: &'static str,
    reason: &'a str,
    after_ms: Option<u64>,
    throttled: bool,
}

impl<'a> Said<'a> {
    fn by(verdict: &'a Verdict) -> Self {
        let ack = Self { verdict: "ack", reason: "", after_ms: None, throttled: false };
        match verdict {
            Verdict::Ack => ack,
            Verdict::Reject(failure) => Self { verdict: "reject", reason: failure.reason(), ..ack },
            Verdict::Retry { failure, after, throttled } => Self {
                verdict: "retry",
                reason: failure.reason(),
                after_ms: after.map(|delay| delay.as_millis() as u64),
                throttled: *throttled,
            },
        }
    }
}

/// The `expect` that the outcome would meet.
pub fn describe(outcome: &Outcome) -> String {
    let (mut line, said) = (Line::default(), Said::by(&outcome.verdict));
    line.add("verdict", json!(said.verdict));
    // Any further lines are a stack, which changes with every edit.
    said.reason.lines().take(1).for_each(|reason| line.add("reason", json!(reason)));
    said.after_ms.into_iter().for_each(|millis| line.add("after_ms", millis));
    if said.verdict == "retry" {
        line.add("throttled", said.throttled);
    }
    let outputs: Vec<String> = outcome.outputs.iter().map(describe_output).collect();
    line.add("outputs", format!("[{}]", outputs.join(", ")));
    line.to_string()
}

fn describe_output(output: &Output) -> String {
    let embed = |text: &str| Some(Json::container(text)?.to_string());
    let mut line = Line::default();
    line.add("topic", json!(output.topic));
    line.add_bytes("key", output.key.as_deref(), embed);
    line.add_bytes("value", output.value.as_deref(), embed);
    if !output.headers.is_empty() {
        line.add("headers", json!(header_pairs(borrowed(&output.headers))));
    }
    output.partition.into_iter().for_each(|partition| line.add("partition", partition));
    output.timestamp_ms.into_iter().for_each(|millis| line.add("timestamp_ms", millis));
    line.to_string()
}

fn as_json(bytes: Option<&[u8]>) -> Json {
    let text = bytes.map(String::from_utf8_lossy);
    text.as_deref().and_then(Json::container).unwrap_or_else(|| Json::of(text))
}

pub fn show(text: impl Display) -> String {
    printable(text.to_string().as_bytes(), MAX_SHOWN_BYTES)
}
