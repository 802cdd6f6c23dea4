//! Reads what the host says.

use super::NONE;
use crate::{Header, Record};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    events: &'a [u8],
    rest: &'a [u8],
}

/// What a handler is called with.
pub trait Input {
    fn read(start: Reader<'_>) -> Self;
}

impl Input for Record {
    fn read(mut start: Reader<'_>) -> Self {
        let [_one] = start.numbers();
        start.record()
    }
}

impl Input for Vec<Record> {
    fn read(mut start: Reader<'_>) -> Self {
        let [count] = start.numbers();
        (0..count).map(|_| start.record()).collect()
    }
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

    fn field(&mut self, length: u32) -> Option<Vec<u8>> {
        (length != NONE).then(|| self.bytes(length).to_vec())
    }

    fn record(&mut self) -> Record {
        let mut record = *self;
        let [size, source, attempt, _flags, offset_0, offset_1, time_0, time_1] = record.numbers();
        let [key, value, headers, _extras] = record.numbers();
        self.bytes(size);
        let mut source = Self::at(self.events, source);
        let [high_0, high_1, low_0, low_1, partition, topic] = source.numbers();
        Record {
            topic: source.text(topic),
            topic_id: (join(high_0, high_1), join(low_0, low_1)),
            partition: partition as i32,
            offset: join(offset_0, offset_1) as i64,
            timestamp_ms: Some(join(time_0, time_1) as i64).filter(|&millis| millis != -1),
            key: record.field(key),
            value: record.field(value),
            headers: (0..headers).map(|_| record.header()).collect(),
            attempt,
        }
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
