//! From a processor's configuration to the pool that runs its handler.

use std::path::PathBuf;
use std::sync::Arc;

use penstock_config::{Config, ConfigError, ProcessorConfig};
use penstock_sandbox::{Handler, HandlerFile, LoadError, Pool, Precompiled, Sandbox, Telemetry};

use crate::{DataDir, StartError};

#[derive(Clone)]
pub struct Loader {
    pub(crate) sandbox: Arc<Sandbox>,
    /// Told before a compile that takes seconds.
    on_slow_compile: fn(&ProcessorConfig),
    is_for_host: bool,
}

impl Loader {
    /// For `run`. It keeps compiled code in its data folder, and also reads the user's cache.
    pub fn for_host(
        config: &Config,
        data_dir: &DataDir,
        precompiled: Option<Precompiled>,
    ) -> Result<Self, StartError> {
        let loader =
            Self::new(config, [Some(data_dir.cache()), user_cache()], precompiled, |_| {})?;
        Ok(Self { is_for_host: true, ..loader })
    }

    /// For the other commands, which leave nothing in the data folder, but read what is there.
    pub fn for_command(
        config: &Config,
        on_slow_compile: fn(&ProcessorConfig),
    ) -> Result<Self, StartError> {
        let host_cache = DataDir::unopened(&config.data_dir).cache();
        Self::new(config, [user_cache(), Some(host_cache)], None, on_slow_compile)
    }

    fn new(
        config: &Config,
        caches: [Option<PathBuf>; 2],
        precompiled: Option<Precompiled>,
        on_slow_compile: fn(&ProcessorConfig),
    ) -> Result<Self, StartError> {
        let sandbox = Sandbox::new(
            caches.each_ref().map(Option::as_deref),
            precompiled,
            config.options.guest_memory.0 as usize,
            config.compile_limits(),
        );
        let sandbox = sandbox.map_err(|error| StartError::System(error.to_string()))?;
        Ok(Self { sandbox: Arc::new(sandbox), on_slow_compile, is_for_host: false })
    }

    /// The configured handler. This can take seconds.
    pub fn load(
        &self,
        processor: &ProcessorConfig,
        telemetry: Arc<Telemetry>,
    ) -> Result<Arc<Pool>, ConfigError> {
        self.pool(processor, self.compile(processor, &read(processor)?)?, telemetry)
    }

    pub(crate) fn compile(
        &self,
        processor: &ProcessorConfig,
        file: &HandlerFile,
    ) -> Result<Handler, ConfigError> {
        if self.sandbox.is_slow_to_load(file) {
            (self.on_slow_compile)(processor);
        }
        let handler = self.sandbox.load(file).map_err(|error| unusable(processor, &error))?;
        tracing::info!(processor = processor.name, handler = %handler.digest, cached = handler.cached, "loaded");
        Ok(handler)
    }

    pub(crate) fn pool(
        &self,
        processor: &ProcessorConfig,
        handler: Handler,
        telemetry: Arc<Telemetry>,
    ) -> Result<Arc<Pool>, ConfigError> {
        if self.is_for_host && handler.is_draft() {
            tracing::warn!(
                processor = processor.name,
                "the handler is a draft from `dev --watch`, whose instances start slowly; run `penstock build`"
            );
        }
        let pool = self.sandbox.pool(
            &processor.name,
            handler,
            processor.limits,
            processor.grants.clone(),
            telemetry,
        );
        pool.map(Arc::new).map_err(|error| {
            processor
                .handler_place
                .error(format!("cannot set up TLS: {error}"), "check `http.ca_file`")
        })
    }
}

fn user_cache() -> Option<PathBuf> {
    let base =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("penstock/cache"))
}

pub(crate) fn read(processor: &ProcessorConfig) -> Result<HandlerFile, ConfigError> {
    let file =
        HandlerFile::read(&processor.handler).map_err(|error| unusable(processor, &error))?;
    match processor.misfit(file.takes_batches, file.takes_turns) {
        Some((problem, fix)) => Err(processor.handler_place.error(problem, fix)),
        None => Ok(file),
    }
}

fn unusable(processor: &ProcessorConfig, error: &LoadError) -> ConfigError {
    let problem = format!("the handler {} {error}", processor.handler.display());
    processor.handler_place.error(problem, error.fix())
}
