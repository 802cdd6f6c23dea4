//! Kafka's transactions: what a host's writer knows, and the steps by which the broker takes a cut.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use penstock_core::checkpoint::Checkpoint;
use penstock_core::*;

use super::judge::{Committing, Ownership};
use super::{Act, Outside};

/// After this long the broker aborts a transaction that is still open. It is longer than a session,
/// so that an evicted host can still be in the middle of one.
const TIMEOUT: Duration = Duration::from_secs(8);

/// One transaction, as the broker has it.
#[derive(Clone, Debug)]
pub struct Transaction {
    pub cut: Arc<Cut>,
    /// One for each of the cut's parts.
    pub ownerships: Vec<Ownership>,
    /// The member's, from when the cut was taken. The broker checks nothing else.
    generation: u32,
    began: Time,
    /// The topics' partition count at that time.
    pub source_partitions: i32,
    /// The offsets of each part's cells, once they are produced.
    written: Vec<Option<Range<i64>>>,
    stage: Stage,
    /// Whether its host still waits for its result.
    is_awaited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Begun,
    Produced,
    /// Its offsets are pending, so a stable look-up has to wait.
    Offered,
    /// The request to commit is on the wire, and arrives even if its host has gone.
    Ending,
}

/// A host's side.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    pub result: Option<CutResult>,
    /// Topics to which a write has failed, until a trial succeeds.
    doubted: BTreeSet<String>,
    /// Until then `out` has too few replicas.
    stalled_until: Time,
    /// Until then its topics are being looked up.
    unknown_until: Time,
}

impl Writer {
    /// A bad output is known beforehand, suspected, or a surprise, as its offset has it.
    pub fn forecast(&self, output: &Output, now: Time) -> Outlook {
        match (&*output.topic, output.timestamp_ms.unwrap_or(0) % 3) {
            _ if now < self.unknown_until => Outlook::Unknown,
            ("absent", _) => Outlook::Failed("it does not exist".to_owned()),
            ("out" | "changelog", _) if now < self.stalled_until => {
                Outlook::Stalled("too few replicas".to_owned())
            }
            (topic, _) if self.doubted.contains(topic) => {
                Outlook::Doubtful(Some("it failed".to_owned()))
            }
            ("bad", 0) => Outlook::Refused(String::new()),
            ("bad", 1) => Outlook::Doubtful(None),
            _ if output.cost() > 8000 => Outlook::Doubtful(None),
            _ => Outlook::Clear,
        }
    }

    pub fn stall(&mut self, now: Time) {
        self.stalled_until = now + Duration::from_millis(700);
    }

    pub fn forget_topics(&mut self, now: Time) {
        self.unknown_until = now + Duration::from_millis(30);
    }

    /// Takes the next step of this host's transaction, or has it fail.
    pub fn step(&mut self, host: usize, act: Act, outside: &mut Outside) {
        let Some(index) = outside.transactions.iter().position(|it| it.is_awaited_by(host)) else {
            return;
        };
        let aborted = |error, faults| Some(CutResult::Aborted(error, faults));
        let Transaction { cut, stage, generation, .. } = outside.transactions[index].clone();
        let member = &outside.group.members[host];
        let result = match (stage, act) {
            (Stage::Begun, Act::FailSend(true)) if !cut.is_trial => {
                let batch = (0..cut.outputs.len().min(5)).map(|at| (at, ProduceError::MustGoAlone));
                aborted(CommitError::Other, batch.collect())
            }
            (Stage::Begun, Act::FailSend(_)) if !cut.outputs.is_empty() => {
                self.doubted.insert(cut.outputs[0].topic.clone());
                aborted(CommitError::Other, vec![(0, ProduceError::Failed("it failed".to_owned()))])
            }
            (_, Act::FailSend(_)) => return,
            // The request goes on without its host. With `false` it is lost, and the broker times out.
            (Stage::Ending, Act::FailCommit(lands)) => {
                let open = &mut outside.transactions[index];
                (open.is_awaited, open.stage) = (false, if lands { stage } else { Stage::Offered });
                return self.result = Some(CutResult::Unknown);
            }
            (_, Act::FailCommit(_)) => aborted(CommitError::Other, Vec::new()),
            (Stage::Begun, _) => {
                match cut.outputs.iter().position(|output| output.topic == "bad") {
                    Some(at) => aborted(
                        CommitError::Other,
                        vec![(at, ProduceError::Refused(String::new()))],
                    ),
                    None => {
                        let open = &mut outside.transactions[index];
                        let parts = open.ownerships.iter().zip(&cut.parts);
                        open.written = parts
                            .map(|(at, part)| {
                                outside.changelogs[at.partition].reserve(part.cells.len())
                            })
                            .collect();
                        return open.stage = Stage::Produced;
                    }
                }
            }
            (Stage::Produced, _) if member.evicted || member.generation != generation => {
                aborted(CommitError::Other, Vec::new())
            }
            (Stage::Produced, _)
                if cut.parts.iter().any(|it| it.is_outgrown(outside.source_partitions)) =>
            {
                aborted(CommitError::Other, Vec::new())
            }
            (Stage::Produced, _) if cut.parts.len() > outside.max_commit_entries => {
                aborted(CommitError::RequestTooLarge, Vec::new())
            }
            (Stage::Produced, _) => {
                let commits = outside.transactions[index].commits();
                if commits.iter().all(|commit| commit.metadata.len() <= outside.max_metadata_bytes)
                {
                    outside.group.members[host].heard = outside.now;
                    return outside.transactions[index].stage = Stage::Offered;
                }
                outside.judge.acks_may_be_forgotten();
                aborted(CommitError::MetadataTooLarge, Vec::new())
            }
            (Stage::Offered, _) => return outside.transactions[index].stage = Stage::Ending,
            (Stage::Ending, _) => {
                self.doubted
                    .retain(|topic| cut.outputs.iter().all(|output| output.topic != *topic));
                return self.result = Some(outside.commit_transaction(index));
            }
        };
        outside.transactions.remove(index);
        self.result = result;
    }
}

