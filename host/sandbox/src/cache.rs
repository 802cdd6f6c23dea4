//! Compiled handlers on disk. What is loaded from here runs as native code, outside any sandbox.

#![expect(unsafe_code, reason = "loads machine code that this host compiled")]

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use penstock_core::HandlerDigest;
use wasmtime::Engine;
use wasmtime::component::Component;

const KEEP_FILES: usize = 32;

/// A host keeps its code in its data folder, and the other commands theirs in the user's cache.
/// Each also reads the other's, so that no handler is compiled twice.
pub struct Cache {
    own: Option<Folder>,
    other: Option<Folder>,
}

struct Folder {
    dir: PathBuf,
    /// Ties files to this compiler and to this very folder. A cache that arrives with someone's
    /// project lands in a folder with another identity, and so is never read.
    salt: u64,
}

/// `code` is what the compiling child process has just written.
pub fn from_compiler(engine: &Engine, code: &[u8]) -> wasmtime::Result<Component> {
    // SAFETY: the child runs this very program, wrote to a pipe of our own, and ended well.
    unsafe { Component::deserialize(engine, code) }
}

impl Cache {
    pub fn open(own: Option<&Path>, other: Option<&Path>, engine: &Engine) -> Self {
        let open = |dir: &Path| Folder::open(dir, engine);
        Self { own: own.and_then(open), other: other.filter(|dir| dir.is_dir()).and_then(open) }
    }

    pub fn has(&self, digest: HandlerDigest) -> bool {
        self.own.iter().chain(&self.other).any(|folder| folder.path(digest).exists())
    }

    pub fn get(&self, engine: &Engine, digest: HandlerDigest) -> Option<Component> {
        self.own.as_ref().and_then(|own| own.get(engine, digest)).or_else(|| {
            let component = self.other.as_ref()?.get(engine, digest)?;
            self.put(digest, &component);
            Some(component)
        })
    }

    pub fn put(&self, digest: HandlerDigest, component: &Component) {
        let Some(own) = &self.own else { return };
        if let Err(error) = own.write(digest, component).and_then(|()| own.prune()) {
            tracing::warn!("cannot update the compile cache in {}: {error}", own.dir.display());
        }
    }
}

impl Folder {
    fn open(dir: &Path, engine: &Engine) -> Option<Self> {
        let opened = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        let folder = opened
            .and_then(|()| fs::metadata(dir))
            .inspect_err(|error| tracing::warn!("no compile cache in {}: {error}", dir.display()))
            .ok()?;
        let mut hasher = DefaultHasher::new();
        (folder.ino(), folder.created().ok()).hash(&mut hasher);
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Some(Self { dir: dir.to_owned(), salt: hasher.finish() })
    }

    fn get(&self, engine: &Engine, digest: HandlerDigest) -> Option<Component> {
        let mut file = fs::File::open(self.path(digest)).ok()?;
        let metadata = file.metadata().ok()?;

        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (code, checksum) = bytes.split_last_chunk()?;
        if crc32fast::hash(code) != u32::from_be_bytes(*checksum) {
            return None;
        }
        // SAFETY: only this user can have written the file, its name holds this folder's salt, and
        // its checksum shows it whole. So it is what `write` serialized.
        unsafe { Component::deserialize(engine, code) }.ok()
    }

    fn write(&self, digest: HandlerDigest, component: &Component) -> io::Result<()> {
        let code = component.serialize().map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(&code)?;
        file.write_all(&crc32fast::hash(&code).to_be_bytes())?;
        file.persist(self.path(digest))?;
        Ok(())
    }

    fn prune(&self) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.dir)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                let modified = fs::metadata(&path).ok()?.modified().ok()?;
                (path.extension()? == "cwasm").then_some((modified, path))
            })
            .collect();
        files.sort();
        let mut oldest = files.iter().rev().skip(KEEP_FILES);
        oldest.try_for_each(|(_, path)| fs::remove_file(path))
    }

    fn path(&self, digest: HandlerDigest) -> PathBuf {
        let name = format!("{digest}-{:016x}.cwasm", self.salt);
        self.dir.join(name.replace(':', "-"))
    }
}
