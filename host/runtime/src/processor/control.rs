//! Changes of membership and of topics. They are handled one at a time, on the event loop.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use penstock_config::{GroupProtocol, ProcessorConfig};
use penstock_core::{
    Change, Epoch, Lease, OutOfRange, Position, Release, StartPolicy, TopicPartition,
};
use penstock_kafka::{Code, Error, Timers};

use super::driver::Driver;
use super::scout::{Facts, Finding, Token, Topics};

/// The server may grant a far shorter session than was asked for.
const MAX_REFRESH: Duration = Duration::from_millis(2500);
/// How long a member stays out of its group, to be sure that it has left.
const ABSENCE: Duration = Duration::from_secs(1);

pub fn lease_terms(config: &ProcessorConfig, timers: Timers) -> Lease {
    match &config.protocol {
        GroupProtocol::Kafka(_) => {
            Lease { per_commit: Some(timers.lease()), refresh: timers.session / 6 }
        }
        // The refresh is what repairs a stale commit, since Kafka fences none from this group.
        GroupProtocol::ZooKeeper(ensemble) => {
            Lease { per_commit: None, refresh: (ensemble.session_timeout / 6).min(MAX_REFRESH) }
        }
    }
}

impl Driver {
    pub fn poll_control(&mut self) {
        while let Some(change) = self.session.as_mut().and_then(|session| session.membership.poll())
        {
            self.apply(change);
            self.changed = true;
        }
        if let Some(outcome) = self.session.as_mut().and_then(|session| session.committer.poll()) {
            self.core.handle_committed(&outcome.results);
            self.changed |= !self.life.is_running();
            self.watch_for_native_members(outcome.first_error);
        }
        while let Some(finding) = self.session.as_ref().and_then(|session| session.scout.poll()) {
            match finding {
                Finding::Timers(timers) => {
                    self.timers = timers;
                    self.core.set_lease_terms(lease_terms(&self.spec.config, timers))
                }
                Finding::Topics(topics) => self.take_topics(topics),
                Finding::Unreachable(error) => self.unreachable(&error),
                Finding::Unsupported(reason) if !self.life.is_stopping() => {
                    self.fail(reason.to_owned())
                }
                Finding::Unsupported(_) => {}
                Finding::Misassigned => {
                    tracing::info!(
                        "joining the group anew, since it still goes by this member's old topics"
                    );
                    self.life.absent_until = Instant::now() + ABSENCE;
                }
                Finding::Partition(partition, token, facts) => {
                    self.take_facts(partition, token, facts)
                }
            }
            self.changed = true;
        }
    }

    pub fn released(&mut self, epoch: Epoch, release: Release) {
        let owned = self.claims.release(epoch);
        self.journal.released(&owned.partition, release);
        self.life.released(release);
        if self.claims.owned().len() == 0 {
            // No commit will tell when it ends, and the next one tells if it has not.
            self.life.conflict = None;
        }
        if let Some(session) = self.session.as_mut().filter(|_| owned.revoked) {
            session.membership.release(&owned.partition);
        }
        self.changed = true;
    }

    pub fn fetch_failed(&mut self, epoch: Epoch, error: &Error) {
        if error.code != Code::AutoOffsetReset {
            let partition = &self.claims.get(epoch).partition;
            self.diagnostics
                .warn("fetch", &format!("cannot fetch {partition}, and will try again: {error}"));
        }
        self.core.handle_fetch_failed(epoch);
    }

    pub fn lose(&mut self, lost: impl Fn(&TopicPartition) -> bool) {
        for epoch in self.claims.lose(lost) {
            self.core.lose(epoch);
        }
    }

    /// Subscribes to the topics that are wanted. One that no longer is drains first, since the client
    /// does not wait for a drain once its subscription has changed.
    pub fn steer_subscription(&mut self) {
        let unwanted = self.claims.owned().filter(|(_, owned)| !self.wants(&owned.partition.topic));
        let unwanted: Vec<_> =
            unwanted.map(|(epoch, owned)| (epoch, owned.partition.topic.clone())).collect();
        let Some(topics) = &self.topics else { return };
        let wanted = topics.present.iter().filter(|(name, _)| self.wants(name));
        let mut subscribed: BTreeMap<_, _> =
            wanted.map(|(name, &(_, partitions))| (name.clone(), partitions)).collect();
        for (epoch, topic) in unwanted {
            self.core.revoke(epoch);
            subscribed.extend(self.subscribed.get(&topic).map(|&partitions| (topic, partitions)));
        }
        if let Some(session) = &mut self.session {
            session.membership.subscribe(&subscribed);
        }
        // An absence counts from the end of the drain.
        if !subscribed.is_empty() && Instant::now() < self.life.absent_until {
            self.life.absent_until = Instant::now() + ABSENCE;
        }
        self.subscribed = subscribed;
    }

    pub fn wants(&self, topic: &str) -> bool {
        self.spec.config.reads(topic) && !self.stands_aside()
    }

