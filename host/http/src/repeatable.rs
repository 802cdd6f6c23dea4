//! A request's body that can be sent a second time, though it is streamed.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, SizeHint};
use parking_lot::Mutex;

use crate::{Body, Error};

pub struct Repeatable(Arc<Mutex<Kept>>);

struct Kept {
    rest: Body,
    size: SizeHint,
    /// All that was read so far. `None` once that is too much to keep.
    read: Option<Vec<Bytes>>,
    room: usize,
    has_ended: bool,
    /// Only the newest reader gets any more.
    readers: u32,
}

struct Reader {
    kept: Arc<Mutex<Kept>>,
    number: u32,
    position: usize,
}

impl Repeatable {
    /// Keeps up to `room` bytes of a stream. A body of known size is in memory anyway.
    pub fn new(body: Body, room: usize) -> Self {
        let (size, has_ended) = (body.size_hint(), body.is_end_stream());
        let room = size.exact().map_or(room, |bytes| bytes as usize);
        let read = Some(Vec::new());
        Self(Arc::new(Mutex::new(Kept { rest: body, size, read, room, has_ended, readers: 0 })))
    }

    /// The body from its start, unless too much of it has gone by.
    pub fn read(&self) -> Option<Body> {
        let mut kept = self.0.lock();
        kept.read.as_ref()?;
        kept.readers += 1;
        Some(Reader { kept: self.0.clone(), number: kept.readers, position: 0 }.boxed_unsync())
    }
}

impl hyper::body::Body for Reader {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Self { kept, number, position } = self.get_mut();
        let kept = &mut *kept.lock();
        if kept.readers != *number {
            return Poll::Ready(Some(Err(Error::Failed("the request was sent anew".to_owned()))));
        } else if let Some(chunk) = kept.read.as_ref().and_then(|read| read.get(*position)) {
            *position += 1;
            return Poll::Ready(Some(Ok(Frame::data(chunk.clone()))));
        } else if kept.has_ended {
            return Poll::Ready(None);
        }
        let frame = ready!(Pin::new(&mut kept.rest).poll_frame(cx));
        kept.has_ended = frame.is_none() || kept.rest.is_end_stream();
        if let Some(frame) = &frame {
            let chunk = frame.as_ref().ok().and_then(Frame::data_ref);
            match (chunk.filter(|chunk| chunk.len() <= kept.room), &mut kept.read) {
                (Some(chunk), Some(read)) => {
                    read.push(chunk.clone());
                    (kept.room, *position) = (kept.room - chunk.len(), *position + 1);
                }
                _ => kept.read = None,
            }
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        let kept = self.kept.lock();
        kept.has_ended && kept.read.as_ref().is_none_or(|read| read.len() == self.position)
    }

    fn size_hint(&self) -> SizeHint {
        self.kept.lock().size
    }
}
