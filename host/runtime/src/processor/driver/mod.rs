//! The event loop. It decides nothing about delivery: it tells the core what the clients and the
//! workers say, and carries out what the core asks for.

mod actions;
mod group;
mod lifecycle;
mod operator;
mod rounds;
mod status;

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use penstock_core::{Processor, Report, SendId, StoreAnswer};
use penstock_kafka::{Code, Diagnostics, Error, Fetched, Producer};

use self::lifecycle::Lifecycle;
use self::rounds::Rounds;
use super::clients::Clients;
use super::database::{Answer, DatabaseClient};
use super::handle::{Message, Published};
use super::journal::Journal;
use super::lookups::Topics;
use super::spec::Spec;
use super::state::StateThread;
use super::workers::Workers;

/// The slots that this many reports free are filled before the next are read, so that the workers
/// do not wait for a whole wave of them.
const REPORTS_AT_ONCE: usize = 32;
/// Each report leads to another, so without a limit the loop might never get to its other work.
const MESSAGES_AT_ONCE: usize = 8 * REPORTS_AT_ONCE;

pub struct Driver {
    spec: Arc<Spec>,
    core: Processor,
    workers: Workers,
    /// `None` between a fatal client error and the next try.
    clients: Option<Clients>,
    producer: Producer<SendId>,
    /// Started by the core's first request.
    store: Option<StateThread>,
    database: Option<DatabaseClient>,
    inbox: mpsc::Receiver<Message>,
    /// For the log and the status. `None` until the cluster has first answered.
    topics: Option<Topics>,
    life: Lifecycle,
    rounds: Rounds,
    /// Since the rounds were last timed.
    has_pulled: bool,
    /// Whether the producer was made ahead of its first send.
    is_warm: bool,
    /// Random, so that the name of an ownership fits no other event loop's.
    id: u64,
    journal: Journal,
    diagnostics: Arc<Diagnostics>,
    published: Arc<Published>,
    /// Membership, topics or ownerships changed in this turn, so the state may have too.
    changed: bool,
}

impl Driver {
    pub fn new(
        spec: Arc<Spec>,
        workers: Workers,
        inbox: mpsc::Receiver<Message>,
        published: Arc<Published>,
    ) -> Self {
        let settings = spec.core_settings(workers.pool().handler(), workers.threads());
        let mut core = Processor::new(settings, penstock_clock::now(), fastrand::u64(..));
        core.set_canary(workers.canary().map(|canary| canary.entry.percent));
        core.set_paused(published.starts_paused.load(Ordering::SeqCst));
        let diagnostics = Arc::default();
        Self {
            producer: Producer::new(&spec.config.connection, &thread::current(), &diagnostics),
            database: spec
                .config
                .grants
                .database
                .clone()
                .map(|it| DatabaseClient::new(it, workers.runtime())),
            spec,
            core,
            workers,
            clients: None,
            store: None,
            inbox,
            topics: None,
            life: Lifecycle::default(),
            rounds: Rounds::new(),
            has_pulled: false,
            is_warm: false,
            id: fastrand::u64(..),
            journal: Journal::default(),
            diagnostics,
            published,
            changed: true,
        }
    }

    pub fn run(mut self) {
        let mut next_chores = Instant::now();
        while !self.life.is_over() {
            let now = Instant::now();
            self.core.handle_time(penstock_clock::now());
            if let Err(error) = self.turn() {
                self.replace_clients(&error.to_string());
            }
            self.core.canary_score().into_iter().for_each(|it| self.workers.publish_score(it));
            if self.time_rounds(now) || now >= next_chores {
                next_chores = now + self.rounds.chores();
                self.do_chores(now);
            }
            if std::mem::take(&mut self.changed) {
                self.reconcile(now);
                // What changed may have left the membership or the core with more to say.
                continue;
            }
            let backlog = self.clients.as_ref().is_some_and(|clients| clients.fetcher.has_more());
            if backlog && !std::mem::replace(&mut self.is_warm, true) {
                self.warm_producer();
            }
            if !(backlog && self.core.wants_records()) {
                let to_chores = next_chores.saturating_duration_since(Instant::now());
                thread::park_timeout(
                    self.core.next_timeout().since(penstock_clock::now()).min(to_chores),
                );
            }
        }
        *self.published.last_status.lock() = self.status();
    }

