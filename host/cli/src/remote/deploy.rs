use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Args;
use penstock_api::deploys::{self, Deploy, Deployment, Promote, Switched};
use penstock_api::fleet::FleetHost;
use penstock_api::operations::{DEPLOY, Operation, PROMOTE, ROLLBACK};
use penstock_api::status::ProcessorStatus;
use penstock_api::{Refusal, RefusalKind};
use penstock_core::text::short_digest;
use penstock_runtime::MAX_HANDLER_BYTES;
use serde::Serialize;

use super::answers::{Answers, Clients};
use super::hosts::Hosts;
use super::reach;

#[derive(Args)]
pub struct Options {
    /// The compiled handler
    handler: PathBuf,
    /// Give it only this share of the keys; it rolls back if it fails more than the current one
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    canary: Option<u8>,
    #[command(flatten)]
    hosts: Hosts,
}

#[derive(Args)]
pub struct Rollback {
    /// Leave hosts alone unless this digest, or one that starts so, is their newest version
    #[arg(long, value_name = "DIGEST")]
    from: Option<String>,
    #[command(flatten)]
    hosts: Hosts,
}

pub async fn deploy(options: Options) -> Result<()> {
    let clients = options.hosts.connect().await?;
    let bytes = read_handler(&options.handler)?;
    let staged = clients.ask(async |host| host.upload(bytes.clone()).await).await;
    let Some(version) = staged.successes().next().filter(|_| !staged.any_failed()) else {
        let report = staged.report(|_| "staged, and not switched".to_owned());
        return report.context("no host was switched");
    };
    let request = Deploy { digest: version.digest.clone(), canary_percent: options.canary };
    change_all(&clients, &DEPLOY, &request).await
}

pub fn read_handler(path: &Path) -> Result<Bytes> {
    let unreadable = || format!("cannot read {}", path.display());
    let file = path.metadata().with_context(unreadable)?;
    ensure!(
        file.is_file() && file.len() <= MAX_HANDLER_BYTES as u64,
        "{} is not a file of at most 256 MiB\n  fix: give the compiled .wasm file",
        path.display()
    );
    Ok(std::fs::read(path).with_context(unreadable)?.into())
}

/// A canary that has rolled itself back on one host must not take over on the others.
pub async fn promote(clients: &Clients) -> Result<()> {
    if fleet_of(clients).await.is_some() {
        return change_all(clients, &PROMOTE, &Promote { digest: None }).await;
    }
    let before = clients.ask(async |host| host.processor().await).await;
    if before.any_failed() {
        let report = before.report(|processor| describe(&processor.deployment));
        return report.context("no host was switched");
    }
    let has_canary = |processor: &ProcessorStatus| processor.deployment.canary.is_some();
    let Some(digest) = before.successes().find(|processor| has_canary(processor)).map(newest)
    else {
        // Each host says why it has none to promote.
        return change(clients, &before, |_| true, &PROMOTE, &Promote { digest: None }).await;
    };
    ensure!(
        before.successes().all(|processor| newest(processor) == digest),
        "not every host has this canary, so none was switched\n  fix: see `penstock status`, then roll it back or deploy it"
    );
    change(clients, &before, has_canary, &PROMOTE, &Promote { digest: Some(digest) }).await
}

