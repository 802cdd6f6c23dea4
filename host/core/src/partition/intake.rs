//! From fetched to admitted, and back again when memory is short.

use std::hash::BuildHasher;

use super::entry::{Entry, Flags, Stage};
use super::{Fetch, Partition, SideRead};
use crate::checkpoint::{Unfinished, gap_capacity_bits};
use crate::flow::Role;
use crate::lanes::Lane;
use crate::processor::{Shared, Timer};
use crate::{Event, Ordering, Record, Settings, Time};

/// A stretch of finished offsets longer than this is cheaper to jump than to fetch.
const JUMP_OFFSETS: i64 = 20_000;

impl Partition {
    pub fn receive(&mut self, record: Record, shared: &mut Shared) {
        if !self.arrived(shared) || !self.verify(&record, shared) {
            return;
        } else if let Some(SideRead::Refetch { offset, .. }) = self.side_read {
            return self.refetched(offset, Some(record), shared);
        } else if record.offset < self.position {
            return;
        }
        let next = record.offset + 1;
        if self.inbox.is_empty() && self.can_admit(&record, shared) {
            self.admit(record, shared);
        } else if shared.prefetch.has_room(record.cost()) {
            self.inbox_bytes += record.cost();
            shared.prefetch.held += record.cost();
            self.inbox.push_back(record);
            if self.inbox_bytes >= shared.prefetch.slice {
                self.stop_fetch(shared);
            }
        } else {
            // The position stays put, so the record is fetched again when there is room.
            return self.stop_fetch(shared);
        }
        self.position = next;
    }

    /// The fetch reached `offset` with no record in between.
    pub fn reach(&mut self, offset: i64, shared: &mut Shared) {
        if self.arrived(shared) && self.verify_end(offset, shared) {
            match self.side_read {
                Some(SideRead::Refetch { offset, .. }) => self.refetched(offset, None, shared),
                _ => self.skip_to(offset),
            }
        }
    }

    /// `reserved` bytes of the prefetch pool have been set aside.
    pub fn start_fetch(&mut self, reserved: usize) -> Event {
        let from = match self.side_read {
            Some(SideRead::Check(check)) => check.from,
            Some(SideRead::Refetch { offset, .. }) => offset,
            None => self.position.min(self.history.overlap()),
        };
        self.rewind_check(from);
        (self.fetch, self.overlapped) = (Fetch::On { reserved }, !self.history.has_records());
        Event::Fetch(self.epoch, from)
    }

    /// Such a fetch puts nothing in the inbox, and so needs no room there.
    pub fn has_side_read(&self) -> bool {
        self.side_read.is_some()
    }

    pub(super) fn skip_to(&mut self, offset: i64) {
        if offset > self.position {
            self.position = offset;
            self.dirty = true;
        }
    }

    /// Admits what fits, and asks for more when the inbox runs low.
    pub fn refill(&mut self, shared: &mut Shared) {
        if self.drain.is_some() || self.cut.is_some() {
            return;
        }
        while self.inbox.front().is_some_and(|next| self.can_admit(next, shared)) {
            let record = self.inbox.pop_front().expect("just seen");
            self.inbox_bytes -= record.cost();
            shared.prefetch.held -= record.cost();
            self.admit(record, shared);
        }
        self.start_refetch(shared);
        if self.has_side_read() {
            if matches!(self.fetch, Fetch::Off | Fetch::Wanted(_)) {
                self.fetch = Fetch::Wanted(shared.now);
                shared.prefetch.waiting.retain(|&other| other != self.epoch);
                shared.prefetch.waiting.push_front(self.epoch);
            }
            return;
        }
        if self.inbox.is_empty() && self.next_needed() - self.position > JUMP_OFFSETS {
            self.stop_fetch(shared);
            self.position = self.next_needed();
            self.follow_jump();
        }
        let low = self.moved && self.inbox_bytes <= shared.prefetch.slice / 2;
        if self.fetch == Fetch::Off && (low || self.starving(shared)) {
            self.fetch = Fetch::Wanted(shared.now);
            shared.prefetch.waiting.push_back(self.epoch);
        }
    }

    /// Nothing is prefetched, though another record could be admitted.
    pub fn starving(&self, shared: &Shared) -> bool {
        self.inbox.is_empty() && self.has_room_for(self.position, 1, shared)
    }

    pub fn stop_fetch(&mut self, shared: &mut Shared) {
        if self.arrived(shared) {
            shared.events.push_back(Event::StopFetch(self.epoch));
            self.fetch = Fetch::Off;
        }
    }

    /// Stops fetching and forgets what was prefetched.
    pub fn drop_inbox(&mut self, shared: &mut Shared) {
        self.stop_fetch(shared);
        self.position = self.frontier();
        shared.prefetch.held -= std::mem::take(&mut self.inbox_bytes);
        self.inbox = Default::default();
        self.moved = false;
    }

    /// Gives back the newest idle records of a partition whose share shrank. They stay unfinished.
    pub fn shed(&mut self, shared: &mut Shared) {
        while let Some(id) = self.ledger.last() {
            let entry = &self.ledger[id];
            let idle = matches!(
                entry.stage,
                Stage::Queued | Stage::Delayed(_) | Stage::Backoff(_) | Stage::Rejected
            );
            let stays = self.is_passed(id) || self.awaits_remedy(entry.lane);
            if !idle || stays || !shared.records.overdrawn(self.record_bytes - entry.record.cost())
            {
                return;
            }
            self.drop_inbox(shared);
            self.known_until = self.known_until.max(self.position);
            self.reinstate(id);
            let entry = self.remove(id, shared);
            self.position = entry.record.offset;
            if entry.trouble.is_some() {
                self.shed_failed_until = self.shed_failed_until.max(self.position + 1);
            }
            self.expected.push_front(entry.unfinished());
        }
    }

