//! Options that several commands take.

use std::path::PathBuf;

use clap::Args;
use penstock_config::{Config, ConfigError};

#[derive(Args)]
pub struct HostFiles {
    /// The configuration file
    #[arg(
        short,
        long,
        value_name = "FILE",
        env = "PENSTOCK_CONFIG",
        default_value = "penstock.toml",
        global = true
    )]
    pub config: PathBuf,
    /// The data folder, in place of `host.data_dir`
    #[arg(long, value_name = "DIR", global = true)]
    pub data_dir: Option<PathBuf>,
}

impl HostFiles {
    pub fn load(&self) -> Result<Config, ConfigError> {
        let mut config = Config::load(&self.config)?;
        if let Some(dir) = &self.data_dir {
            config.data_dir.clone_from(dir);
        }
        Ok(config)
    }
}

/// Which processor a command is about, and how it prints.
#[derive(Args)]
pub struct Target {
    /// Which processor, if there are several
    #[arg(short, long, value_name = "NAME", global = true)]
    pub processor: Option<String>,
    /// Print JSON in place of a table
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub files: HostFiles,
}
