//! How a record names its schema: a 0 and a 4-byte id, or a 1 and a 16-byte GUID.

use std::fmt;

use crate::bytes::Bytes;

#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum SchemaId {
    Number(u32),
    Guid(u128),
}

impl SchemaId {
    pub fn read(rest: &mut Bytes<'_>) -> Option<Self> {
        match rest.array().ok()? {
            // A registry's ids are signed, and it takes a negative one for a bad request.
            [0] => i32::from_be_bytes(rest.array().ok()?).try_into().ok().map(Self::Number),
            [1] => Some(Self::Guid(u128::from_be_bytes(rest.array().ok()?))),
            _ => None,
        }
    }

    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Number(id) => out.extend([0].into_iter().chain(id.to_be_bytes())),
            Self::Guid(guid) => out.extend([1].into_iter().chain(guid.to_be_bytes())),
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(id) => id.fmt(f),
            Self::Guid(guid) => f.write_str(&uuid_text(*guid)),
        }
    }
}

pub fn uuid_text(uuid: u128) -> String {
    let hex = format!("{uuid:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

pub fn parse_uuid(text: &str) -> Option<u128> {
    let hex = Some(text.replace('-', "")).filter(|hex| hex.len() == 32 && !hex.starts_with('+'))?;
    u128::from_str_radix(&hex, 16).ok()
}
