//! Running an operator's commands, and making handlers to deploy.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::HostSetup;

pub trait Outcomes {
    /// Demands success, and returns what was printed.
    fn succeeds(&mut self) -> String;
    /// Demands failure, and returns all that was said.
    fn fails(&mut self) -> String;
    fn json(&mut self) -> Value;
}

impl Outcomes for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().expect("it runs");
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).expect("text"));
        assert!(output.status.success(), "{self:?} failed:\n{out}{errors}");
        out
    }

    #[track_caller]
    fn fails(&mut self) -> String {
        let output = self.output().expect("it runs");
        let said = String::from_utf8([output.stdout, output.stderr].concat()).expect("text");
        assert!(!output.status.success(), "{self:?} succeeded:\n{said}");
        said
    }

    #[track_caller]
    fn json(&mut self) -> Value {
        serde_json::from_str(&self.arg("--json").succeeds()).expect("JSON")
    }
}

impl HostSetup {
    /// How many partitions `penstock groups` shows for the group's first member.
    #[track_caller]
    pub fn described_share(&self) -> usize {
        self.command("groups").json()[0]["members"][0]["partitions"].as_array().map_or(0, Vec::len)
    }
}

/// A copy of a guest with another digest, by way of a custom section.
pub fn version_of(guest: &str, number: u8, dir: &Path) -> PathBuf {
    let mut bytes = std::fs::read(crate::guest(guest)).expect("the guest");
    bytes.extend([0, 3, 1, b'v', number]);
    let path = dir.join(format!("{guest}-{number}.wasm"));
    std::fs::write(&path, bytes).expect("a file");
    path
}
