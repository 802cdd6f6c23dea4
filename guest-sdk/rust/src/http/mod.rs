//! Requests to the origins in the processor's `allow_http`.
//!
//! ```
//! use penstock_sdk::http::{self, Response};
//!
//! http::fake(|request| Ok(Response::new(200).with_body(request.url.clone())));
//! let response = http::get("https://api.example.com/a").send()?.success()?;
//! assert_eq!(response.text(), "https://api.example.com/a");
//! # Ok::<(), penstock_sdk::Error>(())
//! ```

#[cfg_attr(target_family = "wasm", path = "sandbox.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "fake.rs")]
mod transport;
#[cfg(target_family = "wasm")]
mod wasi;

use std::borrow::Cow;
use std::pin::Pin;
use std::time::{Duration, SystemTime};

use encoding_rs::{Encoding, UTF_8};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(not(target_family = "wasm"))]
pub use self::transport::fake;
use crate::{Error, Result, json};

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Request {
    pub method: String,
    pub url: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// Any status is a response, and redirects are not followed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub fn request(method: &str, url: impl Into<String>) -> Request {
    Request {
        method: method.to_ascii_uppercase(),
        url: url.into(),
        headers: Vec::new(),
        body: Vec::new(),
    }
}

pub fn get(url: impl Into<String>) -> Request {
    request("GET", url)
}

pub fn post(url: impl Into<String>) -> Request {
    request("POST", url)
}

impl Request {
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets the body and its content type. Rejects the record if `value` has no JSON form.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_vec(value)
            .map_err(|error| Error::reject(format_args!("the body has no JSON form: {error}")))?;
        Ok(self.header("content-type", "application/json").body(json))
    }

    /// Blocks until the whole response is there. Where none comes, or the host denies it, the error
    /// is a retry. An `async` handler awaits the request instead.
    pub fn send(self) -> Result<Response> {
        transport::send(&self)
    }
}

/// Awaiting a request sends it, and gives what [`Request::send`] would.
impl IntoFuture for Request {
    type Output = Result<Response>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(transport::send_async(self))
    }
}

impl Response {
    /// For a fake to return.
    pub fn new(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    #[must_use]
    pub fn with_body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let header = self.headers.iter().find(|header| header.0.eq_ignore_ascii_case(name));
        header.map(|header| header.1.as_str())
    }

    /// In the encoding that a byte order mark or `Content-Type` names, or else UTF-8. Bytes that do
    /// not fit it become U+FFFD.
    pub fn text(&self) -> Cow<'_, str> {
        self.encoding().decode(&self.body).0
    }

    fn encoding(&self) -> &'static Encoding {
        let declared =
            self.header("content-type").unwrap_or_default().split(';').find_map(|part| {
                let (name, label) = part.split_once('=')?;
                let label = name.trim().eq_ignore_ascii_case("charset").then_some(label)?;
                Encoding::for_label(label.trim().trim_matches('"').as_bytes())
            });
        declared.unwrap_or(UTF_8)
    }

    /// A body that does not fit `T` is a retry, since the record is not at fault.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // JSON is UTF-8 unless it cannot be: some servers declare Latin-1 for whatever they send.
        let is_utf8 = str::from_utf8(&self.body).is_ok_and(|text| !text.contains('\0'));
        let encoding = if is_utf8 { UTF_8 } else { self.encoding() };
        let (text, encoding, is_malformed) = encoding.decode(&self.body);
        let parsed = match is_malformed {
            true => Err(format!("it is not {}", encoding.name())),
            false => json::parse(text.as_bytes()).map_err(|error| error.to_string()),
        };
        parsed.map_err(|why| {
            Error::retry(format_args!("the response is not the expected JSON: {why}"))
        })
    }

    /// The `Retry-After` header, whether it gives seconds or a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.header("retry-after")?.trim();
        let until = || {
            Some(
                httpdate::parse_http_date(text)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        text.parse().ok().map(Duration::from_secs).or_else(until)
    }

    /// Passes a 2xx response on. 429 is throttled, a status that blames the request's content is a
    /// reject, and any other is a retry. Both kinds of retry honour `Retry-After`.
    pub fn success(self) -> Result<Self> {
        let reason = format_args!("the server answered {}", self.status);
        let error = match self.status {
            200..300 => return Ok(self),
            429 => Error::throttled(reason),
            400 | 410 | 413 | 415 | 422 => Error::reject(reason),
            _ => Error::retry(reason),
        };
        Err(self.retry_after().into_iter().fold(error, Error::after))
    }
}
