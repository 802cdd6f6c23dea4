//! The benchmark's work that waits. With the variable `URL` it is a request, and otherwise a sleep.

use std::sync::LazyLock;
use std::time::Duration;

use penstock_sdk::{Record, Result, handler, http, sleep};

static URL: LazyLock<Option<String>> = LazyLock::new(|| {
    println!("first call");
    std::env::var("URL").ok()
});

#[handler]
async fn handle(_: Record) -> Result<()> {
    match &*URL {
        Some(url) => drop(http::get(url).await?.success()?),
        None => sleep(Duration::from_millis(10)).await,
    }
    Ok(())
}
