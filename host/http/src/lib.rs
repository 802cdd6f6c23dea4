//! A handler's outgoing HTTP. Everything is denied except the origins that were allowed.

mod body;
mod cache;
mod client;
mod connections;
mod decoding;
mod descriptors;
mod dialer;
mod endpoint;
mod identity;
mod oauth;
mod origin;
mod proxy;
mod repeatable;
mod resolver;
mod secret;
mod tokens;

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
pub use body::{Body, whole};
pub use cache::{CacheLimits, FromCache};
pub use client::{Client, StandIn};
pub use connections::BUFFER_BYTES;
pub use endpoint::{Endpoint, content_type};
pub use http::header::{HeaderMap, HeaderName, HeaderValue};
pub use http::{Method, Request, Response};
pub use identity::Identity;
pub use oauth::{ClientAuth, Issuer, OAuth, Token};
pub use openssl::x509::X509;
pub use origin::{Pattern, WebOrigin};
pub use proxy::Proxy;
pub use secret::read_secret;

/// Where requests may go, and their limits. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Policy {
    pub allowed: Vec<Pattern>,
    /// Headers that are set on every request to their origin, replacing any that the handler wrote
    /// under the same names.
    pub secret_headers: Vec<(WebOrigin, HeaderMap)>,
    /// Origins whose requests get a bearer token.
    pub oauth: Vec<(WebOrigin, OAuth)>,
    /// Origins that are shown a client certificate.
    pub identities: Vec<(WebOrigin, Identity)>,
    pub proxy: Option<Proxy>,
    /// Whether a handler reads the responses.
    pub is_for_handler: bool,
    pub cache: Option<CacheLimits>,
    /// Whether servers are offered HTTP/2.
    pub http2: bool,
    /// Certificate authorities that are trusted besides the system's.
    pub authorities: Vec<X509>,
    /// The longest time from a request's start to its response's last byte.
    pub timeout: Duration,
    /// The most bytes in a request's body, and likewise in a response's.
    pub max_body: u64,
    /// The most requests in one call of a handler.
    pub max_requests: u32,
}

/// It allows nothing.
impl Default for Policy {
    fn default() -> Self {
        Self {
            allowed: Vec::new(),
            secret_headers: Vec::new(),
            oauth: Vec::new(),
            identities: Vec::new(),
            proxy: None,
            is_for_handler: true,
            cache: None,
            http2: true,
            authorities: Vec::new(),
            timeout: Duration::from_secs(30),
            max_body: 16 << 20,
            max_requests: 100,
        }
    }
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

impl Error {
    /// Its text for a request of the host's own, to which the `http` table does not apply.
    pub fn for_endpoint(self) -> String {
        match self {
            Self::Timeout => "it did not answer in time".to_owned(),
            Self::ResponseTooLarge => "its answer is too large".to_owned(),
            other => other.to_string(),
        }
    }
}

/// The value of an `Authorization` header in the Basic scheme.
pub fn basic_login(user: impl AsRef<[u8]>, password: impl AsRef<[u8]>) -> HeaderValue {
    let pair = BASE64_STANDARD.encode([user.as_ref(), b":", password.as_ref()].concat());
    let mut value = HeaderValue::try_from(format!("Basic {pair}")).expect("base64 is ASCII");
    value.set_sensitive(true);
    value
}

/// The certificates in a PEM file. `None` if it holds none.
pub fn parse_authorities(pem: &str) -> Option<Vec<X509>> {
    X509::stack_from_pem(pem.as_bytes()).ok().filter(|found| !found.is_empty())
}
