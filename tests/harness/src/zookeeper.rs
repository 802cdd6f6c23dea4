//! The test's own ZooKeeper session, which shares no code with the host's.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use tokio::runtime::Runtime;
use zookeeper_async::{Acl, CreateMode, Stat, ZkError, ZkResult, ZooKeeper};

pub struct Nodes {
    zk: ZooKeeper,
    runtime: Runtime,
}

impl Nodes {
    pub fn connect(servers: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .expect("a runtime");
        let zk = runtime
            .block_on(ZooKeeper::connect(servers, Duration::from_secs(10), |_| {}))
            .expect("a session");
        Self { zk, runtime }
    }

    pub fn authenticate(&self, auth: &str) {
        self.runtime.block_on(self.zk.add_auth("digest", auth.into())).expect("a login");
    }

    /// Sorted. None if there is no such node.
    pub fn children(&self, path: &str) -> Vec<String> {
        let mut children = absent_as_none(self.runtime.block_on(self.zk.get_children(path, false)))
            .unwrap_or_default();
        children.sort();
        children
    }

    pub fn try_read(&self, path: &str) -> ZkResult<(String, Stat)> {
        let (data, stat) = self.runtime.block_on(self.zk.get_data(path, false))?;
        Ok((String::from_utf8_lossy(&data).into_owned(), stat))
    }

    pub fn read(&self, path: &str) -> Option<(String, Stat)> {
        absent_as_none(self.try_read(path))
    }

    /// Makes missing parents too. False if the node exists.
    pub fn create(&self, path: &str, data: &str, ephemeral: bool) -> bool {
        let mode = if ephemeral { CreateMode::Ephemeral } else { CreateMode::Persistent };
        loop {
            match self.runtime.block_on(self.zk.create(
                path,
                data.into(),
                Acl::open_unsafe().clone(),
                mode,
            )) {
                Err(ZkError::NoNode) => {
                    _ = self.create(path.rsplit_once('/').expect("a parent").0, "", false)
                }
                Err(ZkError::NodeExists) => return false,
                created => return created.map(|_| true).expect("a new node"),
            }
        }
    }

    pub fn delete(&self, path: &str) {
        self.runtime.block_on(self.zk.delete(path, None)).expect("a deletion");
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(async {
            tokio::time::timeout(Duration::from_secs(2), self.zk.close()).await
        });
    }
}

fn absent_as_none<T>(result: ZkResult<T>) -> Option<T> {
    (!matches!(result, Err(ZkError::NoNode))).then(|| result.expect("an answer"))
}

/// Asks a server one of its four-letter questions, such as `srvr`.
pub fn ask(server: &str, word: &str) -> String {
    let mut answer = String::new();
    let asked = TcpStream::connect(server).and_then(|mut stream| {
        stream.write_all(word.as_bytes())?;
        stream.read_to_string(&mut answer)
    });
    asked.map(|_| answer).unwrap_or_default()
}
