//! Work goes to workers in runs, so that a fast handler pays no hop per record.

use std::sync::Arc;

use crate::{
    CallFault, CallState, CanaryId, Epoch, Failure, FailureKind, Outcome, Record, Score, TimerCall,
    Verdict, Waiting,
};

/// Names a record within its ownership, for a worker to report on.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Ticket(pub(crate) u32);

/// One record, on its way to a handler.
#[derive(Clone, Debug)]
pub struct RunRecord {
    pub ticket: Ticket,
    pub record: Record,
    /// One more than the failed attempts so far.
    pub attempt: u32,
    /// The record before it in the run is of the same lane, so this starts only if that one is acked.
    pub follows: bool,
    pub company: Company,
    /// Set if its key has a cell.
    pub state: Option<CallState>,
    /// What its last call came to, if that was a wait.
    pub awaited: Option<Arc<Wait>>,
    pub readiness: Readiness,
    pub(crate) for_canary: bool,
    /// A canary's outputs for it could not be written, so it is for the current handler.
    pub(crate) failed_canary: bool,
}

/// What a record cannot do without, and is no fault of its own: a schema, the database, or a topic.
#[derive(Clone, Debug)]
pub struct Wait {
    pub on: Waiting,
    pub reason: String,
    /// Set if it is for an output's schema. The worker then makes no further call until it has that schema.
    pub subject: Option<String>,
    /// Another handler may do better: the server answers, and lacks the table or the schema that this one wants.
    pub blames_handler: bool,
}

impl Wait {
    pub fn for_outage(on: Waiting, reason: String) -> Arc<Self> {
        Arc::new(Self { on, reason, subject: None, blames_handler: false })
    }

    pub fn for_repair(on: Waiting, reason: String) -> Arc<Self> {
        Arc::new(Self { on, reason, subject: None, blames_handler: true })
    }
}

/// How far its worker has got with making a record fit for the handler.
#[derive(Clone, Debug, Default)]
pub enum Readiness {
    #[default]
    AsFetched,
    Ready,
    /// What it gets in place of a call.
    Refused(Box<CallFault>),
}

/// Which other calls a record's call may share an instance with.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Company {
    /// Those that have not lost an instance, like itself.
    #[default]
    Newcomers,
    /// Those that have lost one to another call. That keeps a long call away from the bad records that
    /// are still to come.
    Repeats,
    /// It may be what broke an instance.
    Nobody,
}

impl RunRecord {
    /// What counts of a handler's outcome for this record: changes only with an ack, and then only
    /// within their limits.
    pub fn vet(&self, mut outcome: Outcome) -> Outcome {
        outcome.changes.take_if(|_| outcome.verdict != Verdict::Ack);
        match outcome.changes.as_ref().map(|changes| changes.check(self.state.as_ref())) {
            Some(Err(failure)) => Verdict::Reject(failure).into(),
            _ => outcome,
        }
    }

    /// Set if this is a timer's call.
    pub fn timer(&self) -> Option<TimerCall<'_>> {
        self.state.as_ref().filter(|state| state.is_timer).and_then(|_| TimerCall::of(&self.record))
    }
    /// The first attempt at a record that no processor holds.
    pub fn first(record: Record) -> Self {
        let (ticket, follows, company, state, for_canary, failed_canary) = Default::default();
        let (awaited, readiness) = Default::default();
        Self {
            ticket,
            record,
            attempt: 1,
            follows,
            company,
            state,
            awaited,
            readiness,
            for_canary,
            failed_canary,
        }
    }
}

/// Records for one worker, which takes them through an [`Execution`](crate::Execution). A run takes
/// one of the `concurrency` slots.
#[derive(Clone, Debug)]
pub struct Run {
    pub epoch: Epoch,
    pub records: Vec<RunRecord>,
    pub is_batch: bool,
    /// Set while a canary has a share of the keys.
    pub canary: Option<CanaryId>,
}

#[derive(Clone, Debug)]
pub enum CallResult {
    /// The handler's outcome, or the failed attempt of a record that was alone in its call.
    Decided(Outcome),
    /// An ack from a canary. It stands only if its outputs can be written.
    FromCanary(Outcome),
    /// It failed along with others, in one call or one instance. No attempt is counted, and it goes
    /// alone.
    Inconclusive(Failure),
    /// Another call cost it its instance. No attempt is counted.
    Disturbed,
    /// Never started, or interrupted. No attempt is counted.
    Withdrawn,
    /// The host had no room for the call. No attempt is counted, and fewer calls run for a while.
    NoMemory,
    /// It lacks a schema, or the database for a query. No attempt is counted, and it is tried again soon.
    Waits(Arc<Wait>),
}

impl From<Outcome> for CallResult {
    fn from(outcome: Outcome) -> Self {
        Self::Decided(outcome)
    }
}

impl CallResult {
    pub fn is_ack(&self) -> bool {
        matches!(self, Self::Decided(o) | Self::FromCanary(o) if o.verdict == Verdict::Ack)
    }

    /// For each of this many records that failed together. Only one that was alone is blamed.
    pub(crate) fn failure_of(records: usize, kind: FailureKind, reason: String) -> Self {
        match records {
            1 => Self::Decided(Outcome::failed(kind, reason)),
            _ => Self::Inconclusive(Failure::new(kind, reason)),
        }
    }
}

/// Results from a run, in its order. Each call is reported exactly once.
///
/// When a call waits, the worker first reports every other call of the run, and that one later.
#[derive(Clone, Debug)]
pub struct Report {
    pub epoch: Epoch,
    pub results: Vec<(Ticket, CallResult)>,
    pub pace: Pace,
    /// What the run adds to this canary's score.
    pub score: Option<(CanaryId, Score)>,
}

/// How the run went, which sets the length of the next ones.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Pace {
    /// The run is over, and no call waited.
    Fast,
    /// The run is over: the worker's time or output allowance ran out after this many calls.
    LimitReached(usize),
    /// A call waits, after this many were made. Its result follows in another report.
    Waiting(usize),
    /// The run is over, with the result of the call that waited.
    Waited,
}
