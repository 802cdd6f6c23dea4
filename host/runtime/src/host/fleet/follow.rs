//! Running the versions that the fleet wants. A processor joins its group only once it has them.

use std::time::{Duration, Instant};

use penstock_api::RefusalKind;
use penstock_api::logbook::Pause;
use penstock_fleet::{Entry, History, Link, Peer, View, Wanted};

use super::Fleet;
use crate::StartError;
use crate::host::plan::{Offer, Plan, Ready};
use crate::host::{Host, Slot};

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// After a compile that failed, which may have taken minutes of CPU.
const LONG_RETRY_DELAY: Duration = Duration::from_secs(60);

/// How far one processor has followed its fleet.
#[derive(Default)]
pub(in crate::host) struct Following {
    /// Set until it runs.
    pub offer: Option<Offer>,
    /// The fleet's history that it has taken up last.
    followed: Option<History>,
    pub error: Option<String>,
    /// What it has failed to take up, and when to try that again.
    failed: Option<(Option<History>, Instant)>,
}

impl Following {
    pub fn offered(offer: Offer) -> Self {
        Self { offer: Some(offer), ..Self::default() }
    }

    /// New settings may have mended what failed.
    pub fn try_again(&mut self) {
        self.failed = None;
    }
}

/// Why a processor is not where its fleet is, and how long to wait before the next try.
struct Setback(String, Duration);

impl<E: Into<StartError>> From<E> for Setback {
    fn from(error: E) -> Self {
        let error = error.into();
        let may_pass = matches!(&error, StartError::Refused(it) if it.kind != RefusalKind::Invalid);
        Self(
            error.to_string().replace("\n ", ";"),
            if may_pass { RETRY_DELAY } else { LONG_RETRY_DELAY },
        )
    }
}

impl Slot {
    pub(in crate::host) fn followed(&self) -> Option<History> {
        self.following.lock().followed.clone()
    }
}

impl Host {
    pub(super) fn follow(&self, fleet: &Fleet) {
        // No processor waits for another's compile before it starts.
        for may_compile in [false, true] {
            for slot in self.slots().iter().filter(|slot| !slot.handle.has_ended()) {
                let wanted = wanted_by(&fleet.link, slot);
                let is_resting =
                    |(tried, until): &(_, Instant)| *tried == wanted && Instant::now() < *until;
                let is_due = {
                    let Following { followed, failed, error, .. } = &*slot.following.lock();
                    (wanted.is_none() || *followed != wanted || error.is_some())
                        && !failed.as_ref().is_some_and(is_resting)
                };
                if is_due {
                    let setback = self.step(fleet, slot, may_compile).err();
                    note_setback(&fleet.link, slot, wanted, setback);
                }
            }
        }
    }

    fn step(&self, fleet: &Fleet, slot: &Slot, may_compile: bool) -> Result<(), Setback> {
        let _changing = self.changing.lock();
        let (link, offer) = (&fleet.link, slot.following.lock().offer.clone());
        let wanted = wanted_by(link, slot);
        if offer.is_some() || wanted.is_none() {
            let view = link.view();
            if let Some(trouble) = view.control_trouble() {
                return Err(Setback(trouble.clone(), Duration::ZERO));
            } else if !view.is_current() || !view.peers_are_read() {
                return Ok(());
            }
            require_newest(&view, slot.handle.name())?;
        }
        let Some(wanted) = wanted else { return self.seed(link, slot, offer, may_compile) };
        let ready = match offer {
            Some(offer) => {
                let plan = Plan::new(self, offer, Some(wanted.clone()), None)?;
                let Some(ready) = self.compile(plan, slot, may_compile)? else { return Ok(()) };
                // The fleet may have moved on meanwhile, and the first call must not be to an old version.
                if !wanted_by(link, slot).is_some_and(|now| now.runs_like(&wanted)) {
                    return Ok(());
                }
                fleet.copy_logbook(slot);
                ready
            }
            None => self.ready_for(slot, wanted.clone())?,
        };
        slot.adopt(ready);
        *slot.following.lock() = Following { followed: Some(wanted), ..Following::default() };
        link.announce();
        Ok(())
    }

    fn ready_for(&self, slot: &Slot, wanted: History) -> Result<Ready, Setback> {
        let old = slot.running()?;
        let configured = old.history.configured.parse().expect("this host has worked it out");
        let mut history = wanted.for_host(&old.history, configured);
        history.take_configured(configured, self.allow_deploys().is_ok(), old.score());
        let running = Box::new(self.running_with(slot, &old.setup, history)?);
        Ok(Ready { running, before: old.history })
    }

