//! A pool's runs that wait for an instance, and the seats from which instances take them.
//!
//! There is a seat for each worker. An instance gives its seat up when it is full, blocks or computes
//! for long, and another takes it. So a handler has as many instances as its way of waiting needs.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::MutexGuard;
use penstock_core::Sharing;

use crate::Pool;
use crate::executor::JobBox;
use crate::memory::InstanceState;
use crate::runner::Runner;

const MAX_RUNS_A_TURN: usize = 256;

#[derive(Default)]
pub struct Queue {
    jobs: VecDeque<JobBox>,
    seats_taken: usize,
    /// Seated instances that wait, and can be woken for more.
    sleepers: Vec<Arc<InstanceState>>,
    /// About as many as a turn gets through.
    runs_a_turn: usize,
    pub sharing: Sharing,
}

/// One instance's place at the queue, which it may or may not hold.
pub struct Seat {
    pub pool: Arc<Pool>,
    is_held: bool,
    /// While it is among the sleepers.
    sleeper: Option<Arc<InstanceState>>,
}

impl Pool {
    /// Runs that come `back` from an instance keep their place in line.
    pub(crate) fn submit(self: &Arc<Self>, mut jobs: Vec<JobBox>, back: bool) {
        for job in jobs.extract_if(.., |job| job.execution.runs_alone()) {
            Runner::start_alone(job, false);
        }
        if jobs.is_empty() {
            return;
        }
        let mut queue = self.queue.lock();
        if back {
            queue.runs_a_turn =
                queue.runs_a_turn.saturating_sub(jobs.len()).max(queue.runs_a_turn / 4);
            jobs.into_iter().rev().for_each(|job| queue.jobs.push_front(job));
        } else {
            queue.jobs.extend(jobs);
        }
        self.find_taker(queue);
    }

    /// With every seat taken and nobody asleep, one of those instances comes for the runs by itself.
    fn find_taker(self: &Arc<Self>, mut queue: MutexGuard<'_, Queue>) {
        let Some(runtime) = queue.jobs.front().map(|job| job.executor.runtime.clone()) else {
            return;
        };
        if let Some(sleeper) = queue.sleepers.pop() {
            drop(queue);
            sleeper.waker.wake();
        } else if queue.seats_taken < self.seats {
            queue.seats_taken += 1;
            drop(queue);
            let seat = Seat { pool: self.clone(), is_held: true, sleeper: None };
            Runner::start_seated(seat, &runtime);
        }
    }
}

impl Seat {
    pub fn none(pool: Arc<Pool>) -> Self {
        Self { pool, is_held: false, sleeper: None }
    }

    /// Takes the next turn's runs for an instance that has `tasks`, and `ended` as many since it last
    /// asked. It sits down if there is room in it and at the queue, and gets up if it is full.
    pub fn take(&mut self, tasks: usize, ended: usize) -> Vec<JobBox> {
        let mut queue = self.pool.queue.lock();
        queue.remove_sleeper(self.sleeper.take());
        queue.sharing.count_ended(ended);
        let room = queue.sharing.limit().saturating_sub(tasks);
        let sits = room > 0 && (self.is_held || queue.seats_taken < self.pool.seats);
        queue.seats_taken = queue.seats_taken + usize::from(sits) - usize::from(self.is_held);
        self.is_held = sits;
        let share = queue.jobs.len().div_ceil(self.pool.seats).max(queue.jobs.len().min(16));
        let count = if sits { share.min(room).min(queue.runs_a_turn + 1) } else { 0 };
        if count > queue.runs_a_turn {
            queue.runs_a_turn = (count + count / 4).min(MAX_RUNS_A_TURN);
        }
        let jobs = queue.jobs.drain(..count).collect();
        self.pool.find_taker(queue);
        jobs
    }

    /// Whether there are runs for it. If not, the instance is woken when there are.
    pub fn has_runs(&mut self, state: &Arc<InstanceState>) -> bool {
        if !self.is_held {
            return false;
        }
        let mut queue = self.pool.queue.lock();
        queue.remove_sleeper(self.sleeper.take());
        if queue.jobs.is_empty() {
            queue.sleepers.push(state.clone());
            self.sleeper = Some(state.clone());
        }
        !queue.jobs.is_empty()
    }

    pub fn give_up(&mut self) {
        if std::mem::take(&mut self.is_held) {
            let mut queue = self.pool.queue.lock();
            queue.remove_sleeper(self.sleeper.take());
            queue.seats_taken -= 1;
            self.pool.find_taker(queue);
        }
    }
}

impl Queue {
    fn remove_sleeper(&mut self, sleeper: Option<Arc<InstanceState>>) {
        if let Some(sleeper) = sleeper {
            self.sleepers.retain(|other| !Arc::ptr_eq(other, &sleeper));
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.give_up();
    }
}
