//! Which requests are the same, and how long a response may be used.

use std::time::{Duration, SystemTime};

use http::header::{AGE, CACHE_CONTROL, DATE, EXPIRES, SET_COOKIE, VARY};
use http::response::Parts;
use http::{HeaderMap, HeaderName, Method, Request};
use hyper::body::Body as _;

use crate::Body;

/// They differ for each call, and do not change the answer.
const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];

/// The URL, and every header. A server need not say that its answer depends on one, as it seldom
/// does for an API key or a tenant.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub struct Key {
    pub url: String,
    pub headers: Vec<u8>,
}

impl Key {
    /// `None` for a request that has to reach its server.
    pub fn of(request: &Request<Body>) -> Option<Self> {
        let is_plain_get = request.method() == Method::GET && request.body().is_end_stream();
        let wants_fresh = |word: String| ["no-cache", "no-store", "max-age=0"].contains(&&*word);
        if !is_plain_get || words(request.headers(), CACHE_CONTROL).any(wants_fresh) {
            return None;
        }
        let all = request.headers().iter().map(|(name, value)| (name.as_str(), value));
        let mut fields = Vec::from_iter(all.filter(|(name, _)| !TRACE_HEADERS.contains(name)));
        fields.sort_by_key(|(name, _)| *name);
        let lines = fields
            .iter()
            .flat_map(|(name, value)| [name.as_bytes(), b":", value.as_bytes(), b"\n"]);
        Some(Self { url: request.uri().to_string(), headers: Vec::from_iter(lines).concat() })
    }
}

/// Whether an identical request that was made at the same time may get this response too.
pub fn may_share(response: &Parts) -> bool {
    let varies = |name: String| name == "*" || TRACE_HEADERS.contains(&&*name);
    !response.headers.contains_key(SET_COOKIE)
        && !words(&response.headers, CACHE_CONTROL).any(|word| word == "no-store")
        && !words(&response.headers, VARY).any(varies)
}

/// How long a response that may be shared is good for. An error is never kept, since a retry has to
/// ask again.
pub fn lifetime(response: &Parts, most: Duration) -> Duration {
    let headers = &response.headers;
    if !matches!(response.status.as_u16(), 200 | 203 | 204)
        || words(headers, CACHE_CONTROL).any(|word| word.starts_with("no-cache"))
    {
        return Duration::ZERO;
    }
    let seconds = |text: &str| Duration::from_secs(text.trim_matches('"').parse().unwrap_or(0));
    let time = |name| httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok();
    let max_age =
        words(headers, CACHE_CONTROL).find_map(|word| word.strip_prefix("max-age=").map(seconds));
    let until_expiry = headers.contains_key(EXPIRES).then(|| {
        let now = time(DATE).unwrap_or_else(SystemTime::now);
        time(EXPIRES).and_then(|end| end.duration_since(now).ok()).unwrap_or_default()
    });
    let age = words(headers, AGE).next().map_or(Duration::ZERO, |age| seconds(&age));
    max_age.or(until_expiry).unwrap_or(most).saturating_sub(age).min(most)
}

fn words(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = String> {
    let lists = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(|word| word.trim().to_ascii_lowercase())
}
