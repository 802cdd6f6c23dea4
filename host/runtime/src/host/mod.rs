//! All of a configuration's processors, from loading their handlers to their last commits.

mod deploys;
mod fleet;
mod held;
mod logbook;
mod plan;
mod reload;
mod slot;
mod versions;
mod watcher;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_api::status::HostStatus;
use penstock_config::{Config, ProcessorConfig};
use penstock_sandbox::{Telemetry, Tracer};

use self::fleet::Fleet;
use self::logbook::KeptLogbook;
use self::plan::{Offer, Plan, Ready};
pub use self::slot::Slot;
use self::versions::Store;
pub use self::versions::running_version;
pub use self::watcher::Watcher;
use crate::processor::{self, Spec};
use crate::{DataDir, Ending, Loader, Observer, StartError, otlp};

/// A configuration whose handlers all fit, as far as can be told quickly. No group has been joined.
pub struct Prepared {
    host: Host,
    /// One for each processor, in the configuration's order.
    handlers: Vec<(Arc<Telemetry>, Loading)>,
}

enum Loading {
    Done(Ready),
    /// It is compiled while the other processors run. In a fleet, what it is to run is not yet known.
    Later(Box<Offer>),
}

pub struct Host {
    pub loader: Loader,
    /// Without one, no processor can broadcast and no version is kept.
    data_dir: Option<DataDir>,
    tracer: Option<Tracer>,
    observer: Option<Arc<dyn Observer>>,
    /// Random, and another for each start.
    run: String,
    /// A reload can set it.
    fleet: OnceLock<Fleet>,
    /// Held through each deploy and reload, so that they happen one after another.
    changing: Mutex<()>,
    /// Never held for long.
    state: Mutex<State>,
}

struct State {
    /// What is in force. Its processors are in the slots.
    config: Config,
    slots: Vec<Arc<Slot>>,
    reload_error: Option<String>,
    needs_restart: Vec<String>,
    stopping: bool,
}

impl Prepared {
    pub fn new(
        config: Config,
        loader: Loader,
        data_dir: Option<DataDir>,
        observer: Option<Arc<dyn Observer>>,
    ) -> Result<Self, StartError> {
        let tracer = config.tracing.clone().map(|tracing| otlp::start(tracing, &config.host_id));
        let state = State {
            config: config.clone(),
            slots: Vec::new(),
            reload_error: None,
            needs_restart: Vec::new(),
            stopping: false,
        };
        let host = Host {
            loader,
            data_dir,
            tracer: tracer.transpose().map_err(system)?,
            observer,
            run: penstock_fleet::random_id(),
            fleet: OnceLock::new(),
            changing: Mutex::default(),
            state: Mutex::new(state),
        };
        let mut handlers = Vec::new();
        for processor in &config.processors {
            let (offer, telemetry) = (Offer::read(&config, processor)?, host.new_telemetry());
            let plan = config.fleet.is_none().then(|| Plan::new(&host, offer.clone(), None, None));
            let loading = match plan.transpose()?.filter(|plan| !plan.is_slow(&host.loader)) {
                Some(plan) => Loading::Done(plan.compile(&host, &telemetry)?),
                None => Loading::Later(Box::new(offer)),
            };
            handlers.push((telemetry, loading));
        }
        Ok(Self { host, handlers })
    }

    pub fn start(self) -> Result<Arc<Host>, StartError> {
        let host = Arc::new(self.host);
        let config = host.state.lock().config.clone();
        let mut slow = Vec::new();
        for (processor, (telemetry, loading)) in config.processors.iter().zip(self.handlers) {
            let slot = host.spawn(&config, processor, telemetry)?;
            match loading {
                Loading::Done(ready) => slot.adopt(ready),
                Loading::Later(offer) if config.fleet.is_some() => slot.offer(*offer),
                Loading::Later(offer) => slow.push((slot.clone(), offer)),
            }
            host.state.lock().slots.push(slot);
        }
        host.join_fleet()?;
        let compiler = host.clone();
        let compile = move || {
            let _changing = compiler.changing.lock();
            // A reload that came first has compiled a newer plan.
            for (slot, offer) in slow.into_iter().filter(|(slot, _)| slot.running().is_err()) {
                tracing::info!(
                    processor = slot.handle.name(),
                    "compiling the handler; later starts find it cached"
                );
                let plan = Plan::new(&compiler, *offer, None, None);
                match plan.and_then(|plan| plan.compile(&compiler, &slot.telemetry)) {
                    Ok(ready) => slot.adopt(ready),
                    Err(error) => slot.handle.fail(error.to_string()),
                }
            }
        };
        thread::Builder::new().name("compiler".into()).spawn(compile).map_err(system)?;
        Ok(host)
    }
}

