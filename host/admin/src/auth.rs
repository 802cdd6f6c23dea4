//! The token comes in a header and never in a cookie, and no CORS header is ever sent, so a page from
//! another origin can neither act with it nor read an answer.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::Method;
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use penstock_api::logbook::OPERATOR_HEADER;
use penstock_api::operations::TICKET_PATH;
use penstock_api::{Refusal, RefusalKind};
use penstock_core::text::printable;
use penstock_runtime::Caller;
use percent_encoding::percent_decode;
use subtle::ConstantTimeEq;

use crate::openapi::refuse;

const MAX_NAME_BYTES: usize = 100;

pub struct Tokens {
    pub full: String,
    pub read_only: Option<String>,
}

/// What a request's token allows. Routes find it, and a [`Caller`], among the request's extensions.
#[derive(Clone)]
pub struct Access {
    pub token: String,
    pub can_change: bool,
}

impl Tokens {
    fn access(&self, given: &str) -> Option<Access> {
        let is_given = |token: &String| bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()));
        let token =
            [&self.full].into_iter().chain(&self.read_only).find(|token| is_given(token))?;
        Some(Access { token: token.clone(), can_change: *token == self.full })
    }
}

pub async fn authorize(
    State(tokens): State<Arc<Tokens>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = header
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let Some(access) = given.and_then(|(_, given)| tokens.access(given)) else {
        let fix = "send `Authorization: Bearer TOKEN`, with `admin.token` or the file admin-token in the data folder";
        return (
            [(WWW_AUTHENTICATE, "Bearer")],
            refuse(Refusal::new(RefusalKind::Unauthorized, "the token is missing or wrong", fix)),
        )
            .into_response();
    };
    let only_looks = [Method::GET, Method::HEAD].contains(request.method());
    if !(access.can_change || only_looks || request.uri().path() == TICKET_PATH) {
        let problem = "this token can only read";
        return refuse(Refusal::new(RefusalKind::Forbidden, problem, "use `admin.token`"));
    }
    let change = (!only_looks).then(|| printable(request.uri().path().as_bytes(), 300));
    let caller = caller(&request, peer);
    let by = caller.name.clone();
    request.extensions_mut().insert(access);
    request.extensions_mut().insert(caller);
    // The request goes on if its client leaves, and so must its line in the log.
    let answered = tokio::spawn(async move {
        let response = next.run(request).await;
        if let Some(path) = change {
            tracing::info!(%peer, by, path, status = response.status().as_u16(), "admin request");
        }
        response
    });
    let panicked = |_| {
        refuse(Refusal::new(RefusalKind::Internal, "the request panicked", "see the host's log"))
    };
    ([(CACHE_CONTROL, "no-store")], answered.await.unwrap_or_else(panicked)).into_response()
}

fn caller(request: &Request, peer: SocketAddr) -> Caller {
    let given = request.headers().get(OPERATOR_HEADER).map(|name| name.as_bytes());
    let name = Vec::from_iter(percent_decode(given.unwrap_or_default()));
    let (name, address) = (printable(name.trim_ascii(), MAX_NAME_BYTES), peer.ip().to_string());
    Caller { name: if name.is_empty() { address.clone() } else { name }, address: Some(address) }
}
