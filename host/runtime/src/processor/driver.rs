//! The event loop, and the path that records take through it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use penstock_core::{
    Call, CallResult, Committed, Epoch, Event, Processor, Record, Report, SendId, Ticket, Time,
    TopicPartition,
};
use penstock_kafka::{Diagnostics, Error, Fetched, Manner, Producer, Timers};
use penstock_sandbox::{LeaseDeadline, Pool, Pools, execute};

use super::claims::Claims;
use super::handle::{Canary, Mailbox, Message, Published};
use super::journal::Journal;
use super::lifecycle::Lifecycle;
use super::operator::core_settings;
use super::scout::Topics;
use super::session::Session;
use super::{Setup, Spec};

/// How often the loop looks after things that no event announces.
const CHORE_INTERVAL: Duration = Duration::from_millis(250);

pub struct Driver {
    pub spec: Arc<Spec>,
    pub pool: Arc<Pool>,
    pub canary: Option<Arc<Canary>>,
    /// Earlier pools, until their last calls end. Freeing instances takes too long for a worker.
    pub retired: Vec<Arc<Pool>>,
    /// Since when an operator has paused it.
    pub paused: Option<Instant>,
    pub core: Processor,
    pub claims: Claims,
    /// `None` between a fatal client error and the next try.
    pub session: Option<Session>,
    /// `None` until the cluster has first answered.
    pub topics: Option<Topics>,
    pub life: Lifecycle,
    pub journal: Journal,
    /// What the membership was last told.
    pub subscribed: BTreeMap<Arc<str>, i32>,
    pub lease: Arc<LeaseDeadline>,
    /// The last lease from the membership, which also covers partitions that open later.
    pub vouched_until: Time,
    /// The group's, which under KIP-848 the broker dictates.
    pub timers: Timers,
    pub diagnostics: Arc<Diagnostics>,
    pub published: Arc<Published>,
    /// A broadcast group can be pruned while its host is cut off. It then goes on from these.
    pub own_commits: HashMap<TopicPartition, Committed>,
    /// Membership, topics or ownerships changed in this turn.
    pub changed: bool,
    producer: Producer<SendId>,
    pub workers: tokio::runtime::Handle,
    mailbox: Arc<Mailbox<Message>>,
    inbox: mpsc::Receiver<Message>,
    /// Calls with workers, kept only for an observer.
    observed: HashMap<(Epoch, Ticket), Call>,
}

impl Driver {
    pub fn new(
        spec: Arc<Spec>,
        setup: Setup,
        workers: tokio::runtime::Handle,
        mailbox: Mailbox<Message>,
        inbox: mpsc::Receiver<Message>,
        published: Arc<Published>,
    ) -> Self {
        let (config, Setup { pool, canary, .. }) = (&spec.config, setup);
        let settings = core_settings(&spec, &pool, &workers);
        let diagnostics = Arc::default();
        let mut core = Processor::new(settings, penstock_clock::now(), fastrand::u64(..));
        core.set_canary(canary.as_ref().map(|canary| canary.percent));
        Self {
            core,
            claims: Claims::default(),
            session: None,
            topics: None,
            life: Lifecycle::default(),
            journal: Journal::default(),
            subscribed: BTreeMap::new(),
            lease: Arc::default(),
            vouched_until: Time::ZERO,
            timers: Timers::configured(&config.connection, config.protocol.kafka()),
            producer: Producer::new(&config.connection, &thread::current(), &diagnostics),
            own_commits: HashMap::new(),
            changed: true,
            mailbox: Arc::new(mailbox),
            observed: HashMap::new(),
            spec,
            pool,
            canary,
            retired: Vec::new(),
            paused: None,
            diagnostics,
            published,
            workers,
            inbox,
        }
    }

