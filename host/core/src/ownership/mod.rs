//! One ownership of one partition, from its opening to its release.
//!
//! It is made of three parts, each of which owns its fields. A record is with the [`Source`] until
//! it is admitted, and then with [`Keys`] until it finishes. The [`Outbox`] holds what has to reach
//! the broker before that. This module passes values between them, and keeps the phase.

mod cuts;
mod intake;
mod phase;
mod schedule;
mod shared;
mod state;
mod writes;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::cuts::Cuts;
use self::phase::{Outstanding, Phase};
pub(crate) use self::shared::{HeldBytes, Shared};
use self::state::Stateful;
pub(crate) use self::writes::Rows;
use crate::agenda::Timer;
use crate::checkpoint::Checkpoint;
use crate::keys::Keys;
use crate::outbox::{Outbox, QueuedSend};
use crate::source::Source;
use crate::{
    CallResult, ChangelogFacts, ChangelogMark, Epoch, Event, Holdup, OnFailure, Output,
    PartitionStatus, Produce, ProduceError, Release, Remedy, RunRecord, SendId, Settings, Start,
    StartWarning, StoreRequest, Ticket, Time, Topic, TopicId, TopicPartition,
};

#[derive(Clone, Debug)]
pub(crate) struct Ownership {
    pub epoch: Epoch,
    pub partition: TopicPartition,
    pub topic_id: TopicId,
    /// The group waits for its release.
    pub is_revoked: bool,
    phase: Phase,
    source: Source,
    keys: Keys,
    outbox: Outbox,
    /// Its runs that are with workers.
    pub runs: usize,
    /// Whether it is in the processor's queue for call slots.
    pub is_queued: bool,
    /// Likewise for writes.
    pub is_queued_to_write: bool,
    /// The offset of the last commit that the broker took.
    pub committed: Option<i64>,
    /// The last commit failed, or what the processor adds to a checkpoint has changed.
    must_commit: bool,
    cuts: Cuts,
    state: Option<Stateful>,
    rows: Option<Rows>,
    /// See [`PartitionStatus::moved_back`].
    moved_back: Option<StartWarning>,
}

impl Ownership {
    /// Starts to fetch at once. Of `start`, Kafka has committed all below `committed_mark`, and the rest
    /// is from the `rows`.
    pub fn open(
        epoch: Epoch,
        (topic, partition): (Arc<Topic>, i32),
        (mut start, committed_mark): (Start, i64),
        rows: Option<Rows>,
        changelog: Option<(ChangelogFacts, ChangelogMark)>,
        shared: &mut Shared,
    ) -> Self {
        shared.agenda.tell(Event::Opened(epoch, topic.clone(), partition, start.clone().into()));
        lift_outdated_blocks(&mut start.checkpoint, &shared.settings);
        let state = changelog.map(|changelog| {
            let (state, restore) =
                Stateful::new(changelog, (partition, start.checkpoint.changelog), shared);
            shared.agenda.tell(Event::Store(epoch, restore));
            state
        });
        let to_changelog = state.as_ref().map(|state| Output {
            topic: state.changelog.name.to_string(),
            partition: Some(partition),
            key: Some(Vec::new()),
            ..Output::default()
        });
        let cuts = Cuts::starting_from(committed_mark);
        let mut keys = Keys::new(epoch, topic.clone(), partition, &shared.settings);
        rows.iter().for_each(|rows| keys.set_fence(rows.fence()));
        let mut source = Source::new(epoch, start.checkpoint, start.log, &mut shared.for_source());
        source.start_fetch(0, &mut shared.for_source());
        Self {
            epoch,
            partition: TopicPartition { topic: topic.name.clone(), partition },
            topic_id: topic.id,
            is_revoked: false,
            keys,
            rows,
            moved_back: start
                .warnings
                .into_iter()
                .find(|it| matches!(it, StartWarning::Applied(..))),
            phase: Phase::Open,
            source,
            outbox: Outbox::new(epoch, shared.settings.is_exactly_once(), to_changelog),
            runs: 0,
            is_queued: false,
            is_queued_to_write: false,
            committed: start.committed,
            must_commit: true,
            cuts,
            state,
        }
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Open
    }

