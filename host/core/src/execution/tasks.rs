//! The calls in one instance: which starts next, which is running, and who pays when it breaks.

use std::collections::VecDeque;
use std::iter::Empty;
use std::time::Duration;

use humantime::format_duration;
use slab::Slab;

use super::{CallFault, Execution};
use crate::{CallResult, Failure, FailureKind, Histogram, Report, RunRecord, Ticket, Time};

/// A task's number is a serial number above its place in the table.
const PLACE_BITS: u32 = 11;
/// Numbers stay below 2^30, which every language holds without allocating.
const MAX_SERIAL: u32 = (1 << (30 - PLACE_BITS)) - 1;
/// A task that times out after another has held the instance for this long is not to blame.
const LONG_HOLD: Duration = Duration::from_millis(100);

/// Names a call to its guest. Zero is no task.
pub type TaskId = u32;

/// A run, with what its worker keeps beside it.
pub trait Work {
    fn execution(&mut self) -> &mut Execution;
    /// Whether its ownership is open, and the lease holds.
    fn may_start(&self, now: Time) -> bool;
    /// Whether its running calls are to end.
    fn is_interrupted(&self, now: Time) -> bool;
    fn call_started(&mut self);
    /// Passes `end` on to the execution.
    fn end_call(&mut self, end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>);
    fn report(&mut self, report: Report);
}

#[derive(Clone, Copy, Debug)]
pub struct TaskLimits {
    pub ack_timeout: Duration,
    pub cpu_timeout: Duration,
}

/// Why an instance is of no further use.
#[derive(Clone, Debug)]
pub enum Crash {
    /// The code that was running caused it.
    Fault(Failure),
    /// It ran out of memory or handles, which any of its calls may have used up, also an earlier one.
    Full(Failure),
    /// The host had no memory for it.
    NoMemory,
}

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("it named task {0}, which has ended or never began")]
pub struct UnknownTask(pub TaskId);

/// One instance's runs. Each has at most one call under way, and that is a task.
///
/// 1. [`offer`](Self::offer) runs for a turn, and call [`start_next`](Self::start_next) whenever the
///    guest is ready for more, until it gives nothing.
/// 2. Tell it of each task that the guest [`enter`](Self::enter)s or [`end`](Self::end)s, and call
///    [`expire`](Self::expire) at the [`deadline`](Self::deadline) and after any interruption.
/// 3. After each step, take the runs that have [`left`](Self::left), and the tasks that it has
///    [`cancelled`](Self::cancelled).
#[derive(Clone, Debug)]
pub struct Tasks<W> {
    limits: TaskLimits,
    entries: Slab<Entry<W>>,
    /// The calls that this turn may start, in order.
    offers: VecDeque<Offer>,
    /// The place of the task whose code has the instance's one thread.
    running: Option<usize>,
    running_since: Time,
    /// What code of no task has computed in this turn.
    unowned_cpu: Duration,
    serial: u32,
    /// Calls that are under way, and not cancelled.
    live: usize,
    /// Calls that the instance has ever started.
    started: u64,
    /// No task times out before this.
    deadline: Time,
    /// Runs that are done with this instance. One that has more calls needs another turn, and with
    /// `true` that has to be in a fresh instance.
    pub left: Vec<(W, bool)>,
    /// Tasks that the guest has yet to be told to give up. [`forget`](Self::forget) each once it is.
    pub cancelled: Vec<TaskId>,
    pub durations: Histogram,
}

#[derive(Clone, Debug)]
struct Entry<W> {
    /// `None` once its task is cancelled.
    work: Option<W>,
    /// Zero between calls.
    task: TaskId,
    started: Time,
    cpu: Duration,
    has_waited: bool,
}

#[derive(Clone, Copy, Debug)]
struct Offer {
    task: TaskId,
    /// Of the call's first record.
    ticket: Ticket,
    position: u32,
    is_first_of_run: bool,
}

fn place_of(task: TaskId) -> usize {
    (task % (1 << PLACE_BITS)) as usize
}