    pub fn run(mut self) {
        let config = &self.spec.config;
        if config.dead_letter_topic.is_some()
            || config.grants.outputs.as_ref().is_none_or(|o| !o.is_empty())
        {
            // A failure here comes back with the first send, which reports it.
            let _ = self.producer.warm_up();
        }
        let mut next_chores = Instant::now();
        while !self.life.is_over() {
            let now = Instant::now();
            self.core.handle_time(penstock_clock::now());
            if let Err(error) = self.turn() {
                self.break_session(&error.to_string());
            }
            if now >= next_chores {
                next_chores = now + CHORE_INTERVAL;
                self.do_chores(now);
            }
            if std::mem::take(&mut self.changed) {
                self.reconcile(now);
                // What changed may have left the membership or the core with more to say.
                continue;
            }
            let backlog = self.session.as_ref().is_some_and(|session| session.fetcher.has_more());
            if !(backlog && self.core.wants_records()) {
                let to_chores = next_chores.saturating_duration_since(Instant::now());
                thread::park_timeout(
                    self.core.next_timeout().since(penstock_clock::now()).min(to_chores),
                );
            }
        }
        *self.published.last_status.lock() = self.snapshot();
    }

    fn turn(&mut self) -> Result<(), Error> {
        self.poll_control();
        while let Ok(message) = self.inbox.try_recv() {
            match message {
                Message::Report(report) => self.take_report(report),
                Message::Status(reply) => drop(reply.send(self.snapshot())),
                Message::Switch(setup) => self.switch(*setup),
                Message::Errand(errand) => errand(self),
                Message::Fail(reason) => self.fail(reason),
                Message::Stop(deadline) => self.stop(deadline),
            }
        }
        self.producer.poll(|id, result| self.core.handle_produced(id, result));
        self.producer.poll_stalls(|id, reason| self.core.handle_stalled(id, reason));
        self.act()?;
        if self.core.wants_records() && self.pull()? {
            self.act()?;
        }
        Ok(())
    }

    /// Returns whether anything had been fetched.
    fn pull(&mut self) -> Result<bool, Error> {
        let Some(session) = &mut self.session else {
            return Ok(false);
        };
        let (mut any, mut failures) = (false, Vec::new());
        let is_private = |epoch| {
            self.claims
                .find(epoch)
                .is_some_and(|owned| self.spec.config.is_private(&owned.partition.topic))
        };
        session.fetcher.pull(|epoch, fetched| {
            any = true;
            match fetched {
                Fetched::Records(records) if is_private(epoch) => {
                    self.core.handle_records(epoch, records.map(Record::unwrapped))
                }
                Fetched::Records(records) => self.core.handle_records(epoch, records),
                Fetched::End(offset) => self.core.handle_position(epoch, offset),
                Fetched::Reconnected => self.core.handle_reconnect(epoch),
                Fetched::Failed(error) => failures.push((epoch, error)),
            }
        })?;
        for (epoch, error) in failures {
            self.fetch_failed(epoch, &error);
        }
        Ok(any)
    }

    fn act(&mut self) -> Result<(), Error> {
        // A send that fails at once can give rise to further events.
        loop {
            while let Some(event) = self.core.poll_event() {
                self.carry_out(event)?;
            }
            if !self.produce() {
                break;
            }
        }
        self.lease.set(self.core.lease_until());
        self.dispatch();
        if let Some(session) = &mut self.session
            && let Some(commits) = self.core.poll_commit()
        {
            let entries =
                commits.iter().map(|commit| (&self.claims.get(commit.epoch).partition, commit));
            if self.spec.config.options.broadcast {
                self.own_commits.extend(entries.clone().map(|(partition, commit)| {
                    let metadata = commit.metadata.clone().into();
                    (partition.clone(), Committed { offset: commit.offset, metadata })
                }));
            }
            session.committer.send(entries);
        }
        Ok(())
    }

