//! What each topic has to be like, given the topics that its records come from.

use std::collections::BTreeMap;

use penstock_config::ProcessorConfig;
use penstock_fleet::FleetTopic;
use penstock_kafka::USUAL_MAX_MESSAGE_BYTES;

const USUAL_PARTITIONS: i32 = 6;
/// Room for the headers that a dead letter or a copy adds to its record.
const HEADER_BYTES: usize = 64 << 10;
const WEEK_MS: u64 = 7 * 24 * 3600 * 1000;
const FOREVER: u64 = u64::MAX;

/// A topic as it is, or as it will be.
#[derive(Clone)]
pub struct Shape {
    pub partitions: i32,
    max_bytes: usize,
    retention_ms: u64,
    policy: String,
}

#[derive(Clone, Default)]
pub struct Need {
    pub name: String,
    pub role: &'static str,
    /// The index of the first that needs it.
    pub processor: usize,
    pub partitions: i32,
    /// What it is created with, and the least that will do if it exists.
    max_bytes: (usize, usize),
    retention_ms: (Option<u64>, u64),
    /// `None` for a topic that is the user's to choose for.
    policy: Option<&'static str>,
    /// Those of a changelog or of a fleet's topic, which has its own.
    settings: Option<BTreeMap<String, String>>,
}

/// `sources` are each processor's, and `shapes` those of the sources and outputs that exist.
pub fn all(
    processors: &[ProcessorConfig],
    sources: &[Vec<String>],
    mut shapes: BTreeMap<String, Shape>,
    partitions: Option<i32>,
) -> Vec<Need> {
    let mut needs = Vec::<Need>::new();
    let mut add = |need: Need| match needs.iter_mut().find(|other| other.name == need.name) {
        Some(other) => other.merge(need),
        None => needs.push(need),
    };
    plan_outputs(processors, sources, &mut shapes, partitions);
    for role in ["output", "source"] {
        for (processor, (config, sources)) in processors.iter().zip(sources).enumerate() {
            let widest = Shape::widest(sources, &shapes);
            let new = Shape { partitions: partitions.unwrap_or(widest.partitions), ..widest };
            for name in if role == "output" {
                config.named_outputs().collect()
            } else {
                Vec::from_iter(sources)
            } {
                let shape = shapes.entry(name.clone()).or_insert_with(|| new.clone());
                add(Need {
                    name: name.clone(),
                    role,
                    processor,
                    partitions: shape.partitions,
                    max_bytes: (shape.max_bytes, 0),
                    ..Need::default()
                });
            }
        }
    }
    for (processor, (config, sources)) in processors.iter().zip(sources).enumerate() {
        own_topics(config, sources, &shapes)
            .into_iter()
            .for_each(|need| add(Need { processor, ..need }));
    }
    needs.sort_by_key(|need| need.role != "source");
    needs
}

/// A new output is like the sources of all that write it. Those may be new outputs too, so it takes a
/// round for each link of the longest chain.
fn plan_outputs(
    processors: &[ProcessorConfig],
    sources: &[Vec<String>],
    shapes: &mut BTreeMap<String, Shape>,
    partitions: Option<i32>,
) {
    let mut new = BTreeMap::<&String, Vec<String>>::new();
    for (config, sources) in processors.iter().zip(sources) {
        for name in config.named_outputs().filter(|name| !shapes.contains_key(*name)) {
            new.entry(name).or_default().extend_from_slice(sources);
        }
    }
    for (name, sources) in processors.iter().flat_map(|_| &new) {
        let widest = Shape::widest(sources, shapes);
        let partitions = partitions.unwrap_or(widest.partitions);
        shapes.insert((*name).clone(), Shape { partitions, ..widest });
    }
}

fn own_topics(
    config: &ProcessorConfig,
    sources: &[String],
    shapes: &BTreeMap<String, Shape>,
) -> Vec<Need> {
    let (widest, flow) = (Shape::widest(sources, shapes), &config.flow);
    // A record that waits in one of these must outlast its wait, and its source's retention.
    let copies = |name: &String, role, partitions, wait_ms: u64| Need {
        name: name.clone(),
        role,
        partitions,
        max_bytes: (widest.max_bytes + HEADER_BYTES, widest.max_bytes),
        retention_ms: (Some(widest.retention_ms.max(WEEK_MS).saturating_add(wait_ms)), 2 * wait_ms),
        policy: Some("delete"),
        ..Need::default()
    };
    let tiers = flow.retry_tiers.iter();
    let mut needs = Vec::from_iter(tiers.map(|tier| {
        copies(&tier.topic, "retries", widest.partitions, tier.delay.as_millis() as u64)
    }));
    needs.extend(
        flow.shaping().map(|shaping| copies(&shaping.topic, "shaping", widest.partitions, 0)),
    );
    if let Some(name) = &config.dead_letter_topic {
        // A dead letter may be the last copy of its record.
        needs.push(Need { retention_ms: (Some(FOREVER), 0), ..copies(name, "dead-letters", 1, 0) });
        needs.extend(flow.redrive_topic.iter().map(|name| copies(name, "redrives", 1, 0)));
        let (name, max_bytes) = (config.redrive_notes_topic(), (USUAL_MAX_MESSAGE_BYTES, 0));
        needs.push(Need {
            name,
            role: "redrive-notes",
            partitions: 1,
            max_bytes,
            policy: Some("compact"),
            ..Need::default()
        });
    }
    for changelog in
        sources.iter().filter_map(|name| config.changelog(name, shapes[name].partitions))
    {
        needs.push(Need {
            role: "changelog",
            partitions: changelog.partitions,
            max_bytes: (0, changelog.max_record_bytes()),
            policy: Some("compact"),
            settings: Some(changelog.settings()),
            name: changelog.name,
            ..Need::default()
        });
    }
    needs
}

