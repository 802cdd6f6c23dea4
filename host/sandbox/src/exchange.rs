//! One HTTP request of a turn, whose response the host reads whole.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderName, HeaderValue, Method, Uri};
use http_body_util::BodyExt;
use penstock_core::text::printable;
use penstock_core::turn::{Fault, Request, Response};
use penstock_http::{Body, Error, whole};
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use crate::egress::{Egress, FIELD_BYTES, REQUEST_BYTES};
use crate::guest::Instance;
use crate::memory::Reservation;
use crate::terms::Terms;
use crate::trace::Context;

/// For a request's method, URL and headers together.
const MAX_HEAD_BYTES: usize = 128 << 10;

pub type Answer = Result<Response, Refusal>;
pub type Refusal = (Fault, String);

pub struct Exchange {
    egress: Arc<Egress>,
    request: http::Request<Body>,
    patience: Option<Duration>,
    trace: Option<Context>,
    memory: Charge,
}

/// Bytes that count against `guest_memory` until this is dropped.
pub struct Charge {
    reservation: Arc<Reservation<Instance>>,
    /// The instance's `memory_limit`.
    limit: usize,
    bytes: usize,
    /// Those of them that are bodies.
    body_bytes: usize,
}

impl Exchange {
    /// This is its task's request number `count`.
    pub fn new(
        request: &Request<'_>,
        count: u32,
        trace: Option<&Context>,
        terms: &Terms,
        reservation: &Arc<Reservation<Instance>>,
    ) -> Result<Self, Refusal> {
        let egress = terms.egress.clone();
        egress.check_count(count).map_err(refusal)?;
        if request.body.len() as u64 > terms.grants.http.max_body {
            return Err(refusal(egress.note(Error::RequestTooLarge)));
        }
        let fields = request.headers.iter();
        let fields =
            fields.map(|(name, value)| FIELD_BYTES + name.len() + value.map_or(0, <[u8]>::len));
        let head_bytes = request.method.len() + request.url.len() + fields.sum::<usize>();
        if head_bytes > MAX_HEAD_BYTES {
            return Err((Fault::Invalid, "the URL and the headers exceed 128 KiB".to_owned()));
        }
        let mut memory = Charge::new(reservation, terms);
        memory.grow(REQUEST_BYTES + head_bytes, request.body.len()).map_err(refusal)?;
        let built = build(request).map_err(|why| (Fault::Invalid, why))?;
        Ok(Self {
            egress,
            request: built,
            patience: request.patience,
            trace: trace.cloned(),
            memory,
        })
    }

    pub async fn run(self) -> (Answer, Charge) {
        let Self { egress, request, patience, trace, mut memory } = self;
        let exchange = async {
            let (head, mut rest) =
                egress.send(request, patience, trace.as_ref()).await?.into_parts();
            let mut body = Vec::new();
            while let Some(frame) = rest.frame().await {
                if let Ok(data) = frame.map_err(|error| egress.note(error))?.into_data() {
                    memory.grow(0, data.len())?;
                    body.extend_from_slice(&data);
                }
            }
            let kept = head.headers.iter().filter(|(name, _)| !is_the_hosts(name));
            let headers = kept.map(|(name, value)| (name.as_str().into(), value.as_bytes().into()));
            Ok(Response { status: head.status.as_u16(), headers: headers.collect(), body })
        };
        (exchange.await.map_err(refusal), memory)
    }
}

impl Charge {
    pub fn new(reservation: &Arc<Reservation<Instance>>, terms: &Terms) -> Self {
        Self {
            reservation: reservation.clone(),
            limit: terms.limits.memory_limit.0 as usize,
            bytes: 0,
            body_bytes: 0,
        }
    }

    pub fn grow(&mut self, bytes: usize, body_bytes: usize) -> Result<(), Error> {
        let state = &self.reservation.state;
        (self.bytes, self.body_bytes) =
            (self.bytes + bytes + body_bytes, self.body_bytes + body_bytes);
        let bodies = state.body_bytes.fetch_add(body_bytes, Relaxed) + body_bytes;
        let why = if !self.reservation.grow(bytes + body_bytes) {
            "host.guest_memory has no room for it"
        } else if bodies > self.limit && !state.is_shared.load(Relaxed) {
            // `guest_memory` spares a host's only call, so that needs a bound of its own.
            "the bodies of one call's open requests exceed memory_limit"
        } else {
            return Ok(());
        };
        Err(Error::Failed(why.to_owned()))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.reservation.shrink(self.bytes);
        self.reservation.state.body_bytes.fetch_sub(self.body_bytes, Relaxed);
    }
}

/// SDKs tell the errors apart by the words "method" and "header". An error never shows the URL or a header's value, which may hold a secret.
fn build(request: &Request<'_>) -> Result<http::Request<Body>, String> {
    let mut built = http::Request::new(whole(Bytes::copy_from_slice(request.body)));
    *built.method_mut() =
        Method::from_bytes(request.method).map_err(|_| "the method is invalid")?;
    *built.uri_mut() = (Uri::try_from(request.url).ok())
        .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        .ok_or("this is not an http:// or https:// URL")?;
    for &(name, value) in &request.headers {
        let problem = |what| format!("the header {:?} {what}", printable(name, 100));
        let parsed = HeaderName::from_bytes(name).ok();
        match parsed.zip(HeaderValue::from_bytes(value.unwrap_or_default()).ok()) {
            None => return Err(problem("is not valid in HTTP")),
            Some((name, _)) if is_the_hosts(&name) => return Err(problem("is the host's to set")),
            Some((name, value)) => _ = built.headers_mut().append(name, value),
        }
    }
    built.headers_mut().remove(CONTENT_LENGTH);
    let expects_body = [Method::POST, Method::PUT, Method::PATCH].contains(built.method());
    if expects_body || !request.body.is_empty() {
        built.headers_mut().insert(CONTENT_LENGTH, request.body.len().into());
    }
    Ok(built)
}

fn is_the_hosts(name: &HeaderName) -> bool {
    static NAMES: [HeaderName; 9] = DEFAULT_FORBIDDEN_HEADERS;
    NAMES.contains(name)
}

fn refusal(error: Error) -> Refusal {
    let fault = match error {
        Error::Failed(_) => Fault::Failed,
        Error::Timeout => Fault::Timeout,
        Error::RequestTooLarge => Fault::RequestTooLarge,
        Error::ResponseTooLarge => Fault::ResponseTooLarge,
        _ => Fault::Denied,
    };
    (fault, error.to_string())
}
