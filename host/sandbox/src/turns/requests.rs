//! An instance's HTTP requests and queries, from the guest's message to their answer.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use penstock_core::turn::{Fault, Request};
use penstock_core::{Statement, TaskId};
use tokio::task::AbortHandle;

use super::BadTurn;
use crate::exchange::{Answer, Charge, Exchange, Refusal};
use crate::guest::Instance;
use crate::memory::Reservation;
use crate::queries::{Caller, Query};
use crate::terms::Terms;
use crate::trace::Context;

/// A guest that is refused this often has stopped listening, and each refusal takes memory.
const MAX_REFUSALS: u32 = 1000;

pub struct Requests {
    terms: Arc<Terms>,
    reservation: Arc<Reservation<Instance>>,
    /// By the guest's numbers, until it has seen their answers.
    open: HashMap<u32, Open>,
    /// The open ones of each task.
    by_task: HashMap<TaskId, Vec<u32>>,
    arrivals: Arc<Mutex<VecDeque<Arrival>>>,
    /// Tells a request from an aborted one of the same number.
    serial: u64,
    /// Made for no task, since a task last ended.
    unowned: u32,
}

struct Open {
    task: TaskId,
    serial: u64,
    /// `None` if it was never sent, or has been dropped.
    sending: Option<AbortHandle>,
    /// Its answer is in the turn under way.
    is_planned: bool,
}

struct Arrival {
    number: u32,
    serial: u64,
    answer: Answer,
    _memory: Option<Charge>,
}

