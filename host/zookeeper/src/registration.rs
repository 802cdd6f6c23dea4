//! A member's registration: the JSON in its node `ids/<member>`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The name of our rule for sharing out partitions. A member lists it to say that it knows the
/// rule.
pub const RENDEZVOUS: &str = "rendezvous-1";

#[derive(Clone, Debug, Deserialize, Eq, PartialEq)]
pub struct Registration {
    /// The keys are the topics that the member reads. Hosts write 1 as each value.
    pub subscription: BTreeMap<String, u32>,
    /// The assignment rules that the member knows, besides the range rule, which every member
    /// knows.
    #[serde(default)]
    pub rules: Vec<String>,
}

/// A registration as a host writes it, with the further fields of kafka-pixy's format.
#[derive(Serialize)]
struct Written<'a> {
    subscription: BTreeMap<&'a str, u32>,
    pattern: &'static str,
    timestamp: u64,
    version: u32,
    rules: [&'static str; 1],
}

pub fn encode<'a>(topics: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let written = Written {
        subscription: topics.map(|topic| (topic, 1)).collect(),
        pattern: "static",
        timestamp: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        version: 1,
        rules: [RENDEZVOUS],
    };
    serde_json::to_vec(&written).expect("plain data")
}

pub fn decode(data: &[u8]) -> serde_json::Result<Registration> {
    serde_json::from_slice(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registration_of_the_first_format_opens_whole() {
        let stored =
            decode(include_bytes!("../../../tests/fixtures/zookeeper-member-v1.json")).unwrap();
        assert_eq!(stored, decode(&encode(["orders", "refunds"].into_iter())).unwrap());
        assert_eq!((stored.subscription.len(), stored.rules), (2, vec!["rendezvous-1".to_owned()]));
    }
}
