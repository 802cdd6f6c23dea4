//! Does what the record's `do` header says, as the other languages' guests do.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use penstock_sdk::{Error, OrFail, Outcome, Output, Record, Result, http};
use serde_json::{Value, json};

pub fn follow(record: Record) -> Result<Outcome> {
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
