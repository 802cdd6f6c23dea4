//! The member's thread: one session after another, until it leaves.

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
    pub topics: Mutex<Option<BTreeMap<Arc<str>, i32>>>,
    pub released: Mutex<Vec<TopicPartition>>,
    pub leaving: AtomicBool,
    /// Registered, and holding its whole share.
    pub joined: AtomicBool,
    pub trouble: Mutex<Option<String>>,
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
                self.troubled(&format!("ZooKeeper: {error}"));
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

    /// Keeps the processor from being ready until the next registration.
    pub fn troubled(&self, message: &str) {
        *self.shared.trouble.lock() = Some(message.to_owned());
        self.warn("trouble", message);
    }

    pub fn warn(&self, kind: &'static str, message: &str) {
        if let Some(suppressed) = self.pacers.lock().allow(kind, Instant::now()) {
            let suppressed = (suppressed > 0).then_some(suppressed);
            tracing::warn!(suppressed, "{}", printable(message.as_bytes(), 1000));
        }
    }

    /// Reports these partitions as lost, and waits until their handlers have been stopped.
    pub fn abandon(&self, mut partitions: BTreeSet<TopicPartition>) {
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
        // Closing the client frees the claims, so nothing may still be running under them.
        self.abandon(session.into_claims());
        result
    }

    fn sleep_while(&self, mut condition: impl FnMut() -> bool) {
        while condition() && !self.is_leaving() {
            thread::park_timeout(RETRY_DELAY / 5);
        }
    }
}
