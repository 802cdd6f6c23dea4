//! The host's side of one instance's turns. The core's [`Tasks`] decides, and this carries out.
//!
//! The guest reaches it through its imports, and the runner between turns and while one is paused.

mod dialogue;
mod meter;
mod plan;
mod requests;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use penstock_clock::now;
use penstock_core::turn::LogLine;
use penstock_core::{Crash, Failure, FailureKind, Tasks, Time};

pub use self::dialogue::{BadTurn, Next};
use self::meter::Meter;
use self::plan::Plan;
use self::requests::Requests;
use crate::Pool;
use crate::console::Console;
use crate::executor::{Executor, JobBox};
use crate::guest::Instance;
use crate::memory::{InstanceState, Reservation};
use crate::runner::Runner;
use crate::terms::Terms;
use crate::voice::At;

/// Code that computes for this long has the runs behind it go elsewhere.
const HOLD: Duration = Duration::from_millis(2);
/// Likewise a turn of many short steps.
const LONG_TURN: Duration = Duration::from_millis(100);
/// Computing for this long among waiting tasks lowers the number of tasks in an instance.
const LONG_COMPUTE: Duration = Duration::from_millis(25);

pub struct Turns {
    pub tasks: Tasks<JobBox>,
    terms: Arc<Terms>,
    state: Arc<InstanceState>,
    console: Arc<Console>,
    requests: Requests,
    plan: Plan,
    meter: Meter,
    alarm: Time,
    /// Why this guest must not block, if it has said so.
    never_blocks: Option<String>,
    /// A cancelled task may have left anything half done, so the instance takes no new one.
    has_cancelled: bool,
    /// Tasks that the guest has ended since the runner last asked.
    ended: usize,
    turns_begun: u64,
    /// Whose reports may not have been flushed.
    reporter: Option<Arc<Executor>>,
}

impl Turns {
    pub fn new(
        terms: Arc<Terms>,
        console: Arc<Console>,
        reservation: Arc<Reservation<Instance>>,
    ) -> Self {
        Self {
            tasks: Tasks::new(terms.limits.for_tasks()),
            state: reservation.state.clone(),
            requests: Requests::new(terms.clone(), reservation),
            terms,
            console,
            plan: Plan::default(),
            meter: Meter::default(),
            alarm: Time::NEVER,
            never_blocks: None,
            has_cancelled: false,
            ended: 0,
            turns_begun: 0,
            reporter: None,
        }
    }

    pub fn has_cancelled(&self) -> bool {
        self.has_cancelled
    }

    /// Ends the tasks that cannot go on. Returns how many are left, and how many the guest has ended.
    pub fn between_turns(&mut self) -> (usize, usize) {
        let now = now();
        if self.state.is_alerted.swap(false, SeqCst) || now >= self.tasks.deadline() {
            self.tasks.expire(false, now);
            self.settle();
        }
        if self.tasks.live() > 0 && self.due_for_guest() == Time::NEVER && !self.requests.any_open()
        {
            self.tasks.fail_stuck(now);
            self.settle();
        }
        if self.tasks.live() == 0 {
            self.requests.drop_all();
        }
        self.flush();
        (self.tasks.live(), std::mem::take(&mut self.ended))
    }

    /// When there is next anything to do, if no run comes.
    pub fn due(&self) -> Time {
        self.due_for_guest().min(self.tasks.deadline())
    }

    pub fn set_alarm(&mut self, delay: Option<Duration>) {
        self.alarm = delay.map_or(Time::NEVER, |delay| now() + delay);
    }

    /// The guest is about to get the thread.
    pub fn resume(&mut self) {
        self.meter.resume(now());
    }

    /// The guest has given the thread back. Returns the crash that is due for the CPU time that it took.
    pub fn pause(&mut self, has_returned: bool) -> Option<Crash> {
        let overdrawn = self.tasks.charge(self.meter.lap(now()));
        if has_returned {
            self.log(true);
            self.tasks.enter(0, now()).expect("no task is always known");
            self.settle();
        }
        self.state.is_shared.store(self.tasks.live() > 1, Relaxed);
        overdrawn
    }

    pub fn refuse_block(&self, computes: bool) -> Option<Crash> {
        let advice = self.never_blocks.clone().filter(|_| !computes)?;
        Some(Crash::Fault(Failure::new(FailureKind::Trap, advice)))
    }

