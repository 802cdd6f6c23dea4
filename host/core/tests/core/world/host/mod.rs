//! One host: the production core, with models of its event loop and its clients.

mod consumer;
mod database;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use penstock_core::*;

use self::consumer::name_of;
use super::database::Client;
use super::group::Message;
use super::judge::Ownership;
use super::producer::Producer;
use super::store::Store;
use super::transactions::{Transaction, Writer};
use super::turns::Turns;
use super::worker::{Handler, Worker};
use super::{Act, Outside, SESSION};

#[derive(Clone, Debug)]
pub struct Host {
    index: usize,
    settings: Arc<Settings>,
    pub core: Processor,
    pub crashed: bool,
    is_stopping: bool,
    frozen_until: Time,
    cut_until: Time,
    owned: BTreeMap<Epoch, Owned>,
    questions: VecDeque<Question>,
    pub workers: Vec<Worker>,
    turns: Turns,
    pub handler: Handler,
    pub paused: bool,
    /// Whether the policies that a reload can turn off are on.
    has_policies: bool,
    producer: Producer,
    commit: Option<Flight>,
    pub writer: Writer,
    store: Store,
    pub database: Client,
    /// The ownerships that have asked for their logs' ends.
    asked_ends: VecDeque<Epoch>,
    /// As the core was last told.
    source_partitions: Option<i32>,
}

