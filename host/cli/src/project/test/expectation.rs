//! A sample's `expect`, and how an outcome differs from it. What it leaves out is not compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use humantime::format_duration;
use penstock_core::text::printable;
use penstock_core::{Cell, Header, Output, Verdict};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::cells::Handled;
use super::sql;
use crate::samples::data::{self, borrowed, field, header_pairs};
use crate::samples::json::{Json, problem_of};
use crate::samples::print::Line;

const MAX_SHOWN_BYTES: usize = 2000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"verdict\": \"ack\"}")]
pub struct Expectation {
    verdict: String,
    /// Any part of the reason.
    reason: Option<String>,
    after_ms: Option<u64>,
    throttled: Option<bool>,
    outputs: Option<Vec<ExpectedOutput>>,
    statements: Option<Vec<sql::Expected>>,
    #[serde(default, deserialize_with = "even_null")]
    state: Option<Option<Box<RawValue>>>,
    state_base64: Option<String>,
    /// All that its key has afterwards: their names, or each with the time until it is due.
    timers: Option<Box<RawValue>>,
    /// These say which timer has fired.
    timer: Option<String>,
    key: Option<Box<RawValue>>,
    key_base64: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"topic\": \"out\"}")]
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

    /// For an `advance`, whose `expect` lists the calls of its timers.
    pub fn list_differences(json: &RawValue, fired: &[Handled]) -> Result<Vec<String>, String> {
        let listed: Vec<&RawValue> = serde_json::from_str(json.get())
            .map_err(|_| "`expect`: for an `advance`, write a list with one object for each timer that fires")?;
        let mut found = Differences::default();
        found.compare("number of timers fired", Some(listed.len()), fired.len());
        for (index, (json, handled)) in listed.into_iter().zip(fired).enumerate() {
            let lines = Self::parse(json)?.differences(handled);
            found.0.extend(lines.first().map(|_| format!("expect[{index}]:")));
            found.0.extend(lines.iter().map(|line| format!("  {line}")));
        }
        Ok(found.0)
    }

    pub fn differences(mut self, handled: &Handled) -> Vec<String> {
        let outcome = &handled.outcome;
        let (mut found, got) = (Differences::default(), Said::by(&outcome.verdict));
        found.compare("verdict", Some(&self.verdict), got.verdict);
        if !found.0.is_empty() {
            found.0.extend(got.reason.lines().map(|line| format!("    {}", show(line))));
            return found.0;
        }
        if let Err(problem) = self.compare_cell(handled, &mut found) {
            found.0.push(format!("`expect`: {}", show(problem)));
        }
        found.compare("reason", self.reason.filter(|part| !got.reason.contains(part)), got.reason);
        found.compare("after_ms", self.after_ms, got.after_ms);
        found.compare("throttled", self.throttled, got.throttled);
        found.compare(
            "number of statements",
            self.statements.as_ref().map(Vec::len),
            outcome.statements.len(),
        );
        for (index, (expected, got)) in
            self.statements.iter().flatten().zip(&outcome.statements).enumerate()
        {
            expected.compare(&format!("statements[{index}]"), got, &mut found);
        }
        let Some(expected) = self.outputs else { return found.0 };
        found.compare("number of outputs", Some(expected.len()), outcome.outputs.len());
        for (index, (expected, got)) in expected.into_iter().zip(&outcome.outputs).enumerate() {
            if let Err(problem) = expected.compare(&format!("outputs[{index}]"), got, &mut found) {
                found.0.push(format!("`expect`: {}", show(problem)));
            }
        }
        found.0
    }

    fn compare_cell(&mut self, handled: &Handled, found: &mut Differences) -> Result<(), String> {
        let input = &handled.call.input;
        found.compare("timer", self.timer.take(), input.timer().map(|timer| timer.name));
        if let Some(key) = field("key", self.key.as_deref(), self.key_base64.take())? {
            found.compare_bytes("key", Some(&key), input.record.key());
        }
        let cell = || {
            handled
                .cell
                .as_ref()
                .ok_or("`state` and `timers` need a key, and a processor with `state`")
        };
        if self.state.is_some() || self.state_base64.is_some() {
            let expected =
                field("state", self.state.take().flatten().as_deref(), self.state_base64.take())?;
            found.compare_bytes("state", expected.as_deref(), cell()?.contents().value);
        }
        let Some(json) = &self.timers else { return Ok(()) };
        let got = timers_left(cell()?, handled.call.now_ms);
        match serde_json::from_str::<BTreeSet<String>>(json.get()) {
            Ok(names) => found.compare("timers", Some(names), Vec::from_iter(got.keys())),
            Err(_) => {
                let expected = data::timers(json)?
                    .into_iter()
                    .map(|(name, span)| (name, format_duration(span).to_string()));
                found.compare("timers", Some(BTreeMap::from_iter(expected)), got);
            }
        }
        Ok(())
    }
}

/// Each name, with the time until it is due.
fn timers_left(cell: &Cell, now_ms: i64) -> BTreeMap<&str, String> {
    let left = |at_ms: i64| {
        format_duration(Duration::from_millis((at_ms - now_ms).max(0) as u64)).to_string()
    };
    cell.contents().timers.iter().map(|timer| (timer.name, left(timer.at_ms))).collect()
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
pub fn describe(Handled { call, outcome, cell }: &Handled) -> String {
    let (mut line, said) = (Line::default(), Said::by(&outcome.verdict));
    if let Some(timer) = call.input.timer() {
        line.add("timer", json!(timer.name));
        line.add_bytes("key", call.input.record.key(), embed);
    }
    line.add("verdict", json!(said.verdict));
    // Any further lines are a stack, which changes with every edit.
    said.reason.lines().take(1).for_each(|reason| line.add("reason", json!(reason)));
    said.after_ms.into_iter().for_each(|millis| line.add("after_ms", millis));
    if said.verdict == "retry" {
        line.add("throttled", said.throttled);
    }
    let outputs: Vec<String> = outcome.outputs.iter().map(describe_output).collect();
    line.add("outputs", format!("[{}]", outputs.join(", ")));
    if !outcome.statements.is_empty() {
        line.add(
            "statements",
            format!(
                "[{}]",
                Vec::from_iter(outcome.statements.iter().map(sql::describe)).join(", ")
            ),
        );
    }
    if let Some(cell) = cell {
        line.add_bytes("state", cell.contents().value, embed);
        line.add("timers", Json::of(timers_left(cell, call.now_ms)));
    }
    line.to_string()
}

fn embed(text: &str) -> Option<String> {
    Some(Json::container(text)?.to_string())
}

fn describe_output(output: &Output) -> String {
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