    /// The last commit is under way, so results no longer count.
    pub fn is_committing(&self) -> bool {
        matches!(self.phase, Phase::Committing { .. })
    }

    pub fn held(&self) -> HeldBytes {
        let (records, wake_ups) = (self.keys.bytes(), self.keys.wake_up_bytes());
        HeldBytes { records, wake_ups, outputs: self.outbox.bytes() }
    }

    pub fn has_work(&self) -> bool {
        self.is_open() && self.keys.has_work()
    }

    /// See [`Keys::take_run`].
    pub fn take_run(
        &mut self,
        allowed: usize,
        run_len: usize,
        shared: &mut Shared,
    ) -> (Vec<RunRecord>, bool) {
        self.keys.take_run(allowed, run_len, &mut shared.for_keys(&mut self.outbox))
    }

    pub fn calls_ended(&mut self, results: Vec<(Ticket, CallResult)>, shared: &mut Shared) {
        let cx = &mut shared.for_keys(&mut self.outbox);
        results.into_iter().for_each(|(ticket, result)| self.keys.call_ended(ticket, result, cx));
    }

    pub fn timer_fired(&mut self, due: Time, timer: Timer, shared: &mut Shared) {
        let cx = &mut shared.for_keys(&mut self.outbox);
        match timer {
            Timer::Redeliver(record) => self.keys.redeliver(record, due, cx.outbox),
            Timer::Resend(lane) => self.keys.resend(lane, due, cx),
            // After any input, the processor looks whether the ownership has work.
            Timer::Dispatch => {}
        }
    }

    /// Returns whether the send is to go to the producer now.
    pub fn launch(&mut self, send: QueuedSend, shared: &mut Shared) -> bool {
        let goes = self.outbox.launch(send);
        if !goes {
            self.keys.advance(send.lane, &mut shared.for_keys(&mut self.outbox));
        }
        goes
    }

