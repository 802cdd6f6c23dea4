//! This host as one of a fleet. Each job has a thread, so that none waits for another: a pause must not
//! wait for a compile, nor a beat for an upload.

mod calls;
mod changes;
mod follow;
mod overview;
mod upkeep;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_fleet::{Entry, Link, Logbook};
use serde::{Deserialize, Serialize};

pub(super) use self::follow::Following;
use super::{Host, Slot, system};
use crate::{StartError, processor, stored};

const BEAT_INTERVAL: Duration = Duration::from_secs(2);
/// However much news there is, a job rests this long between two rounds.
const REST: Duration = Duration::from_millis(20);
const ROUND: Duration = Duration::from_secs(1);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Fleet {
    pub link: Arc<Link>,
    /// Held through each beat, so that none follows the last.
    has_left: Mutex<bool>,
}

/// What the data folder keeps of the control topic. This is a stored format, laid out in `docs/formats.md`.
#[derive(Default, Deserialize, PartialEq, Serialize)]
struct Remembered {
    entries: Vec<Entry>,
}

impl Host {
    /// Does nothing if there is no fleet to join, or it has been joined.
    pub(super) fn join_fleet(self: &Arc<Self>) -> Result<(), StartError> {
        let config = self.state.lock().config.fleet.clone();
        let Some(config) = config.filter(|_| self.fleet.get().is_none()) else { return Ok(()) };
        let file = self.data_dir.as_ref().map(|dir| dir.fleet(&config.name));
        let mut remembered = file.as_deref().map(recall).transpose()?.unwrap_or_default();
        let host = self.clone();
        let access = Box::new(move || host.state.lock().config.fleet_access());
        let (link, calls) = Link::start(
            (&config.name, &config.tokens),
            &self.run,
            remembered.entries.clone(),
            access,
        )
        .map_err(system)?;
        self.fleet.get_or_init(|| Fleet { link, has_left: Mutex::new(false) });
        tracing::info!(fleet = config.name, "joining the fleet");

        let mut upkeep = upkeep::Upkeep::default();
        let started = [
            self.repeat("fleet-beats", BEAT_INTERVAL, |host, fleet| host.beat(fleet, false)),
            self.repeat("fleet-pauses", ROUND, move |host, fleet| {
                host.slots().iter().for_each(|slot| fleet.copy_logbook(slot));
                file.iter().for_each(|file| fleet.remember(file, &mut remembered));
            }),
            self.repeat("fleet-versions", ROUND, Host::follow),
            self.repeat("fleet-upkeep", ROUND / 2, move |host, fleet| upkeep.round(host, fleet)),
            self.answer_calls(calls),
        ];
        started.into_iter().collect::<io::Result<()>>().map_err(system)
    }

    /// Tells the others, so that they do not take this host for a silent one.
    pub(super) async fn leave_fleet(self: &Arc<Self>, deadline: Instant) {
        let host = self.clone();
        let leave = move || host.fleet.get().into_iter().for_each(|fleet| host.beat(fleet, true));
        let deadline = deadline.min(Instant::now() + GOODBYE_PATIENCE);
        let _ = tokio::time::timeout_at(deadline.into(), tokio::task::spawn_blocking(leave)).await;
    }

    /// Runs the job whenever there is news, and at least this often.
    fn repeat(
        self: &Arc<Self>,
        name: &str,
        interval: Duration,
        mut job: impl FnMut(&Host, &Fleet) + Send + 'static,
    ) -> io::Result<()> {
        let host = self.clone();
        let run = move || {
            let (fleet, mut seen) = (host.fleet.get().expect("it has been joined"), 0);
            loop {
                fleet.link.await_news(&mut seen, interval);
                job(&host, fleet);
                thread::sleep(REST);
            }
        };
        thread::Builder::new().name(name.to_owned()).spawn(run).map(drop)
    }

    /// A host whose event loop is wedged has no status, and so falls silent.
    fn beat(&self, fleet: &Fleet, is_last: bool) {
        let mut has_left = fleet.has_left.lock();
        if !*has_left {
            *has_left = is_last;
            fleet.link.beat(is_last, || processor::threads().ok()?.block_on(self.status()).ok());
        }
    }
}

impl Fleet {
    /// Has the processor pause or resume as the fleet wants.
    pub fn copy_logbook(&self, slot: &Slot) {
        let (name, before) = (slot.handle.name(), slot.logbook.pause());
        let copied = slot.logbook.copy(&slot.handle, || {
            let view = self.link.view();
            Some(view.control.confirmed(name).filter(|_| view.is_read())?.wanted.logbook.clone())
        });
        if let Err(Refusal { error, .. }) = copied {
            tracing::warn!(processor = name, "{error}");
        }
        if slot.logbook.pause() != before {
            self.link.announce();
        }
    }

    /// A pause from before this host joined, or from while it was out of touch, holds for all.
    pub fn publish_own_pause(&self, slot: &Slot) -> Result<(), Refusal> {
        let is_known = self.link.view().control.confirmed(slot.handle.name()).is_some();
        let own = slot.logbook.unpublished().filter(|_| is_known);
        own.map_or(Ok(()), |own| self.publish_pause(slot, &own, true).map(drop))
    }

    /// One that `is_late` yields to a resume that has come since.
    pub fn publish_pause(
        &self,
        slot: &Slot,
        own: &Logbook,
        is_late: bool,
    ) -> Result<Entry, Refusal> {
        let mut is_over = false;
        let entry = self.link.change(slot.handle.name(), |wanted| {
            is_over = is_late && wanted.logbook.has_ended_pause_of(own);
            if !is_over {
                wanted.logbook.take_pause_of(own);
            }
            Ok(())
        })?;
        if is_over {
            tracing::info!(
                processor = slot.handle.name(),
                "the fleet was resumed after this host's pause"
            );
        }
        if let Err(Refusal { error, .. }) = slot.logbook.mark_published(&slot.handle, own) {
            tracing::warn!(processor = slot.handle.name(), "{error}");
        }
        self.copy_logbook(slot);
        Ok(entry)
    }

    pub fn has_silent_host(&self) -> bool {
        self.link.view().peers.silent(Instant::now()).next().is_some()
    }

    pub fn change_logbook(
        &self,
        slot: &Slot,
        change: impl Fn(&mut Logbook),
    ) -> Result<Entry, Refusal> {
        let entry = self.link.change(slot.handle.name(), |wanted| {
            change(&mut wanted.logbook);
            Ok(())
        })?;
        self.copy_logbook(slot);
        Ok(entry)
    }

    /// With this, a restarted host refuses replays, and can make up for a lost topic.
    fn remember(&self, file: &Path, remembered: &mut Remembered) {
        let entries = Vec::from_iter(self.link.view().control.entries().cloned());
        if entries != remembered.entries {
            remembered.entries = entries;
            if let Err(Refusal { error, .. }) = stored::write(file, 1, &stored::encode(remembered))
            {
                tracing::warn!("{error}");
            }
        }
    }
}

fn recall(file: &Path) -> Result<Remembered, Refusal> {
    stored::read(file).map_err(|why| {
        let fix = "delete it and restart; the fleet's topic has the same";
        Refusal::conflict(format!("cannot use {}: {why}", file.display()), fix)
    })
}
