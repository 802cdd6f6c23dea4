//! The start and the end of an ownership, and the lease that covers it in between.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Processor;
use crate::ownership::{Ownership, Rows};
use crate::receipt::Inherited;
use crate::{
    ChangelogFacts, Epoch, Event, Facts, Fenced, LeaseTerms, OutOfRange, Position, Question,
    Release, StartPolicy, StartWarning, Time, TopicPartition,
};

const UNREADABLE: &str = "its receipts in the database cannot be read; if a newer Penstock wrote them, upgrade this host";

impl Processor {
    /// Each is opened once it has been [looked up](Event::LookUp).
    pub fn handle_assigned(&mut self, partitions: Vec<TopicPartition>) {
        self.count_rebalance(&partitions);
        partitions.into_iter().for_each(|partition| self.assignment.add(partition));
    }

    /// Each is drained, committed, and then [given back](Event::GiveBack).
    pub fn handle_revoked(&mut self, partitions: Vec<TopicPartition>) {
        self.count_rebalance(&partitions);
        for partition in partitions {
            if self.assignment.remove_later(&partition) {
                continue;
            }
            match self.assignment.remove(&partition).and_then(|at| self.ownerships.get_mut(&at)) {
                Some(owned) => {
                    owned.is_revoked = true;
                    let epoch = owned.epoch;
                    self.drain(epoch, Duration::MAX);
                }
                None => self.shared.agenda.tell(Event::GiveBack(partition)),
            }
        }
    }

    /// Someone else may own these already, so they are given back with no drain and no commit.
    pub fn handle_lost(&mut self, partitions: Vec<TopicPartition>) {
        self.count_rebalance(&partitions);
        let mut lost = BTreeSet::from_iter(partitions);
        lost.iter().for_each(|partition| _ = self.assignment.remove(partition));
        let owned = self.ownerships.values_mut().filter(|owned| lost.remove(&owned.partition));
        let epochs: Vec<Epoch> = owned.map(|owned| owned.epoch).collect();
        epochs.into_iter().for_each(|epoch| self.lose(epoch));
        lost.into_iter().for_each(|partition| self.shared.agenda.tell(Event::GiveBack(partition)));
    }

    /// The membership itself has ended.
    pub fn handle_all_lost(&mut self) {
        self.assignment.clear();
        self.epochs().into_iter().for_each(|epoch| self.lose(epoch));
    }

    /// The answer to one question. With `None` it is asked again. An error means that the
    /// partition's offset is not in its log, and that the settings forbid moving it.
    pub fn handle_facts(
        &mut self,
        question: &Question,
        facts: Option<Facts>,
    ) -> Result<(), OutOfRange> {
        let Some(epoch) = self.assignment.answered(question).filter(|_| !self.is_stopping) else {
            return Ok(());
        };
        let (partition, mut result) = (&question.partition, Ok(()));
        let policy = self.start_policy(&partition.topic);
        match (epoch, facts.filter(|_| self.wants(&partition.topic))) {
            (_, None) => self.assignment.look_up_later(partition, self.shared.agenda.now),
            (None, Some(facts)) => result = self.open(question, facts, policy),
            (Some(epoch), Some(facts)) => self.update(epoch, |owned, shared| {
                result = owned.take_log_range(facts.log, policy, shared)
            }),
        }
        result
    }

    /// The answer to [`Event::RaiseFence`], or why there is none.
    pub fn handle_fenced(&mut self, question: &Question, answer: Result<Fenced, String>) {
        let error = answer.as_ref().err().cloned();
        if self.assignment.take_leaving(question) {
            self.shared.agenda.tell(Event::GiveBack(question.partition.clone()));
        } else if self.assignment.fenced(question, answer.ok())
            && let Some(error) = error
        {
            self.stop_partition(&question.partition, &error);
        }
    }

    /// Drains all partitions and opens no more. Running calls get `limit` at most, even mid-drain.
    pub fn stop(&mut self, limit: Duration) {
        self.is_stopping = true;
        self.epochs().into_iter().for_each(|epoch| self.drain(epoch, limit));
    }

