//! Taking up a changed configuration. All of it is checked and compiled before any of it applies.

use std::thread;
use std::time::{Duration, Instant};

use penstock_config::{Config, ConfigError, ProcessorConfig};

use super::Host;
use super::slot::Plan;
use crate::StartError;

impl Host {
    /// This blocks while handlers compile and removed processors drain.
    pub fn reload(&self, config: Result<Config, ConfigError>) -> Result<(), StartError> {
        let _changing = self.changing.lock();
        let result = config.map_err(StartError::from).and_then(|config| self.apply(config));
        self.state.lock().reload_error = result.as_ref().err().map(StartError::to_string);
        result
    }

    fn apply(&self, mut config: Config) -> Result<(), StartError> {
        let mut held_back = HeldBack::default();
        held_back.host(&mut config, &self.state.lock().config)?;
        // One that has failed gets a fresh start.
        let (mut live, mut kept) = (self.slots(), Vec::new());
        live.retain(|slot| !slot.handle.has_ended());
        for processor in &mut config.processors {
            let slot = live.extract_if(.., |slot| slot.handle.name() == processor.name).next();
            slot.iter().for_each(|slot| held_back.processor(processor, &slot.config()));
            kept.push(slot);
        }
        let mut compiled = Vec::new();
        for (index, (processor, slot)) in config.processors.iter().zip(&kept).enumerate() {
            if config.processors[..index].iter().any(|other| other.group == processor.group) {
                let problem = format!(
                    "until a restart, two processors would share the group {}",
                    processor.group
                );
                return Err(processor.handler_place.error(problem, "restart the host").into());
            }
            let telemetry =
                slot.as_ref().map_or_else(|| self.new_telemetry(), |slot| slot.telemetry.clone());
            let plan = Plan::new(
                self,
                &config,
                processor,
                slot.as_ref().and_then(|slot| slot.running().ok()),
            )?;
            compiled.push((plan.compile(&self.loader, &telemetry)?, telemetry));
        }

        // The removed go first, since a renamed processor's successor takes its place in the group.
        let deadline = self.stop_deadline();
        live.iter().for_each(|removed| removed.handle.stop(deadline));
        while live.iter().any(|removed| !removed.handle.has_ended()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(20));
        }
        let mut slots = Vec::new();
        let mut state = self.state.lock();
        if state.stopping {
            return Ok(());
        }
        for ((processor, slot), (_, telemetry)) in config.processors.iter().zip(kept).zip(&compiled)
        {
            match slot.map_or_else(|| self.spawn(&config, processor, telemetry.clone()), Ok) {
                Ok(slot) => slots.push(slot),
                Err(error) => {
                    slots
                        .iter()
                        .filter(|new| new.running().is_err())
                        .for_each(|new| new.handle.stop(deadline));
                    return Err(error);
                }
            }
        }
        (state.slots, state.config, state.needs_restart) =
            (slots.clone(), config, held_back.0.clone());
        drop(state);
        slots.iter().zip(compiled).for_each(|(slot, (ready, _))| slot.adopt(ready));
        for key in held_back.0 {
            tracing::warn!("`{key}` has changed, which takes a restart; the old value stays");
        }
        Ok(())
    }
}

/// The keys whose old values stay until a restart.
#[derive(Default)]
struct HeldBack(Vec<String>);

impl HeldBack {
    fn hold<T: Clone + PartialEq>(&mut self, key: impl Into<String>, new: &mut T, old: &T) {
        if new != old {
            new.clone_from(old);
            self.0.push(key.into());
        }
    }

    fn host(&mut self, new: &mut Config, old: &Config) -> Result<(), ConfigError> {
        if new.id_is_generated {
            new.host_id.clone_from(&old.host_id);
        }
        self.hold("host.id", &mut new.host_id, &old.host_id);
        self.hold("host.data_dir", &mut new.data_dir, &old.data_dir);
        self.hold("host.guest_memory", &mut new.guest_memory, &old.guest_memory);
        let (limits, old_limits) = (&mut new.compile_limits, &old.compile_limits);
        self.hold("host.compile_timeout", &mut limits.cpu_time, &old_limits.cpu_time);
        self.hold("host.compile_memory", &mut limits.memory, &old_limits.memory);
        self.hold("admin.listen", &mut new.admin.listen, &old.admin.listen);
        self.hold("admin.probes", &mut new.admin.probes, &old.admin.probes);
        self.hold("admin.token", &mut new.admin.token, &old.admin.token);
        self.hold("admin.tls", &mut new.admin.tls, &old.admin.tls);
        self.hold("tracing", &mut new.tracing, &old.tracing);
        for processor in &mut new.processors {
            processor.connection.host_id.clone_from(&old.host_id);
            if processor.limits.memory > old.guest_memory {
                let problem = "`memory_limit` is more than the `host.guest_memory` that this host started with";
                return Err(processor.handler_place.error(problem, "restart the host"));
            }
        }
        Ok(())
    }

    fn processor(&mut self, new: &mut ProcessorConfig, old: &ProcessorConfig) {
        let key = |key: &str| format!("processors.{}.{key}", old.name);
        let (start, connection) = (&mut new.start, &mut new.connection);
        if (&new.group, new.broadcast) != (&old.group, old.broadcast) {
            // Its default follows from these.
            new.flow.redrive_topic.clone_from(&old.flow.redrive_topic);
        }
        if (new.ordering, new.broadcast) != (old.ordering, old.broadcast) {
            // These were checked against values that do not apply yet.
            let (flow, old) = (&mut new.flow, &old.flow);
            self.hold(key("compaction"), &mut flow.compaction, &old.compaction);
            self.hold(key("key_quota"), &mut flow.quota, &old.quota);
            self.hold(key("retry_topics"), &mut flow.retry_tiers, &old.retry_tiers);
        }
        self.hold(key("group"), &mut new.group, &old.group);
        self.hold(key("group_protocol"), &mut new.protocol, &old.protocol);
        self.hold(key("broadcast"), &mut new.broadcast, &old.broadcast);
        self.hold(key("ordering"), &mut new.ordering, &old.ordering);
        self.hold(key("redrive_topic"), &mut new.flow.redrive_topic, &old.flow.redrive_topic);
        self.hold(key("start_from"), &mut start.start_from, &old.start.start_from);
        self.hold("kafka.brokers", &mut connection.brokers, &old.connection.brokers);
        // The group's patience for a hand-over was set from it.
        let patience = |config: &penstock_kafka::Connection| {
            config.properties.get("max.poll.interval.ms").cloned()
        };
        if patience(connection) != patience(&old.connection) {
            self.hold(key("drain_timeout"), &mut new.drain_timeout, &old.drain_timeout);
        }
        self.hold(key("kafka_properties"), &mut connection.properties, &old.connection.properties);
        self.0.sort();
        self.0.dedup();
    }
}
