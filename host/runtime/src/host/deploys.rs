//! Deploys, canaries and rollbacks. Each is stored before it takes effect. All of it blocks.

use std::sync::Arc;

use penstock_api::deploys::Switched;
use penstock_api::{Refusal, RefusalKind};
use penstock_core::HandlerDigest;
use penstock_fleet::{Caller, Change, History};
use penstock_sandbox::{Handler, HandlerFile, LoadError, Pool};

use super::plan::require_fit;
use super::slot::Running;
use super::versions::Store;
use super::{Host, Slot};
use crate::error::refusal;
use crate::processor::{Canary, Setup};

impl Host {
    pub fn allow_deploys(&self) -> Result<(), Refusal> {
        match self.state.lock().config.api_deploys {
            true => Ok(()),
            false => Err(Refusal::new(
                RefusalKind::Forbidden,
                "this host takes no deploys through the API",
                "change the configured handler file, or set `admin.api_deploys = true`",
            )),
        }
    }

    /// Checks, compiles and stores a handler, and changes nothing that runs. In a fleet, any host can
    /// then be asked to deploy it.
    pub fn upload(&self, slot: &Slot, bytes: Vec<u8>) -> Result<HandlerDigest, Refusal> {
        let file = HandlerFile::new(bytes).map_err(unusable)?;
        self.stage(slot, &file, false)?;
        if let Some(fleet) = self.fleet.get() {
            fleet.link.upload(&file.digest.to_string(), &file.bytes)?;
        }
        Ok(file.digest)
    }

    pub fn change(
        &self,
        slot: &Slot,
        change: Change,
        caller: &Caller,
    ) -> Result<Switched, Refusal> {
        self.allow_deploys()?;
        let hosts = match self.fleet.get() {
            Some(fleet) => self.change_fleet(&fleet.link, slot, change, caller)?,
            None => self.change_alone(slot, change, caller).map(|()| Vec::new())?,
        };
        Ok(Switched { deployment: slot.deployment(), hosts })
    }

    /// A handler that is staged or stored, apart from the running processor.
    pub fn handler_of(
        &self,
        slot: &Slot,
        digest: Option<HandlerDigest>,
    ) -> Result<Handler, Refusal> {
        let running = slot.running()?;
        let digest = digest.map_or(running.history.running().to_owned(), |it| it.to_string());
        Ok(self.pool_of(slot, &running.setup, &digest)?.handler().clone())
    }

    /// A canary that has lost gets no records already. This puts that on record.
    pub(super) fn retire_failed_canaries_alone(&self) {
        let losing = |slot: &Slot| slot.running().ok().filter(|running| running.score().lost);
        let slots = if self.fleet.get().is_none() { self.slots() } else { Vec::new() };
        for slot in slots.iter().filter(|slot| losing(slot).is_some()) {
            let _changing = self.changing.lock();
            let Some(mut running) = losing(slot) else { continue };
            let (before, score) = (running.history.clone(), running.score());
            let canary = running.setup.canary.take().expect("it has lost");
            let done = running.history.fail_canary(&canary.entry, score).unwrap_or_default();
            tracing::warn!(processor = slot.handle.name(), "{CANARY_FAILED}");
            if let Err(refusal) = slot.store.save(&before, &running.history) {
                tracing::warn!(processor = slot.handle.name(), "{}", refusal.error);
            }
            slot.switch(running);
            self.note(slot, &Caller::host(&self.id()), &done);
        }
    }

    pub(super) fn stage(
        &self,
        slot: &Slot,
        file: &HandlerFile,
        is_canary: bool,
    ) -> Result<(), Refusal> {
        self.allow_deploys()?;
        require_fit(&slot.config(), file.takes_batches, file.takes_turns)?;
        let handler = self.loader.sandbox.load(file).map_err(unusable)?;
        let _changing = self.changing.lock();
        let running = slot.running().ok();
        if let Some(running) = running.as_ref().filter(|_| is_canary) {
            require_alike(running.setup.pool.handler(), &handler)?;
        }
        slot.store.keep(file)?;
        let replaced = slot.staged.lock().replace(handler).filter(|old| old.digest != file.digest);
        if let Some((replaced, running)) = replaced.zip(running) {
            slot.store.discard(replaced.digest, &running.history);
        }
        tracing::info!(processor = slot.handle.name(), handler = %file.digest, "staged");
        Ok(())
    }