impl<W: Work> Tasks<W> {
    pub fn new(limits: TaskLimits) -> Self {
        Self {
            limits,
            entries: Slab::new(),
            offers: VecDeque::new(),
            running: None,
            running_since: Time::ZERO,
            unowned_cpu: Duration::ZERO,
            serial: 0,
            live: 0,
            started: 0,
            deadline: Time::NEVER,
            left: Vec::new(),
            cancelled: Vec::new(),
            durations: Histogram::default(),
        }
    }

    /// Tasks that have started, and have neither ended nor been cancelled.
    pub fn live(&self) -> usize {
        self.live
    }

    pub fn runs(&mut self) -> impl Iterator<Item = &mut W> {
        self.entries.iter_mut().filter_map(|(_, entry)| entry.work.as_mut())
    }

    pub fn has_offers(&self) -> bool {
        !self.offers.is_empty()
    }

    pub fn deadline(&self) -> Time {
        self.deadline
    }

    /// The run of a task that is not cancelled.
    pub fn work(&mut self, task: TaskId) -> Result<Option<&mut W>, UnknownTask> {
        Ok(self.find(task).map(|place| &mut self.entries[place])?.work.as_mut())
    }

    pub fn running(&mut self) -> Option<&mut W> {
        self.entries[self.running?].work.as_mut()
    }

    /// Zero while code of no task runs.
    pub fn running_task(&self) -> TaskId {
        self.running.map_or(0, |place| self.entries[place].task)
    }

    pub fn is_running_cancelled(&self) -> bool {
        self.running.is_some_and(|place| self.entries[place].work.is_none())
    }

    /// `pack` puts a call into the turn and returns its position there, until the turn is full.
    pub fn offer(
        &mut self,
        mut work: W,
        mut pack: impl FnMut(TaskId, &mut [RunRecord]) -> Option<u32>,
    ) {
        let (place, before) = (self.entries.vacant_key() as u32, self.offers.len());
        assert!(place < 1 << PLACE_BITS, "more runs than `Sharing` allows");
        for records in work.execution().upcoming() {
            self.serial = self.serial % MAX_SERIAL + 1;
            let task = self.serial << PLACE_BITS | place;
            let Some(position) = pack(task, records) else { break };
            let is_first_of_run = self.offers.len() == before;
            self.offers.push_back(Offer {
                task,
                ticket: records[0].ticket,
                position,
                is_first_of_run,
            });
        }
        if self.offers.len() == before {
            return self.left.push((work, false));
        }
        let (work, cpu) = (Some(work), Duration::ZERO);
        self.entries.insert(Entry { work, task: 0, started: Time::ZERO, cpu, has_waited: false });
    }

    pub fn begin_turn(&mut self, now: Time) {
        (self.unowned_cpu, self.running_since) = (Duration::ZERO, now);
    }

    /// Makes the next call the running task, and returns it with its position. Without `takes_runs`,
    /// only the run that has begun goes on.
    pub fn start_next(&mut self, takes_runs: bool, now: Time) -> Option<(TaskId, u32)> {
        self.switch(None, now);
        while let Some(first) = self.offers.front().copied() {
            let place = place_of(first.task);
            let entry = &mut self.entries[place];
            let work = entry.work.as_mut().expect("a cancelled task has no offers");
            let may_start = work.may_start(now);
            let call = (takes_runs || !first.is_first_of_run)
                .then(|| Some(work.execution().next_call(may_start, now)?[0].ticket));
            // Calls that were passed over lose their offers. One beyond them waits for the next turn.
            while let Some(offer) = self.offers.pop_front_if(|offer| place_of(offer.task) == place)
            {
                if call == Some(Some(offer.ticket)) {
                    work.call_started();
                    (entry.task, entry.started, entry.cpu) = (offer.task, now, Duration::ZERO);
                    self.deadline = self.deadline.min(now + self.limits.ack_timeout);
                    (self.running, self.live, self.started) =
                        (Some(place), self.live + 1, self.started + 1);
                    return Some((offer.task, offer.position));
                }
            }
            self.release(place, false);
        }
        None
    }

