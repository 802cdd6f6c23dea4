//! The schemas that outputs are written with, and when each is to be asked about again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::api::{Miss, Registered};
use crate::Sources;

/// How long a subject's latest version is used before the registry is asked for a later one.
const LATEST_LASTS: Duration = Duration::from_secs(60);
/// An output that does not fit is judged by an answer that is at most this old.
const FRESH: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Which schema of a subject.
#[derive(Clone)]
pub enum Pick {
    Latest,
    Version(u32),
    Register(Arc<Sources>),
}

pub struct Subject {
    pub name: String,
    pub pick: Pick,
    pub found: Option<Registered>,
    /// Of the last lookup.
    pub miss: Option<Miss>,
    /// An output did not fit, and waits to hear whether there is a later version.
    pub is_in_doubt: bool,
    is_asking: bool,
    answered: Option<Instant>,
}

impl Pick {
    /// What the registry's cache, and a record that waits, know this schema by.
    pub fn key(&self, subject: &str) -> String {
        match self {
            Self::Latest => [subject, "\n"].concat(),
            Self::Version(version) => format!("{subject}\n{version}"),
            // The entry keeps the files, so no others can have their address.
            Self::Register(sources) => format!("{subject}\n{:p}", Arc::as_ptr(sources)),
        }
    }
}

impl Subject {
    pub fn new(name: &str, pick: &Pick) -> Self {
        let (name, pick) = (name.to_owned(), pick.clone());
        Self {
            name,
            pick,
            found: None,
            miss: None,
            is_in_doubt: false,
            is_asking: false,
            answered: None,
        }
    }

    /// Whether the caller is to ask the registry now, and to tell [`answered`](Self::answered).
    pub fn starts_lookup(&mut self, now: Instant) -> bool {
        let is_due = self.answered.is_none_or(|at| match &self.found {
            Some(_) if !self.is_in_doubt => {
                matches!(self.pick, Pick::Latest) && now >= at + LATEST_LASTS
            }
            _ => now >= at + RETRY_DELAY,
        });
        is_due && !std::mem::replace(&mut self.is_asking, true)
    }

    /// What was found before stays in use, unless a later version has come that the host cannot write.
    pub fn answered(&mut self, answer: Result<Registered, Miss>, now: Instant) {
        self.miss = answer.as_ref().err().cloned();
        let old = self.found.take().filter(|_| !matches!(self.miss, Some(Miss::Unusable(_))));
        self.found = answer.ok().or(old);
        self.is_in_doubt &= matches!(self.miss, Some(Miss::NoAnswer(_)));
        (self.is_asking, self.answered) = (false, Some(now));
    }

    pub fn has_answered_since(&self, since: Instant) -> bool {
        self.answered.is_some_and(|at| since < at) && !matches!(self.miss, Some(Miss::NoAnswer(_)))
    }

    /// An output does not fit. Returns whether a later version may have been registered for it.
    pub fn doubt(&mut self, now: Instant) -> bool {
        let is_fresh = self.has_answered_since(now - FRESH);
        self.is_in_doubt |= matches!(self.pick, Pick::Latest) && !is_fresh;
        self.is_in_doubt
    }
}