impl Host {
    pub fn slots(&self) -> Vec<Arc<Slot>> {
        self.state.lock().slots.clone()
    }

    pub fn slot(&self, name: &str) -> Result<Arc<Slot>, Refusal> {
        let slots = self.slots();
        slots.iter().find(|slot| slot.handle.name() == name).cloned().ok_or_else(|| {
            let names: Vec<&str> = slots.iter().map(|slot| slot.handle.name()).collect();
            Refusal::not_found(
                format!("there is no processor {name}"),
                format!("name one of: {}", names.join(", ")),
            )
        })
    }

    /// Fails if an event loop is wedged.
    pub async fn status(&self) -> Result<HostStatus, Refusal> {
        let mut processors = Vec::new();
        for slot in self.slots() {
            let wedged = || {
                Refusal::unavailable(
                    format!("{}: its event loop does not answer", slot.handle.name()),
                    "restart the host",
                )
            };
            let mut status = slot.handle.status().await.ok_or_else(wedged)?;
            slot.describe(&mut status);
            processors.push(status);
        }
        let fleet = self.fleet.get().map(|fleet| fleet.link.status());
        let state = self.state.lock();
        Ok(HostStatus {
            host: state.config.host_id.clone(),
            run: self.run.clone(),
            at_ms: penstock_fleet::now_ms(),
            fleet,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            api_deploys: state.config.api_deploys,
            reload_error: state.reload_error.clone(),
            needs_restart: state.needs_restart.clone(),
            log_lines_dropped: crate::log_queue::dropped(),
            processors,
        })
    }

    /// Resolves once no processor is left running, and no reload is about to start one.
    pub async fn ended(&self) {
        let all_ended = || self.slots().iter().all(|slot| slot.handle.has_ended());
        while !self.changing.try_lock().is_some_and(|_idle| all_ended()) {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Drains, commits and leaves, within `shutdown_timeout` whatever the clients do.
    pub async fn shut_down(self: &Arc<Self>) -> Vec<(String, Ending)> {
        self.state.lock().stopping = true;
        let (slots, deadline) = (self.slots(), self.stop_deadline());
        slots.iter().for_each(|slot| slot.handle.stop(deadline));
        for slot in &slots {
            let _ = tokio::time::timeout_at(deadline.into(), slot.handle.ended()).await;
        }
        self.leave_fleet(deadline).await;
        slots.iter().map(|slot| (slot.handle.name().to_owned(), slot.handle.ending())).collect()
    }

    pub fn id(&self) -> String {
        self.state.lock().config.host_id.clone()
    }

    fn store_of(&self, processor: &str) -> Store {
        Store(self.data_dir.as_ref().map(|dir| dir.handlers(processor)))
    }

    fn stop_deadline(&self) -> Instant {
        Instant::now() + self.state.lock().config.options.shutdown_timeout.mul_f32(0.97)
    }

    fn new_telemetry(&self) -> Arc<Telemetry> {
        Arc::new(Telemetry { tracer: self.tracer.clone(), ..Telemetry::default() })
    }

    /// The processor waits for its handler, and joins its group only then.
    fn spawn(
        &self,
        config: &Config,
        processor: &ProcessorConfig,
        telemetry: Arc<Telemetry>,
    ) -> Result<Arc<Slot>, StartError> {
        let suffix = processor.options.broadcast.then(|| {
            let dir = self.data_dir.as_ref().ok_or_else(|| io::Error::other("it is not open"))?;
            dir.broadcast_suffix(&processor.name)
        });
        let suffix = suffix
            .transpose()
            .map_err(|error| StartError::DataDir(config.data_dir.clone(), error))?;
        let (data_dir, observer) = (self.data_dir.as_ref(), self.observer.clone());
        let mut spec =
            Spec::new(processor.clone(), config.buffer_share(), suffix, data_dir, observer);
        if processor.state.is_some() {
            let folder = DataDir::unopened(&config.data_dir).state_folder(&processor.name);
            spec.state = Some(Arc::new(
                folder.map_err(|error| StartError::DataDir(config.data_dir.clone(), error))?,
            ));
        }
        let logbook = KeptLogbook::open(data_dir.map(|dir| dir.logbook(&processor.name)))?;
        let handle = processor::spawn(spec).map_err(system)?;
        let slot = Slot::new(
            handle,
            processor.clone(),
            telemetry,
            self.store_of(&processor.name),
            logbook,
        );
        slot.logbook.enforce(&slot.handle)?;
        Ok(Arc::new(slot))
    }
}

fn system(error: io::Error) -> StartError {
    StartError::System(error.to_string())
}