    /// The guest goes on with this task, or with none. Returns whether it may.
    pub fn enter(&mut self, task: TaskId, now: Time) -> Result<bool, UnknownTask> {
        let place = (task != 0).then(|| self.find(task)).transpose()?;
        self.switch(place, now);
        Ok(task == 0 || self.confirm(task, now)?)
    }

    /// Whether the task may go on. If its ownership or the lease has ended, it is cancelled now.
    pub fn confirm(&mut self, task: TaskId, now: Time) -> Result<bool, UnknownTask> {
        if self.work(task)?.is_some_and(|work| work.is_interrupted(now)) {
            self.cancel(place_of(task), CallFault::Interrupted, now);
        }
        Ok(self.work(task)?.is_some())
    }

    /// The end of a task that was cancelled counts for nothing.
    pub fn end(
        &mut self,
        task: TaskId,
        end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>,
        now: Time,
    ) -> Result<(), UnknownTask> {
        let place = self.find(task)?;
        if self.entries[place].work.is_some() {
            self.end_call(place, end, now);
            self.entries[place].task = 0;
            self.running.take_if(|running| *running == place);
            if self.offers.front().is_none_or(|next| place_of(next.task) != place) {
                self.release(place, false);
            }
        }
        Ok(())
    }

    /// The running code blocks or computes, so whatever has not started goes elsewhere.
    pub fn hold(&mut self) {
        self.running.into_iter().for_each(|place| self.let_wait(place));
        while let Some(offer) = self.offers.front() {
            self.release(place_of(offer.task), false);
        }
    }

    /// Counts CPU time against the running code. Returns the crash that is due if that has had too much.
    pub fn charge(&mut self, cpu: Duration) -> Option<Crash> {
        let total = self.running.map_or(&mut self.unowned_cpu, |at| &mut self.entries[at].cpu);
        *total += cpu;
        (*total >= self.limits.cpu_timeout).then(|| Crash::Fault(self.cpu_failure()))
    }

    /// Cancels the tasks whose time, ownership or lease has ended. `in_turn` says that the guest has
    /// not given its thread back.
    pub fn expire(&mut self, in_turn: bool, now: Time) {
        let is_held = in_turn && now.since(self.running_since) > LONG_HOLD;
        let (limit, mut ended) = (self.limits.ack_timeout, Vec::new());
        self.deadline = Time::NEVER;
        for (place, entry) in self.entries.iter().filter(|(_, entry)| entry.task != 0) {
            let Some(work) = &entry.work else { continue };
            if work.is_interrupted(now) {
                ended.push((place, CallFault::Interrupted));
            } else if now < entry.started + limit {
                self.deadline = self.deadline.min(entry.started + limit);
            } else if is_held && self.running != Some(place) && self.started > 1 {
                ended.push((place, CallFault::Disturbed));
            } else {
                let limit = format_duration(limit);
                let reason = format!("the handler gave no verdict within ack_timeout ({limit})");
                ended.push((place, failed(Failure::new(FailureKind::AckTimeout, reason))));
            }
        }
        ended.into_iter().for_each(|(place, fault)| self.cancel(place, fault, now));
    }

    /// Every task waits, and nothing is under way that could wake one.
    pub fn fail_stuck(&mut self, now: Time) {
        let reason = "the handler awaits something that no request or timer can complete";
        for place in self.live_places() {
            self.cancel(place, failed(Failure::new(FailureKind::Trap, reason.to_owned())), now);
        }
    }

    /// The guest has been told that the task is cancelled.
    pub fn forget(&mut self, task: TaskId, now: Time) {
        self.switch(None, now);
        self.entries.remove(place_of(task));
    }

