//! The work that every contender of the benchmark does. The variable `WORK` picks one kind.

use std::sync::{LazyLock, Mutex};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use penstock_sdk::{Error, Outcome, Output, Record, Result, handler};
use serde::{Deserialize, Serialize};

const WAIT: Duration = Duration::from_millis(10);
/// Few enough lines a second that the host's log drops none.
const SAMPLES_A_LINE: usize = 250;

static WORK: LazyLock<fn(Record) -> Result<Outcome>> = LazyLock::new(|| {
    println!("first call");
    match variable("WORK").as_str() {
        "empty" => |_| Ok(Outcome::ack()),
        "transform" => transform,
        "count" => count,
        "forward" => forward,
        "upsert" => upsert,
        "retry" => retry,
        "latency" => latency,
        "trace" => trace,
        other => panic!("no such work: {other}"),
    }
});
static OUTPUT: LazyLock<String> = LazyLock::new(|| variable("OUTPUT"));

#[derive(Deserialize)]
struct Payment {
    id: u64,
    customer: String,
    amount: u64,
    currency: String,
    sent_us: u64,
}

#[derive(Serialize)]
struct Invoice {
    id: u64,
    customer: String,
    total: u64,
    currency: String,
}

#[handler]
fn handle(record: Record) -> Result<Outcome> {
    WORK(record)
}

fn transform(record: Record) -> Result<Outcome> {
    let Payment { id, customer, amount, currency, .. } = record.json()?;
    let invoice = Invoice { id, customer, total: amount * 119 / 100, currency };
    let output = Output::to(OUTPUT.as_str()).key(record.key.unwrap_or_default());
    Ok(Outcome::ack().output(output.json(&invoice)?))
}

fn count(record: Record) -> Result<Outcome> {
    let before =
        record.state.get()?.and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_be_bytes);
    record.state.set((before + 1).to_be_bytes()).map(Outcome::from)
}

fn forward(record: Record) -> Result<Outcome> {
    let mut output = Output::to(OUTPUT.as_str());
    (output.key, output.value) = (record.key, record.value);
    Ok(Outcome::ack().output(output))
}

fn upsert(record: Record) -> Result<Outcome> {
    const SQL: &str = "insert into bench (id, value, position) values ($1, $2, $3) on conflict (id) do update set value = excluded.value, position = excluded.position";
    record.db.execute(SQL, &[&record.key_text()?, &record.text()?, &record.offset])?;
    Ok(Outcome::ack())
}

fn retry(record: Record) -> Result<Outcome> {
    match record.offset % 100 == 0 && record.attempt == 1 {
        true => Err(Error::retry("not yet").after(WAIT)),
        false => Ok(Outcome::ack()),
    }
}

fn latency(record: Record) -> Result<Outcome> {
    static SAMPLES: Mutex<Vec<u64>> = Mutex::new(Vec::new());
    let now = now_us();
    let mut samples = SAMPLES.lock().expect("one thread");
    samples.push(now.saturating_sub(record.json::<Payment>()?.sent_us));
    if samples.len() == SAMPLES_A_LINE {
        println!("latencies {:?}", std::mem::take(&mut *samples));
    }
    Ok(Outcome::ack())
}

fn trace(record: Record) -> Result<Outcome> {
    let line = format!("{} {} {}", record.partition, record.offset, now_us());
    sleep(WAIT);
    Ok(Outcome::ack().output(Output::to(OUTPUT.as_str()).value(line)))
}

fn now_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().expect("after 1970").as_micros() as u64
}

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}
