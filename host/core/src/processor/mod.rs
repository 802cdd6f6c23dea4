mod assignment;
mod commits;
mod cuts;
mod dispatch;
mod fetches;
mod handover;
mod invariants;
mod lease;
mod operator;
mod state;
mod subscription;
mod throttle;
mod writes;

use std::collections::BTreeMap;
use std::time::Duration;

use self::assignment::Assignment;
use self::commits::Commits;
use self::cuts::Cuts;
use self::dispatch::Dispatch;
use self::lease::Lease;
use self::subscription::Subscription;
pub use self::subscription::TopicList;
use self::writes::Writes;
use crate::canary::Canary;
use crate::ownership::{Ownership, Shared};
use crate::{
    Epoch, Event, Histogram, PartitionStatus, Produce, ProduceError, SendId, Settings, Time,
    TopicPartition, Totals,
};

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

/// Everything that one processor decides about delivery.
///
/// Each turn of the caller's loop goes like this:
///
/// 1. [`handle_time`](Self::handle_time), with the current time.
/// 2. Any other inputs: the `handle_*` methods, and an operator's requests.
/// 3. [`poll_event`](Self::poll_event), [`poll_run`](Self::poll_run),
///    [`poll_produce`](Self::poll_produce) and [`poll_commit`](Self::poll_commit), each until it
///    returns `None`, and now and then [`poll_subscription`](Self::poll_subscription). Under
///    exactly-once, [`poll_cut`](Self::poll_cut) takes the place of the last two, and goes first.
///    With a database, there is [`poll_write`](Self::poll_write) too.
/// 4. Sleep until there is input, or until [`next_timeout`](Self::next_timeout).
///
/// Input for an epoch that has ended is ignored, so callers need not filter it.
#[derive(Clone, Debug)]
pub struct Processor {
    shared: Shared,
    subscription: Subscription,
    assignment: Assignment,
    lease: Lease,
    is_stopping: bool,
    ownerships: BTreeMap<Epoch, Box<Ownership>>,
    next_epoch: u64,
    draining: Vec<Epoch>,
    dispatch: Dispatch,
    commits: Commits,
    cuts: Cuts,
    writes: Writes,
    canary: Option<Canary>,
    canaries_started: u32,
    next_sweep: Time,
}

impl Processor {
    /// `seed` drives jitter and key hashing. Equal seeds and inputs give equal behaviour.
    pub fn new(settings: Settings, now: Time, seed: u64) -> Self {
        Self {
            dispatch: Dispatch::new(&settings),
            writes: Writes::new(settings.writers),
            shared: Shared::new(settings, now, seed),
            subscription: Subscription::default(),
            assignment: Assignment::default(),
            lease: Lease::default(),
            is_stopping: false,
            ownerships: BTreeMap::new(),
            next_epoch: 0,
            draining: Vec::new(),
            commits: Commits::default(),
            cuts: Cuts::default(),
            canary: None,
            canaries_started: 0,
            next_sweep: now + SWEEP_INTERVAL,
        }
    }

