//! Starts and stops each contender in the same way, and reads its cost from the kernel.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::{Duration, Instant};

use clap::ValueEnum;
use parking_lot::Mutex;
use penstock_tests::process::{cpu_time, usage};
use penstock_tests::{Host, HostSetup, PATIENCE, Scenario, guest, root, sleep_ms};
use serde_json::{Value, json};

use crate::database::CONNECTIONS;

const PEERS: &str = "tests/bench/peers/run";

pub static BASELINE: OnceLock<PathBuf> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    BareLoop,
    Penstock,
    /// The binary that `--baseline` names
    Baseline,
    /// The host with no transactions and no state, where it otherwise has them
    AtLeastOnce,
    /// The host on JSON records, where it otherwise has Avro
    OnJson,
    ParallelConsumer,
    OwnBaseline,
    KafkaStreams,
    /// An HTTP client, with no Kafka
    BareHyper,
    NativePython,
    NativeNode,
    /// A transaction for each record
    JdbcEach,
    JdbcBatch,
}

#[derive(Clone)]
pub struct Job {
    pub topic: String,
    pub group: String,
    pub work: &'static str,
    /// A number, or for the host `"auto"`.
    pub concurrency: Value,
    pub output: String,
    pub url: Option<String>,
    /// How many records it will handle, or 0 if that is not known.
    pub records: u64,
}

/// What a contender says that it did.
pub struct Tally {
    pub handled: u64,
    /// An empty WASM handler cannot keep this.
    pub offset_sum: Option<u64>,
    pub latencies_us: Vec<u64>,
}

pub struct Contender {
    pub name: String,
    /// Its version, and the settings of its last job.
    pub details: Value,
    pub kind: Kind,
    /// For a host, in place of the Rust guest for the job's work.
    pub handler: Option<PathBuf>,
    /// In place of the workload's: the same records in another format.
    pub topic: Option<String>,
    /// Where it keeps its state. Each job starts without one.
    store: PathBuf,
    process: Process,
}

enum Process {
    /// A new process for each job, since it needs no warming.
    Penstock(HostSetup, Option<Host>),
    Peer(Peer),
}

struct Peer {
    child: Child,
    brokers: String,
    events: mpsc::Receiver<(Instant, Value)>,
    /// The first call can be announced before the start is.
    first_call: Option<Instant>,
    done: Option<Instant>,
}

fn build_peer(kind: Kind, name: &str) {
    let which = match kind {
        Kind::NativePython | Kind::NativeNode => Some(name),
        _ => None,
    };
    let built = Command::new(root().join(PEERS)).arg("--build").args(which).status();
    assert!(built.expect("the launcher runs").success(), "{name} did not build");
}

/// Builds it the first time, so that no start is timed with that.
pub fn prepare(kind: Kind) {
    static BUILT: Mutex<Vec<Kind>> = Mutex::new(Vec::new());
    let is_ours = matches!(
        kind,
        Kind::BareLoop
            | Kind::Penstock
            | Kind::Baseline
            | Kind::AtLeastOnce
            | Kind::OnJson
            | Kind::BareHyper
    );
    if !is_ours && !BUILT.lock().contains(&kind) {
        build_peer(kind, kind.to_possible_value().expect("not hidden").get_name());
        BUILT.lock().push(kind);
    }
}

impl Job {
    pub fn new(topic: &str, work: &'static str) -> Self {
        let group = format!("bench-{:x}", fastrand::u64(..));
        let concurrency = match work {
            "wait" | "count-wait" => 2000,
            "http" => 1000,
            _ => 256,
        };
        Self {
            topic: topic.to_owned(),
            group,
            work,
            concurrency: concurrency.into(),
            output: "none".to_owned(),
            url: None,
            records: 0,
        }
    }
}

