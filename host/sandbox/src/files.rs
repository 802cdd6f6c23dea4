//! The files that travel inside a handler, each in a custom section. `docs/formats.md` has the format.

use std::collections::BTreeMap;

use bytes::Bytes;
use penstock_core::text::printable;

/// A section's name is this, the format's version, and the file's absolute path.
pub const SECTION_PREFIX: &str = "penstock:file@";
const VERSION: &str = "1";
const MAX_BYTES: usize = 128 << 20;
const MAX_ENTRIES: usize = 100_000;
const MAX_PATH_BYTES: usize = 1024;

/// A file or a folder, by its index.
#[derive(Clone, Copy, PartialEq)]
pub struct Entry(pub usize);

pub enum Content {
    File(Bytes),
    Folder { parent: Entry, children: BTreeMap<String, Entry> },
}

pub struct Files {
    entries: Vec<Content>,
    bytes: usize,
}

#[derive(Debug)]
pub enum LookupError {
    Missing,
    NotAFolder,
}

impl Entry {
    pub const ROOT: Self = Self(0);
}

impl Files {
    pub fn new() -> Self {
        let root = Content::Folder { parent: Entry::ROOT, children: BTreeMap::new() };
        Self { entries: vec![root], bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.len() == 1
    }

    /// `name` is the section's, after [`SECTION_PREFIX`]. A later file replaces one of its path.
    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<(), String> {
        let shown = || printable(name.as_bytes(), 200);
        let Some((VERSION, path)) = name.split_once('/') else {
            return Err(format!("a newer Penstock wrote {SECTION_PREFIX}{}", shown()));
        };
        self.bytes += content.len();
        if self.bytes > MAX_BYTES {
            return Err(format!("they take more than the limit of {} MiB", MAX_BYTES >> 20));
        } else if path.len() >= MAX_PATH_BYTES {
            return Err(format!("a path is longer than the limit of {MAX_PATH_BYTES} bytes"));
        } else if path.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err(format!("{SECTION_PREFIX}{} has no plain path", shown()));
        }
        let clash = || format!("{SECTION_PREFIX}{} is both a file and a folder", shown());
        let mut at = Entry::ROOT;
        for part in path.split('/') {
            let next = Entry(self.entries.len());
            let Content::Folder { children, .. } = &mut self.entries[at.0] else {
                return Err(clash());
            };
            let parent = std::mem::replace(&mut at, *children.entry(part.into()).or_insert(next));
            if at == next {
                self.entries.push(Content::Folder { parent, children: BTreeMap::new() });
            }
        }
        match &mut self.entries[at.0] {
            Content::Folder { children, .. } if !children.is_empty() => return Err(clash()),
            entry => *entry = Content::File(Bytes::copy_from_slice(content)),
        }
        if self.entries.len() > MAX_ENTRIES {
            return Err(format!(
                "there are more than the limit of {MAX_ENTRIES} files and folders"
            ));
        }
        Ok(())
    }

    pub fn content(&self, entry: Entry) -> &Content {
        &self.entries[entry.0]
    }

    /// Above the root there is only the root again, as on any system.
    pub fn find(&self, from: Entry, path: &str) -> Result<Entry, LookupError> {
        // A guest may pass megabytes of "../", and the host cannot be interrupted while it walks them.
        if path.len() > 4 * MAX_PATH_BYTES {
            return Err(LookupError::Missing);
        }
        path.split('/').try_fold(from, |at, part| match (self.content(at), part) {
            (Content::File(_), _) => Err(LookupError::NotAFolder),
            (Content::Folder { .. }, "" | ".") => Ok(at),
            (Content::Folder { parent, .. }, "..") => Ok(*parent),
            (Content::Folder { children, .. }, name) => {
                children.get(name).copied().ok_or(LookupError::Missing)
            }
        })
    }
}
