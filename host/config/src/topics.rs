//! The names of the topics that Penstock keeps for a group.

use penstock_core::Topic;

/// The name of a topic that Penstock keeps for a group.
pub fn topic_for_group(purpose: &str, group: &str) -> String {
    format!("__penstock.{purpose}.{}", fit_for_a_name(group))
}

pub fn changelog_prefix(group: &str) -> String {
    format!("{}.state.", fit_for_a_name(group))
}

/// A digest stands for a topic's name that would make it too long.
pub fn changelog_topic(group: &str, topic: &str) -> String {
    let prefix = changelog_prefix(group);
    Some(format!("{prefix}{topic}"))
        .filter(|name| Topic::is_valid_name(name))
        .unwrap_or_else(|| prefix + &digest(topic))
}

fn fit_for_a_name(group: &str) -> String {
    if Topic::is_valid_name(group) { group.to_owned() } else { digest(group) }
}

fn digest(text: &str) -> String {
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}
