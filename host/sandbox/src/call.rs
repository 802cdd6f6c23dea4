//! One call into a handler, from its start to whatever ends it.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use humantime::format_duration;
use penstock_core::text::printable;
use penstock_core::{CallFault, FailureKind, Outcome, RunRecord};
use rustix::io::Errno;
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::abi::{Handle, Returned};
use crate::console::Console;
use crate::guest::{Instance, Outgrown, StartOver};
use crate::memory::InstanceState;
use crate::trace::Context;
use crate::{Gate, Pool, abi};

/// With two, a fast call that happens to straddle a tick does not yield.
const TICKS_BEFORE_YIELD: u64 = 2;
const MAX_HEADERS: usize = 100_000;

pub struct Invocation<'a> {
    pub pool: &'a Pool,
    pub gate: &'a Gate,
    /// One, unless the handler takes batches.
    pub calls: &'a [RunRecord],
    pub started: Instant,
    pub trace: Option<&'a Context>,
}

/// Why a call did not return.
enum Stop {
    Interrupted,
    NoMemory,
    CpuTimeout,
    AckTimeout,
    Error(wasmtime::Error),
}

impl Invocation<'_> {
    /// Uses the instance in `slot` if there is one, and leaves one there if it is still good.
    /// `on_wait` is told when the call waits or yields.
    pub async fn make(
        &self,
        slot: &mut Option<Instance>,
        mut on_wait: impl FnMut(),
    ) -> Result<Returned, CallFault> {
        if let Some(outcome) = self.refusal() {
            return Err(CallFault::Failed(outcome));
        }
        if slot.is_none() {
            *slot = self.pool.take_idle();
        }
        loop {
            let instance = slot.get_or_insert_with(|| self.pool.new_instance());
            let reused = instance.handle.is_some();
            let result = self.invoke(instance, &mut on_wait).await;
            let result = result.map_err(|stop| self.judge(stop, &instance.console, reused));
            self.pool.log(&instance.console, true, self.gate, self.calls[0].record.offset);
            if result.is_err() || instance.state.is_cancelled() || instance.has_leaked() {
                *slot = None;
            }
            match result {
                Ok(returned) => return Ok(returned),
                Err(Some(fault)) => return Err(fault),
                Err(None) if !self.gate.may_start() => {
                    return Err(CallFault::Interrupted);
                }
                Err(None) => {}
            }
        }
    }

    fn refusal(&self) -> Option<Outcome> {
        let has_bad_headers = |RunRecord { record, .. }: &RunRecord| {
            // Each header takes several bytes, so only a large record needs counting.
            record.headers_unreadable
                || (record.size() > MAX_HEADERS && record.headers().count() > MAX_HEADERS)
        };
        if self.calls.iter().any(has_bad_headers) {
            let reason = "the record's headers are malformed, or more than 100,000";
            Some(Outcome::rejected(FailureKind::BadRecord, reason.to_owned()))
        } else if self.bytes() as u64 >= self.pool.limits.memory_limit.0 {
            Some(Outcome::failed(FailureKind::MemoryLimit, self.memory_reason()))
        } else {
            None
        }
    }

    fn bytes(&self) -> usize {
        self.calls.iter().map(|call| call.record.size()).sum()
    }

    async fn invoke(
        &self,
        instance: &mut Instance,
        on_wait: &mut impl FnMut(),
    ) -> Result<Returned, Stop> {
        let Instance { store, handle, state, console, .. } = instance;
        let (Self { gate, calls, .. }, handler) = (self, &self.pool.handler);
        store.set_epoch_deadline(TICKS_BEFORE_YIELD);
        let outgoing = &mut store.data_mut().outgoing;
        (outgoing.requests, outgoing.trace) = (0, self.trace.cloned());
        let call = async {
            let handle = match handle {
                Some(handle) => *handle,
                // Boxed, so that the rare path does not swell every call's future.
                None => *handle.insert(Box::pin(handler.instantiate(store)).await?),
            };
            Ok(match handle {
                Handle::Single(func) => {
                    let headers = abi::name_headers(&calls[0]);
                    let event = abi::Event::new(&gate.topic, gate.partition, &calls[0], &headers);
                    Returned::One(func.call_async(&mut *store, (event,)).await?.0)
                }
                Handle::Batch(func) => {
                    let headers: Vec<_> = calls.iter().map(abi::name_headers).collect();
                    let events = calls
                        .iter()
                        .zip(&headers)
                        .map(|(call, headers)| {
                            abi::Event::new(&gate.topic, gate.partition, call, headers)
                        })
                        .collect();
                    Returned::Many(func.call_async(&mut *store, (events,)).await?.0)
                }
            })
        };
        let mut call = pin!(AssertUnwindSafe(call).catch_unwind().map(|result| {
            let panicked = |_| Err(wasmtime::Error::msg("a WASI function of the host panicked"));
            result.unwrap_or_else(panicked).map_err(Stop::Error)
        }));
        if let Poll::Ready(result) = poll_fn(|cx| Poll::Ready(call.as_mut().poll(cx))).await {
            return result;
        }
        on_wait();
        self.supervise(call, state, console).await
    }

    /// Only a call that has waited or yielded pays for a timer and for CPU accounting.
    async fn supervise<T>(
        &self,
        mut call: Pin<&mut impl Future<Output = Result<T, Stop>>>,
        state: &InstanceState,
        console: &Console,
    ) -> Result<T, Stop> {
        let limits = self.pool.limits;
        let mut timeout =
            pin!(tokio::time::sleep_until((self.started + limits.ack_timeout).into()));
        let mut interruption = pin!(self.gate.interruption());
        let mut cpu = Duration::ZERO;
        let (mut just_polled, mut metered) = (true, false);
        poll_fn(|cx| {
            state.waker.register(cx.waker());
            if interruption.as_mut().poll(cx).is_ready() || !self.gate.is_leased() {
                return Poll::Ready(Err(Stop::Interrupted));
            } else if state.is_cancelled() {
                return Poll::Ready(Err(Stop::NoMemory));
            } else if timeout.as_mut().poll(cx).is_ready() {
                return Poll::Ready(Err(Stop::AckTimeout));
            }
            if !std::mem::take(&mut just_polled) {
                state.resumed.store(true, Relaxed);
                // Reading this clock is a system call, and most calls end after their first wait.
                let before = std::mem::replace(&mut metered, true).then(thread_cpu_time);
                let polled = call.as_mut().poll(cx);
                if polled.is_ready() {
                    return polled;
                }
                cpu += before
                    .map_or(Duration::ZERO, |before| thread_cpu_time().saturating_sub(before));
                if cpu >= limits.cpu_timeout {
                    return Poll::Ready(Err(Stop::CpuTimeout));
                }
            }
            self.pool.log(console, false, self.gate, self.calls[0].record.offset);
            Poll::Pending
        })
        .await
    }

    /// `None` means that earlier calls may be to blame, so the record gets a fresh instance.
    fn judge(&self, stop: Stop, console: &Console, reused: bool) -> Option<CallFault> {
        let limits = self.pool.limits;
        let (kind, reason) = match stop {
            Stop::Interrupted => return Some(CallFault::Interrupted),
            Stop::NoMemory => return Some(CallFault::NoMemory),
            Stop::CpuTimeout => {
                let limit = format_duration(limits.cpu_timeout);
                (
                    FailureKind::CpuTimeout,
                    format!("the handler computed for longer than cpu_timeout ({limit})"),
                )
            }
            Stop::AckTimeout => {
                let limit = format_duration(limits.ack_timeout);
                (
                    FailureKind::AckTimeout,
                    format!("the handler gave no verdict within ack_timeout ({limit})"),
                )
            }
            Stop::Error(error) => {
                let out_of_handles = matches!(error.downcast_ref(), Some(ResourceTableError::Full));
                match error.downcast_ref::<Outgrown>() {
                    Some(Outgrown::Host) => return Some(CallFault::NoMemory),
                    _ if is_host_exhausted(&error) => return Some(CallFault::NoMemory),
                    Some(Outgrown::Instance) if reused => return None,
                    None if reused && (out_of_handles || error.is::<StartOver>()) => return None,
                    Some(Outgrown::Instance) => (FailureKind::MemoryLimit, self.memory_reason()),
                    None => describe(&error, &console.last_stderr()),
                }
            }
        };
        Some(CallFault::Failed(Outcome::failed(kind, reason)))
    }

    fn memory_reason(&self) -> String {
        format!(
            "the handler needs more than memory_limit ({}) for this record of {} bytes",
            self.pool.limits.memory_limit,
            self.bytes(),
        )
    }
}

/// The system refused a mapping or a descriptor, which is no fault of the record's.
fn is_host_exhausted(error: &wasmtime::Error) -> bool {
    let cause = error.root_cause().to_string();
    let is = |code: Errno| cause.ends_with(&code.to_string());
    error.is::<wasmtime::OutOfMemory>()
        || [Errno::NOMEM, Errno::MFILE, Errno::NFILE].into_iter().any(is)
}

fn describe(error: &wasmtime::Error, last_stderr: &str) -> (FailureKind, String) {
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
        "" => (kind, what),
        said => (kind, format!("{what}; stderr: {said}")),
    }
}

/// Unlike the wall clock, this does not blame a guest for a busy or frozen machine.
fn thread_cpu_time() -> Duration {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    Duration::try_from(now).unwrap_or_default()
}
