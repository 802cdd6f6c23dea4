//! Taking up a changed configuration. All of it is checked and compiled before any of it applies.

use std::thread;
use std::time::{Duration, Instant};

use penstock_config::{Config, ConfigError, HeldBack};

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
            (slots.clone(), config, held_back.keys());
        drop(state);
        slots.iter().zip(compiled).for_each(|(slot, (ready, _))| slot.adopt(ready));
        for key in held_back.keys() {
            tracing::warn!("`{key}` has changed, which takes a restart; the old value stays");
        }
        Ok(())
    }
}
