//! `groups prune`: removes what a processor's crashed members left in ZooKeeper and in Kafka.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use penstock_config::{GroupProtocol, ProcessorConfig};
use penstock_kafka::{Code, Group, Lookup};
use penstock_zookeeper::Inspector;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Pruned {
    /// It has members, and was left alone.
    Live,
    /// It would be removed.
    Abandoned,
    Removed,
    /// It holds nodes that Penstock does not write, so those and their parents stay.
    Shared,
}

#[derive(Debug, thiserror::Error)]
pub enum PruneError {
    #[error(transparent)]
    Kafka(#[from] penstock_kafka::Error),
    #[error(transparent)]
    ZooKeeper(#[from] penstock_zookeeper::Error),
    #[error("this command needs Kafka 2.6, and these brokers are older")]
    OldBrokers,
}

/// Looks only at the processor's own group and at its broadcast groups. The offsets of its own
/// group are never deleted.
pub fn prune(config: &ProcessorConfig, dry_run: bool) -> Result<Vec<(String, Pruned)>, PruneError> {
    let kafka = Lookup::new(Group::new(
        &config.connection,
        &config.group,
        None,
        &thread::current(),
        &Arc::default(),
    )?);
    let zookeeper = match &config.protocol {
        GroupProtocol::ZooKeeper(ensemble) => Some(Inspector::connect(ensemble)?),
        GroupProtocol::Kafka(_) => None,
    };
    let is_broadcast = |group: &str| config.is_broadcast_group(group);
    let mut in_kafka = kafka.groups()?;
    if in_kafka.values().any(Option::is_none) {
        return Err(PruneError::OldBrokers);
    }
    in_kafka.retain(|group, _| is_broadcast(group));
    let mut groups: BTreeSet<String> = in_kafka.keys().cloned().collect();
    if let Some(zookeeper) = &zookeeper {
        groups.extend(
            zookeeper
                .groups()?
                .into_iter()
                .filter(|group| *group == config.group || is_broadcast(group)),
        );
    }
    let is_live = |group: &str| match &zookeeper {
        _ if in_kafka.get(group) == Some(&Some(true)) => Ok(true),
        Some(zookeeper) => zookeeper.is_live(group),
        None => Ok(false),
    };

    let mut live = BTreeSet::new();
    for group in &groups {
        live.extend(is_live(group)?.then_some(group));
    }
    // A host that is between two sessions looks like a crashed one, until it is back.
    if let Some(zookeeper) =
        zookeeper.as_ref().filter(|_| groups.iter().any(|g| is_broadcast(g) && !live.contains(g)))
    {
        zookeeper.wait_for_one_session()?;
    }
    let mut report = Vec::new();
    for group in &groups {
        let mut outcome = match live.contains(group) || is_live(group)? {
            true => Pruned::Live,
            false if dry_run => Pruned::Abandoned,
            false => Pruned::Removed,
        };
        if let Some(zookeeper) = zookeeper.as_ref().filter(|_| outcome == Pruned::Removed)
            && !zookeeper.clean_up(group)?
        {
            outcome = if zookeeper.is_live(group)? { Pruned::Live } else { Pruned::Shared };
        }
        if matches!(outcome, Pruned::Removed | Pruned::Shared) && in_kafka.contains_key(group) {
            match kafka.delete_group(group) {
                Err(error) if error.code == Code::NonEmptyGroup => outcome = Pruned::Live,
                result => result?,
            }
        }
        report.push((group.clone(), outcome));
    }
    Ok(report)
}
