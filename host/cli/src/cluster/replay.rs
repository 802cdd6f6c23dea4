//! `penstock dlq replay`: one dead letter through a handler, with nothing produced or written.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use penstock_api::letters::{self, Replay, ReplayRequest};
use penstock_api::operations::REPLAY;
use penstock_cluster::{cells, dead_letters};
use penstock_config::Place;
use penstock_core::text::short_digest;
use penstock_runtime::running_version;
use tokio::runtime::Handle;

use super::dlq::show;
use super::report;
use crate::options::Target;
use crate::remote::{Access, read_handler};
use crate::table::print_escaped;
use crate::trial;

#[derive(Args)]
pub struct Options {
    /// The compiled handler [default: the version that the host runs]
    #[arg(long, value_name = "FILE")]
    handler: Option<PathBuf>,
    /// Let it send the HTTP requests that the configuration allows; they are real
    #[arg(long)]
    allow_http: bool,
}

pub fn replay(
    (target, access): (&Target, &Access),
    place: letters::Place,
    options: Options,
) -> Result<()> {
    let replay =
        if access.prefers_a_host(target) || (access.names_a_host() && options.handler.is_none()) {
            let (letters::Place { partition, offset }, allow_http) = (place, options.allow_http);
            let host = access.connect_to_one(target)?;
            eprintln!(
                "Replaying in the host at {}; the handler prints to that host's log",
                host.address
            );
            let handler = options.handler.as_deref().map(read_handler).transpose()?;
            Handle::current().block_on(async {
                let digest = match handler {
                    Some(handler) => Some(host.upload(handler).await?.digest),
                    None => None,
                };
                host.post(&REPLAY, &ReplayRequest { partition, offset, digest, allow_http }).await
            })?
        } else {
            replay_here(target, &place, options)?
        };
    report::print(target, &replay, print_replay)?;
    ensure!(replay.verdict == "ack", "the handler did not ack it");
    Ok(())
}

fn replay_here(target: &Target, place: &letters::Place, options: Options) -> Result<Replay> {
    let (config, mut processor) = (report::config(target)?, report::one_processor(target)?);
    if let Some(handler) = options.handler {
        processor.handler = handler;
        processor.handler_place = Place { file: "the command line".into(), line: None };
    } else if let Some((digest, file)) = running_version(&config.data_dir, &processor.name)? {
        eprintln!("Replaying on {}, the host's version", short_digest(&digest));
        ensure!(
            file.exists(),
            "that version's file, {}, is missing\n  fix: give --handler, or --admin to replay in the host",
            file.display()
        );
        processor.handler = file;
    } else {
        eprintln!(
            "Replaying on the configured handler, since no host has run in {}; for the version that a host runs, give --data-dir or --admin",
            config.data_dir.display()
        );
    }
    let loader = trial::loader(&config)?;
    let handler = loader.load(&processor, Default::default())?.handler().clone();
    let letter = dead_letters::fetch(&processor, place)?;
    let allow_http = options.allow_http;
    if !allow_http && !processor.grants.http.allowed.is_empty() {
        eprintln!("HTTP is denied in a replay, unless you give --allow-http");
    }
    let state = cells::for_letter(&processor, &letter)?;
    let replay = penstock_runtime::replay(&loader, processor, handler, (letter, state), allow_http);
    Ok(Handle::current().block_on(replay)?)
}

fn print_replay(replay: &Replay) {
    print_escaped(format!("verdict   {}", replay.verdict));
    if let Some((failure, reason)) = replay.failure.as_ref().zip(replay.reason.as_ref()) {
        print_escaped(format!("failure   {failure}"));
        reason.lines().for_each(|line| print_escaped(format!("          {line}")));
    }
    for output in &replay.outputs {
        print_escaped(format!(
            "output    {} key={} {} (not produced)",
            output.topic,
            show(output.key.as_ref()),
            show(output.value.as_ref())
        ));
    }
    for statement in &replay.statements {
        print_escaped(format!("statement {} {} (not run)", statement.sql, statement.params));
    }
    for span in &replay.trace {
        let details = span
            .attributes
            .iter()
            .filter(|(name, _)| !name.starts_with("messaging.") && !name.starts_with("penstock."));
        let details: String = details.map(|(name, value)| format!(" {name}={value}")).collect();
        print_escaped(format!("trace     {:.3} ms  {}{details}", span.seconds * 1000.0, span.name));
    }
}
