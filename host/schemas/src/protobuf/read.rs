//! From Protobuf to JSON.

use prost::encoding::WireType;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::special;
use super::wire::{Piece, content, pieces, wire_type_of};
use crate::bytes::Bytes;
use crate::misfit::{Fit, Misfit, deeper};
use crate::printer::Printer;

/// A field that was not written has these for its bytes, which read as zero in each kind of number.
const ZEROS: [u8; 8] = [0; 8];

pub fn decode(message: &MessageDescriptor, bytes: &[u8], depth: usize, out: &mut Printer) -> Fit {
    if !special::print(message, bytes, depth, out)? {
        out.raw("{");
        members(message, bytes, depth, out)?;
        out.raw("}");
    }
    Ok(())
}

pub fn members(message: &MessageDescriptor, bytes: &[u8], depth: usize, out: &mut Printer) -> Fit {
    let mut pieces = pieces(message, bytes)?;
    // Of the fields in a oneof, the one that was written last stands.
    for oneof in message.oneofs().filter(|oneof| oneof.fields().len() > 1) {
        let is_in = |piece: &Piece<'_>| oneof.fields().any(|field| field.number() == piece.number);
        if let Some(last) = pieces.iter().rfind(|piece| is_in(piece)).map(|piece| piece.number) {
            pieces.retain(|piece| piece.number == last || !is_in(piece));
        }
    }
    pieces.sort_by_key(|piece| piece.number);
    for field in message.fields() {
        let first = pieces.partition_point(|piece| piece.number < field.number());
        let own = &pieces[first..pieces.partition_point(|piece| piece.number <= field.number())];
        if own.is_empty() && field.is_required() {
            return Err(Misfit::new("is required, and missing").in_field(field.name()));
        } else if !own.is_empty() || !field.supports_presence() {
            out.name(field.name());
            whole_field(&field, own, deeper(depth)?, out)
                .map_err(|misfit| misfit.in_field(field.name()))?;
        }
    }
    Ok(())
}

fn whole_field(field: &FieldDescriptor, own: &[Piece<'_>], depth: usize, out: &mut Printer) -> Fit {
    if !field.is_list() && !field.is_map() {
        return single(field, own, depth, out);
    }
    let (wire_type, depth, mut index) = (wire_type_of(field), deeper(depth)?, 0);
    let mut item = |piece: Piece<'_>, out: &mut Printer| {
        out.comma();
        index += 1;
        match field.kind() {
            Kind::Message(entry) if field.is_map() && piece.wire_type == wire_type => {
                map_entry(&entry, piece.bytes, depth, out)
            }
            _ => single(field, &[piece], depth, out).map_err(|misfit| misfit.in_item(index - 1)),
        }
    };
    out.raw(if field.is_map() { "{" } else { "[" });
    for &piece in own {
        // Numbers may be packed into one piece, whatever the schema says.
        if piece.wire_type == WireType::LengthDelimited
            && !matches!(wire_type, WireType::LengthDelimited | WireType::StartGroup)
        {
            let mut rest = Bytes(piece.bytes);
            while !rest.0.is_empty() {
                item(Piece { wire_type, bytes: content(&mut rest, wire_type, 0)?, ..piece }, out)?;
            }
        } else {
            item(piece, out)?;
        }
    }
    out.raw(if field.is_map() { "}" } else { "]" });
    Ok(())
}

fn map_entry(entry: &MessageDescriptor, bytes: &[u8], depth: usize, out: &mut Printer) -> Fit {
    let (keys, values): (Vec<_>, Vec<_>) = pieces(entry, bytes)?
        .into_iter()
        .filter(|piece| piece.number <= 2)
        .partition(|piece| piece.number == 1);
    let start = out.json.len();
    single(&entry.map_entry_key_field(), &keys, depth, out)?;
    if out.json[start] != b'"' {
        out.json.insert(start, b'"');
        out.raw("\"");
    }
    out.raw(":");
    single(&entry.map_entry_value_field(), &values, depth, out).map_err(Misfit::in_map)
}

/// Of several pieces the last stands, but those of a message add up.
pub fn single(field: &FieldDescriptor, own: &[Piece<'_>], depth: usize, out: &mut Printer) -> Fit {
    out.check_size()?;
    let wire_type = wire_type_of(field);
    if own.iter().any(|piece| piece.wire_type != wire_type) {
        return Err(Misfit::new("was written as another type than the schema has"));
    }
    let bytes = own.last().map(|piece| piece.bytes);
    let mut number = Bytes(bytes.unwrap_or(&ZEROS));
    match field.kind() {
        Kind::Message(inner) if own.len() > 1 => decode(
            &inner,
            &Vec::from_iter(own.iter().map(|piece| piece.bytes)).concat(),
            depth,
            out,
        )?,
        Kind::Message(inner) => decode(&inner, bytes.unwrap_or_default(), depth, out)?,
        Kind::String => out.text(bytes.unwrap_or_default())?,
        Kind::Bytes => out.base64(bytes.unwrap_or_default()),
        Kind::Bool => out.value(number.varint()? != 0),
        Kind::Int32 => out.value(number.varint()? as i32),
        Kind::Int64 => out.value(number.varint()? as i64),
        Kind::Uint32 => out.value(number.varint()? as u32),
        Kind::Uint64 => out.value(number.varint()?),
        Kind::Sint32 => out.value(number.signed()? as i32),
        Kind::Sint64 => out.value(number.signed()?),
        Kind::Fixed32 => out.value(u32::from_le_bytes(number.array()?)),
        Kind::Fixed64 => out.value(u64::from_le_bytes(number.array()?)),
        Kind::Sfixed32 => out.value(i32::from_le_bytes(number.array()?)),
        Kind::Sfixed64 => out.value(i64::from_le_bytes(number.array()?)),
        Kind::Float => out.float(f32::from_le_bytes(number.array()?)),
        Kind::Double => out.float(f64::from_le_bytes(number.array()?)),
        Kind::Enum(choices) if choices.full_name() == special::NULL => out.raw("null"),
        Kind::Enum(choices) => {
            let number = number.varint()? as i32;
            match choices.get_value(number) {
                Some(choice) => out.value(choice.name()),
                None => out.value(number),
            }
        }
    }
    Ok(())
}
