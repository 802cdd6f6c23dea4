//! Work goes to workers in runs, so that a fast handler pays no hop per record.

use crate::{Epoch, Failure, Outcome, Record};

/// Names a record within its ownership.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct Ticket(pub(crate) u32);

#[derive(Clone, Debug)]
pub struct Call {
    pub ticket: Ticket,
    pub record: Record,
    /// One more than the failed attempts so far.
    pub attempt: u32,
    /// The call before this one has the same key: start this one only if that one was acked.
    pub follows: bool,
    /// A canary's outputs for it could not be written, so it is for the current handler.
    pub failed_canary: bool,
}

/// Calls for one worker to make in order, or as one batch. A run takes one of the `concurrency` slots.
#[derive(Clone, Debug)]
pub struct Run {
    pub epoch: Epoch,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug)]
pub enum CallResult {
    Returned(Outcome),
    /// An ack from a canary. It stands only if its outputs can be written.
    FromCanary(Outcome),
    /// A call with several records failed as a whole. No attempt is counted, and each goes alone.
    Inconclusive(Failure),
    /// Never started, or interrupted. No attempt is counted.
    Withdrawn,
    /// The host had no room for the call. No attempt is counted, and fewer calls run for a while.
    Crowded,
}

/// Results from a run, in its order. Each call is reported exactly once.
///
/// When a call waits, the worker first reports every other call of the run, and that one later.
#[derive(Clone, Debug)]
pub struct Report {
    pub epoch: Epoch,
    pub results: Vec<(Ticket, CallResult)>,
    pub pace: Pace,
}

/// How the run went, which sets the length of the next ones.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Pace {
    /// The run is over, and no call waited.
    Fast,
    /// The run is over: the worker's time or output allowance ran out after this many calls.
    Cut(usize),
    /// A call waits, after this many were made. Its result follows in another report.
    Waiting(usize),
    /// The run is over, with the result of the call that waited.
    Waited,
}
