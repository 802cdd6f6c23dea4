//! The event loop's end of a ZooKeeper membership. The work happens on the member's own thread.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use penstock_core::{Change, Membership, TopicPartition};

use crate::Ensemble;
use crate::member::{Member, Shared};

pub struct ZooKeeperMembership {
    shared: Arc<Shared>,
    changes: mpsc::Receiver<Change>,
    thread: JoinHandle<()>,
}

impl ZooKeeperMembership {
    /// Starts the member's thread, which registers once `subscribe` has given it its topics. Each
    /// `Change` wakes the thread that called this.
    pub fn start(ensemble: &Ensemble, group: &str, member_id: &str) -> io::Result<Self> {
        let (sender, changes) = mpsc::channel();
        let shared = Arc::new(Shared::default());
        let member = Member::new(ensemble, group, member_id, shared.clone(), sender);
        let span = tracing::Span::current();
        let thread = thread::Builder::new()
            .name("zookeeper".into())
            .spawn(move || span.in_scope(|| member.run()))?;
        Ok(Self { shared, changes, thread })
    }

    fn wake(&self) {
        self.shared.wake.notify_one();
        self.thread.thread().unpark();
    }
}

impl Membership for ZooKeeperMembership {
    fn subscribe(&mut self, topics: &BTreeMap<Arc<str>, i32>) {
        if self.shared.topics.lock().replace(topics.clone()).as_ref() != Some(topics) {
            self.wake();
        }
    }

    fn poll(&mut self) -> Option<Change> {
        match self.changes.try_recv() {
            Err(mpsc::TryRecvError::Disconnected) if !self.shared.leaving.swap(true, SeqCst) => {
                Some(Change::Broken("the ZooKeeper thread ended".to_owned()))
            }
            received => received.ok(),
        }
    }

    fn release(&mut self, partition: &TopicPartition) {
        self.shared.released.lock().push(partition.clone());
        self.wake();
    }

    fn has_joined(&self) -> bool {
        self.shared.joined.load(SeqCst)
    }

    fn trouble(&self) -> Option<String> {
        self.shared.trouble.lock().clone()
    }

    fn leave(&mut self) {
        self.shared.leaving.store(true, SeqCst);
        self.wake();
    }

    fn has_left(&self) -> bool {
        self.thread.is_finished()
    }
}

impl Drop for ZooKeeperMembership {
    fn drop(&mut self) {
        self.leave();
    }
}
