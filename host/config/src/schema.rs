//! The JSON Schema of the configuration, for editors. Any value may also be a string with `${NAME}`.

use std::borrow::Cow;

use penstock_core::{Options, StateOptions};
use penstock_sandbox::Limits;
use penstock_settings::{Choices, Declared, Field, Key};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::HostOptions;
use crate::file::{File, Host, Postgres, Processor, State};
use crate::values::{
    Address, Choice, Concurrency, Count, Later, Names, Pairs, Period, Rate, Share, Size, Switch,
};

pub fn schema() -> Schema {
    // Draft 7 is the newest that TOML editors read.
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<File>();
    schema.insert("title".to_owned(), "Penstock's configuration".into());
    schema
}

fn or_variable(schema: &Value) -> Schema {
    json_schema!({"anyOf": [schema, {"type": "string", "pattern": r"\$\{"}]})
}

macro_rules! described {
    ($($name:ident: $schema:tt)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                or_variable(&json!($schema))
            }
        }
    )*};
}

described! {
    Period: {"type": "string", "pattern": r"^\s*[0-9.]+\s*[^0-9.\s]", "examples": ["500ms", "30s"]}
    Size: {"type": "string", "pattern": r"^\s*[0-9.]+\s*[A-Za-z]+\s*$", "examples": ["64MiB"]}
    Count: {"type": "integer", "minimum": 0}
    Concurrency: {"anyOf": [{"type": "integer", "minimum": 1}, {"const": "auto"}]}
    Rate: {"type": ["number", "string"], "examples": [100, "600/min"]}
    Share: {"type": "number", "minimum": 0, "maximum": 1}
    Address: {"type": "string", "examples": ["127.0.0.1:9470"]}
    Names: {"type": ["array", "string"], "items": {"type": "string"}}
    Pairs: {"type": "object"}
}

impl<T: Choices> JsonSchema for Choice<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        one_of(T::CHOICES.iter().map(|choice| choice.0))
    }
}

fn one_of<'a>(words: impl IntoIterator<Item = &'a str>) -> Schema {
    let value = |word: &str| word.parse::<bool>().map_or(word.into(), Value::from);
    or_variable(&json!({"enum": words.into_iter().map(value).collect::<Vec<_>>()}))
}

impl JsonSchema for Later<Host> {
    fn schema_name() -> Cow<'static, str> {
        "Host".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        with_keys(Host::json_schema(generator), HostOptions::default().keys(), generator)
    }
}

impl JsonSchema for Later<Processor> {
    fn schema_name() -> Cow<'static, str> {
        "Processor".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let schema =
            with_keys(Processor::json_schema(generator), Options::default().keys(), generator);
        with_keys(schema, Limits::default().keys(), generator)
    }
}

impl JsonSchema for Later<Postgres> {
    fn schema_name() -> Cow<'static, str> {
        "Postgres".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        with_keys(
            Postgres::json_schema(generator),
            penstock_postgres::Options::default().keys(),
            generator,
        )
    }
}

impl JsonSchema for Later<State> {
    fn schema_name() -> Cow<'static, str> {
        "State".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let table =
            json_schema!({"type": "object", "properties": {}, "additionalProperties": false});
        with_keys(table, StateOptions::default().keys(), generator)
    }
}

fn with_keys(mut table: Schema, declared: Vec<Key<'_>>, generator: &mut SchemaGenerator) -> Schema {
    for Key { name, description, field, .. } in declared {
        let mut schema = match field {
            Field::Duration(_) | Field::OptionalDuration(_) => Period::json_schema(generator),
            Field::Count(_) => Count::json_schema(generator),
            Field::Size(_) => Size::json_schema(generator),
            Field::Word(field) => one_of(field.words()),
        };
        schema.insert("description".to_owned(), description.into());
        table.ensure_object()["properties"][name] = schema.into();
    }
    table
}

impl<T: JsonSchema> JsonSchema for Switch<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        or_variable(&json!({"anyOf": [generator.subschema_for::<T>(), {"type": "boolean"}]}))
    }
}
