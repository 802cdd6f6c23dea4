//! A schema in any of the three languages, from its text to its use.

use std::sync::Arc;

use penstock_core::text::printable;
use prost_reflect::MessageDescriptor;

use crate::avro::Avro;
use crate::bytes::Bytes;
use crate::json::Json;
use crate::json_schema::{self, JsonSchema};
use crate::misfit::Fit;
use crate::printer::Printer;
use crate::protobuf;

/// A schema with all those that it refers to.
pub const MAX_FILES: usize = 200;
pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// Only the part that is used takes memory.
const COMPILER_STACK_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Language {
    Avro,
    Protobuf,
    JsonSchema,
}

#[derive(Clone, PartialEq)]
pub struct Source {
    /// What other schemas call it.
    pub name: String,
    pub text: String,
}

#[derive(Clone, PartialEq)]
pub struct Sources {
    pub language: Language,
    /// The schema, and then all that it refers to, directly or not.
    pub files: Vec<Source>,
}

/// One type of value. For Protobuf it is one of its file's messages, and at first the first.
#[derive(Clone)]
pub(crate) enum Schema {
    Avro(Arc<Avro>),
    /// With whether its file [spells out its maps](protobuf::spells_out_maps).
    Protobuf(MessageDescriptor, bool),
    Json(Arc<JsonSchema>),
}

impl Language {
    /// The files that this one names, or in Avro the types.
    pub fn imports(self, source: &Source) -> Result<Vec<String>, String> {
        let source = source.clone();
        on_large_stack(move || match self {
            Self::Avro => Avro::outline(&source).map(|(_, used)| used),
            Self::Protobuf => protobuf::imports(&source),
            Self::JsonSchema => json_schema::references(&source),
        })?
    }
}

impl Source {
    pub fn json(&self) -> Result<serde_json::Value, String> {
        serde_json::from_str(&self.text)
            .map_err(|error| format!("{} is not JSON: {error}", self.name))
    }
}

impl Sources {
    pub fn check_size(&self) -> Result<(), String> {
        let bytes: usize = self.files.iter().map(|file| file.text.len()).sum();
        match self.files.len() <= MAX_FILES && bytes <= MAX_TEXT_BYTES {
            true => Ok(()),
            false => Err("with those that it refers to, it is over 4 MiB or 200 files".to_owned()),
        }
    }
}

impl Schema {
    /// This blocks.
    pub fn compile(sources: &Sources) -> Result<Self, String> {
        sources.check_size()?;
        let sources = sources.clone();
        let compiled = on_large_stack(move || match sources.language {
            Language::Avro => Avro::parse(&sources).map(|schema| Self::Avro(Arc::new(schema))),
            Language::Protobuf => protobuf::compile(&sources)
                .map(|first| Self::Protobuf(first, protobuf::spells_out_maps(&sources.files[0]))),
            Language::JsonSchema => {
                JsonSchema::parse(&sources).map(|schema| Self::Json(Arc::new(schema)))
            }
        });
        compiled?.map_err(|why| printable(why.as_bytes(), 500))
    }

    /// The full name of its record or message, or its title.
    pub fn name(&self) -> &str {
        match self {
            Self::Avro(schema) => schema.name(),
            Self::Protobuf(message, _) => message.full_name(),
            Self::Json(schema) => &schema.title,
        }
    }

    pub fn is_string(&self) -> bool {
        match self {
            Self::Avro(schema) => schema.is_string(),
            Self::Protobuf(..) => false,
            Self::Json(schema) => schema.is_string,
        }
    }

    /// Its type of that name, if it has one.
    pub fn named(&self, name: &str) -> Option<Self> {
        match self {
            _ if self.name() == name => Some(self.clone()),
            Self::Protobuf(first, has_maps) => {
                let found = first.parent_pool().get_message_by_name(name);
                found
                    .filter(|message| message.parent_file() == first.parent_file())
                    .map(|message| Self::Protobuf(message, *has_maps))
            }
            _ => None,
        }
    }

    /// Reads what follows the schema's id and says which of its types this is.
    pub fn read_choice(self, counts_maps: Option<bool>, rest: &mut Bytes<'_>) -> Fit<Self> {
        match self {
            Self::Protobuf(first, has_maps) => {
                let counts_maps = counts_maps.or(has_maps.then_some(true));
                Ok(Self::Protobuf(protobuf::read_indexes(&first, counts_maps, rest)?, has_maps))
            }
            other => Ok(other),
        }
    }

    pub fn write_choice(&self, counts_maps: Option<bool>, out: &mut Vec<u8>) {
        if let Self::Protobuf(message, has_maps) = self {
            protobuf::write_indexes(message, counts_maps.unwrap_or(*has_maps), out);
        }
    }

    pub fn decode(&self, bytes: &[u8], out: &mut Printer) -> Fit {
        match self {
            Self::Avro(schema) => schema.decode(bytes, out),
            Self::Protobuf(message, _) => protobuf::decode(message, bytes, 0, out),
            Self::Json(schema) => schema.check(bytes).map(|()| out.json.extend_from_slice(bytes)),
        }?;
        out.check_size()
    }

    pub fn encode(&self, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
        match self {
            Self::Avro(schema) => schema.encode(json, out),
            Self::Protobuf(message, _) => protobuf::encode(message, json, out),
            Self::Json(schema) => schema
                .check(json.raw.as_bytes())
                .map(|()| out.extend_from_slice(json.raw.as_bytes())),
        }
    }
}

/// The libraries go down a call for each level of a schema, and an overflow would end the process.
pub(crate) fn on_large_stack<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let thread = std::thread::Builder::new().name("schema".into()).stack_size(COMPILER_STACK_BYTES);
    let thread = thread
        .spawn(work)
        .map_err(|error| format!("no thread could be started for it: {error}"))?;
    thread.join().map_err(|_| "its compiler gave up on it".to_owned())
}
