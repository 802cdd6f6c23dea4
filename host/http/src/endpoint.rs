//! One server that Penstock itself talks to: a trace collector, or another host's admin listener.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, Request, Uri};
use http_body_util::BodyExt;

use crate::{Client, Error, Policy, WebOrigin, X509, body};

const MAX_BODY: u64 = 1 << 30;

/// A server's URL, and the policy for requests to it. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    url: String,
    policy: Policy,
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
        let allowed = vec![origin.to_string().parse().map_err(|_| Error::BadUrl)?];
        let policy = Policy {
            allowed,
            secret_headers: vec![(origin, headers)],
            authorities,
            timeout,
            max_body: MAX_BODY,
            max_requests: 1,
        };
        Ok(Self { url: url.trim_end_matches('/').to_owned(), policy })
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
        (content_type, body): (&str, Bytes),
    ) -> Result<(u16, Bytes), Error> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header(CONTENT_TYPE, content_type);
        let request = request.body(body::whole(body));
        let response = client.send(request.map_err(|_| Error::BadUrl)?, None, None).await?;
        Ok((response.status().as_u16(), response.into_body().collect().await?.to_bytes()))
    }
}
