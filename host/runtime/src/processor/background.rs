//! Blocking work of a processor, on threads that all processors share. An idle one then holds none.

use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use tokio::runtime::Handle;

/// State that one job at a time works with.
pub struct Background<T> {
    threads: Handle,
    /// `None` while a job has it.
    state: Arc<Mutex<Option<T>>>,
}

impl<T: Send + 'static> Background<T> {
    pub fn new(threads: &Handle, state: T) -> Self {
        Self { threads: threads.clone(), state: Arc::new(Mutex::new(Some(state))) }
    }

    pub fn is_free(&self) -> bool {
        self.state.lock().is_some()
    }

    /// Does nothing unless it [is free](Self::is_free). The calling thread is woken once it is again.
    pub fn start(&self, job: impl FnOnce(&mut T) + Send + 'static) {
        let Some(mut state) = self.state.lock().take() else { return };
        let (home, caller, span) =
            (self.state.clone(), thread::current(), tracing::Span::current());
        self.threads.spawn_blocking(move || {
            span.in_scope(|| job(&mut state));
            *home.lock() = Some(state);
            caller.unpark();
        });
    }
}
