//! The JSON that a handler gets, as it is being written.

use std::fmt::Display;
use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use crate::misfit::{Fit, MAX_BYTES, Misfit};

pub struct Printer {
    pub json: Vec<u8>,
    max_bytes: usize,
}

impl Printer {
    /// A few bytes can claim a billion nulls, so the limit follows the size of the `encoded` value.
    pub fn new(encoded: usize) -> Self {
        let max_bytes = MAX_BYTES.min((1 << 20) + 1000 * encoded);
        Self { json: Vec::with_capacity(64 + 2 * encoded.min(1 << 20)), max_bytes }
    }

    pub fn check_size(&self) -> Fit {
        match self.json.len() <= self.max_bytes {
            true => Ok(()),
            false => Err(Misfit::new(
                "takes the JSON past 32 MiB, or past 1 MiB and 1,000 times the record's size",
            )),
        }
    }

    pub fn raw(&mut self, json: &str) {
        self.json.extend_from_slice(json.as_bytes());
    }

    /// Comes before each item of a list or an object.
    pub fn comma(&mut self) {
        if !matches!(self.json.last(), Some(b'[' | b'{')) {
            self.json.push(b',');
        }
    }

    pub fn name(&mut self, name: &str) {
        self.comma();
        self.value(name);
        self.json.push(b':');
    }

    pub fn value(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.json, &value).expect("plain data");
    }

    /// For text that needs no escapes.
    pub fn quoted(&mut self, text: impl Display) {
        write!(self.json, "\"{text}\"").expect("it is in memory");
    }

    pub fn text(&mut self, bytes: &[u8]) -> Fit {
        self.value(utf8(bytes)?);
        Ok(())
    }

    pub fn base64(&mut self, bytes: &[u8]) {
        self.quoted(Base64Display::new(bytes, &BASE64_STANDARD));
    }

    pub fn float(&mut self, number: impl Serialize + Into<f64> + Copy) {
        match number.into() {
            f64::INFINITY => self.quoted("Infinity"),
            f64::NEG_INFINITY => self.quoted("-Infinity"),
            other if other.is_nan() => self.quoted("NaN"),
            _ => self.value(number),
        }
    }
}

pub fn utf8(bytes: &[u8]) -> Fit<&str> {
    str::from_utf8(bytes).map_err(|_| Misfit::new("is a string that is not UTF-8"))
}
