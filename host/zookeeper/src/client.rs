//! One ZooKeeper session, with blocking calls. No other module touches `zookeeper-async`.
//!
//! The library is slow to notice a connection that has gone silent, and then opens a new session
//! without reporting it. So every call has a timeout, and any change of connection ends this client
//! for good.

use std::collections::BTreeSet;
use std::net::ToSocketAddrs;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout, timeout_at};
use zookeeper_async::{Acl, CreateMode, WatchedEvent, ZkError, ZkResult, ZkState, ZooKeeper};

use crate::handshake::granted_timeout;
use crate::{Ensemble, Error};

const RECONNECT_DELAY: Duration = Duration::from_millis(200);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How many reads are sent together, before waiting for their answers.
const PIPELINE: usize = 32;
/// No node ever reaches this version, so a write that demands it always fails.
const IMPOSSIBLE_VERSION: i32 = i32::MAX;

pub type SessionId = i64;

pub struct Client {
    /// The session timeout that the server granted.
    pub granted: Duration,
    zk: ZooKeeper,
    acl: Vec<Acl>,
    signals: Arc<Signals>,
    /// Each client has its own runtime, and drops it. Dropping only the library's handle would
    /// leave its tasks running, and so the session alive.
    runtime: Runtime,
}

/// What the library's callbacks report to the client.
struct Signals {
    wake: Arc<Notify>,
    /// Paths whose watches have fired.
    changed: Mutex<BTreeSet<String>>,
    disconnected: AtomicBool,
}

pub struct Node {
    pub data: Vec<u8>,
    /// The session that owns the node. Zero if the node is persistent, or this session may not read
    /// it.
    pub owner: SessionId,
}

