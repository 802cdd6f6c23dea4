//! One transactional client, and the thread that makes its calls.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use penstock_core::{CommitError, Cut, CutResult, Output, ProduceError, StateFault};
use rdkafka::{ClientConfig, Offset};

use super::counts::PartitionCounts;
use super::destinations::Plan;
use super::is_routine;
use crate::raw::{Client, Kind, List, TopicHandle};
use crate::{Code, Connection, Error, Group, Member};

/// A cut's sends count as stalled when none has been answered for this long.
const STALL: Duration = Duration::from_secs(3);
/// For one request to a coordinator.
const PATIENCE: Duration = Duration::from_secs(5);
/// The deadline of the `Writer` comes sooner than this.
const COMMIT_PATIENCE: Duration = Duration::from_secs(900);

/// A cut on its way to the broker.
pub struct Job {
    pub cut: Arc<Cut>,
    pub plan: Plan,
    member: Arc<Member>,
    /// Whoever sets this first decides: the thread may then commit, or else it never will.
    is_decided: AtomicBool,
}

/// How a transaction went. A send's *token* is its index among the cut's outputs, or for a cell, the
/// number of those plus the index of its part.
#[derive(Default)]
pub struct Ending {
    pub error: Option<Error>,
    /// The commit was asked for, or may have been.
    is_in_doubt: bool,
    /// The sends that failed, or that had no answer, which is `Code::MessageTimedOut`.
    pub failures: Vec<(usize, Code)>,
    pub any_delivered: bool,
    written: Vec<Option<Range<i64>>>,
    /// The session is of no further use.
    pub is_last: bool,
}

impl Job {
    pub fn new(member: Arc<Member>, plan: Plan, cut: Arc<Cut>) -> Self {
        Self { cut, plan, member, is_decided: AtomicBool::new(false) }
    }

    pub fn abandon(&self) -> Ending {
        let (error, is_in_doubt) =
            (Some(Code::OperationTimedOut.into()), self.is_decided.swap(true, SeqCst));
        Ending { error, is_in_doubt, is_last: true, ..Ending::default() }
    }
}

impl Ending {
    pub fn result(self, faults: Vec<(usize, ProduceError)>) -> CutResult {
        match self.error.map(|error| error.code) {
            None => CutResult::Committed(self.written),
            Some(_) if self.is_in_doubt => CutResult::Unknown,
            Some(Code::OffsetMetadataTooLarge) => {
                CutResult::Aborted(CommitError::MetadataTooLarge, faults)
            }
            Some(Code::InvalidCommitOffsetSize) => {
                CutResult::Aborted(CommitError::RequestTooLarge, faults)
            }
            Some(_) => CutResult::Aborted(CommitError::Other, faults),
        }
    }
}

/// Dropping it lets the thread end, once that is done with its job.
pub struct Session {
    jobs: mpsc::Sender<Arc<Job>>,
    endings: mpsc::Receiver<Ending>,
}

impl Session {
    /// Each ending wakes the calling thread.
    pub fn open(
        config: ClientConfig,
        connection: Connection,
        has_state: bool,
        group: Arc<Group>,
    ) -> io::Result<Self> {
        let ((jobs, to_do), (done, endings)) = (mpsc::channel::<Arc<Job>>(), mpsc::channel());
        let (caller, span) = (thread::current(), tracing::Span::current());
        let report = move |ending| {
            let _ = done.send(ending);
            caller.unpark();
        };
        thread::Builder::new().name("transactions".into()).spawn(move || {
            let _span = span.entered();
            match Transactor::new(&config, connection, has_state, group) {
                Ok(transactor) => transactor.serve(&to_do, report),
                Err(error) => {
                    report(Ending { error: Some(error), is_last: true, ..Ending::default() })
                }
            }
        })?;
        Ok(Self { jobs, endings })
    }

    pub fn start(&self, job: Arc<Job>) {
        // A thread that is gone has reported why.
        let _ = self.jobs.send(job);
    }

    pub fn poll(&self) -> Option<Ending> {
        self.endings.try_recv().ok()
    }
}

