//! Filling a batch. An open batch is only its records waiting in their lanes, so a hand-over drops
//! it like any other queue.

use super::entry::Stage;
use super::{Context, Keys};
use crate::agenda::Timer;
use crate::{Batch, Ordering, Time};

impl Keys {
    /// How many records go in the next batch. Zero while it lingers.
    pub(super) fn batch_len(&mut self, batch: Batch, cx: &mut Context<'_>) -> usize {
        let per_lane = if cx.settings.options.ordering == Ordering::Partition
            && !cx.settings.keeps_receipts()
        {
            usize::MAX
        } else {
            1
        };
        let firsts = self.queues.lanes().ready().filter_map(|lane| self.runnable(lane, cx.outbox));
        let waiting = firsts.flat_map(|first| {
            let entries = self.queues.lane_from(first).map(|id| &self.queues[id]);
            entries.take_while(|entry| entry.stage == Stage::Queued).take(per_lane)
        });
        let (mut count, mut bytes, mut oldest) = (0, 0, Time::NEVER);
        for entry in waiting {
            bytes += entry.record.size();
            if bytes > batch.max_bytes
                || entry.flags.called_singly
                || entry.is_wake_up()
                || entry.flags.is_timer
                || entry.decision.is_some()
            {
                return count.max(1);
            }
            count += 1;
            if count == batch.max_records {
                return count;
            }
            oldest = oldest.min(entry.admitted.min(cx.agenda.now));
        }
        let due = oldest + batch.linger;
        if count == 0 || due <= cx.agenda.now {
            return count;
        }
        if std::mem::replace(&mut self.linger_until, due) != due {
            cx.agenda.set_timer(due, self.epoch, Timer::Dispatch);
        }
        0
    }
}
