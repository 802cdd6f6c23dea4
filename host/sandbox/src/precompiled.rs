//! Handlers that were compiled when an image was built. This is a stored format, laid out in
//! `docs/formats.md`.
//!
//! What is loaded from here runs as native code. So the folder is named only on the command line or in
//! the environment, and never by a configuration, which may have come with someone's project.

#![expect(unsafe_code, reason = "loads machine code that this program compiled")]

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;

use penstock_core::HandlerDigest;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::error::describe;
use crate::{HandlerFile, compiler};

const FORMAT: u8 = 1;

pub struct Precompiled(pub PathBuf);

impl Precompiled {
    /// Compiles the handler into the folder, and returns the new file.
    pub fn add(&self, handler: &HandlerFile) -> io::Result<PathBuf> {
        let code = portable_engine()
            .and_then(|engine| engine.precompile_component(handler.code()))
            .map_err(|error| io::Error::other(describe(&error)))?;
        DirBuilder::new().recursive(true).mode(0o755).create(&self.0)?;
        trust("the folder", &fs::metadata(&self.0)?).map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&code)?;
        file.write_all(&trailer(handler.code_digest, &code))?;
        // An image is built by one user, and run by another.
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        let path = self.path(handler.code_digest);
        file.persist(&path)?;
        Ok(path)
    }

    pub(crate) fn has(&self, digest: HandlerDigest) -> bool {
        self.path(digest).exists()
    }

    pub(crate) fn get(&self, engine: &Engine, digest: HandlerDigest) -> Option<Component> {
        let path = Some(self.path(digest)).filter(|path| path.exists())?;
        let load = || {
            let mut file = File::open(&path)?;
            trust("its folder", &fs::metadata(&self.0)?).map_err(io::Error::other)?;
            trust("it", &file.metadata()?).map_err(io::Error::other)?;
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let whole =
                bytes.split_last_chunk().filter(|(code, end)| trailer(digest, code) == **end);
            let damaged = "it is damaged, renamed, or from another Penstock; precompile it again";
            let (code, _) = whole.ok_or(io::Error::other(damaged))?;
            // SAFETY: only root or this user can have written the file, the operator named its folder,
            // and its trailer shows it whole and of this handler. So it is what `add` wrote. Wasmtime
            // refuses code of another version of itself, or for features that this CPU lacks.
            unsafe { Component::deserialize(engine, code) }
                .map_err(|error| io::Error::other(describe(&error)))
        };
        let warn = |error: &io::Error| {
            tracing::warn!("compiling, since {} cannot be used: {error}", path.display())
        };
        load().inspect_err(warn).ok()
    }

    fn path(&self, digest: HandlerDigest) -> PathBuf {
        self.0.join(format!("{digest}.cwasm").replace(':', "-"))
    }
}

fn trust(what: &str, metadata: &Metadata) -> Result<(), String> {
    if ![0, rustix::process::geteuid().as_raw()].contains(&metadata.uid()) {
        Err(format!("{what} belongs neither to root nor to this user; change its owner"))
    } else if metadata.mode() & 0o022 != 0 {
        Err(format!("others can write to {what}; run `chmod go-w` on it"))
    } else {
        Ok(())
    }
}

/// The checksum takes in the digest, so that a file cannot pass for another handler's.
fn trailer(digest: HandlerDigest, code: &[u8]) -> [u8; 5] {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&digest.0);
    checksum.update(code);
    let [a, b, c, d] = checksum.finalize().to_be_bytes();
    [a, b, c, d, FORMAT]
}

/// An image runs on other CPUs than the one that built it, so this uses only what servers have in common.
fn portable_engine() -> wasmtime::Result<Engine> {
    let mut config = compiler::config();
    let libc = if cfg!(target_env = "musl") { "musl" } else { "gnu" };
    config.target(&format!("{}-unknown-linux-{libc}", std::env::consts::ARCH))?;
    if cfg!(target_arch = "x86_64") {
        // SAFETY: this engine runs nothing, and one that loads the code checks its CPU for each feature.
        unsafe { config.cranelift_flag_enable("x86-64-v3") };
    }
    Engine::new(&config)
}
