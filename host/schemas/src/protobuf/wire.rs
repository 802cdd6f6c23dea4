//! A message as a series of numbered pieces, before a schema says what they mean.

use prost::encoding::WireType;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use crate::bytes::Bytes;
use crate::misfit::{Fit, Misfit, deeper};

/// In one message. Each takes far more memory than its bytes.
const MAX_PIECES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// With no length before them, and no end of a group after.
    pub bytes: &'a [u8],
}

/// In the order in which they were written.
pub fn pieces<'a>(message: &MessageDescriptor, bytes: &'a [u8]) -> Fit<Vec<Piece<'a>>> {
    let (mut rest, mut pieces) = (Bytes(bytes), Vec::new());
    while !rest.0.is_empty() {
        let (number, wire_type) = key(&mut rest)?;
        let name = || {
            message.get_field(number).map_or(number.to_string(), |field| field.name().to_owned())
        };
        let bytes = content(&mut rest, wire_type, 0).map_err(|misfit| misfit.in_field(&name()))?;
        pieces.push(Piece { number, wire_type, bytes });
        if pieces.len() > MAX_PIECES {
            return Err(Misfit::new("has more than a million fields and items"));
        }
    }
    Ok(pieces)
}

pub fn content<'a>(rest: &mut Bytes<'a>, wire_type: WireType, depth: usize) -> Fit<&'a [u8]> {
    let start = rest.0;
    match wire_type {
        WireType::Varint => rest.varint().map(|_| &start[..start.len() - rest.0.len()]),
        WireType::ThirtyTwoBit => rest.take(4),
        WireType::SixtyFourBit => rest.take(8),
        WireType::LengthDelimited => rest.varint().and_then(|length| rest.take(length)),
        WireType::StartGroup => loop {
            let read = start.len() - rest.0.len();
            match key(rest)?.1 {
                WireType::EndGroup => return Ok(&start[..read]),
                inner => content(rest, inner, deeper(depth)?)?,
            };
        },
        WireType::EndGroup => Err(Misfit::new("ends a group that never began")),
    }
}

fn key(rest: &mut Bytes<'_>) -> Fit<(u32, WireType)> {
    prost::encoding::decode_key(&mut rest.0)
        .map_err(|_| Misfit::new("has bytes that begin no field"))
}

pub fn wire_type_of(field: &FieldDescriptor) -> WireType {
    match field.kind() {
        Kind::Message(_) if field.is_group() => WireType::StartGroup,
        Kind::Message(_) | Kind::String | Kind::Bytes => WireType::LengthDelimited,
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => WireType::SixtyFourBit,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => WireType::ThirtyTwoBit,
        _ => WireType::Varint,
    }
}
