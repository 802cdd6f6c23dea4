//! `dev --watch`: on every save, build the project and switch the running processor to it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use penstock_config::Config;
use penstock_runtime::Host;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::draft;
use super::feed::Feed;
use crate::project::{Language, Sources};
use crate::samples::{self, Samples};
use crate::trial::{Trial, configure};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Watch {
    trial: Trial,
    broker: String,
    /// As they were when the last build began, so that a save during it is not missed.
    sources: Sources,
}

impl Watch {
    /// Returns once the project builds.
    pub async fn start(trial: &Trial, broker: String, config: &Config) -> Result<Self> {
        Language::of_project()?;
        let mut watch = Self { trial: trial.clone(), broker, sources: Sources::scan()? };
        let build = |config: Config| spawn_blocking(move || draft::build(&config));
        while let Err(error) = build(config.clone()).await? {
            eprintln!("error: {error:#}\nwaiting for a change");
            watch.await_change().await?;
        }
        Ok(watch)
    }

    /// Runs until it is dropped, or fails.
    pub async fn run(
        mut self,
        host: &Arc<Host>,
        feed: &mut Feed<'_>,
        first: Samples,
        file: Option<&Path>,
    ) -> Result<()> {
        let (switched, mut switches) = watch::channel(());
        let feeding = async {
            let mut samples = first;
            loop {
                // A record that the old handler keeps putting off must not hold up the next round.
                let fed = tokio::select! {
                    fed = feed.run(samples) => fed.map(|()| true),
                    _ = switches.changed(), if file.is_some() => Ok(false),
                };
                if file.is_none() {
                    return fed.map(drop);
                } else if fed? {
                    eprintln!("waiting for a change");
                    switches.changed().await?;
                }
                samples = samples::open(file)?;
            }
        };
        let rebuilding = async {
            loop {
                self.await_change().await?;
                match self.rebuild(host).await {
                    Ok(()) => switched.send(())?,
                    Err(error) => eprintln!("error: {error:#}\nthe last good handler stays"),
                }
            }
        };
        tokio::select! {
            ended = feeding => ended,
            failed = rebuilding => failed,
        }
    }

    async fn rebuild(&self, host: &Arc<Host>) -> Result<()> {
        let (trial, broker, reloaded) = (self.trial.clone(), self.broker.clone(), host.clone());
        let reload = move || -> Result<()> {
            let (config, _) = configure(&trial, &broker)?;
            draft::build(&config)?;
            Ok(reloaded.reload(Ok(config))?)
        };
        spawn_blocking(reload).await??;
        eprintln!("switched to {}", host.status().await?.processors[0].handler);
        Ok(())
    }

    /// Editors save in several steps, so this also waits for the folder to come to rest.
    async fn await_change(&mut self) -> Result<()> {
        let mut changed = false;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = Sources::scan()?;
            if now != self.sources {
                (self.sources, changed) = (now, true);
            } else if changed {
                return Ok(());
            }
        }
    }
}
