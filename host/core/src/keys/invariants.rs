//! What must hold for the admitted records between any two inputs.

use super::Keys;
use super::entry::Stage;
use super::lanes::Lane;
use crate::agenda::{Agenda, Timer};
use crate::outbox::Outbox;

impl Keys {
    /// Returns how many records are with workers, and the room that they hold in the outbox.
    pub fn check_sums(&self) -> (usize, usize) {
        let (mut bytes, mut running, mut reserved) = (self.evicted.reserved(), 0, 0);
        let mut wake_up_bytes = 0;
        for entry in self.queues.ledger().iter() {
            *if entry.is_wake_up() { &mut wake_up_bytes } else { &mut bytes } +=
                entry.record.cost();
            if let Stage::Running(room) = entry.stage {
                (running, reserved) = (running + 1, reserved + room);
            }
            if let Stage::Writing(cost) = entry.stage {
                reserved += cost;
            }
            assert_eq!(entry.flags.evicted, self.evicted.has(entry.record.offset));
        }
        assert_eq!(bytes, self.bytes, "the records add up");
        assert_eq!(wake_up_bytes, self.wake_up_bytes, "the wake-ups add up");
        let in_lanes: u32 = self.queues.lanes().iter().map(|lane| lane.len).sum();
        assert_eq!(in_lanes as usize, self.len());
        (running, reserved)
    }

    /// Every record runs, is queued, or waits for something that will come.
    pub fn check_progress(&self, outbox: &Outbox, agenda: &Agenda) {
        let cell_of = |id| Some((self.queues[id].cell?, outbox.change_of(id).is_some()));
        self.cells.check(self.queues.ledger().ids().filter_map(cell_of));
        self.queues.lanes().iter().for_each(|lane| self.check_lane(lane, outbox, agenda));
    }

    fn check_lane(&self, lane: &Lane, outbox: &Outbox, agenda: &Agenda) {
        let number = self.queues[lane.head].lane;
        let has_timer = |due, timer| agenda.has_timer(due, self.epoch, timer);
        let (mut passed, mut blocked, mut busy) = (true, false, outbox.is_sending(number));
        for id in self.queues.in_lane(number) {
            let (entry, offset) = (&self.queues[id], self.queues[id].record.offset);
            passed &= lane.cursor != Some(id);
            busy |= matches!(entry.stage, Stage::Running(_) | Stage::Writing(_))
                || self.evicted.is_wanted_back(offset);
            busy |= entry.cell.is_some_and(|cell| self.cells[cell].is_wanted());
            match entry.stage {
                Stage::Rejected => blocked |= passed,
                Stage::Finishing | Stage::Replaced(_) => {
                    assert!(lane.cursor != Some(id), "the cursor rests on {offset}, which is done")
                }
                _ if passed => panic!("the cursor has passed {offset}, which needs a call"),
                Stage::Backoff(due) | Stage::Delayed(due) => {
                    assert!(has_timer(due, Timer::Redeliver(id)), "{offset} has no timer")
                }
                Stage::VerdictAwaitsOutputs => {
                    assert!(outbox.get(id).is_some(), "{offset} waits for no send")
                }
                Stage::Writing(_) => assert!(
                    entry.awaits_write() || self.writes.has(id),
                    "nothing will write {offset}"
                ),
                Stage::Queued | Stage::Running(_) => {}
            }
        }
        assert_eq!(
            blocked, lane.has_rejected,
            "a lane is blocked exactly while a passed record is"
        );
        assert!(!self.can_finish(lane.head, outbox), "a record that can finish has not");
        // A dead letter may wait for memory, which each sweep looks for.
        assert!(
            busy || self.remedies.are_all_dead_letters_in(number),
            "a remedy waits for nothing"
        );
        match outbox.paused_until(number) {
            Some(due) => assert!(has_timer(due, Timer::Resend(number))),
            None if outbox.is_repairing(number) => assert!(
                outbox.is_sending(number)
                    || (lane.running > 0 && self.remedies.has_retry_in(number)),
                "a repair waits for no answer"
            ),
            None => {}
        }
        if let Some(entry) = self.next_call(number, outbox).map(|id| &self.queues[id]) {
            let comes = match entry.flags.evicted {
                true => self.evicted.is_wanted_back(entry.record.offset),
                false if entry.cell.is_some_and(|cell| self.cells[cell].is_wanted()) => true,
                false => self.queues.lanes().ready().any(|ready| ready == number),
            };
            assert!(comes, "{} could start, and is in no queue", entry.record.offset);
        }
    }
}
