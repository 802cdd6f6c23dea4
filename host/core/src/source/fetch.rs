//! Starting and stopping a partition's fetch.

use std::time::Duration;

use super::{Context, Prefetch, SideRead, Source};
use crate::{Event, Time};

/// A stretch of finished offsets longer than this is cheaper to jump than to fetch.
const JUMP_OFFSETS: i64 = 20_000;
/// A partition with nothing to work on fetches after this long, whether there is room or not.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Fetch {
    /// `reserved` bytes of [`Prefetch`] are set aside until something arrives.
    On {
        reserved: usize,
    },
    Off,
    /// Waiting since this time for its turn.
    Wanted(Time),
    /// Waiting to be told the log's range.
    Failed,
}

impl Source {
    /// Queues for a turn to fetch, if there is cause. `starving` says that the inbox is empty,
    /// though another record could be admitted.
    pub fn ask_for_turn(&mut self, starving: impl Fn(&Self) -> bool, cx: &mut Context<'_>) {
        if self.side_read.is_some() {
            if matches!(self.fetch, Fetch::Off | Fetch::Wanted(_)) {
                self.fetch = Fetch::Wanted(cx.agenda.now);
                cx.prefetch.waiting.retain(|&other| other != self.epoch);
                cx.prefetch.waiting.push_front(self.epoch);
            }
            return;
        }
        if self.inbox.is_empty() && self.next_needed() - self.position > JUMP_OFFSETS {
            self.stop_fetch(cx);
            self.position = self.next_needed();
            self.follow_jump();
        }
        let runs_low = self.admitted_since_sweep && self.inbox_bytes <= cx.prefetch.slice / 2;
        if self.fetch == Fetch::Off && (runs_low || starving(self)) {
            self.fetch = Fetch::Wanted(cx.agenda.now);
            cx.prefetch.waiting.push_back(self.epoch);
        }
    }

    /// Starts to fetch, or gives the turn up. Returns false if it keeps the turn and waits for room.
    pub fn take_turn(&mut self, starving: bool, cx: &mut Context<'_>) -> bool {
        let Fetch::Wanted(since) = self.fetch else { return true };
        let prefetch = &*cx.prefetch;
        let slice = prefetch.slice.saturating_sub(self.inbox_bytes);
        let has_room = prefetch.held + prefetch.reserved + slice <= prefetch.capacity;
        if self.side_read.is_some() {
            // It puts nothing in the inbox, and so needs no room there.
            self.start_fetch(0, cx);
        } else if !has_room && cx.agenda.now < since + PATIENCE {
            return false;
        } else if has_room || starving {
            self.start_fetch(slice, cx);
        } else {
            self.fetch = Fetch::Off;
        }
        true
    }

    pub fn start_fetch(&mut self, reserved: usize, cx: &mut Context<'_>) {
        let from = match self.side_read {
            Some(SideRead::Check(check)) => check.from,
            Some(SideRead::Refetch(offset)) => offset,
            None => self.position.min(self.history.overlap()),
        };
        self.restart_check(from);
        (self.fetch, self.overlapped) = (Fetch::On { reserved }, !self.history.has_records());
        cx.prefetch.reserved += reserved;
        cx.agenda.tell(Event::Fetch(self.epoch, from));
    }

    pub fn stop_fetch(&mut self, cx: &mut Context<'_>) {
        if self.arrived(cx) {
            cx.agenda.tell(Event::StopFetch(self.epoch));
            self.fetch = Fetch::Off;
        }
    }

    /// Nothing is fetched until the log's range is known anew.
    pub fn fetch_failed(&mut self, cx: &mut Context<'_>) {
        self.stop_fetch(cx);
        self.fetch = Fetch::Failed;
        self.wants_look_up = true;
    }

    pub fn needs_log_range(&self) -> bool {
        self.fetch == Fetch::Failed
    }

    /// Whether the log has more than the partition can take for now.
    pub fn is_backlogged(&self) -> bool {
        self.inbox_bytes > 0 || !matches!(self.fetch, Fetch::On { .. })
    }

    pub fn can_refetch(&self) -> bool {
        self.side_read.is_none()
    }

    pub fn is_refetching(&self) -> bool {
        matches!(self.side_read, Some(SideRead::Refetch(_)))
    }

    pub fn refetch(&mut self, offset: i64, cx: &mut Context<'_>) {
        self.stop_fetch(cx);
        self.side_read = Some(SideRead::Refetch(offset));
    }

    /// Returns the bytes that the inbox holds and those that it has reserved.
    pub fn check_invariants(&self, is_open: bool, prefetch: &Prefetch) -> (usize, usize) {
        let held: usize = self.inbox.iter().map(|record| record.cost()).sum();
        assert_eq!(held, self.inbox_bytes, "the inbox adds up");
        let wants_turn = is_open && matches!(self.fetch, Fetch::Wanted(_));
        assert!(!wants_turn || prefetch.waiting.contains(&self.epoch), "it will get no turn");
        (held, if let Fetch::On { reserved } = self.fetch { reserved } else { 0 })
    }

    /// Ends the fetch's reservation, and says whether the fetch is still wanted.
    pub(super) fn arrived(&mut self, cx: &mut Context<'_>) -> bool {
        let Fetch::On { reserved } = &mut self.fetch else {
            return false;
        };
        cx.prefetch.reserved -= std::mem::take(reserved);
        true
    }

    fn next_needed(&self) -> i64 {
        self.still_expected().next().map_or(self.known_until, |entry| entry.offset)
    }
}