    fn apply(&mut self, change: Change) {
        if let Change::Assigned(partitions)
        | Change::Revoked(partitions)
        | Change::Lost(partitions) = &change
        {
            self.journal.totals.rebalances += u64::from(!partitions.is_empty());
        }
        match change {
            Change::Assigned(partitions) => {
                partitions.into_iter().for_each(|partition| self.claims.assign(partition))
            }
            Change::Revoked(partitions) => {
                for partition in partitions {
                    match (self.claims.revoke(&partition), &mut self.session) {
                        (Some(epoch), _) => self.core.revoke(epoch),
                        (None, Some(session)) => session.membership.release(&partition),
                        (None, None) => {}
                    }
                }
            }
            Change::Lost(partitions) => {
                let mut lost = BTreeSet::from_iter(partitions);
                self.lose(|partition| lost.contains(partition));
                // Those with an ownership are released when the core has ended it.
                self.claims.owned().for_each(|(_, owned)| _ = lost.remove(&owned.partition));
                if let Some(session) = &mut self.session {
                    lost.iter().for_each(|partition| session.membership.release(partition));
                }
            }
            Change::Lease(until) => {
                self.vouched_until = until;
                self.core.handle_lease(until);
            }
            Change::Heartbeat(sent) => {
                let Timers { session, heartbeat } = self.timers;
                self.core.handle_session_end(sent + session.saturating_sub(heartbeat));
            }
            Change::Broken(reason) => self.break_session(&reason),
            Change::Refused(reason) => {
                self.drop_session();
                self.fail(reason);
            }
        }
    }

    /// Kafka takes commits from outside a group only while that group has no members of its own.
    fn watch_for_native_members(&mut self, commit_error: Option<Code>) {
        let fenced = matches!(
            commit_error,
            Some(
                Code::UnknownMemberId
                    | Code::IllegalGeneration
                    | Code::RebalanceInProgress
                    | Code::StaleMemberEpoch
            )
        );
        self.life.conflict = (fenced && self.spec.config.protocol.kafka().is_none()).then(|| {
            let group = &self.spec.group;
            format!("Kafka refuses this host's commits, because native Kafka consumers are members of the group {group}; stop them, or give this processor another `group`")
        });
        match self.life.conflict.clone() {
            // A stray consumer must not end a processor that has been working.
            Some(conflict) if self.core.has_committed() => {
                self.diagnostics.warn("conflict", &conflict)
            }
            Some(conflict) => {
                self.lose(|_| true);
                self.fail(conflict);
            }
            None => {}
        }
    }

    fn unreachable(&mut self, error: &Error) {
        let cause = self.diagnostics.last_error().unwrap_or_else(|| error.to_string());
        let brokers = self.spec.config.connection.brokers.join(",");
        let message = format!("no broker of {brokers} answers: {cause}");
        self.diagnostics.warn("unreachable", &message);
        let since = self.life.unreachable.take().map_or_else(Instant::now, |(_, since)| since);
        self.life.unreachable = Some((message, since));
    }

    fn take_topics(&mut self, topics: Topics) {
        if self.life.unreachable.take().is_some() {
            tracing::info!("the brokers answer again");
        }
        if self.topics.as_ref() == Some(&topics) {
            return;
        }
        self.journal.topics(self.topics.as_ref(), &topics, &self.spec.config);
        let stale = self.claims.owned().filter(|(_, owned)| {
            let topic = &owned.gate.topic;
            match topics.present.get(&topic.name) {
                Some(&(id, partitions)) => {
                    id != topic.id || owned.partition.partition >= partitions
                }
                None => self.spec.config.reads(&topic.name),
            }
        });
        for epoch in stale.map(|(epoch, _)| epoch).collect::<Vec<_>>() {
            self.start_over(epoch);
        }
        self.own_commits.retain(|at, _| topics.present.contains_key(&at.topic));
        self.core.set_topic_entries(&topics.entries);
        self.topics = Some(topics);
    }

    fn take_facts(&mut self, partition: TopicPartition, token: Token, facts: Option<Facts>) {
        let facts = facts.filter(|_| self.wants(&partition.topic));
        let Some(claim) =
            self.claims.answer(&partition, token).filter(|_| !self.life.is_stopping())
        else {
            return;
        };
        let result = match (claim.epoch, facts) {
            (_, None) => return self.claims.ask_later(&partition),
            (None, Some(facts)) => self.open(&partition, facts),
            (Some(epoch), Some(facts)) => {
                self.core.handle_log(epoch, facts.log, self.start_policy(&partition))
            }
        };
        if let Err(fault) = result {
            self.fail(format!("{partition}: {fault}, and on_offset_out_of_range is \"stop\"; move the group's offset, or change that setting"));
        }
    }

    fn open(&mut self, partition: &TopicPartition, facts: Facts) -> Result<(), OutOfRange> {
        let identity = (facts.topic.id, partition.partition);
        let start = self.start_policy(partition).resolve(
            identity,
            facts.first_partitions,
            facts.log,
            facts.committed.as_ref().or(self.own_commits.get(partition)),
        )?;
        for warning in &start.warnings {
            self.journal.start_warning(partition, warning);
        }
        self.journal.assigned(partition, &start.checkpoint);
        let epoch = self.core.assign(facts.topic.clone(), partition.partition, start);
        self.core.handle_lease(self.vouched_until);
        self.claims.open(partition.clone(), facts.topic, epoch, &self.lease);
        Ok(())
    }

    fn start_policy(&self, partition: &TopicPartition) -> StartPolicy {
        let (policy, earliest) = (self.spec.config.options.start_policy(), Position::Earliest);
        match self.spec.config.is_private(&partition.topic) {
            true => StartPolicy {
                start_from: earliest,
                out_of_range: policy.out_of_range.and(Some(earliest)),
                ..policy
            },
            false => policy,
        }
    }

    fn start_over(&mut self, epoch: Epoch) {
        self.claims.reopen(epoch);
        self.core.lose(epoch);
    }
}
