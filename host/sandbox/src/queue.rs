//! A pool's runs that wait for an instance, and the seats from which instances take them.
//!
//! There is a seat for each worker. An instance gives its seat up when it is full, blocks or computes
//! for long, and another takes it. So a handler has as many instances as its way of waiting needs.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::MutexGuard;
use penstock_core::{Company, Sharing};

use crate::Pool;
use crate::executor::JobBox;
use crate::memory::InstanceState;
use crate::runner::Runner;

const MAX_RUNS_A_TURN: usize = 256;

#[derive(Default)]
pub struct Queue {
    newcomers: Line,
    repeats: Line,
    pub sharing: Sharing,
}

/// The runs that may share instances with each other. Each line has its own seats.
#[derive(Default)]
struct Line {
    jobs: VecDeque<JobBox>,
    seats_taken: usize,
    /// Seated instances that wait, and can be woken for more.
    sleepers: Vec<Arc<InstanceState>>,
    /// About as many as a turn gets through.
    runs_a_turn: usize,
}

/// One instance's place at a line, which it may or may not hold.
pub struct Seat {
    pub pool: Arc<Pool>,
    company: Company,
    is_held: bool,
    /// While it is among the sleepers.
    sleeper: Option<Arc<InstanceState>>,
}

impl Pool {
    /// Runs that come `back` from an instance keep their place in line.
    pub(crate) fn submit(self: &Arc<Self>, mut jobs: Vec<JobBox>, back: bool) {
        let mut repeats = Vec::new();
        for job in jobs.extract_if(.., |job| job.execution.company() != Company::Newcomers) {
            match job.execution.company() {
                Company::Nobody => Runner::start_alone(job, false),
                _ => repeats.push(job),
            }
        }
        for (company, jobs) in [(Company::Repeats, repeats), (Company::Newcomers, jobs)] {
            if !jobs.is_empty() {
                let mut queue = self.queue.lock();
                queue.line(company).add(jobs, back);
                self.find_taker(queue, company);
            }
        }
    }

    /// With every seat taken and nobody asleep, one of those instances comes for the runs by itself.
    fn find_taker(self: &Arc<Self>, mut queue: MutexGuard<'_, Queue>, company: Company) {
        let line = queue.line(company);
        let Some(first) = line.jobs.front() else { return };
        if let Some(sleeper) = line.sleepers.pop() {
            drop(queue);
            sleeper.waker.wake();
        } else if line.seats_taken < self.seats {
            line.seats_taken += 1;
            let runtime = first.executor.runtime.clone();
            drop(queue);
            let seat = Seat { pool: self.clone(), company, is_held: true, sleeper: None };
            Runner::start_seated(seat, &runtime);
        }
    }
}

impl Seat {
    pub fn none(pool: Arc<Pool>) -> Self {
        Self { pool, company: Company::Nobody, is_held: false, sleeper: None }
    }

    /// Takes the next turn's runs for an instance that has `tasks`, and `ended` as many since it last
    /// asked. It sits down if there is room in it and at the line, and gets up if it is full.
    pub fn take(&mut self, tasks: usize, ended: usize) -> Vec<JobBox> {
        let mut queue = self.pool.queue.lock();
        queue.sharing.count_ended(ended);
        let room = queue.sharing.limit().saturating_sub(tasks);
        let line = queue.line(self.company);
        line.remove_sleeper(self.sleeper.take());
        let sits = room > 0 && (self.is_held || line.seats_taken < self.pool.seats);
        line.seats_taken = line.seats_taken + usize::from(sits) - usize::from(self.is_held);
        self.is_held = sits;
        let share = line.jobs.len().div_ceil(self.pool.seats).max(line.jobs.len().min(16));
        let count = if sits { share.min(room).min(line.runs_a_turn + 1) } else { 0 };
        if count > line.runs_a_turn {
            line.runs_a_turn = (count + count / 4).min(MAX_RUNS_A_TURN);
        }
        let jobs = line.jobs.drain(..count).collect();
        self.pool.find_taker(queue, self.company);
        jobs
    }

    /// Whether there are runs for it. If not, the instance is woken when there are.
    pub fn has_runs(&mut self, state: &Arc<InstanceState>) -> bool {
        if !self.is_held {
            return false;
        }
        let mut queue = self.pool.queue.lock();
        let line = queue.line(self.company);
        line.remove_sleeper(self.sleeper.take());
        if line.jobs.is_empty() {
            line.sleepers.push(state.clone());
            self.sleeper = Some(state.clone());
        }
        !line.jobs.is_empty()
    }

    pub fn give_up(&mut self) {
        if std::mem::take(&mut self.is_held) {
            let mut queue = self.pool.queue.lock();
            let line = queue.line(self.company);
            line.remove_sleeper(self.sleeper.take());
            line.seats_taken -= 1;
            self.pool.find_taker(queue, self.company);
        }
    }
}

impl Queue {
    fn line(&mut self, company: Company) -> &mut Line {
        match company {
            Company::Newcomers => &mut self.newcomers,
            Company::Repeats => &mut self.repeats,
            Company::Nobody => unreachable!("a run that goes alone stands in no line"),
        }
    }
}

impl Line {
    fn add(&mut self, jobs: Vec<JobBox>, back: bool) {
        if back {
            self.runs_a_turn =
                self.runs_a_turn.saturating_sub(jobs.len()).max(self.runs_a_turn / 4);
            jobs.into_iter().rev().for_each(|job| self.jobs.push_front(job));
        } else {
            self.jobs.extend(jobs);
        }
    }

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
