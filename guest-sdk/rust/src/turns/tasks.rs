//! Runs the calls of an `async` handler.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::mem::{replace, take};
use std::pin::Pin;
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Wake, Waker};

use super::{host, messages};

const NO_BLOCKING: &str = "an async handler must not block, since other records share its instance; \
    in place of std::thread::sleep, use `penstock_sdk::sleep(duration).await`";

/// Gives its task's number if that has ended in a bare ack, of which the host has yet to hear.
type Call = Pin<Box<dyn Future<Output = u32>>>;

thread_local! {
    static SUSPENDED: RefCell<BTreeMap<u32, (Call, Waker)>> = const { RefCell::new(BTreeMap::new()) };
    static WOKEN: RefCell<VecDeque<u32>> = const { RefCell::new(VecDeque::new()) };
    static RUNNING: Cell<u32> = const { Cell::new(0) };
}

struct TaskWaker(u32);

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        WOKEN.with_borrow_mut(|woken| woken.push_back(self.0));
    }
}

/// Zero in a plain handler.
pub fn running() -> u32 {
    RUNNING.get()
}

pub fn start(task: u32, call: Call) {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| messages::say_never_blocks(NO_BLOCKING));
    let waker = Waker::from(Arc::new(TaskWaker(task)));
    SUSPENDED.with_borrow_mut(|all| all.insert(task, (call, waker)));
    WOKEN.with_borrow_mut(|woken| woken.push_front(task));
}

pub fn cancel(task: u32) {
    drop(SUSPENDED.with_borrow_mut(|all| all.remove(&task)));
}

/// `entered` is the task that the host takes to be running. Returns what `next` is to be told.
pub fn run_woken(mut entered: u32) -> u32 {
    let mut acked = 0;
    while let Some(task) = WOKEN.with_borrow_mut(VecDeque::pop_front) {
        let Some((mut call, waker)) = SUSPENDED.with_borrow_mut(|all| all.remove(&task)) else {
            continue;
        };
        if replace(&mut entered, task) != task && !host::enter(task, take(&mut acked)) {
            continue;
        }
        RUNNING.set(task);
        match call.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(bare_ack) => acked = bare_ack,
            Poll::Pending => drop(SUSPENDED.with_borrow_mut(|all| all.insert(task, (call, waker)))),
        }
        RUNNING.set(0);
    }
    acked
}
