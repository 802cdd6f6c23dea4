//! What the host knows of a registry. No caller waits for it: what is not known yet is looked up in
//! the background, and the caller comes back.

mod api;
mod ids;
mod subjects;

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};
use penstock_core::Pacer;
use penstock_http::Endpoint;

use self::api::{Api, context_of};
pub use self::api::{Miss, Registered};
use self::ids::{FullId, Ids};
pub use self::subjects::Pick;
use self::subjects::Subject;
use crate::frame::SchemaId;
use crate::schema::Schema;

/// Of the schemas that are kept by their ids. Each counts its text, and a little more.
const MAX_CACHED_BYTES: usize = 32 << 20;
const SCHEMA_BYTES: usize = 2 << 10;
const MAX_SUBJECTS: usize = 10_000;
/// Lookups of ids that bring no schema: this many at once, and then one in each interval.
const MISS_BURST: u32 = 50;
const MISS_INTERVAL: Duration = Duration::from_millis(100);

pub struct Registry {
    api: Mutex<Arc<Api>>,
    /// With the bytes that each counts.
    schemas: RwLock<HashMap<FullId, (Schema, usize)>>,
    ids: Mutex<Ids>,
    /// By [`Pick::key`].
    subjects: Mutex<HashMap<String, Subject>>,
    misses: Mutex<Pacer>,
    warnings: Mutex<Pacer>,
}

/// The error is the last thing that went wrong. `None` is a lookup that is under way.
pub type Lookup<T> = Result<T, Option<Miss>>;

impl Registry {
    /// All processors share what is known, and it outlasts a reload, also one that changes the login.
    pub fn shared(endpoint: &Endpoint) -> Result<Arc<Self>, String> {
        static ALL: Mutex<Vec<Weak<Registry>>> = Mutex::new(Vec::new());
        let mut all = ALL.lock();
        all.retain(|registry| registry.strong_count() > 0);
        if let Some(found) = all
            .iter()
            .filter_map(Weak::upgrade)
            .find(|other| other.api().endpoint.url() == endpoint.url())
        {
            if found.api().endpoint != *endpoint {
                *found.api.lock() = Arc::new(Api::new(endpoint)?);
            }
            return Ok(found);
        }
        let new = Arc::new(Self {
            api: Mutex::new(Arc::new(Api::new(endpoint)?)),
            schemas: RwLock::default(),
            ids: Mutex::default(),
            subjects: Mutex::default(),
            misses: Mutex::new(Pacer::new(MISS_BURST, MISS_INTERVAL)),
            warnings: Mutex::new(Pacer::new(5, Duration::from_secs(10))),
        });
        all.push(Arc::downgrade(&new));
        Ok(new)
    }

    pub fn api(&self) -> Arc<Api> {
        self.api.lock().clone()
    }

    pub fn by_id(self: &Arc<Self>, id: SchemaId, subject: Option<&str>) -> Lookup<Schema> {
        let id = (id, context_of(subject.unwrap_or_default()).to_owned());
        if let Some((schema, _)) = self.schemas.read().get(&id) {
            return Ok(schema.clone());
        }
        let mut ids = self.ids.lock();
        let miss = ids.want(id, subject, Instant::now());
        if ids.any_in_line() && !std::mem::replace(&mut ids.is_served, true) {
            tokio::spawn(self.clone().look_up_ids());
        }
        Err(miss)
    }

    pub fn by_subject(self: &Arc<Self>, subject: &str, pick: &Pick) -> Lookup<Registered> {
        let (key, mut subjects) = (pick.key(subject), self.subjects.lock());
        if subjects.len() >= MAX_SUBJECTS && !subjects.contains_key(&key) {
            let unneeded = subjects
                .iter()
                .min_by_key(|(_, other)| other.found.is_some())
                .map(|(key, _)| key.clone());
            subjects.remove(&unneeded.unwrap_or_default());
        }
        let entry = subjects.entry(key).or_insert_with(|| Subject::new(subject, pick));
        self.look_up_if_due(entry);
        entry.found.clone().ok_or_else(|| entry.miss.clone())
    }

    /// An output does not fit this schema. Returns whether it is to wait for a later version.
    pub fn doubt(self: &Arc<Self>, key: &str) -> bool {
        self.subjects.lock().get_mut(key).is_some_and(|entry| {
            let waits = entry.doubt(Instant::now());
            self.look_up_if_due(entry);
            waits
        })
    }

    /// Whether an output that had to wait for this schema can be judged now.
    pub fn has_answer(self: &Arc<Self>, key: &str) -> Lookup<()> {
        let mut subjects = self.subjects.lock();
        let Some(entry) = subjects.get_mut(key) else { return Ok(()) };
        self.look_up_if_due(entry);
        (entry.found.is_some() && !entry.is_in_doubt)
            .then_some(())
            .ok_or_else(|| entry.miss.clone())
    }

    pub fn has_answered_since(&self, key: &str, since: Instant) -> bool {
        self.subjects.lock().get(key).is_some_and(|entry| entry.has_answered_since(since))
    }

    fn look_up_if_due(self: &Arc<Self>, entry: &mut Subject) {
        if !entry.starts_lookup(Instant::now()) {
            return;
        }
        let (registry, name, pick) = (self.clone(), entry.name.clone(), entry.pick.clone());
        tokio::spawn(async move {
            let answer = match &pick {
                Pick::Latest => registry.api().by_subject(&name, None).await,
                Pick::Version(version) => registry.api().by_subject(&name, Some(*version)).await,
                Pick::Register(sources) => registry.api().register(&name, sources).await,
            };
            answer.as_ref().err().into_iter().for_each(|miss| registry.warn(miss));
            if let Some(entry) = registry.subjects.lock().get_mut(&pick.key(&name)) {
                entry.answered(answer, Instant::now());
            }
        });
    }

    async fn look_up_ids(self: Arc<Self>) {
        while let Some((id, subject)) = self.next_id() {
            let miss = self
                .api()
                .by_id(id.0, subject.as_deref())
                .await
                .map(|found| self.keep(id.clone(), found))
                .err();
            self.ids.lock().answered(&id, miss.clone());
            if let Some(miss) = miss {
                self.warn(&miss);
                while self.misses.lock().allow(Instant::now()).is_none() {
                    tokio::time::sleep(MISS_INTERVAL).await;
                }
            }
        }
    }

    fn next_id(&self) -> Option<(FullId, Option<String>)> {
        let mut ids = self.ids.lock();
        let next = ids.next();
        ids.is_served = next.is_some();
        next
    }

    /// When the cache is full, any schemas go. Those that are in use come back.
    fn keep(&self, id: FullId, Registered { schema, bytes, .. }: Registered) {
        let (mut schemas, mut total) = (self.schemas.write(), 0);
        schemas.retain(|_, (_, bytes)| {
            total += *bytes;
            total <= MAX_CACHED_BYTES
        });
        schemas.insert(id, (schema, SCHEMA_BYTES + bytes));
    }

    fn warn(&self, miss: &Miss) {
        if let Some(suppressed) = self.warnings.lock().allow(Instant::now()) {
            tracing::warn!(suppressed = (suppressed > 0).then_some(suppressed), "{}", miss.text());
        }
    }
}
