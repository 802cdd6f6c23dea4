//! What commits may claim, and what a clean release means.

use penstock_core::checkpoint::{Checkpoint, DEFAULT_MAX_BYTES};
use penstock_core::*;

use super::super::group::Group;
use super::super::{Item, Log};
use super::{Judge, Ownership};

impl Judge {
    pub fn acks_may_be_forgotten(&mut self) {
        self.forgetful = true;
    }

    pub fn commit_sent(&mut self, at: Ownership, commit: &Commit, log: &Log, group: &Group) {
        let owns = group.fences || group.owner[at.partition] == Some(at.host);
        demand!(self, owns, "one owner: {at:?} sent a commit that nothing would fence");
        demand!(self, commit.metadata.len() <= DEFAULT_MAX_BYTES, "the metadata is too long");
        let claimed = claims(commit.offset, commit.metadata.as_bytes());
        demand!(
            self,
            claimed.high_water <= log.end || log.cuts > 0,
            "safe commit: {at:?} passed the log's end"
        );
        // A commit may speak of a log that has since been cut back, if the next owner can tell.
        let is_as_read = |item: &&Item| {
            let history =
                claimed.history.as_ref().filter(|history| item.record.offset < history.end);
            history.is_none_or(|history| history.agrees(&item.record, true))
        };
        let mut passed = log
            .items
            .iter()
            .take_while(is_as_read)
            .map(|item| item.record.offset)
            .filter(|&offset| claimed.is_finished(offset));
        let lost = passed.find(|&offset| !self.is_finished(at.partition, offset, log));
        demand!(self, lost.is_none(), "safe commit: {at:?} passed the unfinished record {lost:?}");
    }

    pub fn commit_landed(&mut self, at: Ownership, commit: &Commit, group: &Group) {
        let tenure = self.tenure(at);
        let release = tenure.release;
        if release.is_none() {
            tenure.committed = claims(commit.offset, commit.metadata.as_bytes());
        }
        demand!(
            self,
            release.is_none_or(|how| how == Release::Lost),
            "one owner: a commit of {at:?} landed after its release"
        );
        self.forgetful |= release.is_some() || group.owner[at.partition] != Some(at.host);
    }

    pub fn released(&mut self, at: Ownership, release: Release, log: &Log) {
        let tenure = self.tenures.get_mut(&at).unwrap();
        tenure.release = Some(release);
        demand!(
            self,
            release == Release::Clean || !self.forbid_repeats,
            "clean hand-over: {at:?} ended as {release:?}"
        );
        if release == Release::Clean && !self.forgetful {
            let kept = &tenure.committed;
            let is_blocked =
                |offset: &i64| kept.unfinished.iter().any(|u| u.offset == *offset && u.rejected);
            // What ran ahead of a refused output finishes only after that one.
            let waits = kept
                .unfinished
                .iter()
                .map(|entry| entry.offset)
                .find(is_blocked)
                .unwrap_or(i64::MAX);
            let known = log.items.iter().map(|item| item.record.offset).filter(|offset| {
                tenure.inherited.is_finished(*offset) || tenure.settled.contains(offset)
            });
            let forgotten: Vec<i64> =
                known.filter(|&offset| !kept.is_finished(offset) && offset < waits).collect();
            demand!(
                self,
                forgotten.is_empty(),
                "clean hand-over: {at:?} was released with {forgotten:?} uncommitted"
            );
            demand!(
                self,
                tenure.running.is_empty(),
                "clean hand-over: {at:?} was released with a call running"
            );
        }
        tenure.forget();
    }
}

pub(super) fn claims(offset: i64, metadata: &[u8]) -> Checkpoint {
    Checkpoint::decode(metadata).unwrap_or(Checkpoint {
        base: offset,
        high_water: offset,
        ..Checkpoint::default()
    })
}
