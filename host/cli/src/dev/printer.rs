//! One line for each verdict, output and dead letter, and a summary.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, UNIX_EPOCH};

use penstock_api::status::Totals;
use penstock_config::ProcessorConfig;
use penstock_core::text::printable;
use penstock_core::{
    Changes, FailureKind, Fate, Notice, Outcome, RunRecord, Statement, TopicPartition, Verdict,
};
use penstock_runtime::Observer;
use tokio::sync::Notify;

const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const RED: u8 = 31;
const CYAN: u8 = 36;

pub struct Printer {
    dead_letter_topic: String,
    /// Told when the handler produces to the topic that it reads, which `dev` cannot follow.
    pub looped: Notify,
    writes: bool,
    quiet: bool,
    colour: bool,
}

impl Printer {
    pub fn new(processor: &ProcessorConfig, quiet: bool) -> Self {
        Self {
            dead_letter_topic: processor.dead_letter_topic.clone().unwrap_or_default(),
            looped: Notify::new(),
            writes: processor
                .grants
                .database
                .as_ref()
                .is_some_and(|database| database.writers() > 0),
            quiet,
            colour: io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none(),
        }
    }

    pub fn summary(&self, records: u64, totals: &Totals) {
        let acked = totals.finished
            - totals.dead_letters
            - totals.skipped.min(totals.finished - totals.dead_letters);
        let _ = writeln!(
            io::stdout(),
            "{}records: {records}  acked: {acked}  dead-lettered: {}  skipped: {}  retries: {}  outputs: {}",
            if self.quiet { "" } else { "\n" },
            totals.dead_letters,
            totals.skipped,
            totals.retries,
            totals.outputs,
        );
    }

    fn line(&self, offset: i64, (word, colour): (&str, u8), detail: &str) {
        if self.quiet {
            return;
        }
        let word = match self.colour {
            true => format!("\x1b[{colour}m{word:11}\x1b[0m"),
            false => format!("{word:11}"),
        };
        // A reader that has gone away, as `head` does, is no reason to stop.
        let _ = match offset {
            ..0 => writeln!(io::stdout(), "timer {word} {detail}"),
            _ => writeln!(io::stdout(), "#{offset:<4} {word} {detail}"),
        };
    }

    fn changes(&self, offset: i64, changes: &Changes) {
        if let Some(value) = &changes.value {
            self.line(offset, ("  state", CYAN), &show(value.as_deref(), 400));
        }
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        for (name, at_ms) in &changes.timers {
            let left = at_ms.map(|at_ms| Duration::from_millis(at_ms as u64).saturating_sub(now));
            let when = left.map_or("cancelled".to_owned(), |left| {
                format!(
                    "in {}",
                    humantime::format_duration(Duration::from_secs(
                        left.as_secs_f64().round() as u64
                    ))
                )
            });
            self.line(
                offset,
                ("  timer", CYAN),
                &format!("{} {when}", printable(name.as_bytes(), 60)),
            );
        }
    }
}

impl Observer for Printer {
    fn call(&self, source: &TopicPartition, call: &RunRecord, outcome: &Outcome) {
        let offset = call.record.offset;
        let mut detail = format!("key={}", show(call.record.key(), 60));
        if let Some(timer) = call.timer() {
            detail += &format!(" timer={}", printable(timer.name.as_bytes(), 60));
        }
        if call.attempt > 1 {
            detail += &format!(" attempt={}", call.attempt);
        }
        let (word, failure) = match &outcome.verdict {
            Verdict::Ack => (("ack", GREEN), None),
            Verdict::Retry { failure, throttled: true, .. } => {
                (("throttled", YELLOW), Some(failure))
            }
            Verdict::Retry { failure, .. } if failure.kind == FailureKind::Retry => {
                (("retry", YELLOW), Some(failure))
            }
            Verdict::Retry { failure, .. } => ((failure.kind.name(), RED), Some(failure)),
            Verdict::Reject(failure) => (("reject", RED), Some(failure)),
        };
        if let Some(failure) = failure {
            detail += &format!("  {}", printable(failure.reason().as_bytes(), 1200));
        }
        self.line(offset, word, &detail);
        outcome.changes.iter().for_each(|changes| self.changes(offset, changes));
        for Statement { sql, params, .. } in &outcome.statements {
            let (sql, note) = (
                Vec::from_iter(sql.split_whitespace()).join(" "),
                if self.writes { "" } else { " (not run)" },
            );
            self.line(
                offset,
                ("  statement", CYAN),
                &format!(
                    "{} {}{note}",
                    printable(sql.as_bytes(), 400),
                    printable(params.as_bytes(), 400)
                ),
            );
        }
        for output in &outcome.outputs {
            if *output.topic == *source.topic {
                self.looped.notify_one();
            }
            let (key, value) =
                (show(output.key.as_deref(), 60), show(output.value.as_deref(), 400));
            let headers = output.headers.iter().take(20);
            let headers = headers
                .map(|h| format!(" {}:{}", printable(&h.name, 60), show(h.value.as_deref(), 60)));
            self.line(
                offset,
                ("  output", CYAN),
                &format!("{} key={key} {value}{}", output.topic, headers.collect::<String>()),
            );
        }
    }

    fn notice(&self, _: &TopicPartition, offset: i64, notice: &Notice) {
        match notice {
            Notice::Retrying { failure, .. } if failure.kind == FailureKind::Database => {
                self.line(offset, ("database", RED), &printable(failure.reason().as_bytes(), 400))
            }
            Notice::Retrying { .. }
            | Notice::Repeating(_)
            | Notice::Removed
            | Notice::Decided
            | Notice::Unwritten
            | Notice::Duplicate
            | Notice::OutputDropped { .. } => {}
            Notice::GaveUp { failure, fate: Fate::DeadLetter, failed_attempts } => {
                let reason = printable(failure.reason().as_bytes(), 200);
                let detail =
                    format!("{} attempts={failed_attempts}  {reason}", self.dead_letter_topic);
                self.line(offset, ("dead letter", RED), &detail);
            }
            Notice::GaveUp { .. } => self.line(offset, ("skipped", YELLOW), "as on_failure says"),
            Notice::ProduceFailed { topic, reason } => {
                self.line(
                    offset,
                    ("waiting", YELLOW),
                    &format!("cannot produce to {topic}: {reason}"),
                );
            }
        }
    }
}

fn show(bytes: Option<&[u8]>, max_bytes: usize) -> String {
    match bytes {
        None => "(none)".to_owned(),
        Some([]) => "(empty)".to_owned(),
        Some(bytes) => printable(bytes, max_bytes),
    }
}