impl Contender {
    pub fn launch(kind: Kind, s: &Scenario) -> Self {
        let name = kind.to_possible_value().expect("not hidden").get_name().to_owned();
        prepare(kind);
        let store = s.dir.path().join(&name).join("state");
        let (program, argument) = match kind {
            Kind::Penstock | Kind::Baseline | Kind::AtLeastOnce | Kind::OnJson => {
                let program =
                    (kind == Kind::Baseline).then(|| BASELINE.get().expect("--baseline").clone());
                let setup =
                    HostSetup::new(s.dir.path().join(format!("host-{:x}", fastrand::u32(..))))
                        .program(program)
                        .top("host.data_dir", s.dir.path().join(&name).to_str())
                        .top("kafka.brokers", s.kafka.brokers.as_str());
                return Self {
                    name,
                    details: json!({}),
                    kind,
                    handler: None,
                    topic: None,
                    store,
                    process: Process::Penstock(setup, None),
                };
            }
            Kind::BareLoop => (std::env::current_exe().expect("this program"), "--bare-loop"),
            Kind::BareHyper => (std::env::current_exe().expect("this program"), "--bare-hyper"),
            _ => (root().join(PEERS), name.as_str()),
        };
        let mut peer = Peer::spawn(Command::new(program).arg(argument), &s.kafka.brokers);
        Self {
            details: peer.expect("ready"),
            name,
            kind,
            handler: None,
            topic: None,
            store,
            process: Process::Peer(peer),
        }
    }

    pub fn compiles_as_it_runs(&self) -> bool {
        matches!(
            self.kind,
            Kind::ParallelConsumer
                | Kind::OwnBaseline
                | Kind::KafkaStreams
                | Kind::NativeNode
                | Kind::JdbcEach
                | Kind::JdbcBatch
        )
    }

    /// The baseline takes a guest that lies beside it, since it may not know today's contract.
    pub fn guest(&self, name: &str) -> PathBuf {
        let baseline = BASELINE.get().filter(|_| self.kind == Kind::Baseline);
        let own = baseline.map(|program| program.with_file_name(format!("{name}.wasm")));
        own.filter(|path| path.exists()).unwrap_or_else(|| guest(name))
    }

    /// Changes how the host is configured for later jobs.
    pub fn configure(&mut self, change: impl FnOnce(HostSetup) -> HostSetup) {
        let Process::Penstock(setup, _) = &mut self.process else {
            panic!("{} is no host", self.name)
        };
        *setup = change(setup.clone());
    }

    pub fn host(&self) -> &Host {
        let Process::Penstock(_, Some(host)) = &self.process else { panic!("no host is running") };
        host
    }

    pub fn start(&mut self, job: &Job) {
        let Job { topic, group, work, concurrency, output, url, records } = job;
        if self.store.exists() {
            std::fs::remove_dir_all(&self.store).expect("our own folder");
        }
        let waits = ["wait", "count-wait", "http"].contains(work);
        let work =
            if self.kind == Kind::AtLeastOnce { work.trim_start_matches("count-") } else { work };
        let handler = (self.handler.clone())
            .unwrap_or_else(|| self.guest(if waits { "workloads_async" } else { "workloads" }));
        self.details["settings"] = match &mut self.process {
            Process::Penstock(setup, host) => {
                let setup =
                    (setup.clone().set("topics", topic.as_str()).set("group", group.as_str()))
                        .set("concurrency", concurrency.clone())
                        .set("outputs", output.as_str())
                        .set("handler", handler.to_str())
                        .set("allow_http", url.as_deref().filter(|_| work == "http"))
                        .set("env.URL", url.as_deref())
                        .set("env.WORK", work)
                        .set("env.OUTPUT", output.as_str());
                *host = Some(setup.start());
                json!({"concurrency": concurrency})
            }
            Process::Peer(peer) => {
                // This resets the peak, which an earlier job may have set.
                std::fs::write(format!("/proc/{}/clear_refs", peer.child.id()), "5")
                    .expect("our child");
                (peer.first_call, peer.done) = (None, None);
                let concurrency = if work == "upsert" { &CONNECTIONS.into() } else { concurrency };
                peer.send(&json!({
                    "command": "start", "brokers": peer.brokers, "topic": topic, "group": group,
                    "work": work, "concurrency": concurrency, "output": output,
                    "url": url.as_deref().unwrap_or_default(), "records": records,
                    "state_dir": self.store,
                }));
                peer.expect("started")["settings"].take()
            }
        };
    }

    pub fn await_first_call(&mut self) -> Instant {
        match &mut self.process {
            Process::Penstock(_, host) => {
                let (host, deadline) = (host.as_ref().expect("started"), Instant::now() + PATIENCE);
                while !host.log().contains("first call") {
                    assert!(Instant::now() < deadline, "no handler was called");
                    sleep_ms(1);
                }
                Instant::now()
            }
            Process::Peer(peer) => {
                if peer.first_call.is_none() {
                    peer.expect("first");
                }
                peer.first_call.expect("just announced")
            }
        }
    }

