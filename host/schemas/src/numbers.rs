//! Numbers between JSON and their binary forms, with nothing rounded.

use std::str::FromStr;

use num_bigint::{BigInt, Sign};

use crate::json::{Json, Shape};
use crate::misfit::{Fit, Misfit};

/// Of a decimal, and likewise its scale. Converting takes the square of this in time.
pub const MAX_DIGITS: usize = 2000;

/// `unscaled` times ten to the power of minus `scale`.
pub struct Decimal {
    pub unscaled: BigInt,
    pub scale: i64,
}

impl Decimal {
    /// From big-endian two's complement.
    pub fn from_bytes(bytes: &[u8], scale: i64) -> Fit<Self> {
        if bytes.len() > MAX_DIGITS / 2 || scale.unsigned_abs() > MAX_DIGITS as u64 {
            return Err(too_long());
        }
        Ok(Self { unscaled: BigInt::from_signed_bytes_be(bytes), scale })
    }

    /// From a string or a number.
    pub fn read(json: Json<'_>) -> Fit<Self> {
        match json.shape() {
            Shape::Number => Self::parse(json.raw),
            Shape::Text => Self::parse(&json.text()?),
            _ => Err(json.is_not("a decimal")),
        }
    }

    pub fn parse(text: &str) -> Fit<Self> {
        let bad = || Misfit::new("is not a number such as \"-12.50\"");
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().map_err(|_| bad())?);
        if text.len() > MAX_DIGITS || scale.unsigned_abs() > MAX_DIGITS as u64 {
            return Err(too_long());
        }
        let digits =
            whole.strip_prefix(['-', '+']).unwrap_or(whole).bytes().chain(fraction.bytes());
        let unscaled = digits
            .clone()
            .all(|c| c.is_ascii_digit())
            .then(|| format!("{whole}{fraction}").parse().ok());
        Ok(Self { unscaled: unscaled.flatten().ok_or_else(bad)?, scale })
    }

    /// Its unscaled value at another scale. `None` if that would drop a digit.
    pub fn at_scale(&self, scale: i64) -> Option<BigInt> {
        let factor = BigInt::from(10).pow(scale.abs_diff(self.scale) as u32);
        match scale >= self.scale {
            true => Some(&self.unscaled * factor),
            false => {
                ((&self.unscaled % &factor).sign() == Sign::NoSign).then(|| &self.unscaled / factor)
            }
        }
    }

    /// With no exponent.
    pub fn text(&self) -> String {
        let scale = self.scale.max(0);
        let unscaled = self.at_scale(scale).expect("the scale is no lower");
        let digits = format!("{:0>1$}", unscaled.magnitude().to_string(), scale as usize + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
        let sign = if unscaled.sign() == Sign::Minus { "-" } else { "" };
        format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
    }
}

pub fn digits(number: &BigInt) -> usize {
    number.magnitude().to_string().len()
}

fn too_long() -> Misfit {
    Misfit::new("has more than 2,000 digits")
}

/// `name` is the schema's word for `T`. It takes `5.0` and `1e3` too, which some languages write.
pub fn integer<T: FromStr + TryFrom<BigInt>>(text: &str, name: &str) -> Fit<T> {
    text.parse().or_else(|_| {
        let whole = Decimal::parse(text)?.at_scale(0);
        let whole = whole
            .ok_or_else(|| Misfit::new(format!("has a fraction, where the schema has {name}")))?;
        T::try_from(whole).map_err(|_| Misfit::new(format!("is out of range for {name}")))
    })
}

pub fn float<T: FromStr + Into<f64> + Copy>(json: Json<'_>) -> Fit<T> {
    match json.raw {
        "\"NaN\"" | "\"Infinity\"" | "\"-Infinity\"" => json.raw.trim_matches('"').parse().ok(),
        _ => json
            .expect(Shape::Number)?
            .raw
            .parse()
            .ok()
            .filter(|&number: &T| number.into().is_finite()),
    }
    .ok_or_else(|| Misfit::new("is out of range for its kind of float"))
}

pub fn zigzag(number: i64) -> u64 {
    (number << 1 ^ number >> 63) as u64
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
