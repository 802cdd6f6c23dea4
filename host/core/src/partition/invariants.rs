//! What must hold for a partition between any two inputs.

use super::entry::{SendState, Stage};
use super::{Partition, Remedy, SideRead};
use crate::lanes::{Lane, RepairStep};
use crate::processor::{Shared, Timer};

impl Partition {
    /// Returns how many of its records are with workers.
    pub fn check_invariants(&self, shared: &Shared) -> usize {
        let (mut records, mut outputs, mut running) = (0, 0, 0);
        for entry in self.ledger.iter() {
            records += entry.record.cost();
            outputs += entry.sends.as_ref().map_or(0, |sends| sends.cost);
            if let Stage::Running(reserved) = entry.stage {
                (outputs, running) = (outputs + reserved, running + 1);
            }
            assert_eq!(entry.flags.evicted, self.evicted.contains_key(&entry.record.offset));
        }
        if let Some(SideRead::Refetch { reserved, .. }) = self.side_read {
            records += reserved;
        }
        let inbox: usize = self.inbox.iter().map(|record| record.cost()).sum();
        assert_eq!(
            (records, outputs, inbox),
            (self.record_bytes, self.output_bytes, self.inbox_bytes),
            "the bytes of records, outputs and the inbox add up"
        );
        assert_eq!(
            self.lanes.iter().map(|lane| lane.len as usize).sum::<usize>(),
            self.ledger.len()
        );
        assert_eq!(
            self.lanes.iter().map(|lane| lane.in_flight as usize).sum::<usize>(),
            self.sending
        );
        if !self.frozen() {
            self.lanes.iter().for_each(|lane| self.check_lane(lane, shared));
        }
        running
    }

    /// Every record runs, is queued, or waits for something that will come.
    fn check_lane(&self, lane: &Lane, shared: &Shared) {
        let number = self.ledger[lane.head].lane;
        let has_timer =
            |due, timer| shared.timers.iter().any(|set| set.0 == (due, self.epoch, timer));
        let (mut passed, mut held, mut busy) = (true, false, lane.in_flight > 0);
        for id in self.lane_from(lane.head) {
            let (entry, offset) = (&self.ledger[id], self.ledger[id].record.offset);
            passed &= lane.cursor != Some(id);
            busy |= matches!(entry.stage, Stage::Running(_)) || self.wanted_back.contains(&offset);
            match entry.stage {
                Stage::Rejected => held |= passed,
                Stage::Settled | Stage::Replaced(_) => {
                    assert!(lane.cursor != Some(id), "the cursor rests on {offset}, which is done")
                }
                _ if passed => panic!("the cursor has passed {offset}, which needs a call"),
                Stage::Backoff(due) | Stage::Delayed(due) => {
                    assert!(has_timer(due, Timer::Redeliver(id)), "{offset} has no timer")
                }
                Stage::Deferred => assert!(entry.sends.is_some(), "{offset} waits for no send"),
                Stage::Queued | Stage::Running(_) => {}
            }
            let mut items = entry.sends.iter().flat_map(|sends| &sends.items);
            let unconfirmed = items.any(|item| item.1 != SendState::Confirmed);
            assert!(
                !unconfirmed || lane.in_flight > 0 || lane.repair.is_some(),
                "nothing will send the outputs of {offset}"
            );
        }
        assert_eq!(held, lane.held, "a lane is held exactly while a passed record is blocked");
        assert!(!self.ledger[lane.head].can_finish(), "a record that can finish has not");
        // A dead letter may wait for memory, which each sweep looks for.
        let mut remedies = self.remedies.iter().filter(|((lane, _), _)| *lane == number);
        let all_can_wait =
            busy || remedies.all(|(_, remedy)| matches!(remedy, Remedy::DeadLetter { .. }));
        assert!(all_can_wait, "a remedy waits for nothing");
        match lane.repair.as_ref().map(|repair| repair.step) {
            Some(RepairStep::Pausing(due)) => assert!(has_timer(due, Timer::Resend(number))),
            Some(_) => assert!(
                lane.in_flight > 0 || (lane.running > 0 && self.awaits_new_try(number)),
                "a repair waits for no answer"
            ),
            None => {}
        }
        if let Some(id) = self.next_call(number) {
            let offset = self.ledger[id].record.offset;
            let comes = match self.ledger[id].flags.evicted {
                true => self.wanted_back.contains(&offset),
                false => self.lanes.ready().any(|ready| ready == number),
            };
            assert!(comes, "{offset} could start, and is in no queue");
        }
    }
}
