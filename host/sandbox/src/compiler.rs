//! Compiling, in a child process. A thread could be held to no limit, and could not be stopped.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::getppid;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::{Config, Engine, WasmBacktraceDetails};

use crate::error::{LoadError, describe};

/// The hidden command that calls [`serve_compile`]. Its arguments are the limits.
pub const COMPILE_COMMAND: &str = "compile-handler";
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
/// The child's exit codes.
const INVALID: i32 = 3;
const TOO_SLOW: i32 = 4;
const TOO_HUNGRY: i32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompileLimits {
    /// Summed over all cores, so that a busy machine refuses nothing.
    pub cpu_time: Duration,
    pub memory: usize,
}

pub(crate) fn engine() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

pub(crate) fn config() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .concurrency_support(false)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable);
    config
}

/// Returns the machine code.
pub(crate) fn compile(wasm: &[u8], limits: CompileLimits) -> Result<Vec<u8>, LoadError> {
    let run = || {
        // This path still leads to the running program once an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg(COMPILE_COMMAND).arg(limits.cpu_time.as_millis().to_string());
        command.arg(limits.memory.to_string());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If the child ends before it has read it all, its exit code says why.
        let _ = child.stdin.take().expect("it is piped").write_all(wasm);
        child.wait_with_output()
    };
    let output = run().map_err(|error| LoadError::CompilerFailed(error.to_string()))?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(INVALID) => Err(LoadError::Invalid(String::from_utf8_lossy(&output.stdout).into())),
        Some(TOO_SLOW) => Err(LoadError::CompileTime(limits.cpu_time)),
        Some(TOO_HUNGRY) => Err(LoadError::CompileMemory(limits.memory)),
        _ => Err(LoadError::CompilerFailed(output.status.to_string())),
    }
}

/// The child's side: a component on standard input, and its code on standard output. `exit` must
/// end the process at once.
pub fn serve_compile(limits: CompileLimits, exit: fn(i32) -> !) -> io::Result<()> {
    let parent = getppid();
    thread::Builder::new().spawn(move || {
        while getppid() == parent {
            let cpu_time = Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
            if cpu_time.unwrap_or_default() > limits.cpu_time {
                exit(TOO_SLOW);
            } else if resident_bytes().unwrap_or(0) > limits.memory {
                exit(TOO_HUNGRY);
            }
            thread::sleep(CHECK_INTERVAL);
        }
        exit(1)
    })?;
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    match engine().and_then(|engine| engine.precompile_component(&wasm)) {
        Ok(code) => io::stdout().write_all(&code),
        Err(error) => {
            io::stdout().write_all(describe(&error).as_bytes())?;
            exit(INVALID)
        }
    }
}

fn resident_bytes() -> Option<usize> {
    let pages: usize =
        fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}
