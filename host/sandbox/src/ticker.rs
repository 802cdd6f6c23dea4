//! The thread that makes a computing guest yield. It sleeps while no worker is busy.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(5);

pub struct Ticker {
    state: Arc<State>,
    thread: Thread,
}

#[derive(Default)]
struct State {
    busy: AtomicUsize,
    parked: AtomicBool,
    stopped: AtomicBool,
}

/// Keeps the ticks coming.
pub struct Busy<'a>(&'a State);

impl Ticker {
    pub fn start(engine: &Engine) -> io::Result<Self> {
        let state = Arc::new(State::default());
        let (engine, shared) = (engine.clone(), state.clone());
        let thread = thread::Builder::new().name("ticker".into()).spawn(move || {
            while !shared.stopped.load(SeqCst) {
                thread::sleep(TICK);
                engine.increment_epoch();
                shared.parked.store(true, SeqCst);
                if shared.busy.load(SeqCst) == 0 {
                    thread::park();
                }
                shared.parked.store(false, SeqCst);
            }
        })?;
        Ok(Self { state, thread: thread.thread().clone() })
    }

    pub fn busy(&self) -> Busy<'_> {
        self.state.busy.fetch_add(1, SeqCst);
        if self.state.parked.load(SeqCst) {
            self.thread.unpark();
        }
        Busy(&self.state)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.busy.fetch_sub(1, SeqCst);
    }
}
