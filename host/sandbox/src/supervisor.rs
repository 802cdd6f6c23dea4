//! One turn, from its start to whatever ends it.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::{Poll, ready};

use futures_util::FutureExt;
use penstock_core::Crash;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::time::Sleep;

use crate::guest::Instance;
use crate::queue::Seat;
use crate::runner::poll_until;
use crate::{contracts, faults};

pub struct Supervisor<'a> {
    pub seat: &'a mut Seat,
    pub timer: Pin<&'a mut Option<Sleep>>,
    pub is_alone: bool,
}

impl Supervisor<'_> {
    pub async fn turn(mut self, instance: &mut Instance) -> Result<(), Crash> {
        let (pool, turns, state) =
            (self.seat.pool.clone(), instance.turns.clone(), instance.state.clone());
        let call = AssertUnwindSafe(contracts::call(instance, &pool.handler)).catch_unwind();
        let (mut call, mut core) = (pin!(call), pin!(None));
        let (mut computes, mut is_first) = (self.is_alone, true);
        poll_fn(|cx| {
            state.waker.register(cx.waker());
            if state.is_cancelled() {
                return Poll::Ready(Err(Crash::NoMemory));
            } else if !is_first {
                state.is_alerted.store(false, SeqCst);
                turns.lock().check_paused(!computes)?;
                state.resumed.store(true, Relaxed);
            }
            let mut poll = |cx: &mut _| {
                turns.lock().resume();
                let polled = call.as_mut().poll(cx);
                let returned = matches!(polled, Poll::Ready(Ok(Ok(()))));
                (polled, turns.lock().pause(returned))
            };
            let (polled, overdrawn) = if computes {
                if core.is_none() {
                    core.set(Some(pool.cores.acquire()));
                }
                let due = turns.lock().tasks.deadline();
                if poll_until(self.timer.as_mut(), due, cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
                let _core = ready!(core.as_mut().as_pin_mut().expect("just set").poll(cx));
                core.set(None);
                off_the_workers(|| poll(cx))
            } else {
                poll(cx)
            };
            if let Poll::Ready(result) = polled {
                let panicked =
                    |_| Err(wasmtime::Error::msg("a WASI function of the host panicked"));
                let result = result.unwrap_or_else(panicked);
                return Poll::Ready(
                    result.map_err(|error| faults::judge(&error, &mut turns.lock())),
                );
            }
            (computes, is_first) = (state.has_yielded.swap(false, Relaxed), false);
            let mut turns = turns.lock();
            overdrawn.or_else(|| turns.refuse_block(computes)).map_or(Ok(()), Err)?;
            if turns.hold(!computes, &pool) {
                self.seat.give_up();
            }
            turns.check_needed(!computes)?;
            if poll_until(self.timer.as_mut(), turns.tasks.deadline(), cx).is_ready() {
                cx.waker().wake_by_ref();
            }
            Poll::Pending
        })
        .await
    }
}

/// All processors share the workers. So a guest that computes for long takes the thread with it, and
/// another thread goes on as that worker.
fn off_the_workers<T>(compute: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(compute),
        _ => compute(),
    }
}