    /// Frees the tables that a burst left behind.
    pub fn shrink(&mut self) {
        if self.ledger.len() == 0 && self.inbox.is_empty() {
            self.ledger.shrink();
            self.lanes.shrink();
            self.inbox.shrink_to_fit();
            self.expected.shrink_to_fit();
        }
    }

    /// The first offset that admission has not seen.
    pub(super) fn frontier(&self) -> i64 {
        self.inbox.front().map_or(self.position, |record| record.offset)
    }

    /// Expected offsets that the fetch has not passed. Those that it passed are gone from the log.
    pub(super) fn still_expected(&self) -> impl Iterator<Item = &Unfinished> {
        let frontier = self.frontier();
        self.expected.iter().skip_while(move |entry| entry.offset < frontier)
    }

    fn next_needed(&self) -> i64 {
        self.still_expected().next().map_or(self.known_until, |entry| entry.offset)
    }

    /// Ends the fetch's reservation, and says whether the fetch is still wanted.
    fn arrived(&mut self, shared: &mut Shared) -> bool {
        let Fetch::On { reserved } = &mut self.fetch else {
            return false;
        };
        shared.prefetch.reserved -= std::mem::take(reserved);
        true
    }

    fn can_admit(&self, record: &Record, shared: &Shared) -> bool {
        self.has_room_for(record.offset, record.cost(), shared) || self.was_finished(record.offset)
    }

    fn has_room_for(&self, offset: i64, cost: usize, shared: &Shared) -> bool {
        let in_memory = shared.records.admits(self.record_bytes, cost);
        let capacity = gap_capacity_bits(shared.metadata_bytes, shared.topic_entries.len());
        let in_metadata = offset < self.known_until || self.ledger.bits_with(offset) <= capacity;
        in_memory && in_metadata
    }

    fn was_finished(&self, offset: i64) -> bool {
        offset < self.known_until
            && self.expected.binary_search_by_key(&offset, |e| e.offset).is_err()
    }

    fn admit(&mut self, record: Record, shared: &mut Shared) {
        self.moved = true;
        self.dirty = true;
        let offset = record.offset;
        while self.expected.pop_front_if(|entry| entry.offset < offset).is_some() {}
        let past = match self.expected.pop_front_if(|entry| entry.offset == offset) {
            Some(past) => past,
            None if offset < self.known_until => return,
            None => Unfinished::untried(offset),
        };
        // What a moved record brought along holds until it fails again.
        let brought = record
            .origin
            .as_deref()
            .filter(|origin| origin.failed_attempts >= past.failed_attempts);
        let brought_due =
            brought.and_then(|origin| Some(Time(origin.due_ms?.saturating_mul(1000))));
        let failed_attempts = brought.map_or(past.failed_attempts, |origin| origin.failed_attempts);
        let stage = match past.due_secs.map(Time::from_secs).max(brought_due) {
            _ if shared.settings.flow.lists(&record) => Stage::Queued,
            _ if past.rejected => Stage::Rejected,
            Some(due) if due > shared.now => {
                Stage::Backoff(due.min(shared.now + Settings::MAX_DELAY))
            }
            _ => Stage::Queued,
        };

        // In a retry topic, a key's long delay must not hold up its short one.
        let ordering =
            if self.role == Role::Retry { Ordering::None } else { shared.settings.ordering };
        let hash = match ordering {
            Ordering::Key => record.key().map(|key| shared.hasher.hash_one(key)),
            Ordering::Partition => Some(0),
            Ordering::None => None,
        };
        let same_key = |lane: &Lane| {
            ordering == Ordering::Partition || self.ledger[lane.tail].record.key() == record.key()
        };
        let joined = hash.and_then(|hash| self.lanes.find(hash, same_key));

        shared.records.charge(&mut self.record_bytes, record.cost());
        let entry = Entry {
            flags: Flags {
                over_quota: self.meter_arrival(&record, joined, shared),
                ..Flags::default()
            },
            record,
            stage,
            failed_attempts,
            // Waiting is what a retry topic is for, so there a record ages only once it is due.
            admitted: match stage {
                Stage::Backoff(due) if self.role == Role::Retry => due,
                _ => shared.now,
            },
            started: Time::ZERO,
            output_bytes: 0,
            lane: 0,
            previous: joined.map(|lane| self.lanes[lane].tail),
            next: None,
            trouble: None,
            sends: None,
        };
        let id = self.ledger.push(offset, entry);
        let lane = match joined {
            Some(joined) => {
                let lane = &mut self.lanes[joined];
                self.ledger[lane.tail].next = Some(id);
                lane.tail = id;
                lane.len += 1;
                lane.cursor.get_or_insert(id);
                joined
            }
            None => self.lanes.open(hash, id),
        };
        self.ledger[id].lane = lane;
        if let Stage::Backoff(due) = stage {
            shared.set_timer(due, self.epoch, Timer::Redeliver(id));
        }
        self.wake(lane);
    }
}
