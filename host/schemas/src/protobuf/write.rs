//! From JSON to Protobuf.

use std::collections::BTreeMap;

use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::special;
use super::wire::wire_type_of;
use crate::bytes::put_signed;
use crate::json::{Json, Members, Shape};
use crate::misfit::{Fit, Misfit};
use crate::numbers::{float, integer};

pub fn encode(message: &MessageDescriptor, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
    match special::write(message, json, out)? {
        true => Ok(()),
        false => members(message, json.members()?, out),
    }
}

/// Fields go by their numbers, so that equal keys get equal bytes, and so the same partition.
pub fn members(message: &MessageDescriptor, members: Members<'_>, out: &mut Vec<u8>) -> Fit {
    let mut given = BTreeMap::new();
    for (name, json) in members {
        let field =
            message.get_field_by_name(&name).or_else(|| message.get_field_by_json_name(&name));
        let field =
            field.ok_or_else(|| Misfit::new("is no field of the schema").in_field(&name))?;
        if json.shape() == Shape::Null && !special::takes_null(&field) {
            continue;
        }
        let rival = field
            .containing_oneof()
            .and_then(|oneof| oneof.fields().find(|other| given.contains_key(&other.number())));
        if let Some(rival) = rival {
            return Err(Misfit::new(format!(
                "cannot go with `{}`, in the same oneof",
                rival.name()
            ))
            .in_field(&name));
        } else if given.insert(field.number(), (field, json)).is_some() {
            return Err(Misfit::new("is given twice").in_field(&name));
        }
    }
    if let Some(field) =
        message.fields().find(|field| field.is_required() && !given.contains_key(&field.number()))
    {
        return Err(Misfit::new("is required, and missing").in_field(field.name()));
    }
    given.values().try_for_each(|(field, json)| {
        whole_field(field, *json, out).map_err(|misfit| misfit.in_field(field.name()))
    })
}

pub fn whole_field(field: &FieldDescriptor, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
    let (number, wire_type, mut bytes) = (field.number(), wire_type_of(field), Vec::new());
    if let (Kind::Message(entry), true) = (field.kind(), field.is_map()) {
        for (key, value) in json.members()? {
            let written = map_entry(&entry, (&key, value), json).map_err(Misfit::in_map)?;
            piece(number, wire_type, &written, out);
        }
    } else if field.is_list() {
        for (index, item) in json.items()?.enumerate() {
            content(field, item, &mut bytes).map_err(|misfit| misfit.in_item(index))?;
            if !field.is_packed() {
                piece(number, wire_type, &bytes, out);
                bytes.clear();
            }
        }
        if !bytes.is_empty() {
            piece(number, WireType::LengthDelimited, &bytes, out);
        }
    } else {
        content(field, json, &mut bytes)?;
        let is_zero = bytes.is_empty()
            || (wire_type != WireType::LengthDelimited && bytes.iter().all(|&byte| byte == 0));
        if field.supports_presence() || !is_zero {
            piece(number, wire_type, &bytes, out);
        }
    }
    Ok(())
}

fn map_entry(
    entry: &MessageDescriptor,
    (key, value): (&str, Json<'_>),
    map: Json<'_>,
) -> Fit<Vec<u8>> {
    let key_field = entry.map_entry_key_field();
    let key = match (key_field.kind(), key) {
        (Kind::Bool, "true" | "false") => key.to_owned(),
        _ => serde_json::to_string(key).expect("plain data"),
    };
    let mut written = Vec::new();
    for (field, json) in [(key_field, map.stand_in(&key)?), (entry.map_entry_value_field(), value)]
    {
        let mut bytes = Vec::new();
        content(&field, json, &mut bytes)?;
        piece(field.number(), wire_type_of(&field), &bytes, &mut written);
    }
    Ok(written)
}

pub fn piece(number: u32, wire_type: WireType, bytes: &[u8], out: &mut Vec<u8>) {
    encode_key(number, wire_type, out);
    if wire_type == WireType::LengthDelimited {
        encode_varint(bytes.len() as u64, out);
    }
    out.extend_from_slice(bytes);
    if wire_type == WireType::StartGroup {
        encode_key(number, WireType::EndGroup, out);
    }
}

fn content(field: &FieldDescriptor, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
    // Protobuf's own JSON has integers in quotes.
    let digits = || match json.shape() {
        Shape::Number | Shape::Text => Ok(json.raw.trim_matches('"')),
        _ => Err(json.is_not("an integer")),
    };
    let (int32, uint32) = (
        || integer::<i32>(digits()?, "32 bits"),
        || integer::<u32>(digits()?, "32 bits with no sign"),
    );
    let (int64, uint64) = (
        || integer::<i64>(digits()?, "64 bits"),
        || integer::<u64>(digits()?, "64 bits with no sign"),
    );
    match field.kind() {
        Kind::Message(inner) => encode(&inner, json, out)?,
        Kind::String => out.extend_from_slice(json.text()?.as_bytes()),
        Kind::Bytes => out.extend(json.base64()?),
        Kind::Bool => out.push(json.boolean()?.into()),
        Kind::Int32 => encode_varint(int32()? as u64, out),
        Kind::Int64 => encode_varint(int64()? as u64, out),
        Kind::Uint32 => encode_varint(uint32()?.into(), out),
        Kind::Uint64 => encode_varint(uint64()?, out),
        Kind::Sint32 => put_signed(int32()?.into(), out),
        Kind::Sint64 => put_signed(int64()?, out),
        Kind::Fixed32 => out.extend(uint32()?.to_le_bytes()),
        Kind::Fixed64 => out.extend(uint64()?.to_le_bytes()),
        Kind::Sfixed32 => out.extend(int32()?.to_le_bytes()),
        Kind::Sfixed64 => out.extend(int64()?.to_le_bytes()),
        Kind::Float => out.extend(float::<f32>(json)?.to_le_bytes()),
        Kind::Double => out.extend(float::<f64>(json)?.to_le_bytes()),
        Kind::Enum(choices) => {
            let number = match json.shape() {
                Shape::Null if choices.full_name() == special::NULL => 0,
                Shape::Number => int32()?,
                _ => choices
                    .get_value_by_name(&json.text()?)
                    .map(|choice| choice.number())
                    .ok_or_else(|| {
                        let names = Vec::from_iter(
                            choices.values().take(20).map(|choice| choice.name().to_owned()),
                        );
                        Misfit::new(format!("is none of {}", names.join(", ")))
                    })?,
            };
            encode_varint(number as u64, out);
        }
    }
    Ok(())
}
