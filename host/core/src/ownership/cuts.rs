//! An ownership's share of a cut.

use std::sync::Arc;

use super::{Ownership, Shared};
use crate::checkpoint::{Checkpoint, Layout};
use crate::keys::{Scope, Selection};
use crate::{Commit, Cut, CutPart, Forecast, ProduceError};

/// What an ownership remembers from one cut to the next.
#[derive(Clone, Debug, Default)]
pub(super) struct Cuts {
    /// The high-water mark that Kafka has. A lower one would have committed records run again.
    committed_mark: i64,
    /// That of the cut under way.
    sent_mark: i64,
    /// See [`Selection::has_doubts`] and [`Selection::has_more`].
    has_doubts: bool,
    has_more: bool,
}

impl Cuts {
    pub fn starting_from(committed_mark: i64) -> Self {
        Self { committed_mark, ..Self::default() }
    }
}

impl Ownership {
    pub fn holds_sends(&self) -> bool {
        self.outbox.holds_any()
    }

    pub fn wants_trial(&self) -> bool {
        self.cuts.has_doubts && self.holds_sends()
    }

    /// Whether it has sends that should not wait for `commit_interval`.
    pub fn wants_cut_now(&self, shared: &Shared) -> bool {
        let backlog = (self.keys.len(), self.source.inbox_len() > 0);
        self.outbox.is_full(backlog, &shared.outgoing)
            || (!self.is_open() && self.runs == 0 && self.has_unseen_sends())
    }

    /// Whether the last cut left sends out that will probably be clear in a moment.
    pub fn has_more_to_cut(&self) -> bool {
        self.holds_sends() && self.cuts.has_more
    }

    /// Whether it holds sends that a cut will probably take.
    pub(super) fn awaits_cut(&self) -> bool {
        self.has_unseen_sends() || self.has_more_to_cut()
    }

    /// Whether a cut could take sends that the last one did not see, or that it had to leave behind
    /// another record.
    fn has_unseen_sends(&self) -> bool {
        self.outbox.has_fresh() || (self.holds_sends() && self.keys.changed)
    }

    pub fn review_sends(&mut self, forecast: Forecast<'_>, shared: &mut Shared) {
        if self.holds_sends() {
            self.keys.review_sends(forecast, &mut shared.for_keys(&mut self.outbox));
        }
    }

    /// Adds its share to the cut, unless that would change nothing.
    pub fn add_to_cut(&mut self, cut: &mut Cut, (scope, layout): (Scope, Layout), shared: &Shared) {
        let (selection, checkpoint) = self.select(scope, shared);
        (self.cuts.has_doubts, self.cuts.has_more) = (selection.has_doubts, selection.has_more);
        self.keys.cut_lacks_room = selection.lacks_room;
        if selection.is_empty() && (scope == Scope::Trial || !self.needs_commit()) {
            return;
        }
        // What was behind a record on trial may be next.
        self.cuts.has_more |= scope == Scope::Trial;
        self.cuts.has_doubts |= scope == Scope::Trial;
        self.cuts.sent_mark = checkpoint.high_water;
        cut.largest_cost = cut.largest_cost.max(selection.cost);
        self.forget_changes();
        let cells: Arc<[_]> = self.keys.last_changes(&selection.records, &self.outbox).into();
        let has_copy = self.keys.start_cut(selection, &mut cut.outputs, &mut self.outbox);
        cut.may_compress = has_copy && scope == Scope::Trial;
        let (epoch, partition, offset) = (self.epoch, self.partition.clone(), checkpoint.base);
        let commit = Commit { epoch, partition, offset, metadata: checkpoint.encode_as(layout) };
        let changelog = self.state.as_ref().map(|state| state.changelog.clone());
        cut.parts.push(CutPart { cells, changelog, commit, checkpoint, layout });
    }

    /// `end` is where its changelog ends now, if the cut wrote to that.
    pub fn cut_committed(&mut self, part: &CutPart, end: Option<i64>, shared: &mut Shared) {
        self.cells_committed(&part.cells, end, shared);
        self.cuts.committed_mark = self.cuts.sent_mark;
        self.keys.cut_committed(&mut shared.for_keys(&mut self.outbox));
    }

    pub fn cut_aborted(
        &mut self,
        cut: &Cut,
        faults: &[(usize, ProduceError)],
        shared: &mut Shared,
    ) {
        self.cuts.has_more = true;
        self.keys.cut_aborted((&cut.outputs, faults), &mut shared.for_keys(&mut self.outbox));
    }

    /// Admission leaves room in the metadata for every ack. But the broker may turn out to take less,
    /// and then a record whose ack does not fit stays out of the cut.
    fn select(&mut self, scope: Scope, shared: &Shared) -> (Selection, Checkpoint) {
        let room = shared.metadata_room();
        let may_keep = room.kept.saturating_sub(self.keys.kept() + self.source.kept());
        let mut ceiling = self.source.truncated_at().unwrap_or(i64::MAX);
        loop {
            let mut selection =
                self.keys.select((scope, ceiling), (may_keep, shared.max_part_cost), &self.outbox);
            let listed = std::mem::take(&mut selection.unfinished).into_iter();
            let checkpoint = self.complete(self.source.checkpoint_below(ceiling, listed), shared);
            let mark = checkpoint.mark_within(room.gap_bits).max(self.cuts.committed_mark);
            if mark >= checkpoint.high_water {
                selection.lacks_room |= ceiling < i64::MAX;
                selection.has_more |= ceiling < i64::MAX && !selection.is_empty();
                return (selection, checkpoint);
            }
            // The record at the mark needs no room if the cut finishes it.
            ceiling = if mark + 1 < ceiling { mark + 1 } else { mark };
        }
    }
}
