use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::Args;
use penstock_runtime::MAX_HANDLER_BYTES;
use serde_json::{Value, json};

use super::client::{Answer, Fleet, Hosts};
use crate::table::{items, short_digest, text};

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
    let fleet = options.hosts.connect()?;
    let path = &options.handler;
    let unreadable = || format!("cannot read {}", path.display());
    let file = path.metadata().with_context(unreadable)?;
    ensure!(
        file.is_file() && file.len() <= MAX_HANDLER_BYTES as u64,
        "{} is not a file of at most 256 MiB\n  fix: give the compiled .wasm file",
        path.display()
    );
    let bytes = Bytes::from(std::fs::read(path).with_context(unreadable)?);
    let staged = fleet
        .each(async |host| host.post_bytes("versions", ("application/wasm", bytes.clone())).await)
        .await;
    let digests: Option<Vec<&Value>> =
        staged.iter().map(|(_, answer)| Some(&answer.as_ref().ok()?["digest"])).collect();
    let Some([digest, ..]) = digests.as_deref() else {
        return fleet
            .report(&staged, |_| "staged, and not switched".to_owned())
            .context("no host was switched");
    };
    let request = json!({"digest": digest, "canary_percent": options.canary});
    fleet.report(&fleet.each(async |host| host.post("deploy", &request).await).await, describe)
}

/// A canary that has rolled itself back on one host must not take over on the others.
pub async fn promote(fleet: &Fleet) -> Result<()> {
    let before = processors(fleet).await;
    if before.iter().any(|(_, answer)| answer.is_err()) {
        return fleet.report(&before, describe).context("no host was switched");
    }
    let all: Vec<&Value> = before.iter().flat_map(|(_, answer)| answer).collect();
    let has_canary = |processor: &Value| processor["canary"].is_object();
    let Some(digest) =
        all.iter().find(|processor| has_canary(processor)).map(|found| newest(found))
    else {
        // Each host says why it has none to promote.
        return change(fleet, &before, |_| true, ("promote", json!({}))).await;
    };
    ensure!(
        all.iter().all(|processor| newest(processor) == digest),
        "not every host has this canary, so none was switched\n  fix: see `penstock status`, then roll it back or deploy it"
    );
    change(fleet, &before, has_canary, ("promote", json!({"digest": digest}))).await
}

/// Hosts that differ, as when a canary has rolled itself back on some, must not all go back one step.
pub async fn roll_back(options: Rollback) -> Result<()> {
    let fleet = options.hosts.connect()?;
    let before = processors(&fleet).await;
    let mut digests: Vec<String> =
        before.iter().filter_map(|(_, answer)| answer.as_ref().ok().map(newest)).collect();
    digests.sort();
    digests.dedup();
    if let Some(from) = &options.from {
        let from = from.trim().trim_start_matches("sha256:").to_lowercase();
        digests.retain(|digest| digest.trim_start_matches("sha256:").starts_with(&from));
        ensure!(
            !digests.is_empty(),
            "no host has {from} as its newest version\n  fix: see `penstock status`"
        );
    }
    ensure!(
        digests.len() <= 1,
        "the hosts run different versions\n  fix: name the one to leave with --from; `penstock status` shows them"
    );
    let mut all = before.iter().flat_map(|(_, answer)| answer);
    ensure!(
        options.from.is_some()
            || all.all(|processor| processor["last_canary"]["state"] != "failed"),
        "the canary has rolled itself back already\n  fix: to leave the current version too, name it with --from"
    );
    let leaves = |processor: &Value| digests.contains(&newest(processor));
    change(&fleet, &before, leaves, ("rollback", json!({"from": digests.first()}))).await
}

async fn processors(fleet: &Fleet) -> Vec<Answer<'_>> {
    fleet.each(async |host| Ok(host.status().await?["processors"][0].take())).await
}

fn newest(processor: &Value) -> String {
    text(processor["canary"].get("digest").unwrap_or(&processor["handler"]))
}

/// Sends the request to the hosts that it `concerns`, and reports them all.
async fn change(
    fleet: &Fleet,
    before: &[Answer<'_>],
    concerns: impl Fn(&Value) -> bool,
    (route, request): (&str, Value),
) -> Result<()> {
    let answers = fleet.each(async |host| {
        let asked = before.iter().find(|(other, _)| other.address == host.address);
        let processor = asked.expect("it was asked").1.clone()?;
        match concerns(&processor) {
            true => host.post(route, &request).await,
            false => Ok(json!({"versions": processor["versions"], "canary": processor["canary"]})),
        }
    });
    fleet.report(&answers.await, describe)
}

fn describe(deployment: &Value) -> String {
    let running = items(&deployment["versions"])
        .last()
        .map(|version| short_digest(&version["digest"]))
        .unwrap_or_default();
    match &deployment["canary"] {
        Value::Null => format!("runs {running}"),
        canary => format!(
            "runs {running}, with {} on {}% of keys",
            short_digest(&canary["digest"]),
            canary["percent"]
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
