use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use penstock_runtime::Host;
use penstock_runtime::status::ProcessorStatus;
use serde::Serialize;
use subtle::ConstantTimeEq;

use crate::metrics;

type Unavailable = (StatusCode, String);

pub fn open(host: Arc<Host>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
        .with_state(host)
}

pub fn protected(host: Arc<Host>, token: String) -> Router {
    Router::new()
        .route("/api/v1/status", get(status))
        .route_layer(from_fn_with_state(Arc::from(token), authorize))
        .with_state(host)
}

async fn authorize(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = header
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    if given.is_some_and(|(_, given)| given.trim().as_bytes().ct_eq(token.as_bytes()).into()) {
        return next.run(request).await;
    }
    let hint = "send `Authorization: Bearer TOKEN`, with `admin.token` or the file admin-token in the data folder\n";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], hint).into_response()
}

async fn processors(host: &Host) -> Result<Vec<ProcessorStatus>, Unavailable> {
    let mut all = Vec::new();
    for processor in &host.processors {
        let wedged = || {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{}: its event loop does not answer\n", processor.name()),
            )
        };
        all.push(processor.status().await.ok_or_else(wedged)?);
    }
    Ok(all)
}

/// A broker outage does not fail this: restarting the host would not end it.
async fn health(State(host): State<Arc<Host>>) -> Result<&'static str, Unavailable> {
    processors(&host).await.map(|_| "ok\n")
}

async fn readiness(State(host): State<Arc<Host>>) -> Result<&'static str, Unavailable> {
    let all = processors(&host).await?;
    let unready: String = all
        .iter()
        .filter(|p| !p.ready)
        .map(|p| {
            // The cause itself is in the status, which needs the token.
            let hint = if p.error.is_some() { ", with an error in the log" } else { "" };
            format!("{}: {}{hint}\n", p.name, p.state)
        })
        .collect();
    if unready.is_empty() { Ok("ready\n") } else { Err((StatusCode::SERVICE_UNAVAILABLE, unready)) }
}

async fn scrape(State(host): State<Arc<Host>>) -> Result<impl IntoResponse, Unavailable> {
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(processors(&host).await?)))
}

#[derive(Serialize)]
struct HostStatus {
    host: String,
    version: &'static str,
    processors: Vec<ProcessorStatus>,
}

async fn status(State(host): State<Arc<Host>>) -> Result<Json<HostStatus>, Unavailable> {
    let processors = processors(&host).await?;
    Ok(Json(HostStatus {
        host: host.id().to_owned(),
        version: env!("CARGO_PKG_VERSION"),
        processors,
    }))
}
