//! What a processor is to run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use penstock_config::{GroupProtocol, ProcessorConfig};
use penstock_core::{LeaseTerms, Notice, Outcome, RunRecord, Score, Settings, TopicPartition};
use penstock_fleet::CanaryEntry;
use penstock_kafka::Timers;
use penstock_sandbox::{Handler, Pool};

use crate::data_dir::{BroadcastSuffix, DataDir, StateFolder};

/// ZooKeeper may grant a far shorter session than was asked for.
const MAX_REFRESH: Duration = Duration::from_millis(2500);
/// ZooKeeper would never evict a member that is cut off from Kafka alone, so it stands aside itself.
const SESSIONS_WITHOUT_BROKERS: u32 = 3;

/// Is told of every verdict, in place of the log. It runs on the event loop.
pub trait Observer: Send + Sync {
    fn call(&self, partition: &TopicPartition, call: &RunRecord, outcome: &Outcome);
    fn notice(&self, partition: &TopicPartition, offset: i64, notice: &Notice);
}

#[derive(Clone)]
pub(crate) struct Spec {
    pub(super) config: ProcessorConfig,
    /// The configured group, with the suffix if it broadcasts.
    pub(super) group: String,
    pub(super) buffer_bytes: usize,
    pub(super) suffix: Option<Arc<BroadcastSuffix>>,
    /// Where the start note goes if it cannot be kept in Kafka.
    pub(super) start_note: Option<PathBuf>,
    pub(super) observer: Option<Arc<dyn Observer>>,
    pub state: Option<Arc<StateFolder>>,
}

impl Spec {
    pub fn new(
        config: ProcessorConfig,
        buffer_bytes: usize,
        suffix: Option<BroadcastSuffix>,
        data_dir: Option<&DataDir>,
        observer: Option<Arc<dyn Observer>>,
    ) -> Self {
        let group = match &suffix {
            Some(suffix) => format!("{}-{}", config.group, suffix.text),
            None => config.group.clone(),
        };
        let start_note = data_dir.map(|dir| dir.start_note(&group));
        Self {
            config,
            group,
            buffer_bytes,
            suffix: suffix.map(Arc::new),
            start_note,
            observer,
            state: None,
        }
    }

    pub(super) fn state_folder(&self) -> &Path {
        &self.state.as_ref().expect("a processor with state has a folder").path
    }

    pub(super) fn with(&self, setup: &Setup) -> Arc<Self> {
        Arc::new(Self {
            config: setup.config.clone(),
            buffer_bytes: setup.buffer_bytes,
            ..self.clone()
        })
    }

    /// The fetching client's queue, which can hold this much twice over.
    pub(super) fn client_queue_bytes(&self) -> usize {
        (self.buffer_bytes / 32).clamp(128 << 10, 4 << 20)
    }

    pub(super) fn core_settings(&self, handler: &Handler, workers: usize) -> Settings {
        let config = &self.config;
        let timers = Timers::configured(&config.connection, config.protocol.kafka());
        Settings {
            options: config.options,
            group: self.group.clone(),
            handler: handler.digest,
            batch: config.batch_for(handler),
            concurrency: config.concurrency,
            workers,
            buffer_bytes: self.buffer_bytes - 4 * self.client_queue_bytes(),
            backoff: config.backoff,
            on_failure: config.on_failure.clone(),
            dead_letter_topic: config.dead_letter_topic.clone(),
            flow: config.flow.clone(),
            lease: self.lease_terms(timers),
            state: config.state,
            writers: config.grants.database.as_ref().map_or(0, |database| database.writers()),
        }
    }

    pub(super) fn lease_terms(&self, timers: Timers) -> LeaseTerms {
        match &self.config.protocol {
            GroupProtocol::Kafka(_) => LeaseTerms {
                per_commit: Some(timers.lease()),
                refresh: timers.session / 6,
                per_heartbeat: timers.session.saturating_sub(timers.heartbeat),
                max_without_brokers: None,
            },
            GroupProtocol::ZooKeeper(ensemble) => LeaseTerms {
                // The refresh is what repairs a stale commit, since Kafka fences none from this group.
                refresh: (ensemble.session_timeout / 6).min(MAX_REFRESH),
                max_without_brokers: Some(ensemble.session_timeout * SESSIONS_WITHOUT_BROKERS),
                ..LeaseTerms::default()
            },
        }
    }
}

/// All that can change while a processor runs.
#[derive(Clone)]
pub(crate) struct Setup {
    pub config: ProcessorConfig,
    pub buffer_bytes: usize,
    pub pool: Arc<Pool>,
    pub canary: Option<Arc<Canary>>,
}

/// A handler that gets a share of the keys.
pub(crate) struct Canary {
    pub pool: Arc<Pool>,
    pub entry: CanaryEntry,
    /// The event loop copies the core's here, for other threads to read.
    pub(super) score: Mutex<Score>,
}

impl Canary {
    pub fn new(pool: Arc<Pool>, entry: CanaryEntry) -> Self {
        Self { pool, entry, score: Mutex::default() }
    }

    pub fn score(&self) -> Score {
        *self.score.lock()
    }
}
