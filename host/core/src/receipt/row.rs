//! One row of receipts, with what was finished when it was made. A stored format, laid out in
//! `docs/formats.md`.

use super::{GaveUp, Receipt, TimerId};
use crate::checkpoint::{Checkpoint, put_varint, take_varint};
use crate::{Cell, Failure, FailureKind, Header, Output};

const VERSION: u8 = 1;
// A receipt's flags.
const TIMER: u64 = 1;
const GAVE_UP: u64 = 2;
const CELL: u64 = 4;
// An output's.
const PARTITION: u64 = 1;
const TIMESTAMP: u64 = 2;

pub(crate) fn write_row<'a>(
    finished: &Checkpoint,
    receipts: impl Iterator<Item = &'a Receipt>,
) -> Vec<u8> {
    let mut row = Writer(vec![VERSION]);
    row.field(Some(finished.encode_unlimited().as_bytes()));
    receipts.for_each(|receipt| row.receipt(receipt));
    row.0
}

/// `None` if it is damaged, or of a later version.
pub(super) fn read_row(row: &[u8]) -> Option<(Checkpoint, Vec<Receipt>)> {
    let mut rest = Reader(row.strip_prefix(&[VERSION])?);
    let (finished, mut receipts) = (Checkpoint::decode(rest.field()??).ok()?, Vec::new());
    while !rest.0.is_empty() {
        receipts.push(rest.receipt()?);
    }
    Some((finished, receipts))
}

struct Writer(Vec<u8>);

impl Writer {
    fn receipt(&mut self, Receipt { offset, timer, gave_up, outputs, cell }: &Receipt) {
        let flags =
            [(TIMER, timer.is_some()), (GAVE_UP, gave_up.is_some()), (CELL, cell.is_some())];
        self.flags(&flags);
        // A timer can come before offset 0.
        self.numbers([(offset + 1) as u64, outputs.len() as u64]);
        if let Some(timer) = timer {
            self.numbers([timer.number, timer.order.0 as u64, timer.order.1]);
            self.field(Some(&timer.key));
        }
        if let Some(gave_up) = gave_up {
            self.numbers([gave_up.failed_attempts.into()]);
            self.field(Some(gave_up.failure.kind.name().as_bytes()));
            self.field(Some(gave_up.failure.reason().as_bytes()));
            self.field(gave_up.dead_letter_topic.as_deref().map(str::as_bytes));
        }
        cell.iter().for_each(|cell| self.field(cell.stored()));
        outputs.iter().for_each(|output| self.output(output));
    }

    fn output(&mut self, Output { topic, partition, timestamp_ms, key, value, headers }: &Output) {
        self.flags(&[(PARTITION, partition.is_some()), (TIMESTAMP, timestamp_ms.is_some())]);
        self.numbers(partition.map(|partition| partition as u64));
        self.numbers(timestamp_ms.map(|millis| millis as u64));
        self.field(Some(topic.as_bytes()));
        self.field(key.as_deref());
        self.field(value.as_deref());
        self.numbers([headers.len() as u64]);
        for Header { name, value } in headers {
            self.field(Some(name));
            self.field(value.as_deref());
        }
    }

    fn flags(&mut self, flags: &[(u64, bool)]) {
        self.numbers([flags.iter().filter(|flag| flag.1).map(|flag| flag.0).sum()]);
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) {
        numbers.into_iter().for_each(|number| put_varint(&mut self.0, number));
    }

