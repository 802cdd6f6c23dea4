//! Protobuf. The library compiles schemas. Records are read and written here, since its own errors
//! would not name the field.

mod compile;
mod indexes;
mod read;
mod special;
mod standard;
mod wire;
mod write;

pub use self::compile::{compile, imports, spells_out_maps};
pub use self::indexes::{read_indexes, write_indexes};
pub use self::read::decode;
pub use self::write::encode;
