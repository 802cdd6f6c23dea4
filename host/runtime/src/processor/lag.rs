//! The ends of the owned partitions' logs. They are asked for apart from the other look-ups, since a
//! leader that does not answer must not delay those, and with them a hand-over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_core::TopicPartition;
use penstock_kafka::Lookup;
use tokio::runtime::Handle;

use super::background::Background;

pub struct LagGauge {
    lookup: Background<Lookup>,
    ends: Arc<Mutex<BTreeMap<TopicPartition, i64>>>,
    asked: Option<Instant>,
}

impl LagGauge {
    pub fn new(lookup: Lookup, threads: &Handle) -> Self {
        Self { lookup: Background::new(threads, lookup), ends: Arc::default(), asked: None }
    }

    pub fn watch<'a>(
        &mut self,
        (now, interval): (Instant, Duration),
        partitions: impl Iterator<Item = &'a TopicPartition>,
    ) {
        if self.asked.is_none_or(|asked| now >= asked + interval) && self.lookup.is_free() {
            let (partitions, ends) = (Vec::from_iter(partitions.cloned()), self.ends.clone());
            self.asked = Some(now);
            self.lookup.start(move |lookup| {
                let found = lookup.offsets_at(&partitions, None).unwrap_or_default();
                *ends.lock() = found;
            });
        }
    }

    pub fn end(&self, partition: &TopicPartition) -> Option<i64> {
        self.ends.lock().get(partition).copied()
    }
}
