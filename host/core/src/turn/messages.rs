//! What a guest tells the host. None of it is trusted.

use std::time::Duration;

use super::{ABSENT, STATE, STATEMENT, TIMERS};
use crate::metrics::{Measurement, MetricKind};
use crate::{Failure, FailureKind, Header, HeaderRef, Outcome, Output, Statement, TaskId, Verdict};

const OUTCOMES: u32 = 1;
const HTTP: u32 = 2;
const ABORT: u32 = 3;
const NEVER_BLOCKS: u32 = 4;
const QUERY: u32 = 5;
const METRIC: u32 = 6;
const LOG: u32 = 7;
const HAS_PARTITION: u32 = 1;
const HAS_TIMESTAMP: u32 = 2;
/// Outcomes, outputs, headers and timers in one `say`. Each takes the host more memory than the guest.
const MAX_ITEMS: usize = 1 << 20;

pub enum Message<'a> {
    Outcomes(TaskId, Vec<Outcome>),
    Http(Request<'a>),
    Query(Query),
    Abort(u32),
    NeverBlocks(&'a str),
    Metric(Measurement<'a>),
    Log(LogLine<'a>),
}

pub struct Query {
    pub task: TaskId,
    pub number: u32,
    pub statement: Statement,
}

pub struct LogLine<'a> {
    /// From 1 for an error, to 4 for debugging.
    pub level: u32,
    pub message: &'a [u8],
    /// Each value is meant to be JSON.
    pub fields: Vec<HeaderRef<'a>>,
}

pub struct Request<'a> {
    pub task: TaskId,
    pub number: u32,
    /// The longest wait for the response's head.
    pub patience: Option<Duration>,
    pub method: &'a [u8],
    pub url: &'a [u8],
    pub body: &'a [u8],
    pub headers: Vec<HeaderRef<'a>>,
}

/// Reads as the end of a sentence about the handler.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("a length points past the end of what it said")]
    PastTheEnd,
    #[error("its {0} is not UTF-8")]
    NotText(&'static str),
    #[error("this host knows no {0} {1}; if a newer Penstock built the handler, upgrade the host")]
    Unknown(&'static str, u32),
    #[error("it gave more than {MAX_ITEMS} outcomes, outputs, headers and timers at once")]
    TooMany,
}

/// The messages of one `say`. After an error there are no more.
pub struct Messages<'a> {
    rest: &'a [u8],
    items: usize,
}

impl<'a> Iterator for Messages<'a> {
    type Item = Result<Message<'a>, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.rest.is_empty()).then(|| self.message().inspect_err(|_| self.rest = &[]))
    }
}

