//! The topic that holds the cells of one source topic: what it has to be like, and making it.

use std::collections::BTreeMap;
use std::time::Duration;

use penstock_core::{Cell, StateFault};

use crate::lookup::TIMEOUT;
use crate::properties::millis;
use crate::raw::NewTopic;
use crate::{Code, Error, Lookup, TopicInfo};

/// Kafka never compacts a log's newest segment, and by default that grows to 1 GiB.
const SEGMENT_BYTES: &str = "104857600";
/// The default of `max.message.bytes`.
pub const USUAL_MAX_MESSAGE_BYTES: usize = 1_048_588;

const CHOSEN: [&str; 5] = [
    "min.insync.replicas",
    "unclean.leader.election.enable",
    "delete.retention.ms",
    "segment.bytes",
    "compression.type",
];

/// How a new changelog differs from the usual one.
#[derive(Default)]
pub struct Make {
    replicas: Option<i32>,
    settings: BTreeMap<String, String>,
}

pub struct Changelog {
    pub name: String,
    /// Those of its source topic.
    pub partitions: i32,
    /// `state.max_value`
    pub max_value: usize,
}

/// A changelog that exists.
pub struct FoundChangelog {
    pub topic: TopicInfo,
    pub tombstones_last: Duration,
}

impl Changelog {
    /// The inner error says why it cannot be used as it is.
    pub fn find(&self, lookup: &Lookup) -> Result<Result<FoundChangelog, StateFault>, Error> {
        let name = &self.name;
        let unusable =
            |why: &str| Ok(Err(StateFault::Unusable(format!("its changelog {name} {why}"))));
        let denied = "is denied; allow Read, Write and DescribeConfigs on it";
        let topic = match lookup.topic(name) {
            Err(error) if error.code == Code::UnknownTopicOrPartition => {
                return Ok(Err(StateFault::Missing(name.as_str().into())));
            }
            Err(error) if error.code == Code::TopicAuthorizationFailed => return unusable(denied),
            found => found?,
        };
        if !(topic.rights.read && topic.rights.write && topic.rights.describe_configs) {
            return unusable(denied);
        }
        let settings = lookup.topic_settings(name)?;
        let policy = settings.get("cleanup.policy").map_or("", String::as_str);
        let limit = settings.get("max.message.bytes").and_then(|bytes| bytes.parse().ok());
        if policy != "compact" {
            return unusable(&format!(
                "has cleanup.policy={policy}, which deletes state; set it to compact alone"
            ));
        } else if limit.is_some_and(|limit: usize| limit < self.max_record_bytes()) {
            let needed = self.max_record_bytes();
            return unusable(&format!(
                "cannot take a value of state.max_value; raise its max.message.bytes to {needed}"
            ));
        } else if topic.partitions < self.partitions {
            return Ok(Err(StateFault::SourceGrew));
        }
        let tombstones_last = millis(&settings, "delete.retention.ms").unwrap_or_default();
        Ok(Ok(FoundChangelog { topic, tombstones_last }))
    }

    /// What its owner may have chosen for it, so that a new one can be as safe.
    pub fn make(&self, lookup: &Lookup, topic: &TopicInfo) -> Result<Make, Error> {
        let mut settings = lookup.topic_settings(&self.name)?;
        settings.retain(|name, _| CHOSEN.contains(&name.as_str()));
        Ok(Make { replicas: topic.details.first().map(|at| at.replicas as i32), settings })
    }

    /// One that exists already counts as created. The inner error says why the broker refuses.
    pub fn create(
        &self,
        lookup: &Lookup,
        make: &Make,
        is_dry_run: bool,
    ) -> Result<Result<(), StateFault>, Error> {
        let mut settings = self.settings();
        settings.extend(make.settings.clone());
        let settings = &Vec::from_iter(settings.iter().map(|(name, value)| (&**name, &**value)));
        let replicas = make.replicas.unwrap_or(-1);
        let Self { name, partitions, .. } = self;
        let new = NewTopic { name, partitions: *partitions, replicas, settings, is_dry_run };
        match lookup.create_topic(&new) {
            // Codes below zero arise in the client.
            Err(error) if error.code as i32 > 0 => Ok(Err(StateFault::Unusable(format!(
                "its changelog {name} cannot be created ({error}); allow Create on it, or create it with {partitions} partition(s) and cleanup.policy=compact"
            )))),
            result => result.map(Ok),
        }
    }

    /// Those of a new one.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let limit = self.max_record_bytes().max(USUAL_MAX_MESSAGE_BYTES).to_string();
        let settings = [
            ("cleanup.policy", "compact"),
            ("segment.bytes", SEGMENT_BYTES),
            ("max.message.bytes", &limit),
        ];
        settings.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    /// Gives it as many partitions as its source has.
    pub fn grow(&self, lookup: &Lookup) -> Result<(), Error> {
        lookup.group.client.grow_topic(&self.name, self.partitions, 3 * TIMEOUT)
    }

    pub fn delete(&self, lookup: &Lookup) -> Result<(), Error> {
        match lookup.group.client.delete_topic(&self.name, 3 * TIMEOUT) {
            Err(error) if error.code == Code::UnknownTopicOrPartition => Ok(()),
            result => result,
        }
    }

    /// With room for compression that makes it larger.
    pub fn max_record_bytes(&self) -> usize {
        self.max_value + self.max_value / 16 + Cell::MAX_OVERHEAD_BYTES
    }
}
