//! A sample's `http`: the requests that it expects, and the replies that stand in for the network.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use penstock_http::{Error, HeaderMap, HeaderName, HeaderValue, Request, Response, StandIn};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::expectation::{Differences, show};
use super::mask::Mask;
use crate::samples::data::{self, field};
use crate::samples::json::problem_of;

/// Their values may be encoded, as in a Basic login, so they are never shown.
const CREDENTIALS: [&str; 3] = ["authorization", "cookie", "proxy-authorization"];

type Env = [(String, String)];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `url` and `reply`")]
struct Written {
    method: Option<String>,
    url: String,
    headers: Option<Box<RawValue>>,
    body: Option<Box<RawValue>>,
    body_base64: Option<String>,
    reply: WrittenReply,
    #[serde(default)]
    in_batch: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"status\": 200}")]
struct WrittenReply {
    status: Option<u16>,
    headers: Option<Box<RawValue>>,
    body: Option<Box<RawValue>>,
    body_base64: Option<String>,
    error: Option<String>,
}

#[derive(Clone)]
pub struct Exchange {
    method: String,
    url: Url,
    /// The request may have others too.
    headers: HeaderMap,
    body: Option<Vec<u8>>,
    reply: Result<Response<Bytes>, Error>,
    /// It is for the call that has all the samples, and not for this sample's own.
    pub in_batch: bool,
}

/// The exchanges of one call, and what has happened to them.
pub struct Script {
    /// Each with whether its request has come.
    exchanges: Vec<(Exchange, bool)>,
    /// Whether each request must come exactly once, as it is written.
    is_strict: bool,
    mask: Mask,
    problems: Vec<String>,
}

/// `${NAME}` in a URL or a header stands for the handler's variable.
pub fn parse(json: &RawValue, env: &Env) -> Result<Vec<Exchange>, String> {
    let written = serde_json::from_str::<Vec<Written>>(json.get()).map_err(|e| problem_of(&e));
    let parsed = written.and_then(|all| all.into_iter().map(|one| one.check(env)).collect());
    parsed.map_err(|problem| format!("`http`: {}", show(problem)))
}

impl Written {
    fn check(self, env: &Env) -> Result<Exchange, String> {
        let url = Url::parse(&expand(&self.url, env));
        Ok(Exchange {
            method: self.method.as_deref().unwrap_or("GET").to_uppercase(),
            url: url.map_err(|_| format!("{} is no URL such as https://api.test/a", self.url))?,
            headers: header_map(self.headers.as_deref(), env)?,
            body: field("body", self.body.as_deref(), self.body_base64)?,
            reply: self.reply.check(env)?,
            in_batch: self.in_batch,
        })
    }
}

impl WrittenReply {
    fn check(self, env: &Env) -> Result<Result<Response<Bytes>, Error>, String> {
        let body = field("body", self.body.as_deref(), self.body_base64)?;
        match self.error {
            Some(_) if self.status.is_some() || body.is_some() || self.headers.is_some() => {
                return Err("a reply with `error` has no other field".to_owned());
            }
            Some(error) if error == "timeout" => return Ok(Err(Error::Timeout)),
            Some(error) => return Ok(Err(Error::Failed(error))),
            None => {}
        }
        let mut response = Response::new(Bytes::from(body.unwrap_or_default()));
        let status = Some(self.status.unwrap_or(200)).filter(|code| (200..600).contains(code));
        *response.status_mut() =
            status.and_then(|code| code.try_into().ok()).ok_or("`status` takes 200 to 599")?;
        *response.headers_mut() = header_map(self.headers.as_deref(), env)?;
        if self.body.is_some_and(|json| !json.get().starts_with('"')) {
            let json = HeaderValue::from_static("application/json");
            response.headers_mut().entry("content-type").or_insert(json);
        }
        Ok(Ok(response))
    }
}

