//! An ownership's dealings with the local store: its restore, its reads, and its search for timers.

use std::sync::Arc;
use std::time::Duration;

use super::schedule::{Schedule, Step};
use super::{Ownership, Shared};
use crate::agenda::Timer;
use crate::{
    Cell, ChangelogFacts, ChangelogMark, Event, Key, Restore, StoreAnswer, StoreRequest, Time,
    Topic,
};

/// The most wake-ups that a partition holds, and the most that one search brings.
const MAX_WAKE_UPS: usize = 10_000;
const SEARCH_CELLS: usize = 1000;
/// So many are let in even when their budget is spent.
const MIN_WAKE_UPS: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Stateful {
    pub changelog: Arc<Topic>,
    /// As of the last cut that was committed.
    pub mark: ChangelogMark,
    /// Whether Kafka has a commit with the mark. Cells that were written before that would look like
    /// somebody else's to the next owner.
    pub is_marked: bool,
    pub is_restored: bool,
    pub schedule: Schedule,
    /// When the timer for the schedule's next step is due.
    alarm: Time,
}

impl Stateful {
    /// Also returns the restore to ask for.
    pub fn new(
        (facts, mark): (ChangelogFacts, ChangelogMark),
        (partition, committed): (i32, Option<ChangelogMark>),
        shared: &Shared,
    ) -> (Self, StoreRequest) {
        let (ttl, now_ms) = (shared.ttl(), shared.agenda.now.millis());
        let state = Self {
            changelog: facts.topic.clone(),
            mark,
            is_marked: committed == Some(mark),
            is_restored: false,
            schedule: Schedule::new(),
            alarm: Time::ZERO,
        };
        (
            state,
            StoreRequest::Restore(Box::new(Restore {
                partition,
                facts,
                end: mark.end,
                ttl,
                now_ms,
            })),
        )
    }
}

impl Ownership {
    pub fn changelog_mark(&self) -> Option<ChangelogMark> {
        self.state.as_ref().map(|state| state.mark)
    }

    /// A failure is for the processor to deal with.
    pub fn store_answered(&mut self, answer: StoreAnswer, shared: &mut Shared) {
        let (state, next_offset) =
            (self.state.as_mut().expect("it has state"), self.source.first_unadmitted());
        let cx = &mut shared.for_keys(&mut self.outbox);
        match answer {
            StoreAnswer::Restored => state.is_restored = true,
            StoreAnswer::Cells(cells) => self.keys.cells_read(cells, cx),
            StoreAnswer::Due(due, next) => {
                if let Some(until_ms) = state.schedule.search_ended(next) {
                    due.into_iter()
                        .for_each(|at| self.keys.admit_wake_up(at, (until_ms, next_offset), cx));
                }
            }
            StoreAnswer::Failed(_) => {}
        }
    }

    pub fn end_found(&mut self, end: Option<i64>, shared: &Shared) {
        self.state.iter_mut().for_each(|state| state.schedule.end_found(end, shared.agenda.now));
    }

    /// How long ago the most overdue of its timers and expiries was due.
    pub(super) fn timer_lag(&self, now: Time) -> Option<Duration> {
        let waiting = self
            .state
            .as_ref()?
            .schedule
            .next_ms()
            .into_iter()
            .chain(self.keys.oldest_wake_up_ms());
        Some(waiting.min().map_or(Duration::ZERO, |millis| now.since(Time::from_millis(millis))))
    }

    /// Asks for the cells that keys wait for, and for those that are due.
    pub(super) fn tend_state(&mut self, shared: &mut Shared) {
        let Some(state) = self.state.as_mut().filter(|state| state.is_restored && state.is_marked)
        else {
            return;
        };
        let agenda = &mut shared.agenda;
        if let Some((keys, max_bytes)) = self.keys.next_read(shared.cell_bytes) {
            agenda.tell(Event::Store(self.epoch, StoreRequest::Read { keys, max_bytes }));
        }
        // A timer must not be called ahead of what its key has stored.
        if self.rows.as_ref().is_some_and(|rows| !rows.inherited.is_empty()) {
            return;
        }
        let limit = match shared.wake_ups.fits(self.keys.wake_up_bytes(), 1) {
            true => MAX_WAKE_UPS.saturating_sub(self.keys.wake_ups()).min(SEARCH_CELLS),
            false => MIN_WAKE_UPS.saturating_sub(self.keys.wake_ups()),
        };
        state.schedule.include(self.keys.take_rewakes());
        match state.schedule.step(self.source.first_unadmitted(), limit > 0, agenda.now) {
            Step::Search { from, until_ms } => {
                agenda.tell(Event::Store(self.epoch, StoreRequest::Due { from, until_ms, limit }))
            }
            Step::AskForEnd => agenda.tell(Event::AskForEnd(self.epoch)),
            Step::Wait(due)
                if due != Time::NEVER && (state.alarm <= agenda.now || due < state.alarm) =>
            {
                // One that is far off would stay in the agenda, however often a nearer one came.
                state.alarm = due.min(agenda.now + Duration::from_secs(1));
                agenda.set_timer(state.alarm, self.epoch, Timer::Dispatch);
            }
            Step::Wait(_) => {}
        }
    }

    /// The store hears of it before any read that comes later.
    pub(super) fn cells_committed(
        &mut self,
        cells: &Arc<[(Key, Cell)]>,
        end: Option<i64>,
        shared: &mut Shared,
    ) {
        let Some(state) = &mut self.state else { return };
        state.is_marked = true;
        let Some(end) = end else { return };
        state.mark.end = end;
        let wakes = cells.iter().filter_map(|(key, cell)| Some((cell.wake_ms(shared.ttl())?, key)));
        state.schedule.include(wakes.min().map(|(at_ms, key)| (at_ms, key.clone())));
        shared.agenda.totals.cells_written += cells.len() as u64;
        let (cells, now_ms) = (cells.clone(), shared.agenda.now.millis());
        shared.agenda.tell(Event::Store(self.epoch, StoreRequest::Write { cells, end, now_ms }));
    }
}
