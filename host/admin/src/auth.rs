//! The token comes in a header and never in a cookie, and no CORS header is ever sent, so a page from
//! another origin can neither act with it nor read an answer.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::Method;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use penstock_api::{Refusal, RefusalKind};
use penstock_core::text::printable;
use subtle::ConstantTimeEq;

use crate::openapi::refuse;

pub async fn authorize(
    State(token): State<Arc<str>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = header
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    if !given.is_some_and(|(_, given)| given.trim().as_bytes().ct_eq(token.as_bytes()).into()) {
        let fix = "send `Authorization: Bearer TOKEN`, with `admin.token` or the file admin-token in the data folder";
        return (
            [(WWW_AUTHENTICATE, "Bearer")],
            refuse(Refusal::new(RefusalKind::Unauthorized, "the token is missing or wrong", fix)),
        )
            .into_response();
    }
    let change =
        (request.method() == Method::POST).then(|| printable(request.uri().path().as_bytes(), 300));
    // The request goes on if its client leaves, and so must its line in the log.
    let answered = tokio::spawn(async move {
        let response = next.run(request).await;
        if let Some(path) = change {
            tracing::info!(%peer, path, status = response.status().as_u16(), "admin request");
        }
        response
    });
    let panicked = |_| {
        refuse(Refusal::new(RefusalKind::Internal, "the request panicked", "see the host's log"))
    };
    ([(CACHE_CONTROL, "no-store")], answered.await.unwrap_or_else(panicked)).into_response()
}
