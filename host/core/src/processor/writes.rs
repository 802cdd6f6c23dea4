//! Transactions in the database: which records share one, how many run at once, and what follows a failure.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::Processor;
use crate::keys::WriteRoom;
use crate::ownership::Ownership;
use crate::{Backoff, Epoch, Event, Forecast, Score, Time, Write, WriteId, WritePart, WriteResult};

const MAX_RECORDS: usize = 1000;
const MAX_BYTES: usize = 8 << 20;
/// For each write that is under way, the next waits this long for more records.
const LINGER: Duration = Duration::from_millis(1);
/// A write that takes longer holds its locks, and any hand-over, for too long.
const SLOW_WRITE: Duration = Duration::from_secs(1);
const OUTAGE_BACKOFF: Backoff =
    Backoff { initial: Duration::from_millis(50), max: Duration::from_secs(2) };
/// After this many failures in a row the status has the error, and a drain stops waiting.
const HOPELESS_FAILURES: u32 = 6;
/// So many writes have to succeed before one more runs at once. A try costs a wait for a lock.
const WIDENING_STREAK: u32 = 200;

#[derive(Clone, Debug)]
pub(super) struct Writes {
    /// Ownerships that have something to write, served in turn.
    ready: VecDeque<Epoch>,
    /// Each with when it was sent.
    in_flight: BTreeMap<WriteId, (Arc<Write>, Time)>,
    /// Those that may have been applied. Only the same write can tell.
    unknown: VecDeque<Arc<Write>>,
    last_id: WriteId,
    /// When the last was taken, unless it had to leave records behind.
    taken: Time,
    /// The most records in one. It falls when one of them undoes the others, or they are slow.
    size: usize,
    /// The most at once. It falls when they wait for each other's locks.
    width: usize,
    streak: u32,
    failures: u32,
    not_before: Time,
    error: Option<String>,
}

impl Writes {
    pub fn new(width: usize) -> Self {
        let (ready, in_flight, unknown, last_id, taken, not_before) = Default::default();
        let (size, streak, failures, error) = (MAX_RECORDS, 0, 0, None);
        Self {
            ready,
            in_flight,
            unknown,
            last_id,
            taken,
            size,
            width,
            streak,
            failures,
            not_before,
            error,
        }
    }

    pub fn offer(&mut self, owned: &mut Ownership, now: Time) {
        if !owned.is_queued_to_write && owned.wants_write(now) {
            owned.is_queued_to_write = true;
            self.ready.push_back(owned.epoch);
        }
    }

    /// Those do not count against `width`, and get only half of the connections, so that other keys go on.
    fn patient(&self) -> usize {
        self.in_flight.values().filter(|(write, _)| write.is_patient).count()
    }

    /// Why writes keep failing, if they do.
    pub fn trouble(&self) -> Option<&str> {
        self.error.as_deref().filter(|_| self.failures >= HOPELESS_FAILURES)
    }

