//! Single values, read as people write them. Each error is a problem, a newline and a fix.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use penstock_settings::Choices;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Value;

/// A string, number or boolean as trimmed text, since `${NAME}` can only give strings.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D, fix: &str) -> Result<String, D::Error> {
    let text = text_of(Value::deserialize(deserializer)?);
    text.map(|text| text.trim().to_owned())
        .ok_or_else(|| D::Error::custom(format!("this takes a single value\n{fix}")))
}

fn text_of(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Array(_) | Value::Table(_) => None,
        other => Some(other.to_string()),
    }
}

fn with_unit<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    (what, example): (&str, &str),
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let fix = format!("write a number and its unit, such as {example}");
    let text = scalar(deserializer, &fix)?;
    if text.parse::<f64>().is_ok() {
        return Err(D::Error::custom(format!("the {what} {text} has no unit\n{fix}")));
    }
    parse(&text).ok_or_else(|| D::Error::custom(format!("{text:?} is not a {what}\n{fix}")))
}

#[derive(Clone, Copy)]
pub struct Period(pub Duration);

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = ("duration", r#""500ms", "30s" or "5m""#);
        with_unit(deserializer, names, |text| humantime::parse_duration(&text.to_lowercase()).ok())
            .map(Self)
    }
}

#[derive(Clone, Copy)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = ("size", r#""64MiB" or "2GiB""#);
        with_unit(deserializer, names, |text| text.parse::<bytesize::ByteSize>().ok())
            .map(|size| Self(size.0))
    }
}

#[derive(Clone, Copy)]
pub struct Count(pub u64);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = "write a whole number, such as 10";
        let text = scalar(deserializer, fix)?;
        text.parse()
            .map(Self)
            .map_err(|_| D::Error::custom(format!("{text:?} is not a count\n{fix}")))
    }
}

/// `None` is `"auto"`.
#[derive(Clone, Copy)]
pub struct Concurrency(pub Option<Count>);

impl<'de> Deserialize<'de> for Concurrency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = r#"write a whole number, such as 10, or "auto""#;
        match scalar(deserializer, fix)? {
            text if text.eq_ignore_ascii_case("auto") => Ok(Self(None)),
            text => text
                .parse()
                .map(|count| Self(Some(Count(count))))
                .map_err(|_| D::Error::custom(format!("{text:?} is not a count\n{fix}"))),
        }
    }
}

/// Records a second.
#[derive(Clone, Copy)]
pub struct Rate(pub f64);

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = r#"write records a second, from 0.0001 to 1000000, or a rate such as "600/min"; leave it out for no limit"#;
        let text = scalar(deserializer, fix)?;
        let (count, unit) = text.split_once('/').unwrap_or((&text, "s"));
        let span = humantime::parse_duration(&format!("1{}", unit.trim().to_lowercase()))
            .ok()
            .filter(|_| !unit.contains(|c: char| c.is_ascii_digit()));
        let rate = count
            .trim()
            .parse::<f64>()
            .ok()
            .zip(span)
            .map(|(count, span)| count / span.as_secs_f64());
        rate.filter(|rate| (1e-4..=1e6).contains(rate))
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("{text:?} is not a rate\n{fix}")))
    }
}

#[derive(Clone, Copy)]
pub struct Share(pub f64);

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = "write a number from 0 to 1, such as 0.01";
        let text = scalar(deserializer, fix)?;
        let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
        share.map(Self).ok_or_else(|| D::Error::custom(format!("{text:?} is not a share\n{fix}")))
    }
}

#[derive(Clone, Copy)]
pub struct Address(pub SocketAddr);

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fix = r#"write an IP address and a port, such as "127.0.0.1:9470""#;
        let text = scalar(deserializer, fix)?;
        let local = || {
            text.strip_prefix("localhost:")
                .and_then(|port| ("127.0.0.1", port.parse().ok()?).to_socket_addrs().ok()?.next())
        };
        let address = text.parse().ok().or_else(local);
        address
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("{text:?} is not an address\n{fix}")))
    }
}

#[derive(Clone, Copy)]
pub struct Choice<T>(pub T);

impl<'de, T: Choices> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let words: Vec<&str> = T::CHOICES.iter().map(|choice| choice.0).collect();
        choose(deserializer, &words).map(|index| Self(T::CHOICES[index].1))
    }
}

/// Which of the words it is. Letter case does not matter, nor does `_` in place of `-`.
pub fn choose<'de, D: Deserializer<'de>>(
    deserializer: D,
    words: &[&str],
) -> Result<usize, D::Error> {
    let fix = format!("use one of: {}", words.join(", "));
    let text = scalar(deserializer, &fix)?;
    let given = text.to_lowercase().replace(['_', ' '], "-");
    let index = words.iter().position(|word| *word == given);
    index.ok_or_else(|| D::Error::custom(format!("{text:?} is not a choice here\n{fix}")))
}

/// A table that is passed over here, and read with its declared keys by `Table::read`.
#[derive(Default)]
pub struct Later<T>(PhantomData<T>);

impl<'de, T> Deserialize<'de> for Later<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self(PhantomData))
    }
}

/// A table, `true` for its defaults, or `false` for none.
pub struct Switch<T>(pub Option<T>);

impl<'de, T: Default + Deserialize<'de>> Deserialize<'de> for Switch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Default + Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Switch<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table, true or false")
            }

            fn visit_bool<E>(self, on: bool) -> Result<Switch<T>, E> {
                Ok(Switch(on.then(T::default)))
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Switch<T>, E> {
                self.visit_bool(Choice::<bool>::deserialize(text.into_deserializer())?.0)
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Switch<T>, M::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(|table| Switch(Some(table)))
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// A list of names. One string may hold several, with commas between, unless it is a pattern.
#[derive(Clone, Default)]
pub struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            single => vec![single],
        };
        let mut names = Vec::new();
        for item in items {
            let Value::String(text) = item else {
                return Err(D::Error::custom(
                    "this takes a list of names\nwrite it like [\"a\", \"b\"]",
                ));
            };
            let pattern = text.trim().starts_with('^');
            let parts = text.split(|c| c == ',' && !pattern).map(str::trim);
            names.extend(parts.filter(|name| !name.is_empty()).map(str::to_owned));
        }
        Ok(Self(names))
    }
}

/// Names and values. `a.b = 1` without quotes is a nested table in TOML, and is read as `"a.b"`.
#[derive(Clone, Default)]
pub struct Pairs(pub BTreeMap<String, String>);

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut open: Vec<(String, Value)> =
            toml::Table::deserialize(deserializer)?.into_iter().collect();
        let mut pairs = BTreeMap::new();
        while let Some((name, value)) = open.pop() {
            if let Value::Table(inner) = value {
                open.extend(inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)));
                continue;
            }
            let list = || D::Error::custom(format!("{name} is a list\nwrite it as one string"));
            if pairs.insert(name.clone(), text_of(value).ok_or_else(list)?).is_some() {
                return Err(D::Error::custom(format!("{name} is set twice\nremove one")));
            }
        }
        Ok(Self(pairs))
    }
}
