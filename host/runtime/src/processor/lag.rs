//! The ends of the owned partitions' logs. A thread of its own asks for them, since a leader that
//! does not answer must not delay the other look-ups, and with it a hand-over.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use penstock_core::TopicPartition;
use penstock_kafka::Lookup;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct LagGauge {
    questions: mpsc::SyncSender<Vec<TopicPartition>>,
    ends: Arc<Mutex<BTreeMap<TopicPartition, i64>>>,
    due: Instant,
}

impl LagGauge {
    /// The thread ends when this is dropped.
    pub fn start(lookup: Lookup) -> io::Result<Self> {
        let (questions, inbox) = mpsc::sync_channel::<Vec<TopicPartition>>(0);
        let ends = Arc::new(Mutex::new(BTreeMap::new()));
        let shared = ends.clone();
        thread::Builder::new().name("lag".into()).spawn(move || {
            for partitions in inbox {
                let found = lookup.offsets_at(&partitions, None).unwrap_or_default();
                *shared.lock() = found;
            }
        })?;
        Ok(Self { questions, ends, due: Instant::now() })
    }

    pub fn watch<'a>(
        &mut self,
        now: Instant,
        partitions: impl Iterator<Item = &'a TopicPartition>,
    ) {
        if now >= self.due && self.questions.try_send(partitions.cloned().collect()).is_ok() {
            self.due = now + INTERVAL;
        }
    }

    pub fn end(&self, partition: &TopicPartition) -> Option<i64> {
        self.ends.lock().get(partition).copied()
    }
}
