//! Unit tests for handlers that use state, timers and metrics.

pub(crate) mod said;

use std::collections::BTreeMap;
use std::time::Duration;

pub use self::said::measured;
use crate::db::{Db, Statement};
use crate::state::{Access, Cell, no_timer_function};
use crate::{Outcome, Record, State, Timer, Timers};

const MAX_KEY_BYTES: usize = 4096;
const MAX_TIMERS: usize = 64;
const MAX_NAME_BYTES: usize = 255;

/// Keeps each key's state and timers from call to call by the host's rules, on a clock that the test moves.
///
/// ```
/// use std::time::Duration;
///
/// use penstock_sdk::testing::Harness;
/// use penstock_sdk::{Record, Result, Timer};
///
/// fn handle(record: Record) -> Result<()> {
///     record.state.set_json(&(record.state.json::<u64>()?.unwrap_or(0) + 1))?;
///     record.timers.set_after("idle", Duration::from_secs(60))
/// }
///
/// let mut harness = Harness::new(handle).on_timer(|timer: Timer| timer.state.clear());
/// assert!(harness.send(Record::default().with_key("a")).is_ack());
/// assert!(harness.advance(Duration::from_secs(59)).is_empty());
/// assert_eq!(harness.state("a").json(), Ok(Some(1)));
/// assert_eq!(harness.advance(Duration::from_secs(1)).len(), 1);
/// assert_eq!(harness.state("a").get(), Ok(None));
/// assert!(harness.send(Record::default()).is_reject());
/// ```
pub struct Harness {
    /// The clock, in milliseconds since the Unix epoch.
    pub now_ms: i64,
    /// `state.max_value`
    pub max_value: usize,
    /// Those of the calls that were acked, in order.
    pub statements: Vec<Statement>,
    handle: Box<dyn FnMut(Record) -> Outcome>,
    on_timer: Option<Box<dyn FnMut(Timer) -> Outcome>>,
    cells: BTreeMap<Vec<u8>, Cell>,
    /// By key and name, each timer's number and failed attempts.
    calls: BTreeMap<(Vec<u8>, String), (u64, u32)>,
    timers_set: u64,
}

impl Harness {
    /// For an `async` handler, pass `|record| block_on(handle(record))`.
    pub fn new<T: Into<Outcome>>(mut handle: impl FnMut(Record) -> T + 'static) -> Self {
        Self {
            now_ms: 1_700_000_000_000,
            max_value: 256 << 10,
            statements: Vec::new(),
            handle: Box::new(move |record| handle(record).into()),
            on_timer: None,
            cells: BTreeMap::new(),
            calls: BTreeMap::new(),
            timers_set: 0,
        }
    }

    #[must_use]
    pub fn on_timer<T: Into<Outcome>>(
        self,
        mut on_timer: impl FnMut(Timer) -> T + 'static,
    ) -> Self {
        Self { on_timer: Some(Box::new(move |timer| on_timer(timer).into())), ..self }
    }

    /// Calls the handler once, with the key's state in place of the record's own.
    pub fn send(&mut self, record: Record) -> Outcome {
        let db = Db::default();
        let outcome = self.call(Record { db: db.clone(), ..record });
        self.keep_statements(&db, outcome)
    }

    fn keep_statements(&mut self, db: &Db, outcome: Outcome) -> Outcome {
        self.statements.extend(db.statements().into_iter().filter(|_| outcome.is_ack()));
        outcome
    }

    fn call(&mut self, record: Record) -> Outcome {
        let Some(key) = record.key.clone().filter(|key| key.len() <= MAX_KEY_BYTES) else {
            let lack = if record.key.is_some() { Access::NoState } else { Access::NoKey };
            return (self.handle)(record.with_access(lack));
        };
        let access = self
            .lend(&key, record.timestamp_ms.map_or(self.now_ms, |millis| millis.min(self.now_ms)));
        let outcome = (self.handle)(record.with_access(access.clone()));
        self.take_back(key, &access, outcome)
    }

    /// Moves the clock, and calls the timers that are then due in their order. One that asks for a retry
    /// holds its key's others up until the next time.
    pub fn advance(&mut self, by: Duration) -> Vec<Outcome> {
        self.now_ms += by.as_millis() as i64;
        let (mut outcomes, mut held_up) = (Vec::new(), Vec::new());
        while let Some((at_ms, key, name)) = self.first_due(&held_up) {
            let outcome = self.fire(at_ms, &key, name);
            held_up.extend(outcome.is_retry().then_some(key));
            outcomes.push(outcome);
        }
        outcomes
    }

    /// A copy of what is kept for this key.
    pub fn state(&self, key: impl AsRef<[u8]>) -> State {
        State(self.lend(key.as_ref(), self.now_ms))
    }

