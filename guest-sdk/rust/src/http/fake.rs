//! HTTP in native tests: nothing is ever sent.

use std::cell::RefCell;

use super::{Request, Response};
use crate::Result;

type Server = Box<dyn FnMut(&Request) -> Result<Response>>;

thread_local! {
    static SERVER: RefCell<Option<Server>> = const { RefCell::new(None) };
}

/// Answers this thread's requests from now on, and so one test's.
pub fn fake(server: impl FnMut(&Request) -> Result<Response> + 'static) {
    SERVER.set(Some(Box::new(server)));
}

pub fn send(request: &Request) -> Result<Response> {
    SERVER.with_borrow_mut(|server| {
        server.as_mut().expect("a test must call http::fake before its handler sends a request")(
            request,
        )
    })
}

pub async fn send_async(request: Request) -> Result<Response> {
    send(&request)
}
