//! A processor's versions and its canary, and the rules for changing them. They are the same with and
//! without a fleet. This is a stored format, laid out in `docs/formats.md`.

use penstock_api::Refusal;
use penstock_api::deploys::{CanaryStatus, Version};
use penstock_core::text::short_digest;
use penstock_core::{HandlerDigest, Score};
use serde::{Deserialize, Serialize};

const KEPT: usize = 10;

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct History {
    /// The digest of the configured file when it was last read. A deploy stands until this changes.
    pub configured: String,
    /// Oldest first. The last one runs.
    pub versions: Vec<Version>,
    pub canary: Option<CanaryEntry>,
    /// Kept until the next deploy, rollback or new configured handler.
    #[serde(default)]
    pub last_canary: Option<CanaryStatus>,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct CanaryEntry {
    pub digest: String,
    pub percent: u8,
    /// Tells a new try from one that has failed, for a host that missed the end of that one.
    #[serde(default)]
    pub id: u32,
}

/// What an operator asks for.
#[derive(Clone, Copy)]
pub enum Change {
    Deploy(HandlerDigest),
    Canary(HandlerDigest, u8),
    /// With a digest, no other canary is promoted.
    Promote(Option<HandlerDigest>),
    /// Ends the canary if there is one, and else goes back one version. A digest names the one to leave,
    /// so that a request which comes twice, or after a canary has failed, cannot go back too far.
    RollBack(Option<HandlerDigest>),
}

impl History {
    pub fn running(&self) -> &str {
        self.versions.last().map_or("", |version| &version.digest)
    }

    /// Whether the two give every key to the same version.
    pub fn runs_like(&self, other: &Self) -> bool {
        let share = |it: &Self| it.canary.as_ref().map(|it| (it.digest.clone(), it.percent));
        self.running() == other.running() && share(self) == share(other)
    }

    /// The versions, oldest first, and the canary.
    pub fn digests(&self) -> impl DoubleEndedIterator<Item = &str> {
        let canary = self.canary.as_ref().map(|canary| &*canary.digest);
        self.versions.iter().map(|version| &*version.digest).chain(canary)
    }

    /// What a host with this configured file goes by. Unless that is the fleet's file, it is the host's
    /// `own` history: so a new file runs, and a host that has missed one keeps its version.
    pub fn for_host(self, own: &Self, file: HandlerDigest) -> Self {
        if self.configured == file.to_string() {
            self
        } else {
            Self { canary: None, ..own.clone() }
        }
    }

    /// A configured file runs if it is new, or if nothing may be deployed over it. `score`, here and
    /// below, is the present canary's.
    pub fn take_configured(&mut self, file: HandlerDigest, allows_deploys: bool, score: Score) {
        let digest = file.to_string();
        if self.configured != digest || self.versions.is_empty() || !allows_deploys {
            self.last_canary.take_if(|_| self.versions.last().is_none_or(|it| it.digest != digest));
            self.end_canary("replaced", score);
            self.push(&digest, "config");
            self.configured = digest;
        }
    }

    /// Returns what was done, for the logbook. After a refusal, the history must not be used.
    pub fn apply(&mut self, change: Change, score: Score) -> Result<String, Refusal> {
        let (last, before) = (self.last_canary.take(), short_digest(self.running()));
        match change {
            Change::Deploy(digest) => {
                self.end_canary("replaced", score);
                self.push(&digest.to_string(), "api");
                Ok(format!("deployed {} in place of {before}", short_digest(self.running())))
            }
            Change::Canary(digest, percent) => {
                self.start_canary(digest.to_string(), percent, score)
            }
            Change::Promote(digest) => {
                let canary = self.promote(digest, score)?;
                Ok(format!("promoted {} in place of {before}", short_digest(&canary)))
            }
            Change::RollBack(None) if last.is_some_and(|last| last.state == "failed") => {
                Err(Refusal::conflict(
                    "the canary has rolled itself back already",
                    "to leave the current version too, name it in `from`, or with --from",
                ))
            }
            Change::RollBack(from) => self.roll_back(from, score),
        }
    }

    /// Returns what was done, if this is still the canary.
    pub fn fail_canary(&mut self, canary: &CanaryEntry, score: Score) -> Option<String> {
        self.canary.as_ref().filter(|present| *present == canary)?;
        self.end_canary("failed", score);
        let (digest, Score { failures, calls, .. }) = (short_digest(&canary.digest), score);
        Some(format!("rolled back the canary {digest}, which failed {failures} of {calls} calls"))
    }

    fn start_canary(
        &mut self,
        digest: String,
        percent: u8,
        score: Score,
    ) -> Result<String, Refusal> {
        if !(1..=99).contains(&percent) {
            let problem = format!("a canary cannot take {percent}% of the keys");
            return Err(Refusal::invalid(problem, "give 1 to 99"));
        } else if self.running() == digest {
            let problem = "this handler is running already";
            return Err(Refusal::conflict(problem, "give the canary a new one"));
        }
        let done = format!("gave {percent}% of the keys to the canary {}", short_digest(&digest));
        if self.canary.as_ref().is_some_and(|old| old.digest != digest) {
            self.end_canary("replaced", score);
        }
        self.canary.take_if(|old| old.percent != percent || score.lost);
        self.canary.get_or_insert(CanaryEntry { digest, percent, id: fastrand::u32(..) });
        Ok(done)
    }

    fn promote(&mut self, named: Option<HandlerDigest>, score: Score) -> Result<String, Refusal> {
        let Some(CanaryEntry { digest, .. }) = self.canary.clone().filter(|_| !score.lost) else {
            let fix = "see `penstock status` for how the last one ended";
            return Err(Refusal::conflict("no canary is running", fix));
        };
        if let Some(named) = named.filter(|named| named.to_string() != digest) {
            let problem = format!("{named} is not the canary here");
            return Err(Refusal::conflict(problem, "see `penstock status`"));
        }
        self.end_canary("promoted", score);
        self.push(&digest, "api");
        Ok(digest)
    }

    fn roll_back(&mut self, from: Option<HandlerDigest>, score: Score) -> Result<String, Refusal> {
        let newest = self.digests().next_back().unwrap_or_default().to_owned();
        if let Some(from) = from.filter(|from| from.to_string() != newest) {
            let problem = format!("{from} is not the newest version here");
            return Err(Refusal::conflict(problem, "see `penstock status`"));
        } else if self.canary.is_some() {
            self.end_canary("rolled-back", score);
        } else if self.versions.len() > 1 {
            self.versions.pop();
        } else {
            let problem = "there is no earlier version";
            return Err(Refusal::conflict(problem, "deploy the handler that you want"));
        }
        Ok(format!(
            "rolled back from {} to {}",
            short_digest(&newest),
            short_digest(self.running())
        ))
    }

    fn end_canary(&mut self, state: &str, score: Score) {
        if let Some(canary) = self.canary.take() {
            self.last_canary = Some(canary.status(state, score));
        }
    }

    fn push(&mut self, digest: &str, source: &str) {
        if self.running() != digest {
            let (digest, source) = (digest.to_owned(), source.to_owned());
            self.versions.push(Version { digest, source, deployed_at: crate::now_text() });
            self.versions.drain(..self.versions.len().saturating_sub(KEPT));
        }
    }
}

impl CanaryEntry {
    pub fn status(&self, state: &str, score: Score) -> CanaryStatus {
        CanaryStatus {
            digest: self.digest.clone(),
            percent: self.percent,
            state: state.to_owned(),
            calls: score.calls,
            failures: score.failures,
            current_calls: score.current_calls,
            current_failures: score.current_failures,
        }
    }
}