    /// The turn is paused. Returns whether that may last, so that another instance should take over.
    pub fn hold(&mut self, blocks: bool, pool: &Pool) -> bool {
        let now = now();
        let is_long = blocks || now.since(self.plan.began) > LONG_TURN;
        let may_last = is_long || self.meter.stretch() > HOLD;
        if may_last {
            // What an instance takes to get ready is part of its first call, and has that call's limits.
            let plan = &mut self.plan;
            if !plan.has_asked && plan.news.is_empty() && plan.started_ahead.is_none() {
                plan.started_ahead = self.tasks.start_next(true, now);
            }
            self.tasks.hold();
        }
        if self.tasks.live() > 1 && self.meter.passes(LONG_COMPUTE) {
            pool.queue.lock().sharing.task_computed_long();
        }
        self.log(false);
        self.settle();
        self.flush();
        // Another new instance would be just as slow to begin, and start a third.
        is_long || (may_last && self.turns_begun > 1)
    }

    /// Ends the tasks that cannot go on, while their turn is paused.
    pub fn check_paused(&mut self, blocks: bool) -> Result<(), Crash> {
        self.tasks.expire(true, now());
        self.settle();
        self.flush();
        self.check_needed(blocks)
    }

    /// Ends a paused turn that no task is left to need. A cancelled task may compute until it waits,
    /// so as to spare its neighbours, but it may not block.
    pub fn check_needed(&self, blocks: bool) -> Result<(), Crash> {
        let is_useless = (self.has_cancelled || blocks) && self.tasks.live() == 0;
        let reason = "it blocked outside of any call";
        match is_useless || (blocks && self.tasks.is_running_cancelled()) {
            true => Err(Crash::Fault(Failure::new(FailureKind::Trap, reason.to_owned()))),
            false => Ok(()),
        }
    }

    pub fn crash(&mut self, crash: Crash, pool: &Pool) {
        if self.tasks.live() > 1 && !matches!(crash, Crash::NoMemory) {
            pool.queue.lock().sharing.instance_broke();
        }
        if let Crash::Fault(failure) = &crash
            && self.tasks.running().is_none()
            && !self.has_cancelled
        {
            self.terms.warn_of_crash(failure);
        }
        self.log(true);
        self.requests.drop_all();
        self.tasks.crash(crash, now());
        self.settle();
        self.flush();
    }

    pub fn memory_failure(&mut self) -> Failure {
        let calls = self.tasks.running().map(|job| job.execution.call());
        let bytes = calls.map(|calls| calls.iter().map(|call| call.record.size()).sum());
        self.terms.memory_failure(bytes.unwrap_or(self.plan.first_bytes))
    }

    pub fn last_stderr(&self) -> String {
        self.console.last_stderr()
    }

    fn due_for_guest(&self) -> Time {
        let has_news = self.requests.any_answered() || !self.plan.to_cancel.is_empty();
        if has_news { Time::ZERO } else { self.alarm }
    }

    /// What the running code has written, and at its `end` also a line that is not complete.
    fn log(&mut self, end: bool) {
        if self.console.has_text() {
            self.terms.log_console(&self.console, end, running_record(&mut self.tasks));
        }
    }

    fn log_line(&mut self, line: &LogLine<'_>) {
        self.log(false);
        self.terms.log(line, None, running_record(&mut self.tasks));
        if line.level <= 2 {
            self.console.note_problem(line.message);
        }
    }

    /// Carries out what [`Tasks`] has decided.
    fn settle(&mut self) {
        for task in self.tasks.cancelled.drain(..) {
            self.requests.drop_those_of(task);
            self.plan.to_cancel.push(task);
            self.has_cancelled = true;
        }
        let mut back: Vec<JobBox> = Vec::new();
        for (job, needs_fresh) in self.tasks.left.drain(..) {
            if needs_fresh {
                Runner::start_alone(job, true);
            } else if job.execution.has_more() {
                back.push(job);
            } else if let Some(over) = job.go_on() {
                note_reporter(&mut self.reporter, &over.executor);
            }
        }
        if let Some(pool) = back.first().map(|job| job.pool().clone()) {
            pool.submit(back, true);
        }
    }

    fn flush(&mut self) {
        self.reporter.iter().for_each(|executor| executor.reports.flush());
        if self.tasks.live() == 0 && !self.tasks.has_offers() {
            // An idle instance must not keep its own pool alive.
            self.reporter = None;
        }
        let durations = std::mem::take(&mut self.tasks.durations);
        if durations.counts.iter().any(|&count| count > 0) {
            self.terms.telemetry.call_latency.lock().add(&durations);
        }
    }
}

fn running_record(tasks: &mut Tasks<JobBox>) -> At<'_> {
    tasks.running().map(|job| (&*job.gate, job.execution.call()[0].record.offset))
}

fn note_reporter(reporter: &mut Option<Arc<Executor>>, executor: &Arc<Executor>) {
    if reporter.as_ref().is_none_or(|last| !Arc::ptr_eq(last, executor)) {
        reporter.replace(executor.clone()).iter().for_each(|last| last.reports.flush());
    }
}
