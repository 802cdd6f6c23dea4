//! From a file to a handler that is known to fit the contract.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use penstock_core::HandlerDigest;
use penstock_core::text::printable;
use sha2::{Digest, Sha256};
use wasmparser::{Parser, Payload};
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{ComponentExportIndex, InstancePre};

use crate::error::{LoadError, describe};
use crate::guest::Guest;
use crate::{Sandbox, abi, cache, compiler};

const MAX_FILE_BYTES: u64 = 256 << 20;
const QUICK_FILE_BYTES: usize = 2 << 20;

/// A component that exports one of the contract's interfaces.
pub struct HandlerFile {
    pub bytes: Vec<u8>,
    pub digest: HandlerDigest,
    pub takes_batches: bool,
}

#[derive(Clone)]
pub struct Handler {
    pub(crate) pre: InstancePre<Guest>,
    export: ComponentExportIndex,
    pub digest: HandlerDigest,
    pub takes_batches: bool,
    /// Whether the compile cache had it.
    pub cached: bool,
}

impl HandlerFile {
    pub fn read(path: &Path) -> Result<Self, LoadError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => LoadError::Missing,
                _ => LoadError::Unreadable(error),
            })?;
        Self::new(bytes)
    }

    pub const MAX_BYTES: usize = MAX_FILE_BYTES as usize;

    /// Checks all that can be told without compiling.
    pub fn new(bytes: Vec<u8>) -> Result<Self, LoadError> {
        match bytes.strip_prefix(b"\0asm") {
            None => return Err(LoadError::NotWasm),
            Some(_) if bytes.len() as u64 > MAX_FILE_BYTES => return Err(LoadError::TooLarge),
            Some([1, 0, 0, 0, ..]) => return Err(LoadError::CoreModule),
            Some(_) => {}
        }
        let names = exports(&bytes).map_err(|error| LoadError::Invalid(describe(&error.into())))?;
        let takes_batches = match [abi::SINGLE, abi::BATCH]
            .map(|interface| names.contains(&interface))
        {
            [true, _] => false,
            [_, true] => true,
            _ if names.is_empty() => return Err(LoadError::WrongWorld("nothing".to_owned())),
            _ => return Err(LoadError::WrongWorld(printable(names.join(", ").as_bytes(), 200))),
        };
        Ok(Self { digest: HandlerDigest(Sha256::digest(&bytes).into()), takes_batches, bytes })
    }
}

fn exports(component: &[u8]) -> wasmparser::Result<Vec<&str>> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    names.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok(names)
}

impl Sandbox {
    /// Whether loading it would take seconds, as it does for an interpreter that is not cached.
    pub fn is_slow_to_load(&self, file: &HandlerFile) -> bool {
        file.bytes.len() > QUICK_FILE_BYTES
            && !self.cache.as_ref().is_some_and(|cache| cache.has(file.digest))
    }

    /// Compiles the file unless the cache has it.
    pub fn load(&self, file: &HandlerFile) -> Result<Handler, LoadError> {
        let &HandlerFile { ref bytes, digest, takes_batches } = file;
        let found = self.cache.as_ref().and_then(|cache| cache.get(&self.engine, digest));
        let cached = found.is_some();
        let component = match found {
            Some(component) => component,
            None => {
                cache::from_compiler(&self.engine, &compiler::compile(bytes, self.compile_limits)?)
                    .map_err(|error| LoadError::CompilerFailed(describe(&error)))?
            }
        };
        let interface =
            component.get_export_index(None, if takes_batches { abi::BATCH } else { abi::SINGLE });
        let Some((ComponentItem::ComponentFunc(func), export)) =
            component.get_export(interface.as_ref(), abi::HANDLE)
        else {
            return Err(LoadError::WrongSignature("there is no such function".to_owned()));
        };
        let pre = self
            .linker
            .instantiate_pre(&component)
            .map_err(|error| LoadError::UnknownImport(describe(&error)))?;
        match takes_batches {
            true => {
                func.typecheck::<(Vec<abi::Event<'_>>,), (Vec<abi::Outcome>,)>(&pre.instance_type())
            }
            false => func.typecheck::<(abi::Event<'_>,), (abi::Outcome,)>(&pre.instance_type()),
        }
        .map_err(|error| LoadError::WrongSignature(describe(&error)))?;
        if let Some(cache) = self.cache.as_ref().filter(|_| !cached) {
            cache.put(digest, &component);
        }
        Ok(Handler { pre, export, digest, takes_batches, cached })
    }
}

impl Handler {
    pub(crate) async fn instantiate(
        &self,
        store: &mut Store<Guest>,
    ) -> wasmtime::Result<abi::Handle<'static>> {
        let instance = self.pre.instantiate_async(&mut *store).await?;
        Ok(match self.takes_batches {
            true => abi::Handle::Batch(instance.get_typed_func(store, self.export)?),
            false => abi::Handle::Single(instance.get_typed_func(store, self.export)?),
        })
    }
}
