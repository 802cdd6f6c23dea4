//! What the control topic says. Every host that reads it comes to the same result, before and after
//! compaction. This is a stored format, laid out in `docs/formats.md`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::seal::{Flaw, Keys, looks_sealed, unpack};
use crate::uploads::{Chunk, Uploads};
use crate::{History, Logbook};

const OUTCOMES_KEPT: usize = 256;
/// Whoever can write to the topic can make up any number of keys.
const MAX_UNREADABLE: usize = 1000;

/// Hosts that find an empty topic within this time of each other are in a race.
const RACE_MS: u64 = 60_000;

/// All that is wanted of one processor.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Wanted {
    pub history: History,
    pub logbook: Logbook,
}

/// A higher one replaces a lower one. Of two that are equal, the first in the topic wins.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Revision {
    /// Counts changes.
    pub number: u64,
    /// Counts how often this change was published again. So a copy outranks a message that lost to the
    /// original, and never a later change.
    pub copy: u64,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Entry {
    pub processor: String,
    /// When a host last found the topic without this processor, in milliseconds since 1970. Revisions
    /// from before and after that cannot be compared, and the later line of them wins.
    pub began_ms: u64,
    /// It is what that host knew then, and nobody has changed it since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_seed: bool,
    pub revision: Revision,
    /// Random, so that compaction never lets one message replace another.
    pub id: String,
    pub wanted: Wanted,
}

impl Entry {
    pub fn first(processor: &str, wanted: Wanted) -> Self {
        let (began_ms, revision) = (crate::now_ms(), Revision { number: 1, copy: 0 });
        Self {
            processor: processor.to_owned(),
            began_ms,
            is_seed: true,
            revision,
            id: crate::random_id(),
            wanted,
        }
    }

    pub fn next(&self, wanted: Wanted) -> Self {
        let revision = Revision { number: self.revision.number + 1, copy: 0 };
        Self { revision, wanted, is_seed: false, ..self.copy() }
    }

    pub fn copy(&self) -> Self {
        let revision = Revision { copy: self.revision.copy + 1, ..self.revision };
        Self { revision, id: crate::random_id(), ..self.clone() }
    }

    /// For one that is only remembered. Another data folder may remember more, and must not undo what
    /// is done from now on.
    pub fn begun_anew(&self) -> Self {
        Self { began_ms: crate::now_ms().max(self.began_ms + 1), is_seed: true, ..self.copy() }
    }

    pub fn name(&self) -> String {
        let Self { processor, revision: Revision { number, copy }, id, .. } = self;
        format!("wanted/{processor}/{number}.{copy}/{id}")
    }
}

struct Known {
    entry: Entry,
    /// The key that it is sealed with, if the topic holds it.
    sealed_with: Option<usize>,
    /// Whether it has been read from the topic, or is only remembered from before this host started.
    was_read: bool,
    /// It has been replayed, spoiled or overtaken, so after compaction a rival may come before it.
    is_in_doubt: bool,
    /// When a host that knew less began anew. This entry has to be published as later than that.
    outbid_ms: Option<u64>,
}

impl Known {
    /// With no key, it is only remembered.
    fn new(entry: Entry, sealed_with: Option<usize>) -> Self {
        Self {
            entry,
            sealed_with,
            was_read: sealed_with.is_some(),
            is_in_doubt: false,
            outbid_ms: None,
        }
    }

    /// The `began_ms` that it needs, if it has been outbid.
    fn time_after_seed(&self) -> Option<u64> {
        self.outbid_ms.map(|theirs| crate::now_ms().max(theirs + 1))
    }

    fn is_outbid_by(&self, other: &Entry) -> bool {
        let is_later = !self.is_in_line_with(other) && other.began_ms > self.entry.began_ms;
        self.was_read
            && is_later
            && other.is_seed
            && other.revision.number < self.entry.revision.number
    }

    fn is_in_line_with(&self, other: &Entry) -> bool {
        self.entry.began_ms.abs_diff(other.began_ms) <= if self.was_read { RACE_MS } else { 0 }
    }
}