impl Transaction {
    pub fn begin(cut: Arc<Cut>, ownerships: Vec<Ownership>, outside: &Outside) -> Self {
        let generation = outside.group.members[ownerships[0].host].generation;
        Self {
            cut,
            ownerships,
            generation,
            began: outside.now,
            source_partitions: outside.source_partitions,
            written: Vec::new(),
            stage: Stage::Begun,
            is_awaited: true,
        }
    }

    pub fn is_awaited_by(&self, host: usize) -> bool {
        self.is_awaited && self.ownerships[0].host == host
    }

    /// Whether its next step needs nothing more of its host.
    pub fn is_on_the_wire(&self) -> bool {
        self.stage == Stage::Ending
    }

    pub fn is_orphan(&self) -> bool {
        !self.is_awaited && self.is_on_the_wire()
    }

    pub fn is_pending_on(&self, partition: usize) -> bool {
        matches!(self.stage, Stage::Offered | Stage::Ending)
            && self.ownerships.iter().any(|at| at.partition == partition)
    }

    pub fn commits(&self) -> Vec<Commit> {
        let parts = self.cut.parts.iter().zip(&self.written);
        parts.map(|(part, written)| part.commit(written.as_ref()).unwrap()).collect()
    }

    pub fn wrote_below(&self, partition: usize, offset: i64) -> bool {
        let mut parts = self.ownerships.iter().zip(&self.written);
        parts.any(|(at, written)| {
            at.partition == partition && written.as_ref().is_some_and(|it| it.start < offset)
        })
    }
}

impl Outside {
    pub fn commit_transaction(&mut self, index: usize) -> CutResult {
        let transaction = self.transactions.remove(index);
        let commits = transaction.commits();
        self.judge.cut_committed(&transaction, &commits, &self.logs, &self.group);
        for (place, Commit { offset, metadata, .. }) in commits.into_iter().enumerate() {
            let (at, cut) = (transaction.ownerships[place], &*transaction.cut);
            let (cells, changelog) = (&*cut.parts[place].cells, &mut self.changelogs[at.partition]);
            if cut.parts[place].changelog.is_some() {
                let (checkpoint, log) =
                    (Checkpoint::decode(metadata.as_bytes()).unwrap(), &self.logs[at.partition]);
                self.judge.cells_committed(&Committing {
                    at,
                    cut,
                    cells,
                    checkpoint,
                    source_partitions: transaction.source_partitions,
                    log,
                    changelog,
                    now: self.now,
                });
            }
            transaction.written[place]
                .clone()
                .into_iter()
                .for_each(|offsets| changelog.commit(offsets, cells, self.now));
            self.logs[at.partition].committed =
                Some(Committed { offset, metadata: metadata.into() });
        }
        CutResult::Committed(transaction.written)
    }

    pub fn abandon_transactions(&mut self, host: usize) {
        let own = self.transactions.iter_mut().filter(|it| it.is_awaited_by(host));
        own.for_each(|transaction| transaction.is_awaited = false);
    }

    /// Returns the hosts that were waiting for one, each with what it will hear.
    pub fn time_transactions_out(&mut self) -> Vec<(usize, CutResult)> {
        let now = self.now;
        let late = self.transactions.extract_if(.., |it| now >= it.began + TIMEOUT);
        let result = |it: &Transaction| match it.stage {
            Stage::Ending => CutResult::Unknown,
            _ => CutResult::Aborted(CommitError::Other, Vec::new()),
        };
        late.filter(|it| it.is_awaited).map(|it| (it.ownerships[0].host, result(&it))).collect()
    }
}
