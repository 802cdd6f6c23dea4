//! Real servers that one test has to itself: a schema registry, a proxy, and nginx.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// Its script stops the server when its standard input closes.
pub struct Served {
    child: Child,
    variables: BTreeMap<String, String>,
    _dir: TempDir,
}

impl Served {
    /// Apicurio. `URL` is its API for Confluent's clients.
    pub fn registry() -> Self {
        let (mut served, mut lines) =
            Self::start("tests/schemas/run", &["registry"], TempDir::new().expect("a folder"));
        served.variables.insert("URL".to_owned(), lines.next().expect("the registry starts"));
        served
    }

    /// A subcommand of `tests/web`.
    pub fn web(words: &[&str]) -> Self {
        let dir = TempDir::new().expect("a folder");
        let place = format!("--dir={}", dir.path().display());
        let (mut served, lines) = Self::start("tests/web", &[words, &[&place]].concat(), dir);
        let pairs = lines.map_while(|line| {
            line.split_once('=').map(|(name, value)| (name.into(), value.into()))
        });
        served.variables.extend(pairs);
        served
    }

    pub fn get(&self, name: &str) -> &str {
        self.variables
            .get(name)
            .unwrap_or_else(|| panic!("the server did not start, or has no {name}"))
    }

    /// The text of the file that this variable names.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.get(name)).expect("a file")
    }

    fn start(
        script: &str,
        words: &[&str],
        _dir: TempDir,
    ) -> (Self, impl Iterator<Item = String> + use<>) {
        let mut command = Command::new(crate::root().join(script));
        let mut child = command
            .args(words)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("it runs");
        let lines =
            BufReader::new(child.stdout.take().expect("a pipe")).lines().map_while(Result::ok);
        (Self { child, variables: BTreeMap::new(), _dir }, lines)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}
