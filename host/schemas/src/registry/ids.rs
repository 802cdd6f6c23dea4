//! The ids that records have named and the host has no schema for, and which to ask about next.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::api::Miss;
use crate::frame::SchemaId;

const MAX_IDS: usize = 100_000;
/// With more ids than this in line, one that the registry did not know is not waited for again.
const FLOOD: usize = 50;
const FIRST_DELAY: Duration = Duration::from_millis(500);

/// An id and its context, since each context of a registry has numbers of its own.
pub type FullId = (SchemaId, String);

#[derive(Default)]
pub struct Ids {
    entries: HashMap<FullId, Entry>,
    in_line: usize,
    /// Whether a task is going through the line.
    pub is_served: bool,
}

struct Entry {
    /// That of the first record which named it.
    subject: Option<String>,
    miss: Option<Miss>,
    misses: u32,
    /// Until when the miss stands. That starts to run when a record first hears of it.
    until: Option<Instant>,
    /// Records that have named it since it got in line. Zero if it is not.
    demand: u32,
}

impl Ids {
    /// Notes that a record needs it. Returns what the record is to be told, if it is not just to wait.
    pub fn want(&mut self, id: FullId, subject: Option<&str>, now: Instant) -> Option<Miss> {
        if self.entries.len() >= MAX_IDS && !self.entries.contains_key(&id) {
            // Those that are still needed come back.
            *self = Self { is_served: self.is_served, ..Self::default() };
        }
        let entry = self.entries.entry(id).or_insert_with(|| Entry {
            subject: subject.map(str::to_owned),
            miss: None,
            misses: 0,
            until: None,
            demand: 0,
        });
        let longest =
            Duration::from_secs(if matches!(entry.miss, Some(Miss::NoAnswer(_))) { 4 } else { 30 });
        let delay = (FIRST_DELAY * (1 << entry.misses.saturating_sub(1).min(10))).min(longest);
        if entry.miss.is_some() && now < *entry.until.get_or_insert(now + delay) {
            return entry.miss.clone();
        }
        self.in_line += usize::from(entry.demand == 0);
        entry.demand = entry.demand.saturating_add(1);
        entry.miss.clone().filter(|miss| matches!(miss, Miss::NoAnswer(_)) || self.in_line > FLOOD)
    }

    pub fn any_in_line(&self) -> bool {
        self.in_line > 0
    }

    /// A real schema is likely to be named by many records, and to have a lower id than random bytes.
    pub fn next(&self) -> Option<(FullId, Option<String>)> {
        let in_line = self.entries.iter().filter(|(_, entry)| entry.demand > 0);
        let (id, entry) = in_line
            .min_by_key(|(id, entry)| (entry.misses, Reverse(entry.demand.ilog(8)), id.0))?;
        Some((id.clone(), entry.subject.clone()))
    }

    pub fn answered(&mut self, id: &FullId, miss: Option<Miss>) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        self.in_line -= usize::from(entry.demand > 0);
        (entry.demand, entry.until, entry.misses) = (0, None, entry.misses.saturating_add(1));
        match miss {
            Some(miss) => entry.miss = Some(miss),
            None => _ = self.entries.remove(id),
        }
    }
}
