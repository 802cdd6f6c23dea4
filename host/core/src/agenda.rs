//! The time, and what the core has yet to do or to tell its caller.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fmt;

use crate::ids::{LaneId, RecordId};
use crate::{Epoch, Event, Histogram, Notice, Time, Totals};

#[derive(Clone)]
pub(crate) struct Agenda {
    pub now: Time,
    /// Spreads delays out, so that what failed together is not tried again together.
    pub jitter: fastrand::Rng,
    pub events: VecDeque<Event>,
    pub totals: Totals,
    /// From a record's timestamp until it finished.
    pub end_to_end: Histogram,
    timers: BinaryHeap<Reverse<(Time, Epoch, Timer)>>,
}

/// A timer is never cancelled. Whoever set it checks, when it fires, that it still applies.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Timer {
    /// This record's delay is over.
    Redeliver(RecordId),
    /// This lane may send again.
    Resend(LaneId),
    /// The ownership may have calls to make: its batch has lingered, or its rate limit has room.
    Dispatch,
}

impl Agenda {
    pub fn new(now: Time, seed: u64) -> Self {
        Self {
            now,
            jitter: fastrand::Rng::with_seed(seed),
            events: VecDeque::new(),
            totals: Totals::default(),
            end_to_end: Histogram::default(),
            timers: BinaryHeap::new(),
        }
    }

    pub fn tell(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn notify(&mut self, epoch: Epoch, offset: i64, notice: Notice) {
        self.tell(Event::Notice(epoch, offset, notice));
    }

    pub fn set_timer(&mut self, due: Time, epoch: Epoch, timer: Timer) {
        self.timers.push(Reverse((due, epoch, timer)));
    }

    pub fn has_timer(&self, due: Time, epoch: Epoch, timer: Timer) -> bool {
        self.timers.iter().any(|set| set.0 == (due, epoch, timer))
    }

    pub fn next_timer(&self) -> Time {
        self.timers.peek().map_or(Time::NEVER, |next| next.0.0)
    }

    pub fn pop_timer_due_by(&mut self, now: Time) -> Option<(Time, Epoch, Timer)> {
        self.timers.peek().filter(|next| next.0.0 <= now)?;
        self.timers.pop().map(|next| next.0)
    }

    pub fn drop_timers(&mut self, epoch: Epoch) {
        self.timers.retain(|&Reverse((_, other, _))| other != epoch);
    }
}

/// The model check tells states apart by this text, so it leaves out what decides nothing.
impl fmt::Debug for Agenda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { now, jitter, events, timers, totals: _, end_to_end: _ } = self;
        (now, jitter, events, timers).fmt(f)
    }
}