fn header_map(json: Option<&RawValue>, env: &Env) -> Result<HeaderMap, String> {
    let mut map = HeaderMap::new();
    for header in json.map(data::headers).transpose()?.unwrap_or_default() {
        let value = expand(&String::from_utf8_lossy(&header.value.unwrap_or_default()), env);
        let pair = HeaderName::from_bytes(&header.name).ok().zip(HeaderValue::try_from(value).ok());
        pair.and_then(|(name, value)| map.try_append(name, value).ok()).ok_or_else(|| {
            format!("the header {} is not valid in HTTP", String::from_utf8_lossy(&header.name))
        })?;
    }
    Ok(map)
}

fn expand(text: &str, env: &Env) -> String {
    env.iter().fold(text.into(), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
}

impl Exchange {
    fn is_for(&self, request: &Request<Bytes>) -> bool {
        // Clients differ in how they escape a query, and in the order of its parameters.
        let parts = |url: &Url| {
            let mut query: Vec<(String, String)> = url.query_pairs().into_owned().collect();
            query.sort_by(|a, b| a.0.cmp(&b.0));
            (url.origin(), url.path().to_owned(), query)
        };
        self.method == request.method().as_str()
            && Url::parse(&request.uri().to_string()).is_ok_and(|to| parts(&to) == parts(&self.url))
    }

    fn differences(&self, request: &Request<Bytes>, mask: &Mask) -> Vec<String> {
        let mut found = Differences::default();
        for name in self.headers.keys() {
            let [expected, got] = [&self.headers, request.headers()].map(|headers| {
                let values = headers.get_all(name).iter().map(HeaderValue::as_bytes);
                headers
                    .contains_key(name)
                    .then(|| mask.bytes(&values.collect::<Vec<_>>().join(&b", "[..])))
            });
            if !CREDENTIALS.contains(&name.as_str()) {
                found.compare_bytes(&format!("header {name}"), expected.as_deref(), got.as_deref());
            } else if expected != got {
                found
                    .0
                    .push(format!("header {name}: {}", got.map_or("absent", |_| "another value")));
            }
        }
        if let Some(body) = &self.body {
            found.compare_bytes("body", Some(&mask.bytes(body)), Some(&mask.bytes(request.body())));
        }
        found.0
    }
}

impl Script {
    pub fn new(exchanges: Vec<Exchange>, is_strict: bool, env: &Env) -> Arc<Mutex<Self>> {
        let exchanges = exchanges.into_iter().map(|exchange| (exchange, false)).collect();
        Arc::new(Mutex::new(Self {
            exchanges,
            is_strict,
            mask: Mask::new(env),
            problems: Vec::new(),
        }))
    }

    pub fn stand_in(script: &Arc<Mutex<Self>>) -> StandIn {
        let script = script.clone();
        Arc::new(move |request| script.lock().answer(&request))
    }

    fn answer(&mut self, request: &Request<Bytes>) -> Result<Response<Bytes>, Error> {
        let named =
            format!("{} {}", request.method(), show(self.mask.url(&request.uri().to_string())));
        let (is_strict, mask) = (self.is_strict, &self.mask);
        let open = (self.exchanges.iter_mut())
            .filter(|(exchange, has_come)| exchange.is_for(request) && !(is_strict && *has_come));
        let nearest =
            open.min_by_key(|(one, has_come)| (one.differences(request, mask).len(), *has_come));
        let Some((exchange, has_come)) = nearest else {
            self.problems.push(format!("http: {named} was not expected"));
            return Err(Error::Failed("the sample's `http` does not list this request".to_owned()));
        };
        *has_come = true;
        let differences = exchange.differences(request, mask);
        if is_strict && !differences.is_empty() {
            self.problems.push(format!("http: {named} differs"));
            self.problems.extend(differences.iter().map(|line| format!("  {line}")));
        }
        exchange.reply.clone()
    }

    /// Once the call is over.
    pub fn problems(&self) -> Vec<String> {
        let missing = self.exchanges.iter().filter(|(_, has_come)| self.is_strict && !has_come);
        let missing = missing.map(|(Exchange { method, url, .. }, _)| {
            show(format!(
                "http: {method} {} was expected, and not sent",
                self.mask.url(url.as_str())
            ))
        });
        self.problems.iter().cloned().chain(missing).collect()
    }
}
