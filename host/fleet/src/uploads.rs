//! Where the control topic holds each handler. Only offsets are kept, and a handler is read when it is needed.

use std::collections::{BTreeMap, BTreeSet};

use crate::Flaw;

pub const CHUNK_BYTES: usize = 512 << 10;
/// An upload that nothing names may be staged, and waiting for its deploy.
const STRAY_LIFETIME_MS: u64 = 3_600_000;

/// What a chunk's name says.
pub struct Chunk {
    pub digest: String,
    /// Random, so that two uploads of one handler cannot replace or delete each other's chunks.
    pub upload: String,
    pub index: usize,
    pub count: usize,
}

impl Chunk {
    pub fn name(&self) -> String {
        format!("chunk/{}/{}/{}/{}", self.digest, self.upload, self.index, self.count)
    }

    pub fn parse(name: &str) -> Option<Self> {
        let ["chunk", digest, upload, index, count] = name.split('/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (index, count) = (index.parse().ok()?, count.parse().ok()?);
        let chunk = Self { digest: digest.to_owned(), upload: upload.to_owned(), index, count };
        (index < count && chunk.name() == name).then_some(chunk)
    }
}

struct Upload {
    count: usize,
    /// By the chunk's index.
    offsets: BTreeMap<usize, i64>,
    sealed_with: usize,
    written_ms: u64,
    /// Its version has left the history, so some host may be deleting it right now.
    is_forgotten: bool,
}

impl Upload {
    fn is_whole(&self) -> bool {
        self.offsets.len() == self.count
    }
}

/// By digest, and then by upload.
#[derive(Default)]
pub struct Uploads(BTreeMap<String, BTreeMap<String, Upload>>);

impl Uploads {
    pub fn add(
        &mut self,
        chunk: Chunk,
        key: usize,
        offset: i64,
        written_ms: u64,
    ) -> Result<(), Flaw> {
        let upload =
            self.0.entry(chunk.digest).or_default().entry(chunk.upload).or_insert(Upload {
                count: chunk.count,
                offsets: BTreeMap::new(),
                sealed_with: key,
                written_ms,
                is_forgotten: false,
            });
        upload.offsets.insert(chunk.index, offset).map_or(Ok(()), |_| Err(Flaw::Old))
    }

    pub fn remove(&mut self, chunk: &Chunk) {
        let Some(uploads) = self.0.get_mut(&chunk.digest) else { return };
        if let Some(upload) = uploads.get_mut(&chunk.upload).filter(|it| it.count == chunk.count) {
            upload.offsets.remove(&chunk.index);
        }
        uploads.retain(|_, upload| !upload.offsets.is_empty());
        self.0.retain(|_, uploads| !uploads.is_empty());
    }

    pub fn forget(&mut self, digest: &str) {
        let uploads = self.0.get_mut(digest).into_iter().flat_map(BTreeMap::values_mut);
        uploads.for_each(|upload| upload.is_forgotten = true);
    }

    /// Whether the handler is there to stay, under this key.
    pub fn holds(&self, digest: &str, key: usize) -> bool {
        self.kept(digest, key).is_some()
    }

    /// The offsets of a whole upload's chunks, in the handler's order.
    pub fn find(&self, digest: &str) -> Option<Vec<i64>> {
        let whole = self.0.get(digest)?.values().filter(|upload| upload.is_whole());
        Some(whole.min_by_key(|upload| upload.is_forgotten)?.offsets.values().copied().collect())
    }

    pub fn leftovers(&self, named: &BTreeSet<String>, key: usize, now_ms: u64) -> Vec<String> {
        let mut names = Vec::new();
        for (digest, uploads) in &self.0 {
            let kept = self.kept(digest, key);
            let is_left_over = |(id, upload): &(&String, &Upload)| match named.contains(digest) {
                true => kept.is_some_and(|kept| kept != *id),
                false => {
                    upload.is_forgotten || now_ms.abs_diff(upload.written_ms) > STRAY_LIFETIME_MS
                }
            };
            for (id, Upload { count, offsets, .. }) in uploads.iter().filter(is_left_over) {
                names.extend(offsets.keys().map(|&index| {
                    Chunk { digest: digest.clone(), upload: id.clone(), index, count: *count }
                        .name()
                }));
            }
        }
        names
    }

    /// The one that was whole first. Hosts must agree on it however far each has read, or they would
    /// delete each other's choice.
    fn kept(&self, digest: &str, key: usize) -> Option<&String> {
        let uploads = self.0.get(digest)?.iter();
        let fit =
            uploads.filter(|(_, it)| it.is_whole() && it.sealed_with == key && !it.is_forgotten);
        fit.min_by_key(|(_, upload)| upload.offsets.values().max()).map(|(id, _)| id)
    }
}
