//! One server that Penstock itself talks to, such as a trace collector, an issuer of tokens or
//! another host's admin listener.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use http_body_util::BodyExt;

use crate::{Client, Error, Policy, WebOrigin, X509, body};

const MAX_BODY: u64 = 1 << 30;

/// A server's URL, and the policy for requests to it. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    url: String,
    origin: WebOrigin,
    pub policy: Policy,
}

impl Endpoint {
    /// `headers` go with every request.
    pub fn new(
        url: &str,
        headers: HeaderMap,
        authorities: Vec<X509>,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let uri: Uri = url.parse().map_err(|_| Error::BadUrl)?;
        let origin = WebOrigin::of(&uri).ok_or(Error::BadUrl)?;
        let policy = Policy {
            allowed: vec![origin.to_string().parse().map_err(|_| Error::BadUrl)?],
            secret_headers: vec![(origin.clone(), headers)],
            is_for_handler: false,
            authorities,
            timeout,
            max_body: MAX_BODY,
            ..Policy::default()
        };
        Ok(Self { url: url.to_owned(), origin, policy })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn origin(&self) -> &WebOrigin {
        &self.origin
    }

    pub fn client(&self) -> Result<Client, Error> {
        Client::new(self.policy.clone()).map_err(|error| Error::Failed(error.to_string()))
    }

    /// Returns the status and the whole body.
    pub async fn send(
        &self,
        client: &Client,
        method: Method,
        path: &str,
        (headers, body): (Vec<(HeaderName, HeaderValue)>, Bytes),
    ) -> Result<(u16, Bytes), Error> {
        let base = if path.starts_with('/') { self.url.trim_end_matches('/') } else { &self.url };
        let request = Request::builder().method(method).uri(format!("{base}{path}"));
        let mut request = request.body(body::whole(body)).map_err(|_| Error::BadUrl)?;
        request.headers_mut().extend(headers);
        let response = client.send(request, None, None).await?;
        Ok((response.status().as_u16(), response.into_body().collect().await?.to_bytes()))
    }
}

/// The headers of a request that has only this one.
pub fn content_type(name: &'static str) -> Vec<(HeaderName, HeaderValue)> {
    vec![(http::header::CONTENT_TYPE, HeaderValue::from_static(name))]
}
