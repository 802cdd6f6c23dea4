//! The keys for typed records.

use penstock_settings::Choices;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ClientCert, OAuth};
use crate::values::{Choice, Count, Names, Pairs, Period};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct SchemaRegistry {
    /// The base URL of a registry with Confluent's API.
    pub url: String,
    /// The user, or the API key.
    pub username: Option<String>,
    /// The password, or the API secret.
    pub password: Option<String>,
    /// A bearer token.
    pub token: Option<String>,
    /// Client credentials, for tokens that the host fetches.
    pub oauth: Option<OAuth>,
    /// A certificate to show to the registry.
    pub client_cert: Option<ClientCert>,
    /// Certificates to trust beside the system's, in PEM.
    pub ca_file: Option<String>,
    /// The URL of an HTTP proxy.
    pub proxy: Option<String>,
    /// Further headers for each request.
    #[serde(default)]
    pub headers: Pairs,
    /// For one request.
    pub timeout: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { value = \"registry\" }; a name with dots goes in quotes"
)]
pub struct Format {
    /// Whether values are in a registry's format.
    pub value: Option<Choice<Encoding>>,
    /// Whether keys are.
    pub key: Option<Choice<Encoding>>,
    /// The value's schema as a file, for `test`, `dev` and `register`.
    pub schema: Option<Names>,
    /// The subject that values are written with.
    pub subject: Option<String>,
    /// Its version. Left out, it is the latest.
    pub version: Option<Count>,
    /// How the subject is named, if it is not given.
    pub strategy: Option<Choice<Strategy>>,
    /// The full name of the message or record that is written.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Each value is an object, with the name of its type as the one key.
    pub name_types: Option<Choice<bool>>,
    /// As `schema`, for keys.
    pub key_schema: Option<Names>,
    /// As `subject`, for keys.
    pub key_subject: Option<String>,
    /// As `version`, for keys.
    pub key_version: Option<Count>,
    /// As `strategy`, for keys.
    pub key_strategy: Option<Choice<Strategy>>,
    /// As `type`, for keys.
    pub key_type: Option<String>,
    /// Where an output has its schema's id.
    pub id_in: Option<Choice<IdPlace>>,
    /// Register the files' schemas, and write with those.
    pub register: Option<Choice<bool>>,
    /// Whether the index of a nested Protobuf message counts the maps before it, as in Python.
    pub count_maps: Option<Choice<bool>>,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Registry,
    Bytes,
}

#[derive(Clone, Copy)]
pub enum IdPlace {
    Payload,
    Header,
}

#[derive(Clone, Copy)]
pub struct Strategy(pub penstock_schemas::Strategy);

impl Choices for Encoding {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("registry", Self::Registry), ("bytes", Self::Bytes)];
}

impl Choices for IdPlace {
    const CHOICES: &'static [(&'static str, Self)] =
        &[("payload", Self::Payload), ("header", Self::Header)];
}

impl Choices for Strategy {
    const CHOICES: &'static [(&'static str, Self)] = &[
        ("topic", Self(penstock_schemas::Strategy::Topic)),
        ("record", Self(penstock_schemas::Strategy::Record)),
        ("topic-record", Self(penstock_schemas::Strategy::TopicRecord)),
    ];
}
