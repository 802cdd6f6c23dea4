//! Typed records. A handler sees JSON, and this turns it from and into Avro, Protobuf or checked JSON,
//! in the framing of Confluent's Schema Registry.

mod avro;
mod bytes;
mod codec;
mod files;
mod formats;
mod frame;
mod json;
mod json_schema;
mod misfit;
mod numbers;
mod printer;
mod protobuf;
mod registry;
mod schema;
#[cfg(test)]
mod tests;
mod times;

pub use codec::{Codec, Trouble};
pub use files::SchemaFiles;
pub use formats::{Format, Formats, Part, Side, Strategy};

use crate::schema::{Source, Sources};
