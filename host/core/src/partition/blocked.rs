//! Freeing records that were given up on under `on_failure = "block"`.

use super::Partition;
use super::entry::Stage;
use crate::lanes::Lane;
use crate::processor::Shared;

impl Partition {
    /// Gives every blocked record a new try.
    pub fn unblock(&mut self, shared: &mut Shared) {
        for entry in &mut self.expected {
            entry.rejected = false;
            entry.due_secs.take_if(|_| shared.settings.exhausted(entry.failed_attempts));
        }
        for id in self.ledger.ids().collect::<Vec<_>>() {
            let entry = &self.ledger[id];
            let exhausted = shared.settings.exhausted(entry.failed_attempts);
            if entry.stage == Stage::Rejected
                || (exhausted && matches!(entry.stage, Stage::Backoff(_)))
            {
                self.requeue(id, shared);
            }
        }
    }

    fn requeue(&mut self, id: u32, shared: &mut Shared) {
        let lane = self.ledger[id].lane;
        let mut again = vec![id];
        // Its key's later records ran before its output was refused. They run again after it, as
        // they would after a restart, so that the key's last output is its newest.
        if self.lanes[lane].held {
            let Lane { head, in_flight, ref repair, .. } = self.lanes[lane];
            again = std::iter::successors(Some(head), |&id| self.ledger[id].next).collect();
            let running =
                again.iter().any(|&id| matches!(self.ledger[id].stage, Stage::Running(_)));
            if running || in_flight > 0 || repair.is_some() {
                return;
            }
            (self.lanes[lane].held, self.lanes[lane].cursor) = (false, Some(head));
        }
        for id in again {
            self.take_sends(id, shared);
            self.ledger[id].stage = Stage::Queued;
        }
        self.dirty = true;
        self.wake(lane);
    }
}
