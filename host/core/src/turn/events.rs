//! What the host tells a guest.

use super::{ABSENT, STATE, TIMER_CALL, TIMERS};
use crate::{CallState, RunRecord, TaskId, Topic};

const START: u32 = 1;
const ANSWER: u32 = 2;
const CANCEL: u32 = 3;
const ALARM: u32 = 4;

/// One turn's events. Each method adds one, and returns its position.
#[derive(Default)]
pub struct Events {
    bytes: Vec<u8>,
    /// The last source that was written, and its position.
    source: Option<(Topic, i32, u32)>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(Vec<u8>, Vec<u8>)>,
    pub body: Vec<u8>,
}

/// Why a request or a query has no response. The numbers are the contract's.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fault {
    Denied = 1,
    Timeout = 2,
    RequestTooLarge = 3,
    ResponseTooLarge = 4,
    Failed = 5,
    Invalid = 6,
    Dropped = 7,
    /// The database is away, and the task's outcome will not count.
    Unavailable = 8,
}

impl Events {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Keeps room for `capacity` bytes at most.
    pub fn clear(&mut self, capacity: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(capacity);
        self.source = None;
    }

    pub fn start(&mut self, task: TaskId, at: (&Topic, i32), calls: &[RunRecord]) -> u32 {
        // Sources come first, since a batch's records have to be adjacent.
        let first = self.source_of(&calls[0], at);
        let others: Vec<u32> = calls[1..].iter().map(|call| self.source_of(call, at)).collect();
        let position = self.begin([START, task, calls.len() as u32]);
        for (call, source) in calls.iter().zip([first].into_iter().chain(others)) {
            self.record(call, source);
        }
        position
    }

    pub fn answer(
        &mut self,
        (task, request): (TaskId, u32),
        answer: &Result<Response, (Fault, String)>,
    ) -> u32 {
        let position = self.begin([ANSWER, task, request]);
        match answer {
            Ok(Response { status, headers, body }) => {
                self.numbers([0, u32::from(*status), body.len() as u32, headers.len() as u32]);
                self.bytes.extend_from_slice(body);
                headers.iter().for_each(|(name, value)| self.header(name, Some(value)));
            }
            Err((fault, text)) => {
                self.numbers([*fault as u32, text.len() as u32]);
                self.bytes.extend_from_slice(text.as_bytes());
            }
        }
        position
    }

    pub fn cancel(&mut self, task: TaskId) -> u32 {
        self.begin([CANCEL, task])
    }

    pub fn alarm(&mut self) -> u32 {
        self.begin([ALARM, 0])
    }

    fn source_of(&mut self, call: &RunRecord, at: (&Topic, i32)) -> u32 {
        let origin = call.record.origin.as_deref();
        let (topic, partition) = origin.map_or(at, |origin| (&origin.topic, origin.partition));
        if let Some((last, last_partition, position)) = &self.source
            && (last, *last_partition) == (topic, partition)
        {
            return *position;
        }
        let ([high_0, high_1], [low_0, low_1]) = (halves(topic.id.0), halves(topic.id.1));
        let name = topic.name.as_bytes();
        let position =
            self.begin([high_0, high_1, low_0, low_1, partition as u32, name.len() as u32]);
        self.bytes.extend_from_slice(name);
        self.source = Some((topic.clone(), partition, position));
        position
    }

    fn record(&mut self, call: &RunRecord, source: u32) {
        let (RunRecord { record, attempt, follows, state, .. }, timer) = (call, call.timer());
        let (offset, timestamp_ms) = match record.origin.as_deref() {
            Some(origin) => (origin.offset, origin.timestamp_ms),
            None => (record.offset, record.timestamp_ms()),
        };
        let [offset_0, offset_1] = halves(offset as u64);
        let [time_0, time_1] = halves(timestamp_ms.unwrap_or(-1) as u64);
        let (key, value, flags) = (record.key(), record.value(), u32::from(*follows));
        // A timer's headers are the host's own.
        let headers = || record.headers().filter(|_| timer.is_none());
        let extras = 2 * u32::from(state.is_some()) + u32::from(timer.is_some());
        let position = self.begin([0, source, *attempt, flags, offset_0, offset_1, time_0, time_1]);
        self.numbers([length(key), length(value), headers().count() as u32, extras]);
        self.bytes.extend_from_slice(key.unwrap_or_default());
        self.bytes.extend_from_slice(value.unwrap_or_default());
        for (name, value) in headers() {
            self.header(String::from_utf8_lossy(name).as_bytes(), value);
        }
        state.iter().for_each(|state| self.state(state));
        if let Some(timer) = timer {
            self.numbers([TIMER_CALL, 8 + timer.name.len() as u32]);
            self.numbers(halves(timer.number));
            self.bytes.extend_from_slice(timer.name.as_bytes());
        }
        let size = self.align() - position;
        self.bytes[position as usize..][..4].copy_from_slice(&size.to_le_bytes());
    }

    fn state(&mut self, CallState { cell, base_ms, .. }: &CallState) {
        let cell = cell.contents();
        self.numbers([STATE, length(cell.value)]);
        self.bytes.extend_from_slice(cell.value.unwrap_or_default());
        let timer_bytes: usize = cell.timers.iter().map(|timer| 12 + timer.name.len()).sum();
        self.numbers([TIMERS, 8 + timer_bytes as u32]);
        self.numbers(halves(*base_ms as u64));
        for timer in cell.timers {
            self.numbers(halves(timer.at_ms as u64));
            self.numbers([timer.name.len() as u32]);
            self.bytes.extend_from_slice(timer.name.as_bytes());
        }
    }

    fn header(&mut self, name: &[u8], value: Option<&[u8]>) {
        self.numbers([name.len() as u32, length(value)]);
        self.bytes.extend_from_slice(name);
        self.bytes.extend_from_slice(value.unwrap_or_default());
    }

    fn begin<const N: usize>(&mut self, numbers: [u32; N]) -> u32 {
        let position = self.align();
        self.numbers(numbers);
        position
    }

    fn numbers<const N: usize>(&mut self, numbers: [u32; N]) {
        self.bytes.extend_from_slice(numbers.map(u32::to_le_bytes).as_flattened());
    }

    fn align(&mut self) -> u32 {
        let end = self.bytes.len().next_multiple_of(4);
        self.bytes.extend_from_slice(&[0; 4]);
        self.bytes.truncate(end);
        end as u32
    }
}

fn halves(number: u64) -> [u32; 2] {
    [number as u32, (number >> 32) as u32]
}

fn length(field: Option<&[u8]>) -> u32 {
    field.map_or(ABSENT, |bytes| bytes.len() as u32)
}
