//! Reads the commit metadata in which kafka-pixy lists its acks. That format has no marker to
//! recognise it by, so it is read only when the user sets `pixy_acks`.

use super::{Checkpoint, DecodeError, Unfinished};

const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
/// Bounds the memory, since each unacked offset becomes an entry. Acks that lie beyond this many
/// unacked offsets are dropped, and their records repeat.
const MAX_UNFINISHED: i64 = 10_000;

impl Checkpoint {
    /// The metadata is pairs of numbers: the gap to an acked range, and that range's length.
    pub fn decode_pixy(base: i64, mut metadata: &[u8]) -> Result<Self, DecodeError> {
        let mut checkpoint = Self { base, high_water: base, ..Self::default() };
        let mut room = MAX_UNFINISHED;
        while !metadata.is_empty() {
            let mut number = || take_number(&mut metadata).ok_or(DecodeError::Foreign);
            let (gap, length) = (number()?, number()?);
            room = room.saturating_sub(gap);
            if room >= 0 {
                let start = checkpoint.high_water.checked_add(gap).ok_or(DecodeError::Damaged)?;
                checkpoint
                    .unfinished
                    .extend((checkpoint.high_water..start).map(Unfinished::untried));
                checkpoint.high_water = start.checked_add(length).ok_or(DecodeError::Damaged)?;
            }
        }
        Ok(checkpoint)
    }
}

/// Reads a number in groups of five bits, lowest first. Each group is one base64 character, whose
/// sixth bit says that another group follows.
fn take_number(input: &mut &[u8]) -> Option<i64> {
    let mut number = 0;
    for shift in (0..60).step_by(5) {
        let character = input.split_off_first()?;
        let digit = ALPHABET.iter().position(|known| known == character)? as i64;
        number |= (digit & 31) << shift;
        if digit < 32 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn acked(base: i64, metadata: &str) -> Vec<i64> {
        let checkpoint = Checkpoint::decode_pixy(base, metadata.as_bytes()).unwrap();
        (base..5000).filter(|&offset| checkpoint.is_finished(offset)).collect()
    }

    #[test]
    fn reads_acked_ranges() {
        assert_eq!(acked(301, "BDCCBD"), [302, 303, 304, 307, 308, 310, 311, 312]);
        assert_eq!(acked(312, "2CCggEB"), [398, 399, 4496]);
    }

    #[test]
    fn a_huge_gap_costs_no_memory_and_only_the_acks_beyond_it() {
        let checkpoint = Checkpoint::decode_pixy(0, b"BB///////BBBB").unwrap();
        assert_eq!((checkpoint.unfinished.len(), checkpoint.high_water), (1, 2));
    }

    #[test]
    fn anything_else_is_foreign() {
        for metadata in ["B", "Bg", "B:", "BBB", "/////////////B"] {
            assert_eq!(Checkpoint::decode_pixy(0, metadata.as_bytes()), Err(DecodeError::Foreign));
        }
    }
}
