use super::held::Held;
use crate::ids::LaneId;
use crate::{Output, Verdict};

/// All that one record has to send.
#[derive(Clone, Debug)]
pub(crate) struct Sends {
    pub purpose: Purpose,
    /// Why one that is with the producer gets no answer.
    pub stalled: Option<String>,
    /// One has failed in a batch of its own, and none was confirmed since.
    pub failed_alone: bool,
    /// How many of the first items the handler returned. One that follows is a dead letter or a copy.
    pub handler_outputs: usize,
    /// They follow from a receipt, so a refusal can no longer reject their record.
    pub is_final: bool,
    /// The last of them that could not be written.
    pub(super) troubled: Option<usize>,
    /// Their receipt has lost one since, so they are about to be replaced.
    pub(super) is_outdated: bool,
    pub held: Held,
    pub(super) offset: i64,
    pub(super) lane: LaneId,
    pub(super) items: Vec<(Output, SendState)>,
    pub(super) unconfirmed: usize,
    pub cost: usize,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub(crate) enum Purpose {
    /// What the handler returned with this verdict.
    Outputs(Verdict),
    DeadLetter,
    /// A copy for a retry or shaping topic.
    Move,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum SendState {
    Unsent,
    /// Unsent, and it goes in a batch of its own, since the broker may refuse it.
    UnsentAlone,
    InFlight {
        alone: bool,
    },
    Confirmed,
}

impl Sends {
    /// For the record at `offset`, which is in `lane`.
    pub fn new(offset: i64, lane: LaneId, outputs: Vec<Output>, purpose: Purpose) -> Self {
        Self {
            handler_outputs: if matches!(purpose, Purpose::Outputs(_)) { outputs.len() } else { 0 },
            is_final: false,
            troubled: None,
            is_outdated: false,
            held: Held::default(),
            purpose,
            stalled: None,
            failed_alone: false,
            offset,
            lane,
            unconfirmed: outputs.len(),
            cost: outputs.iter().map(Output::cost).sum(),
            items: outputs.into_iter().map(|output| (output, SendState::Unsent)).collect(),
        }
    }

    pub fn is_stuck(&self) -> bool {
        self.failed_alone || self.stalled.is_some()
    }

    /// The place of a handler's output that cannot be written.
    pub fn stuck_output(&self) -> Option<usize> {
        self.troubled
            .filter(|&index| self.is_stuck() && !self.is_outdated && index < self.handler_outputs)
    }

    /// Whether a refusal of the send at this index rejects the record.
    pub(super) fn may_reject(&self, index: usize) -> bool {
        index < self.handler_outputs && !self.is_final
    }

    /// `None` once all are confirmed and their content is dropped.
    pub fn last_topic(&self) -> Option<&String> {
        self.items.last().map(|(output, _)| &output.topic)
    }

    /// Whether it has a dead letter, or a copy for a private topic.
    pub fn has_copy(&self) -> bool {
        !matches!(self.purpose, Purpose::Outputs(_))
    }
}
