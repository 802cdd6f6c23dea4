mod commits;
mod dispatch;
mod handover;
mod invariants;
mod operator;
mod prefetch;
mod shared;
mod throttle;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use self::commits::Commits;
use self::dispatch::Dispatch;
pub(crate) use self::shared::{Shared, Timer};
use crate::partition::Partition;
use crate::{
    Counters, Epoch, Event, PartitionStatus, Produce, ProduceError, SendId, Settings, Time,
};

const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

/// Everything that one processor decides about delivery.
///
/// Each turn of the caller's loop goes like this:
///
/// 1. [`handle_time`](Self::handle_time), with the current time.
/// 2. Any other inputs: `assign`, `revoke`, `lose` and the `handle_*` methods.
/// 3. [`poll_event`](Self::poll_event), [`poll_run`](Self::poll_run),
///    [`poll_produce`](Self::poll_produce) and [`poll_commit`](Self::poll_commit), each until it
///    returns `None`.
/// 4. Sleep until there is input, or until [`next_timeout`](Self::next_timeout).
///
/// Input for an epoch that has ended is ignored, so callers need not filter it.
#[derive(Clone, Debug)]
pub struct Processor {
    shared: Shared,
    partitions: BTreeMap<Epoch, Box<Partition>>,
    next_epoch: u64,
    draining: Vec<Epoch>,
    dispatch: Dispatch,
    commits: Commits,
    next_sweep: Time,
}

impl Processor {
    /// `seed` drives jitter and key hashing. Equal seeds and inputs give equal behaviour.
    pub fn new(settings: Settings, now: Time, seed: u64) -> Self {
        Self {
            dispatch: Dispatch::new(&settings),
            shared: Shared::new(settings, now, seed),
            partitions: BTreeMap::new(),
            next_epoch: 0,
            draining: Vec::new(),
            commits: Commits::default(),
            next_sweep: now + SWEEP_INTERVAL,
        }
    }

    pub fn handle_time(&mut self, now: Time) {
        self.shared.now = self.shared.now.max(now);
        self.shared.valves.wake_at.take_if(|at| *at <= now);
        self.check_lease();
        while let Some(&Reverse((due, epoch, timer))) = self.shared.timers.peek()
            && due <= now
        {
            self.shared.timers.pop();
            self.update(epoch, |partition, shared| match timer {
                Timer::Redeliver(entry) => partition.redeliver(entry, due),
                Timer::Resend(lane) => partition.resume_repair(lane, due, shared),
                // The update itself offers the partition again.
                Timer::Offer => {}
            });
        }
        if now >= self.next_sweep {
            self.next_sweep = now + SWEEP_INTERVAL;
            self.shared.valves.hottest.roll(now);
            self.sweep();
        }
    }

    pub fn next_timeout(&self) -> Time {
        let timer = self.shared.timers.peek().map_or(Time::NEVER, |next| next.0.0);
        let timer = timer.min(self.shared.valves.wake_at.unwrap_or(Time::NEVER));
        let sweep = if self.partitions.is_empty() { Time::NEVER } else { self.next_sweep };
        timer.min(sweep).min(self.next_drain_deadline()).min(self.next_commit_timeout())
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        if self.shared.events.is_empty() {
            self.advance_drains();
        }
        // A fetch starts only once every earlier stop has been carried out.
        self.shared.events.pop_front().or_else(|| self.next_fetch())
    }

    pub fn poll_produce(&mut self) -> Option<Produce<'_>> {
        if !self.has_lease() {
            return None;
        }
        loop {
            let sent = self.shared.sends.pop_front()?;
            let partition = self.partitions.get_mut(&sent.id.epoch).filter(|p| !p.frozen());
            if partition.is_some_and(|partition| partition.launch(sent, &mut self.shared)) {
                return Some(self.partitions[&sent.id.epoch].produce(sent));
            }
            // Holding it back may have let a remedy through.
            self.update(sent.id.epoch, |_, _| {});
        }
    }

    pub fn handle_produced(&mut self, id: SendId, result: Result<(), ProduceError>) {
        self.update(id.epoch, |partition, shared| partition.produced(id, result, shared));
    }

    /// The producer keeps trying this send, and knows why it is not confirmed.
    pub fn handle_stalled(&mut self, id: SendId, reason: &str) {
        self.update(id.epoch, |partition, shared| partition.stalled(id, reason, shared));
    }

    pub fn counters(&self) -> &Counters {
        &self.shared.counters
    }

    /// What counts against `buffer_memory` right now.
    pub fn buffered_bytes(&self) -> usize {
        self.shared.records.total() + self.shared.outputs.total() + self.shared.prefetch.held
    }

    pub fn status(&self) -> impl Iterator<Item = PartitionStatus> {
        self.partitions.values().map(|partition| partition.status(&self.shared))
    }

    fn update_all(&mut self, mut change: impl FnMut(&mut Partition, &mut Shared)) {
        for epoch in self.partitions.keys().copied().collect::<Vec<_>>() {
            self.update(epoch, &mut change);
        }
    }

    /// Changes a partition that is still live, then lets it use whatever room that freed.
    fn update(&mut self, epoch: Epoch, change: impl FnOnce(&mut Partition, &mut Shared)) {
        if let Some(partition) = self.partitions.get_mut(&epoch)
            && !partition.frozen()
        {
            change(partition, &mut self.shared);
            partition.refill(&mut self.shared);
            self.dispatch.offer(partition);
            if partition.cut.is_some() && partition.drain.is_none() {
                self.revoke(epoch);
            }
        }
    }
}
