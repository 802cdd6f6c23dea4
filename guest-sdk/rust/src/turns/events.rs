//! Reads what the host says.

use super::{NONE, STATE, TIMER_CALL, TIMERS};
use crate::db::Db;
use crate::db::backend::Call;
use crate::state::{Access, Cell};
use crate::{Header, Record, State, Timer, Timers};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    events: &'a [u8],
    rest: &'a [u8],
}

/// What a handler is called with.
pub trait Input {
    fn of(first: Record, others: impl Iterator<Item = Record>) -> Self;
}

impl Input for Record {
    fn of(first: Record, _: impl Iterator<Item = Record>) -> Self {
        first
    }
}

impl Input for Vec<Record> {
    fn of(first: Record, others: impl Iterator<Item = Record>) -> Self {
        std::iter::once(first).chain(others).collect()
    }
}

pub enum Start<I> {
    Records(I),
    Timer(Timer),
}

impl<'a> Reader<'a> {
    pub fn at(events: &'a [u8], position: u32) -> Self {
        Self { events, rest: &events[position as usize..] }
    }

    pub fn numbers<const N: usize>(&mut self) -> [u32; N] {
        let bytes = self.bytes(4 * N as u32);
        let number = |at: usize| bytes[4 * at..4 * at + 4].try_into().expect("four bytes");
        std::array::from_fn(|at| u32::from_le_bytes(number(at)))
    }

    pub fn bytes(&mut self, length: u32) -> &'a [u8] {
        let (bytes, rest) = self.rest.split_at(length as usize);
        self.rest = rest;
        bytes
    }

    pub fn text(&mut self, length: u32) -> String {
        str::from_utf8(self.bytes(length)).expect("the host sends UTF-8").to_owned()
    }

    pub fn header(&mut self) -> Header {
        let [name, value] = self.numbers();
        Header { name: self.text(name), value: self.field(value) }
    }

    /// `cells` gets those of the records that have one, each with its record's index.
    pub(crate) fn start<I: Input>(
        &mut self,
        (task, has_timer_function): (u32, bool),
        cells: &mut Vec<(usize, Access)>,
    ) -> Start<I> {
        let [count] = self.numbers();
        let mut read = |index: u32| {
            let (mut record, mut extras, count) = self.record();
            record.db = Db(Call { task, index });
            let (cell, timer) = extras.extras(count);
            if let Some(cell) = cell {
                let access = Access::to(Cell { lacks_timer_function: !has_timer_function, ..cell });
                cells.push((index as usize, access.clone()));
                record = record.with_access(access);
            }
            (record, timer)
        };
        match read(0) {
            (record, Some((name, number))) => Start::Timer(Timer::of(record, name, number)),
            (first, None) => Start::Records(I::of(first, (1..count).map(|index| read(index).0))),
        }
    }

    /// A record's cell, and the name and number of the timer that it is the call for.
    fn extras(&mut self, count: u32) -> (Option<Cell>, Option<(String, u64)>) {
        let (mut cell, mut timer) = (None::<Cell>, None);
        for _ in 0..count {
            let [kind, length] = self.numbers();
            let mut body =
                Self { rest: self.bytes(if length == NONE { 0 } else { length }), ..*self };
            match kind {
                STATE => cell.get_or_insert_default().value = body.field(length),
                TIMERS => {
                    let cell = cell.get_or_insert_default();
                    cell.base_ms = body.long() as i64;
                    while !body.rest.is_empty() {
                        let (at_ms, [name]) = (body.long() as i64, body.numbers());
                        cell.timers.insert(body.text(name), at_ms);
                    }
                }
                TIMER_CALL => {
                    let number = body.long();
                    timer = Some((body.text(length - 8), number));
                }
                _ => {}
            }
        }
        (cell, timer)
    }

    fn long(&mut self) -> u64 {
        let [low, high] = self.numbers();
        join(low, high)
    }

    fn field(&mut self, length: u32) -> Option<Vec<u8>> {
        (length != NONE).then(|| self.bytes(length).to_vec())
    }

    /// Also returns where its extras are, and how many.
    fn record(&mut self) -> (Record, Self, u32) {
        let mut record = *self;
        let [size, source, attempt, _flags, offset_0, offset_1, time_0, time_1] = record.numbers();
        let [key, value, headers, extras] = record.numbers();
        self.bytes(size);
        let mut source = Self::at(self.events, source);
        let [high_0, high_1, low_0, low_1, partition, topic] = source.numbers();
        let lack = || if key == NONE { Access::NoKey } else { Access::NoState };
        let read = Record {
            topic: source.text(topic),
            topic_id: (join(high_0, high_1), join(low_0, low_1)),
            partition: partition as i32,
            offset: join(offset_0, offset_1) as i64,
            timestamp_ms: Some(join(time_0, time_1) as i64).filter(|&millis| millis != -1),
            key: record.field(key),
            value: record.field(value),
            headers: (0..headers).map(|_| record.header()).collect(),
            attempt,
            state: State(lack()),
            timers: Timers(lack()),
            db: Db::default(),
        };
        (read, record, extras)
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