impl<'a> Messages<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, items: 0 }
    }

    fn message(&mut self) -> Result<Message<'a>, Malformed> {
        let [kind, first] = self.numbers()?;
        Ok(match kind {
            OUTCOMES => {
                let [count] = self.numbers()?;
                Message::Outcomes(first, self.list(count, Self::outcome)?)
            }
            HTTP => {
                let [number, millis, method, url, body, headers] = self.numbers()?;
                Message::Http(Request {
                    task: first,
                    number,
                    patience: (millis != 0).then(|| Duration::from_millis(millis.into())),
                    method: self.bytes(method)?,
                    url: self.bytes(url)?,
                    body: self.field(body)?.unwrap_or_default(),
                    headers: self.list(headers, Self::header)?,
                })
            }
            QUERY => {
                let [number, length] = self.numbers()?;
                Message::Query(Query {
                    task: first,
                    number,
                    statement: read_statement(self.bytes(length)?)?,
                })
            }
            ABORT => Message::Abort(first),
            NEVER_BLOCKS => Message::NeverBlocks(self.text(first, "advice")?),
            METRIC => {
                let kind = MetricKind::ALL
                    .get(first as usize)
                    .ok_or(Malformed::Unknown("type of metric", first))?;
                let [value_0, value_1, name, bounds, labels] = self.numbers()?;
                let bound = |all: &mut Self| {
                    all.numbers().map(|[low, high]| f64::from_bits(join(low, high)))
                };
                Message::Metric(Measurement {
                    kind: *kind,
                    value: f64::from_bits(join(value_0, value_1)),
                    name: self.text(name, "metric's name")?,
                    bounds: self.list(bounds, bound)?,
                    labels: self.list(labels, Self::header)?,
                })
            }
            LOG => {
                let [message, fields] = self.numbers()?;
                Message::Log(LogLine {
                    level: first,
                    message: self.bytes(message)?,
                    fields: self.list(fields, Self::header)?,
                })
            }
            _ => return Err(Malformed::Unknown("message of kind", kind)),
        })
    }

    fn outcome(&mut self) -> Result<Outcome, Malformed> {
        let [verdict, delay_0, delay_1, reason, outputs, extras] = self.numbers()?;
        let (millis, reason) = (join(delay_0, delay_1), self.text(reason, "reason")?);
        let failure = |kind| Failure::new(kind, reason.to_owned());
        let verdict = match verdict {
            0 => Verdict::Ack,
            1 | 2 => Verdict::Retry {
                failure: failure(FailureKind::Retry),
                after: (millis != u64::MAX).then(|| Duration::from_millis(millis)),
                throttled: verdict == 2,
            },
            3 => Verdict::Reject(failure(FailureKind::Reject)),
            _ => return Err(Malformed::Unknown("verdict", verdict)),
        };
        let mut outcome = Outcome { outputs: self.list(outputs, Self::output)?, ..verdict.into() };
        for _ in 0..extras {
            self.extra(&mut outcome)?;
        }
        Ok(outcome)
    }

    fn extra(
        &mut self,
        Outcome { changes, statements, .. }: &mut Outcome,
    ) -> Result<(), Malformed> {
        match self.numbers()? {
            [STATEMENT, length] => {
                self.count(1)?;
                statements.push(read_statement(self.bytes(length)?)?);
            }
            [STATE, length] => {
                changes.get_or_insert_default().value = Some(self.field(length)?.map(Vec::from))
            }
            [TIMERS, length] => {
                let (changes, mut timers) =
                    (changes.get_or_insert_default(), Self::new(self.bytes(length)?));
                while !timers.rest.is_empty() {
                    self.count(1)?;
                    let [time_0, time_1, name] = timers.numbers()?;
                    let at_ms = Some(join(time_0, time_1) as i64).filter(|&at_ms| at_ms != -1);
                    changes.timers.push((timers.text(name, "timer's name")?.to_owned(), at_ms));
                }
            }
            [kind, _] => return Err(Malformed::Unknown("extra of kind", kind)),
        }
        Ok(())
    }

    fn count(&mut self, items: usize) -> Result<(), Malformed> {
        self.items += items;
        if self.items > MAX_ITEMS { Err(Malformed::TooMany) } else { Ok(()) }
    }

    fn output(&mut self) -> Result<Output, Malformed> {
        let [flags, partition, time_0, time_1, topic, key, value, headers] = self.numbers()?;
        if flags & !(HAS_PARTITION | HAS_TIMESTAMP) != 0 {
            return Err(Malformed::Unknown("output with the flags", flags));
        }
        let header = |all: &mut Self| {
            let (name, value) = all.header()?;
            let name = str::from_utf8(name).map_err(|_| Malformed::NotText("header's name"))?;
            Ok(Header { name: name.into(), value: value.map(Vec::from) })
        };
        Ok(Output {
            partition: (flags & HAS_PARTITION != 0).then_some(partition as i32),
            timestamp_ms: (flags & HAS_TIMESTAMP != 0).then_some(join(time_0, time_1) as i64),
            topic: self.text(topic, "output's topic")?.to_owned(),
            key: self.field(key)?.map(Vec::from),
            value: self.field(value)?.map(Vec::from),
            headers: self.list(headers, header)?,
        })
    }

    fn header(&mut self) -> Result<HeaderRef<'a>, Malformed> {
        let [name, value] = self.numbers()?;
        Ok((self.bytes(name)?, self.field(value)?))
    }

    fn list<T>(
        &mut self,
        count: u32,
        read: impl Fn(&mut Self) -> Result<T, Malformed>,
    ) -> Result<Vec<T>, Malformed> {
        if count as usize > self.rest.len() {
            return Err(Malformed::PastTheEnd);
        }
        self.count(count as usize)?;
        let mut list = Vec::with_capacity(count.min(16) as usize);
        for _ in 0..count {
            list.push(read(self)?);
        }
        Ok(list)
    }

    fn numbers<const N: usize>(&mut self) -> Result<[u32; N], Malformed> {
        let (numbers, _) = self.bytes(4 * N as u32)?.as_chunks();
        Ok(std::array::from_fn(|index| u32::from_le_bytes(numbers[index])))
    }

    fn text(&mut self, length: u32, what: &'static str) -> Result<&'a str, Malformed> {
        str::from_utf8(self.field(length)?.unwrap_or_default())
            .map_err(|_| Malformed::NotText(what))
    }

    fn field(&mut self, length: u32) -> Result<Option<&'a [u8]>, Malformed> {
        (length != ABSENT).then(|| self.bytes(length)).transpose()
    }

    fn bytes(&mut self, length: u32) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..length as usize).ok_or(Malformed::PastTheEnd)
    }
}

pub fn read_statement(bytes: &[u8]) -> Result<Statement, Malformed> {
    let mut rest = Messages::new(bytes);
    let [expect_rows, sql] = rest.numbers()?;
    Ok(Statement {
        expect_rows: (expect_rows != ABSENT).then_some(expect_rows),
        sql: rest.text(sql, "SQL")?.to_owned(),
        params: rest.text(rest.rest.len() as u32, "list of parameters")?.to_owned(),
    })
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
