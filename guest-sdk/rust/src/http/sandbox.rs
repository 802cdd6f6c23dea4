//! HTTP in the sandbox.

use url::{Position, Url};

use super::{Request, Response, wasi};
use crate::turns::{requests, tasks};
use crate::{Error, Result};

pub const DENIED: &str = "the host denied the request; check the processor's allow_http";
pub const TOO_SLOW: &str = "it took longer than http.timeout";
pub const TOO_LARGE: &str = "a body is larger than http.max_body";

pub fn send(request: &Request) -> Result<Response> {
    if tasks::running() != 0 {
        return Err(Error::retry(
            "`.send()` would block the records that share an async handler's instance; write `.await` in its place",
        ));
    }
    let url = parse(request)?;
    wasi::send(request, &url).map_err(|why| failure(request, &url, &why))
}

pub async fn send_async(request: Request) -> Result<Response> {
    let url = parse(&request)?;
    let answer = requests::send(&request, &url[..Position::AfterQuery]).await;
    answer.map_err(|(code, text)| {
        let why = match code {
            1 => DENIED,
            2 => TOO_SLOW,
            3 | 4 => TOO_LARGE,
            _ => &text,
        };
        failure(&request, &url, why)
    })
}

fn parse(request: &Request) -> Result<Url> {
    Url::parse(&request.url).map_err(|error| {
        let method = &request.method;
        Error::retry(format_args!("{method} failed: not an http:// or https:// URL: {error}"))
    })
}

/// Names only the origin, since the rest of a URL may hold a secret.
fn failure(request: &Request, url: &Url, why: &str) -> Error {
    let (scheme, host) = (url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
    Error::retry(format_args!("{} {scheme}://{host} failed: {why}", request.method))
}

impl Request {
    /// Without `accept-encoding`, the host asks for gzip and unpacks it within `http.max_body`.
    pub(crate) fn sent_headers(&self) -> impl Iterator<Item = &(String, String)> + Clone {
        self.headers.iter().filter(|(name, value)| {
            name != "content-length" && (name != "accept-encoding" || value == "identity")
        })
    }
}