    /// From the data folder, or else from the fleet.
    pub(super) fn file_of(&self, store: &Store, digest: &str) -> Result<HandlerFile, Refusal> {
        store.read(digest).or_else(|damaged| {
            let fleet = self.fleet.get().ok_or(damaged)?;
            let file = HandlerFile::new(fleet.link.download(digest)?).map_err(unusable)?;
            if file.digest.to_string() != digest {
                let problem = format!("what the fleet holds as {digest} has another digest");
                return Err(Refusal::conflict(problem, "deploy that handler's file again"));
            } else if let Err(refusal) = store.keep(&file) {
                tracing::warn!("{}", refusal.error);
            }
            Ok(file)
        })
    }

    /// What runs now, with the versions of another history. A pool that stays keeps its instances.
    pub(super) fn running_with(
        &self,
        slot: &Slot,
        old: &Setup,
        history: History,
    ) -> Result<Running, Refusal> {
        let pool = self.pool_of(slot, old, history.running())?;
        let canary = match (&history.canary, &old.canary) {
            (None, _) => None,
            (Some(entry), Some(old)) if *entry == old.entry => Some(old.clone()),
            (Some(entry), _) => {
                let canary = self.pool_of(slot, old, &entry.digest)?;
                require_alike(pool.handler(), canary.handler())?;
                Some(Arc::new(Canary::new(canary, entry.clone())))
            }
        };
        Ok(Running { setup: Setup { pool, canary, ..old.clone() }, history })
    }

    fn change_alone(&self, slot: &Slot, change: Change, caller: &Caller) -> Result<(), Refusal> {
        let _changing = self.changing.lock();
        let old = slot.running()?;
        if slot.handle.has_ended() {
            return Err(Refusal::conflict(
                "the processor has failed or stopped",
                "see `penstock status` for the cause, and reload once it is mended",
            ));
        }
        let mut history = old.history.clone();
        let done = history.apply(change, old.score())?;
        let new = self.running_with(slot, &old.setup, history)?;
        slot.store.save(&old.history, &new.history)?;
        let is_news = !new.history.runs_like(&old.history);
        slot.switch(new);
        if is_news {
            tracing::info!(processor = slot.handle.name(), by = caller.name, "{done}");
            self.note(slot, caller, &done);
        }
        Ok(())
    }

    fn pool_of(&self, slot: &Slot, setup: &Setup, digest: &str) -> Result<Arc<Pool>, Refusal> {
        let is_it = |handler: &Handler| handler.digest.to_string() == digest;
        let mut pools = setup.canary.iter().map(|canary| &canary.pool).chain([&setup.pool]);
        if let Some(pool) = pools.find(|pool| is_it(pool.handler())) {
            return Ok(pool.clone());
        } else if self.fleet.get().is_none() && !slot.store.has(digest) {
            let problem = format!("{digest} is neither staged nor in the history");
            return Err(Refusal::not_found(problem, "upload it again"));
        }
        let staged = slot.staged.lock().clone().filter(is_it);
        let stored =
            || self.loader.sandbox.load(&self.file_of(&slot.store, digest)?).map_err(unusable);
        let handler = staged.map_or_else(stored, Ok)?;
        require_fit(&setup.config, handler.takes_batches, handler.takes_turns)?;
        self.loader.pool(&setup.config, handler, slot.telemetry.clone()).map_err(refusal)
    }
}

pub(super) const CANARY_FAILED: &str =
    "the canary failed more than the current handler, and is rolled back";

fn require_alike(current: &Handler, canary: &Handler) -> Result<(), Refusal> {
    match current.takes_batches == canary.takes_batches {
        true => Ok(()),
        false => Err(Refusal::conflict(
            "only one of the two handlers takes batches",
            "deploy it with no canary",
        )),
    }
}

fn unusable(error: LoadError) -> Refusal {
    Refusal::invalid(format!("the handler {error}"), error.fix())
}
