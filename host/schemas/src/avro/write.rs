//! From JSON to Avro.

use super::{Avro, Branch, Field, Id, Kind, Logical, Places, Type};
use crate::bytes::put_signed;
use crate::json::{Json, Shape};
use crate::misfit::{Fit, MAX_BYTES, Misfit};
use crate::numbers::{float, integer};

/// Defaults can hold defaults, and so multiply. This is how much of their text one value may use.
const MAX_DEFAULT_BYTES: usize = 16 << 20;

struct Writer<'a> {
    schema: &'a Avro,
    out: &'a mut Vec<u8>,
    /// The value is a default. Those ignore logical types, and have a character for each byte.
    is_default: bool,
    default_bytes: usize,
}

impl Avro {
    pub fn encode(&self, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
        if self.is_bare_bytes() {
            return json.base64().map(|bytes| out.extend(bytes));
        }
        self.encode_as(self.root, json, out)
    }

    fn encode_as(&self, id: Id, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
        Writer { schema: self, out, is_default: false, default_bytes: 0 }.value(id, json)
    }
}

impl Writer<'_> {
    fn value(&mut self, id: Id, json: Json<'_>) -> Fit {
        if self.out.len() > MAX_BYTES || self.default_bytes > MAX_DEFAULT_BYTES {
            return Err(Misfit::new("takes the value past 32 MiB, or its defaults past 16 MiB"));
        }
        let Type { kind, logical, .. } = &self.schema.types[id];
        let logical = logical.filter(|_| !self.is_default);
        match kind {
            Kind::Null => _ = json.expect(Shape::Null)?,
            Kind::Boolean => self.out.push(json.boolean()?.into()),
            Kind::Int | Kind::Long => {
                let name = if matches!(kind, Kind::Int) { "an int" } else { "a long" };
                let number = match (json.shape(), logical) {
                    (Shape::Text, Some(Logical::Clock(clock))) => clock.parse(&json.text()?)?,
                    (Shape::Number, _) => integer(json.raw, name)?,
                    _ => {
                        return Err(json.is_not(if logical.is_some() {
                            "a date or a time"
                        } else {
                            name
                        }));
                    }
                };
                if matches!(kind, Kind::Int) && i32::try_from(number).is_err() {
                    return Err(Misfit::new("is out of range for an int"));
                }
                put_signed(number, self.out);
            }
            Kind::Float => self.out.extend(float::<f32>(json)?.to_le_bytes()),
            Kind::Double => self.out.extend(float::<f64>(json)?.to_le_bytes()),
            Kind::String => {
                logical.map(|uuid| uuid.to_bytes(json, None)).transpose()?;
                self.with_length(json.text()?.as_bytes())
            }
            Kind::Bytes => self.with_length(&self.bytes(json, logical, None)?),
            Kind::Fixed(size) => match self.bytes(json, logical, Some(*size))? {
                bytes if bytes.len() == *size => self.out.extend(bytes),
                bytes => {
                    return Err(Misfit::new(format!(
                        "has {} bytes, where the schema has {size}",
                        bytes.len()
                    )));
                }
            },
            Kind::Enum(symbols, places) => match places.get(&*json.text()?) {
                Some(&place) => put_signed(place as i64, self.out),
                None => {
                    return Err(Misfit::new(format!(
                        "is none of {}",
                        symbols[..symbols.len().min(20)].join(", ")
                    )));
                }
            },
            Kind::Array(item) => {
                self.block(json.items()?.enumerate(), |writer, (index, json)| {
                    writer.value(*item, json).map_err(|misfit| misfit.in_item(index))
                })?
            }
            Kind::Map(value) => {
                self.block(json.members()?.into_iter(), |writer, (key, json)| {
                    writer.with_length(key.as_bytes());
                    writer.value(*value, json).map_err(Misfit::in_map)
                })?
            }
            Kind::Record(fields, places) => self.record(fields, places, json)?,
            Kind::Union(branches) => self.union(branches, json)?,
        }
        Ok(())
    }

    fn record(&mut self, fields: &[Field], places: &Places, json: Json<'_>) -> Fit {
        let mut given = vec![None; fields.len()];
        for (index, (name, value)) in json.members()?.into_iter().enumerate() {
            let is_in_order = fields.get(index).is_some_and(|field| field.name == name);
            match if is_in_order { Some(&index) } else { places.get(&*name) } {
                Some(&place) if given[place].replace(value).is_none() => {}
                Some(_) => return Err(Misfit::new("is given twice").in_field(&name)),
                None if self.is_default => {}
                None => return Err(Misfit::new("is no field of the schema").in_field(&name)),
            }
        }
        for (field, given) in fields.iter().zip(given) {
            let written = match (given, &field.default) {
                (Some(value), _) => self.value(field.id, value),
                (None, Some(default)) => self.default(field.id, json.stand_in(default)?),
                (None, None) => Err(Misfit::new("is missing, and has no default")),
            };
            written.map_err(|misfit| misfit.in_field(&field.name))?;
        }
        Ok(())
    }

    fn default(&mut self, id: Id, json: Json<'_>) -> Fit {
        self.default_bytes += json.raw.len();
        let was_default = std::mem::replace(&mut self.is_default, true);
        let written = self.value(id, json);
        self.is_default = was_default;
        written.map_err(|misfit| {
            if was_default {
                misfit
            } else {
                Misfit::new(format!("is missing, and its default is of no use: {misfit}"))
            }
        })
    }

    fn union(&mut self, branches: &[Branch], json: Json<'_>) -> Fit {
        let schema = self.schema;
        let (index, json) = if self.is_default {
            let first = branches
                .iter()
                .position(|branch| schema.types[branch.id].bare_shape() == json.shape());
            (first.ok_or_else(|| json.is_not("a union with no such branch"))?, json)
        } else {
            schema.choose_branch(branches, json, |id| {
                schema.encode_as(id, json, &mut Vec::new()).is_ok()
            })?
        };
        put_signed(index as i64, self.out);
        self.value(branches[index].id, json)
    }

    fn bytes(&self, json: Json<'_>, logical: Option<Logical>, size: Option<usize>) -> Fit<Vec<u8>> {
        match logical {
            Some(logical) => logical.to_bytes(json, size),
            None if self.is_default => Ok(json.text()?.chars().map(|c| c as u8).collect()),
            None => json.base64(),
        }
    }

    fn block<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Fit,
    ) -> Fit {
        if items.len() > 0 {
            put_signed(items.len() as i64, self.out);
        }
        for item in items {
            write(self, item)?;
        }
        self.out.push(0);
        Ok(())
    }

    fn with_length(&mut self, bytes: &[u8]) {
        put_signed(bytes.len() as i64, self.out);
        self.out.extend_from_slice(bytes);
    }
}
