//! Avro's binary encoding. It goes straight to and from JSON, with no tree of values in between.

mod logical;
mod parse;
mod read;
mod unions;
mod write;

use foldhash::HashMap;

use self::logical::Logical;
use self::unions::Branch;

/// A type's place in its schema.
type Id = usize;

pub struct Avro {
    types: Vec<Type>,
    root: Id,
}

struct Type {
    /// The full name of a record, an enum or a fixed. Of any other, a word such as `long`.
    name: String,
    kind: Kind,
    logical: Option<Logical>,
}

enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Vec<String>, Places),
    Array(Id),
    Map(Id),
    Record(Vec<Field>, Places),
    Union(Vec<Branch>),
}

/// The place of each symbol or field, by its name.
type Places = HashMap<String, usize>;

struct Field {
    name: String,
    /// As it begins its member of an object.
    label: String,
    id: Id,
    /// In JSON, as Avro's schemas write values.
    default: Option<String>,
}

impl Avro {
    pub fn name(&self) -> &str {
        &self.types[self.root].name
    }

    pub fn is_string(&self) -> bool {
        matches!(self.types[self.root].kind, Kind::String)
    }

    /// Confluent's serializers write these with no length.
    fn is_bare_bytes(&self) -> bool {
        matches!(self.types[self.root], Type { kind: Kind::Bytes, logical: None, .. })
    }
}
