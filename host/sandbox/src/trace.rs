//! What calls leave for operators: their durations and metrics, and spans that continue a record's trace.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::SystemTime;

use parking_lot::Mutex;
use penstock_core::metrics::Metrics;
use penstock_core::text::printable;
use penstock_core::{
    CallResult, HandlerDigest, Histogram, RunRecord, Statement, Verdict, Write, WriteRecord,
    WriteResult,
};

use crate::{Gate, RecentLines};

const TRACEPARENT: &str = "traceparent";
pub(crate) const TRACESTATE: &str = "tracestate";
/// Four times what W3C asks everyone to pass on.
const MAX_STATE_BYTES: usize = 2048;

/// One processor's, shared by every version of its handler.
#[derive(Default)]
pub struct Telemetry {
    pub call_latency: Mutex<Histogram>,
    pub own_metrics: Mutex<Metrics>,
    pub http_metrics: Mutex<Metrics>,
    pub recent_lines: Mutex<RecentLines>,
    pub tracer: Option<Tracer>,
}

#[derive(Clone)]
pub struct Tracer {
    /// Spans that do not fit are dropped, since no record may wait for a collector.
    pub spans: SyncSender<Span>,
    /// The share of records with no trace of their own that start one.
    pub sample: f64,
    /// Also records the traces that their producers did not sample.
    pub insist: bool,
}

/// A place in a trace, as W3C's `traceparent` names it.
#[derive(Clone)]
pub(crate) struct Context {
    trace: u128,
    span: u64,
    sampled: bool,
    /// The record's `tracestate`, which travels with the trace unchanged.
    pub state: Option<Arc<str>>,
}

pub struct Span {
    pub trace: u128,
    pub id: u64,
    pub parent: Option<u64>,
    pub state: Option<Arc<str>>,
    pub name: String,
    /// An HTTP request or SQL, and not a call.
    pub is_request: bool,
    pub start: SystemTime,
    pub end: SystemTime,
    pub attributes: Vec<(&'static str, String)>,
    pub error: Option<String>,
}

pub(crate) struct OpenSpan {
    /// What the work inside passes on.
    pub context: Context,
    pub span: Span,
}

impl Context {
    fn parse(header: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(header).ok()?.trim().split('-');
        let mut hex = |digits| {
            u128::from_str_radix(parts.next().filter(|part| part.len() == digits)?, 16).ok()
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        (version != 0xff && trace != 0 && span != 0).then_some(Self {
            trace,
            span,
            sampled: flags & 1 == 1,
            state: None,
        })
    }

    /// A handler that copies the record's header means this trace. Only another trace is its own choice.
    pub fn replaces(&self, header: &[u8]) -> bool {
        Self::parse(header).is_none_or(|other| other.trace == self.trace)
    }

    pub fn header(&self) -> String {
        format!("00-{:032x}-{:016x}-{:02x}", self.trace, self.span, u8::from(self.sampled))
    }

    /// Only the SQL is shown, since the parameters are a record's data.
    pub fn database_span(&self, name: &str, statements: &[Statement]) -> OpenSpan {
        let mut open = self.child(name.to_owned(), true);
        let sql =
            Vec::from_iter(statements.iter().take(10).map(|it| printable(it.sql.as_bytes(), 500)))
                .join("; ");
        open.span.attributes =
            vec![("db.system.name", "postgresql".to_owned()), ("db.query.text", sql)];
        open
    }

    pub fn child(&self, name: String, is_request: bool) -> OpenSpan {
        let (id, now) = (fastrand::u64(1..), SystemTime::now());
        let (trace, parent) = (self.trace, Some(self.span).filter(|&span| span != 0));
        OpenSpan {
            // A span that is never exported must not become anyone's parent.
            context: Self { span: if self.sampled { id } else { self.span }, ..self.clone() },
            span: Span {
                trace,
                id,
                parent,
                state: self.state.clone(),
                name,
                is_request,
                start: now,
                end: now,
                attributes: Vec::new(),
                error: None,
            },
        }
    }
}

impl OpenSpan {
    pub fn close(self, telemetry: &Telemetry) {
        if let Some(tracer) = telemetry.tracer.as_ref().filter(|_| self.context.sampled) {
            let _ = tracer.spans.try_send(Span { end: SystemTime::now(), ..self.span });
        }
    }
}

/// One for each traced record of a write.
pub struct WriteSpans(Vec<OpenSpan>);

impl WriteSpans {
    pub fn close(self, result: &WriteResult, telemetry: &Telemetry) {
        let error = match result {
            WriteResult::Applied => None,
            WriteResult::Unknown(why)
            | WriteResult::Interrupted(why)
            | WriteResult::Contended(why) => Some(&**why),
            // It may be another record's fault, and quote that one's data.
            WriteResult::Fenced(_) | WriteResult::Failed(..) => Some("the transaction was undone"),
        };
        for mut open in self.0 {
            open.span.error = error.map(str::to_owned);
            open.close(telemetry);
        }
    }
}

impl Telemetry {
    pub fn open_write_spans(&self, write: &Write) -> WriteSpans {
        let open = |record: &WriteRecord| {
            Some(
                Context::parse(record.trace.as_ref()?.as_bytes())?
                    .database_span("write", &record.statements),
            )
        };
        WriteSpans(write.records().filter_map(open).collect())
    }

