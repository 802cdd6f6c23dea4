//! All of a configuration's processors, from loading their handlers to their last commits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use std::{io, thread};

use penstock_sandbox::{HandlerFile, Pool};

use crate::config::{Config, ConfigError};
use crate::processor::{self, Spec};
use crate::{DataDir, Ending, Loader, Observer, ProcessorHandle, loader};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("cannot use the data folder {}: {}\n  fix: point `host.data_dir` or --data-dir at a writable folder", .0.display(), .1)]
    DataDir(PathBuf, io::Error),
    #[error("cannot start: {0}")]
    System(String),
}

/// A configuration whose handlers all fit, as far as can be told quickly. No group has been joined.
pub struct Prepared {
    config: Config,
    loader: Loader,
    /// One for each processor, in the configuration's order.
    handlers: Vec<Loading>,
    data_dir: Option<DataDir>,
}

enum Loading {
    Done(Arc<Pool>),
    /// It compiles while the other processors run.
    Slow(HandlerFile),
}

pub struct Host {
    pub processors: Vec<ProcessorHandle>,
    pub loader: Loader,
    config: Config,
}

impl Prepared {
    /// Without a data folder nothing is cached, and no processor can broadcast.
    pub fn new(config: Config, data_dir: Option<DataDir>) -> Result<Self, StartError> {
        let loader = Loader::new(&config, data_dir.as_ref())?;
        let mut handlers = Vec::new();
        for processor in &config.processors {
            handlers.push(match loader::read(processor)? {
                file if loader.is_slow(&file) => Loading::Slow(file),
                file => Loading::Done(loader.compile(processor, &file)?),
            });
        }
        Ok(Self { config, loader, handlers, data_dir })
    }

    pub fn start(self, observer: Option<Arc<dyn Observer>>) -> Result<Host, StartError> {
        let Self { config, loader, handlers, data_dir } = self;
        // An even split, so that no processor's backlog can take another's room.
        let buffer_bytes = config.buffer_memory / handlers.len();
        let mut specs = Vec::new();
        for processor in &config.processors {
            let suffix = processor.broadcast.then(|| {
                let dir = data_dir.as_ref().ok_or_else(|| io::Error::other("it is not open"))?;
                dir.broadcast_suffix(&processor.name)
            });
            let suffix = suffix
                .transpose()
                .map_err(|error| StartError::DataDir(config.data_dir.clone(), error))?;
            specs.push(Spec::new(processor.clone(), buffer_bytes, suffix, observer.clone()));
        }
        let system = |error: io::Error| StartError::System(error.to_string());
        let processors: Vec<ProcessorHandle> =
            specs.into_iter().map(processor::spawn).collect::<io::Result<_>>().map_err(system)?;
        let mut slow = Vec::new();
        for ((handle, loading), processor) in
            processors.iter().zip(handlers).zip(&config.processors)
        {
            match loading {
                Loading::Done(pool) => handle.switch_to(pool),
                Loading::Slow(file) => slow.push((handle.clone(), processor.clone(), file)),
            }
        }
        let compiler = loader.clone();
        let compile = move || {
            for (handle, processor, file) in slow {
                tracing::info!(
                    processor = processor.name,
                    "compiling the handler; later starts find it cached"
                );
                match compiler.compile(&processor, &file) {
                    Ok(pool) => handle.switch_to(pool),
                    Err(error) => handle.fail(error.to_string()),
                }
            }
        };
        thread::Builder::new().name("compiler".into()).spawn(compile).map_err(system)?;
        Ok(Host { processors, loader, config })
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
