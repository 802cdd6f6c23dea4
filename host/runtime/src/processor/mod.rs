//! One processor: an event loop on its own thread, with its own workers and its own clients.

mod claims;
mod control;
mod driver;
mod handle;
mod journal;
mod lag;
mod lifecycle;
mod operator;
mod scout;
mod session;
mod snapshot;
mod start_note;
mod starts;
mod topic_watch;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use penstock_config::ProcessorConfig;
use penstock_core::{Call, Notice, Outcome, TopicPartition};

use self::driver::Driver;
pub(crate) use self::handle::{Canary, Setup};
pub use self::handle::{Ending, ProcessorHandle};
use self::handle::{Mailbox, Published, await_handler};
use crate::data_dir::{BroadcastSuffix, DataDir};

/// Is told of every verdict, in place of the log. It runs on the event loop.
pub trait Observer: Send + Sync {
    fn call(&self, partition: &TopicPartition, call: &Call, outcome: &Outcome);
    fn notice(&self, partition: &TopicPartition, offset: i64, notice: &Notice);
}

#[derive(Clone)]
pub(crate) struct Spec {
    config: ProcessorConfig,
    /// The configured group, with the suffix if it broadcasts.
    group: String,
    buffer_bytes: usize,
    suffix: Option<Arc<BroadcastSuffix>>,
    /// Where the start note goes if it cannot be kept in Kafka.
    start_note: Option<PathBuf>,
    observer: Option<Arc<dyn Observer>>,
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
        Self { config, group, buffer_bytes, suffix: suffix.map(Arc::new), start_note, observer }
    }

    fn with(&self, setup: &Setup) -> Arc<Self> {
        Arc::new(Self {
            config: setup.config.clone(),
            buffer_bytes: setup.buffer_bytes,
            ..self.clone()
        })
    }

    /// The fetching client's queue, which can hold this much twice over.
    fn client_queue_bytes(&self) -> usize {
        (self.buffer_bytes / 32).clamp(128 << 10, 4 << 20)
    }
}

pub(crate) fn spawn(spec: Spec) -> io::Result<ProcessorHandle> {
    // With workers of its own, a processor whose handler spins leaves the others their turn on
    // every core.
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let workers = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("worker")
        .enable_all()
        .build()?;
    let name = spec.config.name.clone();
    let published = Arc::new(Published::new(&spec));
    let (sender, inbox) = mpsc::channel();
    let (shared, own_sender) = (published.clone(), sender.clone());
    let thread = thread::Builder::new().name("event-loop".into()).spawn(move || {
        let _span = tracing::error_span!("processor", processor = spec.config.name).entered();
        let mailbox = Mailbox::new(own_sender, thread::current());
        let run = || {
            if let Some(setup) = await_handler(&inbox, &shared) {
                Driver::new(
                    spec.with(&setup),
                    *setup,
                    workers.handle().clone(),
                    mailbox,
                    inbox,
                    shared.clone(),
                )
                .run();
            }
        };
        if std::panic::catch_unwind(AssertUnwindSafe(run)).is_err() {
            tracing::error!("failed: the event loop panicked");
            shared.failed("the event loop panicked".to_owned());
        }
        workers.shutdown_background();
        shared.end();
    })?;
    Ok(ProcessorHandle::new(name, Mailbox::new(sender, thread.thread().clone()), published))
}
