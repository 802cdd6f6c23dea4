//! The handlers that a processor has run. This is a stored format, laid out in `docs/formats.md`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use penstock_api::Refusal;
use penstock_api::deploys::Version;
use penstock_core::HandlerDigest;
use penstock_fleet::History;
use penstock_sandbox::HandlerFile;

use crate::{DataDir, stored};

const INDEX: &str = "history.json";
/// A file that nothing names may be staged, or be written by a host that shares the folder.
const STRAY_LIFETIME: Duration = Duration::from_secs(3600);

/// One processor's folder. With no folder, nothing is kept.
#[derive(Clone)]
pub struct Store(pub Option<PathBuf>);

impl Store {
    pub fn history(&self) -> Result<History, Refusal> {
        let read = |folder: &PathBuf| stored::read(&folder.join(INDEX));
        self.0.as_ref().map_or(Ok(History::default()), read).map_err(|why| self.damaged(INDEX, why))
    }

    pub fn has(&self, digest: &str) -> bool {
        self.0.as_ref().is_some_and(|folder| folder.join(file_name(digest)).exists())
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
        self.write(INDEX, &stored::encode(new))?;
        let names = |history: &History| {
            Vec::from_iter(history.digests().chain([&*history.configured]).map(file_name))
        };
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
        if let Some(folder) = self.0.as_ref().filter(|_| {
            history.digests().chain([&*history.configured]).all(|named| named != digest)
        }) {
            let _ = fs::remove_file(folder.join(file_name(&digest)));
        }
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), Refusal> {
        self.0.as_ref().map_or(Ok(()), |folder| stored::write(&folder.join(name), 2, bytes))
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
