//! From a processor's configuration to the pool that runs its handler.

use std::sync::Arc;

use penstock_config::{Config, ConfigError, ProcessorConfig};
use penstock_sandbox::{Handler, HandlerFile, LoadError, Pool, Sandbox, Telemetry};

use crate::{DataDir, StartError};

#[derive(Clone)]
pub struct Loader(pub(crate) Arc<Sandbox>);

impl Loader {
    /// Without a data folder nothing is cached.
    pub fn new(config: &Config, data_dir: Option<&DataDir>) -> Result<Self, StartError> {
        let sandbox = Sandbox::new(
            data_dir.map(DataDir::cache).as_deref(),
            config.options.guest_memory.0 as usize,
            config.compile_limits(),
        );
        sandbox.map(Arc::new).map(Self).map_err(|error| StartError::System(error.to_string()))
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
        let handler = self.0.load(file).map_err(|error| unusable(processor, &error))?;
        tracing::info!(processor = processor.name, handler = %handler.digest, cached = handler.cached, "loaded");
        Ok(handler)
    }

    pub(crate) fn pool(
        &self,
        processor: &ProcessorConfig,
        handler: Handler,
        telemetry: Arc<Telemetry>,
    ) -> Result<Arc<Pool>, ConfigError> {
        let pool = self.0.pool(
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

pub(crate) fn read(processor: &ProcessorConfig) -> Result<HandlerFile, ConfigError> {
    let file =
        HandlerFile::read(&processor.handler).map_err(|error| unusable(processor, &error))?;
    if processor.batch.is_some() && !file.takes_batches {
        let problem = format!(
            "there is a `batch` table, but {} takes one record at a time",
            processor.handler.display()
        );
        return Err(processor
            .handler_place
            .error(problem, "remove the table, or write a batch handler"));
    }
    Ok(file)
}

fn unusable(processor: &ProcessorConfig, error: &LoadError) -> ConfigError {
    let problem = format!("the handler {} {error}", processor.handler.display());
    processor.handler_place.error(problem, error.fix())
}
