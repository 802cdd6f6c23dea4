//! Each case's answer must be the same natively and in the sandbox. The record's value names one.

use std::fmt::Debug;
use std::hint::black_box;
use std::io::Read;

use base64::Engine;
use chrono::{DateTime, Datelike, Months, TimeZone};
use chrono_tz::Tz;
use penstock_sdk::{Error, Outcome, Output, Record, Result, handler};
use rust_decimal::{Decimal, RoundingStrategy};
use sha2::{Digest, Sha256, Sha512};
use uuid::Uuid;

type Case = fn() -> String;

pub const CASES: [(&str, Case); 10] = [
    ("numbers", numbers),
    ("json", json),
    ("money", money),
    ("dates", dates),
    ("unicode", unicode),
    ("patterns", patterns),
    ("hashes", hashes),
    ("uuids", uuids),
    ("urls", urls),
    ("compression", compression),
];

#[handler]
fn handle(record: Record) -> Result<Outcome> {
    let case = CASES.iter().find(|(name, _)| record.text() == Ok(name));
    let (_, answer) = case.ok_or_else(|| Error::reject("no such case"))?;
    Ok(Outcome::ack().output(Output::to("out").value(answer())))
}

fn show(answer: impl Debug) -> String {
    format!("answer: {answer:?}")
}

fn numbers() -> String {
    let x = black_box(2.675_f64);
    // Rust leaves the last digit of these to each platform's library.
    let roughly = [x.sin(), x.ln(), x.exp(), x.powf(1.5)].map(|y| format!("{y:.12}"));
    let exact = [x + 0.1, x.sqrt(), x.round_ties_even(), x.mul_add(x, 0.1), x % 0.3, x / 1e308];
    let whole = (black_box(i64::MIN).rem_euclid(7), black_box(u128::MAX) / 3, (x * 1e30) as i64);
    show((roughly, exact, whole, format!("{x:.2} {x:e}"), "1e-7".parse::<f32>()))
}

fn json() -> String {
    let coordinates = (1..=300).map(|n| f64::from(n).sqrt() * 5.482_419_7);
    let text = serde_json::to_string(&Vec::from_iter(coordinates)).unwrap();
    let read: Vec<f64> = Record::default().with_value(&*text).json().unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), text);
    show(Record::default().with_value("[25000000000000000001]").json::<[u128; 1]>())
}

fn money() -> String {
    let price: Decimal = black_box("19.99").parse().unwrap();
    let gross = price * Decimal::new(1075, 3);
    show((
        gross.round_dp_with_strategy(2, RoundingStrategy::MidpointNearestEven),
        price / Decimal::TEN,
    ))
}

fn dates() -> String {
    let time = DateTime::parse_from_rfc3339(black_box("2040-01-31T23:30:00.5+01:00")).unwrap();
    let zones = ["Asia/Tokyo", "America/New_York"].map(|name| name.parse::<Tz>().unwrap());
    let local = zones.map(|zone| time.with_timezone(&zone).format("%a %e %b %Y %T %Z").to_string());
    let twice = zones[1].with_ymd_and_hms(2023, 11, 5, 1, 30, 0);
    show((local, twice, time + Months::new(1), time.iso_week(), time.timestamp_millis()))
}

fn unicode() -> String {
    let text = black_box("Straße İ ΟΔΟΣ 👩‍👩‍👧\u{a0}");
    show((text.to_uppercase(), text.to_lowercase(), text.trim(), text.encode_utf16().count()))
}

fn patterns() -> String {
    let pattern = regex::Regex::new(r"(?i)\b(?<word>é\p{L}+)\s(\d+)").unwrap();
    show(pattern.replace_all("Élodie ٤٢, école 7", "$2:$word"))
}

fn hashes() -> String {
    let data = black_box("payment").repeat(100);
    let text = |bytes: &[u8]| base64::engine::general_purpose::URL_SAFE.encode(bytes);
    show((text(&Sha256::digest(&data)), text(&Sha512::digest(&data))))
}

fn uuids() -> String {
    let named = Uuid::new_v5(&Uuid::NAMESPACE_URL, b"https://example.com");
    let is_random = Uuid::new_v4() != Uuid::new_v4();
    let is_recent = Uuid::now_v7().get_timestamp().map(|time| time.to_unix().0 > 1_700_000_000);
    show((named, is_random, is_recent))
}

fn urls() -> String {
    let url = url::Url::parse(" HTTPS://Bücher.example:443/a/../b c?q=é&r=1+2#x").unwrap();
    show((url.as_str(), Vec::from_iter(url.query_pairs()), url.join("../d").map(String::from)))
}

fn compression() -> String {
    let (data, mut packed, mut unpacked) = ("order ".repeat(5000), Vec::new(), String::new());
    flate2::read::GzEncoder::new(data.as_bytes(), Default::default())
        .read_to_end(&mut packed)
        .unwrap();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut unpacked).unwrap();
    show((packed, unpacked == data))
}
