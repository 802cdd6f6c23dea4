//! What an error out of a guest means.

use penstock_core::text::printable;
use penstock_core::{Crash, Failure, FailureKind};
use rustix::io::Errno;
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::guest::Outgrown;
use crate::turns::Turns;

pub fn judge(error: &wasmtime::Error, turns: &mut Turns) -> Crash {
    match error.downcast_ref::<Outgrown>() {
        Some(Outgrown::Host) => Crash::NoMemory,
        _ if is_host_exhausted(error) => Crash::NoMemory,
        Some(Outgrown::Instance) => Crash::Full(turns.memory_failure()),
        None if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
            Crash::Full(describe(error, &turns.last_stderr()))
        }
        None => Crash::Fault(describe(error, &turns.last_stderr())),
    }
}

/// The system refused a mapping or a descriptor, which is no fault of the record's.
fn is_host_exhausted(error: &wasmtime::Error) -> bool {
    let cause = error.root_cause().to_string();
    let is = |code: Errno| cause.ends_with(&code.to_string());
    error.is::<wasmtime::OutOfMemory>()
        || [Errno::NOMEM, Errno::MFILE, Errno::NFILE].into_iter().any(is)
}

fn describe(error: &wasmtime::Error, last_stderr: &str) -> Failure {
    if let Some(stack) = error.downcast_ref::<WasmBacktrace>() {
        for line in stack.to_string().lines().skip(1) {
            tracing::debug!(target: "handler", "{}", printable(line.trim().as_bytes(), 300));
        }
    }
    let (kind, what) = if let Some(I32Exit(status)) = error.downcast_ref() {
        (FailureKind::Exit, format!("the handler exited with status {status}"))
    } else if let Some(trap) = error.downcast_ref::<Trap>() {
        let trap = trap.to_string();
        (
            FailureKind::Trap,
            format!("the handler trapped: {}", trap.trim_start_matches("wasm trap: ")),
        )
    } else {
        (FailureKind::Trap, format!("the handler was stopped: {}", error.root_cause()))
    };
    match last_stderr {
        "" => Failure::new(kind, what),
        said => Failure::new(kind, format!("{what}; stderr: {said}")),
    }
}
