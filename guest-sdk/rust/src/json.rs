//! JSON as producers really write it.

use serde::de::DeserializeOwned;

/// Skips a byte order mark. Half of a surrogate pair, which is left when a producer cuts a string
/// inside an emoji, fits no `String` and is read as U+FFFD.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).or_else(|error| {
        match str::from_utf8(bytes).map(without_lone_surrogates) {
            Ok(mended) if mended.as_bytes() != bytes => serde_json::from_str(&mended),
            _ => Err(error),
        }
    })
}

fn without_lone_surrogates(text: &str) -> String {
    let unit_at =
        |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut at) = (text.to_owned(), 0);
    while let Some(skipped) = text.as_bytes().iter().skip(at).position(|&byte| byte == b'\\') {
        at += skipped;
        at += match (unit_at(at), unit_at(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                mended.replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_lone_half_is_replaced() {
        let json = br#"["a\ud83d", "\ude00\ud83d\ud83d\ude00", "\\ud83d"]"#;
        let read: Vec<String> = super::parse(json).unwrap();
        assert_eq!(read, ["a\u{fffd}", "\u{fffd}\u{fffd}😀", "\\ud83d"]);
    }
}
