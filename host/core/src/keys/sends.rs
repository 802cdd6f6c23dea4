//! What news from the outbox does to a record.

use super::entry::Stage;
use super::{Context, Keys, Remedy};
use crate::ids::{LaneId, RecordId};
use crate::outbox::{Answer, Purpose, Sends};
use crate::{Event, Failure, OnFailure, Output, Time};

impl Keys {
    pub fn send_answered(&mut self, id: RecordId, answer: Answer, cx: &mut Context<'_>) {
        let lane = self.queues[id].lane;
        match answer {
            Answer::Pending => {}
            Answer::AllConfirmed => self.confirmed(id, cx),
            Answer::Refused(failure) => self.refused(id, failure, cx),
        }
        self.advance(lane, cx);
    }

    /// A send that the producer keeps trying would never come back by itself. So it is taken back
    /// if something waits to replace it.
    pub fn send_stalled(&mut self, id: RecordId, cx: &mut Context<'_>) {
        if self.remedies.any_in(self.queues[id].lane) || self.is_superseded(id, cx) {
            cx.agenda.tell(Event::PurgeOutputs);
        }
    }

    /// The timer for a lane's next resend has fired.
    pub fn resend(&mut self, lane: LaneId, due: Time, cx: &mut Context<'_>) {
        if cx.outbox.paused_until(lane) == Some(due) {
            self.replace_superseded(lane, cx);
            cx.outbox.end_pause(lane);
            self.advance(lane, cx);
        }
    }

    pub(super) fn send(
        &self,
        id: RecordId,
        outputs: Vec<Output>,
        why: Purpose,
        cx: &mut Context<'_>,
    ) {
        let entry = &self.queues[id];
        let mut sends = Sends::new(entry.record.offset, entry.lane, outputs, why);
        sends.is_final = entry.decision.is_some();
        match cx.settings.is_exactly_once() {
            true => cx.outbox.hold(id, sends, entry.unfinished(), cx.outgoing),
            false => cx.outbox.put(id, sends, cx.outgoing),
        }
    }

    fn confirmed(&mut self, id: RecordId, cx: &mut Context<'_>) {
        if self.queues[id].stage != Stage::VerdictAwaitsOutputs {
            // It may yet wait for an earlier record, whose call needs this memory.
            cx.outbox.drop_content(id, cx.outgoing);
            self.changed |= !self.queues[id].flags.acked;
        } else if let Some(Purpose::Outputs(verdict)) = cx.outbox.take(id, cx.outgoing) {
            self.apply_verdict(id, verdict, cx);
        }
    }

    pub(super) fn refused(&mut self, id: RecordId, failure: Failure, cx: &mut Context<'_>) {
        let (flags, on_failure) = (self.queues[id].flags, &cx.settings.on_failure);
        if let Some(sends) = cx.outbox.get(id).filter(|_| cx.settings.is_exactly_once()) {
            // A retry or a reject has been counted already, and this failure takes its place.
            self.queues[id].failed_attempts = sends.held.before.failed_attempts;
            if *on_failure == OnFailure::Block || cx.outbox.change_of(id).is_some() {
                self.rewind_after(id, cx);
            }
        }
        self.drop_sends(id, cx);
        // Neither a canary nor a handler that has been replaced may block a record for good.
        if flags.canary || (flags.outdated && *on_failure == OnFailure::Block) {
            self.block(id);
            self.rewind_when_quiet(id);
        } else {
            self.count_failure(id, &failure, false, cx);
            self.give_up(id, failure, true, on_failure, cx);
        }
    }

    /// Whether its sends are stuck, and are no longer what the handler or the settings would send.
    fn is_superseded(&self, id: RecordId, cx: &Context<'_>) -> bool {
        let Some(sends) = cx.outbox.get(id).filter(|sends| sends.is_stuck()) else { return false };
        let (flags, settings) = (self.queues[id].flags, cx.settings);
        sends.last_topic().is_some_and(|topic| match sends.purpose {
            _ if sends.handler_outputs > 0 && flags.outdated => true,
            Purpose::Outputs(_) => flags.canary && sends.failed_alone,
            Purpose::DeadLetter => settings.dead_letter_topic.as_ref() != Some(topic),
            Purpose::Move => settings.flow.private_topics().all(|private| private != topic),
        })
    }

    /// Lets a deploy or a reload reach the lane's stuck sends, none of which is in flight.
    pub(super) fn replace_superseded(&mut self, lane: LaneId, cx: &mut Context<'_>) {
        let superseded = self.queues.in_lane(lane).filter(|&id| self.is_superseded(id, cx));
        for id in superseded.collect::<Vec<_>>() {
            let needs_call =
                |sends: &Sends| sends.purpose != Purpose::DeadLetter || sends.handler_outputs > 0;
            if cx.outbox.get(id).is_some_and(needs_call) {
                self.rewind_when_quiet(id);
                continue;
            }
            let how = match cx.settings.dead_letter_topic.clone() {
                Some(topic) => OnFailure::DeadLetter { topic },
                None => cx.settings.on_failure.clone(),
            };
            self.discard(id, &how, cx);
        }
    }

    /// Rewinds to this record once its lane has no call and no send in flight.
    fn rewind_when_quiet(&mut self, id: RecordId) {
        let entry = &mut self.queues[id];
        entry.flags.failed_canary |= entry.flags.canary;
        self.remedies.add(entry.lane, id, &Remedy::Retry);
    }
}
