//! A fleet's two topics, and what they have to be like.

use penstock_kafka::{Code, Error, Lookup, NewTopic, TopicInfo};

/// Kafka never cleans a log's newest segment. This is the least that hosted services allow.
const SEGMENT_BYTES: (&str, &str) = ("segment.bytes", "52428800");
const MESSAGE_BYTES: (&str, &str) = ("max.message.bytes", "1048588");

#[derive(Clone)]
pub struct FleetTopic {
    pub name: String,
    /// `fleet` or `fleet-status`.
    pub role: &'static str,
    pub policy: &'static str,
}

impl FleetTopic {
    pub const MAX_RECORD_BYTES: usize = crate::seal::MAX_MESSAGE_BYTES + 1024;

    /// The control topic, and then the status topic.
    pub fn both(fleet: &str) -> [Self; 2] {
        [("fleet", "compact"), ("fleet-status", "delete")].map(|(role, policy)| Self {
            name: format!("__penstock.{role}.{fleet}"),
            role,
            policy,
        })
    }

    /// Those of a new one.
    pub fn settings(&self) -> Vec<(&'static str, &'static str)> {
        let retention = (self.policy == "delete").then_some(("retention.ms", "600000"));
        let usual = [("cleanup.policy", self.policy), SEGMENT_BYTES, MESSAGE_BYTES];
        usual.into_iter().chain(retention).collect()
    }

    /// `None` if it does not exist. An error is a sentence with its fix.
    pub fn find(&self, lookup: &Lookup) -> Result<Option<TopicInfo>, String> {
        let denied = || format!("the topic {} is denied; allow Read and Write on it", self.name);
        match lookup.topic(&self.name) {
            Ok(topic) if topic.rights.read && topic.rights.write => Ok(Some(topic)),
            Ok(_) | Err(Error { code: Code::TopicAuthorizationFailed, .. }) => Err(denied()),
            Err(Error { code: Code::UnknownTopicOrPartition, .. }) => Ok(None),
            Err(error) => Err(self.unreachable(&error)),
        }
    }

    pub fn create(&self, lookup: &Lookup, is_dry_run: bool) -> Result<(), String> {
        let (name, settings) = (&self.name, &self.settings());
        let new = NewTopic { name, partitions: 1, replicas: -1, settings, is_dry_run };
        lookup.create_topic(&new).map_err(|error| {
            format!("the topic {name} is missing, and cannot be created ({error}); allow Create on it, or run `penstock setup --apply`")
        })
    }

    /// What is wrong with the settings of one that exists, as far as they may be read.
    pub fn misfit(&self, lookup: &Lookup) -> Option<String> {
        let policy = lookup.topic_settings(&self.name).ok()?.remove("cleanup.policy")?;
        (policy != self.policy).then(|| {
            format!(
                "the topic {} has cleanup.policy={policy}; set it to {}",
                self.name, self.policy
            )
        })
    }

    pub(crate) fn unreachable(&self, why: &dyn std::fmt::Display) -> String {
        format!("the topic {} cannot be reached: {why}", self.name)
    }
}
