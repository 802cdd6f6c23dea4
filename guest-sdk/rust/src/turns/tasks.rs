//! Runs the calls of an `async` handler.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::{replace, take};
use std::pin::Pin;
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Wake, Waker};

use super::{host, messages};
use crate::db::backend::take_queued;

const NO_BLOCKING: &str = "an async handler must not block, since other records share its instance; \
    in place of std::thread::sleep, use `penstock_sdk::sleep(duration).await`";

/// Gives its task's number if that has ended in a bare ack, of which the host has yet to hear.
type Call = Pin<Box<dyn Future<Output = u32>>>;

/// Where a call is kept while it waits. Later calls use it again, with its waker, so a call may be
/// woken for an earlier one's sake. Every future has to bear that.
struct Place {
    task: u32,
    call: Option<Call>,
    waker: Waker,
}

thread_local! {
    static PLACES: RefCell<Vec<Place>> = const { RefCell::new(Vec::new()) };
    static FREE: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    static WOKEN: RefCell<VecDeque<usize>> = const { RefCell::new(VecDeque::new()) };
    static RUNNING: Cell<u32> = const { Cell::new(0) };
    static ENTERED: Cell<u32> = const { Cell::new(0) };
}

struct PlaceWaker(usize);

impl Wake for PlaceWaker {
    fn wake(self: Arc<Self>) {
        WOKEN.with_borrow_mut(|woken| woken.push_back(self.0));
    }
}

/// Zero in a plain handler.
pub fn running() -> u32 {
    RUNNING.get()
}

/// The task whose code runs, in a handler of either kind.
pub fn entered() -> u32 {
    ENTERED.get()
}

pub fn set_entered(task: u32) {
    ENTERED.set(task);
}

pub fn start(task: u32, call: Call) {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| messages::say_never_blocks(NO_BLOCKING));
    let at = PLACES.with_borrow_mut(|places| {
        let at = FREE.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
            let waker = Arc::new(PlaceWaker(places.len())).into();
            places.push(Place { task, call: None, waker });
            places.len() - 1
        });
        (places[at].task, places[at].call) = (task, Some(call));
        at
    });
    WOKEN.with_borrow_mut(|woken| woken.push_front(at));
}

pub fn cancel(task: u32) {
    let is_its = |place: &Place| place.task == task && place.call.is_some();
    if let Some(at) = PLACES.with_borrow(|places| places.iter().position(is_its)) {
        drop(take_call(at));
        FREE.with_borrow_mut(|free| free.push(at));
    }
    take_queued(task);
}

/// `entered` is the task that the host takes to be running. Returns what `next` is to be told.
pub fn run_woken(mut entered: u32) -> u32 {
    let mut acked = 0;
    while let Some(at) = WOKEN.with_borrow_mut(VecDeque::pop_front) {
        let Some((task, mut call, waker)) = take_call(at) else { continue };
        if replace(&mut entered, task) == task || host::enter(task, take(&mut acked)) {
            RUNNING.set(task);
            ENTERED.set(task);
            let polled = call.as_mut().poll(&mut Context::from_waker(&waker));
            RUNNING.set(0);
            let Poll::Ready(bare_ack) = polled else {
                PLACES.with_borrow_mut(|places| places[at].call = Some(call));
                continue;
            };
            acked = bare_ack;
        }
        FREE.with_borrow_mut(|free| free.push(at));
    }
    acked
}

fn take_call(at: usize) -> Option<(u32, Call, Waker)> {
    PLACES.with_borrow_mut(|places| {
        let Place { task, call, waker } = &mut places[at];
        Some((*task, call.take()?, waker.clone()))
    })
}
