//! A guest's stdout and stderr. Writes never block and never fail; what does not fit is dropped.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

/// Text that waits to be logged, for each stream.
const MAX_PENDING_BYTES: usize = 32 << 10;
pub const MAX_LINE_BYTES: usize = 4 << 10;
const TAIL_BYTES: usize = 700;

#[derive(Default)]
pub struct Console {
    /// Spares a silent call the lock.
    written: AtomicBool,
    text: Mutex<Text>,
}

#[derive(Default)]
struct Text {
    pending: [Vec<u8>; 2],
    dropped_bytes: usize,
    /// The end of this call's stderr, which is where a panic explains itself.
    tail: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Console {
    pub fn writer(self: &Arc<Self>, stream: Stream) -> Writer {
        Writer(self.clone(), stream)
    }

    pub fn has_text(&self) -> bool {
        self.written.load(Relaxed)
    }

    /// Passes on each complete line, and at the `end` of a call the rest too.
    pub fn drain(&self, end: bool, mut emit: impl FnMut(&'static str, &[u8])) {
        let text = &mut *self.text.lock();
        for (pending, name) in text.pending.iter_mut().zip(["stdout", "stderr"]) {
            let complete = pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            let all = end || pending.len() - complete >= MAX_LINE_BYTES;
            let len = if all { pending.len() } else { complete };
            let lines = pending[..len].split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end);
            lines.filter(|line| !line.is_empty()).for_each(|line| emit(name, line));
            pending.drain(..len);
        }
        if end {
            if text.dropped_bytes > 0 {
                emit(
                    "stderr",
                    format!("[{} bytes of output dropped]", text.dropped_bytes).as_bytes(),
                );
            }
            *text = Text::default();
            self.written.store(false, Relaxed);
        }
    }

    pub fn last_stderr(&self) -> String {
        let text = self.text.lock();
        let tail = String::from_utf8_lossy(&text.tail);
        let lines = tail.lines().map(str::trim);
        let said = lines.filter(|line| !line.is_empty() && !line.contains("RUST_BACKTRACE"));
        said.collect::<Vec<_>>().join(" ")
    }

    /// A warning or an error that was logged may explain a trap, as stderr does.
    pub fn note_problem(&self, message: &[u8]) {
        self.written.store(true, Relaxed);
        let text = &mut *self.text.lock();
        text.add_to_tail(message);
        text.add_to_tail(b"\n");
    }

    fn write(&self, stream: Stream, bytes: &[u8]) {
        self.written.store(true, Relaxed);
        let text = &mut *self.text.lock();
        let pending = &mut text.pending[stream as usize];
        let kept = bytes.len().min(MAX_PENDING_BYTES - pending.len());
        pending.extend(&bytes[..kept]);
        text.dropped_bytes += bytes.len() - kept;
        if matches!(stream, Stream::Stderr) {
            text.add_to_tail(bytes);
        }
    }
}

impl Text {
    fn add_to_tail(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }
}

#[derive(Clone)]
pub struct Writer(Arc<Console>, Stream);

impl IsTerminal for Writer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Writer {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_PENDING_BYTES)
    }
}

impl AsyncWrite for Writer {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.write(self.1, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
