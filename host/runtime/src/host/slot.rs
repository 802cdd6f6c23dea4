//! One processor's place in the host: which handler it should run, and which it does.

use std::sync::Arc;

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_api::deploys::{CanaryStatus, Deployment};
use penstock_api::held::{HeldPartition, Selection};
use penstock_config::{Config, ProcessorConfig};
use penstock_core::Remedy;
use penstock_core::text::printable;
use penstock_kafka::Login;
use penstock_sandbox::{Handler, HandlerFile, Pool, Telemetry};

use super::Host;
use super::versions::{History, Store};
use crate::StartError;
use crate::processor::{Canary, Setup};
use crate::{Loader, ProcessorHandle, loader};

pub struct Slot {
    pub handle: ProcessorHandle,
    pub(super) telemetry: Arc<Telemetry>,
    /// What it was started with, for as long as nothing runs.
    first_config: ProcessorConfig,
    running: Mutex<Option<Running>>,
    /// Compiled, and waiting for its deploy.
    pub(super) staged: Mutex<Option<Handler>>,
    /// Kept until the next deploy, rollback or new configured handler.
    pub(super) last_canary: Mutex<Option<CanaryStatus>>,
}

#[derive(Clone)]
pub(super) struct Running {
    pub setup: Setup,
    pub history: History,
    pub store: Store,
}

/// What a configuration and the stored history ask a processor to run. Making one changes nothing.
pub(super) struct Plan {
    config: ProcessorConfig,
    buffer_bytes: usize,
    store: Store,
    before: History,
    history: History,
    file: HandlerFile,
    old: Option<Setup>,
}

/// A compiled [`Plan`].
pub(super) struct Ready {
    running: Box<Running>,
    before: History,
}

#[derive(Clone, Copy)]
pub enum Action {
    Retry,
    DeadLetter,
    Skip,
}

impl Plan {
    pub fn new(
        host: &Host,
        config: &Config,
        processor: &ProcessorConfig,
        old: Option<Running>,
    ) -> Result<Self, StartError> {
        let store = Store(host.data_dir.as_ref().map(|dir| dir.handlers(&processor.name)));
        let mut file = loader::read(processor)?;
        let before = old.as_ref().map_or_else(|| store.history(), |old| Ok(old.history.clone()))?;
        let (mut history, configured) = (before.clone(), file.digest.to_string());
        if history.configured != configured || history.versions.is_empty() || !config.api_deploys {
            history.push(file.digest, "config");
            history.configured = configured;
        } else if history.running() != configured {
            file = store.read(history.running())?;
        }
        Ok(Self {
            config: processor.clone(),
            buffer_bytes: config.buffer_share(),
            store,
            before,
            history,
            file,
            old: old.map(|old| old.setup),
        })
    }

    pub fn is_slow(&self, loader: &Loader) -> bool {
        loader.sandbox.is_slow_to_load(&self.file)
    }

    /// What has not changed is kept, with its instances and its connections.
    pub fn compile(self, loader: &Loader, telemetry: &Arc<Telemetry>) -> Result<Ready, StartError> {
        let Self { config, buffer_bytes, store, before, history, file, old } = self;
        let same_terms = old.as_ref().is_some_and(|old| {
            (old.config.limits, &old.config.grants) == (config.limits, &config.grants)
        });
        let pool = |file: &HandlerFile, old: Option<&Arc<Pool>>| match old
            .filter(|old| old.handler().digest == file.digest)
        {
            Some(old) if same_terms => Ok(old.clone()),
            Some(old) => loader.pool(&config, old.handler().clone(), telemetry.clone()),
            None => loader.pool(&config, loader.compile(&config, file)?, telemetry.clone()),
        };
        let canary = match (&history.canary, old.as_ref().and_then(|old| old.canary.as_ref())) {
            (None, _) => None,
            (Some(_), Some(old)) if same_terms || old.score().lost => Some(old.clone()),
            (Some(entry), old) => {
                let pool = pool(&store.read(&entry.digest)?, old.map(|old| &old.pool))?;
                Some(Arc::new(Canary::new(pool, entry.percent)))
            }
        };
        let pool = pool(&file, old.as_ref().map(|old| &old.pool))?;
        // A host must be able to start on a full disk, so only a later rollback fails for this.
        if let Err(refusal) = store.keep(&file) {
            tracing::warn!(processor = config.name, "{}", refusal.error);
        }
        let setup = Setup { config, buffer_bytes, pool, canary };
        Ok(Ready { running: Box::new(Running { setup, history, store }), before })
    }
}

impl Slot {
    pub(super) fn new(
        handle: ProcessorHandle,
        first_config: ProcessorConfig,
        telemetry: Arc<Telemetry>,
    ) -> Self {
        Self {
            handle,
            telemetry,
            first_config,
            running: Mutex::default(),
            staged: Mutex::default(),
            last_canary: Mutex::default(),
        }
    }

