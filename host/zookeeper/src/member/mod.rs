//! The member's thread. It runs one ZooKeeper session after another, until the member leaves.

mod session;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_core::text::printable;
use penstock_core::{Change, Pacers, TopicPartition};
use tokio::sync::Notify;

use self::session::Session;
use crate::client::Client;
use crate::layout::Layout;
use crate::{Ensemble, Error};

const RETRY_DELAY: Duration = Duration::from_millis(500);

/// What the event loop and the member's thread both see.
#[derive(Default)]
pub struct Shared {
    /// The topics to read, with their partition counts. `None` until the event loop subscribes.
    pub topics: Mutex<Option<BTreeMap<Arc<str>, i32>>>,
    /// Partitions that the event loop has released, and that the member's thread has yet to handle.
    pub released: Mutex<Vec<TopicPartition>>,
    pub leaving: AtomicBool,
    /// Whether the member is registered, and holds the claim of every partition in its share.
    pub joined: AtomicBool,
    /// Why the member cannot take part right now, if it cannot.
    pub trouble: Mutex<Option<String>>,
    /// Wakes the member's thread while it waits in a session.
    pub wake: Arc<Notify>,
}

pub struct Member {
    pub id: String,
    pub layout: Layout,
    pub shared: Arc<Shared>,
    ensemble: Ensemble,
    changes: mpsc::Sender<Change>,
    event_loop: Thread,
    pacers: Mutex<Pacers<&'static str>>,
}

impl Member {
    pub fn new(
        ensemble: &Ensemble,
        group: &str,
        id: &str,
        shared: Arc<Shared>,
        changes: mpsc::Sender<Change>,
    ) -> Self {
        Self {
            id: id.to_owned(),
            layout: Layout::new(ensemble, group),
            shared,
            ensemble: ensemble.clone(),
            changes,
            event_loop: thread::current(),
            pacers: Mutex::new(Pacers::new(3, Duration::from_secs(10))),
        }
    }

    pub fn run(self) {
        while !self.is_leaving() {
            if self.shared.topics.lock().is_none() {
                thread::park();
            } else if let Err(error) = self.serve() {
                self.report_trouble(&format!("ZooKeeper: {error}"));
                let retry = Instant::now() + RETRY_DELAY;
                self.sleep_while(|| Instant::now() < retry);
            }
        }
    }

    pub fn is_leaving(&self) -> bool {
        self.shared.leaving.load(SeqCst)
    }

    pub fn tell(&self, change: Change) {
        let _ = self.changes.send(change);
        self.event_loop.unpark();
    }

    /// Logs a problem and reports it as the member's trouble, which keeps the processor from being
    /// ready until the member next registers.
    pub fn report_trouble(&self, message: &str) {
        *self.shared.trouble.lock() = Some(message.to_owned());
        self.warn("trouble", message);
    }

    pub fn warn(&self, kind: &'static str, message: &str) {
        if let Some(suppressed) = self.pacers.lock().allow(kind, Instant::now()) {
            let suppressed = (suppressed > 0).then_some(suppressed);
            tracing::warn!(suppressed, "{}", printable(message.as_bytes(), 1000));
        }
    }

    /// Reports these partitions as lost, and waits until the event loop has released them all.
    pub fn report_lost(&self, mut partitions: BTreeSet<TopicPartition>) {
        self.tell(Change::Lost(partitions.iter().cloned().collect()));
        self.sleep_while(|| {
            self.shared.released.lock().retain(|partition| !partitions.remove(partition));
            !partitions.is_empty()
        });
    }

    fn serve(&self) -> Result<(), Error> {
        let client = Client::connect(&self.ensemble, self.shared.wake.clone())?;
        if client.granted < self.ensemble.session_timeout {
            self.warn(
                "session",
                &format!(
                    "ZooKeeper granted a session timeout of only {:?}, and the lease follows that",
                    client.granted
                ),
            );
        }
        let mut session = Session::new(self, &client);
        let result = session.run();
        self.shared.joined.store(false, SeqCst);
        // Closing the client frees the claims, so all work on their partitions has to stop first.
        self.report_lost(session.into_claims());
        result
    }

    fn sleep_while(&self, mut condition: impl FnMut() -> bool) {
        while condition() && !self.is_leaving() {
            thread::park_timeout(RETRY_DELAY / 5);
        }
    }
}
