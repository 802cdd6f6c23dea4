//! Pauses, and the record of who did what. In a fleet, the data folder has a copy of the fleet's.

use std::path::PathBuf;

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_api::fleet::Reached;
use penstock_api::logbook::{Action, Pause, Paused};
use penstock_fleet::{Caller, Logbook};
use serde::{Deserialize, Serialize};

use super::{Host, Slot};
use crate::{ProcessorHandle, stored};

const MAX_REASON_BYTES: usize = 500;

/// One processor's logbook, with its file.
pub(super) struct KeptLogbook {
    file: Option<PathBuf>,
    /// Held through each change, which waits for the event loop and for the disk.
    changing: Mutex<()>,
    kept: Mutex<Kept>,
}

/// This is a stored format, laid out in `docs/formats.md`.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct Kept {
    #[serde(flatten)]
    logbook: Logbook,
    /// Whether it is a copy of the fleet's, with no change of this host's own.
    #[serde(default)]
    is_copy: bool,
}

impl Kept {
    fn has_own_pause(&self) -> bool {
        self.logbook.pause.is_some() && !self.is_copy
    }
}

impl KeptLogbook {
    pub fn open(file: Option<PathBuf>) -> Result<Self, Refusal> {
        let read = |file: &PathBuf| {
            stored::read(file).map_err(|why| {
                let fix = "restore it, or delete it and restart, which ends any pause";
                Refusal::conflict(format!("cannot use {}: {why}", file.display()), fix)
            })
        };
        let kept = file.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok(Self { file, changing: Mutex::default(), kept: Mutex::new(kept) })
    }

    pub fn get(&self) -> Logbook {
        self.kept.lock().logbook.clone()
    }

    pub fn pause(&self) -> Option<Pause> {
        self.kept.lock().logbook.pause.clone()
    }

    /// The logbook, if it has a pause that no fleet knows of.
    pub fn unpublished(&self) -> Option<Logbook> {
        let kept = self.kept.lock();
        kept.has_own_pause().then(|| kept.logbook.clone())
    }

    /// For a processor that has yet to start.
    pub fn enforce(&self, processor: &ProcessorHandle) -> Result<(), Refusal> {
        let Some(Pause { by, at, reason }) = self.pause() else { return Ok(()) };
        tracing::warn!(processor = processor.name(), by, at, reason, "starting paused");
        processor.set_paused(true)
    }

    pub fn change(
        &self,
        processor: &ProcessorHandle,
        change: impl FnOnce(&mut Logbook),
    ) -> Result<(), Refusal> {
        self.update(processor, |kept| {
            change(&mut kept.logbook);
            kept.is_copy = false;
        })
    }

    /// Takes the fleet's, unless this one has a pause of which the fleet has yet to hear.
    pub fn copy(
        &self,
        processor: &ProcessorHandle,
        fleets: impl FnOnce() -> Option<Logbook>,
    ) -> Result<(), Refusal> {
        self.update(processor, |kept| {
            if let Some(logbook) = fleets().filter(|_| !kept.has_own_pause()) {
                *kept = Kept { logbook, is_copy: true };
            }
        })
    }

    /// The fleet has dealt with this logbook's pause, so the next copy may replace it.
    pub fn mark_published(
        &self,
        processor: &ProcessorHandle,
        published: &Logbook,
    ) -> Result<(), Refusal> {
        self.update(processor, |kept| kept.is_copy |= kept.logbook == *published)
    }

    /// The change takes effect even if it cannot be stored, since a pause may be urgent.
    fn update(
        &self,
        processor: &ProcessorHandle,
        change: impl FnOnce(&mut Kept),
    ) -> Result<(), Refusal> {
        let _changing = self.changing.lock();
        let old = self.kept.lock().clone();
        let mut new = old.clone();
        change(&mut new);
        self.kept.lock().clone_from(&new);
        let mut enforced = Ok(());
        if new.logbook.pause != old.logbook.pause {
            enforced = processor.set_paused(new.logbook.pause.is_some());
            let processor = processor.name();
            match &new.logbook.pause {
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
        let pause = |logbook: &mut Logbook| logbook.pause(caller, reason);
        let Some(fleet) = self.fleet.get() else { return alone(slot, pause) };
        // This host stops at once, whether or not Kafka answers. The fleet's topic is the record.
        let _ = slot.logbook.change(&slot.handle, pause);
        let entry = fleet.publish_pause(slot, &slot.logbook.get(), false).map_err(
            |Refusal { kind, error, fix }| {
                let problem =
                    format!("only this host is paused, and tells the others once it can: {error}");
                Refusal::new(kind, problem, fix)
            },
        )?;
        Ok(outcome(slot, fleet.await_pause(&entry)))
    }

    pub fn resume(&self, slot: &Slot, caller: &Caller) -> Result<Paused, Refusal> {
        let Some(fleet) = self.fleet.get() else { return alone(slot, |it| it.resume(caller)) };
        // So that the fleet's resume ends a pause of this host's own too.
        fleet.publish_own_pause(slot)?;
        let resume = if fleet.has_silent_host() { Logbook::resume_anyway } else { Logbook::resume };
        let entry = fleet.change_logbook(slot, |logbook| resume(logbook, caller))?;
        Ok(outcome(slot, fleet.await_pause(&entry)))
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
}

fn alone(slot: &Slot, change: impl FnOnce(&mut Logbook)) -> Result<Paused, Refusal> {
    slot.logbook.change(&slot.handle, change).map(|()| outcome(slot, Vec::new()))
}

fn outcome(slot: &Slot, hosts: Vec<Reached>) -> Paused {
    let pause = slot.logbook.pause();
    Paused { paused: pause.is_some(), pause, hosts }
}
