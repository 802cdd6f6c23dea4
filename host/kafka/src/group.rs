//! The consumer that joins the group and commits for it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::thread::Thread;

use parking_lot::Mutex;
use penstock_core::{Commit, CommitError, TopicPartition};
use rdkafka::Offset;

use crate::raw::{Client, Event, Kind, List, Member};
use crate::{Code, Connection, Diagnostics, Error, Protocol};

/// One client, shared by a [`Committer`], a `Lookup` and perhaps a `KafkaMembership`.
pub struct Group {
    pub(crate) client: Arc<Client>,
    pub(crate) id: String,
    is_member: bool,
    pub(crate) diagnostics: Arc<Diagnostics>,
    /// Any user of the client may poll it, so each event waits here for the user that it concerns.
    inbox: Mutex<PendingEvents>,
}

#[derive(Default)]
struct PendingEvents {
    rebalances: VecDeque<Rebalance>,
    /// The answer to the commit that is under way: its overall result, and each partition's.
    commit: Option<(Code, HashMap<TopicPartition, Code>)>,
    /// While partitions drain, the member as it was when they were revoked. The client may move on to a
    /// generation in which they are another's, and say so only later.
    draining_as: Option<Arc<Member>>,
}

pub(crate) enum Rebalance {
    Assign(Vec<TopicPartition>),
    Revoke { partitions: Vec<TopicPartition>, lost: bool },
}

impl Group {
    /// With no `protocol`, the client commits for the group but never joins it.
    pub fn new(
        connection: &Connection,
        id: &str,
        protocol: Option<Protocol>,
        waker: &Thread,
        diagnostics: &Arc<Diagnostics>,
    ) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            client: Arc::new(Client::new(
                connection,
                &connection.group(id, protocol),
                Kind::Member,
                waker,
                diagnostics,
            )?),
            id: id.to_owned(),
            is_member: protocol.is_some(),
            diagnostics: diagnostics.clone(),
            inbox: Mutex::default(),
        }))
    }

    /// Logs the client's log lines and errors, and puts its other events in the inbox.
    pub fn poll(&self) {
        while let Some(event) = self.client.poll() {
            self.sort(&event);
        }
    }

    /// The member as which a transaction may commit for the ownerships that are held now. `None` if it is
    /// no member, or if the group has said something that the core has yet to hear.
    pub fn member(&self) -> Option<Arc<Member>> {
        let member =
            self.inbox.lock().draining_as.clone().or_else(|| self.client.member().map(Arc::new))?;
        self.poll();
        let is_up_to_date =
            self.inbox.lock().rebalances.is_empty() && !self.client.assignment_lost();
        (is_up_to_date && member.can_be_fenced()).then_some(member)
    }

    /// Call it before a revoke is answered, and with `false` once its partitions have drained.
    pub(crate) fn set_draining(&self, is_draining: bool) {
        let mut inbox = self.inbox.lock();
        inbox.draining_as = is_draining
            .then(|| inbox.draining_as.take().or_else(|| self.client.member().map(Arc::new)))
            .flatten();
    }

    pub(crate) fn next_rebalance(&self) -> Option<Rebalance> {
        self.poll();
        self.inbox.lock().rebalances.pop_front()
    }

    fn sort(&self, event: &Event) {
        let entries = event.partitions().into_iter();
        if event.is_commit() {
            let codes = entries.map(|entry| (entry.partition, entry.code)).collect();
            self.inbox.lock().commit = Some((event.code(), codes));
        } else if event.is_rebalance() {
            let partitions = entries.map(|entry| entry.partition).collect();
            let rebalance = match event.code() {
                Code::AssignPartitions => Rebalance::Assign(partitions),
                code => {
                    let lost = code != Code::RevokePartitions || self.client.assignment_lost();
                    Rebalance::Revoke { partitions, lost }
                }
            };
            self.inbox.lock().rebalances.push_back(rebalance);
            // The event loop may have polled the membership already in this turn, so keep it from
            // sleeping before it polls again.
            std::thread::current().unpark();
        }
    }
}

/// Sends one commit at a time, and never waits for its answer.
pub struct Committer {
    group: Arc<Group>,
    sent: Vec<TopicPartition>,
}

pub struct CommitOutcome {
    /// In the order of the commit's entries.
    pub results: Vec<Result<(), CommitError>>,
    pub first_error: Option<Code>,
}

impl Committer {
    pub fn new(group: Arc<Group>) -> Self {
        Self { group, sent: Vec::new() }
    }

    pub fn send(&mut self, commits: &[Commit]) {
        let mut list = List::default();
        for Commit { partition, offset, metadata, .. } in commits {
            list.push(partition, Offset::Offset(*offset), metadata);
            self.sent.push(partition.clone());
        }
        // A member that knows it was evicted would commit as an outsider, which Kafka may accept.
        let sent = match self.group.is_member && self.group.client.assignment_lost() {
            true => Err(Code::AssignmentLost.into()),
            false => self.group.client.commit(&list),
        };
        if let Err(error) = sent {
            self.group.inbox.lock().commit = Some((error.code, HashMap::new()));
            std::thread::current().unpark();
        }
    }

    pub fn poll(&mut self) -> Option<CommitOutcome> {
        self.group.poll();
        let (overall, by_partition) = self.group.inbox.lock().commit.take()?;
        // If the answer has an error for any single partition, each partition's own code counts,
        // and those with no error succeeded. Otherwise the overall code applies to all.
        let itemized = by_partition.values().any(|&code| code != Code::NoError);
        let codes: Vec<Code> = (self.sent.drain(..))
            .map(|partition| {
                by_partition.get(&partition).filter(|_| itemized).copied().unwrap_or(overall)
            })
            .collect();
        let first_error = codes.iter().copied().find(|&code| code != Code::NoError);
        match first_error {
            None | Some(Code::RebalanceInProgress | Code::StaleMemberEpoch) => {}
            // These need no warning here: the core probes for the size limit, and reports it.
            Some(Code::OffsetMetadataTooLarge | Code::InvalidCommitOffsetSize) => {}
            Some(code) => self
                .group
                .diagnostics
                .warn("commit", &format!("a commit failed, and will be tried again: {code}")),
        }
        let results = codes.iter().map(|code| match code {
            Code::NoError => Ok(()),
            Code::OffsetMetadataTooLarge => Err(CommitError::MetadataTooLarge),
            Code::InvalidCommitOffsetSize => Err(CommitError::RequestTooLarge),
            _ => Err(CommitError::Other),
        });
        Some(CommitOutcome { results: results.collect(), first_error })
    }

    /// Gives up on the commit that is under way, if any, and returns a failure for each entry.
    pub fn abandon(&mut self) -> Option<Vec<Result<(), CommitError>>> {
        let failures: Vec<_> = self.sent.drain(..).map(|_| Err(CommitError::Other)).collect();
        (!failures.is_empty()).then_some(failures)
    }
}