    /// When it began to restore, when it made its first call, and when all these partitions were done.
    pub fn await_restore(&mut self, partitions: usize) -> (Instant, Instant, Instant) {
        let [began, ended] = match &mut self.process {
            Process::Penstock(_, host) => {
                let (host, deadline) = (host.as_ref().expect("started"), Instant::now() + PATIENCE);
                let mut moments =
                    [("\"assigned\"", 1), ("first call", 1), ("\"restored\"", partitions)]
                        .map(|it| (it, None));
                loop {
                    let log = host.log();
                    for ((text, count), moment) in &mut moments {
                        *moment =
                            moment.or((log.matches(*text).count() >= *count).then(Instant::now));
                    }
                    if let [Some(began), Some(first_call), Some(ended)] = moments.map(|it| it.1) {
                        return (began, first_call, ended);
                    }
                    assert!(Instant::now() < deadline, "it never restored");
                    sleep_ms(2);
                }
            }
            Process::Peer(peer) => ["restoring", "restored"].map(|event| {
                peer.expect(event);
                Instant::now()
            }),
        };
        (began, self.await_first_call(), ended)
    }

    /// When it had handled this many records, and the broker had confirmed their outputs.
    pub fn await_done(&mut self, records: u64, began: Instant) -> Instant {
        match &mut self.process {
            Process::Penstock(_, host) => loop {
                let finished = host.as_ref().expect("started").number("totals/finished");
                if finished >= records {
                    return Instant::now();
                }
                assert!(began.elapsed() < 3 * PATIENCE, "{} never finished", self.name);
                // Asking costs the host time, so it is asked often only near the end.
                let left =
                    began.elapsed().mul_f64((records - finished) as f64 / (finished + 1) as f64);
                std::thread::sleep(
                    (left / 4).clamp(Duration::from_millis(3), Duration::from_millis(200)),
                );
            },
            Process::Peer(peer) => {
                if peer.done.is_none() {
                    peer.expect("done");
                }
                peer.done.expect("just announced")
            }
        }
    }

    pub fn stop(&mut self) -> Tally {
        match &mut self.process {
            Process::Penstock(_, host) => {
                let mut host = host.take().expect("started");
                let handled = host.number("totals/acks");
                host.stop();
                let samples = |line: Value| -> Vec<u64> {
                    let list =
                        line["message"].as_str().and_then(|text| text.strip_prefix("latencies "));
                    serde_json::from_str(list.expect("a list")).expect("numbers")
                };
                let latencies_us =
                    host.logged("latencies [").into_iter().flat_map(samples).collect();
                Tally { handled, offset_sum: None, latencies_us }
            }
            Process::Peer(peer) => {
                peer.send(&json!({"command": "stop"}));
                let mut stopped = peer.expect("stopped");
                Tally {
                    handled: stopped["handled"].as_u64().expect("a count"),
                    offset_sum: stopped["offset_sum"].as_u64(),
                    latencies_us: serde_json::from_value(stopped["latencies_us"].take())
                        .unwrap_or_default(),
                }
            }
        }
    }

    pub fn cpu(&self) -> Duration {
        cpu_time(self.pid())
    }

    pub fn peak_rss_mib(&self) -> f64 {
        usage(self.pid(), "VmHWM:") as f64 / 1024.0
    }

    fn pid(&self) -> u32 {
        match &self.process {
            Process::Penstock(_, host) => host.as_ref().expect("started").pid(),
            Process::Peer(peer) => peer.child.id(),
        }
    }
}

impl Peer {
    fn spawn(command: &mut Command, brokers: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("a peer");
        let lines = BufReader::new(child.stdout.take().expect("piped")).lines();
        let (sender, events) = mpsc::channel();
        std::thread::spawn(move || {
            for line in lines.map_while(Result::ok) {
                let _ =
                    sender.send((Instant::now(), serde_json::from_str(&line).expect("an event")));
            }
        });
        Self { child, brokers: brokers.to_owned(), events, first_call: None, done: None }
    }

    fn send(&mut self, command: &Value) {
        writeln!(self.child.stdin.as_mut().expect("piped"), "{command}").expect("the peer listens");
    }

    fn expect(&mut self, name: &str) -> Value {
        loop {
            let received = self.events.recv_timeout(PATIENCE);
            let (at, event) = received.unwrap_or_else(|_| panic!("the peer never said {name}"));
            if event["event"] == "first" {
                self.first_call = Some(at);
            } else if event["event"] == "done" {
                self.done = Some(at);
            }
            if event["event"] == name {
                return event;
            }
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
