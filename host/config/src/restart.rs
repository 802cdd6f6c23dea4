//! What a reload must leave as it is. A declared key says so itself, and the others are listed here.

use std::collections::BTreeSet;

use penstock_core::Flow;
use penstock_kafka::Connection;
use penstock_settings::Declared;

use crate::{Config, ConfigError, ProcessorConfig};

/// Puts the old values back into a new configuration, and notes their keys.
#[derive(Default)]
pub struct HeldBack(BTreeSet<String>);

impl HeldBack {
    /// The keys whose new values wait for a restart.
    pub fn keys(&self) -> Vec<String> {
        self.0.iter().cloned().collect()
    }

    pub fn host(&mut self, new: &mut Config, old: &Config) -> Result<(), ConfigError> {
        if new.id_is_generated {
            new.host_id.clone_from(&old.host_id);
        }
        self.declared("host", &mut new.options, &old.options);
        self.hold("host.id", &mut new.host_id, &old.host_id);
        self.hold("host.data_dir", &mut new.data_dir, &old.data_dir);
        self.hold("admin.listen", &mut new.admin.listen, &old.admin.listen);
        self.hold("admin.probes", &mut new.admin.probes, &old.admin.probes);
        // A running host can join a fleet, but only with the token that it serves.
        if old.fleet.is_some() || new.admin.token != old.admin.token {
            self.hold("fleet", &mut new.fleet, &old.fleet);
        }
        self.hold("admin.token", &mut new.admin.token, &old.admin.token);
        self.hold("admin.read_token", &mut new.admin.read_token, &old.admin.read_token);
        self.hold("admin.tls", &mut new.admin.tls, &old.admin.tls);
        self.hold("tracing", &mut new.tracing, &old.tracing);
        for processor in &mut new.processors {
            processor.connection.host_id.clone_from(&old.host_id);
            if processor.limits.memory_limit > old.options.guest_memory {
                let problem = "`memory_limit` is more than the `host.guest_memory` that this host started with";
                return Err(processor.handler_place.error(problem, "restart the host"));
            }
        }
        Ok(())
    }

    pub fn processor(&mut self, new: &mut ProcessorConfig, old: &ProcessorConfig) {
        let table = format!("processors.{}", old.name);
        let key = |key: &str| format!("{table}.{key}");
        let (options, flow, connection) = (&mut new.options, &mut new.flow, &mut new.connection);
        if (&new.group, options.broadcast) != (&old.group, old.options.broadcast) {
            // Its default follows from these.
            flow.redrive_topic.clone_from(&old.flow.redrive_topic);
        }
        if (options.ordering, options.broadcast) != (old.options.ordering, old.options.broadcast) {
            // These were checked against values that do not apply yet.
            self.hold(key("compaction"), &mut flow.compaction, &old.flow.compaction);
            self.hold(key("key_quota"), &mut flow.quota, &old.flow.quota);
            self.hold(key("retry_topics"), &mut flow.retry_tiers, &old.flow.retry_tiers);
        }
        if (options.delivery, new.state.is_some()) != (old.options.delivery, old.state.is_some()) {
            // So were these, and their defaults follow from them.
            self.hold(key("state"), &mut new.state, &old.state);
            options.commit_interval = old.options.commit_interval;
            flow.redrive_topic.clone_from(&old.flow.redrive_topic);
            if old.state.is_some() {
                self.hold(key("compaction"), &mut flow.compaction, &old.flow.compaction);
                self.hold(key("key_quota"), &mut flow.quota, &old.flow.quota);
                self.hold(key("retry_topics"), &mut flow.retry_tiers, &old.flow.retry_tiers);
            }
        }
        let is_shaped =
            |flow: &Flow| flow.quota.as_ref().is_some_and(|quota| quota.shaping.is_some());
        if old.grants.database.as_ref().is_some_and(|it| it.writers() > 0)
            && !old.is_exactly_once()
            && (is_shaped(flow) || !flow.retry_tiers.is_empty())
        {
            // Likewise, since the database stays.
            self.hold(key("key_quota"), &mut flow.quota, &old.flow.quota);
            self.hold(key("retry_topics"), &mut flow.retry_tiers, &old.flow.retry_tiers);
        }
        self.hold(key("postgres"), &mut new.grants.database, &old.grants.database);
        // An equal one would still have connections of its own.
        new.grants.database.clone_from(&old.grants.database);
        if let Some((new, old)) = new.state.as_mut().zip(old.state.as_ref()) {
            self.declared(&key("state"), new, old);
        }
        self.declared(&table, options, &old.options);
        self.declared(&table, &mut new.limits, &old.limits);
        self.hold(key("group"), &mut new.group, &old.group);
        self.hold(key("group_protocol"), &mut new.protocol, &old.protocol);
        self.hold(key("redrive_topic"), &mut flow.redrive_topic, &old.flow.redrive_topic);
        // New credentials are taken up as they are, unless they are for another kind of login.
        let kind = |of: &Connection| {
            ["sasl.mechanism", "security.protocol"].map(|name| of.properties.get(name).cloned())
        };
        let is_same_kind = (kind(connection), &connection.brokers)
            == (kind(&old.connection), &old.connection.brokers);
        match (&mut connection.login, &old.connection.login) {
            (Some(login), Some(old)) if is_same_kind => login.succeed(old),
            (login, old) => login.clone_from(old),
        }
        self.hold("kafka.brokers", &mut connection.brokers, &old.connection.brokers);
        // The group's patience for a hand-over was set from `drain_timeout`.
        let patience = |of: &Connection| of.properties.get("max.poll.interval.ms").cloned();
        if patience(connection) != patience(&old.connection) {
            self.hold(key("drain_timeout"), &mut options.drain_timeout, &old.options.drain_timeout);
        }
        self.hold(key("kafka_properties"), &mut connection.properties, &old.connection.properties);
    }

    fn declared<T: Declared>(&mut self, table: &str, new: &mut T, old: &T) {
        self.0.extend(new.hold_back(old).into_iter().map(|key| format!("{table}.{key}")));
    }

    fn hold<T: Clone + PartialEq>(&mut self, key: impl Into<String>, new: &mut T, old: &T) {
        if new != old {
            new.clone_from(old);
            self.0.insert(key.into());
        }
    }
}
