//! Does what the record's `do` header says, as the other languages' guests do.

#[path = "database.rs"]
mod database;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use penstock_sdk::{
    Counter, Error, Gauge, Histogram, OrFail, Outcome, Output, Record, Result, State, Timer, http,
    log,
};
use serde_json::{Value, json};

pub fn follow(record: Record) -> Result<Outcome> {
    if record.topic.contains(".in.") {
        return copy_typed(&record);
    }
    let text = |name| str::from_utf8(record.header(name).unwrap_or_default()).or_reject();
    let mut output = Output::to("out");
    let output = match text("do")? {
        "" => return record.json::<Value>().map(|_| Outcome::ack()),
        "ack" => return Ok(Outcome::ack()),
        "retry" => return Err(Error::retry("later").after(Duration::from_millis(1500))),
        "throttle" => return Err(Error::throttled("slow down")),
        "reject" => return Err(Error::reject("no good")),
        "throw" => panic!("boom"),
        "log" => {
            println!("hello from the handler");
            return Ok(Outcome::ack());
        }
        "measure" => {
            Counter::new("orders").add(2, &[("country", record.text()?)]);
            Gauge::new("depth").set(7, &[]);
            Histogram::new("amount").buckets(&[10.0, 100.0]).observe(12.5, &[]);
            log::warn("payment is late", &[("order", "o1".into()), ("days", 3.into())]);
            log::debug("not shown by default", &[]);
            return Ok(Outcome::ack());
        }
        "key-json" => output.key_json(&json!({"was": record.key_json::<Value>()?}))?,
        "outputs" => {
            let first = output.clone().value("one").partition(0).timestamp_ms(1234);
            return Ok(Outcome::ack().output(first).output(output.value("two")));
        }
        "echo" => {
            (output.key, output.value, output.headers) = (record.key, record.value, record.headers);
            output
        }
        "describe" => output.json(&json!({
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset.to_string(),
            "timestamp_ms": record.timestamp_ms.map(|millis| millis.to_string()),
            "attempt": record.attempt,
            "idempotency_key": record.idempotency_key(),
        }))?,
        "sql-write" => return database::write(&record).map(Outcome::from),
        "sql-read" => return database::read(&record).map(Outcome::from),
        "state" => return change_state(&record),
        "text" => output.value(record.text()?.to_uppercase()),
        "json" => output.json(&json!({"got": record.json::<Value>()?}))?,
        "env" => output.json(&std::env::vars().collect::<BTreeMap<_, _>>())?,
        "random" => {
            output.value([0, 1].map(|n| RandomState::new().hash_one(n).to_le_bytes()).concat())
        }
        "http" => {
            let request = http::post(text("url")?).header("x-test", "1");
            let response = request.body(record.value.clone().unwrap_or_default()).send()?;
            output.json(&json!({"status": response.status, "reply": response.header("x-reply"), "body": response.text()}))?
        }
        "get" => {
            let mut request = http::get(text("url")?);
            if record.header("accept-encoding").is_some() {
                request = request.header("accept-encoding", text("accept-encoding")?);
            }
            let response = request.send()?;
            let waits = response.retry_after() > Some(Duration::from_secs(60));
            output.json(
                &json!({"status": response.status, "text": response.text(), "waits": waits}),
            )?
        }
        "get-json" => {
            output.json(&json!({"got": http::get(text("url")?).send()?.json::<Value>()?}))?
        }
        other => return Err(Error::reject(format!("no such behaviour: {other}"))),
    };
    Ok(Outcome::ack().output(output))
}

/// Parses a typed record, and writes it to a typed topic and to a plain one.
fn copy_typed(record: &Record) -> Result<Outcome> {
    let value = record.value.as_ref().map(|_| record.json::<Value>()).transpose()?;
    let copy = |kind| {
        let mut output = Output::to(record.topic.replace(".in.", kind));
        (output.key, output.headers) = (record.key.clone(), record.headers.clone());
        output.value = value.as_ref().map(|value| value.to_string().into());
        output
    };
    Ok(Outcome::ack().output(copy(".out.")).output(copy(".seen.")))
}

fn change_state(record: &Record) -> Result<Outcome> {
    let (state, timers, asked) = (&record.state, &record.timers, record.json::<Value>()?);
    let times = |field: &str| {
        asked[field]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, it)| Some((name, it.as_i64()?)))
    };
    if let Some(more) = asked["add"].as_i64() {
        state.set_json(&(state.json::<i64>()?.unwrap_or(0) + more))?;
    }
    asked["set"].as_str().map_or(Ok(()), |text| state.set(text))?;
    asked["fill"].as_u64().map_or(Ok(()), |bytes| state.set("x".repeat(bytes as usize)))?;
    asked["clear"].as_bool().map_or(Ok(()), |_| state.clear())?;
    times("after").try_for_each(|(name, millis)| {
        timers.set_after(name, Duration::from_millis(millis as u64))
    })?;
    times("at").try_for_each(|(name, millis)| timers.set_at(name, millis))?;
    asked["cancel"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .try_for_each(|name| timers.cancel(name))?;
    match asked["then"].as_str() {
        Some("retry") => return Err(Error::retry("asked")),
        Some(_) => return Err(Error::reject("asked")),
        None => {}
    }
    let due = timers.names()?.into_iter().map(|name| Ok((name.clone(), timers.get(&name)?)));
    let due: BTreeMap<_, _> = due.collect::<Result<_>>()?;
    let shown =
        json!({"state": text_of(state)?.filter(|_| asked["fill"].is_null()), "timers": due});
    Ok(Outcome::ack()
        .output(Output::to("out").key(record.key.clone().unwrap_or_default()).json(&shown)?))
}

pub fn on_timer(timer: Timer) -> Result<Outcome> {
    match &*timer.name {
        "fail" => return Err(Error::retry("asked")),
        "bad" => return Err(Error::reject("asked")),
        "sql" => return database::on_timer(&timer).map(Outcome::from),
        "again" => timer.timers.set_after("next", Duration::from_secs(1))?,
        _ => {}
    }
    let (name, state, key) = (&timer.name, text_of(&timer.state)?, timer.idempotency_key());
    let shown = json!({"timer": name, "at": timer.at_ms, "state": state, "idempotency_key": key});
    Ok(Outcome::ack().output(Output::to("out").key(timer.key).json(&shown)?))
}

fn text_of(state: &State) -> Result<Option<String>> {
    state.get()?.map(String::from_utf8).transpose().or_reject()
}
