//! The `penstock` command.

mod check;
mod cluster;
mod dev;
mod logging;
mod options;
mod precompile;
mod project;
mod remote;
mod run;
mod samples;
mod signals;
mod table;
mod trial;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};
use penstock_runtime::{COMPILE_COMMAND, CompileLimits, log_queue, serve_compile};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// How long the last log lines may take to be read.
const LOG_PATIENCE: Duration = Duration::from_millis(500);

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
    Run(run::Options),
    /// Validate a configuration and its handlers
    Check(check::Options),
    /// Try a handler on an embedded broker, and see each verdict
    Dev(dev::Options),
    /// Start a handler project in a new folder
    New(project::new::Options),
    /// Compile the project in this folder to handler.wasm
    Build,
    /// Compile handlers to machine code for an image, so that a fresh host starts at once
    Precompile(precompile::Options),
    /// Run the sample records through the compiled handler, and compare with what they expect
    Test(project::test::Options),
    #[command(flatten)]
    Remote(remote::Command),
    #[command(flatten)]
    Cluster(cluster::Command),
    /// Print the JSON Schema of the configuration
    Schema,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = COMPILE_COMMAND, hide = true)]
    Compile { cpu_millis: u64, memory: usize },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    let is_host = matches!(cli.command, Command::Run(_));
    let default_filter = match cli.command {
        Command::Run(_) => "info",
        Command::Dev(_) | Command::Test(_) => "warn,handler=info",
        _ => "error,handler=info",
    };
    cli.logging.install(default_filter, is_host);
    allow_many_connections();
    let result = match cli.command {
        Command::Run(options) => run::run(options).await,
        Command::Check(options) => blocking(move || check::check(&options)).await,
        Command::Dev(options) => dev::dev(options).await,
        Command::New(options) => project::new::new(&options),
        Command::Build => blocking(project::build::build).await,
        Command::Precompile(options) => blocking(|| precompile::precompile(options)).await,
        Command::Test(options) => project::test::test(options).await,
        Command::Remote(command) => command.run().await,
        Command::Cluster(command) => blocking(move || command.run()).await,
        Command::Compile { cpu_millis, memory } => {
            let limits = CompileLimits { cpu_time: Duration::from_millis(cpu_millis), memory };
            serve_compile(limits, signals::exit).map_err(Into::into)
        }
        Command::Schema => table::print_json(&penstock_config::schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "penstock", &mut script);
            table::print(String::from_utf8_lossy(&script));
            Ok(())
        }
    };
    if let Err(error) = &result {
        cli.logging.fatal(error, is_host);
    }
    log_queue::flush(LOG_PATIENCE);
    signals::exit(i32::from(result.is_err()))
}

/// For commands that block, which includes every use of a ZooKeeper client.
async fn blocking(
    command: impl FnOnce() -> anyhow::Result<()> + Send + 'static,
) -> anyhow::Result<()> {
    tokio::task::spawn_blocking(command).await?
}

/// Each waiting HTTP request holds a descriptor, and the usual soft limit is 1,024.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