    /// Why the last one did not get through.
    pub fn last_error(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

impl Processor {
    /// The next transaction for the database. Answer it with [`handle_written`](Self::handle_written).
    pub fn poll_write(&mut self, forecast: Forecast<'_>) -> Option<Arc<Write>> {
        while self.next_write() <= self.shared.agenda.now {
            let write = match self.writes.unknown.pop_front() {
                Some(write) => self.without_ended(write),
                None => self.new_write(forecast),
            };
            if !write.parts.is_empty() {
                self.writes.in_flight.insert(write.id, (write.clone(), self.shared.agenda.now));
                return Some(write);
            }
        }
        None
    }

    pub fn handle_written(&mut self, id: WriteId, result: WriteResult) {
        let (write, sent) = self.writes.in_flight.remove(&id).expect("it was taken");
        let (count, now, writes) =
            (write.records().count(), self.shared.agenda.now, &mut self.writes);
        match &result {
            WriteResult::Unknown(error) | WriteResult::Interrupted(error) => {
                // Those that were under way together have failed for one cause.
                writes.failures = writes.failures.saturating_add((now >= writes.not_before).into());
                writes.not_before =
                    now + OUTAGE_BACKOFF.delay(writes.failures, &mut self.shared.agenda.jitter);
                writes.error = Some(error.clone());
            }
            WriteResult::Contended(error) if count == 1 => {
                (writes.failures, writes.error) = (0, Some(error.clone()))
            }
            _ => (writes.failures, writes.error) = (0, None),
        }
        match result {
            WriteResult::Applied => self.applied(&write, count, now.since(sent)),
            WriteResult::Unknown(_) => self.writes.unknown.push_back(write),
            WriteResult::Fenced(parts) => {
                for epoch in parts.into_iter().map(|index| write.parts[index].epoch) {
                    self.update(epoch, |owned, shared| {
                        shared.agenda.tell(Event::Fenced(epoch));
                        owned.fenced();
                    });
                    // Its last commit shows whether the partition is still this host's, to open anew.
                    self.drain(epoch, Duration::ZERO);
                }
                self.writes.unknown.push_back(write);
            }
            // One of its records may be what ends the connection.
            WriteResult::Interrupted(_) => self.undo(&write, |_| count / 2, count == 1),
            WriteResult::Contended(_) if count == 1 => self.undo(&write, |_| 1, true),
            WriteResult::Contended(_) => {
                let writes = &mut self.writes;
                // With one at a time, the other party is another host or program.
                if writes.width == 1 && count > 1 {
                    writes.size = count / 2;
                }
                (writes.width, writes.streak) =
                    (writes.width.div_ceil(if count > 1 { 2 } else { 1 }), 0);
                self.undo(&write, |_| count / 2, false);
            }
            WriteResult::Failed(_, fault) if count == 1 => {
                let part = &write.parts[0];
                self.update(part.epoch, |owned, shared| {
                    owned.write_failed((part, part.records[0].ticket), fault, shared)
                });
            }
            // A record may have failed only for what another has done, which is now undone too. So a
            // failure counts only for one that was alone.
            WriteResult::Failed(suspects, _) => {
                self.writes.size = (self.writes.size.min(count) / 2).max(1);
                let others = if suspects.is_empty() { count / 2 } else { usize::MAX };
                self.undo(&write, |at| if suspects.contains(&at) { 1 } else { others }, false);
            }
        }
    }

    /// Why nothing can be written to the database, if that has lasted.
    pub fn database_trouble(&self) -> Option<&str> {
        self.writes.trouble().filter(|_| !self.owns_nothing())
    }

    pub(super) fn next_write(&self) -> Time {
        let writes = &self.writes;
        let (running, width) = (
            writes.in_flight.len() - writes.patient(),
            if writes.failures > 0 { 1 } else { writes.width },
        );
        if (writes.ready.is_empty() && writes.unknown.is_empty())
            || running >= width
            || writes.in_flight.len() >= self.shared.settings.writers
            || !self.lease.is_held()
        {
            return Time::NEVER;
        }
        writes.not_before.max(writes.taken + LINGER * running as u32)
    }

    fn new_write(&mut self, forecast: Forecast<'_>) -> Arc<Write> {
        let (now, mut parts) = (self.shared.agenda.now, Vec::<WritePart>::new());
        let mut room = WriteRoom {
            taken: 0,
            most: self.writes.size,
            bytes: MAX_BYTES,
            takes_straggler: self.writes.patient() < (self.shared.settings.writers / 2).max(1),
            has_straggler: false,
        };
        for _ in 0..self.writes.ready.len() {
            let Some(epoch) =
                self.writes.ready.pop_front_if(|_| room.taken < room.most && room.bytes > 0)
            else {
                break;
            };
            self.update_in_any_phase(epoch, |owned, shared| {
                owned.is_queued_to_write = false;
                // A record's failure must not undo a tidying, so the two share no write.
                let tidies =
                    parts.first().map_or(owned.wants_tidy(now), |first| first.tidy.is_some());
                if !tidies {
                    parts.extend(owned.take_writes(&mut room, forecast, shared));
                } else if owned.wants_tidy(now) {
                    let part = owned.tidy(now);
                    room.bytes = room.bytes.saturating_sub(part.row.len());
                    parts.push(part);
                }
            });
        }
        self.writes.taken = if self.writes.ready.is_empty() { now } else { Time::ZERO };
        self.writes.last_id.0 += 1;
        Arc::new(Write { id: self.writes.last_id, parts, is_patient: room.has_straggler })
    }

    /// Its other parts were committed together with those, or not at all.
    fn without_ended(&self, mut write: Arc<Write>) -> Arc<Write> {
        let goes_on = |part: &WritePart| {
            self.ownerships.get(&part.epoch).is_some_and(|owned| owned.may_write())
        };
        if !write.parts.iter().all(goes_on) {
            Arc::make_mut(&mut write).parts.retain(goes_on);
        }
        write
    }

    fn applied(&mut self, write: &Write, count: usize, took: Duration) {
        let (writes, mut failures) = (&mut self.writes, 0);
        if took >= SLOW_WRITE && count > 1 {
            writes.size = count / 2;
        } else if count >= writes.size {
            writes.size = (count + count.div_ceil(8)).min(MAX_RECORDS);
        }
        writes.streak += 1;
        if writes.streak >= WIDENING_STREAK {
            (writes.width, writes.streak) =
                ((writes.width + 1).min(self.shared.settings.writers), 0);
        }
        for part in &write.parts {
            self.update(part.epoch, |owned, shared| failures += owned.write_applied(part, shared));
        }
        self.canary
            .iter_mut()
            .for_each(|canary| canary.score.add(Score { failures, ..Score::default() }));
    }

    /// `company` gives the most records in the next write of each, by its place in this one.
    fn undo(&mut self, write: &Write, company: impl Fn(usize) -> usize, defers: bool) {
        let mut first = 0;
        for part in &write.parts {
            self.update(part.epoch, |owned, shared| {
                owned.write_undone(part, |at| company(first + at), defers, shared)
            });
            first += part.records.len();
        }
    }
}