impl Shape {
    pub fn of(partitions: i32, settings: &BTreeMap<String, String>) -> Self {
        let number = |name: &str| settings.get(name)?.parse::<u64>().ok();
        Self {
            partitions,
            max_bytes: number("max.message.bytes")
                .map_or(USUAL_MAX_MESSAGE_BYTES, |bytes| bytes as usize),
            retention_ms: number("retention.ms").unwrap_or(FOREVER),
            policy: settings.get("cleanup.policy").cloned().unwrap_or("delete".to_owned()),
        }
    }

    /// The most of each among those of these topics that are known.
    fn widest(names: &[String], shapes: &BTreeMap<String, Self>) -> Self {
        let known = names.iter().filter_map(|name| shapes.get(name));
        Self {
            partitions: known
                .clone()
                .map(|shape| shape.partitions)
                .max()
                .unwrap_or(USUAL_PARTITIONS),
            max_bytes: known
                .clone()
                .map(|shape| shape.max_bytes)
                .max()
                .unwrap_or(USUAL_MAX_MESSAGE_BYTES),
            retention_ms: known.map(|shape| shape.retention_ms).max().unwrap_or(WEEK_MS),
            policy: "delete".to_owned(),
        }
    }
}

impl From<FleetTopic> for Need {
    fn from(topic: FleetTopic) -> Self {
        let settings =
            topic.settings().into_iter().map(|(name, value)| (name.into(), value.into()));
        Self {
            role: topic.role,
            partitions: 1,
            max_bytes: (USUAL_MAX_MESSAGE_BYTES, FleetTopic::MAX_RECORD_BYTES),
            policy: Some(topic.policy),
            settings: Some(settings.collect()),
            name: topic.name,
            ..Self::default()
        }
    }
}

impl Need {
    pub fn settings(&self) -> BTreeMap<String, String> {
        let retention = self
            .retention_ms
            .0
            .map(|ms| if ms > i64::MAX as u64 { "-1".to_owned() } else { ms.to_string() });
        let max_bytes = self.max_bytes.0.min(i32::MAX as usize).to_string();
        let own = [
            ("max.message.bytes", Some(max_bytes)),
            ("retention.ms", retention),
            ("cleanup.policy", self.policy.map(str::to_owned)),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        self.settings.clone().unwrap_or_else(|| own.collect())
    }

    pub fn problems(&self, shape: &Shape) -> Vec<String> {
        let (Shape { max_bytes, retention_ms, policy, partitions }, mut problems) =
            (shape, Vec::new());
        if let Some(needed) = self.policy.filter(|needed| needed != policy) {
            problems.push(format!("has cleanup.policy={policy}, which drops records that are still needed; set it to {needed}"));
        }
        if *max_bytes < self.max_bytes.1 {
            let needed = self.max_bytes.0.max(self.max_bytes.1);
            problems.push(format!("takes records of up to {max_bytes} bytes, and may be sent larger ones; raise max.message.bytes to {needed}"));
        }
        if *retention_ms < self.retention_ms.1 {
            problems.push(format!(
                "may drop a record before it is due; raise retention.ms to {} or more",
                self.retention_ms.1
            ));
        }
        if self.settings.is_some() && *partitions < self.partitions {
            problems.push(
                "has fewer partitions than its source; see `penstock state keep --help`".to_owned(),
            );
        }
        problems
    }

    /// Several processors may share a topic, as for their dead letters.
    fn merge(&mut self, other: Self) {
        self.max_bytes =
            (self.max_bytes.0.max(other.max_bytes.0), self.max_bytes.1.max(other.max_bytes.1));
        self.retention_ms = (
            self.retention_ms.0.max(other.retention_ms.0),
            self.retention_ms.1.max(other.retention_ms.1),
        );
        if self.policy.is_none() && other.policy.is_some() {
            (self.policy, self.role) = (other.policy, other.role);
        }
    }
}
