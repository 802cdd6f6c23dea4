//! Taking up a changed configuration. All of it is checked and compiled before any of it applies.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use penstock_config::{Config, ConfigError, HeldBack};

use super::plan::{Offer, Plan};
use super::{Host, Loading};
use crate::StartError;

impl Host {
    /// This blocks while handlers compile and removed processors drain.
    pub fn reload(self: &Arc<Self>, config: Result<Config, ConfigError>) -> Result<(), StartError> {
        let _changing = self.changing.lock();
        let result = config.map_err(StartError::from).and_then(|config| self.apply(config));
        let result = result.and_then(|()| self.join_fleet());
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
            let (offer, old) =
                (Offer::read(&config, processor)?, slot.as_ref().and_then(|it| it.running().ok()));
            let loading = if config.fleet.is_some() && old.is_none() {
                self.loader.compile(processor, &offer.file)?;
                Loading::Later(Box::new(offer))
            } else {
                let followed = slot.as_ref().and_then(|slot| slot.followed());
                Loading::Done(Plan::new(self, offer, followed, old)?.compile(self, &telemetry)?)
            };
            compiled.push((loading, telemetry));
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
        for (slot, (loading, _)) in slots.iter().zip(compiled) {
            // Giving a processor another name must not end its pause.
            for renamed in live.iter().filter(|old| {
                old.logbook.pause().is_some() && old.config().group == slot.config().group
            }) {
                let _ = slot
                    .logbook
                    .change(&slot.handle, |it| it.take_pause_of(&renamed.logbook.get()));
            }
            match loading {
                Loading::Done(ready) => slot.adopt(ready),
                Loading::Later(offer) => slot.offer(*offer),
            }
        }
        for key in held_back.keys() {
            tracing::warn!("`{key}` has changed, which takes a restart; the old value stays");
        }
        Ok(())
    }
}
