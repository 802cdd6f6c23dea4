//! A request may hold a token, and a report may end up in a CI log. So in a report, the names of
//! the handler's variables stand for their values.

use std::cmp::Reverse;

use percent_encoding::percent_decode_str;
use url::form_urlencoded::byte_serialize;

/// A shorter value would be found in any text by chance.
const MIN_HIDDEN_BYTES: usize = 8;

/// Each spelling of a value with its variable, the longest first.
pub struct Mask(Vec<(String, String)>);

impl Mask {
    pub fn new(env: &[(String, String)]) -> Self {
        let mut spellings = Vec::new();
        for (name, value) in env.iter().filter(|(_, value)| value.len() >= MIN_HIDDEN_BYTES) {
            let json = serde_json::Value::from(value.as_str()).to_string();
            let in_form = byte_serialize(value.as_bytes()).collect();
            for text in
                [value.clone(), json[1..json.len() - 1].into(), value.replace(' ', "+"), in_form]
            {
                spellings.push((text, format!("${{{name}}}")));
            }
        }
        spellings.sort_by_key(|(text, _)| Reverse(text.len()));
        Self(spellings)
    }

    pub fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (value, variable)| text.replace(value, variable))
    }

    /// Clients differ in which characters they escape, so it is shown with none escaped.
    pub fn url(&self, url: &str) -> String {
        self.text(&percent_decode_str(&self.text(url)).decode_utf8_lossy())
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let chunks = bytes.utf8_chunks();
        chunks
            .flat_map(|chunk| [self.text(chunk.valid()).as_bytes(), chunk.invalid()].concat())
            .collect()
    }
}