impl Client {
    /// Notifying `wake` ends a [`wait`](Self::wait) early.
    pub fn connect(ensemble: &Ensemble, wake: Arc<Notify>) -> Result<Self, Error> {
        let (addresses, granted) = find_server(ensemble)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::Broken(error.to_string()))?;
        let signals = Arc::new(Signals {
            wake,
            changed: Mutex::default(),
            disconnected: AtomicBool::new(false),
        });
        let (watches, states) = (signals.clone(), signals.clone());
        let watcher = move |event: WatchedEvent| {
            watches.changed.lock().extend(event.path);
            watches.wake.notify_one();
        };
        // The library takes a timeout below a second for none at all, and reconnects without end.
        let asked = granted.max(Duration::from_secs(1));
        let connecting =
            ZooKeeper::connect_with_retry_time(&addresses, asked, watcher, RECONNECT_DELAY);
        let zk = finish(&runtime, granted / 2, "/", connecting)?;
        zk.add_listener(move |state| {
            if state != ZkState::Connected {
                states.disconnected.store(true, SeqCst);
                states.wake.notify_one();
            }
        });
        let acl =
            if ensemble.auth.is_some() { Acl::creator_all() } else { Acl::open_unsafe() }.clone();
        let client = Self { granted, zk, acl, signals, runtime };
        if let Some(auth) = &ensemble.auth {
            client.call("/", client.zk.add_auth("digest", auth.clone().into_bytes()))?;
        }
        Ok(client)
    }

    /// Sleeps until `deadline` or a wake-up, and returns the paths whose watches have fired.
    pub fn wait(&self, deadline: Instant) -> Result<BTreeSet<String>, Error> {
        self.runtime.block_on(async {
            _ = timeout_at(deadline.into(), self.signals.wake.notified()).await
        });
        self.check_connection()?;
        Ok(std::mem::take(&mut self.signals.changed.lock()))
    }

    /// Returns the session that owns the new node, which is this one.
    pub fn create_ephemeral(&self, path: &str, data: &[u8]) -> Result<SessionId, Error> {
        // The last member to leave may remove the parents at any moment, so keep creating them
        // until the node has been made.
        loop {
            match self.create(path, data, CreateMode::Ephemeral) {
                Err(Error::NoNode) => self.create_parents(path)?,
                result => return result,
            }
        }
    }

    pub fn set(&self, path: &str, data: &[u8]) -> Result<(), Error> {
        self.call(path, self.zk.set_data(path, data.to_vec(), None)).map(drop)
    }

    /// A node that is gone already counts as deleted.
    pub fn delete(&self, path: &str) -> Result<(), Error> {
        match self.call(path, self.zk.delete(path, None)) {
            Err(Error::NoNode) => Ok(()),
            result => result,
        }
    }

    /// Has the ensemble's leader confirm that this session lives, with a write that is sure to be
    /// turned down. A read would not do: a follower that has lost its leader still answers reads
    /// for a while.
    pub fn confirm_session(&self, path: &str) -> Result<(), Error> {
        match self.call(path, self.zk.set_data(path, Vec::new(), Some(IMPOSSIBLE_VERSION))) {
            Err(Error::BadVersion | Error::NoNode) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Lists a node's children, and sets a watch on them. A missing node gives an empty list, and
    /// no watch.
    pub fn children(&self, path: &str) -> Result<Vec<String>, Error> {
        match self.call(path, self.zk.get_children(path, true)) {
            Err(Error::NoNode) => Ok(Vec::new()),
            result => result,
        }
    }

    /// Sets a watch on each node that exists.
    pub fn read(&self, paths: &[String]) -> Result<Vec<Option<Node>>, Error> {
        let mut nodes = Vec::new();
        for paths in paths.chunks(PIPELINE) {
            let reads = paths.iter().map(|path| async move {
                match self.zk.get_data(path, true).await {
                    Ok((data, stat)) => Ok(Some(Node { data, owner: stat.ephemeral_owner })),
                    Err(ZkError::NoNode) => Ok(None),
                    // A node that we may not read, such as another identity's, must not end this
                    // session.
                    Err(ZkError::NoAuth) => Ok(Some(Node { data: Vec::new(), owner: 0 })),
                    Err(error) => Err(error),
                }
            });
            nodes.extend(self.call(&paths[0], try_join_all(reads))?);
        }
        Ok(nodes)
    }

    pub fn read_one(&self, path: &str) -> Result<Option<Node>, Error> {
        Ok(self.read(&[path.to_owned()])?.pop().flatten())
    }

    fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> Result<SessionId, Error> {
        let (_, stat) =
            self.call(path, self.zk.create2(path, data.to_vec(), self.acl.clone(), mode))?;
        Ok(stat.ephemeral_owner)
    }

    /// Creates the deepest missing parent that it can, and the caller repeats until all exist. It
    /// tries the deepest first, since we often have no right to create nodes near the root.
    fn create_parents(&self, path: &str) -> Result<(), Error> {
        let parent = &path[..path.rfind('/').unwrap_or(0)];
        match self.create(parent, &[], CreateMode::Persistent) {
            Ok(_) | Err(Error::Exists) => Ok(()),
            Err(Error::NoNode) => self.create_parents(parent),
            Err(error) => Err(error),
        }
    }

    fn call<T>(&self, path: &str, request: impl Future<Output = ZkResult<T>>) -> Result<T, Error> {
        self.check_connection()?;
        let result = finish(&self.runtime, self.granted / 2, path, request);
        self.check_connection()?;
        result
    }

    fn check_connection(&self) -> Result<(), Error> {
        match self.signals.disconnected.load(SeqCst) {
            true => Err(Error::Broken("the connection was lost".to_owned())),
            false => Ok(()),
        }
    }
}

impl Drop for Client {
    /// Closes the session, which deletes its ephemeral nodes at once. If the close fails, they are
    /// deleted when the session expires.
    fn drop(&mut self) {
        self.runtime.block_on(async {
            let _ = timeout(CLOSE_TIMEOUT, async {
                // An answer shows that the library has a connection to send the close on.
                while !matches!(self.zk.exists("/", false).await, Ok(_) | Err(ZkError::NoAuth)) {
                    sleep(RECONNECT_DELAY).await;
                }
                self.zk.close().await
            })
            .await;
        });
    }
}

fn finish<T>(
    runtime: &Runtime,
    limit: Duration,
    path: &str,
    request: impl Future<Output = ZkResult<T>>,
) -> Result<T, Error> {
    let answer = runtime.block_on(async { timeout(limit, request).await });
    answer.map_err(|_| Error::Broken(format!("no answer within {limit:?}")))?.map_err(|error| {
        match error {
            ZkError::NoNode => Error::NoNode,
            ZkError::NodeExists => Error::Exists,
            ZkError::NotEmpty => Error::NotEmpty,
            ZkError::BadVersion => Error::BadVersion,
            ZkError::NoAuth | ZkError::AuthFailed => Error::Denied(path.to_owned()),
            other => Error::Broken(format!("{other} at {path}")),
        }
    })
}

/// Finds a server that answers. Returns all the servers' addresses, with that one first, and the
/// session timeout that it grants.
fn find_server(ensemble: &Ensemble) -> Result<(String, Duration), Error> {
    let mut servers = ensemble.servers.clone();
    fastrand::shuffle(&mut servers);
    let mut failures = Vec::new();
    for server in &servers {
        match granted_timeout(server, ensemble.session_timeout) {
            Ok((address, granted)) => {
                let others = servers.iter().filter(|&other| other != server);
                let others = others.filter_map(|other| other.to_socket_addrs().ok()?.next());
                let all: Vec<String> =
                    [address].into_iter().chain(others).map(|at| at.to_string()).collect();
                return Ok((all.join(","), granted));
            }
            Err(error) => failures.push(format!("{server}: {error}")),
        }
    }
    Err(Error::Broken(format!("no server answers ({})", failures.join("; "))))
}