#[derive(Clone, Debug)]
struct Owned {
    ownership: Ownership,
    fetch_from: Option<i64>,
    at_end: bool,
    /// The log was cut back under the fetch.
    stale: bool,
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
            is_stopping: false,
            frozen_until: Time::ZERO,
            cut_until: Time::ZERO,
            owned: BTreeMap::new(),
            questions: VecDeque::new(),
            workers: Vec::new(),
            turns: Turns::default(),
            handler: Handler::default(),
            paused: false,
            has_policies: true,
            producer: Producer::default(),
            commit: None,
            writer: Writer::default(),
            store: Store::default(),
            database: Client::default(),
            asked_ends: VecDeque::new(),
            source_partitions: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.crashed || (self.core.buffered_bytes() == 0 && self.core.runs_in_flight() == 0)
    }

    pub fn ordinary_acts(&self, outside: &Outside, fetch_size: usize) -> Vec<Act> {
        let mut acts = Vec::new();
        let connected = self.cut_until <= outside.now;
        // What is on the wire arrives even if its sender has stopped.
        acts.extend((!self.producer.sends.is_empty()).then_some(Act::Deliver));
        acts.extend(
            (connected && matches!(self.commit, Some(Flight::Out(_)))).then_some(Act::LandCommit),
        );
        let open = outside.transactions.iter().find(|it| it.is_awaited_by(self.index));
        let goes_on = |it: &&Transaction| it.is_on_the_wire() || self.is_awake(outside);
        acts.extend(open.filter(goes_on).filter(|_| connected).map(|_| Act::LandCommit));
        if !self.is_awake(outside) {
            return acts;
        }
        acts.extend(self.writer.result.as_ref().map(|_| Act::AnswerCommit));
        acts.extend(self.database_acts(outside));
        acts.extend(self.store.has_work(outside).then_some(Act::Store));
        acts.extend((!self.store.answers.is_empty()).then_some(Act::HearStore));
        acts.extend((!self.asked_ends.is_empty()).then_some(Act::FindEnd(true)));
        let is_free = self.commit.is_none() && open.is_none() && self.writer.result.is_none();
        acts.extend((!self.producer.answers.is_empty()).then_some(Act::Confirm));
        acts.extend(
            (connected && matches!(self.commit, Some(Flight::Back(_))))
                .then_some(Act::AnswerCommit),
        );
        acts.extend(
            (is_free && self.core.next_timeout() <= outside.now).then_some(Act::SendCommit),
        );
        let next = outside.group.members[self.index].messages.front();
        // The client rejoins only once its last commit is answered.
        let held = matches!(next, Some(Message::Evicted)) && self.commit.is_some();
        acts.extend((connected && next.is_some() && !held).then_some(Act::Listen));
        let has_grown = self.source_partitions.is_some_and(|seen| seen < outside.source_partitions);
        acts.extend(has_grown.then_some(Act::SeeTopics));
        acts.extend((!self.questions.is_empty()).then_some(Act::LookUp(true)));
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
        acts.extend(self.turns.ready(outside.now).map(Act::Turn));
        acts
    }

    pub fn leader_restarted(&mut self, partition: usize) {
        for owned in self.owned.values_mut().filter(|owned| owned.ownership.partition == partition)
        {
            (owned.at_end, owned.stale) = (false, true);
        }
    }

    pub fn tick(&mut self, outside: &mut Outside) {
        // A host that has just thawed may get to a worker before its event loop runs.
        if self.is_awake(outside) && self.frozen_until + SESSION / 100 <= outside.now {
            self.core.handle_time(outside.now);
            self.core.handle_brokers(self.cut_until <= outside.now);
            self.core.poll_subscription(|_| true);
            self.turn(outside);
        }
    }

    pub fn act(&mut self, act: Act, outside: &mut Outside) {
        match act {
            Act::LandCommit | Act::FailCommit(_) | Act::FailSend(_)
                if self.settings.is_exactly_once() =>
            {
                return self.writer.step(self.index, act, outside);
            }
            Act::Deliver | Act::FailSend(_) | Act::LoseAnswer => {
                return self.producer.deliver(act, outside);
            }
            Act::LandCommit | Act::FailCommit(_) => return self.land_commit(act, outside),
            Act::Restart if self.crashed && outside.group.members[self.index].evicted => {
                let store = std::mem::take(&mut self.store);
                *self = Self { store, ..Self::new(self.index, &self.settings, outside.now) };
                let messages = &mut outside.group.members[self.index].messages;
                return messages.retain(|message| matches!(message, Message::Evicted));
            }
            Act::Wipe => return self.store.wipe(),
            _ if !self.is_awake(outside) => return,
            Act::Store => return self.store.step(outside),
            Act::Crash => return self.exit(outside),
            Act::Freeze(span) => return self.frozen_until = outside.now + span,
            Act::Cut(span) => return self.cut_until = outside.now + span,
            _ => {}
        }
        let leased = outside.now < self.core.lease_until();
        let reports: Vec<Report> = match act {
            Act::Work(index) | Act::Crowd(index) if index < self.workers.len() => {
                let report = self.workers[index].step(leased, act == Act::Crowd(index), outside);
                self.workers.retain(|worker| !worker.is_done);
                report.into_iter().collect()
            }
            Act::Panic(index) if index < self.workers.len() => {
                self.workers.remove(index).panic(outside).into_iter().collect()
            }
            Act::Turn(index) => self.turns.step((index, None), leased, outside),
            Act::Break(index, how) => self.turns.step((index, Some(how)), leased, outside),
            _ => Vec::new(),
        };
        self.core.handle_time(outside.now);
        match act {
            Act::Listen => self.listen(outside),
            Act::SeeTopics => self.see_topics(outside),
            Act::Fetch(partition, count) => self.fetch(partition, count, outside),
            Act::FailFetch(partition) => self.fail_fetch(partition),
            Act::LookUp(succeeds) => self.look_up(succeeds, outside),
            Act::HearStore => self
                .store
                .answers
                .pop_front()
                .into_iter()
                .for_each(|(epoch, answer)| self.core.handle_store(epoch, answer)),
            Act::FindEnd(answers) => self.find_end(answers, outside),
            Act::Write(_) | Act::FailWrite(..) | Act::RaiseFence | Act::HearDatabase => {
                self.use_database(act, outside)
            }
            Act::Rejoin => self.core.rejoin(),
            Act::Stop(limit) => {
                self.is_stopping = true;
                self.core.stop(limit);
            }
            Act::Stall if self.settings.is_exactly_once() => self.writer.stall(outside.now),
            Act::FailAllSends if self.settings.is_exactly_once() => {
                self.writer.forget_topics(outside.now)
            }
            Act::Stall => self
                .producer
                .sends
                .front()
                .iter()
                .for_each(|send| self.core.handle_stalled(send.0, "")),
            Act::Confirm => self
                .producer
                .answers
                .pop_front()
                .into_iter()
                .for_each(|(id, result)| self.core.handle_produced(id, result)),
            Act::FailAllSends => self.purge(),
            Act::Reload(on) => {
                self.has_policies = on;
                self.reconfigure();
            }
            Act::Deploy => {
                self.handler.version = self.handler.version % 255 + 1;
                outside.judge.may_rewind();
                self.reconfigure();
            }
            Act::Canary(on) => {
                self.core.set_canary(on.then_some(50));
                outside.judge.may_rewind();
            }
            Act::Pause(paused) => {
                self.paused = paused;
                self.core.set_paused(paused);
            }
            Act::Remedy(kind, partition, place) => self.remedy(kind, partition, place, outside),
            Act::SendCommit => self.send_commit(outside),
            Act::AnswerCommit => {
                self.writer
                    .result
                    .take()
                    .into_iter()
                    .for_each(|result| self.core.handle_cut(result));
                if let Some(Flight::Back(results)) =
                    self.commit.take_if(|flight| matches!(flight, Flight::Back(_)))
                {
                    self.core.handle_committed(&results);
                }
            }
            Act::Lose(partition)
                if outside.group.members[self.index].messages.is_empty()
                    && outside.group.owner[partition] == Some(self.index) =>
            {
                self.core.handle_lost(vec![name_of(partition, outside)]);
            }
            _ => {
                for report in reports {
                    outside.judge.reported(self.index, &report, outside.now);
                    self.core.handle_report(report);
                }
            }
        }
        self.turn(outside);
    }

    /// What it has sent still arrives.
    fn exit(&mut self, outside: &mut Outside) {
        let (producer, commit) = (std::mem::take(&mut self.producer), self.commit.take());
        let commit = commit.filter(|flight| matches!(flight, Flight::Out(_)));
        outside.judge.crashed(self.index);
        outside.abandon_transactions(self.index);
        outside.database.host_exited(self.index);
        let fresh = Self::new(self.index, &self.settings, Time::ZERO);
        let store = std::mem::take(&mut self.store).after_restart();
        *self = Self { crashed: true, producer, commit, store, ..fresh };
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
        // Dispatching and sending can leave events, and the judge must see those before any call starts.
        let mut may_dispatch = true;
        loop {
            while let Some(event) = self.core.poll_event() {
                self.carry_out(event, outside);
            }
            if self.produce(outside) {
                continue;
            } else if !std::mem::take(&mut may_dispatch) {
                break;
            }
            self.dispatch(outside);
            self.send_writes(outside);
        }
        while let Some(event) = self.core.poll_event() {
            self.carry_out(event, outside);
        }
        self.core.check_invariants();
        outside.judge.turn_ended(
            self.index,
            &self.core,
            self.workers.len() + self.turns.workers().count(),
        );
        if self.is_stopping && self.core.owns_nothing() {
            self.exit(outside);
        }
    }

    /// Returns whether there was anything to send.
    fn produce(&mut self, outside: &mut Outside) -> bool {
        let mut any = false;
        while let Some(produce) = self.core.poll_produce() {
            let id = produce.id;
            outside.judge.launched(
                self.owned[&id.epoch()].ownership,
                produce.output,
                &outside.logs,
            );
            if let Err(error) = self.producer.send(produce) {
                self.core.handle_produced(id, Err(error));
            }
            any = true;
        }
        any
    }

    fn dispatch(&mut self, outside: &mut Outside) {
        while let Some(run) = self.core.poll_run() {
            let ownership = self.owned[&run.epoch].ownership;
            outside.judge.dispatched(
                ownership,
                &run,
                self.paused,
                &outside.logs[ownership.partition],
            );
            let Settings { batch, flow, .. } = &*self.settings;
            let retries_stay =
                flow.retry_tiers.is_empty() && flow.breaker.is_none() && !outside.has_operator;
            let handler =
                Handler { answers_past_a_retry: batch.is_some() && retries_stay, ..self.handler };
            let worker = Worker::new(run, ownership, handler);
            if outside.shares_instances {
                assert!(self.turns.submit(worker, false, outside.now).is_none());
            } else {
                self.workers.push(worker);
            }
        }
    }

    fn reconfigure(&mut self) {
        let mut settings = Settings::clone(&self.settings);
        settings.handler = HandlerDigest([self.handler.version; 32]);
        let flow = &mut settings.flow;
        if !self.has_policies {
            (flow.rate_limit, flow.partition_rate_limit, flow.compaction, flow.min_concurrency) =
                Default::default();
            flow.quota.take_if(|quota| quota.shaping.is_none());
        }
        self.core.reconfigure(settings);
    }

    fn remedy(&mut self, kind: u8, partition: usize, place: Option<usize>, outside: &mut Outside) {
        let Some(epoch) = self.epoch_of(partition) else { return };
        let items = &outside.logs[partition].items;
        let mut offsets: BTreeSet<i64> = match place {
            Some(place) if self.settings.state.is_some() && place % 3 == 0 => {
                [-1 - place as i64 / 3].into()
            }
            Some(place) => items
                .get(place % items.len().max(1))
                .map(|item| item.record.offset)
                .into_iter()
                .collect(),
            None => {
                let blocked = self.core.holdups(epoch).filter(|held| {
                    held.waiting == Waiting::Blocked
                        || held.error.as_ref().is_some_and(|it| it.contains("blocked skip"))
                });
                blocked.map(|held| held.record.offset).collect()
            }
        };
        // One remedy for all that the host holds of a key.
        if let Some(&first) = offsets.first().filter(|_| place.is_some_and(|place| place % 4 == 1))
        {
            offsets.extend(self.core.behind(epoch, first));
        }
        let remedy = [Remedy::Retry, Remedy::DeadLetter { topic: "dead".to_owned() }, Remedy::Skip];
        match kind {
            0 => outside.judge.may_rewind(),
            _ => outside.judge.may_give_up(self.owned[&epoch].ownership, &offsets),
        }
        let is_named = place.is_some() || self.settings.keeps_receipts();
        self.core.remedy(epoch, &remedy[usize::from(kind)], is_named.then_some(&offsets));
    }

    fn carry_out(&mut self, event: Event, outside: &mut Outside) {
        if outside.verbose {
            println!("  {event:?}");
        }
        match event {
            Event::Fetch(epoch, from) => self.set_fetch(epoch, Some(from)),
            Event::LookUp(questions) => self.questions.extend(questions),
            Event::Opened(epoch, _, partition, start) => {
                let (partition, log) = (partition as usize, &outside.logs[partition as usize]);
                let ownership = outside.judge.assigned(self.index, partition, &start, log);
                let owned = Owned { ownership, fetch_from: None, at_end: false, stale: false };
                self.owned.insert(epoch, owned);
            }
            Event::Store(epoch, request) => self.store.requests.push_back((
                epoch,
                self.owned[&epoch].ownership.partition,
                request,
            )),
            Event::RaiseFence(question, _) => self.database.raises.push_back(question),
            Event::AskForEnd(epoch) => self.asked_ends.push_back(epoch),
            Event::Stopped(at, why) => assert!(
                why == "it is damaged"
                    || why == "it is down"
                    || why == StateFault::SourceGrew.to_string(),
                "{at} has stopped: {why}"
            ),
            Event::GiveBack(at) => outside.group.release(self.index, at.partition as usize),
            Event::Truncated(epoch, offsets) => {
                let ownership = self.owned[&epoch].ownership;
                outside.judge.truncated(
                    ownership,
                    offsets.start,
                    &outside.logs[ownership.partition],
                );
            }
            Event::Notice(epoch, offset, notice) => {
                let ownership = self.owned[&epoch].ownership;
                outside.judge.noticed(
                    ownership,
                    offset,
                    &notice,
                    &outside.logs[ownership.partition],
                    outside.now,
                );
            }
            Event::BreakerOpened => outside.judge.breaker_changed(self.index, true),
            Event::BreakerClosed => outside.judge.breaker_changed(self.index, false),
            Event::StopFetch(epoch) => self.set_fetch(epoch, None),
            Event::Halt(epoch) | Event::Interrupt(epoch) => {
                let all = self.workers.iter_mut().chain(self.turns.workers());
                for worker in all.filter(|worker| worker.epoch == epoch) {
                    worker.halted = true;
                    worker.interrupted |= event == Event::Interrupt(epoch);
                }
            }
            Event::PurgeOutputs => self.purge(),
            Event::Released(epoch, release) => {
                let ownership = self.owned.remove(&epoch).unwrap().ownership;
                outside.judge.released(ownership, release, &outside.logs[ownership.partition]);
            }
            Event::LeaseExpired
            | Event::Fenced(_)
            | Event::LeaseRegained
            | Event::NoMemory
            | Event::Reset(..)
            | Event::MetadataLimit(_) => {}
        }
    }

    fn purge(&mut self) {
        for (id, result) in self.producer.purge() {
            self.core.handle_produced(id, result);
        }
    }
}
