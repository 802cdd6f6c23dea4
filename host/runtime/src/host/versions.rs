//! The handlers that a processor has run. This is a stored format, laid out in `docs/formats.md`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use penstock_api::Refusal;
use penstock_api::deploys::Version;
use penstock_core::HandlerDigest;
use penstock_sandbox::HandlerFile;
use serde::{Deserialize, Serialize};

use crate::DataDir;
use crate::data_dir::write_whole;

const FORMAT: u32 = 1;
const KEPT: usize = 10;
const INDEX: &str = "history.json";
/// A file that nothing names may be staged, or be written by a host that shares the folder.
const STRAY_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct History {
    format: u32,
    /// The digest of the configured file when it was last read. A deploy stands until this changes.
    pub configured: String,
    /// Oldest first. The last one runs.
    pub versions: Vec<Version>,
    pub canary: Option<CanaryEntry>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct CanaryEntry {
    pub digest: String,
    pub percent: u8,
}

impl History {
    pub fn running(&self) -> &str {
        self.versions.last().map_or("", |version| &version.digest)
    }

    /// Makes this the running version, and ends any canary.
    pub fn push(&mut self, digest: HandlerDigest, source: &str) {
        self.canary = None;
        if self.running() != digest.to_string() {
            let deployed_at = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
            self.versions.push(Version {
                digest: digest.to_string(),
                source: source.to_owned(),
                deployed_at,
            });
            self.versions.drain(..self.versions.len().saturating_sub(KEPT));
        }
    }

    fn digests(&self) -> impl Iterator<Item = &str> {
        let canary = self.canary.as_ref().map(|canary| &*canary.digest);
        self.versions.iter().map(|version| &*version.digest).chain(canary)
    }
}

/// One processor's folder. With no folder, nothing is kept.
#[derive(Clone)]
pub struct Store(pub Option<PathBuf>);

impl Store {
    pub fn history(&self) -> Result<History, Refusal> {
        let Some(folder) = &self.0 else {
            return Ok(History::default());
        };
        let history: History = match fs::read(folder.join(INDEX)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(History::default()),
            Err(error) => return Err(self.damaged(INDEX, error)),
            Ok(bytes) => {
                serde_json::from_slice(&bytes).map_err(|error| self.damaged(INDEX, error))?
            }
        };
        match history.format {
            FORMAT => Ok(history),
            other => {
                Err(self.damaged(INDEX, format!("a newer Penstock wrote it, in format {other}")))
            }
        }
    }

    pub fn has(&self, digest: HandlerDigest) -> bool {
        self.0.as_ref().is_some_and(|folder| folder.join(file_name(&digest.to_string())).exists())
    }

    pub fn read(&self, digest: &str) -> Result<HandlerFile, Refusal> {
        let digest: HandlerDigest = digest.parse().map_err(|error| self.damaged(INDEX, error))?;
        let name = file_name(&digest.to_string());
        let path = self.0.as_deref().unwrap_or(Path::new("")).join(&name);
        match HandlerFile::read(&path) {
            Ok(file) if file.digest == digest => Ok(file),
            Ok(_) => Err(self.damaged(&name, "its content has another digest")),
            Err(error) => Err(self.damaged(&name, format!("it {error}"))),
        }
    }

    /// A copy that is there already is replaced if it is damaged.
    pub fn keep(&self, file: &HandlerFile) -> Result<(), Refusal> {
        let digest = file.digest.to_string();
        self.read(&digest).map(drop).or_else(|_| self.write(&file_name(&digest), &file.bytes))
    }

    /// This is the moment at which a deploy happens. Files that it stops naming go afterwards.
    pub fn save(&self, old: &History, new: &History) -> Result<(), Refusal> {
        let index = History { format: FORMAT, ..new.clone() };
        self.write(INDEX, &serde_json::to_vec_pretty(&index).expect("plain data"))?;
        let names = |history: &History| history.digests().map(file_name).collect::<Vec<_>>();
        let (named_before, named) = (names(old), names(new));
        for entry in self.0.iter().flat_map(fs::read_dir).flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let age = entry
                .metadata()
                .and_then(|data| data.modified())
                .ok()
                .and_then(|at| at.elapsed().ok());
            let unused =
                named_before.contains(&name) || age.is_some_and(|age| age > STRAY_LIFETIME);
            if unused && name != INDEX && !named.contains(&name) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// Removes a file that was staged and never deployed.
    pub fn discard(&self, digest: HandlerDigest, history: &History) {
        let digest = digest.to_string();
        if let Some(folder) =
            self.0.as_ref().filter(|_| history.digests().all(|named| named != digest))
        {
            let _ = fs::remove_file(folder.join(file_name(&digest)));
        }
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Refusal> {
        let Some(folder) = &self.0 else {
            return Ok(());
        };
        write_whole(&folder.join(name), 2, bytes).map_err(|error| {
            Refusal::unavailable(
                format!("cannot write to {}: {error}", folder.display()),
                "make room there, or make it writable",
            )
        })
    }

    fn damaged(&self, name: &str, why: impl std::fmt::Display) -> Refusal {
        let folder = self.0.as_deref().unwrap_or(Path::new("")).display();
        Refusal::conflict(
            format!("cannot use {folder}/{name}: {why}"),
            format!("restore it, or delete {folder} and restart to run the configured handler"),
        )
    }
}

/// The digest and the file of the version that a host with this data folder runs, or ran last.
pub fn running_version(
    data_dir: &Path,
    processor: &str,
) -> Result<Option<(String, PathBuf)>, Refusal> {
    let folder = DataDir::unopened(data_dir).handlers(processor);
    let running = Store(Some(folder.clone())).history()?.versions.pop();
    Ok(running.map(|Version { digest, .. }| (digest.clone(), folder.join(file_name(&digest)))))
}

fn file_name(digest: &str) -> String {
    format!("{}.wasm", digest.trim_start_matches("sha256:"))
}
