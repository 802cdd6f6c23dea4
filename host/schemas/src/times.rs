//! Dates and times as RFC 3339 writes them.

use std::io::Write;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use crate::misfit::{Fit, Misfit};
use crate::printer::Printer;

/// What a number counts. Each but `Date` has the digits of its fraction of a second: 3, 6 or 9.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// Days since 1970.
    Date,
    /// Since midnight.
    Time(u32),
    /// Since 1970 in UTC.
    Instant(u32),
    /// Since 1970 in no particular zone.
    Local(u32),
}

impl Clock {
    /// Returns false, and prints nothing, if RFC 3339 has no way to write it.
    pub fn print(self, number: i64, out: &mut Printer) -> bool {
        let Some(time) = self.time_of(number) else { return false };
        let (json, digits) = (&mut out.json, self.digits() as usize);
        json.push(b'"');
        if !matches!(self, Self::Time(_)) {
            let _ = write!(json, "{}{}", time.date(), if self == Self::Date { "" } else { "T" });
        }
        if self != Self::Date {
            let (hour, minute, second) = (time.hour(), time.minute(), time.second());
            let fraction = i64::from(time.nanosecond()) / self.nanos_a_unit();
            let zone = if matches!(self, Self::Instant(_)) { "Z" } else { "" };
            let _ = write!(json, "{hour:02}:{minute:02}:{second:02}.{fraction:0digits$}{zone}");
        }
        json.push(b'"');
        true
    }

    pub fn parse(self, text: &str) -> Fit<i64> {
        let epoch = DateTime::UNIX_EPOCH.naive_utc();
        let (time, example) = match self {
            Self::Date => (
                text.parse().ok().map(|date: NaiveDate| date.into()),
                "a date such as \"2024-01-31\"",
            ),
            Self::Time(_) => (
                text.parse().ok().map(|time: NaiveTime| epoch.date().and_time(time)),
                "a time such as \"12:30:00\"",
            ),
            Self::Instant(_) => (
                DateTime::parse_from_rfc3339(text).ok().map(|time| time.naive_utc()),
                "a time with a zone, such as \"2024-01-31T12:30:00Z\"",
            ),
            Self::Local(_) => (
                text.replacen(' ', "T", 1).parse().ok(),
                "a time with no zone, such as \"2024-01-31T12:30:00\"",
            ),
        };
        let time: NaiveDateTime = time.ok_or_else(|| Misfit::new(format!("is not {example}")))?;
        check_fraction(text, self.digits())?;
        if time.nanosecond() >= 1_000_000_000 {
            return Err(Misfit::new("is a leap second, which the schema's times do not have"));
        } else if self == Self::Date {
            return Ok((time - epoch).num_days());
        }
        let nanos =
            i128::from(time.and_utc().timestamp()) * 1_000_000_000 + i128::from(time.nanosecond());
        (nanos / i128::from(self.nanos_a_unit()))
            .try_into()
            .map_err(|_| Misfit::new("is out of range for a time in nanoseconds"))
    }

    fn time_of(self, number: i64) -> Option<NaiveDateTime> {
        let epoch = DateTime::UNIX_EPOCH.naive_utc();
        let time = epoch.checked_add_signed(match self.digits() {
            0 => TimeDelta::try_days(number)?,
            3 => TimeDelta::try_milliseconds(number)?,
            6 => TimeDelta::microseconds(number),
            _ => TimeDelta::nanoseconds(number),
        })?;
        match self {
            Self::Time(_) => time.date() == epoch.date(),
            _ => (0..=9999).contains(&time.year()),
        }
        .then_some(time)
    }

    fn digits(self) -> u32 {
        match self {
            Self::Date => 0,
            Self::Time(digits) | Self::Instant(digits) | Self::Local(digits) => digits,
        }
    }

    fn nanos_a_unit(self) -> i64 {
        10_i64.pow(9 - self.digits())
    }
}

/// That a time, or a duration, has no more of a second than this many digits can hold.
pub fn check_fraction(text: &str, digits: u32) -> Fit {
    let after_point = text.split_once('.').map_or("", |(_, rest)| rest);
    let fraction = after_point.bytes().take_while(u8::is_ascii_digit);
    match fraction.skip(digits as usize).all(|digit| digit == b'0') {
        true => Ok(()),
        false => Err(Misfit::new(format!(
            "is finer than the schema's {digits} digits of a second; round it to those"
        ))),
    }
}