    pub fn handle_time(&mut self, now: Time) {
        self.shared.agenda.now = self.shared.agenda.now.max(now);
        self.shared.flow.wake_at.take_if(|at| *at <= now);
        self.check_lease();
        while let Some((due, epoch, timer)) = self.shared.agenda.pop_timer_due_by(now) {
            self.update(epoch, |owned, shared| owned.timer_fired(due, timer, shared));
        }
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_INTERVAL;
            self.shared.flow.hottest.roll(now);
            self.sweep();
        }
    }

    pub fn next_timeout(&self) -> Time {
        let timer = self.shared.agenda.next_timer();
        let timer = timer.min(self.shared.flow.wake_at.unwrap_or(Time::NEVER));
        let sweep = if self.ownerships.is_empty() { Time::NEVER } else { self.next_sweep };
        timer
            .min(sweep)
            .min(self.next_handover_timeout())
            .min(self.next_cut())
            .min(self.next_write())
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        if self.shared.agenda.events.is_empty() {
            self.advance_drains();
            self.ask_questions();
        }
        // A fetch starts only once every earlier stop has been carried out.
        if self.shared.agenda.events.is_empty() {
            self.start_next_fetch();
        }
        self.shared.agenda.events.pop_front()
    }

    pub fn poll_produce(&mut self) -> Option<Produce<'_>> {
        if !self.lease.is_held() {
            return None;
        }
        loop {
            let sent = self.shared.outgoing.queue.pop_front()?;
            let owned = self.ownerships.get_mut(&sent.id.epoch).filter(|p| !p.is_committing());
            if owned.is_some_and(|owned| owned.launch(sent, &mut self.shared)) {
                return Some(self.ownerships[&sent.id.epoch].produce(sent));
            }
            // Holding it back may have let a remedy through.
            self.update(sent.id.epoch, |_, _| {});
        }
    }

    pub fn handle_produced(&mut self, id: SendId, result: Result<(), ProduceError>) {
        self.update(id.epoch, |owned, shared| owned.produced(id, result, shared));
    }

    /// The producer keeps trying this send, and knows why it is not confirmed.
    pub fn handle_stalled(&mut self, id: SendId, reason: &str) {
        self.update(id.epoch, |owned, shared| owned.stalled(id, reason, shared));
    }

    pub fn totals(&self) -> Totals {
        self.shared.agenda.totals.clone().with_all_kinds()
    }

    /// From a record's timestamp until it finished.
    pub fn end_to_end(&self) -> &Histogram {
        &self.shared.agenda.end_to_end
    }

    /// What counts against `buffer_memory` right now.
    pub fn buffered_bytes(&self) -> usize {
        self.shared.buffered_bytes()
    }

    /// Every ownership that has yet to be released.
    pub fn partitions(&self) -> impl Iterator<Item = (Epoch, &TopicPartition)> {
        self.ownerships.values().map(|owned| (owned.epoch, &owned.partition))
    }

    pub fn status(&self) -> impl Iterator<Item = PartitionStatus> {
        let status = |owned: &Ownership| {
            let status = owned.status(&self.shared);
            PartitionStatus { oldest: status.oldest.map(|it| self.explain(it)), ..status }
        };
        self.ownerships.values().map(move |owned| status(owned))
    }

    fn epochs(&self) -> Vec<Epoch> {
        self.ownerships.keys().copied().collect()
    }

    fn update_all(&mut self, mut change: impl FnMut(&mut Ownership, &mut Shared)) {
        for epoch in self.epochs() {
            self.update(epoch, &mut change);
        }
    }

    /// Changes an ownership whose results still count, then lets it use whatever room that freed.
    fn update(&mut self, epoch: Epoch, change: impl FnOnce(&mut Ownership, &mut Shared)) {
        self.update_in_any_phase(epoch, |owned, shared| {
            if !owned.is_committing() {
                change(owned, shared);
            }
        });
    }

    /// What becomes of a cut counts to the very end, since the next commit must agree with it.
    fn update_in_any_phase(
        &mut self,
        epoch: Epoch,
        change: impl FnOnce(&mut Ownership, &mut Shared),
    ) {
        if let Some(owned) = self.ownerships.get_mut(&epoch) {
            change(owned, &mut self.shared);
            owned.refill(&mut self.shared);
            self.dispatch.offer(owned);
            self.writes.offer(owned, self.shared.agenda.now);
            if owned.wants_cut_now(&self.shared) {
                self.commits.commit_soon();
            }
            if owned.take_fetch_failure() {
                self.assignment.look_up_later(&owned.partition, self.shared.agenda.now);
            }
            if owned.is_truncated() && owned.is_open() {
                self.drain(epoch, Duration::MAX);
            }
        }
    }
}
