//! What the guest's imports do.

use std::iter::{Empty, once};
use std::time::Duration;

use penstock_clock::now;
use penstock_core::text::printable;
use penstock_core::turn::{Fault, Malformed, Message, Messages, Query, Request};
use penstock_core::{Outcome, Statement, TaskId, Time, UnknownTask, Verdict};

use super::Turns;
use super::plan::{News, REFUSED};
use super::requests::dropped;
use crate::exchange::Refusal;
use crate::outgoing::Outgoing;
use crate::queries::{self, Caller};

/// After starting tasks for this long, a turn leaves the runs that it has not begun to others.
const START_TIME: Duration = Duration::from_millis(2);
/// The event loop hears of results at least this often, so that it works beside a long turn.
const FLUSH_INTERVAL: Duration = Duration::from_micros(200);

pub struct Next {
    pub task: TaskId,
    pub position: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum BadTurn {
    #[error("its turn is malformed: {0}")]
    Task(UnknownTask),
    #[error("its turn is malformed: {0}")]
    Bytes(Malformed),
    #[error("it said more than 64 MiB at once")]
    TooLong,
    #[error("its turn is malformed: the request number {0} is in use")]
    NumberInUse(u32),
    #[error("it went on making requests far past `http.max_requests` ({0})")]
    Flood(u32),
    #[error("it went on making queries far past the {0} that a call may make")]
    QueryFlood(u32),
    #[error("its turn is malformed: it returned before `next` had ended the turn")]
    EndedEarly,
}

/// Not as a source, since a reason shows only an error's root cause.
impl From<UnknownTask> for BadTurn {
    fn from(unknown: UnknownTask) -> Self {
        Self::Task(unknown)
    }
}

impl Turns {
    pub fn next(
        &mut self,
        acked: TaskId,
        takes_tasks: bool,
        outgoing: &mut Outgoing,
    ) -> Result<Option<Next>, BadTurn> {
        let now = self.lap(acked)?;
        self.plan.has_asked = true;
        if let Some(task) = self.plan.cancelling.take() {
            self.tasks.forget(task, now);
            // What it has asked for since it was cancelled is still to be refused.
            self.requests.task_ended(task, true);
        }
        let takes_tasks = (takes_tasks && !self.has_cancelled) || self.plan.started_ahead.is_some();
        let next = match self.next_news(now)? {
            None if takes_tasks => self.next_start(outgoing, now)?,
            None => {
                self.tasks.enter(0, now)?;
                self.tasks.hold();
                None
            }
            news => news,
        };
        self.plan.is_over |= next.is_none();
        self.pass_on(now);
        Ok(next)
    }

    pub fn enter(&mut self, task: TaskId, acked: TaskId) -> Result<bool, BadTurn> {
        let now = self.lap(acked)?;
        let may_go_on = self.tasks.enter(task, now)?;
        self.pass_on(now);
        Ok(may_go_on)
    }

    pub fn hear(&mut self, said: &[u8]) -> Result<(), BadTurn> {
        for message in Messages::new(said) {
            match message.map_err(BadTurn::Bytes)? {
                Message::Outcomes(task, outcomes) => self.end(task, outcomes.into_iter())?,
                Message::Http(request) => self.request(&request)?,
                Message::Query(query) => self.query(query)?,
                Message::Abort(number) => self.requests.abort(number),
                Message::Metric(measurement) => self.terms.measure(&measurement),
                Message::Log(line) => self.log_line(&line),
                Message::NeverBlocks(advice) => {
                    self.never_blocks = Some(printable(advice.as_bytes(), 400));
                }
            }
        }
        Ok(())
    }

    pub fn end(
        &mut self,
        task: TaskId,
        outcomes: impl ExactSizeIterator<Item = Outcome>,
    ) -> Result<(), BadTurn> {
        self.log(true);
        self.end_at(task, outcomes, now())
    }

    pub fn check_ended(&self) -> Result<(), BadTurn> {
        self.plan.is_over.then_some(()).ok_or(BadTurn::EndedEarly)
    }

    /// Settles accounts with the code that has been running.
    fn lap(&mut self, acked: TaskId) -> Result<Time, BadTurn> {
        let now = now();
        // A task that has had too much is cancelled as it is suspended.
        let _ = self.tasks.charge(self.meter.lap(now));
        self.meter.switch();
        self.log(true);
        if acked != 0 {
            self.end_at(acked, once(Verdict::Ack.into()), now)?;
        }
        Ok(now)
    }

