//! Log lines on their way to standard error. Nothing waits for a reader that has stopped reading:
//! lines that do not fit are dropped and counted.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

const MAX_BYTES: usize = 4 << 20;

struct Queue {
    text: Vec<u8>,
    is_writing: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { text: Vec::new(), is_writing: false });
static CHANGED: Condvar = Condvar::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Takes each write as one line.
pub struct Writer;

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut queue = QUEUE.lock();
        if queue.text.len() + line.len() > MAX_BYTES {
            DROPPED.fetch_add(1, Relaxed);
        } else {
            queue.text.extend(line);
            CHANGED.notify_all();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start() -> io::Result<()> {
    let write = || {
        let mut reported = 0;
        loop {
            let mut queue = QUEUE.lock();
            queue.is_writing = false;
            CHANGED.notify_all();
            CHANGED.wait_while(&mut queue, |queue| queue.text.is_empty());
            queue.is_writing = true;
            let text = std::mem::take(&mut queue.text);
            drop(queue);
            let _ = io::stderr().write_all(&text);
            let total = dropped();
            let lines = total - std::mem::replace(&mut reported, total);
            if lines > 0 {
                tracing::warn!(lines, "dropped log lines, since standard error was not read");
            }
        }
    };
    thread::Builder::new().name("log".into()).spawn(write).map(drop)
}

pub fn dropped() -> u64 {
    DROPPED.load(Relaxed)
}

/// Waits until all is written, or `patience` has passed.
pub fn flush(patience: Duration) {
    let is_busy = |queue: &mut Queue| queue.is_writing || !queue.text.is_empty();
    CHANGED.wait_while_until(&mut QUEUE.lock(), is_busy, Instant::now() + patience);
}