    pub fn owns_nothing(&self) -> bool {
        self.ownerships.is_empty()
    }

    /// The group promises that this member keeps its partitions until then.
    pub fn handle_lease(&mut self, until: Time) {
        self.lease.promise(until);
        self.extend_lease(until);
    }

    /// A heartbeat that was sent then has been answered, in a group that only heartbeats keep alive.
    pub fn handle_heartbeat(&mut self, sent: Time) {
        self.lease.set_membership_end(sent + self.shared.settings.lease.per_heartbeat);
    }

    /// For groups whose broker dictates the terms.
    pub fn set_lease_terms(&mut self, terms: LeaseTerms) {
        self.shared.settings.lease = terms;
    }

    /// Workers must start no call from this time on.
    pub fn lease_until(&self) -> Time {
        self.lease.until()
    }

    pub fn lease_expired(&self) -> bool {
        self.lease.has_expired()
    }

    pub(super) fn extend_lease(&mut self, until: Time) {
        if until > self.shared.agenda.now && !self.owns_nothing() && self.lease.extend(until) {
            self.shared.agenda.tell(Event::LeaseRegained);
        }
    }

    pub(super) fn check_lease(&mut self) {
        let agenda = &mut self.shared.agenda;
        if self.lease.check(agenda.now) {
            agenda.totals.lease_expiries += 1;
            agenda.tell(Event::LeaseExpired);
            self.ownerships.keys().for_each(|&epoch| agenda.tell(Event::Interrupt(epoch)));
            agenda.tell(Event::PurgeOutputs);
        }
    }

    /// Running calls get `drain_timeout`, or `limit` if that is less.
    pub(super) fn drain(&mut self, epoch: Epoch, limit: Duration) {
        let limit = limit.min(self.shared.settings.options.drain_timeout);
        if let Some(owned) = self.ownerships.get_mut(&epoch) {
            self.draining.extend(owned.is_open().then_some(epoch));
            owned.drain(self.shared.agenda.now + limit, &mut self.shared);
        }
    }

    pub(super) fn advance_drains(&mut self) {
        for epoch in self.draining.clone() {
            let owned = self.ownerships.get_mut(&epoch).expect("it is draining");
            if owned.advance_drain(self.writes.trouble().is_none(), &mut self.shared)
                || owned.wants_cut_now(&self.shared)
            {
                self.commits.commit_soon();
            }
            // A commit that is under way could land after the next owner's, so it is always awaited.
            if let Some(release) = owned.release(self.shared.agenda.now)
                && !self.commits.carries(epoch)
            {
                self.release(epoch, release);
            }
        }
    }

    pub(super) fn ask_questions(&mut self) {
        if self.next_question() <= self.shared.agenda.now {
            let mut unsettled = BTreeSet::from_iter(self.cuts.partitions());
            unsettled
                .extend(self.ownerships.values().filter(|o| o.is_revoked).map(|o| &o.partition));
            let agenda = &mut self.shared.agenda;
            let questions = self.assignment.take_questions(agenda.now, |at| unsettled.contains(at));
            agenda.events.extend((!questions.is_empty()).then_some(Event::LookUp(questions)));
        }
    }

    pub(super) fn next_handover_timeout(&self) -> Time {
        let deadlines = self.draining.iter().map(|epoch| self.ownerships[epoch].deadline());
        // A deadline that has passed waits for the answer to a commit, not for the clock.
        let ahead = deadlines.filter(|&at| at > self.shared.agenda.now);
        ahead.fold(self.next_question().min(self.lease.expiry()), Time::min)
    }

    pub(super) fn divide_budgets(&mut self) {
        self.shared.divide_buffer(self.ownerships.values().map(|owned| owned.held()));
    }

    pub(super) fn end_ownerships(&mut self, how: Release, ends: impl Fn(&Ownership) -> bool) {
        let ending = self.ownerships.values().filter(|owned| ends(owned)).map(|owned| owned.epoch);
        ending.collect::<Vec<_>>().into_iter().for_each(|epoch| self.release(epoch, how));
    }

    fn next_question(&self) -> Time {
        if self.is_stopping { Time::NEVER } else { self.assignment.next_due() }
    }

