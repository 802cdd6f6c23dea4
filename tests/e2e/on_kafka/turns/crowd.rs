//! A host with 2,000 healthy calls that wait for a server, among which a test makes trouble.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use penstock_core::{Header, Output};
use penstock_tests::scenario::in_partition;
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;

pub const HEALTHY: usize = 2000;

/// A component, and the folder in which a build has left its compiled code.
pub type Handler<'a> = (&'a Path, Option<&'a Path>);

pub struct Crowd {
    pub s: Scenario,
    pub setup: HostSetup,
    pub host: Host,
    server: Server,
    requests: Arc<(Mutex<Requests>, Condvar)>,
}

/// The server holds a request until the first part of its path is released.
#[derive(Default)]
struct Requests {
    counts: BTreeMap<String, usize>,
    released: Vec<String>,
}

impl Crowd {
    pub fn start(
        (handler, cache_home): Handler<'_>,
        partitions: i32,
        change: impl FnOnce(HostSetup) -> HostSetup,
    ) -> Self {
        let requests = Arc::new((Mutex::<Requests>::default(), Condvar::new()));
        let shared = requests.clone();
        let server = Server::start(move |request| {
            let (mut all, name) = (shared.0.lock(), request.path.split('/').nth(1).unwrap());
            *all.counts.entry(request.path.clone()).or_default() += 1;
            shared.1.wait_while(&mut all, |all| !all.released.iter().any(|other| other == name));
            Reply::ok("")
        });
        let s = Scenario::new(Protocol::Consumer);
        s.input(partitions);
        let setup = (s.host_with_dead_letters("a").set("handler", handler.to_str()))
            .set("concurrency", 2400)
            .set("allow_http", &*server.url)
            .set("http.timeout", "300s")
            .set("max_attempts", 2)
            .set("breaker", false)
            .set("env.OUTPUT", &*s.audit);
        let with_cache =
            |setup: HostSetup, home: &Path| setup.variable("XDG_CACHE_HOME", home.display());
        let setup = change(cache_home.into_iter().fold(setup, with_cache));
        let host = setup.ready();
        Self { s, setup, host, server, requests }
    }

    /// Starts the healthy calls, evenly over these partitions, and returns once all wait.
    pub fn gather(&self, partitions: usize) {
        let call = |index| {
            self.task(&format!("h{index}"), &format!("get {}/{index}", self.url("healthy")))
        };
        self.s.produce(
            (0..HEALTHY).map(|index| in_partition((index % partitions) as i32, call(index))),
        );
        wait_until("every healthy call to wait", || self.counts("healthy").len() == HEALTHY);
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}/{name}", self.server.url)
    }

    pub fn send(&self, key: &str, value: &str) {
        self.s.produce([in_partition(0, self.task(key, value))]);
    }

    pub fn task(&self, key: &str, value: &str) -> Output {
        let headers = vec![Header { name: "do".into(), value: Some("task".into()) }];
        Output { headers, ..record(key, value) }
    }

    pub fn release(&self, name: &str) {
        self.requests.0.lock().released.push(name.to_owned());
        self.requests.1.notify_all();
    }

    /// How often each path below this name was asked for.
    pub fn counts(&self, name: &str) -> BTreeMap<String, usize> {
        let mut counts = self.requests.0.lock().counts.clone();
        counts.retain(|path, _| path.split('/').nth(1) == Some(name));
        counts
    }

    /// A record's attempt and text, once it is acked.
    pub fn result(&self, key: &str) -> String {
        wait_for(&format!("the output of {key}"), || self.results().remove(key))
    }

    /// A record's kind of failure, its attempts and its reason, once it is given up on.
    pub fn letter(&self, key: &str) -> String {
        let letter = wait_for(&format!("the dead letter of {key}"), || {
            let mut letters = self.s.kafka.read(&self.s.dead_letters).into_iter();
            letters.find(|letter| letter.key.as_deref() == Some(key.as_bytes()))
        });
        let headers = ["penstock.failure", "__dlq.errors.delivery.count", "__dlq.errors.message"];
        headers.map(|name| letter.header(name).unwrap()).join(" ")
    }

    /// Lets the healthy calls end, and demands that none has spent an attempt. Returns how many were
    /// called more than once.
    pub fn disperse(&self) -> usize {
        self.release("healthy");
        self.s.checker().await_commits();
        let results = self.results();
        for index in 0..HEALTHY {
            assert_eq!(results[&format!("h{index}")], "1 200", "h{index}");
        }
        self.counts("healthy").values().filter(|&&count| count > 1).count()
    }

    fn results(&self) -> BTreeMap<String, String> {
        let text = |bytes: Option<Vec<u8>>| String::from_utf8(bytes.unwrap()).unwrap();
        let outputs = self.s.kafka.read(&self.s.audit).into_iter();
        outputs.map(|output| (text(output.key), text(output.value))).collect()
    }
}

/// The server's threads end only once their requests are answered.
impl Drop for Crowd {
    fn drop(&mut self) {
        let paths = Vec::from_iter(self.requests.0.lock().counts.keys().cloned());
        let mut names = Vec::from_iter(paths.iter().map(|path| path.split('/').nth(1).unwrap()));
        names.dedup();
        names.into_iter().for_each(|name| self.release(name));
    }
}
