//! Writes a value of each type, and reads them back.

use penstock_sdk::db::{FromValue, Json, Row, Text};
use penstock_sdk::{Error, Record, Result, Timer};
use serde_json::{Value, json};

const EXACT: &str = "12345678901234567890123456789012345678901234567890.5";
const WORDS: &str = "it's \"é😀\"\\\n$1; --";
const TIMES: [&str; 4] =
    ["2024-02-29", "23:59:59.000001", "2024-02-29T12:00:00.123456", "2024-02-29T12:00:00.123456Z"];
const UID: &str = "123e4567-e89b-12d3-a456-426614174000";
const MOODS: [&str; 2] = ["calm", "in a \"hurry\""];
const NUMBERS: [[Option<i64>; 2]; 2] = [[Some(1), None], [Some(3), Some(-4)]];

fn doc() -> Value {
    json!({"id": 1_700_000_000_000_123_457_i64})
}

pub fn write(record: &Record) -> Result<()> {
    let sql = "insert into kinds values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)";
    let ([day, clock, moment, instant], bytes) = (TIMES, [0_u8, 255]);
    let queued = record.db.execute(
        sql,
        &[
            &record.key_text()?,
            &i64::MAX,
            &Text(EXACT),
            &0.1,
            &WORDS,
            &bytes,
            &true,
            &day,
            &clock,
            &moment,
            &instant,
            &UID,
            &doc(),
            &Json([0; 0]),
            &MOODS[0],
            &NUMBERS,
            &MOODS,
            &[bytes],
            &None::<String>,
        ],
    );
    queued.map(|queued| queued.expect_rows(1))
}

pub fn read(record: &Record) -> Result<()> {
    let rows =
        record.db.query("select * from kinds where id = $1", &[&record.key_text()?]).fetch()?;
    let row = rows.first().ok_or(Error::reject("no row"))?;
    let texts = [("exact", EXACT), ("words", WORDS), ("uid", UID), ("mood", MOODS[0])];
    for (name, text) in
        texts.into_iter().chain(["day", "clock", "moment", "instant"].into_iter().zip(TIMES))
    {
        check(row, name, text.to_owned())?;
    }
    check(row, "whole", i64::MAX)?;
    check(row, "fraction", 0.1)?;
    check(row, "bytes", vec![0_u8, 255])?;
    check(row, "flag", true)?;
    check(row, "doc", Json(doc()))?;
    check(row, "list", Json(json!([])))?;
    check(row, "numbers", Vec::from(NUMBERS.map(Vec::from)))?;
    check(row, "moods", Vec::from(MOODS.map(String::from)))?;
    check(row, "blobs", vec![vec![0_u8, 255]])?;
    check(row, "nothing", None::<String>)?;
    let would_round = row.get::<f64>("exact").err().zip(row.get::<i32>("whole").err());
    would_round.ok_or(Error::reject("a number was rounded"))?;
    match record.db.query("select $1::int", &[&"many"]).fetch() {
        Err(error) if error.to_string().contains("22P02") => record.timers.set_at("sql", 0),
        other => Err(Error::reject(format!("a bad value gave {other:?}"))),
    }
}

pub fn on_timer(timer: &Timer) -> Result<()> {
    let key = timer.key_text()?;
    let rows = timer.db.query("select count(*) from kinds where id = $1", &[&key]).fetch()?;
    timer
        .db
        .execute("insert into ticks values ($1, $2)", &[&key, &rows[0].get::<i64>("count")?])
        .map(drop)
}

fn check<T: FromValue + PartialEq>(row: &Row, name: &str, expected: T) -> Result<()> {
    (row.get::<T>(name)? == expected)
        .then_some(())
        .ok_or_else(|| Error::reject(format!("{name} differs")))
}
