//! `guest_memory`: one budget for the instances of all processors.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use slab::Slab;

/// `I` is an instance. Dropping one frees its memory.
pub struct GuestMemory<I> {
    limit: usize,
    used: AtomicUsize,
    pools: Mutex<Vec<Weak<PoolMemory<I>>>>,
    takings: AtomicU64,
}

/// One pool's instances.
pub struct PoolMemory<I> {
    memory: Arc<GuestMemory<I>>,
    used: AtomicUsize,
    states: Mutex<Slab<Arc<InstanceState>>>,
    /// Least recently used first.
    pub idle: Mutex<Vec<I>>,
}

/// What the host knows of an instance while someone else holds it.
#[derive(Default)]
pub struct InstanceState {
    bytes: AtomicUsize,
    /// Counts up with each instance that is taken for a run, so the highest has the newest call.
    taken_at: AtomicU64,
    cancelled: AtomicBool,
    /// Its call has just been polled again, and has not yet used up a time slice.
    pub resumed: AtomicBool,
    /// Its guest has given the thread back at a tick, and not to wait.
    pub has_yielded: AtomicBool,
    /// A gate was interrupted, which may be that of one of its tasks.
    pub is_alerted: AtomicBool,
    /// It has several tasks.
    pub is_shared: AtomicBool,
    /// Of the requests and responses that the host holds for its turns.
    pub body_bytes: AtomicUsize,
    pub waker: AtomicWaker,
}

/// Holds an instance's bytes in the budget until it is dropped.
pub struct Reservation<I> {
    pool: Weak<PoolMemory<I>>,
    memory: Arc<GuestMemory<I>>,
    key: usize,
    pub state: Arc<InstanceState>,
}

impl<I> GuestMemory<I> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            used: AtomicUsize::new(0),
            pools: Mutex::default(),
            takings: AtomicU64::new(0),
        }
    }

    pub fn add_pool(self: &Arc<Self>) -> Arc<PoolMemory<I>> {
        let pool = Arc::new(PoolMemory {
            memory: self.clone(),
            used: AtomicUsize::new(0),
            states: Mutex::default(),
            idle: Mutex::default(),
        });
        let mut pools = self.pools.lock();
        pools.retain(|other| other.strong_count() > 0);
        pools.push(Arc::downgrade(&pool));
        pool
    }

    /// Drops idle instances, then cancels calls, until the budget holds. It never waits.
    fn make_room(&self) {
        let mut pools: Vec<Arc<PoolMemory<I>>> =
            self.pools.lock().iter().filter_map(Weak::upgrade).collect();
        while self.used.load(SeqCst) > self.limit {
            pools.sort_by_cached_key(|pool| std::cmp::Reverse(pool.used()));
            if pools.iter().any(|pool| pool.drop_one_idle()) {
                continue;
            }
            // A processor's last call is spared while any has two, and the host's last always is.
            let calls: Vec<_> = pools.iter().filter_map(|t| Some((t, t.newest()?))).collect();
            let crowded = calls.iter().find(|(_, (_, count))| *count > 1);
            let newest = calls.iter().max_by_key(|(_, (state, _))| state.taken_at.load(Relaxed));
            let Some((pool, (state, _))) = crowded.or(newest.filter(|_| calls.len() > 1)) else {
                return;
            };
            state.cancelled.store(true, SeqCst);
            self.free(Some(pool), state);
            state.waker.wake();
        }
    }

    fn free(&self, pool: Option<&Arc<PoolMemory<I>>>, state: &InstanceState) {
        self.refund(pool, state.bytes.swap(0, SeqCst));
    }

    fn refund(&self, pool: Option<&Arc<PoolMemory<I>>>, bytes: usize) {
        self.used.fetch_sub(bytes, SeqCst);
        if let Some(pool) = pool {
            pool.used.fetch_sub(bytes, SeqCst);
        }
    }
}

impl<I> PoolMemory<I> {
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn instances(&self) -> usize {
        self.states.lock().len()
    }

    pub fn add_instance(self: &Arc<Self>) -> Reservation<I> {
        let state = Arc::new(InstanceState::default());
        self.mark_taken(&state);
        Reservation {
            pool: Arc::downgrade(self),
            memory: self.memory.clone(),
            key: self.states.lock().insert(state.clone()),
            state,
        }
    }

    pub fn mark_taken(&self, state: &InstanceState) {
        state.taken_at.store(self.memory.takings.fetch_add(1, Relaxed), Relaxed);
    }

    pub fn alert(&self) {
        for (_, state) in self.states.lock().iter() {
            state.is_alerted.store(true, SeqCst);
            state.waker.wake();
        }
    }

    fn drop_one_idle(&self) -> bool {
        let mut idle = self.idle.lock();
        let oldest = (!idle.is_empty()).then(|| idle.remove(0));
        drop(idle);
        oldest.is_some()
    }

    /// The instance with the newest call, and at least how many calls those have that are not cancelled.
    fn newest(&self) -> Option<(Arc<InstanceState>, usize)> {
        let states = self.states.lock();
        let taken = states.iter().map(|(_, state)| state).filter(|state| !state.is_cancelled());
        let newest = taken.clone().max_by_key(|state| state.taken_at.load(Relaxed))?;
        Some((
            newest.clone(),
            taken.map(|state| 1 + usize::from(state.is_shared.load(Relaxed))).sum(),
        ))
    }
}

impl InstanceState {
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }
}

impl<I> Reservation<I> {
    /// False if this very instance has to go.
    pub fn grow(&self, bytes: usize) -> bool {
        let Some(pool) = self.pool.upgrade().filter(|_| !self.state.is_cancelled()) else {
            return false;
        };
        pool.used.fetch_add(bytes, SeqCst);
        let used = self.memory.used.fetch_add(bytes, SeqCst) + bytes;
        self.state.bytes.fetch_add(bytes, SeqCst);
        if used > self.memory.limit {
            self.memory.make_room();
        }
        !self.state.is_cancelled()
    }

    /// A cancelled instance has been freed of its bytes already.
    pub fn shrink(&self, bytes: usize) {
        let before = self.state.bytes.update(SeqCst, SeqCst, |held| held.saturating_sub(bytes));
        self.memory.refund(self.pool.upgrade().as_ref(), before.min(bytes));
    }
}

impl<I> Drop for Reservation<I> {
    fn drop(&mut self) {
        let pool = self.pool.upgrade();
        self.memory.free(pool.as_ref(), &self.state);
        if let Some(pool) = pool {
            pool.states.lock().remove(self.key);
        }
    }
}
