//! A sample's fields, under Penstock's names and under those that Kafka's common tools export.

use chrono::DateTime;
use penstock_core::Topic;
use penstock_core::text::lookalike_in;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Sample;
use super::data::{duration, field, headers, timers};
use super::json::{Members, problem_of};

const OWN: &str = "key, key_base64, value, value_base64, headers, timestamp_ms, topic, partition, \
    offset, attempt, state, state_base64, timers, advance, http, db, expect, expect_in_batch";
/// What kcat and Confluent's console say about a record, and no handler sees.
const IGNORED: [&str; 7] = [
    "tstype",
    "broker",
    "key_schema_id",
    "value_schema_id",
    "timestamptype",
    "exceededfields",
    "__confluent_index",
];

/// `line` is the one on which `text` starts.
pub fn parse(text: &str, line: usize) -> Result<Sample, String> {
    let Members(members) =
        serde_json::from_str(text).map_err(|error| syntax_problem(&error, text, line))?;
    let (mut sample, mut seen) = (Sample::default(), Vec::new());
    let (mut key, mut key_base64, mut value, mut value_base64) = (None, None, None, None);
    let (mut state, mut state_base64) = (None, None);
    for (written, json) in members {
        // Tools that are written in Go capitalise them.
        let name = match &*written.to_lowercase() {
            "payload" => "value".to_owned(),
            "ts" => "timestamp".to_owned(),
            other => other.to_owned(),
        };
        if seen.contains(&name) {
            return Err(format!("duplicate field `{name}`"));
        }
        let given = Some(json).filter(|json| json.get() != "null");
        let record = &mut sample.record;
        match &*name {
            "key" => key = given,
            "key_base64" => key_base64 = typed(&written, json)?,
            "value" => value = given,
            "value_base64" => value_base64 = typed(&written, json)?,
            "headers" => record.headers = given.map(headers).transpose()?.unwrap_or_default(),
            "timestamp_ms" => match typed(&written, json)? {
                Some(..=0_i64) => return Err("`timestamp_ms` is not positive".to_owned()),
                millis => record.timestamp_ms = millis,
            },
            "timestamp" => record.timestamp_ms = exported_time(&written, json)?,
            "topic" => match typed::<Option<String>>(&written, json)? {
                Some(topic) if !Topic::is_valid_name(&topic) => {
                    return Err(format!("`topic` takes {}", Topic::NAME_RULE));
                }
                topic => record.topic = topic.unwrap_or_default(),
            },
            "partition" => record.partition = typed(&written, json)?,
            "offset" => sample.offset = typed(&written, json)?,
            "attempt" => sample.attempt = typed(&written, json)?,
            "state" => state = Some(given),
            "state_base64" => state_base64 = typed(&written, json)?,
            "timers" => sample.timers = given.map(timers).transpose()?,
            "advance" => sample.advance = Some(duration("`advance`", json)?),
            "http" => sample.http = given.map(RawValue::to_owned),
            "db" => sample.db = given.map(RawValue::to_owned),
            "expect" => sample.expect = given.map(RawValue::to_owned),
            "expect_in_batch" => sample.expect_in_batch = given.map(RawValue::to_owned),
            other if IGNORED.contains(&other) => {}
            _ => return Err(format!("unknown field `{written}`, expected one of {OWN}")),
        }
        seen.push(name);
    }
    sample.record.key = field("key", key, key_base64)?;
    sample.record.value = field("value", value, value_base64)?;
    if state.is_some() || state_base64.is_some() {
        sample.state = Some(field("state", state.flatten(), state_base64)?);
    }
    match seen.iter().find(|name| !["advance", "expect", "http", "db"].contains(&name.as_str())) {
        Some(name) if sample.advance.is_some() => {
            Err(format!("`advance` is no record, so it has no `{name}`"))
        }
        _ => Ok(sample),
    }
}

fn syntax_problem(error: &serde_json::Error, text: &str, line: usize) -> String {
    let problem = match error.line() {
        _ if error.is_eof() => return "the object is not closed".to_owned(),
        1 => format!("{} at column {}", problem_of(error), error.column()),
        within => format!("{} on line {}", problem_of(error), line + within - 1),
    };
    match text.lines().nth(error.line().saturating_sub(1)).and_then(lookalike_in) {
        Some((what, fix)) => format!("{problem}: {what}; {fix}"),
        None => problem,
    }
}

fn typed<T: DeserializeOwned>(name: &str, json: &RawValue) -> Result<T, String> {
    serde_json::from_str(json.get()).map_err(|error| format!("`{name}`: {}", problem_of(&error)))
}

/// Milliseconds or RFC 3339. For a record that has none, tools write -1 or the year 1.
fn exported_time(name: &str, json: &RawValue) -> Result<Option<i64>, String> {
    let millis = match typed::<String>(name, json) {
        Ok(text) => DateTime::parse_from_rfc3339(&text)
            .map(|time| Some(time.timestamp_millis()))
            .map_err(|_| format!("`{name}` is neither milliseconds nor like 2024-01-31T12:00:00Z")),
        Err(_) => typed(name, json),
    };
    Ok(millis?.filter(|&millis| millis > 0))
}
