//! Writes what the guest says.

use super::{NONE, STATE, STATEMENT, TIMERS, host};
use crate::db::Statement;
use crate::db::backend::take_queued;
use crate::log::Fields;
use crate::metrics::Labels;
use crate::state::{Access, Cell};
use crate::{Outcome, Output, Verdict};

const OUTCOMES: u32 = 1;
const HTTP: u32 = 2;
const ABORT: u32 = 3;
const NEVER_BLOCKS: u32 = 4;
const QUERY: u32 = 5;
const METRIC: u32 = 6;
const LOG: u32 = 7;
/// Each is more than the host keeps.
const MAX_REASON_BYTES: usize = 2048;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_FIELDS: usize = 64;

/// What a handler returns.
pub trait Outcomes: 'static {
    fn all(&self) -> &[Outcome];
}

impl Outcomes for Outcome {
    fn all(&self) -> &[Outcome] {
        std::slice::from_ref(self)
    }
}

impl Outcomes for Vec<Outcome> {
    fn all(&self) -> &[Outcome] {
        self
    }
}

/// Returns the task if it ended in a bare ack, which is cheaper to tell with `next` or `enter`, or else 0.
/// `cells` are by the index of their records.
pub(crate) fn end(task: u32, outcomes: impl Outcomes, cells: &[(usize, Access)]) -> u32 {
    let (outcomes, queued) = (outcomes.all(), take_queued(task));
    let changed = |index: usize| {
        let (_, access) = &cells[cells.binary_search_by_key(&index, |cell| cell.0).ok()?];
        access.cell().ok().filter(|cell| cell.is_value_changed || !cell.changed_timers.is_empty())
    };
    if matches!(outcomes, [only] if only.is_ack() && only.outputs.is_empty())
        && changed(0).is_none()
        && queued.is_none()
    {
        return task;
    }
    let mut message = Message::new([OUTCOMES, task, outcomes.len() as u32]);
    // Growing by doubling would take three times the memory for a large output.
    let outputs = outcomes.iter().flat_map(|outcome| &outcome.outputs);
    message.0.reserve_exact(outputs.map(room_for).sum());
    for (index, outcome) in outcomes.iter().enumerate() {
        let statements =
            queued.as_ref().and_then(|all| all.get(&(index as u32))).filter(|_| outcome.is_ack());
        message.outcome(
            outcome,
            changed(index).filter(|_| outcome.is_ack()).as_deref(),
            statements.map_or(&[], Vec::as_slice),
        );
    }
    host::say(&message.0);
    0
}

pub fn say_request<'a>(
    (task, number): (u32, u32),
    [method, url]: [&str; 2],
    headers: impl Iterator<Item = &'a (String, String)> + Clone,
    body: &[u8],
) {
    let fields = [Some(method.as_bytes()), Some(url.as_bytes()), Some(body)];
    let mut message = Message::new([HTTP, task, number, 0]);
    message.fields(fields, [headers.clone().count() as u32]);
    for (name, value) in headers {
        message.fields([Some(name.as_bytes()), Some(value.as_bytes())], []);
    }
    host::say(&message.0);
}

pub fn say_query((task, number): (u32, u32), query: &Statement) {
    let mut message = Message::new([QUERY, task, number]);
    message.fields([Some(&statement(query))], []);
    host::say(&message.0);
}

pub fn statement(Statement { sql, params, expect_rows }: &Statement) -> Vec<u8> {
    let mut message = Message::new([expect_rows.unwrap_or(NONE)]);
    message.fields([Some(sql.as_bytes())], []);
    serde_json::to_writer(&mut message.0, params).expect("JSON goes into memory");
    message.0
}

pub fn say_abort(number: u32) {
    host::say(&Message::new([ABORT, number]).0);
}

pub fn say_never_blocks(advice: &str) {
    let mut message = Message::new([NEVER_BLOCKS]);
    message.fields([Some(advice.as_bytes())], []);
    host::say(&message.0);
}

pub fn say_metric(kind: u32, name: &str, value: f64, bounds: &[f64], labels: Labels<'_>) {
    let mut message = Message::new([METRIC, kind]);
    message.0.extend(value.to_le_bytes());
    message.fields([Some(name.as_bytes())], [bounds.len() as u32, labels.len() as u32]);
    message.0.extend(bounds.iter().flat_map(|bound| bound.to_le_bytes()));
    labels.iter().for_each(|(name, value)| message.fields([cut(name), cut(value)], []));
    host::say(&message.0);
}

