//! From Avro to JSON.

use super::{Avro, Branch, Id, Kind, Logical, Type};
use crate::bytes::Bytes;
use crate::json::Shape;
use crate::misfit::{Fit, Misfit, deeper};
use crate::printer::{Printer, utf8};

struct Reader<'a> {
    types: &'a [Type],
    rest: Bytes<'a>,
    out: &'a mut Printer,
}

impl Avro {
    pub fn decode(&self, bytes: &[u8], out: &mut Printer) -> Fit {
        if self.is_bare_bytes() {
            out.base64(bytes);
            return Ok(());
        }
        let mut reader = Reader { types: &self.types, rest: Bytes(bytes), out };
        reader.value(self.root, 0)?;
        match reader.rest.0.len() {
            0 => Ok(()),
            left => Err(Misfit::new(format!("goes on for {left} byte(s) after its last field"))),
        }
    }
}

impl<'a> Reader<'a> {
    fn value(&mut self, id: Id, depth: usize) -> Fit {
        self.out.check_size()?;
        let Type { kind, logical, .. } = &self.types[id];
        match kind {
            Kind::Null => self.out.raw("null"),
            Kind::Boolean => match self.rest.array()? {
                [byte @ (0 | 1)] => self.out.value(byte == 1),
                _ => return Err(Misfit::new("is no boolean")),
            },
            Kind::Int | Kind::Long => {
                let number = self.rest.signed()?;
                if matches!(kind, Kind::Int) && i32::try_from(number).is_err() {
                    return Err(Misfit::new("is out of range for an int"));
                } else if !matches!(logical, Some(Logical::Clock(clock)) if clock.print(number, self.out))
                {
                    self.out.value(number);
                }
            }
            Kind::Float => self.out.float(f32::from_le_bytes(self.rest.array()?)),
            Kind::Double => self.out.float(f64::from_le_bytes(self.rest.array()?)),
            Kind::String => {
                let bytes = self.bytes()?;
                self.out.text(bytes)?;
            }
            Kind::Bytes | Kind::Fixed(_) => {
                let bytes = if let Kind::Fixed(size) = kind {
                    self.rest.take(*size)?
                } else {
                    self.bytes()?
                };
                match logical {
                    Some(logical) => logical.print_bytes(bytes, self.out)?,
                    None => self.out.base64(bytes),
                }
            }
            Kind::Enum(symbols, _) => {
                let symbol = self.choice(symbols, "symbol of its enum")?;
                self.out.value(symbol);
            }
            Kind::Array(item) => self.blocks(["[", "]"], |reader, index| {
                reader.out.comma();
                reader.value(*item, deeper(depth)?).map_err(|misfit| misfit.in_item(index))
            })?,
            Kind::Map(value) => self.blocks(["{", "}"], |reader, _| {
                let key = utf8(reader.bytes()?)?;
                reader.out.name(key);
                reader.value(*value, deeper(depth)?).map_err(Misfit::in_map)
            })?,
            Kind::Record(fields, _) => {
                self.out.raw("{");
                for field in fields {
                    self.out.comma();
                    self.out.raw(&field.label);
                    self.value(field.id, deeper(depth)?)
                        .map_err(|misfit| misfit.in_field(&field.name))?;
                }
                self.out.raw("}");
            }
            Kind::Union(branches) => self.union(branches, depth)?,
        }
        Ok(())
    }

    fn union(&mut self, branches: &[Branch], depth: usize) -> Fit {
        let &Branch { id, is_named } = self.choice(branches, "branch of its union")?;
        let (own, start) = (&self.types[id], self.out.json.len());
        if !is_named {
            self.value(id, depth)?;
            let shape = Shape::of(self.out.json[start]);
            if shape == own.shape()
                || branches.iter().all(|other| self.types[other.id].shape() != shape)
            {
                return Ok(());
            }
        }
        let printed = self.out.json.split_off(start);
        self.out.raw("{");
        self.out.name(&own.name);
        match is_named {
            true => self.value(id, deeper(depth)?)?,
            false => self.out.json.extend(printed),
        }
        self.out.raw("}");
        Ok(())
    }

    fn blocks(&mut self, [open, close]: [&str; 2], item: impl Fn(&mut Self, usize) -> Fit) -> Fit {
        self.out.raw(open);
        let mut index = 0;
        while let Some(count) = Some(self.rest.signed()?).filter(|&count| count != 0) {
            // A negative count is followed by the block's size.
            if count < 0 {
                self.rest.signed()?;
            }
            for _ in 0..count.unsigned_abs() {
                item(self, index)?;
                index += 1;
            }
        }
        self.out.raw(close);
        Ok(())
    }

    fn choice<'b, T>(&mut self, all: &'b [T], what: &str) -> Fit<&'b T> {
        let index = usize::try_from(self.rest.signed()?).ok();
        index
            .and_then(|index| all.get(index))
            .ok_or_else(|| Misfit::new(format!("names no {what}")))
    }

    fn bytes(&mut self) -> Fit<&'a [u8]> {
        let length = self.rest.signed()?;
        self.rest.take(length)
    }
}
