//! Kept responses, within a size. The one that was used longest ago goes first.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use tokio::time::Instant;

use super::rules::Key;

/// What an entry takes beside its text, and a header likewise.
const ENTRY_BYTES: usize = 500;
const HEADER_BYTES: usize = 150;

#[derive(Default)]
pub struct Store {
    entries: BTreeMap<Arc<Key>, Entry>,
    by_use: BTreeMap<u64, Arc<Key>>,
    uses: u64,
    bytes: usize,
}

struct Entry {
    response: Response<Bytes>,
    until: Instant,
    bytes: usize,
    last_use: u64,
}

impl Store {
    pub fn get(&mut self, key: &Key) -> Option<Response<Bytes>> {
        let entry = self.entries.get_mut(key).filter(|entry| Instant::now() < entry.until)?;
        self.uses += 1;
        let key = self.by_use.remove(&std::mem::replace(&mut entry.last_use, self.uses))?;
        self.by_use.insert(self.uses, key);
        Some(entry.response.clone())
    }

    pub fn put(&mut self, key: Key, response: Response<Bytes>, until: Instant, max_bytes: usize) {
        self.remove(&key);
        let headers = response.headers().iter();
        let headers: usize =
            headers.map(|(name, value)| HEADER_BYTES + name.as_str().len() + value.len()).sum();
        let bytes =
            ENTRY_BYTES + key.url.len() + key.headers.len() + headers + response.body().len();
        (self.uses, self.bytes) = (self.uses + 1, self.bytes + bytes);
        let key = Arc::new(key);
        self.by_use.insert(self.uses, key.clone());
        self.entries.insert(key, Entry { response, until, bytes, last_use: self.uses });
        while self.bytes > max_bytes
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.remove(&oldest);
        }
    }

    /// Drops what is kept for this URL, whatever the headers were.
    pub fn forget(&mut self, url: &str) {
        let first = Key { url: url.to_owned(), headers: Vec::new() };
        let keys = self.entries.range(first..).map(|(key, _)| key).take_while(|key| key.url == url);
        Vec::from_iter(keys.cloned()).iter().for_each(|key| self.remove(key));
    }

    fn remove(&mut self, key: &Key) {
        if let Some(entry) = self.entries.remove(key) {
            self.by_use.remove(&entry.last_use);
            self.bytes -= entry.bytes;
        }
    }
}
