//! From a configuration and a history to what a processor runs.

use std::sync::Arc;

use penstock_api::Refusal;
use penstock_config::{Config, ConfigError, ProcessorConfig};
use penstock_fleet::History;
use penstock_sandbox::{HandlerFile, Pool, Telemetry};

use super::Host;
use super::slot::Running;
use crate::processor::{Canary, Setup};
use crate::{Loader, StartError, loader};

/// What the configuration gives one processor.
#[derive(Clone)]
pub(super) struct Offer {
    pub config: ProcessorConfig,
    buffer_bytes: usize,
    allows_deploys: bool,
    pub file: Arc<HandlerFile>,
}

/// What an offer and a history ask a processor to run. Making one changes nothing that runs.
pub(super) struct Plan {
    offer: Offer,
    before: History,
    history: History,
    file: Arc<HandlerFile>,
    old: Option<Setup>,
}

/// A compiled [`Plan`].
pub(super) struct Ready {
    pub running: Box<Running>,
    /// The history that is stored.
    pub before: History,
}

impl Offer {
    pub fn read(config: &Config, processor: &ProcessorConfig) -> Result<Self, ConfigError> {
        Ok(Self {
            config: processor.clone(),
            buffer_bytes: config.buffer_share(),
            allows_deploys: config.api_deploys,
            file: Arc::new(loader::read(processor)?),
        })
    }
}

impl Plan {
    /// The fleet's history, if one is `wanted`, takes the place of this host's.
    pub fn new(
        host: &Host,
        offer: Offer,
        wanted: Option<History>,
        old: Option<Running>,
    ) -> Result<Self, StartError> {
        let store = host.store_of(&offer.config.name);
        let before = match &old {
            Some(old) => old.history.clone(),
            None if wanted.is_some() => store.history().unwrap_or_default(),
            None => store.history()?,
        };
        let mut history =
            wanted.map_or(before.clone(), |it| it.for_host(&before, offer.file.digest));
        let score = old.as_ref().map(Running::score);
        history.take_configured(offer.file.digest, offer.allows_deploys, score.unwrap_or_default());
        let file = match history.running() == history.configured {
            true => offer.file.clone(),
            false => Arc::new(host.file_of(&store, history.running())?),
        };
        require_fit(&offer.config, file.takes_batches, file.takes_turns)?;
        Ok(Self { offer, before, history, file, old: old.map(|old| old.setup) })
    }

    pub fn is_slow(&self, loader: &Loader) -> bool {
        loader.sandbox.is_slow_to_load(&self.file)
    }

    /// What has not changed is kept, with its instances and its connections.
    pub fn compile(self, host: &Host, telemetry: &Arc<Telemetry>) -> Result<Ready, StartError> {
        let Self { offer, before, history, file, old } = self;
        let Offer { config, buffer_bytes, file: configured, .. } = offer;
        let (loader, store) = (&host.loader, host.store_of(&config.name));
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
            (Some(entry), Some(old)) if *entry == old.entry && (same_terms || old.score().lost) => {
                Some(old.clone())
            }
            (Some(entry), old) => {
                let pool = pool(&host.file_of(&store, &entry.digest)?, old.map(|old| &old.pool))?;
                Some(Arc::new(Canary::new(pool, entry.clone())))
            }
        };
        let pool = pool(&file, old.as_ref().map(|old| &old.pool))?;
        // A host must be able to start on a full disk, so only a later rollback fails for this.
        if let Err(refusal) = store.keep(&configured) {
            tracing::warn!(processor = config.name, "{}", refusal.error);
        }
        let setup = Setup { config, buffer_bytes, pool, canary };
        Ok(Ready { running: Box::new(Running { setup, history }), before })
    }
}

pub(super) fn require_fit(
    config: &ProcessorConfig,
    takes_batches: bool,
    takes_turns: bool,
) -> Result<(), Refusal> {
    let misfit = config.misfit(takes_batches, takes_turns);
    misfit.map_or(Ok(()), |(problem, fix)| Err(Refusal::invalid(problem, fix)))
}
