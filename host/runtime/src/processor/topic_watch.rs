//! Which of a processor's topics exist and may be read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use penstock_config::{ProcessorConfig, TopicSet};
use penstock_core::{InputTopic, Inputs, TopicPartition};
use penstock_kafka::{Code, Error, Lookup, TopicInfo};

/// Listing every topic of a large cluster is costly, so it is done less often than a look.
const LIST_INTERVAL: Duration = Duration::from_secs(5);
pub const ABSENT: &str = "does not exist";
const DENIED: &str = "cannot be read, since access is denied; allow Read on it";

#[derive(Default)]
pub struct TopicWatch {
    /// Each topic with its partition count when this host first saw it: zero if it came later.
    pub known: BTreeMap<String, (TopicInfo, u32)>,
    /// The listed topics that the processor reads, and when they were listed.
    listed: BTreeSet<String>,
    listed_at: Option<Instant>,
    /// The broker logs each question about one of these, but not that a listing leaves it out.
    hidden: BTreeSet<String>,
    /// What the last look was for.
    watched: Option<TopicSet>,
}

impl TopicWatch {
    /// Returns the topics that cannot be read, each with the reason.
    pub fn look(
        &mut self,
        config: &ProcessorConfig,
        lookup: &Lookup,
    ) -> Result<BTreeMap<String, String>, Error> {
        let subscription = &config.topics;
        let is_new =
            self.watched.as_ref().is_none_or(|old| old.entries().ne(subscription.entries()));
        self.hidden.retain(|name| config.reads(name));
        if (subscription.has_patterns() || !self.hidden.is_empty())
            && (is_new || self.listed_at.is_none_or(|at| at.elapsed() >= LIST_INTERVAL))
        {
            self.listed = lookup.topic_names()?.into_iter().collect();
            self.listed_at = Some(Instant::now());
            self.hidden.retain(|name| !self.listed.contains(name));
        }
        self.listed.retain(|name| config.reads(name));
        let named = subscription.names.iter().chain(config.flow.private_topics());
        let names: BTreeSet<&String> = named.chain(&self.listed).collect();
        let names: Vec<String> =
            names.into_iter().filter(|name| !self.hidden.contains(*name)).cloned().collect();

        let (mut known, mut missing) = (BTreeMap::new(), BTreeMap::new());
        for (name, found) in lookup.topics(&names)? {
            let came_later = self.watched.as_ref().is_some_and(|watched| watched.matches(&name));
            match (found, self.known.remove(&name)) {
                (Ok(topic), _) if !topic.rights.read => _ = missing.insert(name, DENIED.to_owned()),
                (Ok(topic), old) => {
                    let first = match old {
                        Some((old, first)) if old.id == topic.id => first,
                        _ if came_later => 0,
                        _ => topic.partitions as u32,
                    };
                    known.insert(name, (topic, first));
                }
                (Err(error), _) if error.code == Code::UnknownTopicOrPartition => {
                    missing.extend(config.needs(&name).then(|| (name, ABSENT.to_owned())));
                }
                (Err(error), _) if error.code == Code::TopicAuthorizationFailed => {
                    self.listed.remove(&name);
                    self.hidden.insert(name);
                }
                (Err(_), Some(old)) => _ = known.insert(name, old),
                (Err(error), None) => _ = missing.insert(name, format!("cannot be read ({error})")),
            }
        }
        missing.extend(self.hidden.iter().map(|name| (name.clone(), DENIED.to_owned())));
        // Without dead letters, nothing is ever redriven.
        if config.dead_letter_topic.is_none() {
            missing.retain(|name, _| config.flow.redrive_topic.as_ref() != Some(name));
        }
        (self.known, self.watched) = (known, Some(subscription.clone()));
        Ok(missing)
    }

    pub fn inputs(&self, config: &ProcessorConfig) -> Inputs<'_> {
        let topics = self.known.iter().map(|(name, (info, first_seen))| {
            let topic = InputTopic {
                id: info.id,
                partitions: info.partitions as u32,
                first_seen: *first_seen,
                entries: config.topics.digests_matching(name).collect(),
            };
            (name.as_str(), topic)
        });
        Inputs {
            start_from: config.options.start_from,
            entries: config.topics.digests().collect(),
            topics: topics.collect(),
        }
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        let all = self.known.iter().flat_map(|(name, (info, _))| {
            let topic: Arc<str> = name.as_str().into();
            (0..info.partitions)
                .map(move |partition| TopicPartition { topic: topic.clone(), partition })
        });
        all.collect()
    }
}
