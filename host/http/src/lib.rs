//! A handler's outgoing HTTP. Everything is denied except the origins that were allowed.

mod body;
mod client;
mod decoding;
mod descriptors;
mod endpoint;
mod origin;
mod resolver;

use std::time::Duration;

pub use body::{Body, whole};
pub use client::{BUFFER_BYTES, Client, StandIn};
pub use endpoint::Endpoint;
pub use http::header::{HeaderMap, HeaderName, HeaderValue};
pub use http::{Method, Request, Response};
pub use openssl::x509::X509;
pub use origin::{Pattern, WebOrigin};

/// Where requests may go, and their limits. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Policy {
    pub allowed: Vec<Pattern>,
    /// Headers that are set on every request to their origin, replacing any that the handler wrote
    /// under the same names.
    pub secret_headers: Vec<(WebOrigin, HeaderMap)>,
    /// Certificate authorities that are trusted besides the system's.
    pub authorities: Vec<X509>,
    /// The longest time from a request's start to its response's last byte.
    pub timeout: Duration,
    /// The most bytes in a request's body, and likewise in a response's.
    pub max_body: u64,
    /// The most requests in one call of a handler.
    pub max_requests: u32,
}

#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{0} is not in `allow_http`")]
    NotAllowed(WebOrigin),
    #[error("{0} has a loopback, private or link-local address, which no wildcard allows")]
    Private(WebOrigin),
    #[error("the URL has user-info or no host; send credentials in a header")]
    BadUrl,
    #[error("the methods CONNECT and TRACE are never allowed")]
    BadMethod,
    #[error("the request took longer than `http.timeout`")]
    Timeout,
    #[error("the request's body is larger than `http.max_body`")]
    RequestTooLarge,
    #[error("the response's body is larger than `http.max_body`")]
    ResponseTooLarge,
    #[error("{0}")]
    Failed(String),
}

/// The certificates in a PEM file. `None` if it holds none.
pub fn parse_authorities(pem: &str) -> Option<Vec<X509>> {
    X509::stack_from_pem(pem.as_bytes()).ok().filter(|found| !found.is_empty())
}