    /// Likewise.
    pub fn timers(&self, key: impl AsRef<[u8]>) -> Timers {
        Timers(self.lend(key.as_ref(), self.now_ms))
    }

    fn first_due(&self, held_up: &[Vec<u8>]) -> Option<(i64, Vec<u8>, String)> {
        let cells = self.cells.iter().filter(|(key, _)| !held_up.contains(key));
        let timers = cells.flat_map(|(key, cell)| {
            cell.timers.iter().map(move |(name, &at_ms)| (at_ms, key, name))
        });
        let (at_ms, key, name) = timers.min().filter(|&(at_ms, ..)| at_ms <= self.now_ms)?;
        Some((at_ms, key.clone(), name.clone()))
    }

    fn fire(&mut self, at_ms: i64, key: &[u8], name: String) -> Outcome {
        self.cells.entry(key.to_vec()).or_default().timers.remove(&name);
        let (number, failed) = self.calls[&(key.to_vec(), name.clone())];
        let access = self.lend(key, at_ms);
        let record = Record { timestamp_ms: Some(at_ms), ..Record::default().with_key(key) };
        let timer = Timer::of(
            record.with_attempt(failed + 1).with_access(access.clone()),
            name.clone(),
            number,
        );
        let db = timer.db.clone();
        let outcome =
            self.on_timer.as_mut().map_or_else(|| no_timer_function().into(), |call| call(timer));
        if outcome.is_retry() {
            self.cells.entry(key.to_vec()).or_default().timers.insert(name.clone(), at_ms);
            self.calls.insert((key.to_vec(), name), (number, failed + 1));
        }
        let outcome = self.take_back(key.to_vec(), &access, outcome);
        self.keep_statements(&db, outcome)
    }

    fn lend(&self, key: &[u8], base_ms: i64) -> Access {
        let Cell { value, timers, .. } = self.cells.get(key).cloned().unwrap_or_default();
        Access::to(Cell {
            value,
            timers,
            base_ms,
            lacks_timer_function: self.on_timer.is_none(),
            ..Cell::default()
        })
    }

    fn take_back(&mut self, key: Vec<u8>, access: &Access, outcome: Outcome) -> Outcome {
        let Some(cell) = access.cell().ok().filter(|_| outcome.is_ack()) else { return outcome };
        let (size, count) = (cell.value.as_ref().map_or(0, Vec::len), cell.timers.len());
        if size > self.max_value {
            return Outcome::reject(format_args!(
                "the state would take {size} bytes, and state.max_value is {}",
                self.max_value
            ));
        } else if count > MAX_TIMERS {
            return Outcome::reject(format_args!(
                "the key would have {count} timers, and may have {MAX_TIMERS}"
            ));
        } else if let Some(name) =
            cell.timers.keys().find(|name| !(1..=MAX_NAME_BYTES).contains(&name.len()))
        {
            return Outcome::reject(format_args!(
                "a timer's name takes {} bytes; give it 1 to {MAX_NAME_BYTES}",
                name.len()
            ));
        }
        for name in &cell.changed_timers {
            self.timers_set += 1;
            self.calls.insert((key.clone(), name.clone()), (self.timers_set, 0));
        }
        self.cells.insert(key, cell.clone());
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Error, Result};

    fn handle(record: Record) -> Result<()> {
        record.state.set(record.bytes()?)?;
        record.timers.set_after(record.text()?, Duration::from_secs(1))?;
        if record.text()? == "no" { Err(Error::reject("no")) } else { Ok(()) }
    }

    fn on_timer(timer: Timer) -> Result<()> {
        timer.state.set(timer.idempotency_key())?;
        if timer.attempt == 1 { Err(Error::retry("later")) } else { Ok(()) }
    }

    #[test]
    fn only_an_ack_within_the_limits_changes_a_cell() {
        let mut harness = Harness::new(handle).on_timer(on_timer);
        let mut send =
            |value: &str| harness.send(Record::default().with_key("a").with_value(value)).is_ack();
        assert_eq!([send("yes"), send("no"), send(&"x".repeat(256))], [true, false, false]);
        assert!(harness.advance(Duration::from_secs(1))[0].is_retry());
        assert_eq!(
            (harness.state("a").get(), harness.timers("a").names()),
            (Ok(Some(b"yes".into())), Ok(vec!["yes".into()]))
        );
        assert!(harness.advance(Duration::ZERO)[0].is_ack());
        assert!(harness.state("a").get().unwrap().unwrap().ends_with(b"-0-t1"));
        assert_eq!(harness.timers("a").names(), Ok(Vec::new()));
    }
}
