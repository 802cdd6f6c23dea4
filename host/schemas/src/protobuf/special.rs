//! The common messages that are something simpler in JSON, such as a time or a decimal.

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use prost::Message;
use prost::encoding::WireType;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use serde::Serialize;
use serde_json::json;

use super::wire::{Piece, pieces};
use super::{read, write};
use crate::bytes::Bytes;
use crate::json::{Json, Shape};
use crate::misfit::{Fit, Misfit, deeper};
use crate::numbers::{Decimal, digits};
use crate::printer::{Printer, utf8};
use crate::times::{Clock, check_fraction};

pub const NULL: &str = "google.protobuf.NullValue";

#[derive(Clone, Copy, PartialEq)]
enum Special {
    /// The library has its JSON.
    WellKnown,
    /// It stands for its one field.
    Wrapper,
    Any,
    BinaryDecimal,
    TextDecimal,
    Date,
    TimeOfDay,
}

fn special(message: &MessageDescriptor) -> Option<Special> {
    Some(match message.full_name().rsplit_once('.')? {
        ("google.protobuf", "Any") => Special::Any,
        (
            "google.protobuf",
            "Timestamp" | "Duration" | "FieldMask" | "Struct" | "Value" | "ListValue",
        ) => Special::WellKnown,
        (
            "google.protobuf",
            "BoolValue" | "BytesValue" | "StringValue" | "DoubleValue" | "FloatValue"
            | "Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value",
        ) => Special::Wrapper,
        ("confluent.type", "Decimal") => Special::BinaryDecimal,
        ("google.type", "Decimal") => Special::TextDecimal,
        ("google.type", "Date") => Special::Date,
        ("google.type", "TimeOfDay") => Special::TimeOfDay,
        _ => return None,
    })
}

/// Whether null is one of its values, and does not just leave it unset.
pub fn takes_null(field: &FieldDescriptor) -> bool {
    !field.is_list()
        && match field.kind() {
            Kind::Message(message) => message.full_name() == "google.protobuf.Value",
            Kind::Enum(choices) => choices.full_name() == NULL,
            _ => false,
        }
}

