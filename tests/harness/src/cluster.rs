//! Real Kafka and ZooKeeper, through `tests/cluster`.

use std::collections::BTreeMap;
use std::process::Command;

use tempfile::TempDir;

const VERSION: &str = "KAFKA_VERSION";

pub struct Cluster {
    variables: BTreeMap<String, String>,
    /// Set if this cluster is ours to stop.
    own: Option<TempDir>,
}

impl Cluster {
    /// The one that `make test` starts for all tests.
    pub fn shared() -> Self {
        let variables: BTreeMap<String, String> = std::env::vars().collect();
        assert!(
            variables.contains_key("KAFKA"),
            "no cluster is running: use `make e2e`, which starts one"
        );
        Self { variables, own: None }
    }

    /// One for a test that stops servers or needs other settings. `options` go to `up`.
    pub fn private(options: &str) -> Self {
        Self::start(BTreeMap::new(), options)
    }

    /// A private one that runs this release of Kafka.
    pub fn of_version(version: &str, options: &str) -> Self {
        Self::start([(VERSION.to_owned(), version.to_owned())].into(), options)
    }

    fn start(variables: BTreeMap<String, String>, options: &str) -> Self {
        let mut cluster = Self { variables, own: Some(TempDir::new().expect("a folder")) };
        cluster.command(&format!("up {options}"));
        cluster
    }

    pub fn is_private(&self) -> bool {
        self.own.is_some()
    }

    pub fn get(&self, variable: &str) -> &str {
        self.variables.get(variable).unwrap_or_else(|| panic!("this cluster has no {variable}"))
    }

    /// The routes of each listener that `--relays` added.
    pub fn relayed_listeners(&self) -> impl Iterator<Item = &str> {
        (0..).map_while(|number| Some(&**self.variables.get(&format!("KAFKA_RELAY_{number}"))?))
    }

    /// Runs a subcommand such as `stop kafka-1 --kill`, and returns what it printed.
    pub fn command(&mut self, words: &str) -> String {
        let output = self.tool(words).output().expect("tests/cluster runs");
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(
            output.status.success(),
            "tests/cluster {words}: {printed}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let variables = printed.lines().filter_map(|line| line.split_once('='));
        self.variables.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        printed
    }

    fn tool(&self, words: &str) -> Command {
        let dir =
            self.own.as_ref().expect("tests leave the shared cluster alone").path().join("cluster");
        let mut command = Command::new(crate::root().join("tests/cluster"));
        command.args(words.split_whitespace()).env("CLUSTER_DIR", dir);
        command.envs(self.variables.get_key_value(VERSION));
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.own.is_some() {
            // The log goes with the cluster.
            if let Some(log) = self.variables.get("KAFKA_LOG").filter(|_| std::thread::panicking())
            {
                crate::show_end(log.as_ref());
            }
            let _ = self.tool("down").output();
        }
    }
}
