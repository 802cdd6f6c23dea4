//! Waiting in an `async` handler.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

#[cfg(target_family = "wasm")]
use crate::turns::timers;
use crate::{Error, Result};

/// Longer than any call may take, and short enough to add to a clock.
const FOR_EVER: Duration = Duration::from_secs(1 << 32);

/// Waits, while other records run in the same instance.
pub async fn sleep(duration: Duration) {
    Sleep::until(Instant::now() + duration.min(FOR_EVER)).await;
}

/// Gives up on `work` after `limit`, and aborts its requests. The error is a retry.
pub async fn timeout<W: IntoFuture>(limit: Duration, work: W) -> Result<W::Output> {
    let (mut work, mut timer) = (pin!(work.into_future()), pin!(sleep(limit)));
    let too_slow = |()| Err(Error::retry(format_args!("no result within {limit:?}")));
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Ready(result) => Poll::Ready(Ok(result)),
        Poll::Pending => timer.as_mut().poll(cx).map(too_slow),
    })
    .await
}

/// Runs an `async` handler in a native test.
#[cfg(not(target_family = "wasm"))]
pub fn block_on<W: IntoFuture>(work: W) -> W::Output {
    let mut work = pin!(work.into_future());
    loop {
        match work.as_mut().poll(&mut Context::from_waker(std::task::Waker::noop())) {
            Poll::Ready(result) => return result,
            Poll::Pending => std::thread::sleep(Duration::from_millis(1)),
        }
    }
}

struct Sleep {
    due: Instant,
    #[cfg(target_family = "wasm")]
    timer: Option<timers::Timer>,
}

impl Sleep {
    fn until(due: Instant) -> Self {
        Self {
            due,
            #[cfg(target_family = "wasm")]
            timer: None,
        }
    }
}

impl Future for Sleep {
    type Output = ();

    #[cfg(target_family = "wasm")]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if self.timer.take().is_some_and(|timer| !timers::remove(timer)) {
            return Poll::Ready(());
        }
        self.timer = Some(timers::add(self.due, cx.waker()));
        Poll::Pending
    }

    #[cfg(not(target_family = "wasm"))]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        cx.waker().wake_by_ref();
        if Instant::now() >= self.due { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[cfg(target_family = "wasm")]
impl Drop for Sleep {
    fn drop(&mut self) {
        self.timer.map(timers::remove);
    }
}