/// Returns false, and prints nothing, if it is to be shown as any other message.
pub fn print(
    message: &MessageDescriptor,
    bytes: &[u8],
    depth: usize,
    out: &mut Printer,
) -> Fit<bool> {
    let Some(special) = special(message) else { return Ok(false) };
    let pieces = pieces(message, bytes)?;
    let field = |number| {
        pieces
            .iter()
            .rfind(|piece| piece.number == number)
            .map_or(&[][..], |piece: &Piece<'_>| piece.bytes)
    };
    let [first, second, third, fourth] =
        [1, 2, 3, 4].map(|number| Bytes(field(number)).varint().unwrap_or(0) as u32);
    match special {
        Special::WellKnown => {
            let value =
                DynamicMessage::decode(message.clone(), bytes).map_err(|_| is_not(message))?;
            let mut json = serde_json::Serializer::new(&mut out.json);
            value.serialize(&mut json).map_err(|_| is_not(message))?;
        }
        Special::Wrapper => {
            let own = Vec::from_iter(pieces.iter().copied().filter(|piece| piece.number == 1));
            read::single(&wrapped(message)?, &own, deeper(depth)?, out)?;
        }
        Special::Any => print_any(message, (utf8(field(1))?, field(2)), deeper(depth)?, out)?,
        Special::BinaryDecimal => {
            out.quoted(Decimal::from_bytes(field(1), (third as i32).into())?.text())
        }
        Special::TextDecimal if field(1).is_empty() => out.quoted(0),
        Special::TextDecimal => out.text(field(1))?,
        Special::Date => match NaiveDate::from_ymd_opt(first as i32, second, third) {
            Some(date) if (1..=9999).contains(&first) => out.quoted(date),
            _ => return Ok(false),
        },
        Special::TimeOfDay => match NaiveTime::from_hms_opt(first, second, third) {
            Some(time) if fourth == 0 => out.quoted(time),
            Some(time) if fourth < 1_000_000_000 => out.quoted(format_args!("{time}.{fourth:09}")),
            _ => return Ok(false),
        },
    }
    Ok(true)
}

/// Returns false, and writes nothing, if it is to be written as any other message.
pub fn write(message: &MessageDescriptor, json: Json<'_>, out: &mut Vec<u8>) -> Fit<bool> {
    let members = match special(message) {
        Some(Special::WellKnown) => {
            if matches!(message.name(), "Timestamp" | "Duration") {
                check_fraction(json.raw, 9)?;
            }
            let mut reader = serde_json::Deserializer::from_str(json.raw);
            let value = DynamicMessage::deserialize(message.clone(), &mut reader)
                .map_err(|_| is_not(message))?;
            out.extend(value.encode_to_vec());
            return Ok(true);
        }
        Some(Special::Any) => return write_any(message, json, out).map(|()| true),
        Some(Special::Wrapper) => {
            return write::whole_field(&wrapped(message)?, json, out).map(|()| true);
        }
        None => return Ok(false),
        Some(_) if json.shape() == Shape::Object => return Ok(false),
        Some(Special::BinaryDecimal) => {
            let Decimal { unscaled, scale } = Decimal::read(json)?;
            write::piece(1, WireType::LengthDelimited, &unscaled.to_signed_bytes_be(), out);
            json!({"precision": digits(&unscaled), "scale": scale})
        }
        Some(Special::TextDecimal) if json.shape() == Shape::Number => json!({"value": json.raw}),
        Some(Special::TextDecimal) => {
            Decimal::read(json)?;
            json!({"value": json.text()?})
        }
        Some(Special::Date) => {
            let date =
                NaiveDate::default() + chrono::TimeDelta::days(Clock::Date.parse(&json.text()?)?);
            json!({"year": date.year(), "month": date.month(), "day": date.day()})
        }
        Some(Special::TimeOfDay) => {
            let time = NaiveTime::MIN
                + chrono::TimeDelta::nanoseconds(Clock::Time(9).parse(&json.text()?)?);
            json!({"hours": time.hour(), "minutes": time.minute(), "seconds": time.second(), "nanos": time.nanosecond()})
        }
    };
    write::members(message, Json::parse(members.to_string().as_bytes())?.members()?, out)
        .map(|()| true)
}

/// The schema of a record seldom has the types in its `Any`, and then the bytes pass as they are.
fn print_any(
    any: &MessageDescriptor,
    (url, bytes): (&str, &[u8]),
    depth: usize,
    out: &mut Printer,
) -> Fit {
    out.raw("{");
    if !url.is_empty() || !bytes.is_empty() {
        out.name("@type");
        out.value(url);
        match type_at(any, url) {
            Some(inner) if special(&inner).is_none() => read::members(&inner, bytes, depth, out)?,
            Some(inner) => {
                out.name("value");
                read::decode(&inner, bytes, depth, out)?;
            }
            None => {
                out.name("@bytes");
                out.base64(bytes);
            }
        }
    }
    out.raw("}");
    Ok(())
}

fn write_any(any: &MessageDescriptor, json: Json<'_>, out: &mut Vec<u8>) -> Fit {
    let (mut members, mut bytes) = (json.members()?, Vec::new());
    let Some((_, url)) = members.extract_if(.., |(name, _)| name == "@type").next() else {
        return if members.is_empty() {
            Ok(())
        } else {
            Err(Misfit::new("is an Any with no `@type`"))
        };
    };
    let url = url.text()?;
    match (type_at(any, &url), &members[..]) {
        (_, [(name, packed)]) if name == "@bytes" => bytes = packed.base64()?,
        (Some(inner), _) if special(&inner).is_none() => {
            write::members(&inner, members, &mut bytes)?
        }
        (Some(inner), [(name, value)]) if name == "value" => {
            write::encode(&inner, *value, &mut bytes)?
        }
        _ => {
            return Err(Misfit::new(
                "is an Any of a type that the schema does not import; give `@bytes`, or `value` for a standard type",
            ));
        }
    }
    write::piece(1, WireType::LengthDelimited, url.as_bytes(), out);
    if !bytes.is_empty() {
        write::piece(2, WireType::LengthDelimited, &bytes, out);
    }
    Ok(())
}

/// A schema may bring a message of its own under a standard name.
fn wrapped(wrapper: &MessageDescriptor) -> Fit<FieldDescriptor> {
    wrapper
        .get_field(1)
        .filter(|field| field.kind().as_message().is_none())
        .ok_or_else(|| is_not(wrapper))
}

fn type_at(any: &MessageDescriptor, url: &str) -> Option<MessageDescriptor> {
    any.parent_pool().get_message_by_name(url.rsplit('/').next()?)
}

fn is_not(message: &MessageDescriptor) -> Misfit {
    let example = match message.name() {
        "Timestamp" => ", such as \"2024-01-31T12:30:00Z\"",
        "Duration" => ", such as \"1.5s\"",
        _ => "",
    };
    Misfit::new(format!("is no valid {}{example}", message.full_name()))
}
