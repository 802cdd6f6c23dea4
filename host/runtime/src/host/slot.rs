//! One processor's place in the host: which handler it should run, and which it does.

use std::sync::Arc;

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_api::deploys::Deployment;
use penstock_api::status::ProcessorStatus;
use penstock_config::ProcessorConfig;
use penstock_core::Score;
use penstock_fleet::History;
use penstock_kafka::Login;
use penstock_sandbox::{Handler, Telemetry};

use super::fleet::Following;
use super::logbook::KeptLogbook;
use super::plan::{Offer, Ready};
use super::versions::Store;
use crate::ProcessorHandle;
use crate::processor::Setup;

pub struct Slot {
    pub handle: ProcessorHandle,
    pub(super) telemetry: Arc<Telemetry>,
    pub(super) store: Store,
    pub(super) logbook: KeptLogbook,
    /// What it is to start with, for as long as nothing runs.
    first_config: Mutex<ProcessorConfig>,
    running: Mutex<Option<Running>>,
    /// Compiled, and waiting for its deploy.
    pub(super) staged: Mutex<Option<Handler>>,
    pub(super) following: Mutex<Following>,
}

#[derive(Clone)]
pub(super) struct Running {
    pub setup: Setup,
    pub history: History,
}

impl Running {
    /// The canary's, on this host.
    pub fn score(&self) -> Score {
        self.setup.canary.as_ref().map(|canary| canary.score()).unwrap_or_default()
    }
}

impl Slot {
    pub(super) fn new(
        handle: ProcessorHandle,
        first_config: ProcessorConfig,
        telemetry: Arc<Telemetry>,
        store: Store,
        logbook: KeptLogbook,
    ) -> Self {
        Self {
            handle,
            telemetry,
            store,
            logbook,
            first_config: Mutex::new(first_config),
            running: Mutex::default(),
            staged: Mutex::default(),
            following: Mutex::default(),
        }
    }

    pub fn config(&self) -> ProcessorConfig {
        let running = self.running.lock().as_ref().map(|running| running.setup.config.clone());
        running.unwrap_or_else(|| self.first_config.lock().clone())
    }

    pub fn deployment(&self) -> Deployment {
        let Ok(running) = self.running() else {
            let offered = self.following.lock().offer.as_ref().map(|it| it.file.digest.to_string());
            let (handler_source, configured) = ("config".to_owned(), offered.unwrap_or_default());
            return Deployment { handler_source, configured, ..Deployment::default() };
        };
        let (score, history) = (running.score(), running.history);
        Deployment {
            handler_source: if history.running() == history.configured { "config" } else { "api" }
                .to_owned(),
            configured: history.configured,
            versions: history.versions,
            canary: history
                .canary
                .map(|it| it.status(if score.lost { "failed" } else { "running" }, score)),
            last_canary: history.last_canary,
        }
    }

    /// Adds what its event loop does not know.
    pub(super) fn describe(&self, status: &mut ProcessorStatus) {
        status.deployment = self.deployment();
        status.fleet_error.clone_from(&self.following.lock().error);
        status.pause = self.logbook.pause();
        if status.handler.is_empty() {
            status.paused = status.pause.is_some();
            status.error = status.error.take().or(status.fleet_error.clone());
        }
    }

    pub(super) fn running(&self) -> Result<Running, Refusal> {
        self.running.lock().clone().ok_or_else(|| {
            Refusal::unavailable(
                format!("the processor {} has no handler yet", self.handle.name()),
                "see `penstock status`, and try again",
            )
        })
    }

    /// It starts once the fleet has said what it is to run.
    pub(super) fn offer(&self, offer: Offer) {
        offer.config.connection.login.iter().for_each(Login::apply);
        self.first_config.lock().clone_from(&offer.config);
        *self.following.lock() = Following::offered(offer);
    }

    /// The configuration or the fleet is the record of this change, so it does not need the history written.
    pub(super) fn adopt(&self, Ready { running, before }: Ready) {
        if let Err(refusal) = self.store.save(&before, &running.history) {
            tracing::warn!(processor = self.handle.name(), "{}", refusal.error);
        }
        running.setup.config.connection.login.iter().for_each(Login::apply);
        self.following.lock().try_again();
        self.switch(*running);
    }

    pub(super) fn switch(&self, Running { setup, history }: Running) {
        self.handle.switch_to(setup.clone());
        self.staged
            .lock()
            .take_if(|it| history.digests().next_back() == Some(&it.digest.to_string()));
        let old = self.running.lock().replace(Running { setup, history: history.clone() });
        let (Some(Running { history: old, .. }), processor) = (old, self.handle.name()) else {
            return;
        };
        if old.running() != history.running() {
            tracing::info!(
                processor,
                from = old.running(),
                to = history.running(),
                "switched the handler"
            );
        }
        let stays =
            |digest: &String| history.canary.as_ref().is_some_and(|new| new.digest == *digest);
        if let Some(canary) = old.canary.map(|old| old.digest).filter(|digest| !stays(digest)) {
            let state = history.last_canary.as_ref().map_or("replaced", |last| &last.state);
            tracing::info!(processor, canary, state, "the canary ended");
        }
    }
}