    pub(crate) fn open_span(
        &self,
        (processor, handler): (&str, HandlerDigest),
        gate: &Gate,
        call: &RunRecord,
    ) -> Option<Box<OpenSpan>> {
        let tracer = self.tracer.as_ref()?;
        let root = || {
            (fastrand::f64() < tracer.sample).then(|| Context {
                trace: fastrand::u128(1..),
                span: 0,
                sampled: true,
                state: None,
            })
        };
        let with_state = |parent| {
            let state =
                call.record.header(TRACESTATE).filter(|state| state.len() <= MAX_STATE_BYTES);
            Context {
                state: state.and_then(|state| str::from_utf8(state).ok()).map(Arc::from),
                ..parent
            }
        };
        let parent = call.record.header(TRACEPARENT).and_then(Context::parse).map(with_state);
        let parent = parent.or_else(root)?;
        let parent = Context { sampled: parent.sampled || tracer.insist, ..parent };
        let origin = call.record.identity(&gate.topic, gate.partition);
        let mut open = parent.child(format!("process {}", origin.topic.name), false);
        open.span.attributes = vec![
            ("messaging.system", "kafka".to_owned()),
            ("messaging.destination.name", origin.topic.name.to_string()),
            ("messaging.destination.partition.id", origin.partition.to_string()),
            ("messaging.kafka.offset", origin.offset.to_string()),
            ("penstock.processor", processor.to_owned()),
            ("penstock.handler", handler.to_string()),
            ("penstock.attempt", call.attempt.to_string()),
        ];
        Some(Box::new(open))
    }

    /// Makes the call its outputs' parent, unless the handler gave them another trace.
    pub(crate) fn close_span(&self, open: Option<Box<OpenSpan>>, result: &mut CallResult) {
        let Some(mut open) = open else { return };
        open.span.error = match result {
            CallResult::Decided(outcome) | CallResult::FromCanary(outcome) => {
                if open.context.sampled && !outcome.statements.is_empty() {
                    outcome.trace = Some(open.context.header().into());
                }
                for output in &mut outcome.outputs {
                    let is_ours = |value: &[u8]| open.context.replaces(value);
                    output.headers.retain(|header| {
                        header.name != TRACEPARENT.as_bytes()
                            || !header.value.as_deref().is_none_or(is_ours)
                    });
                    let lacks =
                        |name: &str| output.headers.iter().all(|h| h.name != name.as_bytes());
                    if lacks(TRACEPARENT) {
                        let state = open.context.state.as_ref().filter(|_| lacks(TRACESTATE));
                        output.add_header(TRACEPARENT, open.context.header());
                        state.iter().for_each(|state| output.add_header(TRACESTATE, state));
                    }
                }
                match &outcome.verdict {
                    Verdict::Ack => None,
                    Verdict::Retry { failure, .. } | Verdict::Reject(failure) => {
                        Some(format!("{}: {}", failure.kind.name(), failure.reason()))
                    }
                }
            }
            CallResult::Inconclusive(failure) => Some(failure.reason().to_owned()),
            CallResult::Waits(wait) => Some(wait.reason.clone()),
            CallResult::Withdrawn | CallResult::NoMemory | CallResult::Disturbed => {
                Some("interrupted".to_owned())
            }
        };
        open.close(self);
    }
}