    fn carry_out(&mut self, event: Event) -> Result<(), Error> {
        let fetcher = self.session.as_mut().map(|session| &mut session.fetcher);
        match (event, fetcher) {
            (Event::Fetch(epoch, from), Some(fetcher)) => {
                let owned = self.claims.get(epoch);
                fetcher.start((&owned.partition, owned.gate.topic.id), epoch, from)?
            }
            (Event::StopFetch(epoch), Some(fetcher)) => {
                fetcher.stop(&self.claims.get(epoch).partition)?
            }
            (Event::Fetch(..) | Event::StopFetch(_), None) => {}
            (Event::FindLog(epoch), _) => {
                self.claims.ask_later(&self.claims.get(epoch).partition.clone())
            }
            (Event::Reset(epoch, warning), _) => {
                self.journal.start_warning(&self.claims.get(epoch).partition, &warning)
            }
            (Event::Truncated(epoch, offsets), _) => {
                self.journal.truncated(&self.claims.get(epoch).partition, &offsets)
            }
            (Event::MetadataLimit(bytes), _) => tracing::warn!(
                "commits now carry up to {bytes} bytes of metadata, to fit the broker's offset.metadata.max.bytes"
            ),
            (Event::Halt(epoch), _) => self.claims.get(epoch).gate.halt(),
            (Event::Interrupt(epoch), _) => self.claims.interrupt(epoch, &self.lease),
            (Event::PurgeOutputs, _) => {
                self.producer.purge();
                self.producer.poll(|id, result| self.core.handle_produced(id, result));
            }
            (Event::Released(epoch, release), _) => self.released(epoch, release),
            (Event::LeaseExpired, _) => {
                self.journal.lease_expired();
                self.changed = true;
            }
            (Event::LeaseRegained, _) => {
                tracing::info!("the lease is renewed, and work goes on");
                self.changed = true;
            }
            (Event::BreakerOpened, _) => tracing::warn!(
                "the breaker is open: calls fail across many keys, so only probes run, and they spend no attempts"
            ),
            (Event::BreakerClosed, _) => {
                tracing::info!("the breaker is closed, and concurrency grows back")
            }
            (Event::Notice(epoch, offset, notice), _) => {
                let partition = &self.claims.get(epoch).partition;
                match &self.spec.observer {
                    Some(observer) => observer.notice(partition, offset, &notice),
                    None => self.journal.notice(partition, offset, &notice),
                }
            }
        }
        Ok(())
    }

    /// Returns whether any send failed at once.
    fn produce(&mut self) -> bool {
        let mut failed = false;
        while let Some(produce) = self.core.poll_produce() {
            let id = produce.id;
            let manner = match (produce.alone, produce.is_copy) {
                (false, _) => Manner::Batched,
                (true, false) => Manner::Alone,
                (true, true) => Manner::AloneAndFitted,
            };
            if let Err(error) = self.producer.send(id, produce.output, manner) {
                self.core.handle_produced(id, Err(error));
                failed = true;
            }
        }
        failed
    }

    fn dispatch(&mut self) {
        while let Some(run) = self.core.poll_run() {
            if self.spec.observer.is_some() {
                self.observed
                    .extend(run.calls.iter().map(|call| ((run.epoch, call.ticket), call.clone())));
            }
            let gate = self.claims.get(run.epoch).gate.clone();
            let mailbox = self.mailbox.clone();
            let report = move |report| mailbox.post(Message::Report(report));
            let canary = self.canary.as_ref().map(|canary| canary.pool.clone());
            let pools = Pools { current: self.pool.clone(), canary };
            self.workers.spawn(execute(run, pools, gate, report));
        }
    }

    fn take_report(&mut self, report: Report) {
        if let Some(observer) = &self.spec.observer {
            let owned = self.claims.owned().find(|(epoch, _)| *epoch == report.epoch);
            for (ticket, result) in &report.results {
                let call = self.observed.remove(&(report.epoch, *ticket));
                if let (Some((_, owned)), Some(call), CallResult::Returned(outcome)) =
                    (owned, call, result)
                {
                    observer.call(&owned.partition, &call, outcome);
                }
            }
        }
        self.core.handle_report(report);
        if let Some((canary, score)) = self.canary.as_ref().zip(self.core.canary_score()) {
            *canary.score.lock() = score;
        }
    }

    fn do_chores(&mut self, now: Instant) {
        self.tend_pools();
        if let Some(session) = &mut self.session {
            session.lag.watch(now, self.claims.owned().map(|(_, owned)| &owned.partition));
        }
        if let Some(Err(error)) = self.session.as_ref().map(|session| session.fetcher.poll()) {
            self.break_session(&error.to_string());
        }
        if self.journal.wants_holdups(now) {
            let status = self.snapshot();
            self.journal.holdups(&status.partitions);
        }
        self.changed = true;
    }
}
