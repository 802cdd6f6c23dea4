//! A `penstock run` process: its configuration, its signals, and what it reports.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{process, wait_for, wait_until};

pub const TOKEN: &str = "a-token-for-tests";

/// Starting one twice gives the same host again, with its data folder.
#[derive(Clone)]
pub struct HostSetup {
    dir: PathBuf,
    /// Dotted keys, each with its value in TOML.
    keys: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    program: Option<PathBuf>,
    shares_compile_cache: bool,
}

impl HostSetup {
    pub fn new(dir: PathBuf) -> Self {
        let (keys, variables) = Default::default();
        Self { dir, keys, variables, program: None, shares_compile_cache: true }
            .top("admin.listen", "127.0.0.1:0")
            .top("admin.token", TOKEN)
    }

    /// Another host, with the same settings.
    #[must_use]
    pub fn moved_to(self, dir: PathBuf) -> Self {
        Self { dir, ..self }
    }

    /// Sets any key, by its dotted path.
    #[must_use]
    pub fn top(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => self.keys.remove(key),
            value => self.keys.insert(key.to_owned(), value.to_string()),
        };
        self
    }

    /// Sets a key of the processor `main`. `()` removes it.
    #[must_use]
    pub fn set(self, key: &str, value: impl Into<Value>) -> Self {
        self.top(&format!("processors.main.{key}"), value)
    }

    #[must_use]
    pub fn script(self, script: &str) -> Self {
        self.set("env.SCRIPT", script)
    }

    #[must_use]
    pub fn property(self, name: &str, value: impl Into<Value>) -> Self {
        self.top(&format!("kafka.properties.\"{name}\""), value)
    }

    /// Sets a variable of the host's own environment.
    #[must_use]
    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.insert(name.to_owned(), value.to_string());
        self
    }

    /// Runs the host from another binary, to compare with it. `None` is this checkout's.
    #[must_use]
    pub fn program(mut self, program: Option<PathBuf>) -> Self {
        self.program = program;
        self
    }

    /// For a test of the compile cache, or of what the host makes of an empty data folder.
    #[must_use]
    pub fn own_compile_cache(mut self) -> Self {
        self.shares_compile_cache = false;
        self
    }

    /// Adds a processor with the settings that `main` has so far.
    #[must_use]
    pub fn copy_processor(mut self, name: &str) -> Self {
        let main = self.keys.iter().filter_map(|(key, value)| {
            Some((
                format!("processors.{name}.{}", key.strip_prefix("processors.main.")?),
                value.clone(),
            ))
        });
        self.keys.extend(main.collect::<Vec<_>>());
        self
    }

    /// `penstock` with these words and this configuration.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(crate::binary());
        command.args(words.split_whitespace()).arg("--config").arg(self.write());
        command.env("XDG_CACHE_HOME", &self.dir).envs(&self.variables);
        command
    }

    pub fn text(&self) -> String {
        self.keys.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
    }

    pub fn write(&self) -> PathBuf {
        fs::create_dir_all(&self.dir).expect("a folder");
        let config = self.dir.join("penstock.toml");
        // A host that was started a moment ago may be reading it.
        let staged = config.with_extension("partial");
        fs::write(&staged, self.text()).and_then(|()| fs::rename(staged, &config)).expect("a file");
        config
    }

    pub fn start(&self) -> Host {
        self.start_from(&self.write())
    }

    /// With a configuration file that the test has laid out itself.
    pub fn start_from(&self, config: &Path) -> Host {
        let (file, log) = self.new_log();
        self.spawn(config, file.into(), log)
    }

    /// Its stderr is a pipe that stays open, and is read only until the host names its address.
    pub fn start_unread(&self) -> Host {
        let config = self.write();
        let (mut file, log) = self.new_log();
        let mut host = self.spawn(&config, Stdio::piped(), log);
        for line in BufReader::new(host.child.stderr.as_mut().expect("a pipe")).lines() {
            let line = line.expect("a line");
            writeln!(file, "{line}").expect("a log");
            if line.contains("admin listening") {
                break;
            }
        }
        host
    }

    fn new_log(&self) -> (fs::File, PathBuf) {
        let file = tempfile::Builder::new().suffix(".log").tempfile_in(&self.dir);
        file.and_then(|file| Ok(file.keep()?)).expect("a file")
    }

    /// Most hosts run the same few guests, and compiling one takes longer than many a test.
    fn link_compile_cache(&self) {
        let (shared, data_dir) = (crate::scratch("compiled"), self.dir.join(".penstock"));
        let link = data_dir.join("cache");
        if !link.exists() {
            fs::create_dir_all(data_dir).and_then(|()| symlink(shared, link)).expect("a link");
        }
    }

    fn spawn(&self, config: &Path, stderr: Stdio, log: PathBuf) -> Host {
        if self.shares_compile_cache {
            self.link_compile_cache();
        }
        let mut command = Command::new(self.program.clone().unwrap_or_else(crate::binary));
        command.args(["run", "--log-format", "json", "--config"]).arg(config);
        command.env("XDG_CACHE_HOME", &self.dir);
        let child = command.envs(&self.variables).stderr(stderr).spawn().expect("the host starts");
        Host { child, log, address: std::sync::OnceLock::new() }
    }

    /// Starts the host and waits until it is ready.
    #[track_caller]
    pub fn ready(&self) -> Host {
        let host = self.start();
        host.await_ready();
        host
    }
}

