//! The least rights with which a host does all that its configuration asks.

use std::collections::{BTreeMap, BTreeSet};

use penstock_config::{Config, ProcessorConfig, TopicSet};
use penstock_core::Position;
use penstock_fleet::FleetTopic;
use penstock_kafka::Protocol;
use regex_syntax::hir::Look;
use regex_syntax::hir::literal::{Extractor, Seq};
use serde::Serialize;

const READS: &[&str] = &["Read"];
const WRITES: &[&str] = &["Write", "DescribeConfigs"];

#[derive(Serialize)]
pub struct Acl {
    /// `topic`, `group` or `transactional-id`.
    pub resource: &'static str,
    pub name: String,
    pub is_prefix: bool,
    pub operations: BTreeSet<&'static str>,
}

#[derive(Default)]
struct Acls(BTreeMap<(&'static str, String, bool), BTreeSet<&'static str>>);

pub fn acls(Config { processors, fleet, .. }: &Config) -> Vec<Acl> {
    let mut all = Acls::default();
    for topic in fleet.iter().flat_map(|fleet| FleetTopic::both(&fleet.name)) {
        // With Create, running hosts make up for a topic that is lost.
        all.add("topic", &topic.name, false, &[READS, WRITES, &["Create"]].concat());
    }
    processors.iter().for_each(|config| all.add_processor(config));
    all.0
        .into_iter()
        .map(|((resource, name, is_prefix), operations)| Acl {
            resource,
            name,
            is_prefix,
            operations,
        })
        .collect()
}

impl Acls {
    fn add_processor(&mut self, config: &ProcessorConfig) {
        let group = &config.group;
        self.add_topics(&config.topics, READS);
        config.grants.outputs.iter().for_each(|outputs| self.add_topics(outputs, WRITES));
        config.dead_letter_topic.iter().for_each(|name| self.add("topic", name, false, WRITES));
        for name in config.flow.private_topics() {
            self.add("topic", name, false, READS);
            // Only `dlq redrive` writes to the one that is not needed.
            self.add("topic", name, false, if config.needs(name) { WRITES } else { &[] });
        }
        let (name, is_prefix) = if config.options.broadcast {
            (format!("{group}-"), true)
        } else {
            (group.clone(), false)
        };
        self.add("group", &name, is_prefix, if is_prefix { &["Read", "Delete"] } else { READS });
        if config.protocol.kafka() == Some(Protocol::Consumer) {
            self.add("group", &name, is_prefix, &["DescribeConfigs"]);
        }
        if let Some(note) =
            config.start_note_group().filter(|_| config.options.start_from == Position::Latest)
        {
            self.add("group", &note, false, READS);
            self.add("topic", "__consumer_offsets", false, READS);
        }
        if config.is_exactly_once() {
            self.add("transactional-id", &format!("{group}."), true, &["Write"]);
        }
        for changelog in config.topics.names.iter().filter_map(|name| config.changelog(name, 0)) {
            self.add("topic", &changelog.name, false, &[READS, WRITES].concat());
        }
        // A topic that appears later needs a changelog that `setup` has not made.
        if let Some(any) = config.changelog("", 0).filter(|_| config.topics.has_patterns()) {
            self.add("topic", &any.name, true, &[READS, WRITES, &["Create"]].concat());
        }
    }

    fn add_topics(&mut self, topics: &TopicSet, operations: &[&'static str]) {
        topics.names.iter().for_each(|name| self.add("topic", name, false, operations));
        for prefix in topics.patterns().flat_map(starts) {
            self.add(
                "topic",
                if prefix.is_empty() { "*" } else { &prefix },
                !prefix.is_empty(),
                operations,
            );
        }
    }

    fn add(
        &mut self,
        resource: &'static str,
        name: &str,
        is_prefix: bool,
        operations: &[&'static str],
    ) {
        self.0.entry((resource, name.to_owned(), is_prefix)).or_default().extend(operations);
    }
}

/// Each name that the pattern matches begins with one of these. Kafka's ACLs know no other patterns.
fn starts(pattern: &str) -> Vec<String> {
    let parsed = regex_syntax::parse(pattern).ok();
    let anchored = parsed.filter(|tree| tree.properties().look_set_prefix().contains(Look::Start));
    let found = anchored.map(|tree| Extractor::new().limit_class(4).limit_total(64).extract(&tree));
    let Some(literals) = found.as_ref().and_then(Seq::literals) else { return vec![String::new()] };
    // No topic has a name that is not ASCII.
    let texts = literals.iter().filter_map(|literal| str::from_utf8(literal.as_bytes()).ok());
    let mut starts = Vec::from_iter(texts.filter(|text| text.is_ascii()).map(str::to_owned));
    starts.sort();
    starts.dedup_by(|longer, shorter| longer.starts_with(&**shorter));
    starts
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_prefixes_cover_all_that_their_pattern_matches() {
        for (pattern, starts) in [
            (r"^orders\..*$", "orders."),
            ("^orders.*", "orders"),
            ("^orders?-eu", "order-eu orders-eu"),
            (r"^(orders|payments)\.\d", "orders. payments."),
            ("^(?i)as", "AS As aS as"),
            ("^a|^ab", "a"),
            ("^a|b", ""),
            (r"^\w+", ""),
        ] {
            assert_eq!(super::starts(pattern).join(" "), starts, "{pattern}");
        }
    }
}
