//! JSON that a handler wrote. A number keeps its digits until a schema says what it is.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::misfit::{Fit, MAX_BYTES, Misfit, deeper};

/// One value, which is known to be well formed. Its parts are read when they are asked for.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    pub raw: &'a str,
    depth: usize,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Shape {
    Null,
    Boolean,
    Number,
    Text,
    List,
    Object,
}

pub type Members<'a> = Vec<(Cow<'a, str>, Json<'a>)>;

impl Shape {
    pub fn of(first_byte: u8) -> Self {
        match first_byte {
            b'n' => Self::Null,
            b't' | b'f' => Self::Boolean,
            b'"' => Self::Text,
            b'[' => Self::List,
            b'{' => Self::Object,
            _ => Self::Number,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Number => "a number",
            Self::Text => "a string",
            Self::List => "a list",
            Self::Object => "an object",
        }
    }
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> Fit<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Misfit::new("is larger than 32 MiB"));
        }
        let raw: &RawValue = serde_json::from_slice(bytes).map_err(not_json)?;
        Ok(Self { raw: raw.get(), depth: 0 })
    }

    /// Other JSON that stands inside this object, as a field's default does.
    pub fn stand_in<'b>(self, raw: &'b str) -> Fit<Json<'b>> {
        Ok(Json { raw, depth: deeper(self.depth)? })
    }

    pub fn shape(self) -> Shape {
        Shape::of(self.raw.as_bytes()[0])
    }

    /// `wanted` reads like "a string".
    pub fn is_not(self, wanted: &str) -> Misfit {
        Misfit::new(format!("is {}, where the schema has {wanted}", self.shape().name()))
    }

    pub fn expect(self, shape: Shape) -> Fit<Self> {
        if self.shape() == shape { Ok(self) } else { Err(self.is_not(shape.name())) }
    }

    pub fn boolean(self) -> Fit<bool> {
        Ok(self.expect(Shape::Boolean)?.raw == "true")
    }

    pub fn text(self) -> Fit<Cow<'a, str>> {
        let inner = &self.expect(Shape::Text)?.raw[1..self.raw.len() - 1];
        match inner.contains('\\') {
            false => Ok(inner.into()),
            true => serde_json::from_str::<String>(self.raw)
                .map(Cow::from)
                .map_err(|_| Misfit::new("holds half of a surrogate pair, which is no text")),
        }
    }

    pub fn base64(self) -> Fit<Vec<u8>> {
        let text =
            self.expect(Shape::Text).map_err(|_| self.is_not("bytes, given in base64"))?.text()?;
        let bytes = STANDARD_PAD_INDIFFERENT
            .decode(&*text)
            .or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&*text));
        bytes.map_err(|_| Misfit::new("is not base64, which is how bytes are given"))
    }

    pub fn items(self) -> Fit<impl ExactSizeIterator<Item = Self>> {
        let items: Vec<&RawValue> =
            serde_json::from_str(self.expect(Shape::List)?.raw).map_err(not_json)?;
        let depth = deeper(self.depth)?;
        Ok(items.into_iter().map(move |item| Self { raw: item.get(), depth }))
    }

    pub fn members(self) -> Fit<Members<'a>> {
        let mut reader = serde_json::Deserializer::from_str(self.expect(Shape::Object)?.raw);
        reader.deserialize_map(InOrder(deeper(self.depth)?)).map_err(not_json)
    }
}

fn not_json(error: serde_json::Error) -> Misfit {
    Misfit::new(format!("is not JSON: {error}"))
}

/// Reads an object's members at this depth.
struct InOrder(usize);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for InOrder {
    type Value = Members<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((Name(name), value)) = map.next_entry::<_, &RawValue>()? {
            members.push((name, Json { raw: value.get(), depth: self.0 }));
        }
        Ok(members)
    }
}
