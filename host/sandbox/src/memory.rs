//! `guest_memory`: one budget for the instances of all processors.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use slab::Slab;

use crate::guest::Instance;

pub struct GuestMemory {
    limit: usize,
    used: AtomicUsize,
    tenants: Mutex<Vec<Weak<Tenant>>>,
    next_turn: AtomicU64,
}

/// One processor's instances.
pub struct Tenant {
    memory: Arc<GuestMemory>,
    used: AtomicUsize,
    seats: Mutex<Slab<Arc<Seat>>>,
    /// Least recently used first.
    pub idle: Mutex<Vec<Instance>>,
}

/// What the host knows of an instance while someone else holds it.
#[derive(Default)]
pub struct Seat {
    bytes: AtomicUsize,
    /// When it was last taken for a run, as a place in line.
    turn: AtomicU64,
    evicted: AtomicBool,
    /// Its call has just been polled again, and has not yet used up a time slice.
    pub resumed: AtomicBool,
    pub waker: AtomicWaker,
}

/// Holds a seat's bytes in the budget until it is dropped.
pub struct Tenancy {
    tenant: Weak<Tenant>,
    memory: Arc<GuestMemory>,
    key: usize,
    pub seat: Arc<Seat>,
}

impl GuestMemory {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            used: AtomicUsize::new(0),
            tenants: Mutex::default(),
            next_turn: AtomicU64::new(0),
        }
    }

    pub fn admit_tenant(self: &Arc<Self>) -> Arc<Tenant> {
        let tenant = Arc::new(Tenant {
            memory: self.clone(),
            used: AtomicUsize::new(0),
            seats: Mutex::default(),
            idle: Mutex::default(),
        });
        let mut tenants = self.tenants.lock();
        tenants.retain(|other| other.strong_count() > 0);
        tenants.push(Arc::downgrade(&tenant));
        tenant
    }

    /// Drops idle instances, then cancels calls, until the budget holds. It never waits.
    fn make_room(&self) {
        let mut tenants: Vec<Arc<Tenant>> =
            self.tenants.lock().iter().filter_map(Weak::upgrade).collect();
        while self.used.load(SeqCst) > self.limit {
            tenants.sort_by_cached_key(|tenant| std::cmp::Reverse(tenant.used()));
            if tenants.iter().any(|tenant| tenant.drop_one_idle()) {
                continue;
            }
            // A processor's last call is spared while any has two, and the host's last always is.
            let calls: Vec<_> = tenants.iter().filter_map(|t| Some((t, t.youngest()?))).collect();
            let crowded = calls.iter().find(|(_, (_, count))| *count > 1);
            let youngest = calls.iter().max_by_key(|(_, (seat, _))| seat.turn.load(Relaxed));
            let Some((tenant, (seat, _))) = crowded.or(youngest.filter(|_| calls.len() > 1)) else {
                return;
            };
            seat.evicted.store(true, SeqCst);
            self.vacate(Some(tenant), seat);
            seat.waker.wake();
        }
    }

    fn vacate(&self, tenant: Option<&Arc<Tenant>>, seat: &Seat) {
        let bytes = seat.bytes.swap(0, SeqCst);
        self.used.fetch_sub(bytes, SeqCst);
        if let Some(tenant) = tenant {
            tenant.used.fetch_sub(bytes, SeqCst);
        }
    }
}

impl Tenant {
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn instances(&self) -> usize {
        self.seats.lock().len()
    }

    pub fn seat(self: &Arc<Self>) -> Tenancy {
        let seat = Arc::new(Seat::default());
        self.take_turn(&seat);
        Tenancy {
            tenant: Arc::downgrade(self),
            memory: self.memory.clone(),
            key: self.seats.lock().insert(seat.clone()),
            seat,
        }
    }

    pub fn take_turn(&self, seat: &Seat) {
        seat.turn.store(self.memory.next_turn.fetch_add(1, Relaxed), Relaxed);
    }

    fn drop_one_idle(&self) -> bool {
        let mut idle = self.idle.lock();
        let oldest = (!idle.is_empty()).then(|| idle.remove(0));
        drop(idle);
        oldest.is_some()
    }

    /// The seat that was taken last, and how many are taken.
    fn youngest(&self) -> Option<(Arc<Seat>, usize)> {
        let seats = self.seats.lock();
        let taken = seats.iter().map(|(_, seat)| seat).filter(|seat| !seat.is_evicted());
        let youngest = taken.clone().max_by_key(|seat| seat.turn.load(Relaxed))?;
        Some((youngest.clone(), taken.count()))
    }
}

impl Seat {
    pub fn is_evicted(&self) -> bool {
        self.evicted.load(SeqCst)
    }
}

impl Tenancy {
    /// False if this very instance has to go.
    pub fn grow(&self, bytes: usize) -> bool {
        let Some(tenant) = self.tenant.upgrade().filter(|_| !self.seat.is_evicted()) else {
            return false;
        };
        tenant.used.fetch_add(bytes, SeqCst);
        let used = self.memory.used.fetch_add(bytes, SeqCst) + bytes;
        self.seat.bytes.fetch_add(bytes, SeqCst);
        if used > self.memory.limit {
            self.memory.make_room();
        }
        !self.seat.is_evicted()
    }
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        let tenant = self.tenant.upgrade();
        self.memory.vacate(tenant.as_ref(), &self.seat);
        if let Some(tenant) = tenant {
            tenant.seats.lock().remove(self.key);
        }
    }
}
