//! An operator's change to a whole fleet, from staging it to hearing that each host has it.

use std::time::{Duration, Instant};

use penstock_api::Refusal;
use penstock_api::fleet::Reached;
use penstock_api::status::ProcessorStatus;
use penstock_fleet::{Ask, Caller, Change, Entry, Link, Peer, View, Wanted};

use super::Fleet;
use super::overview::{pause_difference, total_score, version_difference};
use crate::host::{Host, Slot};

/// For the slowest host's compile.
const STAGE_PATIENCE: Duration = Duration::from_secs(600);
/// Long enough for a host that has died to count as silent.
const SWITCH_PATIENCE: Duration = Duration::from_secs(30);

impl Host {
    pub(in crate::host) fn change_fleet(
        &self,
        link: &Link,
        slot: &Slot,
        change: Change,
        caller: &Caller,
    ) -> Result<Vec<Reached>, Refusal> {
        let name = slot.handle.name();
        let brings_code = matches!(change, Change::Deploy(_) | Change::Canary(..));
        if brings_code {
            require_same_configuration(link, name)?;
        }
        let before = link.current(name)?.wanted.history;
        let mut after = before.clone();
        after.apply(change, total_score(&link.view(), slot, &before))?;
        if let Some(newest) = after.digests().next_back().filter(|_| !after.runs_like(&before)) {
            let file = self.file_of(&slot.store, newest)?;
            link.upload(newest, &file.bytes)?;
            // Going back must not wait for any host, or be stopped by one.
            if brings_code {
                let is_canary = after.canary.is_some();
                self.stage(slot, &file, is_canary)?;
                stage_on_others(link, name, Ask::Stage { digest: newest.to_owned(), is_canary })?;
            }
        }
        let mut done = None;
        let entry = link.change(name, |Wanted { history, logbook }| {
            done = None;
            if history.runs_like(&before) {
                done = Some(history.apply(change, total_score(&link.view(), slot, history))?);
                done.take_if(|_| history.runs_like(&before));
                done.iter().for_each(|done| logbook.note(caller, done));
            } else if !history.runs_like(&after) {
                let first = logbook.actions.first().map(|it| format!(": {} {}", it.by, it.what));
                let problem = format!("another change got in first{}", first.unwrap_or_default());
                return Err(Refusal::conflict(
                    problem,
                    "see `penstock status`, and try again if yours is still wanted",
                ));
            }
            Ok(())
        })?;
        done.iter().for_each(|done| tracing::info!(processor = name, by = caller.name, "{done}"));
        Ok(await_hosts(link, &entry, |wanted, peer, status| {
            let difference = version_difference(&wanted.history, peer, status);
            let is_settled = status.fleet_error.is_some()
                || status.deployment.configured != wanted.history.configured
                || !peer.beat.status.api_deploys
                || ["stopping", "stopped", "failed"].contains(&&*status.state);
            difference.map(|difference| (difference, is_settled))
        }))
    }
}

impl Fleet {
    pub fn await_pause(&self, entry: &Entry) -> Vec<Reached> {
        await_hosts(&self.link, entry, |wanted, _, status| {
            let has_ended = ["stopped", "failed"].contains(&&*status.state);
            pause_difference(wanted, status).filter(|_| !has_ended).map(|it| (it, false))
        })
    }
}

/// A host with another configured file would go on running that.
fn require_same_configuration(link: &Link, processor: &str) -> Result<(), Refusal> {
    link.current(processor)?;
    link.require_touch()?;
    let files = |view: &View| {
        let file = |peer: &Peer| {
            Some((
                peer.beat.status.host.clone(),
                peer.processor(processor)?.deployment.configured.clone(),
            ))
        };
        Vec::from_iter(view.peers.live(Instant::now()).filter_map(file))
    };
    let names = |view: &View| {
        let fleets = view.control.entry(processor).map(|entry| &entry.wanted.history.configured);
        Vec::from_iter(
            files(view).into_iter().filter(|(_, file)| Some(file) != fleets).map(|it| it.0),
        )
    };
    // If all have the same new file, it is about to become the fleet's.
    let all_agree = files(&link.view()).windows(2).all(|pair| pair[0].1 == pair[1].1);
    let patience = if all_agree { SWITCH_PATIENCE / 2 } else { Duration::ZERO };
    link.wait_for(patience, |view| names(view).is_empty().then_some(())).ok_or_else(|| {
        let hosts = names(&link.view()).join(", ");
        let problem =
            format!("no host was switched, since the configured handler is another on {hosts}");
        Refusal::conflict(problem, "finish or undo that update, and deploy again")
    })
}

fn stage_on_others(link: &Link, processor: &str, ask: Ask) -> Result<(), Refusal> {
    for (peer, answer) in link.call::<()>(processor, ask, STAGE_PATIENCE)? {
        let (host, run) = (&peer.beat.status.host, &peer.beat.status.run);
        let is_live = link.view().peers.live(Instant::now()).any(|it| it.beat.status.run == *run);
        let late = || Err(Refusal::unavailable("it gave no answer in 10 minutes", "see its log"));
        // One that has gone reads the topic before it runs anything again.
        answer.or_else(|| is_live.then(late)).transpose().map_err(
            |Refusal { kind, error, fix }| {
                Refusal::new(
                    kind,
                    format!("no host was switched, since {host} cannot take it: {error}"),
                    fix,
                )
            },
        )?;
    }
    Ok(())
}

/// `compare` says how a host differs from what is wanted, and whether that will stay so.
fn await_hosts(
    link: &Link,
    entry: &Entry,
    compare: impl Fn(&Wanted, &Peer, &ProcessorStatus) -> Option<(String, bool)>,
) -> Vec<Reached> {
    let look = |view: &View| {
        // A later change may have come in since.
        let wanted = &view.control.entry(&entry.processor).unwrap_or(entry).wanted;
        let (now, mut is_settled, mut hosts) = (Instant::now(), true, Vec::new());
        for peer in view.peers.listed(now) {
            let Some(status) = peer.processor(&entry.processor) else { continue };
            let problem = if !peer.is_live(now) {
                Some(("is silent, and takes this up when it is back".to_owned(), true))
            } else if peer.knows(&entry.processor) < entry.revision.number {
                Some(("has not read the fleet's topic this far".to_owned(), false))
            } else {
                compare(wanted, peer, status)
            };
            is_settled &= problem.as_ref().is_none_or(|&(_, stays)| stays);
            let (host, silent) = (peer.beat.status.host.clone(), !peer.is_live(now));
            hosts.push(Reached { host, silent, problem: problem.map(|(text, _)| text) });
        }
        hosts.sort_by(|a, b| a.host.cmp(&b.host));
        (hosts, is_settled)
    };
    if let Err(Refusal { error, .. }) = link.require_touch() {
        let problem = Some(format!("cannot confirm the change, which is written: {error}"));
        return vec![Reached { host: "this host".to_owned(), silent: false, problem }];
    }
    let settled = link.wait_for(SWITCH_PATIENCE, |view| Some(look(view)).filter(|it| it.1));
    settled.unwrap_or_else(|| look(&link.view())).0
}
