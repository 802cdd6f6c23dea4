//! The pieces that Avro and Protobuf are both made of.

use prost::encoding::{decode_varint, encode_varint};

use crate::misfit::{Fit, Misfit};
use crate::numbers::{unzigzag, zigzag};

/// What is left to read of a key or a value.
#[derive(Clone, Copy)]
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, length: impl TryInto<usize>) -> Fit<&'a [u8]> {
        let length = length.try_into().map_err(|_| Misfit::new("has a negative length"))?;
        self.0.split_off(..length).ok_or_else(Misfit::cut_off)
    }

    pub fn array<const N: usize>(&mut self) -> Fit<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("it has that length"))
    }

    pub fn varint(&mut self) -> Fit<u64> {
        decode_varint(&mut self.0)
            .map_err(|_| Misfit::new("is cut off, or a number of over 64 bits"))
    }

    pub fn signed(&mut self) -> Fit<i64> {
        self.varint().map(unzigzag)
    }
}

pub fn put_signed(number: i64, out: &mut Vec<u8>) {
    encode_varint(zigzag(number), out);
}
