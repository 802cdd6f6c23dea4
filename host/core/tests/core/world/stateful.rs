//! The stateful handler. A key's value lists the offsets of the records that have been applied to it,
//! so the judge can tell a gap or a repeat from the cell alone.

use penstock_core::*;

use super::database::statement;
use super::{Item, START};

/// What a record does to its key's timers, by its offset.
pub enum Wish {
    Nothing,
    Set(&'static str, i64),
    Cancel(&'static str),
}

/// A `flaky` timer fails its first attempt, a `bad` one is rejected, and a `plain` one sets `last`.
pub fn wish(offset: i64) -> Wish {
    let name = ["plain", "flaky", "bad"][(offset / 7 % 3) as usize];
    match offset % 7 {
        0 | 1 => Wish::Set(name, START.millis() + offset % 11 * 400),
        2 => Wish::Cancel(name),
        _ => Wish::Nothing,
    }
}

/// Some records only read.
pub fn writes(offset: i64) -> bool {
    offset % 7 != 6
}

pub fn applied(cell: &Cell) -> Vec<i64> {
    let (offsets, _) = cell.contents().value.unwrap_or_default().as_chunks();
    offsets.iter().map(|&bytes| i64::from_be_bytes(bytes)).collect()
}

/// They go with any verdict, though only an ack's may count.
pub fn changes(item: &Item, state: &CallState) -> Option<Box<Changes>> {
    let offset = item.record.offset;
    let value = [state.cell.contents().value.unwrap_or_default(), &offset.to_be_bytes()].concat();
    let timers = match wish(offset) {
        Wish::Nothing => Vec::new(),
        Wish::Set(name, at_ms) => vec![(name.to_owned(), Some(at_ms))],
        Wish::Cancel(name) => vec![(name.to_owned(), None)],
    };
    writes(offset).then(|| Box::new(Changes { value: Some(Some(value)), timers }))
}

pub fn on_timer(call: &RunRecord, timer: TimerCall<'_>, partition: usize) -> Outcome {
    let mut output = Output {
        topic: "fired".to_owned(),
        key: call.record.key().map(Vec::from),
        ..Output::default()
    };
    output.add_header("partition", partition);
    output.add_header("penstock.timer.number", timer.number);
    let timers = Vec::from_iter((timer.name == "plain").then(|| ("last".to_owned(), Some(0))));
    match timer.name {
        "flaky" if call.attempt == 1 => Outcome::failed(FailureKind::Retry, String::new()),
        "bad" => Outcome::rejected(FailureKind::Reject, String::new()),
        _ => Outcome {
            outputs: vec![output],
            statements: vec![statement(-(timer.number as i64), 0, "")],
            changes: (!timers.is_empty()).then(|| Box::new(Changes { value: None, timers })),
            ..Verdict::Ack.into()
        },
    }
}
