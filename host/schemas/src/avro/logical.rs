//! Avro's logical types. Each is a number or some bytes underneath.

use num_bigint::Sign;
use serde_json::{Value, json};

use super::Kind;
use crate::bytes::{Bytes, put_signed};
use crate::frame::{parse_uuid, uuid_text};
use crate::json::{Json, Shape};
use crate::misfit::{Fit, Misfit};
use crate::numbers::{Decimal, MAX_DIGITS, digits, integer};
use crate::printer::Printer;
use crate::times::Clock;

const DURATION_PARTS: [&str; 3] = ["months", "days", "milliseconds"];

#[derive(Clone, Copy)]
pub enum Logical {
    Clock(Clock),
    Decimal {
        precision: u64,
        scale: i64,
    },
    /// Each value has its own scale.
    BigDecimal,
    /// In 16 bytes, or in a string.
    Uuid,
    Duration,
}

impl Logical {
    /// One that is unknown or does not suit its type is ignored, as the specification demands.
    pub(super) fn of(schema: &Value, kind: &Kind) -> Option<Self> {
        Some(match (schema["logicalType"].as_str()?, kind) {
            ("date", Kind::Int) => Self::Clock(Clock::Date),
            ("time-millis", Kind::Int) => Self::Clock(Clock::Time(3)),
            ("time-micros", Kind::Long) => Self::Clock(Clock::Time(6)),
            ("timestamp-millis", Kind::Long) => Self::Clock(Clock::Instant(3)),
            ("timestamp-micros", Kind::Long) => Self::Clock(Clock::Instant(6)),
            ("timestamp-nanos", Kind::Long) => Self::Clock(Clock::Instant(9)),
            ("local-timestamp-millis", Kind::Long) => Self::Clock(Clock::Local(3)),
            ("local-timestamp-micros", Kind::Long) => Self::Clock(Clock::Local(6)),
            ("local-timestamp-nanos", Kind::Long) => Self::Clock(Clock::Local(9)),
            ("decimal", Kind::Bytes | Kind::Fixed(..=MAX_DIGITS)) => {
                let (precision, scale) = (
                    schema["precision"].as_u64()?,
                    schema.get("scale").map_or(Some(0), Value::as_u64)?,
                );
                (scale <= precision.min(MAX_DIGITS as u64))
                    .then_some(Self::Decimal { precision, scale: scale as i64 })?
            }
            ("big-decimal", Kind::Bytes) => Self::BigDecimal,
            ("uuid", Kind::Fixed(16) | Kind::String) => Self::Uuid,
            ("duration", Kind::Fixed(12)) => Self::Duration,
            _ => return None,
        })
    }

    pub fn shape(self) -> Shape {
        if matches!(self, Self::Duration) { Shape::Object } else { Shape::Text }
    }

    pub fn print_bytes(self, bytes: &[u8], out: &mut Printer) -> Fit {
        let mut rest = Bytes(bytes);
        match self {
            Self::Decimal { scale, .. } => out.quoted(Decimal::from_bytes(bytes, scale)?.text()),
            Self::BigDecimal => {
                let length = rest.signed()?;
                out.quoted(Decimal::from_bytes(rest.take(length)?, rest.signed()?)?.text());
            }
            Self::Uuid => out.quoted(uuid_text(u128::from_be_bytes(rest.array()?))),
            Self::Duration => {
                let [months, days, millis] =
                    [rest.array()?, rest.array()?, rest.array()?].map(u32::from_le_bytes);
                out.value(json!({"months": months, "days": days, "milliseconds": millis}));
            }
            Self::Clock(_) => unreachable!("a time is a number"),
        }
        Ok(())
    }

    /// `size` is that of a fixed.
    pub fn to_bytes(self, json: Json<'_>, size: Option<usize>) -> Fit<Vec<u8>> {
        match self {
            Self::Decimal { precision, scale } => {
                let unscaled = Decimal::read(json)?.at_scale(scale).ok_or_else(|| {
                    Misfit::new(format!(
                        "has more than the schema's {scale} digits after the point"
                    ))
                })?;
                if digits(&unscaled) as u64 > precision {
                    return Err(Misfit::new(format!(
                        "has more than the schema's {precision} digits"
                    )));
                }
                let (bytes, fill) = (
                    unscaled.to_signed_bytes_be(),
                    if unscaled.sign() == Sign::Minus { 0xff } else { 0 },
                );
                Ok([vec![fill; size.unwrap_or(0).saturating_sub(bytes.len())], bytes].concat())
            }
            Self::BigDecimal => {
                let Decimal { unscaled, scale } = Decimal::read(json)?;
                let (unscaled, mut bytes) = (unscaled.to_signed_bytes_be(), Vec::new());
                put_signed(unscaled.len() as i64, &mut bytes);
                bytes.extend(unscaled);
                put_signed(scale, &mut bytes);
                Ok(bytes)
            }
            Self::Uuid => {
                let uuid = parse_uuid(&json.text()?);
                Ok(uuid.ok_or_else(|| Misfit::new("is not a UUID"))?.to_be_bytes().into())
            }
            Self::Duration => {
                let mut parts = [0; 3];
                for (name, value) in json.members()? {
                    let place = DURATION_PARTS.iter().position(|part| *part == name);
                    let place = place.ok_or_else(|| {
                        Misfit::new("is none of months, days and milliseconds").in_field(&name)
                    })?;
                    parts[place] = integer(value.raw, "32 bits with no sign")
                        .map_err(|misfit| misfit.in_field(&name))?;
                }
                Ok(parts.map(u32::to_le_bytes).concat())
            }
            Self::Clock(_) => unreachable!("a time is a number"),
        }
    }
}
