//! A processor's handlers, and the threads that call them.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use penstock_core::{CallResult, Epoch, Report, Run, RunRecord, Score, Ticket, Time, Topic};
use penstock_sandbox::{Executor, Gate, LeaseDeadline, Pool, Reports};
use tokio::runtime::{Builder, Handle, Runtime};

use super::handle::Message;
use super::mailbox::Mailbox;
use super::spec::{Canary, Observer, Setup, Spec};

/// For look-ups, DNS and guests that compute for long. So many that one processor's stuck lookups leave
/// threads for the others.
const MAX_EXTRA_THREADS: usize = 16_384;

/// One worker for each core, shared by all of the process's processors.
pub fn threads() -> io::Result<Handle> {
    static SHARED: Mutex<Option<Runtime>> = Mutex::new(None);
    let mut shared = SHARED.lock();
    let runtime = match shared.take() {
        Some(runtime) => runtime,
        None => Builder::new_multi_thread()
            .thread_name("worker")
            .max_blocking_threads(MAX_EXTRA_THREADS)
            .thread_keep_alive(Duration::from_secs(1))
            .enable_all()
            .build()?,
    };
    Ok(shared.insert(runtime).handle().clone())
}

pub struct Workers {
    executor: Arc<Executor>,
    canary: Option<Arc<Canary>>,
    /// Earlier pools, until their last calls end. Freeing instances takes too long for a worker.
    retired: Vec<Arc<Pool>>,
    lease: Arc<LeaseDeadline>,
    /// One for each ownership, from the event that opens it to the one that releases it.
    gates: BTreeMap<Epoch, Arc<Gate>>,
    observer: Option<Arc<dyn Observer>>,
    /// Calls with workers, kept only for an observer.
    observed: HashMap<(Epoch, Ticket), RunRecord>,
}

impl Workers {
    pub fn new(runtime: Handle, setup: Setup, mailbox: Mailbox<Message>, spec: &Spec) -> Self {
        Self {
            executor: Arc::new(Executor {
                current: setup.pool,
                canary: setup.canary.as_ref().map(|canary| canary.pool.clone()),
                reports: Arc::new(mailbox),
                runtime,
            }),
            canary: setup.canary,
            retired: Vec::new(),
            lease: Arc::default(),
            gates: BTreeMap::new(),
            observer: spec.observer.clone(),
            observed: HashMap::new(),
        }
    }

    pub fn runtime(&self) -> &Handle {
        &self.executor.runtime
    }

    pub fn threads(&self) -> usize {
        self.executor.runtime.metrics().num_workers()
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.executor.current
    }

    pub fn canary(&self) -> Option<&Arc<Canary>> {
        self.canary.as_ref()
    }

    /// Every pool that may have instances.
    pub fn all_pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.live_pools().chain(&self.retired)
    }

    /// Later runs go to these. Those that are running end as they began.
    pub fn switch(&mut self, pool: Arc<Pool>, canary: Option<Arc<Canary>>) {
        let mut old: Vec<Arc<Pool>> = self.all_pools().cloned().collect();
        self.executor = Arc::new(Executor {
            current: pool,
            canary: canary.as_ref().map(|canary| canary.pool.clone()),
            reports: self.executor.reports.clone(),
            runtime: self.executor.runtime.clone(),
        });
        self.canary = canary;
        old.retain(|old| !self.live_pools().any(|live| Arc::ptr_eq(live, old)));
        self.retired = old;
    }

    /// Drops idle instances, and pools whose last call has ended.
    pub fn tidy(&mut self) {
        self.live_pools().for_each(|pool| pool.trim());
        for pool in self.retired.extract_if(.., |pool| Arc::strong_count(pool) == 1) {
            self.executor.runtime.spawn_blocking(move || drop(pool));
        }
    }

    pub fn set_lease(&self, until: Time) {
        self.lease.set(until);
    }

    pub fn open_gate(&mut self, epoch: Epoch, topic: Arc<Topic>, partition: i32) {
        self.gates.insert(epoch, Arc::new(Gate::new(topic, partition, self.lease.clone())));
    }

    pub fn gate(&self, epoch: Epoch) -> &Arc<Gate> {
        &self.gates[&epoch]
    }

    /// Interrupts the calls that hold the ownership's gate, and gives later ones an open gate.
    pub fn interrupt(&mut self, epoch: Epoch) {
        let old = self.gate(epoch).clone();
        old.interrupt();
        self.all_pools().for_each(|pool| pool.alert());
        self.open_gate(epoch, old.topic.clone(), old.partition);
    }

    pub fn drop_gate(&mut self, epoch: Epoch) {
        self.gates.remove(&epoch);
    }

    pub fn start(&mut self, runs: impl Iterator<Item = Run>) {
        self.executor.start(runs.map(|run| {
            if self.observer.is_some() {
                let calls = run.records.iter().map(|call| ((run.epoch, call.ticket), call.clone()));
                self.observed.extend(calls);
            }
            let gate = self.gates[&run.epoch].clone();
            (run, gate)
        }));
    }

    /// Shows a report's verdicts to the observer, if there is one.
    pub fn observe(&mut self, report: &Report) {
        let Some(observer) = &self.observer else { return };
        let partition = self.gates.get(&report.epoch).map(|gate| gate.topic_partition());
        for (ticket, result) in &report.results {
            let call = self.observed.remove(&(report.epoch, *ticket));
            if let (Some(at), Some(call), CallResult::Decided(outcome)) = (&partition, call, result)
            {
                observer.call(at, &call, outcome);
            }
        }
    }

    pub fn publish_score(&self, score: Score) {
        self.canary.iter().for_each(|canary| *canary.score.lock() = score);
    }

    fn live_pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        [&self.executor.current].into_iter().chain(&self.executor.canary)
    }
}

/// The threads outlive the processor, so its calls have to be ended.
impl Drop for Workers {
    fn drop(&mut self) {
        self.lease.set(Time::ZERO);
        self.all_pools().for_each(|pool| pool.alert());
    }
}

impl Reports for Mailbox<Message> {
    fn send(&self, report: Report) {
        self.leave(Message::Report(report));
    }

    fn flush(&self) {
        self.wake();
    }
}