    pub fn config(&self) -> ProcessorConfig {
        self.running
            .lock()
            .as_ref()
            .map_or(&self.first_config, |running| &running.setup.config)
            .clone()
    }

    pub fn set_paused(&self, paused: bool) -> Result<(), Refusal> {
        self.handle.set_paused(paused)?;
        tracing::info!(
            processor = self.handle.name(),
            "{} by an operator",
            if paused { "paused" } else { "resumed" }
        );
        Ok(())
    }

    /// Typed records are shown as JSON, if their schemas are known.
    pub fn held(&self) -> Result<Vec<HeldPartition>, Refusal> {
        let (mut partitions, running) = (self.handle.held()?, self.running().ok());
        let Some(codec) = running.as_ref().and_then(|running| running.setup.pool.codec()) else {
            return Ok(partitions);
        };
        for HeldPartition { topic, records, .. } in &mut partitions {
            for held in records {
                let Some(record) = held.record.take() else { continue };
                let topic = record.origin.as_ref().map_or(&**topic, |origin| &origin.topic.name);
                if let Ok(Some(decoded)) = codec.decode(topic, &record) {
                    [held.key, held.value] =
                        [decoded.key(), decoded.value()].map(|json| Some(printable(json?, 200)));
                }
            }
        }
        Ok(partitions)
    }

    /// Returns how many records it applied to.
    pub fn unblock(&self, action: Action, selection: Selection) -> Result<usize, Refusal> {
        let located = selection.topic.is_some() && selection.partition.is_some();
        if selection.all != selection.offsets.is_empty() || !(selection.all || located) {
            return Err(Refusal::invalid(
                "the request does not say which records",
                "give a topic, a partition and offsets, or else ask for all",
            ));
        }
        let (remedy, action) = match (action, self.config().dead_letter_topic) {
            (Action::Retry, _) => (Remedy::Retry, "retry"),
            (Action::Skip, _) => (Remedy::Skip, "skip"),
            (Action::DeadLetter, Some(topic)) => (Remedy::DeadLetter { topic }, "dead-letter"),
            (Action::DeadLetter, None) => {
                return Err(Refusal::conflict(
                    "this processor has no dead-letter topic",
                    "add `dead_letter_topic`, with `on_failure = \"block\"` to go on blocking",
                ));
            }
        };
        let chosen = serde_json::to_string(&selection).expect("plain data");
        let records = self.handle.remedy(remedy, selection)?;
        tracing::info!(
            processor = self.handle.name(),
            action,
            records,
            chosen,
            "an operator acted on held records"
        );
        Ok(records)
    }

    pub fn deployment(&self) -> Deployment {
        let Ok(Running { setup, history, .. }) = self.running() else {
            return Deployment { handler_source: "config".to_owned(), ..Deployment::default() };
        };
        Deployment {
            handler_source: if history.running() == history.configured { "config" } else { "api" }
                .to_owned(),
            versions: history.versions,
            canary: setup.canary.map(|canary| canary_status(&canary, "running")),
            last_canary: self.last_canary.lock().clone(),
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

    /// The configuration is the record of this change, so it does not need the history written.
    pub(super) fn adopt(&self, Ready { running, before }: Ready) {
        if let Err(refusal) = running.store.save(&before, &running.history) {
            tracing::warn!(processor = self.handle.name(), "{}", refusal.error);
        }
        running.setup.config.connection.login.iter().for_each(Login::apply);
        self.switch(*running, "replaced");
    }

    /// `canary_end` says what became of a canary that this ends.
    pub(super) fn switch(&self, new: Running, canary_end: &'static str) {
        let digest = |canary: &Arc<Canary>| canary.pool.handler().digest;
        let (handler, canary) =
            (new.setup.pool.handler().digest, new.setup.canary.as_ref().map(digest));
        self.handle.switch_to(new.setup.clone());
        let Some(Running { setup: old, .. }) = self.running.lock().replace(new) else {
            return;
        };
        let processor = self.handle.name();
        if old.pool.handler().digest != handler {
            tracing::info!(processor, from = %old.pool.handler().digest, to = %handler, "switched the handler");
            self.last_canary.lock().take();
        }
        if let Some(ended) = old.canary.filter(|old| Some(digest(old)) != canary) {
            tracing::info!(processor, canary = %digest(&ended), state = canary_end, "the canary ended");
            *self.last_canary.lock() = Some(canary_status(&ended, canary_end));
        }
    }
}

fn canary_status(canary: &Canary, state: &'static str) -> CanaryStatus {
    let score = canary.score();
    CanaryStatus {
        digest: canary.pool.handler().digest.to_string(),
        percent: canary.percent,
        state: state.to_owned(),
        calls: score.calls,
        failures: score.failures,
        current_calls: score.current_calls,
        current_failures: score.current_failures,
    }
}
