//! Carries the core's requests out in their order, and restores in the time between them.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use parking_lot::Mutex;
use penstock_core::{Epoch, StoreAnswer, StoreRequest, TopicPartition};
use penstock_kafka::Diagnostics;
use penstock_state::{Error, Store};

use super::reading::Reading;
use super::restore::Restores;
use super::{Progress, Request};
use crate::processor::mailbox::Mailbox;
use crate::processor::spec::Spec;

/// Busy partitions must not starve a restore, nor a restore them.
const REQUESTS_AT_ONCE: usize = 16;

pub struct Keeper {
    spec: Arc<Spec>,
    /// It is opened for the first restore, and again after an error.
    store: Option<Store>,
    open: BTreeMap<Epoch, TopicPartition>,
    restores: Restores,
    /// See [`Store::is_crowded`].
    is_crowded: bool,
    answers: Mailbox<(Epoch, StoreAnswer)>,
    progress: Arc<Mutex<Progress>>,
}

impl Keeper {
    pub fn new(
        spec: Arc<Spec>,
        diagnostics: Arc<Diagnostics>,
        answers: Mailbox<(Epoch, StoreAnswer)>,
        progress: Arc<Mutex<Progress>>,
    ) -> Self {
        let restores = Restores::new(spec.clone(), diagnostics);
        Self {
            spec,
            store: None,
            open: BTreeMap::new(),
            restores,
            is_crowded: false,
            answers,
            progress,
        }
    }

    /// Until it gets `None`.
    pub fn run(mut self, inbox: &mpsc::Receiver<Option<Request>>) {
        loop {
            let mut is_busy = false;
            for request in inbox.try_iter().take(REQUESTS_AT_ONCE) {
                let Some(request) = request else { return };
                self.guarded(|keeper| keeper.carry_out(request).map(|()| true));
                is_busy = true;
            }
            is_busy |= self.guarded(Self::do_background_work);
            let bytes = self.store.as_ref().map_or(0, Store::bytes);
            *self.progress.lock() = Progress { bytes, restores: self.restores.progress() };
            if !is_busy {
                // Nothing wakes this thread when a compaction has ended.
                let millis = if self.is_crowded { 20 } else { 5000 };
                thread::park_timeout(Duration::from_millis(millis));
            }
        }
    }

    /// After an error the store may lack a write, so no read of it can be trusted.
    fn guarded(&mut self, work: impl FnOnce(&mut Self) -> Result<bool, Error>) -> bool {
        let result = catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or(Err(Error::Damaged));
        result.unwrap_or_else(|error| {
            let folder = self.spec.state_folder().display();
            let reason = format!(
                "the local store in {folder} has failed ({error}), and is rebuilt from Kafka; if this goes on, see that its disk has room and can be written"
            );
            self.discard_store();
            for epoch in std::mem::take(&mut self.open).into_keys() {
                self.restores.cancel(epoch);
                self.answers.post((epoch, StoreAnswer::Failed(reason.clone())));
            }
            false
        })
    }

    fn carry_out(&mut self, (epoch, at, request): Request) -> Result<(), Error> {
        if let StoreRequest::Restore(restore) = request {
            self.open.insert(epoch, at.clone());
            let from = self.open_store()?.begin_restore(&at, &restore)?;
            self.restores.start(epoch, Reading::new(at, *restore, from));
            return Ok(());
        }
        // An ownership that has been told of a failure gets no further answer.
        let Some(store) = self.store.as_mut().filter(|_| self.open.contains_key(&epoch)) else {
            return Ok(());
        };
        match request {
            StoreRequest::Read { keys, max_bytes } => {
                self.answers.post((epoch, StoreAnswer::Cells(store.read(&at, &keys, max_bytes)?)));
            }
            StoreRequest::Write { cells, end, now_ms } => {
                store.write(&at, &cells, |mark| (mark.end, mark.caught_up_ms) = (end, now_ms))?;
            }
            StoreRequest::Due { from, until_ms, limit } => {
                let (due, next) = store.due(&at, (&from, until_ms), limit)?;
                self.answers.post((epoch, StoreAnswer::Due(due, next)));
            }
            StoreRequest::Close | StoreRequest::Restore(_) => {
                self.open.remove(&epoch);
                self.restores.cancel(epoch);
            }
        }
        Ok(())
    }

    /// Returns whether there may be more.
    fn do_background_work(&mut self) -> Result<bool, Error> {
        self.is_crowded = self.store.as_ref().map_or(Ok(false), Store::is_crowded)?;
        let Some(store) = &mut self.store else { return Ok(false) };
        let has_read = self.restores.step(store, self.is_crowded, |epoch, answer| {
            if answer != StoreAnswer::Restored {
                self.open.remove(&epoch);
            }
            self.answers.post((epoch, answer));
        })?;
        Ok(has_read || (!self.is_crowded && store.tidy()?))
    }

    fn open_store(&mut self) -> Result<&mut Store, Error> {
        let cache = self.spec.config.state.map_or(0, |state| state.cache.0);
        let open = |spec: &Spec| {
            let now_ms = penstock_clock::now().millis();
            catch_unwind(AssertUnwindSafe(|| Store::open(spec.state_folder(), cache, now_ms)))
                .unwrap_or(Err(Error::Damaged))
        };
        let store = match self.store.take().map_or_else(|| open(&self.spec), Ok) {
            Ok(store) => store,
            Err(error) => {
                tracing::warn!(
                    "the local store cannot be opened ({error}), and is rebuilt from Kafka"
                );
                self.discard_store();
                open(&self.spec)?
            }
        };
        Ok(self.store.insert(store))
    }

    fn discard_store(&mut self) {
        self.store = None;
        // If that fails, so does the next opening, which reports it.
        let _ = fs::remove_dir_all(self.spec.state_folder());
    }
}