    /// Ends every task, and lets every run leave. Only a task that is surely the cause spends an attempt.
    pub fn crash(&mut self, crash: Crash, now: Time) {
        // A handler that cannot even begin must cost some record an attempt.
        if self.started == 0 {
            self.start_next(true, now);
        }
        let (is_shared, is_fresh) = (self.live > 1, self.started == 1);
        for place in self.live_places() {
            let is_running = self.running == Some(place);
            let fault = match crash.clone() {
                Crash::NoMemory => CallFault::NoMemory,
                Crash::Fault(failure) if is_running => failed(failure),
                Crash::Fault(failure) | Crash::Full(failure) if is_fresh => failed(failure),
                Crash::Full(failure) if is_running && is_shared => CallFault::Inconclusive(failure),
                _ if is_shared || self.is_running_cancelled() => CallFault::Disturbed,
                // It was alone, but what earlier calls left behind may be the cause.
                _ => {
                    self.live -= 1;
                    self.release(place, true);
                    continue;
                }
            };
            self.end_call(place, Err::<Empty<CallResult>, _>(fault), now);
        }
        self.running = None;
        self.offers.clear();
        self.cancelled.clear();
        self.left.extend(self.entries.drain().filter_map(|entry| Some((entry.work?, false))));
    }

    fn find(&self, task: TaskId) -> Result<usize, UnknownTask> {
        let entry =
            self.entries.get(place_of(task)).filter(|entry| task != 0 && entry.task == task);
        entry.map(|_| place_of(task)).ok_or(UnknownTask(task))
    }

    fn live_places(&self) -> Vec<usize> {
        let live = self.entries.iter().filter(|(_, entry)| entry.task != 0 && entry.work.is_some());
        live.map(|(place, _)| place).collect()
    }

    /// The task that was running, if it has not ended, is suspended.
    fn switch(&mut self, to: Option<usize>, now: Time) {
        if to.is_some() && to == self.running {
            return;
        }
        self.running_since = now;
        if let Some(place) = std::mem::replace(&mut self.running, to) {
            self.let_wait(place);
            let entry = &self.entries[place];
            if entry.work.is_some() && entry.cpu >= self.limits.cpu_timeout {
                self.cancel(place, failed(self.cpu_failure()), now);
            }
        }
    }

    fn let_wait(&mut self, place: usize) {
        self.drop_offers(place);
        let entry = &mut self.entries[place];
        if let Some(work) = &mut entry.work
            && !std::mem::replace(&mut entry.has_waited, true)
            && let Some(report) = work.execution().call_waits()
        {
            work.report(report);
        }
    }

    fn end_call(
        &mut self,
        place: usize,
        end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>,
        now: Time,
    ) {
        let entry = &mut self.entries[place];
        entry.work.as_mut().expect("a live task").end_call(end);
        self.durations.observe(now.since(entry.started));
        self.live -= 1;
    }

    /// Its run leaves at once. Its place is kept, since the guest may still name it.
    fn cancel(&mut self, place: usize, fault: CallFault, now: Time) {
        self.end_call(place, Err::<Empty<CallResult>, _>(fault), now);
        self.drop_offers(place);
        let entry = &mut self.entries[place];
        self.left.extend(entry.work.take().map(|work| (work, false)));
        self.cancelled.push(entry.task);
    }

    fn release(&mut self, place: usize, needs_fresh: bool) {
        self.drop_offers(place);
        self.running.take_if(|running| *running == place);
        self.left.extend(self.entries.remove(place).work.map(|work| (work, needs_fresh)));
    }

    /// Only the run at the front has begun, so only it can lose its offers.
    fn drop_offers(&mut self, place: usize) {
        while self.offers.pop_front_if(|offer| place_of(offer.task) == place).is_some() {}
    }

    fn cpu_failure(&self) -> Failure {
        let limit = format_duration(self.limits.cpu_timeout);
        let reason = format!("the handler computed for longer than cpu_timeout ({limit})");
        Failure::new(FailureKind::CpuTimeout, reason)
    }
}

fn failed(failure: Failure) -> CallFault {
    CallFault::Failed(failure.into())
}
