//! One processor's way between typed records and the JSON that its handler sees.

mod inputs;
mod outputs;
mod report;

use std::sync::Arc;
use std::time::Instant;

use penstock_core::text::printable;
use penstock_core::{Wait, Waiting};

use crate::json::Json;
use crate::misfit::{Fit, Misfit};
use crate::printer::Printer;
use crate::registry::{Miss, Registry};
use crate::schema::Schema;
use crate::{Formats, Part, Side};

/// Its methods never block, and need a tokio runtime.
pub struct Codec {
    formats: Formats,
    registry: Option<Arc<Registry>>,
    /// When its handler was deployed.
    created: Instant,
}

/// Why a record cannot be decoded, or an output encoded. Each holds a whole sentence.
pub enum Trouble {
    /// It never will be.
    Misfit(String),
    /// The registry has no usable schema of its id, but may get one.
    UnknownSchema(String),
    /// Nothing is known against it.
    Waits(Wait),
}

/// A handler's JSON, with the name of its type if it has given one.
struct Typed<'a> {
    type_name: Option<String>,
    json: Json<'a>,
}

impl Codec {
    /// `None` if no topic is typed.
    pub fn new(formats: &Formats) -> Result<Option<Self>, String> {
        if formats.topics.is_empty() {
            return Ok(None);
        }
        let registry = formats.registry.as_ref().map(Registry::shared).transpose()?;
        Ok(Some(Self { formats: formats.clone(), registry, created: Instant::now() }))
    }
}

impl Trouble {
    pub fn into_text(self) -> String {
        match self {
            Self::Misfit(text)
            | Self::UnknownSchema(text)
            | Self::Waits(Wait { reason: text, .. }) => text,
        }
    }
}

impl Part {
    fn print(&self, schema: &Schema, bytes: &[u8]) -> Fit<Vec<u8>> {
        let mut out = Printer::new(bytes.len());
        if self.names_types {
            out.raw("{");
            out.name(schema.name());
        }
        schema.decode(bytes, &mut out)?;
        out.raw(if self.names_types { "}" } else { "" });
        Ok(out.json)
    }

    fn parse<'a>(&self, bytes: &'a [u8]) -> Fit<Typed<'a>> {
        let json = Json::parse(bytes)?;
        if !self.names_types {
            return Ok(Typed { type_name: None, json });
        }
        match json.members().as_deref() {
            Ok([(name, json)]) if name.len() <= 1000 => {
                Ok(Typed { type_name: Some(name.to_string()), json: *json })
            }
            _ => Err(Misfit::new(
                "is not an object with its type's name as the one key, which `name_types` asks for",
            )),
        }
    }

    /// `quoted` is room for a plain key as JSON: where the schema is a string, a handler need not quote it.
    fn parse_for<'a>(
        &self,
        schema: &Schema,
        side: Side,
        bytes: &'a [u8],
        quoted: &'a mut Vec<u8>,
    ) -> Fit<Typed<'a>> {
        if side == Side::Key
            && schema.is_string()
            && !(bytes.starts_with(b"\"") && Json::parse(bytes).is_ok())
        {
            let mut out = Printer::new(bytes.len());
            out.text(bytes)?;
            *quoted = out.json;
            return self.parse(quoted);
        }
        self.parse(bytes)
    }

    /// With no registry: the JSON that a reader would get, if these were encoded with their file.
    fn check_with_files(&self, side: Side, bytes: &[u8]) -> Fit<Vec<u8>> {
        let Some(files) = &self.files else { return Ok(bytes.to_vec()) };
        let given = self
            .names_types
            .then(|| self.parse(bytes))
            .transpose()?
            .and_then(|typed| typed.type_name);
        let name = given.as_deref().or(self.type_name.as_deref());
        let schema = files.find(name).ok_or_else(|| no_such_type(name))?.schema;
        let mut encoded = Vec::new();
        schema.encode(self.parse_for(&schema, side, bytes, &mut Vec::new())?.json, &mut encoded)?;
        self.print(&schema, &encoded)
    }
}

fn no_such_type(name: Option<&str>) -> Misfit {
    let name = printable(name.unwrap_or_default().as_bytes(), 200);
    Misfit::new(format!("is to be a {name}, and the schema has no such type"))
}

/// `subject` is set if an output waits, and is its schema's key in the registry.
fn wait(miss: Option<Miss>, subject: Option<String>) -> Wait {
    let reason = miss.as_ref().map_or("its schema is being looked up", Miss::text).to_owned();
    Wait { on: Waiting::Schema, reason, subject, blames_handler: false }
}
