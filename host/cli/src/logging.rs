use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

#[derive(Args)]
pub struct Options {
    /// How log lines are written to standard error
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "PENSTOCK_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: Format,
    /// A level, or directives such as `warn,handler=info` [default for run: info]
    #[arg(long, global = true, value_name = "FILTER", env = "PENSTOCK_LOG", value_parser = filter)]
    log_level: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// A bare word that is no level would be taken for a target, and would silence everything else.
fn filter(text: &str) -> Result<String, String> {
    for directive in text.split(',') {
        let level = directive.rsplit('=').next().unwrap_or_default().trim();
        if level.parse::<tracing::level_filters::LevelFilter>().is_err() {
            return Err(format!("`{level}` is not a level; use error, warn, info, debug or trace"));
        }
    }
    EnvFilter::try_new(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

impl Options {
    pub fn install(&self, default_filter: &str) {
        let wanted = self.log_level.as_deref().unwrap_or(default_filter).split(',');
        // The ZooKeeper library logs each session's password, so nothing may turn it on.
        let directives: Vec<&str> = wanted
            .filter(|directive| !directive.contains("zookeeper_async"))
            .chain(["zookeeper_async=off"])
            .collect();
        let logs = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(directives.join(",")))
            .with_writer(io::stderr)
            .log_internal_errors(false);
        match self.log_format {
            Format::Json => logs.json().flatten_event(true).with_span_list(false).init(),
            Format::Text => {
                let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
                logs.compact().with_target(false).with_ansi(colour).init();
            }
        }
    }

    pub fn fatal(&self, error: &anyhow::Error) {
        match self.log_format {
            Format::Json => tracing::error!("{error:#}"),
            Format::Text => eprintln!("error: {error:#}"),
        }
    }
}
