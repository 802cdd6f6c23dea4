//! Reading an Avro schema.

use foldhash::HashMap;
use serde_json::Value;

use super::{Avro, Branch, Field, Id, Kind, Logical, Places, Type, unions};
use crate::{Source, Sources};

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    named: HashMap<String, Id>,
    /// The names that were used before their types were read.
    awaited: HashMap<Id, String>,
}

impl Avro {
    pub fn parse(sources: &Sources) -> Result<Self, String> {
        let (mut parser, mut roots) = (Parser::default(), Vec::new());
        for source in &sources.files {
            roots.push(parser.read(&source.json()?, "")?);
        }
        if let Some(name) = parser.awaited.values().min() {
            return Err(format!(
                "it uses the type {name}, which neither it nor a schema that it refers to defines"
            ));
        }
        unions::choose_names(&mut parser.types)?;
        Ok(Self { types: parser.types, root: roots[0] })
    }

    /// The name of a file's type, and those of the types that it uses and does not define.
    pub fn outline(source: &Source) -> Result<(String, Vec<String>), String> {
        let mut parser = Parser::default();
        let root = parser.read(&source.json()?, "")?;
        let mut used = Vec::from_iter(parser.awaited.into_values());
        used.sort();
        Ok((parser.types.swap_remove(root).name, used))
    }
}

impl Parser {
    fn read(&mut self, schema: &Value, namespace: &str) -> Result<Id, String> {
        if let Some(branches) = schema.as_array() {
            let branches =
                branches.iter().map(|branch| self.read(branch, namespace).map(Branch::new));
            let kind = Kind::Union(branches.collect::<Result<_, _>>()?);
            return Ok(self.add("union", kind, schema));
        }
        let word = match schema.get("type").unwrap_or(schema) {
            Value::String(word) => word.as_str(),
            inner if schema.get("type").is_some() => return self.read(inner, namespace),
            _ => return Err("it has a part that is no type".to_owned()),
        };
        let kind = match word {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "bytes" => Kind::Bytes,
            "string" => Kind::String,
            "array" if schema.is_object() => Kind::Array(self.read(&schema["items"], namespace)?),
            "map" if schema.is_object() => Kind::Map(self.read(&schema["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" if schema.is_object() => {
                return self.define(word, schema, namespace);
            }
            name => return Ok(self.refer_to(name, namespace)),
        };
        Ok(self.add(word, kind, schema))
    }

    fn add(&mut self, name: &str, kind: Kind, schema: &Value) -> Id {
        self.types.push(Type { name: name.to_owned(), logical: Logical::of(schema, &kind), kind });
        self.types.len() - 1
    }

    /// A type that is not known yet gets its place now, and its definition later.
    fn refer_to(&mut self, name: &str, namespace: &str) -> Id {
        let full = full_name(name, namespace);
        if let Some(&id) = self.named.get(&full).or_else(|| self.named.get(name)) {
            return id;
        }
        let id = self.add(&full, Kind::Null, &Value::Null);
        self.named.insert(full.clone(), id);
        self.awaited.insert(id, full);
        id
    }

    fn define(&mut self, word: &str, schema: &Value, namespace: &str) -> Result<Id, String> {
        let name = schema["name"].as_str().ok_or_else(|| format!("a {word} has no name"))?;
        let name = full_name(name, schema["namespace"].as_str().unwrap_or(namespace));
        if name.len() > 1000 {
            return Err("a name is longer than 1,000 bytes".to_owned());
        }
        let id = self.refer_to(&name, "");
        let is_new = self.awaited.remove(&id).is_some();
        let lacks = |what| format!("the {word} {name} has no proper `{what}`");
        let kind = match word {
            "fixed" => Kind::Fixed(schema["size"].as_u64().ok_or_else(|| lacks("size"))? as usize),
            "enum" => {
                let symbols: Vec<String> = serde_json::from_value(schema["symbols"].clone())
                    .map_err(|_| lacks("symbols"))?;
                let places = places(symbols.iter()).ok_or_else(|| lacks("symbols"))?;
                Kind::Enum(symbols, places)
            }
            _ => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let fields = schema["fields"].as_array().ok_or_else(|| lacks("fields"))?;
                let fields: Vec<Field> = fields
                    .iter()
                    .map(|field| self.field(field, namespace))
                    .collect::<Result<_, _>>()?;
                let places = places(fields.iter().map(|field| &field.name))
                    .ok_or_else(|| format!("{name} has two fields of one name"))?;
                Kind::Record(fields, places)
            }
        };
        // A schema often repeats the types of those that it refers to. It is read first, and stands.
        if is_new {
            self.types[id] = Type { name, logical: Logical::of(schema, &kind), kind };
        }
        Ok(id)
    }

    fn field(&mut self, field: &Value, namespace: &str) -> Result<Field, String> {
        let name = field["name"].as_str().ok_or("a field has no name")?;
        let id = self
            .read(&field["type"], namespace)
            .map_err(|why| format!("in the field {name}: {why}"))?;
        let default = field.get("default").map(Value::to_string);
        Ok(Field { name: name.to_owned(), label: format!("{}:", field["name"]), id, default })
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.trim_start_matches('.').to_owned(),
        false => format!("{namespace}.{name}"),
    }
}

/// `None` if a name repeats.
fn places<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> Option<Places> {
    let count = names.len();
    Some(names.cloned().zip(0..).collect()).filter(|places: &Places| places.len() == count)
}
