//! A sample's `expect`, and how an outcome differs from it. What it leaves out is not compared.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use penstock_core::text::printable;
use penstock_core::{Header, Outcome, Output, Verdict};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::samples::{Headers, field};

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
    headers: Option<Headers>,
    partition: Option<i32>,
    timestamp_ms: Option<i64>,
}

/// `null` expects an absent field, which differs from expecting nothing.
fn even_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn compare(&mut self, what: &str, expected: Option<impl Into<Value>>, got: impl Into<Value>) {
        let got = got.into();
        if let Some(expected) = expected.map(Into::into).filter(|expected| *expected != got) {
            self.0.extend([
                format!("{what}:"),
                format!("  - expected {}", show(&expected)),
                format!("  + got      {}", show(&got)),
            ]);
        }
    }
}

impl Expectation {
    pub fn parse(json: &RawValue) -> Result<Self, String> {
        let mut parsed: Self = serde_json::from_str(json.get()).map_err(|error| {
            let problem = error.to_string();
            format!(
                "`expect`: {}",
                printable(problem.split(" at line 1").next().unwrap_or_default().as_bytes(), 400)
            )
        })?;
        parsed.verdict = parsed.verdict.trim().to_lowercase();
        match parsed.verdict.as_str() {
            "ack" | "retry" | "reject" => Ok(parsed),
            _ => Err("`expect`: the verdict is \"ack\", \"retry\" or \"reject\"".to_owned()),
        }
    }

    pub fn differences(self, outcome: &Outcome) -> Vec<String> {
        let (mut found, got) = (Differences::default(), describe(outcome));
        let reason = got["reason"].as_str().unwrap_or_default();
        found.compare("verdict", Some(self.verdict), got["verdict"].clone());
        if !found.0.is_empty() {
            found.0.extend(
                reason
                    .lines()
                    .map(|line| format!("    {}", printable(line.as_bytes(), MAX_SHOWN_BYTES))),
            );
            return found.0;
        }
        found.compare("reason", self.reason.filter(|part| !reason.contains(part)), reason);
        found.compare("after_ms", self.after_ms, got["after_ms"].clone());
        found.compare("throttled", self.throttled, got["throttled"] == true);
        let Some(expected) = self.outputs else { return found.0 };
        found.compare("number of outputs", Some(expected.len()), outcome.outputs.len());
        for (index, (expected, got)) in expected.into_iter().zip(&outcome.outputs).enumerate() {
            if let Err(problem) = expected.compare(&format!("outputs[{index}]"), got, &mut found) {
                found.0.push(format!("`expect`: {}", printable(problem.as_bytes(), 400)));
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
                found.compare(
                    &format!("{at}.{name}"),
                    Some(as_json(expected.as_deref())),
                    as_json(got.as_deref()),
                );
            }
        }
        let headers = self.headers.map(Headers::into_list).transpose()?;
        found.compare(
            &format!("{at}.headers"),
            headers.as_deref().map(header_pairs),
            header_pairs(&got.headers),
        );
        found.compare(&format!("{at}.partition"), self.partition, got.partition);
        found.compare(&format!("{at}.timestamp_ms"), self.timestamp_ms, got.timestamp_ms);
        Ok(())
    }
}

/// The `expect` that the outcome would meet.
pub fn describe(outcome: &Outcome) -> Value {
    let mut json = match &outcome.verdict {
        Verdict::Ack => json!({"verdict": "ack"}),
        Verdict::Reject(failure) => json!({"verdict": "reject", "reason": failure.reason()}),
        Verdict::Retry { failure, after, throttled } => {
            let after_ms = after.map(|delay| delay.as_millis() as u64);
            json!({"verdict": "retry", "reason": failure.reason(), "after_ms": after_ms, "throttled": throttled})
        }
    };
    let output = |output: &Output| {
        let mut json = json!({"topic": output.topic});
        for (name, bytes) in [("key", &output.key), ("value", &output.value)] {
            match bytes.as_deref() {
                Some(bytes) if str::from_utf8(bytes).is_err() => {
                    json[format!("{name}_base64")] = STANDARD.encode(bytes).into()
                }
                bytes => json[name] = as_json(bytes),
            }
        }
        json
    };
    json["outputs"] = outcome.outputs.iter().map(output).collect();
    json
}

/// Objects and lists compare as JSON, whatever their spacing and order of keys. All else is exact.
fn as_json(bytes: Option<&[u8]>) -> Value {
    let Some(bytes) = bytes else { return Value::Null };
    match (serde_json::from_slice(bytes), str::from_utf8(bytes)) {
        (Ok(json @ (Value::Object(_) | Value::Array(_))), _) => json,
        (_, Ok(text)) => text.into(),
        _ => json!({"base64": STANDARD.encode(bytes)}),
    }
}

fn header_pairs(headers: &[Header]) -> Value {
    headers
        .iter()
        .map(|header| {
            json!([String::from_utf8_lossy(&header.name), as_json(header.value.as_deref())])
        })
        .collect()
}

fn show(json: &Value) -> String {
    printable(json.to_string().as_bytes(), MAX_SHOWN_BYTES)
}
