//! One host: the production core, with models of its event loop and its clients.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use penstock_core::*;

use super::group::Message;
use super::judge::Ownership;
use super::worker::Worker;
use super::{Act, Outside, SESSION};

const POLICY: StartPolicy =
    StartPolicy { start_from: Position::Earliest, out_of_range: None, pixy_acks: false };

#[derive(Clone, Debug)]
pub struct Host {
    index: usize,
    settings: Arc<Settings>,
    pub core: Processor,
    pub crashed: bool,
    frozen_until: Time,
    cut_until: Time,
    owned: BTreeMap<Epoch, Owned>,
    pub workers: Vec<Worker>,
    sends: VecDeque<(SendId, Output, bool)>,
    answers: VecDeque<(SendId, Result<(), ProduceError>)>,
    commit: Option<Flight>,
}

#[derive(Clone, Debug)]
struct Owned {
    ownership: Ownership,
    fetch_from: Option<i64>,
    at_end: bool,
}

#[derive(Clone, Debug)]
enum Flight {
    Out(Vec<(Ownership, Commit)>),
    Back(Vec<Result<(), CommitError>>),
}

impl Host {
    pub fn new(index: usize, settings: &Settings, now: Time) -> Self {
        Self {
            index,
            settings: Arc::new(settings.clone()),
            core: Processor::new(settings.clone(), now, index as u64),
            crashed: false,
            frozen_until: Time::ZERO,
            cut_until: Time::ZERO,
            owned: BTreeMap::new(),
            workers: Vec::new(),
            sends: VecDeque::new(),
            answers: VecDeque::new(),
            commit: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.crashed || (self.core.buffered_bytes() == 0 && self.core.calls_in_flight() == 0)
    }

    pub fn ordinary_acts(&self, outside: &Outside, fetch_size: usize) -> Vec<Act> {
        let mut acts = Vec::new();
        let connected = self.cut_until <= outside.now;
        // What is on the wire arrives even if its sender has stopped.
        acts.extend((!self.sends.is_empty()).then_some(Act::Deliver));
        acts.extend(
            (connected && matches!(self.commit, Some(Flight::Out(_)))).then_some(Act::LandCommit),
        );
        if !self.is_awake(outside) {
            return acts;
        }
        acts.extend((!self.answers.is_empty()).then_some(Act::Confirm));
        acts.extend(
            (connected && matches!(self.commit, Some(Flight::Back(_))))
                .then_some(Act::AnswerCommit),
        );
        acts.extend(
            (self.commit.is_none() && self.core.next_timeout() <= outside.now)
                .then_some(Act::SendCommit),
        );
        let next = outside.group.members[self.index].messages.front();
        // The client rejoins only once its last commit is answered.
        let held = matches!(next, Some(Message::Evicted)) && self.commit.is_some();
        acts.extend((connected && next.is_some() && !held).then_some(Act::Listen));
        let fetching =
            self.owned.values().filter(|owned| owned.fetch_from.is_some() && !owned.at_end);
        acts.extend(
            fetching
                .filter(|_| self.core.wants_records())
                .map(|owned| Act::Fetch(owned.ownership.partition, fetch_size)),
        );
        acts.extend(
            (0..self.workers.len())
                .filter(|&index| self.workers[index].can_step(outside.now))
                .map(Act::Work),
        );
        acts
    }

    pub fn tick(&mut self, outside: &mut Outside) {
        // A host that has just thawed may get to a worker before its event loop runs.
        if self.is_awake(outside) && self.frozen_until + SESSION / 100 <= outside.now {
            self.core.handle_time(outside.now);
            self.turn(outside);
        }
    }

    pub fn act(&mut self, act: Act, outside: &mut Outside) {
        match act {
            Act::Deliver | Act::FailSend(_) => return self.deliver(act, outside),
            Act::LandCommit | Act::FailCommit(_) => return self.land_commit(act, outside),
            Act::Restart if self.crashed && outside.group.members[self.index].evicted => {
                *self = Self::new(self.index, &self.settings, outside.now);
                let messages = &mut outside.group.members[self.index].messages;
                return messages.retain(|message| matches!(message, Message::Evicted));
            }
            _ if !self.is_awake(outside) => return,
            Act::Crash => {
                let (sends, commit) = (std::mem::take(&mut self.sends), self.commit.take());
                let commit = commit.filter(|flight| matches!(flight, Flight::Out(_)));
                outside.judge.crashed(self.index);
                return *self = Self {
                    crashed: true,
                    sends,
                    commit,
                    ..Self::new(self.index, &self.settings, Time::ZERO)
                };
            }
            Act::Freeze(span) => return self.frozen_until = outside.now + span,
            Act::Cut(span) => return self.cut_until = outside.now + span,
            _ => {}
        }
        let leased = outside.now < self.core.lease_until();
        let report = match act {
            Act::Work(index) | Act::Crowd(index) if index < self.workers.len() => {
                let report = self.workers[index].step(leased, act == Act::Crowd(index), outside);
                self.workers.retain(|worker| !worker.is_done());
                report
            }
            _ => None,
        };
        self.core.handle_time(outside.now);
        match act {
            Act::Listen => self.listen(outside),
            Act::Fetch(partition, count) => self.fetch(partition, count, outside),
            Act::FailFetch(partition) => self
                .epoch_of(partition)
                .into_iter()
                .for_each(|epoch| self.core.handle_reset(epoch, 0)),
            Act::Confirm => self
                .answers
                .pop_front()
                .into_iter()
                .for_each(|(id, result)| self.core.handle_produced(id, result)),
            Act::FailAllSends => self.purge(),
            Act::Reload(on) => {
                let mut settings = Settings::clone(&self.settings);
                let flow = &mut settings.flow;
                if !on {
                    (
                        flow.rate_limit,
                        flow.partition_rate_limit,
                        flow.compaction,
                        flow.min_concurrency,
                    ) = Default::default();
                    flow.quota.take_if(|quota| quota.shaping.is_none());
                }
                self.core.reconfigure(settings);
            }
            Act::SendCommit => self.send_commit(outside),
            Act::AnswerCommit => {
                if let Some(Flight::Back(results)) =
                    self.commit.take_if(|flight| matches!(flight, Flight::Back(_)))
                {
                    self.core.handle_committed(&results);
                }
            }
            Act::Lose(partition) if outside.group.members[self.index].messages.is_empty() => {
                self.epoch_of(partition).into_iter().for_each(|epoch| self.core.lose(epoch));
            }
            _ => report.into_iter().for_each(|report| self.core.handle_report(report)),
        }
        self.turn(outside);
    }

    fn is_awake(&self, outside: &Outside) -> bool {
        !self.crashed && self.frozen_until <= outside.now
    }

    fn epoch_of(&self, partition: usize) -> Option<Epoch> {
        self.owned
            .iter()
            .find(|(_, owned)| owned.ownership.partition == partition)
            .map(|(&epoch, _)| epoch)
    }

    fn turn(&mut self, outside: &mut Outside) {
        let member = &mut outside.group.members[self.index];
        if self.cut_until <= outside.now && !member.evicted {
            member.heard = outside.now;
            if !outside.group.fences {
                self.core.handle_lease(outside.now + SESSION / 2);
            }
        }
        // Dispatching can leave sends, and the judge must see those before any call starts.
        for is_first in [true, false] {
            while let Some(event) = self.core.poll_event() {
                self.carry_out(event, outside);
            }
            while let Some(Produce { id, output, alone }) = self.core.poll_produce() {
                outside.judge.launched(self.owned[&id.epoch()].ownership, output);
                self.sends.push_back((id, output.clone(), alone));
            }
            while let Some(run) = is_first.then(|| self.core.poll_run()).flatten() {
                let ownership = self.owned[&run.epoch].ownership;
                outside.judge.dispatched(&run, &outside.logs[ownership.partition]);
                let Settings { batch, flow, .. } = &*self.settings;
                let retries_stay = flow.retry_tiers.is_empty() && flow.breaker.is_none();
                self.workers.push(Worker::new(run, ownership, batch.is_some() && retries_stay));
            }
        }
        outside.judge.limits(&self.core, self.workers.len(), &outside.logs);
    }

    fn carry_out(&mut self, event: Event, outside: &mut Outside) {
        match event {
            Event::Fetch(epoch, from) => self.set_fetch(epoch, Some(from)),
            Event::StopFetch(epoch) => self.set_fetch(epoch, None),
            Event::Halt(epoch) | Event::Interrupt(epoch) => {
                for worker in self.workers.iter_mut().filter(|worker| worker.epoch == epoch) {
                    worker.halted = true;
                    worker.interrupted |= event == Event::Interrupt(epoch);
                }
            }
            Event::PurgeOutputs => self.purge(),
            Event::Released(epoch, release) => {
                let ownership = self.owned.remove(&epoch).unwrap().ownership;
                outside.judge.released(ownership, release, &outside.logs[ownership.partition]);
                outside.group.release(self.index, ownership.partition);
            }
            Event::LeaseExpired
            | Event::LeaseRegained
            | Event::BreakerOpened
            | Event::BreakerClosed
            | Event::Notice(..) => {}
        }
    }

    fn set_fetch(&mut self, epoch: Epoch, from: Option<i64>) {
        let owned = self.owned.get_mut(&epoch).unwrap();
        (owned.fetch_from, owned.at_end) = (from, false);
    }

    fn listen(&mut self, outside: &mut Outside) {
        let member = &mut outside.group.members[self.index];
        match member.messages.pop_front() {
            Some(Message::Assigned(partition)) => {
                let log = &outside.logs[partition];
                let topic = Arc::new(Topic { name: log.topic.into(), id: TopicId(1, 2) });
                let range = LogRange { start: 0, end: log.end };
                let start = POLICY
                    .resolve((topic.id, partition as i32), 1, range, log.committed.as_ref())
                    .unwrap();
                let ownership = outside.judge.assigned(self.index, partition, &start);
                let epoch = self.core.assign(topic, partition as i32, start);
                self.owned.insert(epoch, Owned { ownership, fetch_from: None, at_end: false });
            }
            Some(Message::Revoked(partition)) => {
                self.epoch_of(partition).into_iter().for_each(|epoch| self.core.revoke(epoch))
            }
            Some(Message::Evicted) => {
                (member.evicted, member.heard) = (false, outside.now);
                self.owned.keys().for_each(|&epoch| self.core.lose(epoch));
            }
            None => {}
        }
    }

    fn fetch(&mut self, partition: usize, count: usize, outside: &Outside) {
        let epoch = self.epoch_of(partition).unwrap();
        let (log, owned) = (&outside.logs[partition], self.owned.get_mut(&epoch).unwrap());
        let left = log.from(owned.fetch_from.unwrap());
        let records: Vec<Record> =
            left.iter().take(count).map(|item| item.record.clone()).collect();
        owned.at_end = left.len() < count;
        owned.fetch_from = records.last().map(|last| last.offset + 1).or(owned.fetch_from);
        self.core.handle_records(epoch, records);
        if owned.at_end {
            self.core.handle_position(epoch, log.end);
        }
    }

    fn deliver(&mut self, act: Act, outside: &mut Outside) {
        let Some((id, output, alone)) = self.sends.pop_front() else { return };
        let failure = |refused| Err(ProduceError { refused, reason: String::new() });
        let result = match act {
            Act::FailSend(refused) => failure(refused && !alone),
            _ if output.topic == "bad" => failure(true),
            _ => Ok(()),
        };
        outside.judge.sent(&output, result.is_ok(), &outside.logs);
        self.answers.extend((!self.crashed).then_some((id, result)));
    }

    fn purge(&mut self) {
        let purged = self
            .sends
            .drain(..)
            .map(|(id, ..)| (id, Err(ProduceError { refused: false, reason: String::new() })));
        for (id, result) in self.answers.drain(..).chain(purged) {
            self.core.handle_produced(id, result);
        }
    }

    fn send_commit(&mut self, outside: &mut Outside) {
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

    fn land_commit(&mut self, act: Act, outside: &mut Outside) {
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
        let land = |(ownership, commit): (Ownership, Commit)| {
            if fenced || act == Act::FailCommit(false) {
                return Err(CommitError::Other);
            } else if commit.metadata.len() > outside.max_metadata_bytes {
                outside.judge.acks_may_be_forgotten();
                return Err(CommitError::MetadataTooLarge);
            }
            outside.judge.commit_landed(ownership, &outside.group);
            outside.logs[ownership.partition].committed =
                Some(Committed { offset: commit.offset, metadata: commit.metadata.into() });
            if act == Act::LandCommit { Ok(()) } else { Err(CommitError::Other) }
        };
        self.commit = Some(Flight::Back(commits.into_iter().map(land).collect()));
    }
}
