//! A record's headers, as they are on the wire.

use penstock_core::HeaderRef;

/// Appends the headers in `bytes` to `headers`. Returns `None` at the first malformed header, and
/// keeps those before it.
pub fn parse<'a>(mut bytes: &'a [u8], headers: &mut Vec<HeaderRef<'a>>) -> Option<()> {
    let count = if bytes.is_empty() { 0 } else { varint(&mut bytes)? };
    for _ in 0..u64::try_from(count).ok()? {
        headers.push((field(&mut bytes)??, field(&mut bytes)?));
    }
    Some(())
}

/// Reads a length and then that many bytes. The length -1 stands for null, and gives `Some(None)`.
fn field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match varint(bytes)? {
        -1 => Some(None),
        length => bytes.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}

/// Reads a zigzag varint: seven bits a byte, lowest first, with the sign in the lowest bit of all.
fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let length = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    let digits = bytes.split_off(..length)?.iter().rev();
    let zigzag = digits.fold(0u64, |number, &byte| number << 7 | u64::from(byte & 0x7f));
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn malformed_headers_keep_those_before_the_fault() {
        let whole = b"\x06\x06a\0b\x02v\x02n\x01\x02c\x04xy";
        let expected: [HeaderRef; 3] = [(b"a\0b", Some(b"v")), (b"n", None), (b"c", Some(b"xy"))];
        let mut headers = Vec::new();
        assert_eq!((parse(whole, &mut headers), &*headers), (Some(()), &expected[..]));
        for tail in [&b""[..], b"\x02c\x04x", b"\x01\x01", b"\x02c\x03", b"\xff\xff"] {
            let (bytes, mut headers) = ([&whole[..10], tail].concat(), Vec::new());
            assert_eq!((parse(&bytes, &mut headers), &*headers), (None, &expected[..2]));
        }
    }
}
