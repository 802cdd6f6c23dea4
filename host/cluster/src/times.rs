//! Times as operators type and read them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The end of the year 9999, which is the last time that RFC 3339 can spell.
pub const LAST_MS: i64 = 253_402_300_799_999;

/// In milliseconds since 1970. It takes RFC 3339, a time or a day in UTC, or a duration ago.
pub fn parse(text: &str) -> Option<i64> {
    let (lower, upper) = (text.trim().to_lowercase(), text.trim().to_uppercase());
    let ago = || {
        SystemTime::now()
            .checked_sub(humantime::parse_duration(lower.trim_end_matches("ago")).ok()?)
    };
    let in_utc = |end: &str| humantime::parse_rfc3339_weak(&format!("{upper}{end}")).ok();
    let with_zone =
        chrono::DateTime::parse_from_rfc3339(&upper).map(|time| time.timestamp_millis());
    with_zone.ok().or_else(|| {
        let time = ["", ":00", "T00:00:00"].into_iter().find_map(in_utc).or_else(ago)?;
        Some(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    })
}

pub fn now_ms() -> i64 {
    penstock_fleet::now_ms() as i64
}

pub fn to_the_second(millis: i64) -> String {
    humantime::format_rfc3339_seconds(time(millis)).to_string()
}

pub fn to_the_millisecond(millis: i64) -> String {
    humantime::format_rfc3339_millis(time(millis)).to_string()
}

fn time(millis: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.clamp(0, LAST_MS) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_however_it_is_usually_written() {
        for text in [
            "2026-01-31T00:00:00Z",
            " 2026-01-31t00:00:00z",
            "2026-01-31T01:00:00+01:00",
            "2026-01-31 00:00:00",
            "2026-01-31T00:00",
            "2026-01-31",
        ] {
            assert_eq!(parse(text), Some(1_769_817_600_000), "{text}");
        }
        assert!(parse("2H ago").is_some_and(|time| time <= now_ms() - 7_200_000));
        assert_eq!([parse("soon"), parse(""), parse("31.01.2026"), parse("12")], [None; 4]);
    }
}
