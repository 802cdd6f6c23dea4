//! One processor: an event loop on its own thread, with its own clients.

mod background;
mod changelogs;
mod clients;
mod database;
mod driver;
mod handle;
mod journal;
mod lag;
mod log_ends;
mod lookups;
mod mailbox;
mod note_keeper;
mod spec;
mod state;
mod topic_watch;
mod workers;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use self::driver::Driver;
pub use self::handle::{Ending, ProcessorHandle};
use self::handle::{Published, await_handler};
use self::mailbox::Mailbox;
pub use self::spec::Observer;
pub(crate) use self::spec::{Canary, Setup, Spec};
use self::workers::Workers;
pub(crate) use self::workers::threads;

pub(crate) fn spawn(spec: Spec) -> io::Result<ProcessorHandle> {
    let workers = workers::threads()?;
    let name = spec.config.name.clone();
    let published = Arc::new(Published::new(&spec));
    let (sender, inbox) = mpsc::channel();
    let (shared, own_sender) = (published.clone(), sender.clone());
    let thread = thread::Builder::new().name("event-loop".into()).spawn(move || {
        let _span = tracing::error_span!("processor", processor = spec.config.name).entered();
        let mailbox = Mailbox::new(own_sender, thread::current());
        let run = || {
            if let Some(setup) = await_handler(&inbox, &shared) {
                let spec = spec.with(&setup);
                let workers = Workers::new(workers, *setup, mailbox, &spec);
                Driver::new(spec, workers, inbox, shared.clone()).run();
            }
        };
        if std::panic::catch_unwind(AssertUnwindSafe(run)).is_err() {
            tracing::error!("failed: the event loop panicked");
            shared.failed("the event loop panicked".to_owned());
        }
        shared.end();
    })?;
    Ok(ProcessorHandle::new(name, Mailbox::new(sender, thread.thread().clone()), published))
}
