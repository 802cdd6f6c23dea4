//! Every host of the fleet, and how each differs from what is wanted.

use std::time::Instant;

use penstock_api::Refusal;
use penstock_api::deploys::CanaryStatus;
use penstock_api::fleet::{Difference, FleetHost};
use penstock_api::status::ProcessorStatus;
use penstock_core::Score;
use penstock_core::text::short_digest;
use penstock_fleet::{History, Peer, View, Wanted};

use crate::host::{Host, Slot};

impl Host {
    /// This host's own status is fresh, and is there even if the fleet cannot be reached.
    pub async fn fleet_hosts(&self) -> Result<Vec<FleetHost>, Refusal> {
        let own = self.status().await?;
        let Some(fleet) = self.fleet.get() else {
            return Ok(vec![FleetHost {
                status: own,
                age_ms: 0,
                silent: false,
                differences: Vec::new(),
            }]);
        };
        let (view, now) = (fleet.link.view(), Instant::now());
        let names = Vec::from_iter(own.processors.iter().map(|processor| processor.name.clone()));
        let others = view.peers.listed(now).filter(|peer| peer.beat.status.run != self.run);
        let peers = Vec::from_iter(others.cloned().chain([Peer::of(own, now)]));
        let describe = |peer: &Peer| {
            let is_twin = |other: &&Peer| {
                other.is_live(now) && other.beat.status.host == peer.beat.status.host
            };
            let twin = (peers.iter().filter(is_twin).count() > 1).then(|| Difference {
                processor: String::new(),
                what: "has the same `host.id` as another host".to_owned(),
            });
            let differences =
                names.iter().flat_map(|name| differences(&view, peer, name)).chain(twin);
            FleetHost {
                status: peer.beat.status.clone(),
                age_ms: now.duration_since(peer.heard).as_millis() as u64,
                silent: !peer.is_live(now),
                differences: differences.filter(|_| peer.is_live(now)).collect(),
            }
        };
        let mut hosts = Vec::from_iter(peers.iter().map(describe));
        hosts.sort_by(|a, b| a.status.host.cmp(&b.status.host));
        Ok(hosts)
    }
}

fn differences(view: &View, peer: &Peer, processor: &str) -> Vec<Difference> {
    let found = match (peer.processor(processor), view.control.confirmed(processor)) {
        (None, _) => [Some("does not have this processor".to_owned()), None],
        (Some(status), Some(entry)) => [
            version_difference(&entry.wanted.history, peer, status),
            pause_difference(&entry.wanted, status),
        ],
        (Some(status), None) => [status.fleet_error.as_deref().map(cannot_follow), None],
    };
    Vec::from_iter(
        found
            .into_iter()
            .flatten()
            .map(|what| Difference { processor: processor.to_owned(), what }),
    )
}

pub(super) fn version_difference(
    wanted: &History,
    peer: &Peer,
    status: &ProcessorStatus,
) -> Option<String> {
    let [running, configured, fleets] =
        [&status.handler, &status.deployment.configured, wanted.running()].map(short_digest);
    let own_canary = status.deployment.canary.as_ref().map(|it| (&it.digest, it.percent));
    Some(if let Some(error) = &status.fleet_error {
        cannot_follow(error)
    } else if status.handler.is_empty() {
        format!("has yet to load {fleets}")
    } else if status.deployment.configured != wanted.configured {
        format!(
            "has another configured handler, {configured}, which becomes the fleet's once every host has it"
        )
    } else if status.handler != wanted.running() {
        let why =
            if peer.beat.status.api_deploys { "" } else { ", since `admin.api_deploys` is off" };
        format!("runs {running}, and not {fleets}{why}")
    } else if own_canary != wanted.canary.as_ref().map(|it| (&it.digest, it.percent)) {
        "does not have the fleet's canary".to_owned()
    } else {
        return None;
    })
}

pub(super) fn pause_difference(wanted: &Wanted, status: &ProcessorStatus) -> Option<String> {
    match (wanted.logbook.pause.is_some(), status.paused) {
        (true, false) => Some("is not paused".to_owned()),
        (false, true) => Some("is still paused".to_owned()),
        _ => None,
    }
}

/// The canary's, over all live hosts. It has lost if it has on any.
pub(super) fn total_score(view: &View, slot: &Slot, history: &History) -> Score {
    let others =
        view.peers.others(Instant::now()).filter_map(|peer| peer.processor(slot.handle.name()));
    let canaries = others.map(|it| it.deployment.canary.clone()).chain([slot.deployment().canary]);
    let is_it =
        |it: &CanaryStatus| history.canary.as_ref().is_some_and(|ours| ours.digest == it.digest);
    let mut total = Score::default();
    for canary in canaries.flatten().filter(is_it) {
        total.calls += canary.calls;
        total.failures += canary.failures;
        total.current_calls += canary.current_calls;
        total.current_failures += canary.current_failures;
        total.lost |= canary.state == "failed";
    }
    total
}

fn cannot_follow(error: &str) -> String {
    format!("cannot take up the fleet's version: {error}")
}