    /// Returns whether their intervals have changed.
    fn time_rounds(&mut self, now: Instant) -> bool {
        let is_busy = std::mem::take(&mut self.has_pulled)
            || self.core.buffered_bytes() > 0
            || !self.life.is_well()
            || self.topics.as_ref().is_none_or(|topics| !topics.missing.is_empty());
        let change = self.rounds.observe(is_busy, now);
        if let Some(clients) = &mut self.clients {
            change.into_iter().for_each(|is_quiet| clients.fetcher.set_quiet(is_quiet));
            clients.lookups.keep_up(now, self.rounds.lookups());
        }
        change.is_some()
    }

    /// A producer has several threads, so one is made ahead of its first send only for a backlog.
    fn warm_producer(&mut self) {
        let config = &self.spec.config;
        if !config.is_exactly_once()
            && config.grants.outputs.as_ref().is_none_or(|topics| topics.entries().next().is_some())
        {
            // A failure here comes back with the first send, which reports it.
            let _ = self.producer.warm_up();
        }
    }

    fn turn(&mut self) -> Result<(), Error> {
        self.poll_group();
        while let Some((epoch, answer)) = self.store.as_ref().and_then(StateThread::poll) {
            self.changed |= matches!(answer, StoreAnswer::Restored | StoreAnswer::Failed(_));
            self.core.handle_store(epoch, answer);
        }
        while let Some(answer) = self.database.as_ref().and_then(DatabaseClient::poll) {
            match answer {
                Answer::Written(id, result) => self.core.handle_written(id, result),
                Answer::Fenced(question, fenced) => {
                    self.core.handle_fenced(&question, fenced);
                    self.changed = true;
                }
            }
        }
        for left in (0..MESSAGES_AT_ONCE).rev() {
            let Ok(message) = self.inbox.try_recv() else { break };
            if left == 0 {
                thread::current().unpark();
            }
            match message {
                Message::Report(report) => {
                    self.take_report(report);
                    if left.is_multiple_of(REPORTS_AT_ONCE) {
                        self.act()?;
                    }
                }
                Message::Status(reply) => drop(reply.send(self.status())),
                Message::Switch(setup) => self.switch(*setup),
                Message::SetPaused(paused, reply) => {
                    self.core.set_paused(paused);
                    self.changed = true;
                    let _ = reply.send(());
                }
                Message::ListHeld(reply) => drop(reply.send(self.held())),
                Message::Remedy(remedy, chosen, reply) => {
                    _ = reply.send(self.remedy(&remedy, chosen))
                }
                Message::Fail(reason) => self.fail(reason),
                Message::Stop(deadline) => self.stop(deadline),
            }
        }
        self.producer.poll(|id, result| self.core.handle_produced(id, result));
        self.producer.poll_stalls(|id, reason| self.core.handle_stalled(id, reason));
        self.act()?;
        if self.core.wants_records() && self.pull()? {
            self.has_pulled = true;
            self.act()?;
        }
        Ok(())
    }

    /// Returns whether anything had been fetched.
    fn pull(&mut self) -> Result<bool, Error> {
        let Some(clients) = &mut self.clients else {
            return Ok(false);
        };
        let mut any = false;
        clients.fetcher.pull(|epoch, fetched| {
            any = true;
            match fetched {
                Fetched::Records(records) => self.core.handle_records(epoch, records),
                Fetched::End(offset) => self.core.handle_position(epoch, offset),
                Fetched::Reconnected => self.core.handle_reconnect(epoch),
                Fetched::Failed(error) => {
                    // An offset that is out of range is logged once the log's range is known.
                    if error.code != Code::AutoOffsetReset {
                        let at = self.workers.gate(epoch).topic_partition();
                        let warning = format!("cannot fetch {at}, and will try again: {error}");
                        self.diagnostics.warn("fetch", &warning);
                    }
                    self.core.handle_fetch_failed(epoch);
                }
            }
        })?;
        Ok(any)
    }

    fn take_report(&mut self, report: Report) {
        self.workers.observe(&report);
        self.core.handle_report(report);
    }

    fn do_chores(&mut self, now: Instant) {
        self.workers.tidy();
        self.spec.config.grants.database.iter().for_each(|database| database.trim());
        if let Some(clients) = &mut self.clients {
            clients.lag.watch(
                (now, self.rounds.lag()),
                self.core.partitions().map(|(_, partition)| partition),
            );
        }
        if let Some(Err(error)) = self.clients.as_ref().map(|clients| clients.fetcher.poll()) {
            self.replace_clients(&error.to_string());
        }
        if self.journal.wants_holdups(now) {
            let status = self.status();
            self.journal.holdups(&status.partitions);
        }
        self.changed = true;
    }
}
