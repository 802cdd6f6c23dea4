//! A processor's pause, and who has done what to it. This is a stored format, laid out in
//! `docs/formats.md`.

use penstock_api::logbook::{Action, Pause};
use penstock_core::text::printable;
use serde::{Deserialize, Serialize};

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
        self.actions.insert(0, Action { at: crate::now_text(), by, from, what });
        self.actions.truncate(KEPT);
    }

    /// A second pause leaves the first one's record, unless it gives another reason.
    pub fn pause(&mut self, caller: &Caller, reason: Option<&str>) {
        let reason = reason.map(|text| printable(text.as_bytes(), ACTION_BYTES));
        if self.pause.as_ref().is_none_or(|old| reason.is_some() && reason != old.reason) {
            self.note(
                caller,
                &reason.as_ref().map_or("paused".into(), |it| format!("paused: {it}")),
            );
            self.pause = Some(Pause { by: caller.name.clone(), at: crate::now_text(), reason });
        }
    }

    /// Takes up a pause that was made outside the fleet's topic, with its action.
    pub fn take_pause_of(&mut self, other: &Self) {
        if self.pause.is_none() && other.pause.is_some() {
            self.pause.clone_from(&other.pause);
            let action = other.actions.iter().find(|action| action.what.starts_with("paused"));
            self.actions.splice(..0, action.cloned());
            self.actions.truncate(KEPT);
        }
    }

    pub fn resume(&mut self, caller: &Caller) {
        if self.pause.take().is_some() {
            self.note(caller, "resumed");
        }
    }
}
