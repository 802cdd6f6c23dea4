//! Sends a request if the policy allows it, on a connection that later requests can reuse.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{HOST, USER_AGENT};
use http::{HeaderValue, Method, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use hyper_openssl::client::legacy::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslMethod};
use tokio::time::{Instant, timeout_at};

use crate::body::{Body, Bounded, whole};
use crate::descriptors::{Connector, request_permit};
use crate::resolver::{Lookup, NotPublic, Resolver, is_public, system_lookup};
use crate::{Error, Policy, WebOrigin, decoding};

/// How long an idle connection is kept. Some servers hang up after 5 s, and a request that is sent
/// just as they do so would fail.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The size of each connection's buffer, which also limits a response's status line and headers.
pub const BUFFER_BYTES: usize = 64 << 10;
/// Some services refuse a request that has none.
const DEFAULT_USER_AGENT: &str = concat!("penstock/", env!("CARGO_PKG_VERSION"));

/// Answers requests in place of their servers, in a test. It never sees a secret header.
pub type StandIn = Arc<dyn Fn(Request<Bytes>) -> Result<Response<Bytes>, Error> + Send + Sync>;

type Connections = hyper_util::client::legacy::Client<HttpsConnector<Connector>, Bounded>;

pub struct Client {
    pub policy: Policy,
    /// The connections to origins that the policy names exactly, whose addresses may be private.
    named: Option<Connections>,
    /// The connections to origins that only a wildcard allows. They are a separate pool, so that
    /// such a request never gets a connection that was made without the check for a public address.
    wildcard: Option<Connections>,
}

impl Client {
    pub fn new(policy: Policy) -> Result<Self, ErrorStack> {
        Self::with_lookup(policy, system_lookup)
    }

    fn with_lookup(policy: Policy, lookup: Lookup) -> Result<Self, ErrorStack> {
        let make = |public_only: bool| {
            let needed =
                policy.allowed.iter().any(|pattern| pattern.exact().is_none() == public_only);
            needed.then(|| connections(&policy, Resolver { lookup, public_only })).transpose()
        };
        Ok(Self { named: make(false)?, wildcard: make(true)?, policy })
    }

    /// Sends a request, and follows no redirect. `patience` limits the wait for the response's
    /// headers, but cannot extend it beyond the policy's timeout.
    pub async fn send(
        &self,
        mut request: Request<Body>,
        patience: Option<Duration>,
        stand_in: Option<StandIn>,
    ) -> Result<Response<Body>, Error> {
        let origin = WebOrigin::of(request.uri()).ok_or(Error::BadUrl)?;
        let connections = self.route(&origin)?;
        // CONNECT would open a tunnel, and TRACE would echo the secret headers.
        if [Method::CONNECT, Method::TRACE]
            .iter()
            .any(|method| request.method().as_str().eq_ignore_ascii_case(method.as_str()))
        {
            return Err(Error::BadMethod);
        }
        let Policy { timeout, max_body, ref secret_headers, .. } = self.policy;
        let headers = request.headers_mut();
        headers.insert(HOST, HeaderValue::try_from(origin.authority()).map_err(|_| Error::BadUrl)?);
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(DEFAULT_USER_AGENT));
        let decodes = decoding::offer(headers);

        let start = Instant::now();
        let mut request = request
            .map(|body| Bounded::new(body, max_body, Error::RequestTooLarge, start + timeout));
        let head_deadline = start + patience.map_or(timeout, |patience| patience.min(timeout));
        let turn = timeout_at(head_deadline, request_permit()).await.map_err(|_| Error::Timeout)?;
        let response = if let Some(answer) = stand_in {
            let (head, body) = request.into_parts();
            answer(Request::from_parts(head, body.collect().await?.to_bytes()))?.map(whole)
        } else {
            for (_, secrets) in secret_headers.iter().filter(|(other, _)| *other == origin) {
                request.headers_mut().extend(secrets.clone());
            }
            let response = timeout_at(head_deadline, connections.request(request)).await;
            let response =
                response.map_err(|_| Error::Timeout)?.map_err(|error| explain(&error, &origin))?;
            response.map(|body| body.map_err(move |error| explain(&error, &origin)).boxed_unsync())
        };
        if response.body().size_hint().lower() > max_body {
            return Err(Error::ResponseTooLarge);
        }
        let response = if decodes { decoding::decode(response) } else { response };
        Ok(response.map(|body| {
            let mut body = Bounded::new(body, max_body, Error::ResponseTooLarge, start + timeout);
            body.turn = Some(turn);
            body.boxed_unsync()
        }))
    }

    fn route(&self, origin: &WebOrigin) -> Result<&Connections, Error> {
        let mut matching = self.policy.allowed.iter().filter(|pattern| pattern.matches(origin));
        let connections = if matching.clone().any(|pattern| pattern.exact().is_some()) {
            self.named.as_ref()
        } else if matching.next().is_none() {
            None
        } else if origin
            .host
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|literal| !is_public(literal))
        {
            // A literal IP address is dialled without asking the resolver, so it is checked here.
            return Err(Error::Private(origin.clone()));
        } else {
            self.wildcard.as_ref()
        };
        connections.ok_or_else(|| Error::NotAllowed(origin.clone()))
    }
}

fn connections(policy: &Policy, resolver: Resolver) -> Result<Connections, ErrorStack> {
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(policy.timeout));
    let mut tls = SslConnector::builder(SslMethod::tls_client())?;
    for authority in &policy.authorities {
        tls.cert_store_mut().add_cert(authority.clone())?;
    }
    Ok(hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .http1_max_buf_size(BUFFER_BYTES)
        .build(HttpsConnector::with_connector(Connector(tcp), tls)?))
}

fn explain(error: &(dyn StdError + 'static), origin: &WebOrigin) -> Error {
    let mut text = origin.to_string();
    for cause in std::iter::successors(Some(error), |&error| error.source()) {
        if let Some(ours) = cause.downcast_ref::<Error>() {
            return ours.clone();
        } else if cause.is::<NotPublic>() {
            return Error::Private(origin.clone());
        }
        // Some errors repeat their cause in their own text.
        if !text.contains(&cause.to_string()) {
            text += &format!(": {cause}");
        }
    }
    Error::Failed(text)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_wildcard_never_dials_a_private_address() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let policy = Policy {
            allowed: vec![format!("http://*:{port}").parse().unwrap()],
            secret_headers: Vec::new(),
            authorities: Vec::new(),
            timeout: Duration::from_secs(5),
            max_body: 1,
            max_requests: 1,
        };
        let loopback: Lookup = |_| Box::pin(async { Ok(vec![([127, 0, 0, 1], 0).into()]) });
        let client = Client::with_lookup(policy, loopback).unwrap();
        for host in ["hooks.example.com", "127.0.0.1", "[::ffff:127.0.0.1]", "2130706433"] {
            let request =
                Request::get(format!("http://{host}:{port}/")).body(Body::default()).unwrap();
            assert!(
                matches!(client.send(request, None, None).await, Err(Error::Private(_))),
                "{host}"
            );
        }
        assert!(listener.accept().is_err());
    }
}
