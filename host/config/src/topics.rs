use std::collections::BTreeSet;

use penstock_core::{Topic, entry_digest};
use regex::{Regex, RegexBuilder};

/// The topics that a processor reads. The host matches patterns itself, so that they mean the same
/// under every group protocol.
#[derive(Clone, Debug, Default)]
pub struct Subscription {
    pub names: BTreeSet<String>,
    patterns: Vec<Regex>,
}

impl Subscription {
    pub fn add_pattern(&mut self, pattern: &str) -> Result<(), regex::Error> {
        self.patterns.push(RegexBuilder::new(pattern).size_limit(1 << 20).build()?);
        Ok(())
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
        self.names.iter().map(String::as_str).chain(self.patterns.iter().map(Regex::as_str))
    }
}

/// The name of a topic that Penstock keeps for a group, whose id need not be fit for a name.
pub fn topic_for_group(purpose: &str, group: &str) -> String {
    match Topic::is_valid_name(group) {
        true => format!("__penstock.{purpose}.{group}"),
        false => format!("__penstock.{purpose}.{:08x}", crc32fast::hash(group.as_bytes())),
    }
}
