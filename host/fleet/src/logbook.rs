//! A processor's pause, and who has done what to it. This is a stored format, laid out in
//! `docs/formats.md`.

use std::time::SystemTime;

use penstock_api::logbook::{Action, Pause};
use penstock_core::text::printable;
use serde::{Deserialize, Serialize};

const PAUSED: &str = "paused";
const RESUMED: &str = "resumed";
const KEPT: usize = 100;
const ACTION_BYTES: usize = 600;

#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Logbook {
    pub pause: Option<Pause>,
    /// Newest first.
    pub actions: Vec<Action>,
}

/// Who asks for a change. The name is only what they say it is.
#[derive(Clone)]
pub struct Caller {
    pub name: String,
    pub address: Option<String>,
}

impl Caller {
    pub fn host(id: &str) -> Self {
        Self { name: format!("the host {id}"), address: None }
    }
}

impl Logbook {
    pub fn note(&mut self, caller: &Caller, what: &str) {
        let (by, from) = (caller.name.clone(), caller.address.clone());
        let what = printable(what.as_bytes(), ACTION_BYTES);
        let at = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        self.actions.insert(0, Action { at, by, from, what });
        self.actions.truncate(KEPT);
    }

    /// A second pause is noted, but leaves the first one's record unless it gives another reason.
    pub fn pause(&mut self, caller: &Caller, reason: Option<&str>) {
        let reason = reason.map(|text| printable(text.as_bytes(), ACTION_BYTES));
        self.note(caller, &reason.as_ref().map_or(PAUSED.into(), |it| format!("{PAUSED}: {it}")));
        self.set_pause(Pause { by: caller.name.clone(), at: crate::now_text(), reason });
    }

    /// Takes up a pause that was made outside the fleet's topic, with its action, unless it has that already.
    pub fn take_pause_of(&mut self, other: &Self) {
        let action = other.last(PAUSED);
        if let Some(pause) =
            other.pause.clone().filter(|_| action.is_none_or(|it| !self.actions.contains(it)))
        {
            self.set_pause(pause);
            self.actions.splice(..0, action.cloned());
            self.actions.truncate(KEPT);
        }
    }

    /// Whether it has a resume that came after the other's pause, and that the other has not heard of.
    pub fn has_ended_pause_of(&self, other: &Self) -> bool {
        let both = self.last(RESUMED).zip(other.last(PAUSED));
        both.is_some_and(|(resume, pause)| resume.at > pause.at && !other.actions.contains(resume))
    }

    pub fn resume(&mut self, caller: &Caller) {
        if self.pause.is_some() {
            self.resume_anyway(caller);
        }
    }

    /// Even with no pause, so that it ends one which a silent host has yet to tell of.
    pub fn resume_anyway(&mut self, caller: &Caller) {
        self.pause = None;
        self.note(caller, RESUMED);
    }

    fn set_pause(&mut self, new: Pause) {
        self.pause.take_if(|old| new.reason.is_some() && new.reason != old.reason);
        self.pause.get_or_insert(new);
    }

    fn last(&self, deed: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.what.starts_with(deed))
    }
}