    fn field(&mut self, bytes: Option<&[u8]>) {
        self.numbers([bytes.map_or(0, |bytes| bytes.len() as u64 + 1)]);
        self.0.extend_from_slice(bytes.unwrap_or_default());
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn receipt(&mut self) -> Option<Receipt> {
        let flags = self.number().filter(|&flags| flags <= TIMER | GAVE_UP | CELL)?;
        let (offset, outputs) = (i64::try_from(self.number()?).ok()? - 1, self.number()?);
        Some(Receipt {
            offset,
            timer: self.if_set(flags & TIMER, |rest| {
                let (number, order) = (rest.number()?, (rest.number()? as i64, rest.number()?));
                let key = rest.field()?.filter(|key| key.len() <= Cell::MAX_KEY_BYTES)?;
                Some(Box::new(TimerId { number, order, key: key.into() }))
            })?,
            gave_up: self.if_set(flags & GAVE_UP, Self::gave_up)?,
            cell: self.if_set(flags & CELL, |rest| Cell::from_stored(rest.field()?).ok())?,
            outputs: (0..outputs).map(|_| self.output()).collect::<Option<_>>()?,
        })
    }

    fn gave_up(&mut self) -> Option<Box<GaveUp>> {
        let (failed_attempts, name) = (self.number()?.try_into().ok()?, self.text()??);
        // A kind that a later version has added is no reason to stop.
        let kind = FailureKind::ALL.into_iter().find(|kind| kind.name() == name);
        let failure = Failure::new(kind.unwrap_or(FailureKind::Reject), self.text()??);
        Some(Box::new(GaveUp { failure, failed_attempts, dead_letter_topic: self.text()? }))
    }

    fn output(&mut self) -> Option<Output> {
        let flags = self.number().filter(|&flags| flags <= PARTITION | TIMESTAMP)?;
        let header = |rest: &mut Self| {
            Some(Header { name: rest.field()??.into(), value: rest.field()?.map(Vec::from) })
        };
        Some(Output {
            partition: self.if_set(flags & PARTITION, Self::number)?.map(|number| number as i32),
            timestamp_ms: self.if_set(flags & TIMESTAMP, Self::number)?.map(|number| number as i64),
            topic: self.text()??,
            key: self.field()?.map(Vec::from),
            value: self.field()?.map(Vec::from),
            headers: (0..self.number()?).map(|_| header(self)).collect::<Option<_>>()?,
        })
    }

    fn if_set<T>(
        &mut self,
        flag: u64,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<Option<T>> {
        if flag == 0 { Some(None) } else { read(self).map(Some) }
    }

    fn number(&mut self) -> Option<u64> {
        take_varint(&mut self.0)
    }

    fn field(&mut self) -> Option<Option<&'a [u8]>> {
        let length = self.number()?;
        self.if_set(length, |rest| rest.0.split_off(..usize::try_from(length - 1).ok()?))
    }

    fn text(&mut self) -> Option<Option<String>> {
        self.field()?.map(|bytes| String::from_utf8(bytes.into())).transpose().ok()
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;
    use crate::{Contents, LogHistory, TopicId};

    /// As version 1 wrote it.
    const FIXTURE: &str = "AStwczE6QndFUUFBQUFBQUFBQUFFQUFBQUFBQUFBQWdVRENRQUFwUjRHcmcECAEGAQQAAXYDAwUEb3V0AAEBAmgAAgkAAglkYXRhYmFzZQNubwVkZWFkBQAABgECAmsA";

    fn contents() -> (Checkpoint, Vec<Receipt>) {
        let history = Some(LogHistory::starting_at(9));
        let finished = Checkpoint {
            base: 7,
            high_water: 7,
            topic_id: TopicId(1, 2),
            history,
            ..Checkpoint::default()
        };
        let headers = vec![Header { name: b"h".into(), value: None }];
        let output = Output {
            topic: "out".into(),
            partition: Some(3),
            timestamp_ms: Some(5),
            key: None,
            value: Some(Vec::new()),
            headers,
        };
        let cell = Cell::from(Contents { written_ms: 4, value: Some(b"v"), timers: Vec::new() });
        let failure = Failure::new(FailureKind::Database, "no".to_owned());
        let gave_up =
            GaveUp { failure, failed_attempts: 2, dead_letter_topic: Some("dead".into()) };
        let timer = TimerId { key: b"k"[..].into(), number: 6, order: (1, 2) };
        let receipts = vec![
            Receipt { outputs: vec![output], cell: Some(cell), ..Receipt::bare(7) },
            Receipt { gave_up: Some(gave_up.into()), ..Receipt::bare(8) },
            Receipt { timer: Some(timer.into()), cell: Some(Cell::default()), ..Receipt::bare(-1) },
        ];
        (finished, receipts)
    }

    #[test]
    fn a_row_of_version_1_opens_whole() {
        let (finished, receipts) = contents();
        assert_eq!(STANDARD.encode(write_row(&finished, receipts.iter())), FIXTURE);
        assert_eq!(read_row(&STANDARD.decode(FIXTURE).unwrap()), Some((finished, receipts)));
    }

    #[test]
    fn a_row_that_is_cut_short_or_of_a_later_version_is_refused() {
        let mut row = STANDARD.decode(FIXTURE).unwrap();
        assert_eq!(read_row(&row[..row.len() - 1]), None);
        row[0] = 2;
        assert_eq!(read_row(&row), None);
    }
}
