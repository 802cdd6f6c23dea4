use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Time, TopicPartition};

/// How a processor learns which partitions are its own. No method may block.
pub trait Membership: Send {
    /// The subscribed topics that exist, with their partition counts.
    fn subscribe(&mut self, topics: &BTreeMap<Arc<str>, i32>);

    fn poll(&mut self) -> Option<Change>;

    /// Nothing runs any more for a partition that was revoked or lost, so the group may hand it on.
    fn release(&mut self, partition: &TopicPartition);

    /// Whether the group has let this member in, with or without partitions.
    fn has_joined(&self) -> bool;

    /// Why the member cannot take part right now, if it knows.
    fn trouble(&self) -> Option<String> {
        None
    }

    /// Starts to leave the group. Call it with everything released, and poll until `has_left`.
    fn leave(&mut self);

    fn has_left(&self) -> bool;
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Change {
    Assigned(Vec<TopicPartition>),
    /// Each of these, and each that is lost, is answered with `release`.
    Revoked(Vec<TopicPartition>),
    Lost(Vec<TopicPartition>),
    /// The group promises that this member keeps its partitions until then.
    Lease(Time),
    /// A heartbeat that was sent then has been answered, in a group that only heartbeats keep alive.
    Heartbeat(Time),
    /// This membership is over, and a new one may work.
    Broken(String),
    /// No membership can work until someone intervenes.
    Refused(String),
}
