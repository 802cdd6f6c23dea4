//! What running hosts do for the fleet unasked: ending a canary that has lost, agreeing on a new
//! configured file, publishing what the topic lacks, and deleting what it no longer needs.

use std::time::{Duration, Instant};

use penstock_api::Refusal;
use penstock_api::status::ProcessorStatus;
use penstock_core::text::short_digest;
use penstock_core::{Pacers, Score};
use penstock_fleet::{Caller, Entry, History, Link, Peer, View};

use super::Fleet;
use super::overview::total_score;
use crate::host::deploys::CANARY_FAILED;
use crate::host::{Host, Slot};

/// Every host sees the same jobs. Each leaves them this long to every host that ranks before it.
const HEAD_START: Duration = Duration::from_secs(3);

pub(super) struct Upkeep {
    /// Since when there has been something to do.
    since: Option<Instant>,
    warnings: Pacers<String>,
}

enum Job<'a> {
    Publish(Box<Entry>),
    Upload(&'a Slot, String),
    Delete(Vec<String>),
}

impl Default for Upkeep {
    fn default() -> Self {
        Self { since: None, warnings: Pacers::new(1, Duration::from_secs(30)) }
    }
}

impl Upkeep {
    pub fn round(&mut self, host: &Host, fleet: &Fleet) {
        let (link, slots, now) = (&fleet.link, host.slots(), Instant::now());
        if !link.view().is_current() {
            return;
        }
        for slot in &slots {
            self.warn("pause", fleet.publish_own_pause(slot));
            self.warn("canary", host.retire_failed_canary(link, slot));
            self.warn("configured", host.adopt_configured(link, slot));
        }
        let view = link.view();
        let key = link.key(&view);
        let mut jobs = Vec::from_iter(slots.iter().flat_map(|slot| repairs(&view, slot, key)));
        let leftovers = view.control.leftovers(key, penstock_fleet::now_ms());
        jobs.extend((!leftovers.is_empty()).then_some(Job::Delete(leftovers)));
        let rank = view.peers.live(now).take_while(|peer| peer.beat.status.run < host.run).count();
        // With a new token, a host that has not heard the others would sign what they cannot read.
        let may_sign = view.peers_are_read();
        drop(view);
        self.since = (!jobs.is_empty()).then(|| self.since.unwrap_or(now));
        if may_sign && self.since.is_some_and(|since| now >= since + HEAD_START * rank as u32) {
            jobs.into_iter().for_each(|job| self.warn("repair", job.run(host, link)));
        }
    }

    fn warn(&mut self, kind: &str, result: Result<(), Refusal>) {
        if let Err(Refusal { error, .. }) = result
            && self.warnings.allow(kind.to_owned(), Instant::now()).is_some()
        {
            tracing::warn!("cannot bring the fleet's topic up to date: {error}");
        }
    }
}

impl Job<'_> {
    fn run(self, host: &Host, link: &Link) -> Result<(), Refusal> {
        match self {
            Self::Publish(entry) => {
                tracing::info!(processor = entry.processor, "publishing the fleet's version again");
                link.publish(&entry).map(drop)
            }
            Self::Upload(slot, digest) => {
                link.upload(&digest, &host.file_of(&slot.store, &digest)?.bytes)
            }
            Self::Delete(names) => link.delete(&names),
        }
    }
}

fn repairs<'a>(view: &View, slot: &'a Slot, key: usize) -> Vec<Job<'a>> {
    let (control, name) = (&view.control, slot.handle.name());
    let is_at_hand = |digest: &String| slot.store.has(digest) || control.has_handler(digest);
    let uploads = control.missing_handlers(name, key).into_iter().filter(is_at_hand);
    let entry = control.missing_entry(name, key).map(|entry| Job::Publish(Box::new(entry)));
    entry.into_iter().chain(uploads.map(|digest| Job::Upload(slot, digest))).collect()
}

impl Host {
    /// Each host judges the canary by its own records, and one that finds it worse ends it for all.
    fn retire_failed_canary(&self, link: &Link, slot: &Slot) -> Result<(), Refusal> {
        let Some(running) = slot.running().ok().filter(|running| running.score().lost) else {
            return Ok(());
        };
        let (Some(canary), mut is_ours) = (&running.history.canary, false) else { return Ok(()) };
        link.change(slot.handle.name(), |wanted| {
            let score = total_score(&link.view(), slot, &wanted.history);
            let done = wanted.history.fail_canary(canary, score);
            is_ours = done.is_some();
            done.iter().for_each(|done| wanted.logbook.note(&Caller::host(&self.id()), done));
            Ok(())
        })?;
        if is_ours {
            tracing::warn!(processor = slot.handle.name(), "{CANARY_FAILED}");
        }
        Ok(())
    }

    /// A configured file becomes the fleet's once every live host has started with it.
    fn adopt_configured(&self, link: &Link, slot: &Slot) -> Result<(), Refusal> {
        let (name, Ok(running)) = (slot.handle.name(), slot.running()) else { return Ok(()) };
        let configured = &running.history.configured;
        let file = configured.parse().expect("this host has worked it out");
        let adopted = |view: &View, history: &History| {
            let now = Instant::now();
            let hosts = || view.peers.live(now).filter(|peer| peer.processor(name).is_some());
            let has_it = |it: &ProcessorStatus| {
                it.deployment.configured == *configured && !it.handler.is_empty()
            };
            let all_have_it = hosts().filter_map(|peer| peer.processor(name)).all(has_it);
            let allows_deploys = hosts().any(|peer: &Peer| peer.beat.status.api_deploys);
            let (mut new, score): (_, Score) = (history.clone(), total_score(view, slot, history));
            new.take_configured(file, allows_deploys, score);
            (view.peers.has_heard_all(now) && all_have_it && new != *history).then_some(new)
        };
        let is_due = {
            let view = link.view();
            view.control.confirmed(name).and_then(|it| adopted(&view, &it.wanted.history)).is_some()
        };
        if is_due {
            link.change(name, |wanted| {
                if let Some(history) = adopted(&link.view(), &wanted.history) {
                    let done = format!(
                        "found that every host has the configured file {}",
                        short_digest(configured)
                    );
                    wanted.logbook.note(&Caller::host(&self.id()), &done);
                    wanted.history = history;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
