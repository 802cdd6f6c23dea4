//! A host's instances of an `async` handler: the core's own [`Tasks`], with a model of the guest.
//!
//! The model tells the judge of a failed attempt only where the rules demand one, so the judge
//! notices if the core blames any other record.

use std::collections::VecDeque;
use std::iter::Empty;
use std::time::Duration;

use penstock_core::*;

use super::Outside;
use super::judge::Ownership;
use super::worker::{Worker, refusal};

const SEATS: usize = 2;
const LIMITS: TaskLimits =
    TaskLimits { ack_timeout: Duration::from_secs(5), cpu_timeout: Duration::from_secs(5) };

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Break {
    Trap,
    /// In code of no task.
    StrayTrap,
    OutOfMemory,
    NoMemory,
}

#[derive(Clone, Debug, Default)]
pub struct Turns {
    pub queue: VecDeque<Worker>,
    instances: Vec<Instance>,
    sharing: Sharing,
}

#[derive(Clone, Debug)]
struct Instance {
    tasks: Tasks<Worker>,
    waiting: Vec<Task>,
    started: usize,
    /// That of the first call that it was offered.
    company: Option<Company>,
    is_closed: bool,
}

#[derive(Clone, Debug)]
struct Task {
    id: TaskId,
    call: RunRecord,
    ownership: Ownership,
    version: Version,
    started: Time,
    returns: Time,
}

impl Turns {
    pub fn workers(&mut self) -> impl Iterator<Item = &mut Worker> {
        self.queue.iter_mut().chain(self.instances.iter_mut().flat_map(|it| it.tasks.runs()))
    }

    /// The instances that can take a step. The one past the last is a new one.
    pub fn ready(&self, now: Time) -> impl Iterator<Item = usize> {
        let next = self.queue.front().map(Worker::company);
        let has_room = move |it: &Instance| {
            !it.is_closed
                && it.waiting.len() < self.sharing.limit()
                && (it.company.is_none() || it.company == next)
        };
        let can_step = move |it: &Instance| {
            it.tasks.has_offers()
                || it.waiting.iter().any(|task| task.returns <= now)
                || (has_room(it) && !self.queue.is_empty())
        };
        let seated = self.instances.iter().filter(|it| has_room(it)).count();
        let new = (seated < SEATS && !self.queue.is_empty()).then_some(self.instances.len());
        (0..self.instances.len()).filter(move |&index| can_step(&self.instances[index])).chain(new)
    }

    pub fn step(
        &mut self,
        (index, fault): (usize, Option<Break>),
        leased: bool,
        outside: &mut Outside,
    ) -> Vec<Report> {
        if index == self.instances.len() && fault.is_none() {
            self.instances.push(Instance::new());
        }
        self.workers().for_each(|worker| worker.is_leased = leased);
        let Some(instance) = self.instances.get_mut(index) else { return Vec::new() };
        instance.expire(outside);
        if let Some(fault) = fault {
            if instance.waiting.len() > 1 && fault != Break::NoMemory {
                self.sharing.instance_broke();
            }
            instance.crash(fault, outside);
        } else if instance.resume(outside) || instance.start(outside) {
            self.sharing.count_ended(1);
        } else if !instance.is_closed {
            let room = self.sharing.limit().saturating_sub(instance.waiting.len());
            for _ in 0..room.min(3) {
                let fits = |it: &mut Worker| instance.company.is_none_or(|own| own == it.company());
                let Some(worker) = self.queue.pop_front_if(fits) else { break };
                instance.offer(worker, outside.now);
            }
        }
        let mut reports = Vec::from_iter(instance.tasks.runs().flat_map(|it| it.reports.drain(..)));
        for (mut worker, needs_fresh) in std::mem::take(&mut instance.tasks.left) {
            reports.append(&mut worker.reports);
            reports.extend(self.submit(worker, needs_fresh, outside.now));
        }
        self.instances.retain(|it| !it.is_closed || it.tasks.live() > 0 || it.tasks.has_offers());
        reports
    }

    /// Returns the run's last report, if it is over.
    pub fn submit(&mut self, mut worker: Worker, needs_fresh: bool, now: Time) -> Option<Report> {
        while !worker.execution().has_more() {
            if let Some(last) = worker.execution().end_pass() {
                return Some(last);
            }
        }
        if needs_fresh || worker.company() == Company::Nobody {
            let mut alone = Instance { is_closed: true, ..Instance::new() };
            alone.offer(worker, now);
            self.instances.push(alone);
        } else {
            self.queue.push_back(worker);
        }
        None
    }
}