impl Requests {
    pub fn new(terms: Arc<Terms>, reservation: Arc<Reservation<Instance>>) -> Self {
        let (open, by_task, arrivals) = Default::default();
        Self { terms, reservation, open, by_task, arrivals, serial: 0, unowned: 0 }
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn any_answered(&self) -> bool {
        self.any_open() && !self.arrivals.lock().is_empty()
    }

    /// Whether the task has a request whose answer is in no turn yet.
    pub fn any_unsaid_of(&self, task: TaskId) -> bool {
        let mut numbers = self.by_task.get(&task).into_iter().flatten();
        numbers.any(|number| !self.open[number].is_planned)
    }

    /// This is the task's request number `count`.
    pub fn make(
        &mut self,
        request: &Request<'_>,
        count: u32,
        trace: Option<&Context>,
    ) -> Result<(), BadTurn> {
        check_count(count, self.terms.grants.http.max_requests).map_err(BadTurn::Flood)?;
        self.add((request.task, request.number))?;
        let exchange = Exchange::new(request, count, trace, &self.terms, &self.reservation);
        self.start(request.number, exchange.map(Exchange::run));
        Ok(())
    }

    /// `ids` are the task and the request's number.
    pub fn ask(
        &mut self,
        ids: (TaskId, u32),
        statement: Statement,
        caller: Caller,
    ) -> Result<(), BadTurn> {
        check_count(caller.count, Statement::MAX_COUNT as u32).map_err(BadTurn::QueryFlood)?;
        self.add(ids)?;
        self.start(ids.1, self.query(statement, caller).map(Query::run));
        Ok(())
    }

    pub fn query(&self, statement: Statement, caller: Caller) -> Result<Query, Refusal> {
        Query::new(statement, caller, &self.terms, &self.reservation)
    }

    /// Task 0 and the cancelled ones together may make as many as one task.
    pub fn count_unowned(&mut self) -> u32 {
        self.unowned += 1;
        self.unowned
    }

    /// For one of those.
    pub fn refuse(&mut self, ids: (TaskId, u32), refusal: Refusal) -> Result<(), BadTurn> {
        let count = self.count_unowned();
        check_count(count, self.terms.grants.http.max_requests).map_err(BadTurn::Flood)?;
        self.add(ids)?;
        self.arrive(ids.1, Err(refusal));
        Ok(())
    }

    fn start(
        &mut self,
        number: u32,
        work: Result<impl Future<Output = (Answer, Charge)> + Send + 'static, Refusal>,
    ) {
        let work = match work {
            Ok(work) => work,
            Err(refusal) => return self.arrive(number, Err(refusal)),
        };
        let (arrivals, state) = (self.arrivals.clone(), self.reservation.state.clone());
        let open = self.open.get_mut(&number).expect("just added");
        let serial = open.serial;
        let sending = tokio::spawn(async move {
            let (answer, memory) = work.await;
            arrivals.lock().push_back(Arrival { number, serial, answer, _memory: Some(memory) });
            state.waker.wake();
        });
        open.sending = Some(sending.abort_handle());
    }

    pub fn abort(&mut self, number: u32) {
        self.remove(number).and_then(|open| open.sending).iter().for_each(AbortHandle::abort);
    }

    /// Other tasks may await its requests, so they go on.
    pub fn task_ended(&mut self, task: TaskId, made_requests: bool) {
        self.unowned = 0;
        for number in
            made_requests.then(|| self.by_task.remove(&task)).flatten().into_iter().flatten()
        {
            self.open.get_mut(&number).expect("it is open").task = 0;
        }
    }

    pub fn drop_those_of(&mut self, task: TaskId) {
        self.unowned = 0;
        self.by_task.get(&task).cloned().into_iter().flatten().for_each(|number| self.stop(number));
    }

    pub fn drop_all(&mut self) {
        if self.any_open() {
            Vec::from_iter(self.open.keys().copied())
                .into_iter()
                .for_each(|number| self.stop(number));
        }
        // An idle instance keeps no response, even to a request that it has aborted.
        self.arrivals.lock().retain(|arrival| self.is_current(arrival));
    }

    /// Gives each answer that has come to `add`, until that returns false.
    pub fn answer_while(&mut self, mut add: impl FnMut(TaskId, u32, &Answer) -> bool) {
        while let Some(arrival) = { self.arrivals.lock().pop_front() } {
            if self.is_current(&arrival) {
                let open = self.open.get_mut(&arrival.number).expect("it is current");
                open.is_planned = true;
                if !add(open.task, arrival.number, &arrival.answer) {
                    return;
                }
            }
        }
    }

    /// Closes the request and returns its task, unless the guest has aborted it since the turn began.
    pub fn deliver(&mut self, number: u32) -> Option<TaskId> {
        self.open.get(&number).filter(|open| open.is_planned)?;
        self.remove(number).map(|open| open.task)
    }

    fn add(&mut self, (task, number): (TaskId, u32)) -> Result<(), BadTurn> {
        if self.open.contains_key(&number) {
            return Err(BadTurn::NumberInUse(number));
        }
        self.serial += 1;
        self.open
            .insert(number, Open { task, serial: self.serial, sending: None, is_planned: false });
        if task != 0 {
            self.by_task.entry(task).or_default().push(number);
        }
        Ok(())
    }

    fn remove(&mut self, number: u32) -> Option<Open> {
        let open = self.open.remove(&number)?;
        if let Some(numbers) = self.by_task.get_mut(&open.task) {
            numbers.retain(|&other| other != number);
            if numbers.is_empty() {
                self.by_task.remove(&open.task);
            }
        }
        Some(open)
    }

    /// Ends the request, and answers it with that in place of whatever may have come.
    fn stop(&mut self, number: u32) {
        let open = self.open.get_mut(&number).expect("it is open");
        if let Some(sending) = open.sending.take().filter(|_| !open.is_planned) {
            sending.abort();
            self.serial += 1;
            open.serial = self.serial;
            self.arrive(number, Err(dropped()));
        }
    }

    fn arrive(&mut self, number: u32, answer: Answer) {
        let serial = self.open[&number].serial;
        self.arrivals.lock().push_back(Arrival { number, serial, answer, _memory: None });
    }

    fn is_current(&self, arrival: &Arrival) -> bool {
        self.open.get(&arrival.number).is_some_and(|open| open.serial == arrival.serial)
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        self.open.values().flat_map(|open| &open.sending).for_each(AbortHandle::abort);
    }
}

/// The error is the limit, once the guest is far past it.
fn check_count(count: u32, limit: u32) -> Result<(), u32> {
    if count > limit + MAX_REFUSALS { Err(limit) } else { Ok(()) }
}

pub fn dropped() -> Refusal {
    (Fault::Dropped, "the call that made the request has ended".to_owned())
}
