use std::io;
use std::path::PathBuf;

use penstock_api::Refusal;
use penstock_config::ConfigError;

/// Why a host does not start, or does not take up a changed configuration.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot use the data folder {}: {}\n  fix: point `host.data_dir` or --data-dir at a writable folder", .0.display(), .1)]
    DataDir(PathBuf, io::Error),
    #[error("cannot start: {0}")]
    System(String),
}

/// For a fault in the configuration that shows only when an operator asks for something.
pub(crate) fn refusal(error: ConfigError) -> Refusal {
    Refusal::invalid(format!("{}: {}", error.place, error.problem), error.fix)
}
