//! A processor's groups, with their members and who owns what.

use penstock_api::Refusal;
use penstock_api::cluster::{GroupReport, Member, Owned};
use penstock_config::{GroupProtocol, ProcessorConfig};
use penstock_core::TopicPartition;
use penstock_kafka::Tool;
use penstock_zookeeper::Inspector;

use crate::Error;

/// Its one group, or under `broadcast` each host's.
pub fn groups(config: &ProcessorConfig) -> Result<Vec<GroupReport>, Error> {
    let mut names = vec![config.group.clone()];
    if config.options.broadcast {
        names =
            Tool::new(&config.connection, &config.group)?.lookup.groups()?.into_keys().collect();
        names.retain(|name| config.is_broadcast_group(name));
    }
    names.into_iter().map(|group| describe(config, group)).collect()
}

pub(crate) fn describe(config: &ProcessorConfig, group: String) -> Result<GroupReport, Error> {
    let (state, mut members): (String, Vec<Member>) = match &config.protocol {
        GroupProtocol::Kafka(_) => {
            let info = Tool::new(&config.connection, &group)?.lookup.describe_group()?;
            (
                info.state.to_lowercase(),
                info.members.into_iter().map(|m| member((m.id, m.partitions))).collect(),
            )
        }
        GroupProtocol::ZooKeeper(ensemble) => {
            let members = Inspector::connect(ensemble)?.members(&group)?;
            (
                if members.is_empty() { "empty" } else { "stable" }.to_owned(),
                members.into_iter().map(member).collect(),
            )
        }
    };
    members.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(GroupReport { group, protocol: config.protocol.name().to_owned(), state, members })
}

fn member((id, mut partitions): (String, Vec<TopicPartition>)) -> Member {
    partitions.sort();
    let owned = |at: TopicPartition| Owned { topic: at.topic.to_string(), partition: at.partition };
    Member { id, partitions: partitions.into_iter().map(owned).collect() }
}

/// A running host would undo what an operator's command commits.
pub(crate) fn require_stopped(config: &ProcessorConfig) -> Result<(), Error> {
    let Some(member) = describe(config, config.group.clone())?.members.pop() else { return Ok(()) };
    let problem = format!("the group {} has members, such as {}", config.group, member.id);
    Err(Refusal::conflict(problem, "stop every host of the group, and try again").into())
}