pub fn say_log(level: u32, text: &str, fields: Fields<'_>) {
    let (mut message, fields) =
        (Message::new([LOG, level]), &fields[..fields.len().min(MAX_FIELDS)]);
    message.fields([cut(text)], [fields.len() as u32]);
    fields
        .iter()
        .for_each(|(name, value)| message.fields([cut(name), cut(&value.to_string())], []));
    host::say(&message.0);
}

fn cut(text: &str) -> Option<&[u8]> {
    Some(&text.as_bytes()[..text.floor_char_boundary(MAX_TEXT_BYTES)])
}

fn room_for(Output { topic, key, value, headers, .. }: &Output) -> usize {
    let size = |field: &Option<Vec<u8>>| field.as_ref().map_or(0, Vec::len);
    let headers = headers.iter().map(|header| 8 + header.name.len() + size(&header.value));
    64 + topic.len() + size(key) + size(value) + headers.sum::<usize>()
}

struct Message(Vec<u8>);

impl Message {
    fn new<const N: usize>(numbers: [u32; N]) -> Self {
        let mut message = Self(Vec::with_capacity(512));
        message.numbers(numbers);
        message
    }

    fn outcome(
        &mut self,
        Outcome { verdict, outputs }: &Outcome,
        changed: Option<&Cell>,
        statements: &[Statement],
    ) {
        let (kind, after) = match *verdict {
            Verdict::Ack => (0, None),
            Verdict::Retry { after, throttled, .. } => (1 + u32::from(throttled), after),
            Verdict::Reject { .. } => (3, None),
        };
        let longest = u128::from(u64::MAX - 1);
        let millis = after.map_or(u64::MAX, |delay| delay.as_millis().min(longest) as u64);
        self.numbers([kind, millis as u32, (millis >> 32) as u32]);
        let reason = verdict.reason().unwrap_or_default();
        let reason = &reason.as_bytes()[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        let value = changed.filter(|cell| cell.is_value_changed);
        let timers = changed.filter(|cell| !cell.changed_timers.is_empty());
        let extras =
            u32::from(value.is_some()) + u32::from(timers.is_some()) + statements.len() as u32;
        self.fields([Some(reason)], [outputs.len() as u32, extras]);
        outputs.iter().for_each(|output| self.output(output));
        if let Some(cell) = value {
            self.numbers([STATE]);
            self.fields([cell.value.as_deref()], []);
        }
        timers.into_iter().for_each(|cell| self.timers(cell));
        for one in statements {
            self.numbers([STATEMENT]);
            self.fields([Some(&statement(one))], []);
        }
    }

    fn timers(&mut self, Cell { timers, changed_timers, .. }: &Cell) {
        self.numbers([TIMERS, changed_timers.iter().map(|name| 12 + name.len() as u32).sum()]);
        for name in changed_timers {
            let at_ms = timers.get(name).copied().unwrap_or(-1);
            self.numbers([at_ms as u32, (at_ms >> 32) as u32]);
            self.fields([Some(name.as_bytes())], []);
        }
    }

    fn output(&mut self, output: &Output) {
        let Output { topic, partition, timestamp_ms, key, value, headers } = output;
        let flags = u32::from(partition.is_some()) | u32::from(timestamp_ms.is_some()) << 1;
        let millis = timestamp_ms.unwrap_or(0);
        self.numbers([flags, partition.unwrap_or(0) as u32, millis as u32, (millis >> 32) as u32]);
        self.fields(
            [Some(topic.as_bytes()), key.as_deref(), value.as_deref()],
            [headers.len() as u32],
        );
        for header in headers {
            self.fields([Some(header.name.as_bytes()), header.value.as_deref()], []);
        }
    }

    /// Their lengths, then the counts of what follows them, and then their bytes.
    fn fields<const N: usize, const M: usize>(
        &mut self,
        fields: [Option<&[u8]>; N],
        counts: [u32; M],
    ) {
        self.numbers(fields.map(|field| field.map_or(NONE, |bytes| bytes.len() as u32)));
        self.numbers(counts);
        fields.into_iter().flatten().for_each(|bytes| self.0.extend_from_slice(bytes));
    }

    fn numbers<const N: usize>(&mut self, numbers: [u32; N]) {
        self.0.extend_from_slice(numbers.map(u32::to_le_bytes).as_flattened());
    }
}
