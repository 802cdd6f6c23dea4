//! The connections that a processor's queries and writes share.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::Error;
use crate::pipeline::Session;
use crate::rows::Kind;
use crate::{Address, Options, login};

/// Shorter than firewalls keep a quiet connection.
const IDLE_LIFETIME: Duration = Duration::from_secs(60);
/// After a failure to connect, others get the same error for this long. Each try can take seconds.
const FAILURE_LIFETIME: Duration = Duration::from_millis(200);
/// How long the server may be silent beyond `statement_timeout`.
const GRACE: Duration = Duration::from_secs(5);
/// A wait for a lock ends before it could count as a statement's timeout, and at most after this.
const LOCK_TIMEOUT: Duration = Duration::from_secs(7);
/// Writes of many records can each hold rows that the other needs. The server would take a second to see that.
const SHORT_LOCK_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Pool {
    pub address: Address,
    pub options: Options,
    permits: Arc<Semaphore>,
    waiting: AtomicUsize,
    /// Whether the last login met no pooler.
    is_direct: AtomicBool,
    state: Mutex<State>,
    /// By a type's id: its kind, and whether it is an array of that.
    pub types: Mutex<HashMap<u32, (Kind, bool)>>,
}

#[derive(Default)]
struct State {
    /// Each with when it was last used. The newest is last.
    idle: Vec<(Session, Instant)>,
    /// Statements that were prepared under an earlier one may be for a table that has changed.
    generation: u64,
    failure: Option<(Error, Instant)>,
    last_reaping: Option<Instant>,
}

/// A session, which goes back to its pool unless it was left in the middle of something.
pub struct Lease {
    session: Option<Session>,
    pool: Arc<Pool>,
    generation: u64,
    /// It was open before, so it may have been closed meanwhile.
    pub is_reused: bool,
    pub is_spent: bool,
    _permit: OwnedSemaphorePermit,
}

struct Waiter<'a>(&'a AtomicUsize);

impl Pool {
    pub fn new(address: Address, options: Options) -> Self {
        let (permits, (waiting, state, types, is_direct)) =
            (Arc::new(Semaphore::new(options.pool_size as usize)), Default::default());
        Self { address, options, permits, waiting, state, types, is_direct }
    }

    /// Callers are served in order.
    pub async fn permit(&self) -> OwnedSemaphorePermit {
        self.waiting.fetch_add(1, Relaxed);
        let _waiter = Waiter(&self.waiting);
        self.permits.clone().acquire_owned().await.expect("it is never closed")
    }

    pub async fn take(self: &Arc<Self>) -> Result<Lease, Error> {
        self.lease(self.permit().await).await
    }

    pub async fn lease(self: &Arc<Self>, _permit: OwnedSemaphorePermit) -> Result<Lease, Error> {
        let (idle, generation) = {
            let mut state = self.state.lock();
            (state.idle.pop(), state.generation)
        };
        let is_reused = idle.is_some();
        let mut session = match idle {
            Some((session, _)) => session,
            None => self.connect().await?,
        };
        session.set_patience(self.options.statement_timeout + GRACE);
        Ok(Lease {
            session: Some(session),
            pool: self.clone(),
            generation,
            is_reused,
            is_spent: false,
            _permit,
        })
    }

    /// Expressions that set a transaction's limits, and undo an encoding that a pooler's server may have.
    pub fn limits(&self, is_patient: bool) -> String {
        let timeouts = self.timeouts(is_patient).map(|(name, value)| set_local(name, &value));
        format!("{}, {}", timeouts.join(", "), set_local("client_encoding", "UTF8"))
    }

    fn timeouts(&self, is_patient: bool) -> [(&'static str, String); 2] {
        let timeout = self.options.statement_timeout;
        let lock_timeout =
            if is_patient { LOCK_TIMEOUT } else { SHORT_LOCK_TIMEOUT }.min(timeout / 2);
        [("statement_timeout", timeout), ("lock_timeout", lock_timeout)]
            .map(|(name, span)| (name, span.as_millis().max(1).to_string()))
    }

    pub fn forget_prepared(&self) {
        let mut state = self.state.lock();
        state.generation += 1;
        state.idle.iter_mut().for_each(|(session, _)| session.forget_prepared());
    }

    /// Whether it is this caller's turn to look for transactions that hosts have left behind.
    pub fn may_reap(&self) -> bool {
        let last = &mut self.state.lock().last_reaping;
        last.take_if(|last| last.elapsed() > GRACE);
        last.is_none() && last.replace(Instant::now()).is_none()
    }

    pub fn trim(&self) {
        self.state.lock().idle.retain(|(_, used)| used.elapsed() < IDLE_LIFETIME);
    }

    /// Connections that are idle and in use, and callers that wait for one.
    pub fn usage(&self) -> [usize; 3] {
        let in_use = self.options.pool_size as usize - self.permits.available_permits();
        [self.state.lock().idle.len(), in_use, self.waiting.load(Relaxed)]
    }

    async fn connect(&self) -> Result<Session, Error> {
        let recent =
            self.state.lock().failure.clone().filter(|(_, at)| at.elapsed() < FAILURE_LIFETIME);
        if let Some((error, _)) = recent {
            return Err(error);
        }
        self.log_in()
            .await
            .inspect_err(|error| self.state.lock().failure = Some((error.clone(), Instant::now())))
    }

    /// Limits that are given at the login need not be set again after each record, which saves the server
    /// much. But a pooler would refuse them.
    async fn log_in(&self) -> Result<Session, Error> {
        let (writes, was_direct) = (!self.options.read_only, self.is_direct.load(Relaxed));
        let plain = || login::connect(&self.address, writes, &[]);
        if !was_direct {
            let session = plain().await?;
            if !(session.is_direct && writes) {
                return Ok(session);
            }
        }
        let limited = login::connect(&self.address, writes, &self.timeouts(false)).await;
        self.is_direct.store(limited.as_ref().is_ok_and(|it| it.is_direct), Relaxed);
        let mut session = match limited {
            Err(_) if !was_direct => return plain().await,
            limited => limited?,
        };
        session.has_limits = session.is_direct;
        Ok(session)
    }
}

/// An expression that sets this until the transaction ends.
pub fn set_local(name: &str, value: &str) -> String {
    format!("pg_catalog.set_config('{name}', '{value}', true)")
}

impl Lease {
    /// The others were opened to the same server, and would each take as long to fail.
    pub fn discard_all(&mut self) {
        self.is_spent = true;
        self.pool.state.lock().idle.clear();
    }

    /// Another session, with no second wait in line.
    pub async fn renew(&mut self) -> Result<(), Error> {
        self.discard_all();
        **self = self.pool.connect().await?;
        let patience = self.pool.options.statement_timeout + GRACE;
        self.set_patience(patience);
        (self.is_reused, self.is_spent) = (false, false);
        Ok(())
    }
}

impl Deref for Lease {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.session.as_ref().expect("only a drop takes it")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Session {
        self.session.as_mut().expect("only a drop takes it")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(mut session) =
            self.session.take().filter(|session| session.is_idle() && !self.is_spent)
        {
            let mut state = self.pool.state.lock();
            if state.generation != self.generation {
                session.forget_prepared();
            }
            state.idle.push((session, Instant::now()));
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