/// Hosts that differ, as when a canary has rolled itself back on some, must not all go back one step.
pub async fn roll_back(options: Rollback) -> Result<()> {
    let clients = options.hosts.connect().await?;
    if let Some(hosts) = fleet_of(&clients).await {
        let all = hosts.iter().flat_map(|host| &host.status.processors).map(newest).collect();
        let from = options.from.map(|from| starting_with(all, &from)).transpose()?;
        ensure!(
            from.as_ref().is_none_or(|it| it.len() == 1),
            "several digests start so\n  fix: give more of it"
        );
        let request = deploys::Rollback { from: from.and_then(|mut digests| digests.pop_first()) };
        return change_all(&clients, &ROLLBACK, &request).await;
    }
    let before = clients.ask(async |host| host.processor().await).await;
    // A host that is down must not stop a rollback, but one with several processors does.
    let is_unclear = |refusal: &Refusal| refusal.kind == RefusalKind::Invalid;
    if before.all.iter().any(|(_, answer)| answer.as_ref().is_err_and(is_unclear)) {
        let report = before.report(|processor| describe(&processor.deployment));
        return report.context("no host was switched");
    }
    let mut digests: BTreeSet<String> = before.successes().map(newest).collect();
    if let Some(from) = &options.from {
        digests = starting_with(digests, from)?;
    }
    ensure!(
        digests.len() <= 1,
        "the hosts run different versions\n  fix: name the one to leave with --from; `penstock status` shows them"
    );
    let mut last_canaries = before.successes().flat_map(|p| &p.deployment.last_canary);
    ensure!(
        options.from.is_some() || last_canaries.all(|canary| canary.state != "failed"),
        "the canary has rolled itself back already\n  fix: to leave the current version too, name it with --from"
    );
    let request = deploys::Rollback { from: digests.first().cloned() };
    let leaves = |processor: &ProcessorStatus| digests.contains(&newest(processor));
    change(&clients, &before, leaves, &ROLLBACK, &request).await
}

/// Its hosts, if the command goes to one fleet. That has one history, whatever each host runs.
async fn fleet_of(clients: &Clients) -> Option<Vec<FleetHost>> {
    let [only] = &clients.all[..] else { return None };
    only.hosts().await.ok().filter(|hosts| hosts.iter().any(|host| host.status.fleet.is_some()))
}

fn starting_with(mut digests: BTreeSet<String>, start: &str) -> Result<BTreeSet<String>> {
    let start = start.trim().trim_start_matches("sha256:").to_lowercase();
    digests.retain(|digest| digest.trim_start_matches("sha256:").starts_with(&start));
    ensure!(
        !digests.is_empty(),
        "no host has {start} as its newest version\n  fix: see `penstock status`"
    );
    Ok(digests)
}

fn newest(processor: &ProcessorStatus) -> String {
    processor.deployment.canary.as_ref().map_or(&processor.handler, |canary| &canary.digest).clone()
}

async fn change_all<In: Serialize>(
    clients: &Clients,
    operation: &Operation<In, Switched>,
    request: &In,
) -> Result<()> {
    report(clients, clients.ask(async |host| host.post(operation, request).await).await).await
}

/// Sends the request to the hosts that it `concerns`, and reports them all.
async fn change<In: Serialize>(
    clients: &Clients,
    before: &Answers<'_, ProcessorStatus>,
    concerns: impl Fn(&ProcessorStatus) -> bool,
    operation: &Operation<In, Switched>,
    request: &In,
) -> Result<()> {
    let answers = clients.ask(async |host| {
        let asked = before.all.iter().find(|(other, _)| other.address == host.address);
        let processor = asked.expect("it was asked").1.clone()?;
        match concerns(&processor) {
            true => host.post(operation, request).await,
            false => Ok(Switched { deployment: processor.deployment, hosts: Vec::new() }),
        }
    });
    report(clients, answers.await).await
}

async fn report(clients: &Clients, answers: Answers<'_, Switched>) -> Result<()> {
    let reported = reach::report(&answers, |it| &it.hosts, |it| describe(&it.deployment));
    let missed = reach::name_other_members(clients).await;
    reported?;
    ensure!(!missed.strangers, reach::NOT_ALL);
    Ok(())
}

fn describe(deployment: &Deployment) -> String {
    let running = short_digest(deployment.versions.last().map_or("", |version| &version.digest));
    match &deployment.canary {
        None => format!("runs {running}"),
        Some(canary) => format!(
            "runs {running}, with {} on {}% of keys",
            short_digest(&canary.digest),
            canary.percent
        ),
    }
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim()
        .trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent| (1..=99).contains(percent))
        .ok_or("give 1 to 99")
}
