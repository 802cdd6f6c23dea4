//! The routes that need no token. They say nothing of records, and quote no error.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use penstock_api::status::HostStatus;
use penstock_runtime::Host;

use crate::metrics;

type Unavailable = (StatusCode, String);

pub fn routes() -> Router<Arc<Host>> {
    Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
}

async fn status(host: &Host) -> Result<HostStatus, Unavailable> {
    host.status().await.map_err(|wedged| (StatusCode::SERVICE_UNAVAILABLE, wedged.error + "\n"))
}

/// A broker outage does not fail this: restarting the host would not end it.
async fn health(State(host): State<Arc<Host>>) -> Result<&'static str, Unavailable> {
    status(&host).await.map(|_| "ok\n")
}

async fn readiness(State(host): State<Arc<Host>>) -> Result<&'static str, Unavailable> {
    let unready: String = (status(&host).await?.processors.iter())
        .filter(|p| !p.ready)
        .map(|p| {
            let hint = if p.error.is_some() { ", with an error in the log" } else { "" };
            format!("{}: {}{hint}\n", p.name, p.state)
        })
        .collect();
    if unready.is_empty() { Ok("ready\n") } else { Err((StatusCode::SERVICE_UNAVAILABLE, unready)) }
}

async fn scrape(State(host): State<Arc<Host>>) -> Result<impl IntoResponse, Unavailable> {
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(status(&host).await?)))
}
