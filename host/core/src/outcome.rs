//! What a call to a handler can come back with.

use std::sync::Arc;
use std::time::Duration;

use crate::{Changes, Statement, text};

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Header {
    pub name: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// A record for the host to produce.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Output {
    pub topic: String,
    pub partition: Option<i32>,
    pub timestamp_ms: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
}

impl Output {
    pub fn add_header(&mut self, name: &str, text: impl ToString) {
        self.headers.push(Header { name: name.into(), value: Some(text.to_string().into()) });
    }

    /// What the output counts against `buffer_memory`: our copy, the producer's, and bookkeeping.
    pub fn cost(&self) -> usize {
        let size = |field: &Option<Vec<u8>>| field.as_ref().map_or(0, Vec::len);
        let headers = self.headers.iter();
        let header_bytes: usize = headers.map(|h| 48 + h.name.len() + size(&h.value)).sum();
        2 * (size(&self.key) + size(&self.value) + header_bytes) + 512
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Verdict {
    Ack,
    /// A retry that the handler asked for, or a call that the sandbox had to end.
    Retry {
        failure: Failure,
        after: Option<Duration>,
        throttled: bool,
    },
    Reject(Failure),
}

impl Verdict {
    /// Whether the call outlasted `ack_timeout`.
    pub fn is_late(&self) -> bool {
        matches!(self, Self::Retry { failure, .. } if failure.kind == FailureKind::AckTimeout)
    }

    pub(crate) fn broke_instance(&self) -> bool {
        use FailureKind::{CpuTimeout, Exit, MemoryLimit, Trap};
        let Self::Retry { failure, .. } = self else { return false };
        matches!(failure.kind, Trap | Exit | CpuTimeout | MemoryLimit)
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Outcome {
    pub verdict: Verdict,
    pub outputs: Vec<Output>,
    pub changes: Option<Box<Changes>>,
    /// Like the changes, they count only with an ack.
    pub statements: Vec<Statement>,
    /// The call's `traceparent`, for the span of its statements.
    pub trace: Option<Arc<str>>,
}

impl Outcome {
    /// A failed attempt with no outputs.
    pub fn failed(kind: FailureKind, reason: String) -> Self {
        Failure::new(kind, reason).into()
    }

    pub fn rejected(kind: FailureKind, reason: String) -> Self {
        Self::from(Verdict::Reject(Failure::new(kind, reason)))
    }

    pub fn output_cost(&self) -> usize {
        let changes = self.changes.as_deref().map_or(0, Changes::cost);
        let statements: usize = self.statements.iter().map(Statement::cost).sum();
        changes + statements + self.outputs.iter().map(Output::cost).sum::<usize>()
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Verdict::Retry { failure, after: None, throttled: false }.into()
    }
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, outputs: Vec::new(), changes: None, statements: Vec::new(), trace: None }
    }
}

/// Why an attempt failed.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    reason: Box<str>,
}

impl Failure {
    pub const MAX_REASON_BYTES: usize = 1024;

    pub fn new(kind: FailureKind, reason: String) -> Self {
        let reason = text::truncate(reason, Self::MAX_REASON_BYTES).into();
        Self { kind, reason }
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FailureKind {
    Retry,
    Reject,
    Trap,
    Exit,
    CpuTimeout,
    AckTimeout,
    MemoryLimit,
    BadOutput,
    BadRecord,
    BadBatch,
    BadState,
    BlockedKey,
    Database,
}

impl FailureKind {
    pub const ALL: [Self; 13] = [
        Self::Retry,
        Self::Reject,
        Self::Trap,
        Self::Exit,
        Self::CpuTimeout,
        Self::AckTimeout,
        Self::MemoryLimit,
        Self::BadOutput,
        Self::BadRecord,
        Self::BadBatch,
        Self::BadState,
        Self::BlockedKey,
        Self::Database,
    ];

    /// The stable name in dead-letter headers, metrics and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Reject => "reject",
            Self::Trap => "trap",
            Self::Exit => "exit",
            Self::CpuTimeout => "cpu-timeout",
            Self::AckTimeout => "ack-timeout",
            Self::MemoryLimit => "memory-limit",
            Self::BadOutput => "bad-output",
            Self::BadRecord => "bad-record",
            Self::BadBatch => "bad-batch",
            Self::BadState => "bad-state",
            Self::BlockedKey => "blocked-key",
            Self::Database => "database",
        }
    }
}
