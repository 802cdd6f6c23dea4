//! A statement's parameters, from the guest's JSON to what the server is sent.

use std::borrow::Cow;

use serde_json::Value;

const MAX_PARAMS: usize = 65_535;

pub enum Param<'a> {
    Null,
    /// The server reads it as whatever type the statement needs.
    Text(Cow<'a, str>),
    /// An array, as text.
    List(String),
    /// Sent as they are, which suits `bytea` and, if they are UTF-8, text.
    Bytes(Cow<'a, [u8]>),
}

impl Param<'_> {
    pub fn of(value: impl ToString) -> Self {
        Self::Text(value.to_string().into())
    }
}

pub fn parse(json: &str) -> Result<Vec<Param<'static>>, String> {
    let values: Vec<Value> = serde_json::from_str(json)
        .map_err(|error| format!("the parameters are no JSON list: {error}"))?;
    if values.len() > MAX_PARAMS {
        return Err(format!(
            "there are {} parameters, and may be {MAX_PARAMS}; pass arrays",
            values.len()
        ));
    }
    let param = |value| match value {
        Value::Null => Some(Param::Null),
        Value::String(text) => Some(Param::Text(text.into())),
        // A domain over `json` would take `{}` for an object. It refuses the form feed, which an array allows.
        Value::Array(items) if items.is_empty() => Some(Param::List("\u{c}{}".into())),
        Value::Array(_) => {
            let mut text = String::new();
            write_element(&value, &mut text).map(|()| Param::List(text))
        }
        other => Some(Param::Bytes(hex::decode(other.get("hex")?.as_str()?).ok()?.into())),
    };
    let numbered = |(number, value)| {
        param(value).ok_or_else(|| format!("the parameter ${number} is malformed"))
    };
    (1..).zip(values).map(numbered).collect()
}

fn write_element(value: &Value, text: &mut String) -> Option<()> {
    match value {
        Value::Null => text.push_str("NULL"),
        Value::String(item) => {
            text.extend(["\"", &item.replace('\\', r"\\").replace('"', "\\\""), "\""])
        }
        Value::Array(items) => {
            text.push('{');
            for (index, item) in items.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                write_element(item, text)?;
            }
            text.push('}');
        }
        other => {
            let digits = other
                .get("hex")?
                .as_str()
                .filter(|it| it.bytes().all(|c| c.is_ascii_hexdigit()))?;
            text.extend([r#""\\x"#, digits, "\""]);
        }
    }
    Some(())
}
