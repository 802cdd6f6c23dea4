//! HTTP requests and queries that a task awaits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::events::Reader;
use super::{messages, tasks};
use crate::http::{Request, Response};

/// An error is the contract's code, and the host's text.
type Answer = Result<Response, (u32, String)>;

enum State {
    Open(Waker),
    Answered(Answer),
}

thread_local! {
    static REQUESTS: RefCell<BTreeMap<u32, State>> = const { RefCell::new(BTreeMap::new()) };
    static LAST_NUMBER: Cell<u32> = const { Cell::new(0) };
}

/// Dropping it aborts the request.
pub struct Sent(u32);

pub fn send(request: &Request, url: &str) -> Sent {
    let line = [request.method.as_str(), url];
    open(|ids| messages::say_request(ids, line, request.sent_headers(), &request.body))
}

/// `say` gets the task and the request's number.
pub fn open(say: impl FnOnce((u32, u32))) -> Sent {
    let number = LAST_NUMBER.replace(LAST_NUMBER.get().wrapping_add(1));
    say((tasks::running(), number));
    REQUESTS.with_borrow_mut(|all| all.insert(number, State::Open(Waker::noop().clone())));
    Sent(number)
}

/// Returns the error code.
pub fn answered(mut event: Reader<'_>) -> u32 {
    let [number, code, first] = event.numbers();
    let answer = match code {
        0 => {
            let [body, headers] = event.numbers();
            let body = event.bytes(body).to_vec();
            let headers = (0..headers).map(|_| event.header()).map(|header| {
                (header.name, String::from_utf8_lossy(&header.value.unwrap_or_default()).into())
            });
            Ok(Response { status: first as u16, headers: headers.collect(), body })
        }
        _ => Err((code, event.text(first))),
    };
    let before = REQUESTS.with_borrow_mut(|all| all.insert(number, State::Answered(answer)));
    if let Some(State::Open(waker)) = before {
        waker.wake();
    }
    code
}

impl Future for Sent {
    type Output = Answer;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer> {
        REQUESTS.with_borrow_mut(|all| match all.remove(&self.0) {
            Some(State::Answered(answer)) => Poll::Ready(answer),
            _ => {
                all.insert(self.0, State::Open(cx.waker().clone()));
                Poll::Pending
            }
        })
    }
}

impl Drop for Sent {
    fn drop(&mut self) {
        if let Some(State::Open(_)) = REQUESTS.with_borrow_mut(|all| all.remove(&self.0)) {
            messages::say_abort(self.0);
        }
    }
}