pub struct Host {
    child: Child,
    log: PathBuf,
    address: std::sync::OnceLock<String>,
}

impl Host {
    #[track_caller]
    pub fn await_ready(&self) {
        wait_until("the host to be ready", || self.get("/readyz", None).0 == 200);
    }

    /// The status code and the body.
    #[track_caller]
    pub fn get(&self, path: &str, token: Option<&str>) -> (u16, String) {
        self.request("GET", path, token, "")
    }

    #[track_caller]
    pub fn request(
        &self,
        method: &str,
        path: &str,
        token: Option<&str>,
        body: &str,
    ) -> (u16, String) {
        let authorization =
            token.map(|token| format!("Authorization: Bearer {token}\r\n")).unwrap_or_default();
        let response = self.exchange(&format!(
            "{method} {path} HTTP/1.0\r\n{authorization}Content-Length: {}\r\n\r\n{body}",
            body.len()
        ));
        let (head, body) = response.split_once("\r\n\r\n").expect("a body");
        (head[9..12].parse().expect("a status"), body.to_owned())
    }

    /// Sends this to the admin listener as it is, and returns all that comes back.
    #[track_caller]
    pub fn exchange(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.address()).expect("the host is alive");
        stream.write_all(request.as_bytes()).expect("a request");
        let mut response = String::new();
        stream.read_to_string(&mut response).expect("a response");
        response
    }

    #[track_caller]
    pub fn address(&self) -> &str {
        self.address.get_or_init(|| {
            self.await_log("admin listening")["address"].as_str().expect("text").to_owned()
        })
    }

    /// `penstock` with these words, aimed at this host.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(crate::binary());
        command
            .args(words.split_whitespace())
            .args(["--admin", self.address()])
            .env("PENSTOCK_TOKEN", TOKEN);
        command
    }

    #[track_caller]
    pub fn status_of(&self, processor: &str) -> Value {
        let status: Value =
            serde_json::from_str(&self.get("/api/v1/status", Some(TOKEN)).1).expect("JSON");
        status["processors"]
            .as_array()
            .expect("a list")
            .iter()
            .find(|p| p["name"] == processor)
            .expect("the processor")
            .clone()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.status_of("main")
    }

    /// A number from the status, by its path, such as `totals/acks`.
    #[track_caller]
    pub fn number(&self, path: &str) -> u64 {
        self.status()
            .pointer(&format!("/{path}"))
            .and_then(Value::as_u64)
            .unwrap_or_else(|| panic!("no number at {path}"))
    }

    #[track_caller]
    pub fn await_number(&self, path: &str, at_least: u64) {
        wait_until(&format!("{path} to reach {at_least}"), || self.number(path) >= at_least);
    }

    pub fn partitions(&self) -> Vec<Value> {
        self.status()["partitions"].as_array().expect("a list").clone()
    }

    /// The numbers of the partitions that the host owns.
    pub fn owned(&self) -> Vec<i32> {
        numbers(&self.partitions())
    }

    /// Waits until some partitions are draining, and returns those that are and those that are not.
    #[track_caller]
    pub fn await_drain(&self) -> (Vec<i32>, Vec<i32>) {
        wait_for("a drain", || {
            let (draining, kept): (Vec<Value>, Vec<Value>) =
                self.partitions().into_iter().partition(|at| at["draining"] == true);
            (!draining.is_empty()).then(|| (numbers(&draining), numbers(&kept)))
        })
    }

    #[track_caller]
    pub fn await_share(&self, partitions: usize) {
        wait_until(&format!("the host to run {partitions} partitions"), || {
            let status = self.status();
            status["state"] == "running"
                && status["partitions"].as_array().expect("a list").len() == partitions
        });
    }

    /// Waits until a partition's oldest unfinished record is in this state, and returns it.
    #[track_caller]
    pub fn await_oldest(&self, partition: i32, state: &str) -> Value {
        wait_for(&format!("a record that is {state}"), || {
            let is_it = |at: &Value| at["partition"] == partition && at["oldest"]["state"] == state;
            self.partitions().into_iter().find(is_it).map(|mut at| at["oldest"].take())
        })
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).expect("the log")
    }

    pub fn logged(&self, text: &str) -> Vec<Value> {
        self.log()
            .lines()
            .filter(|line| line.contains(text))
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// For calls with the step `say=begun`. One that is only in flight may not have begun, and a drain
    /// then takes it back.
    #[track_caller]
    pub fn await_begun(&self, calls: usize) {
        wait_until("the calls to begin", || self.logged("begun").len() >= calls);
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) -> Value {
        wait_for(&format!("{text:?} in the log"), || {
            let alive = process::is_alive(self.pid());
            let line = self.logged(text).into_iter().next();
            assert!(alive || line.is_some(), "the host exited without logging {text:?}");
            line
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the host is alive");
    }

    /// Rewrites the configuration, and waits until the host has taken or refused it.
    #[track_caller]
    pub fn reload(&self, setup: &HostSetup) {
        let count =
            || self.logged("\"reloaded\"").len() + self.logged("the old settings stay").len();
        let before = count();
        setup.write();
        self.signal(Signal::HUP);
        wait_until("the reload", || count() > before);
    }

    pub fn kill(&mut self) {
        self.child.kill().expect("a signal");
        self.child.wait().expect("an exit");
    }

    #[track_caller]
    pub fn exit(&mut self) -> ExitStatus {
        wait_for("the host to exit", || self.child.try_wait().expect("a status"))
    }

    /// Sends SIGTERM and demands a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        // Before this line, the signal would end the process outright.
        self.await_log("starting");
        self.signal(Signal::TERM);
        assert!(self.exit().success(), "the host did not stop cleanly");
    }

    pub fn usage(&self, field: &str) -> u64 {
        process::usage(self.pid(), field)
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).expect("the host is alive").count()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }
}

#[track_caller]
pub fn await_shares<'a>(hosts: impl IntoIterator<Item = &'a Host>, partitions: usize) {
    for host in hosts {
        host.await_share(partitions);
    }
}

fn numbers(partitions: &[Value]) -> Vec<i32> {
    partitions.iter().map(|at| at["partition"].as_i64().expect("a number") as i32).collect()
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            crate::show_end(&self.log);
        }
    }
}
