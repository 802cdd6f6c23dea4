//! One connection's messages, in both directions.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use postgres_protocol::message::backend::{Header, Message};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use crate::error::Error;

const BUFFER_BYTES: usize = 16 << 10;
/// For any message but a row. An error can quote a whole parameter.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Connection {
    stream: Box<dyn Stream>,
    /// What has yet to be sent. It goes out while answers are awaited, or both sides could block.
    pub out: BytesMut,
    input: BytesMut,
    /// What is left of a row that nobody wants.
    skipping: usize,
    /// The longest that the server may be silent.
    pub patience: Duration,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>, patience: Duration) -> Self {
        Self { stream, out: BytesMut::new(), input: BytesMut::new(), skipping: 0, patience }
    }

    /// Rows are passed over if there is no `max_row`.
    pub async fn next(&mut self, max_row: Option<usize>) -> Result<Message, Error> {
        loop {
            let skipped = self.skipping.min(self.input.len());
            self.input.advance(skipped);
            self.skipping -= skipped;
            if let Some(header) = Header::parse(&self.input)? {
                let (size, is_row) = (header.len() as usize + 1, header.tag() == b'D');
                match if is_row { max_row } else { Some(MAX_MESSAGE_BYTES) } {
                    None => {
                        self.skipping = size;
                        continue;
                    }
                    Some(most) if size > most => return Err(Error::TooLarge),
                    Some(_) => {}
                }
                if let Some(message) = Message::parse(&mut self.input)? {
                    return Ok(message);
                }
            }
            let patience = self.patience;
            let silent =
                |_| Error::Lost(format!("the server has been silent for {} s", patience.as_secs()));
            tokio::time::timeout(patience, poll_fn(|cx| self.poll_progress(cx)))
                .await
                .map_err(silent)??;
        }
    }

    /// Frees what a large exchange has left behind.
    pub fn shrink(&mut self) {
        (self.out, self.input) = (BytesMut::new(), BytesMut::from(&self.input[..]));
    }

    fn poll_progress(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.out.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.out) {
                Poll::Ready(Ok(written @ 1..)) => self.out.advance(written),
                // The server may have said why it closed the connection, so reading goes on.
                Poll::Ready(_) => self.out.clear(),
                Poll::Pending => break,
            }
        }
        if self.input.capacity() - self.input.len() < BUFFER_BYTES / 4 {
            self.input.reserve(BUFFER_BYTES);
        }
        Poll::Ready(match ready!(pin!(self.stream.read_buf(&mut self.input)).poll(cx))? {
            0 => Err(io::Error::other("the server has closed the connection")),
            _ => Ok(()),
        })
    }
}
