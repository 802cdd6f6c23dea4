use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;
use penstock_core::{Settings, Topic};
use penstock_topics::TopicSet;

use crate::source::{ConfigError, Place, Source};
use crate::values::{Count, Names, Period, Size};

/// One table of the file, for checking its values and pointing at their lines.
pub struct Table<'a> {
    pub source: &'a Source<'a>,
    pub path: Vec<&'a str>,
}

impl Table<'_> {
    pub fn below<'a>(&'a self, keys: &[&'a str]) -> Table<'a> {
        Table { source: self.source, path: [&self.path[..], keys].concat() }
    }

    /// `key` may be a dotted path below the table.
    pub fn place(&self, key: &str) -> Place {
        let path: Vec<&str> = self.path.iter().copied().chain(key.split('.')).collect();
        self.source.place(&path)
    }

    pub fn refuse<T>(
        &self,
        key: &str,
        problem: impl Display,
        fix: impl Display,
    ) -> Result<T, ConfigError> {
        Err(self.place(key).error(problem, fix))
    }

    pub fn period(
        &self,
        key: &str,
        value: Option<Period>,
        default: Duration,
    ) -> Result<Duration, ConfigError> {
        let range = Duration::from_millis(1)..=Settings::MAX_DELAY;
        self.within(key, value.map_or(default, |period| period.0), range, show_period)
    }

    pub fn size(
        &self,
        key: &str,
        value: Option<Size>,
        default: u64,
        range: RangeInclusive<u64>,
    ) -> Result<usize, ConfigError> {
        let bytes = self.within(key, value.map_or(default, |size| size.0), range, |b| {
            ByteSize(b).to_string()
        })?;
        Ok(bytes as usize)
    }

    pub fn count(
        &self,
        key: &str,
        value: Option<Count>,
        default: u64,
        range: RangeInclusive<u64>,
    ) -> Result<u64, ConfigError> {
        self.within(key, value.map_or(default, |count| count.0), range, |n| n.to_string())
    }

    /// Names that end up in topics, groups, paths and metrics all follow the rule for topics.
    pub fn name(&self, key: &str, what: &str, name: &str) -> Result<String, ConfigError> {
        match Topic::is_valid_name(name.trim()) {
            true => Ok(name.trim().to_owned()),
            false => self.refuse(
                key,
                format!("{name:?} is not a valid {what}"),
                format!("use {}", Topic::NAME_RULE),
            ),
        }
    }

    pub fn servers(
        &self,
        key: &str,
        servers: Names,
        example: &str,
    ) -> Result<Vec<String>, ConfigError> {
        let fix = format!("give each as host:port, such as \"{example}\"");
        let valid = |server: &&String| {
            server.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty()
                    && !host.contains([' ', '@'])
                    && port.parse::<u16>().is_ok_and(|port| port > 0)
            })
        };
        match servers.0.iter().position(|server| !valid(&server)) {
            _ if servers.0.is_empty() => self.refuse(key, format!("`{key}` is empty"), fix),
            Some(index) => {
                self.refuse(key, format!("entry {} of `{key}` is not an address", index + 1), fix)
            }
            None => Ok(servers.0),
        }
    }

    /// Names, and patterns that start with `^`.
    pub fn topics(&self, key: &str, entries: &[String]) -> Result<TopicSet, ConfigError> {
        let mut topics = TopicSet::default();
        for entry in entries {
            if !entry.starts_with('^') {
                topics.names.insert(self.name(
                    key,
                    "topic name (a pattern starts with ^)",
                    entry,
                )?);
            } else if let Err(cause) = topics.add_pattern(entry) {
                return self.refuse(
                    key,
                    format!("the pattern {entry} is not valid: {cause}"),
                    "correct the regular expression",
                );
            }
        }
        Ok(topics)
    }

    /// The text of the file that this key names.
    pub fn read_file(&self, key: &str, path: &str) -> Result<String, ConfigError> {
        let text = self.source.read_file(&self.source.resolve(path));
        text.or_else(|error| {
            self.refuse(key, format!("{}: {}", error.place, error.problem), error.fix)
        })
    }

    pub fn within<T: Copy + PartialOrd>(
        &self,
        key: &str,
        value: T,
        range: RangeInclusive<T>,
        show: impl Fn(T) -> String,
    ) -> Result<T, ConfigError> {
        if range.contains(&value) {
            return Ok(value);
        }
        let (low, high) = (show(*range.start()), show(*range.end()));
        self.refuse(
            key,
            format!("`{key}` is {}, which is out of range", show(value)),
            format!("give {low} to {high}"),
        )
    }
}

pub fn show_period(span: Duration) -> String {
    humantime::format_duration(span).to_string()
}