    /// Makes what this host knows, or would run, the first that the topic says of the processor.
    fn seed(
        &self,
        link: &Link,
        slot: &Slot,
        offer: Option<Offer>,
        may_compile: bool,
    ) -> Result<(), Setback> {
        let (name, topic) = (slot.handle.name(), link.control_topic());
        let remembered = link.view().control.entry(name).map(Entry::begun_anew);
        if link.view().control.has_unreadable(name) {
            let problem = format!(
                "{topic} has a version of this processor that this host's token does not open; fix: give it the `admin.token` of the others, or the fleet's last one in `fleet.earlier_tokens`; if that is lost, give the fleet another name"
            );
            return Err(Setback(problem, RETRY_DELAY));
        } else if offer.is_some() {
            self.require_empty_group(link, slot)?;
        }
        let entry = if let Some(remembered) = remembered {
            remembered
        } else {
            let history = match offer {
                Some(offer) => {
                    match self.compile(Plan::new(self, offer, None, None)?, slot, may_compile)? {
                        Some(ready) => ready.running.history,
                        None => return Ok(()),
                    }
                }
                None => slot.running()?.history,
            };
            let mut logbook = slot.logbook.get();
            logbook.pause = logbook.pause.or_else(|| pause_of_group(link, &slot.config().group));
            Entry::first(name, Wanted { history, logbook })
        };
        if wanted_by(link, slot).is_none() && link.publish(&entry)? {
            tracing::info!(
                processor = name,
                handler = entry.wanted.history.running(),
                "gave the fleet its version"
            );
        }
        Ok(())
    }

    /// Members may run a version that the topic has lost, and they will publish it again.
    fn require_empty_group(&self, link: &Link, slot: &Slot) -> Result<(), Setback> {
        let groups = penstock_cluster::groups::groups(&slot.config()).map_err(|it| it.refusal())?;
        let (mut harmless, topic) = (vec![self.id()], link.control_topic());
        // These have the group under another processor's name, as while one is being renamed.
        let lacks_it = |peer: &&Peer| peer.processor(slot.handle.name()).is_none();
        harmless.extend(
            link.view()
                .peers
                .live(Instant::now())
                .filter(lacks_it)
                .map(|it| it.beat.status.host.clone()),
        );
        match groups
            .iter()
            .flat_map(|group| &group.members)
            .find(|member| !harmless.contains(&member.id))
        {
            Some(member) => Err(Setback(
                format!(
                    "{topic} does not say which version to run, and the group has members, such as {}; fix: stop those hosts, or first have them all run with this `admin.token`, and then add this [fleet] to them by a reload",
                    member.id
                ),
                RETRY_DELAY,
            )),
            None => Ok(()),
        }
    }

    /// `None` if it would be slow, and may not be.
    fn compile(
        &self,
        plan: Plan,
        slot: &Slot,
        may_be_slow: bool,
    ) -> Result<Option<Ready>, StartError> {
        if plan.is_slow(&self.loader) && !may_be_slow {
            return Ok(None);
        } else if plan.is_slow(&self.loader) {
            let processor = slot.handle.name();
            tracing::info!(processor, "compiling the handler; later starts find it cached");
        }
        plan.compile(self, &slot.telemetry).map(Some)
    }
}

/// A processor that takes another's place in its group takes its pause too.
fn pause_of_group(link: &Link, group: &str) -> Option<Pause> {
    let view = link.view();
    let processors = view.peers.live(Instant::now()).flat_map(|peer| &peer.beat.status.processors);
    processors.filter(|it| it.group == group).find_map(|it| it.pause.clone())
}

/// While the topic is being read from its start, what has been read so far may be long out of date.
fn wanted_by(link: &Link, slot: &Slot) -> Option<History> {
    let (has_followed, view) = (slot.followed().is_some(), link.view());
    let entry = view.control.confirmed(slot.handle.name());
    entry.filter(|_| view.is_read() || has_followed).map(|it| it.wanted.history.clone())
}

/// The topic may have been lost, and hold only a replay or nothing, until that host publishes again.
fn require_newest(view: &View, processor: &str) -> Result<(), Setback> {
    let known = view.control.confirmed(processor).map_or(0, |entry| entry.revision.number);
    match view.peers.live(Instant::now()).find(|peer| peer.knows(processor) > known) {
        Some(peer) => {
            let problem =
                format!("waiting for the newer version that {} knows", peer.beat.status.host);
            Err(Setback(problem, Duration::ZERO))
        }
        None => Ok(()),
    }
}

fn note_setback(link: &Link, slot: &Slot, tried: Option<History>, setback: Option<Setback>) {
    let mut following = slot.following.lock();
    following.failed = setback.as_ref().map(|Setback(_, delay)| (tried, Instant::now() + *delay));
    let error = setback.map(|Setback(error, _)| error);
    if error != following.error {
        if let Some(error) = &error {
            tracing::error!(
                processor = slot.handle.name(),
                "cannot take up the fleet's version: {error}"
            );
        }
        following.error = error;
        drop(following);
        link.announce();
    }
}
