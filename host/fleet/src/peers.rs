//! What the status topic says: which hosts there are, and what they ask of each other.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use penstock_api::held::{Selection, Treatment};
use penstock_api::status::{HostStatus, ProcessorStatus};
use serde::{Deserialize, Serialize};

use crate::Flaw;

const SILENT_AFTER: Duration = Duration::from_secs(10);
/// A silent host is listed for this long. A beat that is older than this by its own clock is ignored.
const REMEMBERED: Duration = Duration::from_secs(600);
/// A call is carried out only this long after the beat that it names was sent.
const CALL_LIFETIME: Duration = Duration::from_secs(15);

/// What a host publishes every few seconds.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Beat {
    /// Counts this run's beats.
    pub number: u64,
    pub is_last: bool,
    /// The ids of the keys that it accepts.
    pub keys: Vec<String>,
    /// The number of the newest revision that it knows, for each processor.
    pub revisions: BTreeMap<String, u64>,
    pub status: HostStatus,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Call {
    pub id: String,
    /// The runs that are to answer, each with its last beat that the caller has heard. That dates the
    /// call by the callee's own clock.
    pub targets: BTreeMap<String, u64>,
    pub processor: String,
    pub ask: Ask,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Stage { digest: String, is_canary: bool },
    Held,
    Remedy(Treatment, Selection),
    Logs,
}

/// One run of a host, which may be this one.
#[derive(Clone)]
pub struct Peer {
    pub beat: Beat,
    first_heard: Instant,
    pub heard: Instant,
}

impl Peer {
    /// This host, as it is now.
    pub fn of(status: HostStatus, now: Instant) -> Self {
        Self { beat: Beat { status, ..Beat::default() }, first_heard: now, heard: now }
    }

    pub fn is_live(&self, now: Instant) -> bool {
        now < self.heard + SILENT_AFTER
    }

    pub fn processor(&self, name: &str) -> Option<&ProcessorStatus> {
        self.beat.status.processors.iter().find(|processor| processor.name == name)
    }

    pub fn knows(&self, processor: &str) -> u64 {
        self.beat.revisions.get(processor).copied().unwrap_or(0)
    }
}

pub struct Peers {
    own_run: String,
    by_run: BTreeMap<String, Peer>,
    /// This host's recent beats, each with when it was sent.
    sent: VecDeque<(u64, Instant)>,
    /// Since when, and until when, its own beats have shown that it hears all that is said.
    in_touch: Option<(Instant, Instant)>,
    /// The ids of recent calls, each with when it came.
    calls: BTreeMap<String, Instant>,
}

impl Peers {
    pub(crate) fn new(own_run: String) -> Self {
        let (by_run, sent, calls) = Default::default();
        Self { own_run, by_run, sent, in_touch: None, calls }
    }

    /// Returns the beat's number.
    pub(crate) fn send_beat(&mut self, now: Instant) -> u64 {
        let number = self.sent.back().map_or(1, |(last, _)| last + 1);
        self.sent.retain(|&(_, at)| now < at + CALL_LIFETIME);
        self.sent.push_back((number, now));
        number
    }

    /// One that is `from_before` this host began to read is dated by its own clock. Returns whether
    /// the host is new.
    pub(crate) fn hear_beat(
        &mut self,
        beat: Beat,
        from_before: bool,
        (now, now_ms): (Instant, u64),
    ) -> Result<bool, Flaw> {
        self.by_run.retain(|_, peer| now < peer.heard + REMEMBERED);
        let (run, at_ms) = (beat.status.run.clone(), beat.status.at_ms);
        let old = self.by_run.get(&run);
        if old.is_some_and(|old| old.beat.number >= beat.number) {
            return Err(Flaw::Old);
        } else if Duration::from_millis(now_ms.abs_diff(at_ms)) >= REMEMBERED {
            return Err(Flaw::OutOfTime);
        }
        let age = Duration::from_millis(if from_before { now_ms.saturating_sub(at_ms) } else { 0 });
        let heard = now.checked_sub(age).ok_or(Flaw::OutOfTime)?;
        let first_heard = old.map_or(heard, |old| old.first_heard);
        if let Some(sent) = self.sent_at(beat.number).filter(|_| run == self.own_run) {
            let since = self.in_touch.filter(|&(_, until)| now < until).map_or(now, |span| span.0);
            self.in_touch = Some((since, sent + SILENT_AFTER));
        }
        Ok(self.by_run.insert(run, Peer { beat, first_heard, heard }).is_none())
    }

    /// Returns whether this host is to answer it.
    pub(crate) fn hear_call(&mut self, call: &Call, now: Instant) -> Result<bool, Flaw> {
        let Some(&beat) = call.targets.get(&self.own_run) else { return Ok(false) };
        self.calls.retain(|_, &mut at| now < at + REMEMBERED);
        let is_fresh = self.sent_at(beat).is_some_and(|sent| now < sent + CALL_LIFETIME);
        // One that is merely late, as after a freeze, is no cause for alarm.
        self.calls.insert(call.id.clone(), now).map_or(Ok(is_fresh), |_| Err(Flaw::Old))
    }

    /// Live and silent ones, but none that has stopped, or that a later run of its host has replaced.
    pub fn listed(&self, now: Instant) -> impl Iterator<Item = &Peer> {
        self.by_run.values().filter(move |peer| {
            let replaces = |other: &Peer| {
                other.beat.status.host == peer.beat.status.host && other.first_heard > peer.heard
            };
            !peer.beat.is_last
                && now < peer.heard + REMEMBERED
                && !self.by_run.values().any(replaces)
        })
    }

    /// In the order of their runs, which is the same on every host.
    pub fn live(&self, now: Instant) -> impl Iterator<Item = &Peer> {
        self.listed(now).filter(move |peer| peer.is_live(now))
    }

    /// The live ones but for this host.
    pub fn others(&self, now: Instant) -> impl Iterator<Item = &Peer> {
        self.live(now).filter(|peer| peer.beat.status.run != self.own_run)
    }

    /// Never this host, which acts on its own records whether or not it hears itself.
    pub fn silent(&self, now: Instant) -> impl Iterator<Item = &Peer> {
        self.listed(now)
            .filter(move |peer| !peer.is_live(now) && peer.beat.status.run != self.own_run)
    }

    /// Unless this host hears its own beats, the silence of others means nothing.
    pub fn is_in_touch(&self, now: Instant) -> bool {
        self.in_touch.is_some_and(|(_, until)| now < until)
    }

    /// Whether it has been in touch for so long that every live host must have been heard.
    pub fn has_heard_all(&self, now: Instant) -> bool {
        self.in_touch.is_some_and(|(since, until)| (since + SILENT_AFTER..until).contains(&now))
    }

    /// The first of these keys that the most hosts accept. So hosts with a new token go on with the old
    /// one until the last of the others has gone. A silent one may be back, and a stranger counts least.
    pub(crate) fn common_key(&self, ids: &[String], now: Instant) -> usize {
        let support = |place: &usize| {
            let accepting =
                || self.listed(now).filter(|peer| peer.beat.keys.contains(&ids[*place]));
            (
                accepting().filter(|peer| !peer.beat.revisions.is_empty()).count(),
                accepting().count(),
            )
        };
        // Of equals, this gives the last.
        (0..ids.len()).rev().max_by_key(support).unwrap_or(0)
    }

    fn sent_at(&self, number: u64) -> Option<Instant> {
        self.sent.iter().find(|(other, _)| *other == number).map(|&(_, at)| at)
    }
}
