//! All of a configuration's processors, from loading their handlers to their last commits.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use penstock_sandbox::{Pool, Sandbox};

use crate::config::{Config, ConfigError};
use crate::processor::{self, Spec};
use crate::{DataDir, Ending, Observer, ProcessorHandle};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot use the data folder {}: {}\n  fix: point `host.data_dir` or --data-dir at a writable folder", .0.display(), .1)]
    DataDir(PathBuf, io::Error),
    #[error("cannot start: {0}")]
    System(String),
}

/// A configuration whose handlers are all compiled. No group has been joined.
pub struct Prepared {
    pub config: Config,
    /// One for each processor, in the configuration's order.
    pub pools: Vec<Arc<Pool>>,
    data_dir: Option<DataDir>,
}

pub struct Host {
    pub processors: Vec<ProcessorHandle>,
    config: Config,
}

impl Prepared {
    /// Without a data folder nothing is cached, and no processor can broadcast.
    pub fn new(config: Config, data_dir: Option<DataDir>) -> Result<Self, StartError> {
        let cache = data_dir.as_ref().map(DataDir::cache);
        let sandbox = Sandbox::new(cache.as_deref(), config.guest_memory)
            .map_err(|error| StartError::System(error.to_string()))?;
        let mut pools = Vec::new();
        for processor in &config.processors {
            let handler = sandbox.load(&processor.handler).map_err(|error| {
                let problem = format!("the handler {} {error}", processor.handler.display());
                processor.handler_place.error(problem, error.fix())
            })?;
            let grants = processor.grants.clone();
            pools.push(Arc::new(sandbox.pool(&processor.name, handler, processor.limits, grants)));
        }
        Ok(Self { config, pools, data_dir })
    }

    pub fn start(self, observer: Option<Arc<dyn Observer>>) -> Result<Host, StartError> {
        let Self { config, pools, data_dir } = self;
        // An even split, so that no processor's backlog can take another's room.
        let buffer_bytes = config.buffer_memory / pools.len();
        let mut specs = Vec::new();
        for (processor, pool) in config.processors.iter().zip(pools) {
            let suffix = processor.broadcast.then(|| {
                let dir = data_dir.as_ref().ok_or_else(|| io::Error::other("it is not open"))?;
                dir.broadcast_suffix(&processor.name)
            });
            let suffix = suffix
                .transpose()
                .map_err(|error| StartError::DataDir(config.data_dir.clone(), error))?;
            specs.push(Spec::new(processor.clone(), pool, buffer_bytes, suffix, observer.clone()));
        }
        let processors = specs.into_iter().map(processor::spawn).collect::<io::Result<_>>();
        Ok(Host {
            processors: processors.map_err(|error| StartError::System(error.to_string()))?,
            config,
        })
    }
}

impl Host {
    pub fn id(&self) -> &str {
        &self.config.host_id
    }

    /// Resolves once no processor is left running.
    pub async fn ended(&self) {
        for processor in &self.processors {
            processor.ended().await;
        }
    }

    /// Drains, commits and leaves, within `shutdown_timeout` whatever the clients do.
    pub async fn shut_down(&self) -> Vec<(&str, Ending)> {
        let deadline = Instant::now() + self.config.shutdown_timeout.mul_f32(0.97);
        for processor in &self.processors {
            processor.stop(deadline);
        }
        let _ = tokio::time::timeout_at(deadline.into(), self.ended()).await;
        self.processors.iter().map(|processor| (processor.name(), processor.ending())).collect()
    }
}
