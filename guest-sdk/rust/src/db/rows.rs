use std::any::type_name;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Json, Param, Text};
use crate::{Error, Result};

/// One row of a query's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Each name, with the kind of its values.
    columns: Arc<[(String, String)]>,
    values: Vec<Value>,
}

/// What a column's value can be read as.
pub trait FromValue: Sized {
    /// `value` is null, the server's text, or a list of those. `kind` is such as `int` or `numeric`.
    fn from_value(value: &Value, kind: &str) -> Option<Self>;
}

impl Row {
    /// For [`fake`](super::fake).
    ///
    /// # Panics
    /// If a value has no JSON form.
    pub fn new(columns: &[(&str, &dyn Param)]) -> Self {
        let values = columns
            .iter()
            .map(|(_, value)| value.to_value().expect("it has a JSON form"))
            .collect();
        Self {
            columns: columns.iter().map(|&(name, _)| (name.to_owned(), String::new())).collect(),
            values,
        }
    }

    /// Asks for a retry if `T` cannot hold the value exactly. For one that may be null, use an `Option`.
    pub fn get<T: FromValue>(&self, column: &str) -> Result<T> {
        let mut named =
            self.columns.iter().zip(&self.values).filter(|((name, _), _)| name == column);
        let why = match (named.next(), named.next()) {
            (Some(((_, kind), value)), None) => match T::from_value(value, kind) {
                Some(value) => return Ok(value),
                None if value.is_null() => "is null; read it as an Option".to_owned(),
                None => format!(
                    "has a value that is no {}; read it as another type, or as a String",
                    type_name::<T>()
                ),
            },
            (None, _) => "is not in the result".to_owned(),
            _ => "is in the result twice; rename one with `as`".to_owned(),
        };
        Err(Error::retry(format_args!("the column {column} {why}")))
    }

    /// From a result as the host lays it out.
    #[cfg(target_family = "wasm")]
    pub(super) fn all_of(json: &[u8]) -> Vec<Self> {
        const SOUND: &str = "the host keeps to the contract";
        let mut result: Value = serde_json::from_slice(json).expect(SOUND);
        let columns: Vec<(String, String)> =
            serde_json::from_value(result["columns"].take()).expect(SOUND);
        let rows: Vec<Vec<Value>> = serde_json::from_value(result["rows"].take()).expect(SOUND);
        let columns: Arc<[_]> = columns.into();
        rows.into_iter().map(|values| Self { columns: columns.clone(), values }).collect()
    }
}

macro_rules! parsed {
    ($($type:ty),*; $kinds:pat) => {$(
        impl FromValue for $type {
            fn from_value(value: &Value, kind: &str) -> Option<Self> {
                value.as_str().filter(|_| matches!(kind, $kinds))?.parse().ok()
            }
        }
    )*};
}

parsed!(i8, i16, i32, i64, i128, isize, u16, u32, u64, u128, usize; "int" | "numeric" | "");
// A float would round a `numeric` or a large integer.
parsed!(f64; "float" | "");

impl FromValue for String {
    fn from_value(value: &Value, _: &str) -> Option<Self> {
        value.as_str().map(str::to_owned)
    }
}

impl FromValue for bool {
    fn from_value(value: &Value, kind: &str) -> Option<Self> {
        match (kind, value.as_str()?) {
            ("bool", text) => Some(text == "t"),
            ("", text) => text.parse().ok(),
            _ => None,
        }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: &Value, kind: &str) -> Option<Self> {
        let digits = if kind == "bytes" { value } else { value.get("hex")? }.as_str()?;
        (0..digits.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok())
            .collect()
    }
}

impl<T: FromStr> FromValue for Text<T> {
    fn from_value(value: &Value, _: &str) -> Option<Self> {
        value.as_str()?.parse().ok().map(Self)
    }
}

impl<T: DeserializeOwned> FromValue for Json<T> {
    fn from_value(value: &Value, _: &str) -> Option<Self> {
        crate::json::parse(value.as_str()?.as_bytes()).ok().map(Self)
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value, kind: &str) -> Option<Self> {
        value.as_array()?.iter().map(|item| T::from_value(item, kind)).collect()
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value, kind: &str) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value, kind).map(Some) }
    }
}
