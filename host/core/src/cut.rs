//! Exactly-once delivery: what one transaction is to write, and what became of it.

use std::ops::Range;
use std::sync::Arc;

use crate::checkpoint::{Checkpoint, Layout};
use crate::{
    Cell, ChangelogMark, Commit, CommitError, Key, Output, ProduceError, Topic, TopicPartition,
};

/// Outputs, dead letters, copies and cells, and the commits in which exactly their records are finished.
/// All of it is written, or none. Answer it with `Processor::handle_cut`.
#[derive(Clone, Debug, Default)]
pub struct Cut {
    /// Each key's are in its order.
    pub outputs: Vec<Output>,
    pub parts: Vec<CutPart>,
    /// It holds one record whose outlook is [`Outlook::Doubtful`].
    pub is_trial: bool,
    /// That record's dead letter or copy may be compressed to make it fit.
    pub may_compress: bool,
    /// Of one part's sends.
    pub(crate) largest_cost: usize,
}

/// One ownership's share of a cut.
#[derive(Clone, Debug)]
pub struct CutPart {
    /// For the changelog's partition of the same number. An empty cell is a tombstone.
    pub cells: Arc<[(Key, Cell)]>,
    pub changelog: Option<Arc<Topic>>,
    /// As it would be if no cell were written.
    pub(crate) commit: Commit,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) layout: Layout,
}

impl CutPart {
    pub fn partition(&self) -> &TopicPartition {
        &self.commit.partition
    }

    /// Whether keys may have moved away from its cells, so that the transaction must be aborted. Look the
    /// topic's partition count up after taking the cut: a moved key's record cannot be older than the move.
    pub fn is_outgrown(&self, source_partitions: i32) -> bool {
        self.checkpoint.changelog.is_some_and(|mark| mark.is_outgrown(source_partitions))
    }

    /// Its commit, given the offsets at which its cells were written, if it has any. `None` if the
    /// changelog has lost records, so that the transaction must not be committed.
    pub fn commit(&self, written: Option<&Range<i64>>) -> Option<Commit> {
        let Some((written, mark)) = written.zip(self.checkpoint.changelog) else {
            return Some(self.commit.clone());
        };
        let changelog = Some(ChangelogMark { end: written.end, ..mark });
        let metadata = Checkpoint { changelog, ..self.checkpoint.clone() }.encode_as(self.layout);
        (written.start >= mark.end).then(|| Commit { metadata, ..self.commit.clone() })
    }
}

/// What is known beforehand of writing one output. One that fails would abort its whole cut, so only
/// those that are clear share one.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Outlook {
    Clear,
    /// Its topic is still being looked up.
    Unknown,
    /// Only writing it can tell. The text is there if writes like it have failed.
    Doubtful(Option<String>),
    /// Not for now, as with too few replicas.
    Stalled(String),
    /// Not until someone repairs its topic or its rights.
    Failed(String),
    /// The broker would never take this record.
    Refused(String),
}

/// Gives an output's outlook. The flag is set for a dead letter or a copy, which may be compressed.
pub type Forecast<'a> = &'a mut dyn FnMut(&Output, bool) -> Outlook;

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum CutResult {
    /// For each part, the offsets at which its cells were written.
    Committed(Vec<Option<Range<i64>>>),
    /// Nothing of it will ever be visible. Each fault names an output by its index. It is `Refused`
    /// only if that very output was at fault.
    Aborted(CommitError, Vec<(usize, ProduceError)>),
    /// It may have been committed, or yet be. This is also the answer when a part has no commit.
    Unknown,
}