struct Transactor {
    client: Arc<Client>,
    topics: HashMap<String, TopicHandle, foldhash::fast::RandomState>,
    group: Arc<Group>,
    connection: Connection,
    /// Made only for cuts that have state.
    counts: Option<PartitionCounts>,
    has_transactions: bool,
    /// By token, the sends that the client has yet to report.
    unanswered: Vec<u32>,
    unanswered_total: usize,
}

impl Transactor {
    fn new(
        config: &ClientConfig,
        connection: Connection,
        has_state: bool,
        group: Arc<Group>,
    ) -> Result<Self, Error> {
        let client = Arc::new(Client::new(
            &connection,
            config,
            Kind::Producer,
            &thread::current(),
            &group.diagnostics,
        )?);
        let has_transactions = config.get("transactional.id").is_some();
        let mut counts = None;
        thread::scope(|scope| {
            // Records wait for the first cut, so both clients connect at once.
            if has_state {
                scope.spawn(|| counts = PartitionCounts::new(&connection, &group.diagnostics).ok());
            }
            if !has_transactions {
                return Ok(());
            }
            // The first metadata ends the first connection. A request that is lost with it waits 500 ms.
            let _ = client.live_broker(Duration::from_millis(500));
            client.init_transactions(PATIENCE).inspect_err(|_| while client.poll().is_some() {})
        })?;
        let (topics, unanswered) = Default::default();
        Ok(Self {
            client,
            topics,
            group,
            connection,
            counts,
            has_transactions,
            unanswered,
            unanswered_total: 0,
        })
    }

    fn serve(mut self, jobs: &mpsc::Receiver<Arc<Job>>, report: impl Fn(Ending)) {
        for job in jobs {
            let mut ending =
                Ending { written: vec![None; job.cut.parts.len()], ..Ending::default() };
            ending.error = self.write(&job, &mut ending).err();
            drop(job);
            let goes_on = |error: &Error| {
                !ending.is_in_doubt && is_routine(error.code) && self.abort().is_ok()
            };
            ending.is_last = !ending.error.as_ref().is_none_or(goes_on);
            let is_last = ending.is_last;
            report(ending);
            if is_last {
                // Readers wait for an open transaction, and the broker would end it only much later.
                self.client.purge(true);
                while self.client.poll().is_some() {}
                return drop(self.abort());
            }
        }
    }

    fn abort(&self) -> Result<(), Error> {
        if self.has_transactions { self.client.abort_transaction(PATIENCE) } else { Ok(()) }
    }

    fn write(&mut self, job: &Job, ending: &mut Ending) -> Result<(), Error> {
        if self.has_transactions {
            self.client.begin_transaction()?;
        }
        let sent = self.send_all(job, ending);
        // The sends are under way meanwhile.
        let checked = self.check_sources(&job.cut);
        self.await_answers(job, ending)?;
        sent?;
        checked.map_err(|message| Error { code: Code::InvalidPartitions, message })?;
        let mut offsets = List::default();
        for (part, written) in job.cut.parts.iter().zip(&ending.written) {
            let Some(commit) = part.commit(written.as_ref()) else {
                ending.is_in_doubt = true;
                let message = format!("the changelog of {} has lost records", part.partition());
                return Err(Error { code: Code::LogTruncation, message });
            };
            offsets.push(&commit.partition, Offset::Offset(commit.offset), &commit.metadata);
        }
        if !self.has_transactions {
            return self.group.client.commit_now(&offsets);
        }
        self.client.send_offsets(&offsets, &job.member, PATIENCE)?;
        if job.is_decided.swap(true, SeqCst) {
            return Err(Code::OperationTimedOut.into());
        }
        // The client asks again for as long as the result is unknown.
        self.client.commit_transaction(COMMIT_PATIENCE).inspect_err(|_| ending.is_in_doubt = true)
    }

