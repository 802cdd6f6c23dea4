//! The data folder. It is a stored format, laid out in `docs/formats.md`.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

const FORMAT: &str = "1";

#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

/// The suffix of a broadcast group. The lock keeps hosts that share a folder out of one group.
pub struct BroadcastSuffix {
    pub text: String,
    file: File,
}

/// Where a processor's local store is. The lock keeps hosts that share a data folder out of one store.
pub(crate) struct StateFolder {
    pub path: PathBuf,
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> io::Result<Self> {
        let dir = Self(path.to_owned());
        dir.subfolder("")?;
        match dir.read_or_create("format", || Ok(FORMAT.to_owned()))?.as_str() {
            FORMAT => Ok(dir),
            other => Err(io::Error::other(format!(
                "it has format {other:?}, which a newer Penstock wrote"
            ))),
        }
    }

    /// For reading what a host may have left there.
    pub(crate) fn unopened(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub(crate) fn handlers(&self, processor: &str) -> PathBuf {
        self.0.join("handlers").join(processor)
    }

    pub(crate) fn logbook(&self, processor: &str) -> PathBuf {
        self.0.join("logbooks").join(format!("{processor}.json"))
    }

    pub(crate) fn fleet(&self, name: &str) -> PathBuf {
        self.0.join("fleets").join(format!("{name}.json"))
    }

    pub fn admin_token_file(&self) -> PathBuf {
        self.0.join("admin-token")
    }

    /// A group's id may be no file name.
    pub(crate) fn start_note(&self, group: &str) -> PathBuf {
        self.0.join("starts").join(format!("{:08x}", crc32fast::hash(group.as_bytes())))
    }

    /// The token that a host has generated into this folder.
    pub fn read_admin_token(path: &Path) -> io::Result<String> {
        Ok(fs::read_to_string(path.join("admin-token"))?.trim().to_owned())
    }

    /// Generated on first use, readable by this user alone.
    pub fn admin_token(&self) -> io::Result<String> {
        let token = self.read_or_create("admin-token", || random_hex(32))?;
        if token.is_empty() {
            return Err(io::Error::other("admin-token is empty; delete it to get a new one"));
        }
        Ok(token)
    }

    pub(crate) fn state_folder(&self, processor: &str) -> io::Result<StateFolder> {
        let folder = self.subfolder("state")?;
        let (lock, slot) = lock_first_free(|slot| folder.join(format!("{processor}.{slot}.lock")))?;
        Ok(StateFolder { path: folder.join(format!("{processor}.{slot}")), _lock: lock })
    }

    pub(crate) fn broadcast_suffix(&self, processor: &str) -> io::Result<BroadcastSuffix> {
        let folder = self.subfolder("broadcast")?;
        let (mut file, _) = lock_first_free(|slot| folder.join(format!("{processor}.{slot}")))?;
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        if text.trim().is_empty() {
            text = format!("bc{}", random_hex(8)?);
            writeln!(file, "{text}")?;
            file.sync_all()?;
            File::open(folder)?.sync_all()?;
        }
        Ok(BroadcastSuffix { text: text.trim().to_owned(), file })
    }

    fn subfolder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Ok(path)
    }

    /// The file appears whole or not at all, and of two hosts that race, one wins for both.
    fn read_or_create(
        &self,
        name: &str,
        make: impl FnOnce() -> io::Result<String>,
    ) -> io::Result<String> {
        let path = self.0.join(name);
        if !path.exists() {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            writeln!(file, "{}", make()?)?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(failed.error);
                }
                _ => {}
            }
        }
        Ok(fs::read_to_string(path)?.trim().to_owned())
    }
}

impl BroadcastSuffix {
    /// The group is deleted, so the next start gets a new one.
    pub fn forget(&self) -> io::Result<()> {
        self.file.set_len(0)
    }
}

/// Replaces a file `depth` folders below the data folder. A crash leaves the old one or the new.
pub(crate) fn write_whole(path: &Path, depth: usize, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    // The folders below the data folder may be new too.
    folder.ancestors().take(depth + 1).try_for_each(|folder| File::open(folder)?.sync_all())
}

fn lock_first_free(path_of: impl Fn(usize) -> PathBuf) -> io::Result<(File, usize)> {
    let mut slot = 0;
    loop {
        let file = File::options().read(true).append(true).create(true).open(path_of(slot))?;
        match file.try_lock() {
            Ok(()) => return Ok((file, slot)),
            Err(TryLockError::WouldBlock) => slot += 1,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn random_hex(bytes: usize) -> io::Result<String> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).map_err(io::Error::other)?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}