#[derive(Default)]
pub struct Control {
    known: BTreeMap<String, Known>,
    /// The names of entries that have lost or been replaced, and are not yet deleted.
    obsolete: BTreeSet<String>,
    /// The names of entries that none of this host's keys opens.
    unreadable: BTreeSet<String>,
    /// Of the last entries, each id with whether it won.
    outcomes: VecDeque<(String, bool)>,
    pub(crate) uploads: Uploads,
}

impl Control {
    /// Nothing older than these is accepted.
    pub fn remembering(entries: Vec<Entry>) -> Self {
        let known = |entry: Entry| (entry.processor.clone(), Known::new(entry, None));
        Self { known: entries.into_iter().map(known).collect(), ..Self::default() }
    }

    /// The topic is about to be read from its start, and may hold anything.
    pub(crate) fn start_over(&mut self) {
        self.known.values_mut().for_each(|known| known.sealed_with = None);
        (self.obsolete, self.unreadable, self.uploads) = Default::default();
    }

    /// `None` is a tombstone.
    pub(crate) fn read(
        &mut self,
        keys: &Keys,
        (offset, written_ms): (i64, u64),
        name: &str,
        value: Option<&[u8]>,
    ) -> Result<(), Flaw> {
        let (key, content) = match value.map(|value| keys.open(name, value)) {
            Some(Ok(opened)) => opened,
            Some(Err(flaw)) => return Err(self.spoil(name, value, flaw)),
            None => return self.delete(name),
        };
        if let Some(chunk) = Chunk::parse(name) {
            return self.uploads.add(chunk, key, offset, written_ms);
        }
        match unpack::<Entry>(&content) {
            Ok(entry) if entry.name() == name => self.judge(entry, key),
            _ => Err(self.spoil(name, value, Flaw::Unknown)),
        }
    }

    /// The newest that this host knows of, even if it is only remembered.
    pub fn entry(&self, processor: &str) -> Option<&Entry> {
        self.known.get(processor).map(|known| &known.entry)
    }

    /// The same, if the topic has held it since this host started.
    pub fn confirmed(&self, processor: &str) -> Option<&Entry> {
        self.known.get(processor).filter(|known| known.was_read).map(|known| &known.entry)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.known.values().map(|known| &known.entry)
    }

    /// Whether hosts with another token may have written one for this processor.
    pub fn has_unreadable(&self, processor: &str) -> bool {
        self.unreadable.iter().any(|name| name.split('/').nth(1) == Some(processor))
    }

    /// A copy of the entry to publish, if the topic does not safely hold it under this key.
    pub fn missing_entry(&self, processor: &str, key: usize) -> Option<Entry> {
        let known = self.known.get(processor).filter(|known| known.was_read)?;
        match known.time_after_seed() {
            // Another host that was cut off may know still more.
            Some(began_ms) => Some(Entry { began_ms, is_seed: true, ..known.entry.copy() }),
            None => {
                (known.is_in_doubt || known.sealed_with != Some(key)).then(|| known.entry.copy())
            }
        }
    }

    /// For a change to `current`. If that has been outbid, the change is its repair too.
    pub(crate) fn next_entry(&self, current: &Entry) -> Entry {
        let later = self.known.get(&current.processor).and_then(Known::time_after_seed);
        Entry {
            began_ms: later.unwrap_or(current.began_ms),
            ..current.next(current.wanted.clone())
        }
    }

    /// Those of its handlers that the topic does not hold under this key, the newest first.
    pub fn missing_handlers(&self, processor: &str, key: usize) -> Vec<String> {
        let named =
            self.confirmed(processor).into_iter().flat_map(|it| it.wanted.history.digests());
        named.rev().filter(|digest| !self.uploads.holds(digest, key)).map(str::to_owned).collect()
    }

    /// Whether all its chunks can be read, under whatever key.
    pub fn has_handler(&self, digest: &str) -> bool {
        self.uploads.find(digest).is_some()
    }

    /// The names of the messages that nothing needs. What cannot be opened is never among them, since
    /// it may be this host that has the wrong token.
    pub fn leftovers(&self, key: usize, now_ms: u64) -> Vec<String> {
        let chunks = self.uploads.leftovers(&self.named_handlers(), key, now_ms);
        self.obsolete.iter().cloned().chain(chunks).collect()
    }