    /// See [`CutPart::is_outgrown`](penstock_core::CutPart::is_outgrown).
    fn check_sources(&mut self, cut: &Cut) -> Result<(), String> {
        let stateful = || cut.parts.iter().filter(|part| part.changelog.is_some());
        let names: BTreeSet<&str> = stateful().map(|part| &*part.partition().topic).collect();
        if names.is_empty() {
            return Ok(());
        }
        let unknown = |error| format!("no broker says how many partitions the source has: {error}");
        let names = Vec::from_iter(names.into_iter().map(String::from));
        let counts = match &mut self.counts {
            Some(counts) => counts,
            none => none.insert(
                PartitionCounts::new(&self.connection, &self.group.diagnostics).map_err(unknown)?,
            ),
        };
        for (name, partitions) in counts.ask(&names).map_err(unknown)? {
            if stateful()
                .any(|part| *part.partition().topic == name && part.is_outgrown(partitions))
            {
                return Err(StateFault::SourceGrew.to_string());
            }
        }
        Ok(())
    }

    fn send_all(&mut self, Job { cut, plan, .. }: &Job, ending: &mut Ending) -> Result<(), Error> {
        self.client.set_batch_bytes(plan.batch_bytes);
        self.unanswered = vec![0; cut.outputs.len() + cut.parts.len()];
        for (token, output) in cut.outputs.iter().enumerate() {
            let steered = plan
                .steer(output)
                .map(|partition| Output { partition: Some(partition), ..output.clone() });
            self.send(token, steered.as_ref().unwrap_or(output), ending)?;
        }
        for (token, part) in (cut.outputs.len()..).zip(&cut.parts) {
            let Some(changelog) = &part.changelog else { continue };
            let (topic, partition) = (changelog.name.to_string(), Some(part.partition().partition));
            // One record is filled in again and again, to spare its allocations.
            let mut record = Output { topic, partition, ..Output::default() };
            for (key, cell) in part.cells.iter() {
                (**key).clone_into(record.key.get_or_insert_default());
                match cell.stored() {
                    Some(bytes) => bytes.clone_into(record.value.get_or_insert_default()),
                    None => record.value = None,
                }
                self.send(token, &record, ending)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, token: usize, output: &Output, ending: &mut Ending) -> Result<(), Error> {
        if !self.topics.contains_key(&output.topic) {
            self.topics
                .insert(output.topic.clone(), TopicHandle::new(&self.client, &output.topic)?);
        }
        let sent = self.topics[&output.topic].produce(output, token);
        match &sent {
            Ok(()) => {
                (self.unanswered[token], self.unanswered_total) =
                    (self.unanswered[token] + 1, self.unanswered_total + 1)
            }
            Err(error) => ending.failures.push((token, error.code)),
        }
        sent
    }

    fn await_answers(&mut self, job: &Job, ending: &mut Ending) -> Result<(), Error> {
        let (mut deadline, mut first_failure) = (Instant::now() + STALL, None);
        loop {
            while let Some(mut event) = self.client.poll() {
                while let Some((token, code, offset)) = event.next_receipt() {
                    self.unanswered[token] -= 1;
                    self.unanswered_total -= 1;
                    if code != Code::NoError {
                        first_failure.get_or_insert(code);
                        ending.failures.push((token, code));
                    } else if let Some(part) = token.checked_sub(job.cut.outputs.len()) {
                        let known = ending.written[part].get_or_insert(offset..offset);
                        *known = known.start.min(offset)..known.end.max(offset + 1);
                    }
                    ending.any_delivered |= code == Code::NoError;
                }
                deadline = Instant::now() + STALL;
            }
            if let Some(fatal) = self.client.fatal_error() {
                return Err(fatal);
            } else if job.is_decided.load(SeqCst) {
                return Err(Code::OperationTimedOut.into());
            } else if self.unanswered_total == 0 {
                return first_failure.map_or(Ok(()), |code| Err(code.into()));
            } else if Instant::now() >= deadline {
                let silent = (0..self.unanswered.len()).filter(|&token| self.unanswered[token] > 0);
                ending.failures.extend(silent.map(|token| (token, Code::MessageTimedOut)));
                return Err(Code::MessageTimedOut.into());
            }
            thread::park_timeout(STALL / 6);
        }
    }
}