    fn count_rebalance(&mut self, partitions: &[TopicPartition]) {
        self.shared.agenda.totals.rebalances += u64::from(!partitions.is_empty());
    }

    /// A private topic holds only records that are still to be handled, so none may be passed over.
    fn start_policy(&self, topic: &str) -> StartPolicy {
        let (settings, earliest) = (&self.shared.settings, Position::Earliest);
        let policy = settings.options.start_policy();
        if !settings.flow.is_private(topic) {
            return policy;
        }
        let out_of_range = policy.out_of_range.and(Some(earliest));
        StartPolicy { start_from: earliest, out_of_range, ..policy }
    }

    fn open(
        &mut self,
        question: &Question,
        Facts { topic, first_partitions, log, committed, changelog }: Facts,
        policy: StartPolicy,
    ) -> Result<(), OutOfRange> {
        let partition = &question.partition;
        let committed = committed.as_ref().or(self.commits.last_sent(partition));
        let number = partition.partition;
        let mut start = policy.resolve((topic.id, number), first_partitions, log, committed)?;
        let resolve = |facts: ChangelogFacts| {
            facts.resolve(start.checkpoint.changelog).map(|mark| (facts, mark))
        };
        let changelog = match changelog.map(|found| found.and_then(resolve)).transpose() {
            Ok(changelog) => changelog,
            Err(fault) => {
                self.stop_partition(partition, &fault.to_string());
                return Ok(());
            }
        };
        assert_eq!(
            changelog.is_some(),
            self.shared.settings.state.is_some(),
            "state needs a changelog"
        );
        let (committed_mark, mut rows) = (start.checkpoint.high_water, None);
        // Only now, so that a former owner that is cut off from Kafka cannot keep raising the fence.
        if self.shared.settings.keeps_receipts() {
            let Some(stored) = self.assignment.take_fenced(question, topic.id) else {
                self.shared.agenda.tell(Event::RaiseFence(question.clone(), topic));
                return Ok(());
            };
            let Some(inherited) = Inherited::open(&stored, &mut start) else {
                self.stop_partition(partition, UNREADABLE);
                return Ok(());
            };
            rows = Some(Rows::new(&stored, inherited, self.shared.agenda.now));
            if changelog.is_none() {
                self.assignment.resume(partition);
            }
        }
        let totals = &mut self.shared.agenda.totals;
        let is_reset = |warning: &&StartWarning| matches!(warning, StartWarning::Reset(..));
        totals.offset_resets += start.warnings.iter().filter(is_reset).count() as u64;
        totals.assignments += 1;

        let epoch = Epoch(self.next_epoch);
        self.next_epoch += 1;
        let mut owned = Ownership::open(
            epoch,
            (topic, number),
            (start, committed_mark),
            rows,
            changelog,
            &mut self.shared,
        );
        self.writes.offer(&mut owned, self.shared.agenda.now);
        self.ownerships.insert(epoch, Box::new(owned));
        self.assignment.opened(partition.clone(), epoch);
        self.divide_budgets();
        self.commits.commit_soon();
        self.extend_lease(self.lease.promised_until());
        Ok(())
    }

    fn lose(&mut self, epoch: Epoch) {
        self.ownerships.entry(epoch).and_modify(|owned| owned.is_revoked = true);
        self.release(epoch, Release::Lost);
    }

    pub(super) fn release(&mut self, epoch: Epoch, how: Release) {
        let Some(owned) = self.ownerships.remove(&epoch) else {
            return;
        };
        self.dispatch.busy -= usize::from(owned.runs > 0);
        self.draining.retain(|&other| other != epoch);
        self.assignment.closed(&owned.partition, epoch);
        let give_back = owned.is_revoked.then(|| Event::GiveBack(owned.partition.clone()));
        owned.close(&mut self.shared);
        self.shared.agenda.totals.count_release(how);
        self.shared.agenda.tell(Event::Released(epoch, how));
        self.shared.agenda.events.extend(give_back);
        self.divide_budgets();
        if self.owns_nothing() {
            self.lease.end();
            self.commits.end_round();
        }
    }
}
