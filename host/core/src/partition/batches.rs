//! Filling a batch. An open batch is only its records waiting in their lanes, so a hand-over drops
//! it like any other queue.

use super::Partition;
use super::entry::Stage;
use crate::processor::{Shared, Timer};
use crate::{Batch, Ordering, Time};

impl Partition {
    /// How many records go in the next batch. Zero while it lingers.
    pub fn batch_len(&mut self, batch: Batch, shared: &mut Shared) -> usize {
        let per_lane = if shared.settings.ordering == Ordering::Partition { usize::MAX } else { 1 };
        let waiting = self.lanes.ready().flat_map(|lane| {
            let ids = std::iter::successors(self.runnable(lane), |&id| self.ledger[id].next);
            ids.map(|id| &self.ledger[id])
                .take_while(|entry| entry.stage == Stage::Queued)
                .take(per_lane)
        });
        let (mut count, mut bytes, mut oldest) = (0, 0, Time::NEVER);
        for entry in waiting {
            bytes += entry.record.size();
            if bytes > batch.max_bytes || entry.flags.alone {
                return count.max(1);
            }
            count += 1;
            if count == batch.max_records {
                return count;
            }
            oldest = oldest.min(entry.admitted.min(shared.now));
        }
        let due = oldest + batch.linger;
        if count == 0 || due <= shared.now {
            return count;
        }
        if std::mem::replace(&mut self.linger_until, due) != due {
            shared.set_timer(due, self.epoch, Timer::Offer);
        }
        0
    }
}
