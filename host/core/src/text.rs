//! Text that comes from records and handlers, made safe to keep and to show.

use std::fmt::Write;

/// Cuts `text` to at most `max_bytes`, ending in an ellipsis if anything was cut.
pub fn truncate(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8())));
        text.push('…');
        text.shrink_to_fit();
    }
    text
}

/// One line that no terminal interprets: control characters and invalid UTF-8 become escapes.
pub fn printable(bytes: &[u8], max_bytes: usize) -> String {
    let mut line = String::new();
    // Escapes only lengthen, so one character past the limit is enough to show the cut.
    for chunk in bytes[..bytes.len().min(max_bytes.saturating_add(4))].utf8_chunks() {
        for c in chunk.valid().chars() {
            let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders {
                line.extend(c.escape_default());
            } else {
                line.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(line, "\\x{byte:02x}");
        }
    }
    truncate(line, max_bytes)
}

pub fn short_digest(digest: &str) -> String {
    digest.trim_start_matches("sha256:").chars().take(12).collect()
}

/// Names the first character that a web page or a word processor puts in place of a plain one, and
/// says what to do about it. It is for a line that did not parse.
pub fn lookalike_in(line: &str) -> Option<(String, &'static str)> {
    line.chars().zip(1..).find_map(|(c, column)| {
        let (name, fix) = match c {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", "type a plain space there"),
            _ if c.is_whitespace() && !c.is_ascii() => {
                ("a special space", "type a plain space there")
            }
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
                ("an invisible character", "delete it")
            }
            '\u{2018}'..='\u{201f}' => ("a curly quote", "type straight double quotes"),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a dash", "type a plain hyphen there"),
            _ => return None,
        };
        Some((format!("there is {name} (U+{:04X}) in column {column}", u32::from(c)), fix))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_act_on() {
        assert_eq!(printable(b"a\x1b[2J\n\xff\xc3\xa9", 100), "a\\u{1b}[2J\\n\\xffé");
    }

    #[test]
    fn cuts_between_characters() {
        assert_eq!(truncate("éééé".into(), 6), "é…");
        assert_eq!(truncate("ééé".into(), 6), "ééé");
    }
}
