//! The configuration file, from text to settings that are known to fit together.

mod admin;
mod declared;
mod delivery;
mod file;
mod flow;
mod formats;
mod http;
mod interpolate;
mod kafka;
mod model;
mod postgres;
mod processor;
mod restart;
mod schema;
mod servers;
mod source;
mod table;
mod topics;
mod validate;
mod values;

use std::path::Path;

pub use model::{
    AdminConfig, Config, FleetConfig, GroupProtocol, HostOptions, ProcessorConfig, TlsFiles,
    TracingConfig,
};
pub use penstock_topics::TopicSet;
pub use restart::HeldBack;
pub use schema::schema;
pub use source::{ConfigError, Place};

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &source::read(path)?, &|name| std::env::var(name).ok())
    }

    /// Loads the file with `broker` in place of all that it says about servers, so that their
    /// secrets need not be at hand.
    pub fn load_for(path: &Path, broker: &str) -> Result<Self, ConfigError> {
        let text = source::read(path)?;
        let mut source = source::Source::parse(path, &text)?;
        source.replace_servers(broker);
        Self::from_source(source, &|name| std::env::var(name).ok())
    }

    /// `path` names the text in errors, and its folder anchors relative paths.
    pub fn parse(
        path: &Path,
        text: &str,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        Self::from_source(source::Source::parse(path, text)?, env)
    }

    fn from_source(
        mut source: source::Source<'_>,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        source.interpolate(env)?;
        validate::config(source.deserialize()?, &source)
    }
}