    pub fn produce(&self, send: QueuedSend) -> Produce<'_> {
        self.outbox.produce(send)
    }

    pub fn produced(&mut self, id: SendId, result: Result<(), ProduceError>, shared: &mut Shared) {
        let answer = self.outbox.answered(id, result, &mut shared.agenda);
        self.keys.send_answered(id.record, answer, &mut shared.for_keys(&mut self.outbox));
    }

    pub fn stalled(&mut self, id: SendId, reason: &str, shared: &mut Shared) {
        self.outbox.stalled(id, reason, &mut shared.agenda);
        self.keys.send_stalled(id.record, &mut shared.for_keys(&mut self.outbox));
    }

    pub fn behind(&self, offset: i64) -> impl Iterator<Item = i64> {
        self.keys.behind_offset(offset)
    }

    /// See [`Keys::remedy`].
    pub fn remedy(
        &mut self,
        remedy: &Remedy,
        offsets: Option<&BTreeSet<i64>>,
        shared: &mut Shared,
    ) -> usize {
        self.keys.remedy(remedy, offsets, &mut shared.for_keys(&mut self.outbox))
    }

    pub fn unblock(&mut self, shared: &mut Shared) {
        self.source.unblock(&shared.settings);
        self.keys.unblock(&mut shared.for_keys(&mut self.outbox));
    }

    pub fn policies_changed(&mut self, shared: &mut Shared) {
        self.keys.policies_changed(&mut shared.for_keys(&mut self.outbox));
    }

    pub fn needs_commit(&self) -> bool {
        self.must_commit || self.source.changed || self.keys.changed
    }

    pub fn commit_again(&mut self) {
        self.must_commit = true;
    }

    /// The checkpoint for a commit that is sent now.
    pub fn take_checkpoint(&mut self, shared: &Shared) -> Checkpoint {
        self.forget_changes();
        self.complete(self.source.checkpoint(self.keys.unfinished(&self.outbox)), shared)
    }

    fn forget_changes(&mut self) {
        (self.must_commit, self.source.changed, self.keys.changed) = (false, false, false);
    }

    /// Adds what the source does not know.
    fn complete(&self, from_source: Checkpoint, shared: &Shared) -> Checkpoint {
        Checkpoint {
            topic_id: self.topic_id,
            handler: shared.settings.handler.short(),
            topic_entries: Some(shared.topic_entries.clone()),
            changelog: self.changelog_mark(),
            ..from_source
        }
    }

    /// Running calls get until `deadline`, which a later call can only bring forward.
    pub fn drain(&mut self, deadline: Time, shared: &mut Shared) {
        match &mut self.phase {
            Phase::Open => {
                self.phase = Phase::Draining { deadline };
                self.source.drop_inbox(&mut shared.for_source());
                shared.agenda.tell(Event::Halt(self.epoch));
            }
            Phase::Draining { deadline: earlier } => *earlier = deadline.min(*earlier),
            Phase::Flushing { .. } | Phase::Committing { .. } => {}
        }
    }

    pub fn deadline(&self) -> Time {
        self.phase.deadline()
    }

    /// Returns whether the drain has just ended, so that the last commit is due.
    pub fn advance_drain(&mut self, can_write: bool, shared: &mut Shared) -> bool {
        let sends = self.outbox.awaits_broker()
            || self.awaits_cut()
            || (can_write && self.awaits_database());
        let left = Outstanding { calls: self.runs > 0, sends };
        let all_sent = || self.outbox.is_empty() && !self.keys.has_pending_writes();
        let next = self.phase.advanced(left, all_sent, shared.agenda.now);
        let has_changed = std::mem::replace(&mut self.phase, next) != next;
        if has_changed && !self.is_committing() {
            shared.agenda.tell(Event::Interrupt(self.epoch));
        }
        has_changed && self.is_committing()
    }

    /// How it ends, if it does so now. No commit of it may be under way.
    pub fn release(&self, now: Time) -> Option<Release> {
        self.phase.release(!self.needs_commit(), now)
    }

    /// Stops all that it still has going.
    pub fn close(mut self, shared: &mut Shared) {
        self.source.drop_inbox(&mut shared.for_source());
        shared.agenda.drop_timers(self.epoch);
        if self.state.is_some() {
            shared.agenda.tell(Event::Store(self.epoch, StoreRequest::Close));
        }
        shared.agenda.tell(Event::Interrupt(self.epoch));
        if self.outbox.has_sends_in_flight() && !shared.settings.is_exactly_once() {
            shared.agenda.tell(Event::PurgeOutputs);
        }
    }

    pub fn status(&self, shared: &Shared) -> PartitionStatus {
        PartitionStatus {
            epoch: self.epoch,
            partition: self.partition.clone(),
            draining: !self.is_open(),
            committed: self.committed,
            position: self.source.position(),
            unfinished: self.keys.len() - self.keys.wake_ups() + self.source.inbox_len(),
            runs: self.runs,
            blocked: self.keys.blocked(&shared.settings),
            restoring: self.state.as_ref().is_some_and(|state| !state.is_restored),
            timer_lag: self.timer_lag(shared.agenda.now),
            moved_back: self.moved_back,
            oldest: self.keys.oldest().map(|id| self.describe(id, shared)),
        }
    }

    pub fn holdups(&self, shared: &Shared) -> impl Iterator<Item = Holdup> {
        self.keys.holding_up(&self.outbox, shared.agenda.now).map(|id| self.describe(id, shared))
    }

    /// Returns how many of its records are with workers, and what its inbox holds and has reserved.
    pub fn check_invariants(&self, shared: &Shared) -> (usize, (usize, usize)) {
        let (running, reserved) = self.keys.check_sums();
        self.outbox.check_invariants(reserved);
        if !self.is_committing() {
            self.keys.check_progress(&self.outbox, &shared.agenda);
        }
        (running, self.source.check_invariants(self.is_open(), &shared.prefetch))
    }

    fn describe(&self, id: u32, shared: &Shared) -> Holdup {
        self.keys.describe(id, &self.outbox, (&shared.settings, &shared.flow), shared.agenda.now)
    }
}

/// A record stays blocked across ownerships only while the handler and `on_failure` are unchanged.
fn lift_outdated_blocks(checkpoint: &mut Checkpoint, settings: &Settings) {
    let same_handler = checkpoint.handler == settings.handler.short();
    for entry in &mut checkpoint.unfinished {
        entry.kept &= settings.is_exactly_once();
        entry.rejected &= same_handler && settings.on_failure == OnFailure::Block;
        entry.due_secs.take_if(|_| !same_handler && settings.exhausted(entry.failed_attempts));
    }
}