    fn pass_on(&mut self, now: Time) {
        if !self.tasks.left.is_empty() || !self.tasks.cancelled.is_empty() {
            self.settle();
        }
        if now.since(self.plan.flushed) > FLUSH_INTERVAL {
            self.plan.flushed = now;
            self.flush();
        }
    }

    fn end_at(
        &mut self,
        task: TaskId,
        outcomes: impl ExactSizeIterator<Item = Outcome>,
        now: Time,
    ) -> Result<(), BadTurn> {
        let job = self.tasks.work(task)?;
        let made_requests = job.as_ref().is_some_and(|job| job.has_asked());
        let calls = job.map_or(&[][..], |job| job.execution.call());
        let has_waited = calls.iter().any(|call| call.awaited.is_some());
        let awaited: Vec<_> = if has_waited {
            calls.iter().map(|call| call.awaited.clone()).collect()
        } else {
            Vec::new()
        };
        let vet = |(index, outcome)| {
            self.terms.vet(outcome, awaited.get(index).and_then(|wait: &Option<_>| wait.as_deref()))
        };
        self.tasks.end(task, Ok(outcomes.enumerate().map(vet)), now)?;
        self.requests.task_ended(task, made_requests);
        self.ended += 1;
        Ok(())
    }

    fn next_news(&mut self, now: Time) -> Result<Option<Next>, BadTurn> {
        while let Some((news, position)) = self.plan.news.pop_front() {
            let task = match news {
                News::Answer(number) => match self.requests.deliver(number) {
                    Some(task) => task,
                    None => continue,
                },
                News::Cancel(task) => *self.plan.cancelling.insert(task),
                // An earlier event of this turn has moved it.
                News::Alarm if self.alarm > now => continue,
                News::Alarm => {
                    self.alarm = Time::NEVER;
                    0
                }
            };
            self.tasks.enter(task, now)?;
            return Ok(Some(Next { task, position }));
        }
        Ok(None)
    }

    fn next_start(&mut self, outgoing: &mut Outgoing, now: Time) -> Result<Option<Next>, BadTurn> {
        let is_early = now.since(*self.plan.first_start.get_or_insert(now)) <= START_TIME;
        let mut ahead = self.plan.started_ahead.take();
        ahead.take_if(|(task, _)| self.tasks.enter(*task, now) != Ok(true));
        while let Some((task, position)) =
            ahead.take().or_else(|| self.tasks.start_next(is_early, now))
        {
            let job = self.tasks.running().expect("it has just started");
            if position != REFUSED {
                (outgoing.requests, outgoing.trace) = (0, job.trace().cloned());
                return Ok(Some(Next { task, position }));
            }
            let refusal = self.terms.refusal(job.execution.call()).expect("as it was planned");
            self.tasks.end(task, Err::<Empty<Outcome>, _>(refusal), now)?;
        }
        Ok(None)
    }

    fn request(&mut self, request: &Request<'_>) -> Result<(), BadTurn> {
        let (now, ids) = (now(), (request.task, request.number));
        if request.task == 0 {
            // Code of no task acts for those that still have their ownership and the lease.
            if !self.tasks.runs().any(|job| !job.gate.is_interrupted(now)) {
                return self.requests.refuse(ids, dropped());
            }
            let count = self.requests.count_unowned();
            return self.requests.make(request, count, None);
        } else if !self.tasks.confirm(request.task, now)? {
            return self.requests.refuse(ids, dropped());
        }
        let job = self.tasks.work(request.task)?.expect("it is not cancelled");
        job.requests += 1;
        self.requests.make(request, job.requests, job.trace())
    }

    fn query(&mut self, Query { task, number, statement }: Query) -> Result<(), BadTurn> {
        match self.caller_of(task)? {
            Ok(caller) => self.requests.ask((task, number), statement, caller),
            Err(refusal) => self.requests.refuse((task, number), refusal),
        }
    }

    /// For the running task, which blocks until it has the answer.
    pub fn blocking_query(
        &mut self,
        statement: Statement,
    ) -> Result<Result<queries::Query, Refusal>, BadTurn> {
        let task = self.tasks.running_task();
        Ok(self.caller_of(task)?.and_then(|caller| self.requests.query(statement, caller)))
    }

    /// Code of no task gets no answer, since no call would be held back if the database were away.
    fn caller_of(&mut self, task: TaskId) -> Result<Result<Caller, Refusal>, BadTurn> {
        Ok(match task {
            0 => Err((
                Fault::Denied,
                "a query has to be part of a record's or a timer's call".to_owned(),
            )),
            _ if !self.tasks.confirm(task, now())? => Err(dropped()),
            _ => Ok(self.tasks.work(task)?.expect("it is not cancelled").next_query()),
        })
    }
}
