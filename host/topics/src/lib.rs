//! A set of topics, by names and by patterns.

use std::collections::BTreeSet;

use penstock_core::entry_digest;
use regex::{Regex, RegexBuilder};

/// The host matches patterns itself, so that they mean the same
/// under every group protocol.
#[derive(Clone, Debug, Default)]
pub struct TopicSet {
    pub names: BTreeSet<String>,
    patterns: Vec<Regex>,
}

impl TopicSet {
    /// The error says what is wrong with it.
    pub fn add_pattern(&mut self, pattern: &str) -> Result<(), String> {
        let built = RegexBuilder::new(pattern).size_limit(1 << 20).build();
        self.patterns.push(built.map_err(|error| {
            error
                .to_string()
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .to_owned()
        })?);
        Ok(())
    }

    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(Regex::as_str)
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Patterns never match Kafka's own topics, whose names start with two underscores.
    pub fn matches(&self, topic: &str) -> bool {
        self.names.contains(topic)
            || (!topic.starts_with("__")
                && self.patterns.iter().any(|pattern| pattern.is_match(topic)))
    }

    /// The entries that match this topic, as commits name them.
    pub fn digests_matching(&self, topic: &str) -> impl Iterator<Item = u32> {
        let patterns = self.patterns.iter().filter(move |pattern| pattern.is_match(topic));
        let name = self.names.get(topic).map(String::as_str);
        name.into_iter().chain(patterns.map(Regex::as_str)).map(entry_digest)
    }

    pub fn digests(&self) -> impl Iterator<Item = u32> {
        self.entries().map(entry_digest)
    }

    /// The names and then the patterns, as they were written.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str).chain(self.patterns())
    }
}

impl PartialEq for TopicSet {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}
