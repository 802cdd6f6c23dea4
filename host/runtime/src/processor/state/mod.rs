//! The thread that owns a processor's local store, and how the event loop talks to it.

mod keeper;
mod reading;
mod restore;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Weak, mpsc};
use std::{io, thread};

use parking_lot::Mutex;
use penstock_core::{Cell, Epoch, Key, StoreAnswer, StoreRequest, TopicPartition};
use penstock_kafka::Diagnostics;

use self::keeper::Keeper;
use super::mailbox::Mailbox;
use super::spec::Spec;

type Request = (Epoch, TopicPartition, StoreRequest);

type Cells = [(Key, Cell)];

/// What the status shows of the store.
#[derive(Default)]
pub struct Progress {
    pub bytes: u64,
    /// For each restore, the changelog's offsets that it has to read, and the next of them.
    pub restores: BTreeMap<Epoch, (Range<i64>, i64)>,
}

pub struct StateThread {
    requests: Mailbox<Option<Request>>,
    answers: mpsc::Receiver<(Epoch, StoreAnswer)>,
    pub progress: Arc<Mutex<Progress>>,
    /// The cells that were sent to be written, with their size. The thread drops them once they are.
    writes: VecDeque<(Weak<Cells>, usize)>,
    max_backlog: usize,
}

impl StateThread {
    /// Answers wake the calling thread.
    pub fn start(spec: &Arc<Spec>, diagnostics: &Arc<Diagnostics>) -> io::Result<Self> {
        let ((requests, inbox), (outbox, answers)) = (mpsc::channel(), mpsc::channel());
        let (progress, span) = (Arc::<Mutex<Progress>>::default(), tracing::Span::current());
        let outbox = Mailbox::new(outbox, thread::current());
        let keeper = Keeper::new(spec.clone(), diagnostics.clone(), outbox, progress.clone());
        let thread = thread::Builder::new()
            .name("state".into())
            .spawn(move || span.in_scope(|| keeper.run(&inbox)))?;
        let requests = Mailbox::new(requests, thread.thread().clone());
        let max_backlog = spec.config.state.map_or(0, |state| state.cache.0 as usize / 4);
        Ok(Self { requests, answers, progress, writes: VecDeque::new(), max_backlog })
    }

    pub fn is_behind(&mut self) -> bool {
        while self.writes.pop_front_if(|(cells, _)| cells.strong_count() == 0).is_some() {}
        self.writes.iter().map(|(_, bytes)| bytes).sum::<usize>() > self.max_backlog
    }

    pub fn ask(&mut self, epoch: Epoch, partition: TopicPartition, request: StoreRequest) {
        if let StoreRequest::Write { cells, .. } = &request {
            let bytes = cells.iter().map(|(key, cell)| key.len() + cell.size()).sum::<usize>();
            self.writes.push_back((Arc::downgrade(cells), bytes + size_of_val(&**cells)));
        }
        self.requests.post(Some((epoch, partition, request)));
    }

    pub fn poll(&self) -> Option<(Epoch, StoreAnswer)> {
        self.answers.try_recv().ok()
    }
}

impl Drop for StateThread {
    fn drop(&mut self) {
        self.requests.post(None);
    }
}
