use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Args;
use penstock_admin::{Listeners, Tokens};
use penstock_runtime::{DataDir, Ending, Host, Loader, Precompiled, Prepared, StartError, Watcher};
use tokio::signal::unix::{SignalKind, signal};

use crate::options::HostFiles;
use crate::signals::StopSignals;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    files: HostFiles,
    /// A folder that `penstock precompile` has filled; its files run as native code
    #[arg(long, value_name = "DIR", env = "PENSTOCK_PRECOMPILED")]
    precompiled: Option<PathBuf>,
}

pub async fn run(Options { files, precompiled }: Options) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    let mut hangups = signal(SignalKind::hangup())?;
    let mut watcher = Watcher::new(files.config.clone(), files.data_dir.clone());
    let config = watcher.load()?;
    let path = config.data_dir.clone();
    let unusable = |error| StartError::DataDir(path.clone(), error);
    let data_dir = DataDir::open(&path).map_err(unusable)?;
    let token =
        config.admin.token.clone().map_or_else(|| data_dir.admin_token(), Ok).map_err(unusable)?;
    let token_at = match config.admin.token {
        Some(_) => format!("`admin.token` in {}", std::path::absolute(&files.config)?.display()),
        None => std::path::absolute(data_dir.admin_token_file())?.display().to_string(),
    };
    let tokens = Tokens { full: token, read_only: config.admin.read_token.clone() };
    let listeners = Listeners::bind(&config.admin).await?;
    tracing::info!(host = config.host_id, version = env!("CARGO_PKG_VERSION"), "starting");

    if let Some(folder) = precompiled.as_ref().filter(|folder| !folder.is_dir()) {
        tracing::warn!("{} is no folder, so nothing is precompiled", folder.display());
    }
    let loader = Loader::for_host(&config, &data_dir, precompiled.map(Precompiled))?;
    let prepared = tokio::select! {
        prepared = tokio::task::spawn_blocking(|| Prepared::new(config, loader, Some(data_dir), None)) => prepared??,
        () = signals.next() => return Ok(()),
    };
    let host = prepared.start()?;
    listeners.serve(host.clone(), tokens)?;
    tracing::info!(
        token_at,
        "the dashboard's token is here; `penstock dashboard` opens it signed in"
    );
    let reloads = watcher.start(host.clone())?;
    tokio::spawn(
        async move { while hangups.recv().await.is_some() && reloads.send(()).is_ok() {} },
    );

    tokio::select! {
        () = signals.next() => tracing::info!("draining; a second signal exits at once"),
        () = host.ended() => {}
    }
    tokio::select! {
        stopped = shut_down(&host) => stopped,
        () = signals.next() => bail!("stopped by a second signal, without the last commit"),
    }
}

async fn shut_down(host: &Arc<Host>) -> Result<()> {
    let faults: Vec<String> = (host.shut_down().await.into_iter())
        .filter_map(|(name, ending)| match ending {
            Ending::Committed => None,
            Ending::Uncommitted => {
                Some(format!("{name}: the last commit failed, so recent records will repeat"))
            }
            Ending::Failed(reason) => Some(format!("{name} failed: {reason}")),
        })
        .collect();
    if !faults.is_empty() {
        bail!("{}", faults.join("; "));
    }
    tracing::info!("the last commit succeeded");
    Ok(())
}
