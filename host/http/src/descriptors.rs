//! Keeps HTTP to half of the process's file descriptors, so that the Kafka clients never run out.

use std::io;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustix::process::{Resource, getrlimit};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, SemaphorePermit};
use tower_service::Service;

use crate::resolver::Resolver;

/// How long a new connection waits for a descriptor. This is longer than an idle connection stays
/// open, so idle ones give theirs back in time.
const PATIENCE: Duration = Duration::from_secs(10);

static CONNECTIONS: LazyLock<Semaphore> = LazyLock::new(|| share_of_limit(2));
/// Fewer requests are allowed than connections, so that a request seldom has to wait for an idle
/// connection to close.
static REQUESTS: LazyLock<Semaphore> = LazyLock::new(|| share_of_limit(3));

fn share_of_limit(divisor: u64) -> Semaphore {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u32::MAX.into());
    Semaphore::new((limit / divisor) as usize)
}

/// Waits until the process may have one more request open. Hold the permit until the response has
/// been read.
pub async fn request_permit() -> SemaphorePermit<'static> {
    REQUESTS.acquire().await.expect("it is never closed")
}

/// Opens a TCP connection once `CONNECTIONS` has a permit for it.
#[derive(Clone)]
pub struct Connector(pub HttpConnector<Resolver>);

/// A connection that holds its permit until it is closed.
#[derive(Debug)]
pub struct Counted {
    stream: TokioIo<TcpStream>,
    _permit: SemaphorePermit<'static>,
}

impl Service<Uri> for Connector {
    type Response = Counted;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Counted, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = self.0.call(uri);
        Box::pin(async move {
            let permit = tokio::time::timeout(PATIENCE, CONNECTIONS.acquire()).await;
            let _permit =
                permit.map_err(|_| "too many connections; raise the limit of open files")??;
            Ok(Counted { stream: connecting.await?, _permit })
        })
    }
}

impl Connection for Counted {
    fn connected(&self) -> Connected {
        self.stream.connected()
    }
}

impl Read for Counted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl Write for Counted {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
