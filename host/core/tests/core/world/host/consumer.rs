//! What a host's consumers do: hear from the group, fetch and commit.

use std::sync::Arc;

use penstock_core::*;

use super::{Flight, Host};
use crate::world::group::Message;
use crate::world::judge::Ownership;
use crate::world::transactions::Transaction;
use crate::world::{Act, Outside};

const TOPIC_ID: TopicId = TopicId(1, 2);

/// The world numbers its partitions across all topics.
pub(super) fn name_of(partition: usize, outside: &Outside) -> TopicPartition {
    TopicPartition { topic: outside.logs[partition].topic.into(), partition: partition as i32 }
}

impl Host {
    pub(super) fn set_fetch(&mut self, epoch: Epoch, from: Option<i64>) {
        let owned = self.owned.get_mut(&epoch).unwrap();
        (owned.fetch_from, owned.at_end, owned.stale) = (from, false, false);
    }

    pub(super) fn see_topics(&mut self, outside: &Outside) {
        self.source_partitions = Some(outside.source_partitions);
        let topic = (TOPIC_ID, outside.source_partitions);
        let topics = outside.logs.iter().map(|log| (log.topic.into(), topic));
        self.core.handle_topics(topics.collect(), |_| true);
    }

    pub(super) fn listen(&mut self, outside: &mut Outside) {
        self.see_topics(outside);
        self.core.poll_subscription(|_| true);
        let member = &mut outside.group.members[self.index];
        match member.messages.pop_front() {
            Some(Message::Assigned(at)) => self.core.handle_assigned(vec![name_of(at, outside)]),
            Some(Message::Revoked(at)) => self.core.handle_revoked(vec![name_of(at, outside)]),
            Some(Message::Evicted) => {
                (member.evicted, member.heard) = (false, outside.now);
                member.generation += 1;
                self.core.handle_all_lost();
            }
            None => {}
        }
    }

    pub(super) fn look_up(&mut self, succeeds: bool, outside: &Outside) {
        let Some(question) = self.questions.pop_front() else { return };
        let partition = question.partition.partition as usize;
        let log = &outside.logs[partition];
        self.see_topics(outside);
        let facts = Facts {
            topic: Arc::new(Topic { name: log.topic.into(), id: TOPIC_ID }),
            first_partitions: 1,
            log: log.range(),
            committed: log.committed.clone(),
            changelog: self
                .settings
                .state
                .map(|_| Ok(outside.changelogs[partition].facts(outside.source_partitions))),
        };
        let is_stable = !outside.transactions.iter().any(|it| it.is_pending_on(partition));
        self.core.handle_facts(&question, (succeeds && is_stable).then_some(facts)).unwrap();
    }

    pub(super) fn find_end(&mut self, answers: bool, outside: &Outside) {
        let Some(epoch) = self.asked_ends.pop_front() else { return };
        let end = self.owned.get(&epoch).map(|owned| outside.logs[owned.ownership.partition].end);
        self.core.handle_end(epoch, end.filter(|_| answers));
    }

    pub(super) fn fetch(&mut self, partition: usize, count: usize, outside: &mut Outside) {
        let epoch = self.epoch_of(partition).unwrap();
        let (log, owned) = (&outside.logs[partition], self.owned.get_mut(&epoch).unwrap());
        let from = owned.fetch_from.unwrap();
        let (left, stale) = (log.from(from), std::mem::take(&mut owned.stale));
        // The client's own check of leader epochs is relied on only where no record would tell.
        if from > log.end || (stale && !log.keeps_epoch && left.is_empty()) {
            return self.fail_fetch(partition);
        } else if stale && log.keeps_epoch {
            return self.core.handle_reconnect(epoch);
        }
        let records: Vec<Record> =
            left.iter().take(count).map(|item| item.record.clone()).collect();
        outside.judge.fetched(owned.ownership, &records, outside.now);
        owned.at_end = left.len() < count;
        owned.fetch_from = records.last().map(|last| last.offset + 1).or(owned.fetch_from);
        self.core.handle_records(epoch, records);
        if owned.at_end {
            self.core.handle_position(epoch, log.end);
        }
    }

    pub(super) fn fail_fetch(&mut self, partition: usize) {
        if let Some(epoch) = self.epoch_of(partition) {
            self.set_fetch(epoch, None);
            self.core.handle_fetch_failed(epoch);
        }
    }

    pub(super) fn send_commit(&mut self, outside: &mut Outside) {
        if let Some(cut) =
            self.core.poll_cut(&mut |output, _| self.writer.forecast(output, outside.now))
        {
            let of = |part: &CutPart| self.owned[&part.commit(None).unwrap().epoch].ownership;
            let ownerships: Vec<Ownership> = cut.parts.iter().map(of).collect();
            for &at in &ownerships {
                outside.judge.cut_taken(at, &cut.outputs, &outside.logs);
            }
            outside.transactions.push(Transaction::begin(cut, ownerships, outside));
        }
        if let Some(commits) = self.core.poll_commit() {
            let commits: Vec<_> = commits
                .into_iter()
                .map(|commit| (self.owned[&commit.epoch].ownership, commit))
                .collect();
            for (ownership, commit) in &commits {
                outside.judge.commit_sent(
                    *ownership,
                    commit,
                    &outside.logs[ownership.partition],
                    &outside.group,
                );
            }
            self.commit = Some(Flight::Out(commits));
        }
    }

    pub(super) fn land_commit(&mut self, act: Act, outside: &mut Outside) {
        let Some(Flight::Out(commits)) =
            self.commit.take_if(|flight| matches!(flight, Flight::Out(_)))
        else {
            return;
        };
        let fenced = outside.group.fences && outside.group.members[self.index].evicted;
        if act != Act::FailCommit(false) {
            // Heartbeats share the commit's connection, so one has arrived just ahead of it.
            let member = &mut outside.group.members[self.index];
            member.heard = if outside.group.fences { outside.now } else { member.heard };
        }
        let is_too_large = commits.len() > outside.max_commit_entries;
        let land = |(ownership, commit): (Ownership, Commit)| {
            if fenced || act == Act::FailCommit(false) {
                return Err(CommitError::Other);
            } else if is_too_large {
                return Err(CommitError::RequestTooLarge);
            } else if commit.metadata.len() > outside.max_metadata_bytes {
                outside.judge.acks_may_be_forgotten();
                return Err(CommitError::MetadataTooLarge);
            }
            outside.judge.commit_landed(ownership, &commit, &outside.group);
            outside.logs[ownership.partition].committed =
                Some(Committed { offset: commit.offset, metadata: commit.metadata.into() });
            if act == Act::LandCommit { Ok(()) } else { Err(CommitError::Other) }
        };
        self.commit = Some(Flight::Back(commits.into_iter().map(land).collect()));
    }
}
