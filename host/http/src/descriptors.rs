//! Keeps HTTP to half of the process's file descriptors, so that the Kafka clients never run out.

use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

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

/// Likewise for a connection. Hold the permit until it is closed.
pub async fn connection_permit() -> Result<SemaphorePermit<'static>, &'static str> {
    let permit = tokio::time::timeout(PATIENCE, CONNECTIONS.acquire()).await;
    let permit = permit.map_err(|_| "too many connections; raise the limit of open files")?;
    Ok(permit.expect("it is never closed"))
}
