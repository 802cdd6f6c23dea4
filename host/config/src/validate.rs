//! Defaults and limits for the host as a whole.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::{ByteSize, GIB, MIB, TIB};
use penstock_core::{Settings, Topic};
use penstock_kafka::{Connection, check_property};
use penstock_sandbox::CompileLimits;
use penstock_zookeeper::{Ensemble, is_valid_node_name};

use crate::source::Source;
use crate::values::{Count, Names, Pairs, Period, Size};
use crate::{Config, ConfigError, Place, ProcessorConfig, admin, file, processor};

const MAX_PROCESSORS: usize = 256;
const MIN_BUFFER_PER_PROCESSOR: u64 = 4 * MIB;

/// One table of the file, for checking its values and pointing at their lines.
pub struct Table<'a> {
    pub source: &'a Source<'a>,
    pub path: Vec<&'a str>,
}

impl Table<'_> {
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

    pub fn properties(
        &self,
        key: &str,
        properties: Pairs,
    ) -> Result<BTreeMap<String, String>, ConfigError> {
        for (name, value) in &properties.0 {
            if let Err(error) = check_property(name, value) {
                let quoted = self.source.place(&[&self.path[..], &[key, name]].concat());
                let dotted = self.place(&format!("{key}.{name}"));
                let place = if quoted.line > dotted.line { quoted } else { dotted };
                return Err(place.error(
                    format!("{name} {error}"),
                    "remove it, or correct it to match librdkafka's list of properties",
                ));
            }
        }
        Ok(properties.0)
    }

    fn within<T: Copy + PartialOrd>(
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

pub fn config(file: file::File, source: &Source<'_>) -> Result<Config, ConfigError> {
    let table = |name| Table { source, path: vec![name] };
    let (host, kafka, processors) = (table("host"), table("kafka"), table("processors"));
    let count = file.processors.len();
    if !(1..=MAX_PROCESSORS).contains(&count) {
        let fix =
            format!("define 1 to {MAX_PROCESSORS}, each in a table such as [processors.orders]");
        return processors.refuse("", format!("the file defines {count} processors"), fix);
    }

    let host_id = match &file.host.id {
        Some(id) => host.name("id", "host id", id)?,
        None => default_host_id(),
    };
    let buffer_range = MIN_BUFFER_PER_PROCESSOR * count as u64..=TIB;
    let default_buffer = (256 * MIB).max(*buffer_range.start());
    let guest_memory = host.size("guest_memory", file.host.guest_memory, 2 * GIB, MIB..=TIB)?;
    let connection = Connection {
        brokers: kafka.servers("brokers", file.kafka.brokers, "localhost:9092")?,
        host_id: host_id.clone(),
        properties: kafka.properties("properties", file.kafka.properties)?,
    };
    let ensemble = file.zookeeper.map(|entry| ensemble(entry, &table("zookeeper"))).transpose()?;
    let mut config = Config {
        host_id,
        data_dir: source.resolve(file.host.data_dir.as_deref().unwrap_or(".penstock")),
        buffer_memory: host.size(
            "buffer_memory",
            file.host.buffer_memory,
            default_buffer,
            buffer_range,
        )?,
        guest_memory,
        compile_limits: CompileLimits {
            cpu_time: host.period(
                "compile_timeout",
                file.host.compile_timeout,
                Duration::from_secs(120),
            )?,
            memory: host.size("compile_memory", file.host.compile_memory, 2 * GIB, MIB..=TIB)?,
        },
        shutdown_timeout: host.period(
            "shutdown_timeout",
            file.host.shutdown_timeout,
            Duration::from_secs(25),
        )?,
        id_is_generated: file.host.id.is_none(),
        auto_reload: file.host.auto_reload.is_none_or(|choice| choice.0),
        api_deploys: file.admin.api_deploys.is_none_or(|choice| choice.0),
        admin: admin::admin(file.admin, &table("admin"))?,
        tracing: file.tracing.map(|entry| admin::tracing(entry, &table("tracing"))).transpose()?,
        processors: Vec::new(),
    };
    for (name, entry) in file.processors {
        let table = Table { source, path: vec!["processors", &name] };
        let processor =
            processor::read(entry, &table, (&connection, ensemble.as_ref()), guest_memory)?;
        if let Some(other) = config.processors.iter().find(|other| other.group == processor.group) {
            let problem = format!(
                "the processors {} and {name} both use the group {}",
                other.name, other.group
            );
            return table.refuse("group", problem, "give each processor a group of its own");
        }
        let clash = |one: &ProcessorConfig, other: &ProcessorConfig| {
            one.flow.private_topics().find(|topic| other.reads(topic)).cloned()
        };
        if let Some((other, topic)) = config.processors.iter().find_map(|other| {
            Some((other, clash(other, &processor).or_else(|| clash(&processor, other))?))
        }) {
            let problem = format!(
                "the processors {} and {name} both read {topic}, which holds one's own copies",
                other.name
            );
            return table.refuse("", problem, "give each its own retry, shaping and redrive topics, and keep patterns from matching them");
        }
        config.processors.push(processor);
    }
    Ok(config)
}

fn ensemble(entry: file::ZooKeeper, table: &Table<'_>) -> Result<Ensemble, ConfigError> {
    if entry.servers.0.iter().any(|server| server.contains('/')) {
        return table.refuse(
            "servers",
            "an entry of `servers` has a path",
            "move the path to `chroot`",
        );
    }
    let chroot = entry.chroot.as_deref().unwrap_or_default().trim().trim_matches('/');
    if !chroot.is_empty() && !chroot.split('/').all(is_valid_node_name) {
        return table.refuse(
            "chroot",
            format!("{chroot:?} is not a ZooKeeper path"),
            "write it like \"/kafka/prod\"",
        );
    }
    if entry.auth.as_ref().is_some_and(|auth| !auth.contains(':')) {
        return table.refuse("auth", "`auth` has no colon", "write it as \"user:password\"");
    }
    let asked = entry.session_timeout.map_or(Duration::from_secs(15), |period| period.0);
    let range = Duration::from_secs(1)..=Duration::from_secs(600);
    Ok(Ensemble {
        servers: table.servers("servers", entry.servers, "localhost:2181")?,
        chroot: if chroot.is_empty() { String::new() } else { format!("/{chroot}") },
        session_timeout: table.within("session_timeout", asked, range, show_period)?,
        auth: entry.auth,
    })
}

fn show_period(span: Duration) -> String {
    humantime::format_duration(span).to_string()
}

fn default_host_id() -> String {
    let hostname = gethostname::gethostname().to_string_lossy().into_owned();
    let hostname = if Topic::is_valid_name(&hostname) { &hostname } else { "host" };
    format!("{hostname}-{:08x}", getrandom::u32().unwrap_or_else(|_| std::process::id()))
}
