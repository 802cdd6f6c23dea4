//! The `penstock` command.

mod check;
mod dev;
mod groups;
mod logging;
mod run;
mod signals;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use penstock_runtime::config::{Config, ConfigError};

// Records are allocated on one thread and freed on another, which the system allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Kafka records through sandboxed WebAssembly handlers.
#[derive(Parser)]
#[command(name = "penstock", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Run the host, until SIGTERM or Ctrl-C drains it
    Run(HostFiles),
    /// Validate a configuration and its handlers
    Check(check::Options),
    /// Try a handler on an embedded broker, and see each verdict
    Dev(dev::Options),
    /// Look after the configuration's groups
    #[command(subcommand)]
    Groups(groups::Command),
}

#[derive(Args)]
struct HostFiles {
    /// The configuration file
    #[arg(
        short,
        long,
        value_name = "FILE",
        env = "PENSTOCK_CONFIG",
        default_value = "penstock.toml"
    )]
    config: PathBuf,
    /// The data folder, in place of `host.data_dir`
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl HostFiles {
    fn load(&self) -> Result<Config, ConfigError> {
        let mut config = Config::load(&self.config)?;
        if let Some(dir) = &self.data_dir {
            config.data_dir.clone_from(dir);
        }
        Ok(config)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.logging.install(match cli.command {
        Command::Run(_) => "info",
        Command::Check(_) | Command::Groups(_) => "error",
        Command::Dev(_) => "warn,handler=info",
    });
    let result = match cli.command {
        Command::Run(files) => run::run(&files).await,
        Command::Check(options) => blocking(move || check::check(&options)).await,
        Command::Dev(options) => dev::dev(options).await,
        Command::Groups(command) => blocking(move || groups::groups(&command)).await,
    };
    if let Err(error) = &result {
        cli.logging.fatal(error);
    }
    signals::exit(i32::from(result.is_err()))
}

/// For commands that block, which includes every use of a ZooKeeper client.
async fn blocking(
    command: impl FnOnce() -> anyhow::Result<()> + Send + 'static,
) -> anyhow::Result<()> {
    tokio::task::spawn_blocking(command).await?
}