impl Instance {
    fn new() -> Self {
        let (waiting, started, company, is_closed) = Default::default();
        Self { tasks: Tasks::new(LIMITS), waiting, started, company, is_closed }
    }

    /// A turn is often full before the run ends.
    fn offer(&mut self, worker: Worker, now: Time) {
        self.company.get_or_insert(worker.company());
        let mut positions = 0..[1, 2, 256][(now.0 / 1000 % 3) as usize];
        self.tasks.offer(worker, |_, _| positions.next());
    }

    fn expire(&mut self, outside: &mut Outside) {
        let now = outside.now;
        let times_out = |task: &Task, tasks: &mut Tasks<Worker>| {
            let worker = tasks.work(task.id).unwrap().unwrap();
            now >= task.started + LIMITS.ack_timeout && !worker.is_interrupted(now)
        };
        for task in self.waiting.iter().filter(|task| times_out(task, &mut self.tasks)) {
            task.fail(FailureKind::AckTimeout, outside);
        }
        self.tasks.expire(false, now);
        for id in std::mem::take(&mut self.tasks.cancelled) {
            self.tasks.forget(id, now);
            self.waiting.extract_if(.., |task| task.id == id).for_each(|task| task.end(outside));
            self.is_closed = true;
        }
    }

    fn resume(&mut self, outside: &mut Outside) -> bool {
        let Some(index) = self.waiting.iter().position(|task| task.returns <= outside.now) else {
            return false;
        };
        let task = self.waiting.remove(index);
        assert_eq!(self.tasks.enter(task.id, outside.now), Ok(true));
        self.finish(&task, outside);
        true
    }

    fn start(&mut self, outside: &mut Outside) -> bool {
        let (now, had_offers) = (outside.now, self.tasks.has_offers());
        let takes_runs = self.started == 0 || !(now.0 / 1000).is_multiple_of(5);
        let Some((id, _)) = self.tasks.start_next(takes_runs, now) else { return had_offers };
        let worker = self.tasks.running().unwrap();
        let (call, version) = (worker.execution().call()[0].clone(), worker.execution().version());
        if let Some(fault) = refusal(std::slice::from_ref(&call), outside) {
            self.started += 1;
            self.tasks.end(id, Err::<Empty<Outcome>, _>(fault), now).unwrap();
            return true;
        }
        let takes = worker.begin(std::slice::from_ref(&call), outside);
        let (ownership, returns) = (worker.ownership, now + takes);
        let may_join =
            |it: &Task| it.call.company == call.company && call.company != Company::Nobody;
        assert!(self.waiting.iter().all(may_join), "it is in the wrong company");
        self.started += 1;
        let task = Task { id, call, ownership, version, started: now, returns };
        if takes.is_zero() {
            self.finish(&task, outside);
        } else {
            self.waiting.push(task);
            self.tasks.enter(0, now).unwrap();
        }
        true
    }

    fn finish(&mut self, task: &Task, outside: &mut Outside) {
        let outcome = self.tasks.running().unwrap().answer(&task.call, outside);
        self.tasks.end(task.id, Ok([outcome].into_iter()), outside.now).unwrap();
        task.end(outside);
    }

    fn crash(&mut self, fault: Break, outside: &mut Outside) {
        let Some(last) = self.waiting.last() else { return };
        if fault != Break::StrayTrap {
            self.tasks.enter(last.id, outside.now).unwrap();
        }
        if fault == Break::Trap || (self.started == 1 && fault != Break::NoMemory) {
            last.fail(FailureKind::Trap, outside);
        }
        let failure = Failure::new(FailureKind::Trap, String::new());
        let crash = match fault {
            Break::Trap | Break::StrayTrap => Crash::Fault(failure),
            Break::OutOfMemory => Crash::Full(failure),
            Break::NoMemory => Crash::NoMemory,
        };
        self.tasks.crash(crash, outside.now);
        self.waiting.drain(..).for_each(|task| task.end(outside));
        self.is_closed = true;
    }
}

impl Task {
    /// Only a canary's acks count, so the judge hears of nothing else from it.
    fn fail(&self, kind: FailureKind, outside: &mut Outside) {
        let log = &outside.logs[self.ownership.partition];
        let is_in_log =
            log.find(self.call.record.offset, self.call.record.timestamp_ms()).is_some();
        if self.version == Version::Current && is_in_log {
            let outcome = Outcome::failed(kind, String::new());
            outside.judge.call_returned(self.ownership, &self.call, (&outcome, None));
        }
    }

    fn end(&self, outside: &mut Outside) {
        outside.judge.call_ended(self.ownership, &self.call, &outside.logs);
    }
}
