//! From a file to a handler that is known to fit the contract.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, Weak};

use penstock_core::HandlerDigest;
use penstock_core::text::printable;
use sha2::{Digest, Sha256};
use wasmparser::{BinaryReaderError, Parser, Payload};
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{ComponentExportIndex, InstancePre};

use crate::error::{LoadError, describe};
use crate::files::{Entry, Files, SECTION_PREFIX};
use crate::guest::Guest;
use crate::{Sandbox, abi, cache, compiler};

const MAX_FILE_BYTES: u64 = 256 << 20;
const QUICK_FILE_BYTES: usize = 2 << 20;
/// The file that marks a draft.
const DRAFT_MARK: &str = ".draft";

/// A component that exports one of the contract's interfaces.
pub struct HandlerFile {
    pub bytes: Vec<u8>,
    pub digest: HandlerDigest,
    pub takes_batches: bool,
    pub takes_turns: bool,
    interface: &'static str,
    /// The length of the part that is compiled. Only files follow it.
    code_bytes: usize,
    /// That part's digest names it in the cache, so that a change of files costs no compile.
    pub(crate) code_digest: HandlerDigest,
    files: Arc<Files>,
}

#[derive(Clone)]
pub struct Handler {
    pub(crate) pre: Arc<InstancePre<Guest>>,
    export: ComponentExportIndex,
    pub(crate) files: Arc<Files>,
    pub digest: HandlerDigest,
    pub takes_batches: bool,
    pub takes_turns: bool,
    /// Whether it was compiled already.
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

    pub(crate) fn code(&self) -> &[u8] {
        &self.bytes[..self.code_bytes]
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
        let Outline { exports: names, code_bytes, files } = Outline::of(&bytes)?;
        let known = [abi::TURN_SINGLE, abi::TURN_BATCH, abi::SINGLE, abi::BATCH];
        let interface = match known.into_iter().find(|interface| names.contains(interface)) {
            Some(interface) => interface,
            None if names.is_empty() => return Err(LoadError::WrongWorld("nothing".to_owned())),
            None => return Err(LoadError::WrongWorld(printable(names.join(", ").as_bytes(), 200))),
        };
        let takes_batches = [abi::TURN_BATCH, abi::BATCH].contains(&interface);
        let code = Sha256::new().chain_update(&bytes[..code_bytes]);
        let whole = code.clone().chain_update(&bytes[code_bytes..]);
        let [code_digest, digest] = [code, whole].map(|hash| HandlerDigest(hash.finalize().into()));
        Ok(Self {
            bytes,
            digest,
            takes_batches,
            takes_turns: [abi::TURN_SINGLE, abi::TURN_BATCH].contains(&interface),
            interface,
            code_bytes,
            code_digest,
            files: Arc::new(files),
        })
    }
}

/// What a component's outermost sections tell.
struct Outline<'a> {
    exports: Vec<&'a str>,
    code_bytes: usize,
    files: Files,
}

impl<'a> Outline<'a> {
    fn of(component: &'a [u8]) -> Result<Self, LoadError> {
        let invalid = |error: BinaryReaderError| LoadError::Invalid(describe(&error.into()));
        let (mut outline, mut depth) =
            (Self { exports: Vec::new(), code_bytes: 0, files: Files::new() }, 0);
        for payload in Parser::new(0).parse_all(component) {
            let payload = payload.map_err(invalid)?;
            let end = payload.as_section().map_or(0, |(_, range)| range.end);
            match payload {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::ComponentExportSection(section) if depth == 1 => {
                    for export in section {
                        outline.exports.push(export.map_err(invalid)?.name.name);
                    }
                }
                Payload::CustomSection(section) if depth == 1 => {
                    if let Some(name) = section.name().strip_prefix(SECTION_PREFIX) {
                        outline.files.add(name, section.data()).map_err(LoadError::Files)?;
                        continue;
                    }
                }
                _ => {}
            }
            outline.code_bytes = outline.code_bytes.max(end);
        }
        Ok(outline)
    }
}

impl Sandbox {
    /// Whether loading it would take seconds, as it does for an interpreter that is not cached.
    pub fn is_slow_to_load(&self, file: &HandlerFile) -> bool {
        file.code_bytes > QUICK_FILE_BYTES
            && !self.cache.has(file.code_digest)
            && !self.precompiled.as_ref().is_some_and(|folder| folder.has(file.code_digest))
    }

    /// Compiles the file unless the cache has it.
    pub fn load(&self, file: &HandlerFile) -> Result<Handler, LoadError> {
        let &HandlerFile { digest, takes_batches, code_digest, .. } = file;
        let bytes = file.code();
        let in_use = self.loaded.lock().get(&code_digest.0).and_then(Weak::upgrade);
        let found = (in_use.as_ref().map(|pre| pre.component().clone()))
            .or_else(|| self.cache.get(&self.engine, code_digest))
            .or_else(|| self.precompiled.as_ref()?.get(&self.engine, code_digest));
        let cached = found.is_some();
        let component = match found {
            Some(component) => component,
            None => {
                cache::from_compiler(&self.engine, &compiler::compile(bytes, self.compile_limits)?)
                    .map_err(|error| LoadError::CompilerFailed(describe(&error)))?
            }
        };
        let takes_turns = file.takes_turns;
        let interface = component.get_export_index(None, file.interface);
        let Some((ComponentItem::ComponentFunc(func), export)) =
            component.get_export(interface.as_ref(), if takes_turns { "turn" } else { "handle" })
        else {
            return Err(LoadError::WrongSignature("there is no such function".to_owned()));
        };
        let link = || self.linker.instantiate_pre(&component).map(Arc::new);
        let pre = in_use
            .map_or_else(link, Ok)
            .map_err(|error| LoadError::UnknownImport(describe(&error)))?;
        match takes_batches {
            _ if takes_turns => func.typecheck::<(&[u8],), ()>(&pre.instance_type()),
            true => {
                func.typecheck::<(Vec<abi::Event<'_>>,), (Vec<abi::Outcome>,)>(&pre.instance_type())
            }
            false => func.typecheck::<(abi::Event<'_>,), (abi::Outcome,)>(&pre.instance_type()),
        }
        .map_err(|error| LoadError::WrongSignature(describe(&error)))?;
        if !cached {
            self.cache.put(code_digest, &component);
        }
        let mut loaded = self.loaded.lock();
        loaded.retain(|_, pre| pre.strong_count() > 0);
        loaded.insert(code_digest.0, Arc::downgrade(&pre));
        Ok(Handler {
            pre,
            export,
            files: file.files.clone(),
            digest,
            takes_batches,
            takes_turns,
            cached,
        })
    }
}

impl Handler {
    /// Whether `dev --watch` built it, so that each instance first has to load the user's code.
    pub fn is_draft(&self) -> bool {
        self.files.find(Entry::ROOT, DRAFT_MARK).is_ok()
    }

    pub(crate) async fn instantiate(
        &self,
        store: &mut Store<Guest>,
    ) -> wasmtime::Result<abi::Handle<'static>> {
        let instance = self.pre.instantiate_async(&mut *store).await?;
        Ok(match self.takes_batches {
            _ if self.takes_turns => {
                abi::Handle::Turn(instance.get_typed_func(store, self.export)?)
            }
            true => abi::Handle::Batch(instance.get_typed_func(store, self.export)?),
            false => abi::Handle::Single(instance.get_typed_func(store, self.export)?),
        })
    }
}
