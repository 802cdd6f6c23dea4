//! Gives one instance its turns, for as long as it has tasks or finds more.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;

use penstock_clock::now;
use penstock_core::{Crash, Time};
use tokio::runtime::Handle;
use tokio::time::Sleep;

use crate::executor::JobBox;
use crate::guest::Instance;
use crate::queue::Seat;
use crate::supervisor::Supervisor;

pub struct Runner {
    seat: Seat,
    instance: Instance,
    /// It takes no further run.
    is_closed: bool,
}

impl Runner {
    pub fn start_seated(mut seat: Seat, runtime: &Handle) {
        runtime.spawn(async move {
            let jobs = seat.take(0, 0);
            if !jobs.is_empty() {
                let instance = seat.pool.take_idle().unwrap_or_else(|| seat.pool.new_instance());
                Self { seat, instance, is_closed: false }.run(jobs).await;
            }
        });
    }

    pub fn start_alone(job: JobBox, needs_fresh: bool) {
        job.executor.runtime.clone().spawn(async move {
            let pool = job.pool().clone();
            let idle = if needs_fresh { None } else { pool.take_idle() };
            let instance = idle.unwrap_or_else(|| pool.new_instance());
            Self { seat: Seat::none(pool), instance, is_closed: true }.run(vec![job]).await;
        });
    }

    async fn run(mut self, mut jobs: Vec<JobBox>) {
        let (pool, turns) = (self.seat.pool.clone(), self.instance.turns.clone());
        let _busy = pool.ticker.busy();
        let mut timer = pin!(None);
        // With no seat to hold it back, it must not crowd other processors out.
        let is_alone = self.is_closed;
        let crash = loop {
            if self.instance.state.is_cancelled() {
                // The core has to hear of it, or the runs would go straight to another new instance.
                turns.lock().plan(jobs, &mut self.instance.events);
                break Crash::NoMemory;
            }
            let (tasks, ended) = turns.lock().between_turns();
            self.is_closed |= self.instance.is_spent();
            if self.is_closed {
                self.seat.give_up();
            } else if jobs.is_empty() {
                jobs = self.seat.take(tasks, ended);
            }
            if tasks == 0 && jobs.is_empty() {
                // The instance is put back before the seat is, so that the next taker finds it.
                return pool.put_idle(self.instance);
            } else if !turns.lock().plan(std::mem::take(&mut jobs), &mut self.instance.events) {
                self.wait(timer.as_mut()).await;
                continue;
            }
            let supervisor = Supervisor { seat: &mut self.seat, timer: timer.as_mut(), is_alone };
            if let Err(crash) = supervisor.turn(&mut self.instance).await {
                break crash;
            }
            if turns.lock().tasks.live() > 0 || self.seat.has_runs(&self.instance.state) {
                // Timers, sockets and other processors get their turn.
                tokio::task::yield_now().await;
            }
        };
        turns.lock().crash(crash, &pool);
    }

    /// Until there is anything to tell the guest, or to check.
    async fn wait(&mut self, mut timer: Pin<&mut Option<Sleep>>) {
        let Instance { state, turns, .. } = &self.instance;
        let seat = &mut self.seat;
        poll_fn(|cx| {
            state.waker.register(cx.waker());
            let due = turns.lock().due();
            let is_ready = state.is_cancelled()
                || state.is_alerted.load(SeqCst)
                || poll_until(timer.as_mut(), due, cx).is_ready()
                || seat.has_runs(state);
            if is_ready { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

/// Only an instance that waits pays for a timer.
pub fn poll_until(
    mut timer: Pin<&mut Option<Sleep>>,
    due: Time,
    cx: &mut std::task::Context<'_>,
) -> Poll<()> {
    let left = due.since(now());
    if left.is_zero() {
        return Poll::Ready(());
    } else if due == Time::NEVER {
        return Poll::Pending;
    }
    let deadline = tokio::time::Instant::now() + left;
    match timer.as_mut().as_pin_mut() {
        Some(sleep) => sleep.reset(deadline),
        None => timer.set(Some(tokio::time::sleep_until(deadline))),
    }
    timer.as_pin_mut().expect("just set").poll(cx)
}
