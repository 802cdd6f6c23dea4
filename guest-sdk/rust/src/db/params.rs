use std::fmt::{Display, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Json, Text};
use crate::{Error, Result};

/// What can be bound to `$1`, `$2` and so on. The server decides which type it reads the value as.
pub trait Param {
    /// As in [`Statement::params`](super::Statement::params).
    fn to_value(&self) -> Result<Value>;
}

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl Param for $type {
            fn to_value(&self) -> Result<Value> {
                Ok(self.to_string().into())
            }
        }
    )*};
}

// A `u8` is left out, so that a list of them is bytes.
as_text!(
    bool, i8, i16, i32, i64, i128, isize, u16, u32, u64, u128, usize, f32, f64, str, String, Value
);

impl<T: Display> Param for Text<T> {
    fn to_value(&self) -> Result<Value> {
        Ok(self.0.to_string().into())
    }
}

impl<T: Serialize> Param for Json<T> {
    fn to_value(&self) -> Result<Value> {
        let text = serde_json::to_string(&self.0);
        Ok(text
            .map_err(|error| Error::reject(format_args!("a parameter has no JSON form: {error}")))?
            .into())
    }
}

impl Param for [u8] {
    fn to_value(&self) -> Result<Value> {
        let mut digits = String::with_capacity(2 * self.len());
        self.iter().for_each(|byte| _ = write!(digits, "{byte:02x}"));
        Ok(json!({"hex": digits}))
    }
}

impl<T: Param> Param for [T] {
    fn to_value(&self) -> Result<Value> {
        self.iter().map(Param::to_value).collect()
    }
}

impl<T> Param for Vec<T>
where
    [T]: Param,
{
    fn to_value(&self) -> Result<Value> {
        self[..].to_value()
    }
}

impl<T, const N: usize> Param for [T; N]
where
    [T]: Param,
{
    fn to_value(&self) -> Result<Value> {
        self[..].to_value()
    }
}

impl<T: Param> Param for Option<T> {
    fn to_value(&self) -> Result<Value> {
        self.as_ref().map_or(Ok(Value::Null), Param::to_value)
    }
}

impl<T: Param + ?Sized> Param for &T {
    fn to_value(&self) -> Result<Value> {
        T::to_value(self)
    }
}
