//! What every end-to-end test needs: servers, topics, hosts, and the checker.

pub mod bank;
pub mod checker;
pub mod cluster;
pub mod commands;
pub mod host;
pub mod kafka;
pub mod orders;
pub mod postgres;
pub mod process;
pub mod project;
pub mod reader;
pub mod relay;
pub mod scenario;
pub mod served;
pub mod traffic;
pub mod web;
pub mod wire;
pub mod zookeeper;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use checker::{Checker, Findings};
pub use cluster::Cluster;
pub use commands::{Outcomes, version_of};
pub use host::{Host, HostSetup, TOKEN, await_shares};
pub use kafka::{Kafka, noise, record};
pub use postgres::Postgres;
pub use relay::{Link, Relays};
pub use rustix::process::Signal;
pub use scenario::{Protocol, SESSION_MS, Scenario};
pub use served::Served;

/// Long enough for any step on a loaded machine. It only bounds a failure: nothing is timed by it.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().expect("the checkout")
}

/// The `penstock` binary of the same profile as the running test or tool.
pub fn binary() -> PathBuf {
    let found = profile_dir().join("penstock");
    assert!(found.exists(), "{} is missing: run `cargo build --workspace`", found.display());
    found
}

pub fn guest(name: &str) -> PathBuf {
    let found = profile_dir().with_file_name(format!("wasm32-wasip2/release/{name}.wasm"));
    assert!(found.exists(), "{} is missing: run `make guests`", found.display());
    found
}

/// A folder in the build's own, for what tests share and later runs may use again.
pub fn scratch(name: &str) -> PathBuf {
    let folder = profile_dir().with_file_name("tmp").join(name);
    std::fs::create_dir_all(&folder).expect("a folder");
    folder
}

fn profile_dir() -> PathBuf {
    let own = std::env::current_exe().expect("the running program");
    let folder = own.parent().expect("its folder");
    folder.parent().filter(|_| folder.ends_with("deps")).unwrap_or(folder).to_owned()
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_for_ok(what, || probe().ok_or("it did not come"))
}

/// Polls until `probe` succeeds. A failure names the last error.
#[track_caller]
pub fn wait_for_ok<T, E: Display>(what: &str, mut probe: impl FnMut() -> Result<T, E>) -> T {
    let began = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(error) => {
                assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}: {error}")
            }
        }
        // A probe costs CPU that the hosts need, so a long wait asks less often.
        std::thread::sleep(
            (began.elapsed() / 20).clamp(Duration::from_millis(50), Duration::from_millis(200)),
        );
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub fn now_ms() -> u64 {
    script::now_us() / 1000
}

pub fn sleep_ms(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// Adds a log's last lines to the output of a test that is failing.
fn show_end(log: &std::path::Path) {
    let bytes = std::fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<&str> = text.lines().collect();
    eprintln!("--- {}", log.display());
    for line in &lines[lines.len().saturating_sub(30)..] {
        eprintln!("{}", line.chars().take(330).collect::<String>());
    }
}
