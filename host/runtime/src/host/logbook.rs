//! Pauses, and the record of who did what. In a fleet, the data folder has a copy of the fleet's.

use std::path::PathBuf;

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_api::logbook::{Action, Pause, Paused};
use penstock_fleet::{Caller, Logbook};

use super::{Host, Slot};
use crate::{ProcessorHandle, stored};

const MAX_REASON_BYTES: usize = 500;

/// One processor's logbook, with its file.
pub(super) struct KeptLogbook {
    file: Option<PathBuf>,
    /// Held through each change, which waits for the event loop and for the disk.
    changing: Mutex<()>,
    logbook: Mutex<Logbook>,
}

impl KeptLogbook {
    pub fn open(file: Option<PathBuf>) -> Result<Self, Refusal> {
        let read = |file: &PathBuf| {
            stored::read(file).map_err(|why| {
                let fix = "restore it, or delete it and restart, which ends any pause";
                Refusal::conflict(format!("cannot use {}: {why}", file.display()), fix)
            })
        };
        let logbook = file.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok(Self { file, changing: Mutex::default(), logbook: Mutex::new(logbook) })
    }

    pub fn get(&self) -> Logbook {
        self.logbook.lock().clone()
    }

    pub fn pause(&self) -> Option<Pause> {
        self.logbook.lock().pause.clone()
    }

    /// For a processor that has yet to start.
    pub fn enforce(&self, processor: &ProcessorHandle) -> Result<(), Refusal> {
        let Some(Pause { by, at, reason }) = self.pause() else { return Ok(()) };
        tracing::warn!(processor = processor.name(), by, at, reason, "starting paused");
        processor.set_paused(true)
    }

    /// The change takes effect even if it cannot be stored, since a pause may be urgent.
    pub fn change(
        &self,
        processor: &ProcessorHandle,
        change: impl FnOnce(&mut Logbook),
    ) -> Result<(), Refusal> {
        let _changing = self.changing.lock();
        let (old, mut new) = (self.get(), self.get());
        change(&mut new);
        self.logbook.lock().clone_from(&new);
        let mut enforced = Ok(());
        if new.pause != old.pause {
            enforced = processor.set_paused(new.pause.is_some());
            let processor = processor.name();
            match &new.pause {
                Some(Pause { by, reason, .. }) => {
                    tracing::info!(processor, by, reason, "paused by an operator")
                }
                None => tracing::info!(processor, "resumed by an operator"),
            }
        }
        if let Some(file) = self.file.as_ref().filter(|_| new != old) {
            stored::write(file, 1, &stored::encode(&new)).map_err(
                |Refusal { error, fix, .. }| {
                    Refusal::unavailable(
                        format!("it is done, but a restart would undo it: {error}"),
                        fix,
                    )
                },
            )?;
        }
        enforced
    }
}

impl Host {
    pub fn pause(
        &self,
        slot: &Slot,
        caller: &Caller,
        reason: Option<&str>,
    ) -> Result<Paused, Refusal> {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.len() > MAX_REASON_BYTES) {
            let problem = format!("the reason is longer than {MAX_REASON_BYTES} bytes");
            return Err(Refusal::invalid(problem, "shorten it"));
        }
        self.change_pause(slot, |logbook| logbook.pause(caller, reason))
    }

    pub fn resume(&self, slot: &Slot, caller: &Caller) -> Result<Paused, Refusal> {
        self.change_pause(slot, |logbook| logbook.resume(caller))
    }

    pub fn actions(&self, slot: &Slot) -> Vec<Action> {
        self.fleet.get().into_iter().for_each(|fleet| fleet.copy_logbook(slot));
        slot.logbook.get().actions
    }

    /// For what has happened already, so a failure is only logged.
    pub fn note(&self, slot: &Slot, caller: &Caller, what: &str) {
        let noted = match self.fleet.get() {
            Some(fleet) => {
                fleet.change_logbook(slot, |logbook| logbook.note(caller, what)).map(drop)
            }
            None => slot.logbook.change(&slot.handle, |logbook| logbook.note(caller, what)),
        };
        if let Err(Refusal { error, .. }) = noted {
            tracing::warn!(processor = slot.handle.name(), "the logbook lacks an action: {error}");
        }
    }

    fn change_pause(&self, slot: &Slot, change: impl Fn(&mut Logbook)) -> Result<Paused, Refusal> {
        let hosts = match self.fleet.get() {
            Some(fleet) => fleet.await_pause(&fleet.change_logbook(slot, change)?),
            None => slot.logbook.change(&slot.handle, change).map(|()| Vec::new())?,
        };
        let pause = slot.logbook.pause();
        Ok(Paused { paused: pause.is_some(), pause, hosts })
    }
}
