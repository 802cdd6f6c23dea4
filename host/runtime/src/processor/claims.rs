//! What the group has assigned to this processor, and how far each partition has got.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use penstock_core::{Epoch, Topic, TopicPartition};
use penstock_sandbox::{Gate, LeaseDeadline};

use super::scout::Token;

const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Claims {
    /// Assigned, and not revoked since.
    assigned: BTreeMap<TopicPartition, Claim>,
    /// Every ownership that the core has yet to release.
    owned: BTreeMap<Epoch, Ownership>,
    next_token: Token,
}

#[derive(Default)]
pub struct Claim {
    pub epoch: Option<Epoch>,
    question: Question,
}

/// Facts are needed to open a partition, and again when its fetch is out of range.
#[derive(Default, PartialEq)]
enum Question {
    #[default]
    None,
    Due(Instant),
    Asked(Token),
}

pub struct Ownership {
    pub partition: TopicPartition,
    pub gate: Arc<Gate>,
    /// The group waits for this one's release.
    pub revoked: bool,
}

impl Claims {
    pub fn assign(&mut self, partition: TopicPartition) {
        let claim = Claim { epoch: None, question: Question::Due(Instant::now()) };
        self.assigned.entry(partition).or_insert(claim);
    }

    /// Returns the ownership to drain. Without one, the partition can be released at once.
    pub fn revoke(&mut self, partition: &TopicPartition) -> Option<Epoch> {
        let epoch = self.assigned.remove(partition)?.epoch?;
        self.owned.get_mut(&epoch)?.revoked = true;
        Some(epoch)
    }

    /// Returns the ownerships to end, draining ones included.
    pub fn lose(&mut self, lost: impl Fn(&TopicPartition) -> bool) -> Vec<Epoch> {
        self.assigned.retain(|partition, _| !lost(partition));
        let ended = self.owned.iter_mut().filter(|(_, owned)| lost(&owned.partition));
        ended
            .map(|(&epoch, owned)| {
                owned.revoked = true;
                epoch
            })
            .collect()
    }

    pub fn ask_later(&mut self, partition: &TopicPartition) {
        if let Some(claim) = self.assigned.get_mut(partition) {
            claim.question = Question::Due(Instant::now() + RETRY_DELAY);
        }
    }

    /// The questions that are due. A partition that came back while it drains has to wait: its
    /// commit is not final yet.
    pub fn take_questions(&mut self, now: Instant) -> Vec<(TopicPartition, Token)> {
        let mut questions = Vec::new();
        for (partition, claim) in &mut self.assigned {
            let draining =
                || self.owned.values().any(|owned| owned.revoked && owned.partition == *partition);
            if matches!(claim.question, Question::Due(at) if at <= now) && !draining() {
                self.next_token += 1;
                claim.question = Question::Asked(self.next_token);
                questions.push((partition.clone(), self.next_token));
            }
        }
        questions
    }

    /// The claim that asked, unless it has changed since.
    pub fn answer(&mut self, partition: &TopicPartition, token: Token) -> Option<&Claim> {
        let claim = self
            .assigned
            .get_mut(partition)
            .filter(|claim| claim.question == Question::Asked(token))?;
        claim.question = Question::None;
        Some(claim)
    }

    pub fn open(
        &mut self,
        partition: TopicPartition,
        topic: Arc<Topic>,
        epoch: Epoch,
        lease: &Arc<LeaseDeadline>,
    ) {
        let gate = Arc::new(Gate::new(topic, partition.partition, lease.clone()));
        self.assigned
            .insert(partition.clone(), Claim { epoch: Some(epoch), question: Question::None });
        self.owned.insert(epoch, Ownership { partition, gate, revoked: false });
    }

    /// Detaches an ownership that ends. If its partition is still assigned, it opens anew.
    pub fn reopen(&mut self, epoch: Epoch) {
        if let Some(claim) =
            self.owned.get(&epoch).and_then(|owned| self.assigned.get_mut(&owned.partition))
            && claim.epoch == Some(epoch)
        {
            *claim = Claim { epoch: None, question: Question::Due(Instant::now()) };
        }
    }

    pub fn release(&mut self, epoch: Epoch) -> Ownership {
        self.reopen(epoch);
        self.owned.remove(&epoch).expect("the core releases only what it was assigned")
    }

    pub fn find(&self, epoch: Epoch) -> Option<&Ownership> {
        self.owned.get(&epoch)
    }

    pub fn get(&self, epoch: Epoch) -> &Ownership {
        &self.owned[&epoch]
    }

    /// Interrupts the calls that hold the ownership's gate, and gives later ones an open gate.
    pub fn interrupt(&mut self, epoch: Epoch, lease: &Arc<LeaseDeadline>) {
        let owned = self.owned.get_mut(&epoch).expect("the core interrupts only what it owns");
        let open = Gate::new(owned.gate.topic.clone(), owned.gate.partition, lease.clone());
        std::mem::replace(&mut owned.gate, Arc::new(open)).interrupt();
    }

    pub fn owned(&self) -> impl ExactSizeIterator<Item = (Epoch, &Ownership)> {
        self.owned.iter().map(|(&epoch, owned)| (epoch, owned))
    }

    /// Whether nothing is draining, and every assigned partition that `exists` is open.
    pub fn are_settled(&self, exists: impl Fn(&TopicPartition) -> bool) -> bool {
        self.owned.values().all(|owned| !owned.revoked)
            && self
                .assigned
                .iter()
                .all(|(partition, claim)| claim.epoch.is_some() || !exists(partition))
    }
}
