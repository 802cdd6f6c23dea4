//! The partitions that the group has given this processor and not taken back.
//!
//! One that has no ownership yet is *opening*: its commit and its log's range are being looked up.
//! If its state or the database cannot be used, it is *stopped*, and goes on being looked up until it can.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{Epoch, Fenced, Question, Time, TopicId, TopicPartition};

const LOOK_UP_AGAIN: Duration = Duration::from_millis(500);
const LOOK_AT_STOPPED: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub(super) struct Assignment {
    partitions: BTreeMap<TopicPartition, Assigned>,
    /// Each with the reason, until its state has been restored.
    stopped: BTreeMap<TopicPartition, String>,
    /// Revoked while their fences were being raised, by their questions' numbers. The group has to wait for
    /// those, or they could fence the next owner.
    leaving: BTreeMap<TopicPartition, u64>,
    questions_asked: u64,
    /// No look-up is due before this, so that most turns need not go through the partitions.
    next_due: Option<Time>,
}

#[derive(Clone, Debug)]
struct Assigned {
    /// `None` while it is opening.
    epoch: Option<Epoch>,
    look_up: LookUp,
    /// What the database had of the topic with this id, once this host had raised the fence.
    fenced: Option<(TopicId, Fenced)>,
}

/// A partition is looked up to open it, and again when its fetch has failed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum LookUp {
    NotNeeded,
    Due(Time),
    Asked(u64),
    /// The fence of the topic with this id is being raised.
    Fencing(u64, TopicId),
}

impl Assignment {
    pub fn add(&mut self, partition: TopicPartition) {
        let opening = Assigned { epoch: None, look_up: LookUp::Due(Time::ZERO), fenced: None };
        self.partitions.entry(partition).or_insert(opening);
        self.next_due = Some(Time::ZERO);
    }

    /// Returns its ownership, unless it was still opening.
    pub fn remove(&mut self, partition: &TopicPartition) -> Option<Epoch> {
        self.stopped.remove(partition);
        self.leaving.remove(partition);
        self.partitions.remove(partition)?.epoch
    }

    /// Removes it if its fence is being raised, and returns whether it did.
    pub fn remove_later(&mut self, partition: &TopicPartition) -> bool {
        let Some(&Assigned { look_up: LookUp::Fencing(number, _), .. }) =
            self.partitions.get(partition)
        else {
            return false;
        };
        self.remove(partition);
        self.leaving.insert(partition.clone(), number);
        true
    }

    /// Whether the group has waited for the answer to this question.
    pub fn take_leaving(&mut self, question: &Question) -> bool {
        self.leaving.get(&question.partition) == Some(&question.number)
            && self.leaving.remove(&question.partition).is_some()
    }

    pub fn clear(&mut self) {
        self.partitions.clear();
        self.stopped.clear();
        self.leaving.clear();
    }

    pub fn opening(&self) -> impl Iterator<Item = &TopicPartition> {
        self.partitions.iter().filter(|(_, at)| at.epoch.is_none()).map(|(partition, _)| partition)
    }

    pub fn stopped(&self) -> &BTreeMap<TopicPartition, String> {
        &self.stopped
    }

    /// Returns whether that is news.
    pub fn stop(&mut self, partition: &TopicPartition, reason: &str, now: Time) -> bool {
        self.look_up_at(partition, now + LOOK_AT_STOPPED);
        self.partitions.contains_key(partition)
            && self
                .stopped
                .insert(partition.clone(), reason.to_owned())
                .is_none_or(|old| old != reason)
    }

    pub fn resume(&mut self, partition: &TopicPartition) {
        self.stopped.remove(partition);
    }

    pub fn opened(&mut self, partition: TopicPartition, epoch: Epoch) {
        self.partitions.insert(
            partition,
            Assigned { epoch: Some(epoch), look_up: LookUp::NotNeeded, fenced: None },
        );
    }

    /// An ownership has ended. If its partition is still assigned, it opens anew.
    pub fn closed(&mut self, partition: &TopicPartition, epoch: Epoch) {
        if let Some(at) = self.partitions.get_mut(partition).filter(|at| at.epoch == Some(epoch)) {
            *at = Assigned { epoch: None, look_up: LookUp::Due(Time::ZERO), fenced: None };
        }
        self.next_due = Some(Time::ZERO);
    }

    pub fn look_up_later(&mut self, partition: &TopicPartition, now: Time) {
        self.look_up_at(partition, now + LOOK_UP_AGAIN);
    }

    fn look_up_at(&mut self, partition: &TopicPartition, due: Time) {
        if let Some(at) = self.partitions.get_mut(partition) {
            at.look_up = LookUp::Due(due);
            self.next_due = Some(self.next_due().min(due));
        }
    }

    /// A partition that had to wait for its look-up may no longer have to.
    pub fn look_again(&mut self) {
        if self.opening().next().is_some() {
            self.next_due = Some(Time::ZERO);
        }
    }

    pub fn next_due(&self) -> Time {
        self.next_due.unwrap_or(Time::NEVER)
    }

    /// A partition that came back has to wait while its commit `may_change` by this host's own doing.
    pub fn take_questions(
        &mut self,
        now: Time,
        may_change: impl Fn(&TopicPartition) -> bool,
    ) -> Vec<Question> {
        let (mut questions, mut next_due) = (Vec::new(), Time::NEVER);
        for (partition, at) in &mut self.partitions {
            match at.look_up {
                LookUp::Due(due) if due > now => next_due = next_due.min(due),
                LookUp::Due(_) if at.epoch.is_some() || !may_change(partition) => {
                    self.questions_asked += 1;
                    let number = self.questions_asked;
                    at.look_up = LookUp::Asked(number);
                    questions.push(Question { partition: partition.clone(), number });
                }
                _ => {}
            }
        }
        self.next_due = Some(next_due);
        questions
    }

    /// What the database had of an opening partition. With `None`, its fence is now to be raised.
    pub fn take_fenced(&mut self, question: &Question, topic: TopicId) -> Option<Fenced> {
        let at = self.partitions.get_mut(&question.partition)?;
        let fenced = at.fenced.take().filter(|(id, _)| *id == topic);
        if fenced.is_none() {
            at.look_up = LookUp::Fencing(question.number, topic);
        }
        fenced.map(|(_, fenced)| fenced)
    }

    /// Returns whether the question is still open. The partition is looked up again, since its log's range has to
    /// be newer than the rows.
    pub fn fenced(&mut self, question: &Question, fenced: Option<Fenced>) -> bool {
        let Some(at) = self.partitions.get_mut(&question.partition) else { return false };
        let LookUp::Fencing(number, topic) = at.look_up else { return false };
        if number == question.number {
            at.fenced = fenced.map(|fenced| (topic, fenced));
            self.look_up_at(&question.partition, Time::ZERO);
        }
        number == question.number
    }

    /// `None` if the question is out of date. Else the partition's ownership, if it has one.
    pub fn answered(&mut self, question: &Question) -> Option<Option<Epoch>> {
        let at = self.partitions.get_mut(&question.partition)?;
        (at.look_up == LookUp::Asked(question.number)).then(|| {
            at.look_up = LookUp::NotNeeded;
            at.epoch
        })
    }
}
