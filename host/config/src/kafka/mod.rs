//! The `kafka` table and a processor's `kafka_properties`. No error quotes a value.

mod brokers;
mod jaas;
mod java;
mod login;

use std::collections::BTreeMap;
use std::fmt::Display;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};
use penstock_kafka::{Connection, PropertyError, TokenSource, check_property};

use crate::table::Table;
use crate::values::{Names, Pairs};
use crate::{ConfigError, Place, file};

/// Properties of our own, for what a line for Java implies. No file can have these names.
const IMPLIED_MECHANISM: &str = "\0mechanism";
const USES_IAM: &str = "\0iam";
/// Those that the host reads itself, beside the ones of [`login`].
const OF_THE_CLUSTER: [&str; 3] =
    ["bootstrap.servers", "schema.registry.url", "basic.auth.user.info"];

/// What all processors start from.
pub struct Cluster {
    brokers: brokers::Brokers,
    host_id: String,
    properties: Properties,
    token_source: Option<TokenSource>,
    place: Place,
    /// The registry's URL and its `user:password`, if the properties have them.
    pub registry: (Option<Property>, Option<Property>),
}

pub type Property = (String, Place);

#[derive(Clone, Default)]
struct Properties(BTreeMap<String, Property>);

/// The end of a sentence about a property, and the fix.
struct Fault(String, String);

impl Fault {
    fn new(problem: impl Display, fix: impl Display) -> Self {
        Self(problem.to_string(), fix.to_string())
    }
}

impl Cluster {
    pub fn read(entry: file::Kafka, host_id: &str, table: &Table<'_>) -> Result<Self, ConfigError> {
        let mut properties = Properties::default();
        if let Some(path) = &entry.properties_file {
            properties.add_file(path, table)?;
        }
        properties.add_table("properties", &entry.properties, table)?;
        let [listed, url, user] = OF_THE_CLUSTER.map(|name| properties.0.remove(name));
        let (entries, place) = match (&entry.brokers, listed) {
            (Some(own), None) => (own.0.clone(), table.place("brokers")),
            (own, Some((listed, place))) => {
                let listed = Vec::from_iter(listed.split(',').map(|entry| entry.trim().to_owned()));
                if own.as_ref().is_some_and(|own| own.0 != listed) {
                    return Err(place.error(
                        "bootstrap.servers differs from `kafka.brokers`",
                        "remove one of the two",
                    ));
                }
                (listed, place)
            }
            (None, None) => {
                return table.refuse(
                    "",
                    "`brokers` is missing",
                    "add `brokers`, which has no default",
                );
            }
        };
        let mut brokers =
            brokers::read(&entries).map_err(|(problem, fix)| place.error(problem, fix))?;
        let addresses = table.servers("brokers", Names(brokers.addresses), "localhost:9092");
        brokers.addresses = addresses.map_err(|error| ConfigError { place, ..error })?;
        let token_source = login::token_source(&entry, &brokers.addresses, table)?;
        let in_properties = login::OAUTH.iter().find_map(|name| properties.0.get(*name));
        if let Some((_, place)) = in_properties.filter(|_| token_source.is_some()) {
            return Err(place.error(
                "this is part of a login by token, and [kafka] has another",
                "keep either these properties, or `oauth`, `token_file` or `aws_iam`",
            ));
        }
        Ok(Self {
            brokers,
            host_id: host_id.to_owned(),
            properties,
            token_source,
            place: table.place("properties"),
            registry: (url, user),
        })
    }

    /// For the processor whose `table` has these properties of its own.
    pub fn connection(&self, own: &Pairs, table: &Table<'_>) -> Result<Connection, ConfigError> {
        let mut properties = self.properties.clone();
        properties.add_table("kafka_properties", own, table)?;
        if let Some((name, (_, place))) =
            OF_THE_CLUSTER.iter().find_map(|name| properties.0.remove_entry(*name))
        {
            return Err(place.error(
                format!("{name} cannot be set for one processor"),
                "use `kafka.brokers` or [schema_registry]",
            ));
        }
        let login = login::settle(&mut properties, self, table)?;
        let properties = properties.0.into_iter().map(|(name, (value, _))| (name, value)).collect();
        Ok(Connection {
            brokers: self.brokers.addresses.clone(),
            host_id: self.host_id.clone(),
            properties,
            login,
        })
    }
}

impl Properties {
    fn add_table(
        &mut self,
        key: &str,
        Pairs(pairs): &Pairs,
        table: &Table<'_>,
    ) -> Result<(), ConfigError> {
        self.add(pairs, |name| {
            let quoted = table.source.place(&[&table.path[..], &[key, name]].concat());
            let dotted = table.place(&format!("{key}.{name}"));
            if quoted.line > dotted.line { quoted } else { dotted }
        })
    }

    fn add_file(&mut self, path: &str, table: &Table<'_>) -> Result<(), ConfigError> {
        let (text, file) = (table.read_file("properties_file", path)?, table.source.resolve(path));
        let (mut pairs, mut lines, place) =
            (BTreeMap::new(), BTreeMap::new(), |line| Place { file: file.clone(), line });
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
            let line = line.map_err(|error| {
                place(error.line_number()).error(
                    "this line is not a property",
                    "write it as name=value, with each backslash doubled",
                )
            })?;
            let number = line.line_number();
            if let LineContent::KVPair(name, value) = line.consume_content() {
                if may_be_secret(&name, &value) {
                    return Err(place(Some(number)).error(
                        "this line is not a property",
                        "correct its name, or if it goes on from the line before, end that with a backslash",
                    ));
                }
                lines.insert(name.clone(), number);
                pairs.insert(name, value.trim().to_owned());
            }
        }
        self.add(&pairs, |name| place(lines.get(name).copied()))
    }

    fn add(
        &mut self,
        pairs: &BTreeMap<String, String>,
        place_of: impl Fn(&str) -> Place,
    ) -> Result<(), ConfigError> {
        let mut added = BTreeMap::<String, Property>::new();
        for (given, value) in pairs {
            let place = place_of(given);
            let refuse = |Fault(problem, fix)| place.error(format!("{given} {problem}"), fix);
            for (name, value) in java::translate(given, value, pairs).map_err(refuse)? {
                check(&name, &value).map_err(|error| refuse(fault_of(error)))?;
                if added.get(&name).is_some_and(|(other, _)| *other != value) {
                    return Err(refuse(Fault::new(
                        format!("sets {name}, which is also set to something else"),
                        "remove one of the two",
                    )));
                }
                added.insert(name, (value, place.clone()));
            }
        }
        self.0.extend(added);
        Ok(())
    }

    fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).map(|(value, _)| value)
    }
}

/// What is left of a line that lacks its backslash may be a password, which no error must quote.
fn may_be_secret(name: &str, value: &str) -> bool {
    let is_like_a_name = name.contains('.')
        && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'));
    let is_unknown = || {
        let translated = java::translate(name, value, &BTreeMap::new()).unwrap_or_default();
        translated
            .iter()
            .any(|(name, value)| matches!(check(name, value), Err(PropertyError::Unknown)))
    };
    (!is_like_a_name || value.is_empty()) && is_unknown()
}

fn check(name: &str, value: &str) -> Result<(), PropertyError> {
    match OF_THE_CLUSTER.contains(&name) || login::PROPERTIES.contains(&name) {
        true => Ok(()),
        false => check_property(name, value),
    }
}

fn fault_of(error: PropertyError) -> Fault {
    match error {
        PropertyError::Refused(_) => Fault::new(error, "remove it"),
        _ => Fault::new(error, "remove it, or correct it to match librdkafka's list of properties"),
    }
}
