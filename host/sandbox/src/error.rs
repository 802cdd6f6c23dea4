use std::io;
use std::time::Duration;

use bytesize::ByteSize;
use humantime::format_duration;
use penstock_core::text::printable;

use crate::abi;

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
    #[error("holds files that cannot be used: {0}")]
    Files(String),
    #[error("does not export {}; it exports {}", abi::SINGLE, .0)]
    WrongWorld(String),
    #[error("exports `handle` with another type than the contract's: {0}")]
    WrongSignature(String),
    #[error("imports something that the host does not provide: {0}")]
    UnknownImport(String),
    #[error("takes more CPU time to compile than host.compile_timeout ({})", format_duration(*.0))]
    CompileTime(Duration),
    #[error("takes more memory to compile than host.compile_memory ({})", ByteSize(*.0 as u64))]
    CompileMemory(usize),
    #[error("could not be compiled: {0}")]
    CompilerFailed(String),
}

impl LoadError {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Missing | Self::Unreadable(_) => "build the handler, or correct its path",
            Self::TooLarge => "build it in release mode, without debug information",
            Self::NotWasm => "give the compiled .wasm file, not source or a native library",
            Self::CoreModule => "build it as a component; in Rust, use `--target wasm32-wasip2`",
            Self::Invalid(_) => "build it again; the file may be cut short or damaged",
            Self::Files(_) => {
                "build it with this Penstock, and leave out files that it never reads"
            }
            Self::WrongWorld(_) | Self::WrongSignature(_) => {
                "build it for the world `handler` or `batch-handler` in handler.wit; in Rust, mark a function with #[handler]"
            }
            Self::UnknownImport(_) => "import only WASI 0.2, or compose the missing part into it",
            Self::CompileTime(_) | Self::CompileMemory(_) => {
                "build it in release mode and split very large functions, or raise that limit"
            }
            Self::CompilerFailed(_) => "see whether the machine is short of memory or processes",
        }
    }
}

pub(crate) fn describe(error: &wasmtime::Error) -> String {
    printable(format!("{error:#}").as_bytes(), 400)
}