    /// Whether the entry with this id won, once it has been read.
    pub(crate) fn outcome(&self, id: &str) -> Option<bool> {
        self.outcomes.iter().find(|(other, _)| other == id).map(|&(_, won)| won)
    }

    fn judge(&mut self, entry: Entry, key: usize) -> Result<(), Flaw> {
        let wins = match self.known.get_mut(&entry.processor) {
            Some(known) if known.entry.id == entry.id => {
                known.was_read = true;
                self.unreadable.remove(&entry.name());
                let is_replay = known.sealed_with.replace(key).is_some();
                known.is_in_doubt |= is_replay;
                return if is_replay { Err(Flaw::Old) } else { Ok(()) };
            }
            // A host found the topic lost while this one was cut off, and must not undo what this one knows.
            Some(known) if known.is_outbid_by(&entry) => {
                known.outbid_ms = known.outbid_ms.max(Some(entry.began_ms));
                return Ok(());
            }
            Some(known) if !known.is_in_line_with(&entry) => known.entry.began_ms < entry.began_ms,
            // Two hosts have each published what they knew. An original that ties is one that has lost.
            Some(known) if known.entry.revision == entry.revision => {
                known.is_in_doubt |= known.sealed_with.is_none();
                known.sealed_with.is_none() && entry.revision.copy > 0
            }
            Some(known) => known.entry.revision < entry.revision,
            None => true,
        };
        let is_new = self.outcome(&entry.id).is_none();
        self.outcomes.push_back((entry.id.clone(), wins));
        self.outcomes.drain(..self.outcomes.len().saturating_sub(OUTCOMES_KEPT));
        if !wins {
            // What a data folder remembers is no reason to delete what others may be following.
            self.obsolete.extend(self.known[&entry.processor].was_read.then(|| entry.name()));
            let lost_a_race =
                self.known[&entry.processor].entry.revision.number == entry.revision.number;
            return if lost_a_race && is_new { Ok(()) } else { Err(Flaw::Old) };
        }
        self.obsolete.remove(&entry.name());
        // A change that was made before its host read the seed still needs the repair.
        let outbid_ms = self.known.get(&entry.processor).and_then(|old| old.outbid_ms);
        let outbid_ms = outbid_ms.filter(|&theirs| theirs > entry.began_ms + RACE_MS);
        let new = Known { outbid_ms, ..Known::new(entry, Some(key)) };
        if let Some(old) = self.known.insert(new.entry.processor.clone(), new) {
            self.obsolete.extend(old.was_read.then(|| old.entry.name()));
            let named = self.named_handlers();
            let gone = old.entry.wanted.history.digests().filter(|digest| !named.contains(*digest));
            gone.for_each(|digest| self.uploads.forget(digest));
        }
        Ok(())
    }

    /// After compaction, the topic holds this message in place of any other of its name.
    fn spoil(&mut self, name: &str, value: Option<&[u8]>, flaw: Flaw) -> Flaw {
        self.lose(name);
        let parts = Vec::from_iter(name.split('/'));
        let may_be_an_entry = matches!(parts[..], ["wanted", _, _, id] if id.len() == 16);
        if may_be_an_entry
            && value.is_some_and(looks_sealed)
            && self.unreadable.len() < MAX_UNREADABLE
        {
            self.unreadable.insert(name.to_owned());
        }
        flaw
    }

    fn delete(&mut self, name: &str) -> Result<(), Flaw> {
        self.obsolete.remove(name);
        self.unreadable.remove(name);
        if self.lose(name) { Err(Flaw::Deletion) } else { Ok(()) }
    }

    /// Returns whether it was an entry that is in force.
    fn lose(&mut self, name: &str) -> bool {
        Chunk::parse(name).into_iter().for_each(|chunk| self.uploads.remove(&chunk));
        let known = name.split('/').nth(1).and_then(|processor| self.known.get_mut(processor));
        known.filter(|it| it.entry.name() == name).is_some_and(|known| {
            known.is_in_doubt = true;
            known.sealed_with.take().is_some()
        })
    }

    fn named_handlers(&self) -> BTreeSet<String> {
        self.entries().flat_map(|entry| entry.wanted.history.digests()).map(str::to_owned).collect()
    }
}
