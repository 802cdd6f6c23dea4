//! From a file to a handler that is known to fit the contract.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use penstock_core::HandlerDigest;
use penstock_core::text::printable;
use sha2::{Digest, Sha256};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre};

use crate::guest::Guest;
use crate::{Sandbox, abi};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub struct Handler {
    pub(crate) pre: InstancePre<Guest>,
    pub(crate) export: ComponentExportIndex,
    pub digest: HandlerDigest,
    /// Whether the compile cache had it.
    pub cached: bool,
}

/// Reads as the end of a sentence that starts with the handler's path.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("does not exist")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is larger than the limit of 256 MiB")]
    TooLarge,
    #[error("is not WebAssembly")]
    NotWasm,
    #[error("is a core WebAssembly module, not a component")]
    CoreModule,
    #[error("is not a valid component: {0}")]
    Invalid(String),
    #[error("does not export {}; it exports {}", abi::SINGLE, .0)]
    WrongWorld(String),
    #[error("is a batch handler, which this host cannot run")]
    Batch,
    #[error("exports `handle` with another type than the contract's: {0}")]
    WrongSignature(String),
    #[error("imports something that the host does not provide: {0}")]
    UnknownImport(String),
}

impl LoadError {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Missing | Self::Unreadable(_) => "build the handler, or correct its path",
            Self::TooLarge => "build it in release mode, without debug information",
            Self::NotWasm => "give the compiled .wasm file, not source or a native library",
            Self::CoreModule => "build it as a component; in Rust, use `--target wasm32-wasip2`",
            Self::Invalid(_) => "build it again; the file may be cut short or damaged",
            Self::WrongWorld(_) | Self::WrongSignature(_) | Self::Batch => {
                "build it for the world `handler` in handler.wit; in Rust, mark a function with #[handler]"
            }
            Self::UnknownImport(_) => "import only WASI 0.2, or compose the missing part into it",
        }
    }
}

impl Sandbox {
    /// Compiles the file unless the cache has it. This can take seconds.
    pub fn load(&self, path: &Path) -> Result<Handler, LoadError> {
        let bytes = read(path)?;
        let digest = HandlerDigest(Sha256::digest(&bytes).into());
        let found = self.cache.as_ref().and_then(|cache| cache.get(&self.engine, digest));
        let cached = found.is_some();
        let component = match found {
            Some(component) => component,
            None => Component::from_binary(&self.engine, &bytes)
                .map_err(|error| LoadError::Invalid(describe(&error)))?,
        };
        let export = self.find_export(&component)?;
        let pre = self
            .linker
            .instantiate_pre(&component)
            .map_err(|error| LoadError::UnknownImport(describe(&error)))?;
        if let Some(cache) = self.cache.as_ref().filter(|_| !cached) {
            cache.put(digest, &component);
        }
        let handler = Handler { pre, export, digest, cached };
        check_signature(&handler)?;
        Ok(handler)
    }

    fn find_export(&self, component: &Component) -> Result<ComponentExportIndex, LoadError> {
        if let Some(interface) = component.get_export_index(None, abi::SINGLE)
            && let Some(handle) = component.get_export_index(Some(&interface), abi::HANDLE)
        {
            return Ok(handle);
        }
        if component.get_export_index(None, abi::BATCH).is_some() {
            return Err(LoadError::Batch);
        }
        let world = component.component_type();
        let names: Vec<&str> = world.exports(&self.engine).map(|(name, _)| name).collect();
        Err(LoadError::WrongWorld(match names.as_slice() {
            [] => "nothing".to_owned(),
            names => printable(names.join(", ").as_bytes(), 200),
        }))
    }
}

fn check_signature(handler: &Handler) -> Result<(), LoadError> {
    let item = handler.pre.component().get_export(None, handler.export);
    let Some((ComponentItem::ComponentFunc(func), _)) = item else {
        return Err(LoadError::WrongSignature("it is not a function".to_owned()));
    };
    func.typecheck::<(abi::Event<'_>,), (abi::Outcome,)>(&handler.pre.instance_type())
        .map_err(|error| LoadError::WrongSignature(describe(&error)))
}

fn read(path: &Path) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => LoadError::Missing,
            _ => LoadError::Unreadable(error),
        })?;
    match bytes.strip_prefix(b"\0asm") {
        None => Err(LoadError::NotWasm),
        Some(_) if bytes.len() as u64 > MAX_FILE_BYTES => Err(LoadError::TooLarge),
        Some([1, 0, 0, 0, ..]) => Err(LoadError::CoreModule),
        Some(_) => Ok(bytes),
    }
}

fn describe(error: &wasmtime::Error) -> String {
    printable(format!("{error:#}").as_bytes(), 400)
}
