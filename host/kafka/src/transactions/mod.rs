//! Writes cuts, each in one transaction.
//!
//! The client's calls block, and some outlast their timeouts. So they are made on a thread, and a
//! [`Writer`] keeps a deadline of its own. When that passes, or anything fails in a way that is not
//! routine, the thread is left behind with its client. The next has another `transactional.id`,
//! since a transaction that touched a dead partition holds up its id until that partition is back.

mod counts;
mod destinations;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use penstock_core::{CommitError, Cut, CutResult, Outlook, Output};

use self::destinations::Destinations;
use self::session::{Ending, Job, Session};
use crate::properties::Mode;
use crate::raw::{Client, Kind};
use crate::{Code, Connection, Diagnostics, Error, Group, Member};

/// What a transaction may take beyond the broker's own timeout, before the host stops waiting.
const GRACE: Duration = Duration::from_secs(2);
/// Transactions that fail for this long are an error in the status. A rebalance aborts a few.
const TROUBLE_AFTER: Duration = Duration::from_secs(3);

pub struct Writer {
    group: Arc<Group>,
    connection: Connection,
    has_transactions: bool,
    /// By whether they compress.
    sessions: BTreeMap<bool, Session>,
    destinations: Destinations,
    /// The cut that is being written, and when to stop waiting for it.
    writing: Option<(Arc<Job>, Instant)>,
    /// The result of a cut that was never begun.
    refused: Option<CutResult>,
    /// Since when transactions have failed, and why the last one did.
    failing: Option<(Instant, String)>,
}

impl Writer {
    /// Without `has_transactions` it makes plain sends and commits, as the embedded broker needs.
    pub fn new(group: Arc<Group>, connection: &Connection, has_transactions: bool) -> Self {
        Self {
            destinations: Destinations::new(connection),
            group,
            connection: connection.clone(),
            has_transactions,
            sessions: BTreeMap::new(),
            writing: None,
            refused: None,
            failing: None,
        }
    }

    /// See [`Forecast`](penstock_core::Forecast).
    pub fn forecast(&mut self, output: &Output, is_copy: bool) -> Outlook {
        match self.destinations.forecast(output, is_copy) {
            // The embedded broker creates a topic when it is first written.
            Outlook::Failed(_) if !self.has_transactions => Outlook::Clear,
            outlook => outlook,
        }
    }

    /// With no `member`, the cut is aborted. Its result wakes the calling thread.
    pub fn write(&mut self, cut: Arc<Cut>, member: Option<Arc<Member>>) {
        let started = member
            .ok_or("the group has no place for this host right now".to_owned())
            .and_then(|member| {
                let job = Arc::new(Job::new(member, self.destinations.plan(&cut), cut));
                self.session(&job.cut)?.start(job.clone());
                Ok(job)
            });
        match started {
            Ok(job) => {
                self.writing =
                    Some((job, Instant::now() + self.connection.transaction_timeout() + GRACE))
            }
            Err(reason) => {
                self.failed(reason);
                self.refused = Some(CutResult::Aborted(CommitError::Other, Vec::new()));
                std::thread::current().unpark();
            }
        }
    }

    pub fn poll(&mut self) -> Option<CutResult> {
        self.destinations.poll(&self.group.client);
        let Some((job, deadline)) = self.writing.clone() else { return self.refused.take() };
        let ending = match self.sessions[&job.cut.may_compress].poll() {
            Some(ending) => ending,
            None if Instant::now() < deadline => return None,
            None => job.abandon(),
        };
        self.writing = None;
        Some(self.end(&job, ending))
    }

    /// Gives up on the cut that is being written, if any.
    pub fn abandon(&mut self) -> Option<CutResult> {
        self.writing.take().map(|(job, _)| job.abandon().result(Vec::new())).or(self.refused.take())
    }

    /// Why transactions keep failing, if they do.
    pub fn trouble(&self) -> Option<String> {
        let (since, reason) = self.failing.as_ref()?;
        (since.elapsed() >= TROUBLE_AFTER).then(|| format!("transactions fail: {reason}"))
    }

    /// Nothing is left to write, so nothing would tell that the trouble has ended.
    pub fn forget_trouble(&mut self) {
        self.failing = None;
    }

    fn end(&mut self, job: &Job, ending: Ending) -> CutResult {
        if ending.is_last {
            self.sessions.remove(&job.cut.may_compress);
        }
        let faults = self.destinations.learn(job, &ending);
        match &ending.error {
            // Those records say what is wrong, and the next cut leaves them out.
            Some(_) if !faults.is_empty() => {}
            Some(error) if is_routine(error.code) => self.failed(explain(error, &self.group.id)),
            Some(error) => {
                let reason = explain(error, &self.group.id);
                self.group.diagnostics.warn(
                    "transaction",
                    &format!("a transaction failed, and is tried again: {reason}"),
                );
                self.failed(reason);
            }
            None => self.failing = None,
        }
        ending.result(faults)
    }

    fn failed(&mut self, reason: String) {
        let since = self.failing.take().map_or_else(Instant::now, |(since, _)| since);
        self.failing = Some((since, reason));
    }

    fn session(&mut self, cut: &Cut) -> Result<&Session, String> {
        let compresses = cut.may_compress;
        if !self.sessions.contains_key(&compresses) {
            let id = self.has_transactions.then_some(&*self.group.id);
            let mode = if compresses {
                Mode::Compressed
            } else {
                Mode::Batching(self.connection.batch_bytes())
            };
            let session = Session::open(
                self.connection.cut_writer(mode, id),
                self.connection.clone(),
                cut.parts.iter().any(|part| part.changelog.is_some()),
                self.group.clone(),
            );
            self.sessions.insert(compresses, session.map_err(|error| error.to_string())?);
        }
        Ok(&self.sessions[&compresses])
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.abandon();
    }
}

/// Whether the cluster would let this group's hosts write transactions. The error says what to repair.
pub fn try_transactions(connection: &Connection, group: &str) -> Result<(), String> {
    let config = connection.cut_writer(Mode::Alone, Some(group));
    let client = Client::new(
        connection,
        &config,
        Kind::Producer,
        &std::thread::current(),
        &Arc::<Diagnostics>::default(),
    );
    let tried = client.and_then(|client| {
        let tried = client.init_transactions(Duration::from_secs(15));
        crate::discard(client);
        tried
    });
    tried.map_err(|error| explain(&error, group))
}

/// After these, the transaction can be aborted and its client used on.
fn is_routine(code: Code) -> bool {
    matches!(
        code,
        Code::IllegalGeneration
            | Code::UnknownMemberId
            | Code::StaleMemberEpoch
            | Code::RebalanceInProgress
            | Code::OffsetMetadataTooLarge
            | Code::InvalidCommitOffsetSize
            | Code::InvalidPartitions
    )
}

fn explain(error: &Error, group: &str) -> String {
    match error.code {
        Code::TransactionalIdAuthorizationFailed => {
            format!(
                "transactions are denied; allow Write on the transactional ids with the prefix {group}."
            )
        }
        Code::InvalidTransactionTimeout => {
            "transaction.timeout.ms is above the broker's transaction.max.timeout.ms; lower it"
                .to_owned()
        }
        Code::CoordinatorNotAvailable | Code::OperationTimedOut => format!(
            "no coordinator answers ({error}); if none ever has, see that transaction.state.log.replication.factor is at most the number of brokers"
        ),
        _ => error.to_string(),
    }
}
