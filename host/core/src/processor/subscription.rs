//! Which topics a processor asks its group for, and when it asks for none and so *stands aside*.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::Processor;
use crate::ownership::Ownership;
use crate::{Release, StateFault, Time, TopicId};

/// How long a member stays out of its group, to be sure that it has left.
const ABSENCE: Duration = Duration::from_secs(1);

/// By name, each topic's id and partition count.
pub type TopicList = BTreeMap<Arc<str>, (TopicId, i32)>;

#[derive(Clone, Debug, Default)]
pub(super) struct Subscription {
    /// `None` until the cluster has first answered.
    present: Option<TopicList>,
    /// Those of them that the processor reads.
    read: BTreeSet<Arc<str>>,
    /// What the group was last told, with each topic's partition count.
    subscribed: BTreeMap<Arc<str>, i32>,
    no_broker_since: Option<Time>,
    absent_until: Time,
}

impl Processor {
    /// The topics that exist and may be read. An ownership ends at once if its topic was deleted
    /// or recreated. One whose topic is only no longer `is_read` is left to drain.
    pub fn handle_topics(&mut self, present: TopicList, is_read: impl Fn(&str) -> bool) {
        self.end_ownerships(Release::Lost, |owned| match present.get(&owned.partition.topic) {
            Some(&(id, count)) => id != owned.topic_id || owned.partition.partition >= count,
            None => is_read(&owned.partition.topic),
        });
        // Keys have moved, so these may not go on with the cells that they have.
        let has_grown = |owned: &Ownership| {
            let counts = owned.changelog_mark().zip(present.get(&owned.partition.topic));
            counts.is_some_and(|(mark, &(_, count))| mark.is_outgrown(count))
        };
        let grown = Vec::from_iter(
            self.ownerships.values().filter(|owned| has_grown(owned)).map(|owned| owned.epoch),
        );
        grown
            .into_iter()
            .for_each(|epoch| self.give_up_state(epoch, &StateFault::SourceGrew.to_string()));
        self.commits.retain_topics(|topic| present.contains_key(topic));
        self.subscription.present = Some(present);
    }

    /// Whether any broker answers.
    pub fn handle_brokers(&mut self, answer: bool) {
        let since = &mut self.subscription.no_broker_since;
        *since = (!answer).then(|| since.unwrap_or(self.shared.agenda.now));
    }

    /// Gives up all partitions in good order, and asks for them anew a moment later.
    pub fn rejoin(&mut self) {
        self.subscription.absent_until = self.shared.agenda.now + ABSENCE;
    }

    /// What to subscribe to now. Ask after any change, and a few times a second.
    ///
    /// A topic that is no longer wanted drains first, and stays in the subscription until then,
    /// since the client does not wait for a drain once its subscription has changed.
    pub fn poll_subscription(
        &mut self,
        is_read: impl Fn(&str) -> bool,
    ) -> Option<&BTreeMap<Arc<str>, i32>> {
        let stands_aside = self.stands_aside();
        let state = &mut self.subscription;
        let read = state.present.as_ref()?.iter().filter(|(name, _)| is_read(name));
        let mut topics: BTreeMap<_, _> = read.map(|(name, at)| (name.clone(), at.1)).collect();
        state.read = topics.keys().cloned().collect();
        topics.retain(|_, _| !stands_aside);
        let mut unwanted = Vec::new();
        for owned in self.ownerships.values() {
            let topic = &owned.partition.topic;
            if stands_aside || !state.read.contains(topic) {
                unwanted.push(owned.epoch);
                topics.extend(state.subscribed.get(topic).map(|&count| (topic.clone(), count)));
            }
        }
        // An absence counts from the end of the drain.
        if !topics.is_empty() && self.shared.agenda.now < state.absent_until {
            state.absent_until = self.shared.agenda.now + ABSENCE;
        }
        state.subscribed = topics;
        unwanted.into_iter().for_each(|epoch| self.drain(epoch, Duration::MAX));
        Some(&self.subscription.subscribed)
    }

    /// Whether no partition is draining for the group, and each assigned one that exists is open,
    /// has a committed start, and is covered by the lease.
    pub fn is_assignment_stable(&self) -> bool {
        let Some(present) = &self.subscription.present else { return false };
        let mut opening =
            self.assignment.opening().filter(|at| !self.assignment.stopped().contains_key(at));
        !opening.any(|at| present.get(&at.topic).is_some_and(|topic| at.partition < topic.1))
            && self.ownerships.values().all(|owned| !owned.is_revoked && owned.committed.is_some())
            && (self.lease.is_held() || self.ownerships.is_empty())
    }

    pub(super) fn wants(&self, topic: &str) -> bool {
        self.subscription.read.contains(topic) && !self.stands_aside()
    }

    fn stands_aside(&self) -> bool {
        let (now, settings) = (self.shared.agenda.now, &self.shared.settings);
        let is_past = |since: Option<Time>, limit: Option<Duration>| {
            since.zip(limit).is_some_and(|(since, limit)| now >= since + limit)
        };
        let long_paused =
            is_past(self.dispatch.paused_since, settings.options.subscription_timeout);
        (long_paused && self.runs_in_flight() == 0)
            || is_past(self.subscription.no_broker_since, settings.lease.max_without_brokers)
            || now < self.subscription.absent_until
    }
}
