//! Limits on a body's size and time. Bodies are streamed and not buffered, so a high limit costs no
//! memory.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep_until};

use crate::Error;

pub type Body = UnsyncBoxBody<Bytes, Error>;

pub fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

/// A body that fails once it exceeds its size limit or its deadline.
pub struct Bounded {
    inner: Body,
    bytes_left: u64,
    /// The error for exceeding the size, which differs between requests and responses.
    too_large: Error,
    deadline: Pin<Box<Sleep>>,
    /// For a response, what its request counts against. It is given back when the body ends.
    pub held: Option<Box<dyn Send>>,
}

impl Bounded {
    pub fn new(inner: Body, max_bytes: u64, too_large: Error, deadline: Instant) -> Self {
        Self {
            inner,
            bytes_left: max_bytes,
            too_large,
            deadline: Box::pin(sleep_until(deadline)),
            held: None,
        }
    }
}

impl hyper::body::Body for Bounded {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if self.deadline.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Some(Err(Error::Timeout)));
        }
        let frame = ready!(Pin::new(&mut self.inner).poll_frame(cx));
        self.held.take_if(|_| frame.is_none());
        let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
        match self.bytes_left.checked_sub(data.map_or(0, |data| data.len() as u64)) {
            Some(left) => self.bytes_left = left,
            None => return Poll::Ready(Some(Err(self.too_large.clone()))),
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
