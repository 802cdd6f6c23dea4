//! What a handler tells operators: its log lines and its metrics.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use penstock_core::metrics::Measurement;
use penstock_core::text::{printable, truncate};
use penstock_core::turn::LogLine;
use penstock_core::{Failure, Pacer, Pacers};
use serde_json::value::RawValue;
use tracing::Level;

use crate::Gate;
use crate::console::{Console, MAX_LINE_BYTES};
use crate::terms::Terms;

const LOG_BURST_LINES: u32 = 1000;
const LOG_LINE_INTERVAL: Duration = Duration::from_millis(10);
const MAX_FIELDS: usize = 64;

/// The record whose code is running, if any.
pub type At<'a> = Option<(&'a Gate, i64)>;

/// The last lines that a processor's handlers have logged, oldest first.
#[derive(Clone, Default)]
pub struct RecentLines(pub VecDeque<RecentLine>);

#[derive(Clone)]
pub struct RecentLine {
    pub at: SystemTime,
    pub level: Level,
    /// As `topic/partition@offset`.
    pub record: Option<String>,
    pub text: String,
}

impl RecentLines {
    pub const KEPT: usize = 200;
    const LINE_BYTES: usize = 1000;

    fn add(&mut self, level: Level, at: At<'_>, message: &str, fields: Option<&str>) {
        if self.0.len() == Self::KEPT {
            self.0.pop_front();
        }
        let text = fields.map_or(message.to_owned(), |fields| format!("{message} {fields}"));
        self.0.push_back(RecentLine {
            at: SystemTime::now(),
            level,
            record: at.map(|(gate, offset)| format!("{}@{offset}", gate.topic_partition())),
            text: truncate(text, Self::LINE_BYTES),
        });
    }
}

pub struct Voice {
    lines: Mutex<Pacer>,
    /// By cause.
    dropped_metrics: Mutex<Pacers<&'static str>>,
}

impl Default for Voice {
    fn default() -> Self {
        Self {
            lines: Mutex::new(Pacer::new(LOG_BURST_LINES, LOG_LINE_INTERVAL)),
            dropped_metrics: Mutex::new(Pacers::new(1, Duration::from_secs(60))),
        }
    }
}

impl Terms {
    /// For a crash that no record's failure would show.
    pub fn warn_of_crash(&self, failure: &Failure) {
        if let Some(suppressed) = self.voice.lines.lock().allow(Instant::now()) {
            tracing::warn!(
                processor = self.processor,
                reason = printable(failure.reason().as_bytes(), Failure::MAX_REASON_BYTES),
                suppressed = (suppressed > 0).then_some(suppressed),
                "an instance broke, with no record to blame",
            );
        }
    }

    pub fn log_console(&self, console: &Console, end: bool, at: At<'_>) {
        console.drain(end, |stream, message| {
            self.log(&LogLine { level: 3, message, fields: Vec::new() }, Some(stream), at)
        });
    }

    pub fn log(&self, line: &LogLine<'_>, stream: Option<&str>, at: At<'_>) {
        // A level has to be a constant. A line that the filter hides must not use up the allowance.
        macro_rules! log_at {
            ($level:expr) => {
                if tracing::enabled!(target: "handler", $level)
                    && let Some(suppressed) = { self.voice.lines.lock().allow(Instant::now()) }
                {
                    let (message, fields) = (printable(line.message, MAX_LINE_BYTES), fields(line));
                    self.telemetry.recent_lines.lock().add($level, at, &message, fields.as_deref());
                    tracing::event!(
                        target: "handler",
                        $level,
                        processor = self.processor,
                        topic = at.map(|(gate, _)| &*gate.topic.name),
                        partition = at.map(|(gate, _)| gate.partition),
                        offset = at.map(|(_, offset)| offset),
                        stream,
                        fields = fields.map(tracing::field::display),
                        suppressed = (suppressed > 0).then_some(suppressed),
                        "{message}",
                    );
                }
            };
        }
        match line.level {
            0 | 1 => log_at!(Level::ERROR),
            2 => log_at!(Level::WARN),
            3 => log_at!(Level::INFO),
            _ => log_at!(Level::DEBUG),
        }
    }

    /// A metric that cannot be kept never fails its call.
    pub fn measure(&self, measurement: &Measurement<'_>) {
        let recorded =
            self.telemetry.own_metrics.lock().record(measurement, self.limits.max_series as usize);
        if let Err(why) = recorded
            && let Some(suppressed) = self.voice.dropped_metrics.lock().allow(why, Instant::now())
        {
            let (name, suppressed) = (
                printable(measurement.name.as_bytes(), 100),
                (suppressed > 0).then_some(suppressed),
            );
            tracing::warn!(
                processor = self.processor,
                suppressed,
                "dropped a value of the metric {name}: {why}"
            );
        }
    }
}

/// One object, so that no field can pass for one of the host's. Its members are at most a line long together.
fn fields(line: &LogLine<'_>) -> Option<String> {
    let (mut members, mut room) = (Vec::new(), MAX_LINE_BYTES);
    let quoted = |text: String| serde_json::Value::from(text).to_string();
    for &(name, value) in line.fields.iter().take(MAX_FIELDS) {
        let (name, value) = (quoted(printable(name, 100)), value.unwrap_or(b"null"));
        let text = printable(value, room.max(20));
        let is_whole = text.as_bytes() == value && serde_json::from_str::<&RawValue>(&text).is_ok();
        let value = if is_whole { text } else { quoted(text) };
        room = room.saturating_sub(value.len());
        members.push(format!("{name}:{value}"));
    }
    (!members.is_empty()).then(|| format!("{{{}}}", members.join(",")))
}
