//! A processor's handlers, and the threads that call them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use penstock_core::{CallResult, Epoch, Report, Run, RunRecord, Score, Ticket, Time, Topic};
use penstock_sandbox::{Gate, LeaseDeadline, Pool, Pools, execute};
use tokio::runtime::Handle;

use super::handle::Message;
use super::mailbox::Mailbox;
use super::spec::{Canary, Observer, Setup, Spec};

pub struct Workers {
    runtime: Handle,
    /// Where reports go.
    mailbox: Arc<Mailbox<Message>>,
    pool: Arc<Pool>,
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
            runtime,
            mailbox: Arc::new(mailbox),
            pool: setup.pool,
            canary: setup.canary,
            retired: Vec::new(),
            lease: Arc::default(),
            gates: BTreeMap::new(),
            observer: spec.observer.clone(),
            observed: HashMap::new(),
        }
    }

    pub fn threads(&self) -> usize {
        self.runtime.metrics().num_workers()
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.pool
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
        (self.pool, self.canary) = (pool, canary);
        old.retain(|old| !self.live_pools().any(|live| Arc::ptr_eq(live, old)));
        self.retired = old;
    }

    /// Drops idle instances, and pools whose last call has ended.
    pub fn tidy(&mut self) {
        self.live_pools().for_each(|pool| pool.trim());
        for pool in self.retired.extract_if(.., |pool| Arc::strong_count(pool) == 1) {
            self.runtime.spawn_blocking(move || drop(pool));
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
        self.open_gate(epoch, old.topic.clone(), old.partition);
    }

    pub fn drop_gate(&mut self, epoch: Epoch) {
        self.gates.remove(&epoch);
    }

    pub fn start(&mut self, run: Run) {
        if self.observer.is_some() {
            let calls = run.records.iter().map(|call| ((run.epoch, call.ticket), call.clone()));
            self.observed.extend(calls);
        }
        let canary = self.canary.as_ref().map(|canary| canary.pool.clone());
        let (pools, mailbox) = (Pools { current: self.pool.clone(), canary }, self.mailbox.clone());
        let gate = self.gate(run.epoch).clone();
        let report = move |report| mailbox.post(Message::Report(report));
        self.runtime.spawn(execute(run, pools, gate, report));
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
        [&self.pool].into_iter().chain(self.canary.iter().map(|canary| &canary.pool))
    }
}
