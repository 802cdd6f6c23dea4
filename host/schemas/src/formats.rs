//! Which topics are typed, and with which schemas their outputs are written.

use std::fmt;

use penstock_http::Endpoint;
use penstock_topics::TopicSet;

use crate::SchemaFiles;

/// A processor's `formats`. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Formats {
    /// The first that matches a topic is its format.
    pub topics: Vec<(TopicSet, Format)>,
    /// With none, as under `test` and `dev`, records are JSON and are checked against their files.
    pub registry: Option<Endpoint>,
    /// Outputs are checked, and then left as the JSON that their readers would get.
    pub is_dry_run: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Format {
    pub key: Option<Part>,
    pub value: Option<Part>,
    /// Outputs have their schema's id in a header, and not before their bytes.
    pub id_in_header: bool,
    /// Outputs are written with their files' schemas, which are registered if need be.
    pub registers: bool,
    /// Whether Protobuf's message indexes count the hidden messages of maps.
    pub counts_maps: Option<bool>,
}

/// The format of a topic's keys, or that of its values.
#[derive(Clone, Default, PartialEq)]
pub struct Part {
    pub subject: Option<String>,
    pub strategy: Strategy,
    /// `None` is the latest.
    pub version: Option<u32>,
    pub type_name: Option<String>,
    /// The JSON is an object, with the name of the value's type as its one key.
    pub names_types: bool,
    pub files: Option<SchemaFiles>,
}

/// How a subject is named.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Strategy {
    #[default]
    Topic,
    Record,
    TopicRecord,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Key,
    Value,
}

impl Formats {
    pub fn of(&self, topic: &str) -> Option<&Format> {
        self.topics.iter().find(|(topics, _)| topics.matches(topic)).map(|(_, format)| format)
    }
}

impl Format {
    pub fn parts(&self) -> impl Iterator<Item = (Side, &Part)> {
        let both = [(Side::Key, &self.key), (Side::Value, &self.value)];
        both.into_iter().filter_map(|(side, part)| Some((side, part.as_ref()?)))
    }
}

impl Part {
    /// `None` if it goes by a type, and none is given.
    pub fn subject_for(&self, topic: &str, side: Side, type_name: Option<&str>) -> Option<String> {
        let type_name = type_name.or(self.type_name.as_deref());
        self.subject.clone().or_else(|| match self.strategy {
            Strategy::Topic => Some([topic, "-", side.name()].concat()),
            Strategy::Record => type_name.map(str::to_owned),
            Strategy::TopicRecord => Some([topic, "-", type_name?].concat()),
        })
    }
}

impl Side {
    fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    /// The header that has the schema's id, if that is not in the bytes.
    pub(crate) fn header(self) -> &'static str {
        match self {
            Self::Key => "__key_schema_id",
            Self::Value => "__value_schema_id",
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
