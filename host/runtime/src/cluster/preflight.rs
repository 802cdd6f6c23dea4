//! `check --connect`: whether a processor's servers and topics are there. It joins no group.

use std::collections::BTreeSet;
use std::sync::Arc;

use penstock_kafka::{Code, Diagnostics, Error, Group, Lookup};
use penstock_zookeeper::Inspector;

use crate::config::{GroupProtocol, ProcessorConfig};

pub struct Finding {
    pub ok: bool,
    pub text: String,
}

pub fn check_connection(config: &ProcessorConfig) -> Vec<Finding> {
    let diagnostics = Arc::new(Diagnostics::default());
    let group =
        Group::new(&config.connection, &config.group, None, &std::thread::current(), &diagnostics);
    let found = group.and_then(|group| {
        let found = check_topics(config, &Lookup::new(group.clone()));
        group.poll();
        found
    });
    let mut findings = found.unwrap_or_else(|error| {
        let cause = diagnostics.last_error().unwrap_or(error.message);
        let brokers = config.connection.brokers.join(",");
        let text = format!(
            "no answer from {brokers}: {cause}; check `kafka.brokers` and `kafka.properties`"
        );
        vec![Finding { ok: false, text }]
    });
    if let GroupProtocol::ZooKeeper(ensemble) = &config.protocol {
        let granted = Inspector::connect(ensemble).and_then(|zookeeper| {
            zookeeper.is_live(&config.group).map(|_| zookeeper.granted_timeout())
        });
        let ok = granted.is_ok();
        let text = match granted {
            Ok(granted) => format!("ZooKeeper grants a session timeout of {granted:?}"),
            Err(error) => format!("ZooKeeper: {error}"),
        };
        findings.push(Finding { ok, text });
    }
    findings
}

fn check_topics(config: &ProcessorConfig, lookup: &Lookup) -> Result<Vec<Finding>, Error> {
    let mut names = BTreeSet::from_iter(super::topics::sources(config, lookup)?);
    let mut findings = Vec::new();
    if names.is_empty() {
        findings.push(Finding {
            ok: false,
            text: "no topic matches `topics`; create one, or correct the pattern".to_owned(),
        });
    }
    names.extend(config.grants.outputs.iter().flatten().cloned());
    names.extend(config.flow.private_topics().filter(|topic| config.needs(topic)).cloned());
    names.extend(config.dead_letter_topic.clone());
    for (name, found) in lookup.topics(&Vec::from_iter(names))? {
        let ok = found.is_ok();
        let text = match found {
            Ok(topic) => format!("topic {name} has {} partition(s)", topic.partitions),
            Err(error) if error.code == Code::UnknownTopicOrPartition => {
                format!("topic {name} does not exist; create it")
            }
            Err(error) => format!("topic {name} cannot be described: {error}"),
        };
        findings.push(Finding { ok, text });
    }
    Ok(findings)
}
