//! A pool's way out to HTTP, under either contract.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_core::Pacers;
use penstock_core::metrics::{Measurement, MetricKind};
use penstock_http::{
    Body, Client, Error, FromCache, HeaderValue, Pattern, Request, Response, StandIn, WebOrigin,
};

use crate::Telemetry;
use crate::trace::{Context, TRACESTATE};

/// What an open request counts against `guest_memory`: a connection's buffers for both ways.
pub const REQUEST_BYTES: usize = 2 * penstock_http::BUFFER_BYTES;
/// What a header counts beyond its text.
pub const FIELD_BYTES: usize = 100;
const MAX_SERIES: usize = 10_000;

pub struct Egress {
    processor: String,
    client: Client,
    /// The entries of `allow_http` with their text, those with no wildcard first.
    origins: Vec<(Pattern, String)>,
    pub stand_in: Mutex<Option<StandIn>>,
    telemetry: Arc<Telemetry>,
    /// By cause. `None` is a call that made too many requests.
    pacers: Mutex<Pacers<Option<Discriminant<Error>>>>,
}

impl Egress {
    pub fn new(processor: &str, client: Client, telemetry: Arc<Telemetry>) -> Self {
        let mut origins = Vec::from_iter(
            client.policy.allowed.iter().map(|pattern| (pattern.clone(), pattern.to_string())),
        );
        origins.sort_by_key(|(pattern, _)| pattern.exact().is_none());
        Self {
            origins,
            processor: processor.to_owned(),
            client,
            stand_in: Mutex::default(),
            telemetry,
            pacers: Mutex::new(Pacers::new(5, Duration::from_secs(5))),
        }
    }

    /// Whether a call may make its request number `count`.
    pub fn check_count(&self, count: u32) -> Result<(), Error> {
        let limit = self.client.policy.max_requests;
        if count <= limit {
            return Ok(());
        }
        let why = format!("one call made more than `http.max_requests` ({limit})");
        self.warn(None, &why);
        Err(Error::Failed(why))
    }

    /// An error of the response's body has yet to be [noted](Self::note).
    pub async fn send(
        &self,
        mut request: Request<Body>,
        patience: Option<Duration>,
        trace: Option<&Context>,
    ) -> Result<Response<Body>, Error> {
        let span = trace.map(|call| call.child(request.method().to_string(), true));
        let (origin, began) = (WebOrigin::of(request.uri()), Instant::now());
        if let Some(context) = span.as_ref().map(|span| &span.context)
            && request
                .headers()
                .get("traceparent")
                .is_none_or(|own| context.replaces(own.as_bytes()))
            && let Ok(value) = HeaderValue::try_from(context.header())
        {
            request.headers_mut().insert("traceparent", value);
            if let Some(Ok(state)) = context.state.as_deref().map(HeaderValue::try_from) {
                request.headers_mut().entry(TRACESTATE).or_insert(state);
            }
        }
        let stand_in = self.stand_in.lock().clone();
        let response = self.client.send(request, patience, stand_in).await;
        self.count(origin.as_ref(), &response, began.elapsed());
        if let Some(mut open) = span {
            // Only the origin, since the rest of a URL may hold a secret.
            let attributes = &mut open.span.attributes;
            attributes.extend(origin.map(|origin| ("url.full", origin.to_string())));
            match response.as_ref().map(Response::status) {
                Ok(status) => {
                    attributes.push(("http.response.status_code", status.as_str().into()))
                }
                Err(error) => open.span.error = Some(error.to_string()),
            }
            open.close(&self.telemetry);
        }
        let is_own_timeout = |error: &Error| {
            *error == Error::Timeout && patience.is_some_and(|own| own < self.client.policy.timeout)
        };
        response.map_err(|error| if is_own_timeout(&error) { error } else { self.note(error) })
    }

    /// An origin counts under its entry of `allow_http`, so that records cannot add series.
    fn count(
        &self,
        origin: Option<&WebOrigin>,
        response: &Result<Response<Body>, Error>,
        took: Duration,
    ) {
        let matching = self
            .origins
            .iter()
            .find(|(pattern, _)| origin.is_some_and(|origin| pattern.matches(origin)));
        let origin =
            (&b"origin"[..], Some(matching.map_or("other", |(_, label)| label).as_bytes()));
        let status = response.as_ref().map(Response::status);
        let status = match &status {
            Ok(status) => status.as_str(),
            Err(Error::Timeout) => "timeout",
            Err(Error::Failed(_) | Error::RequestTooLarge | Error::ResponseTooLarge) => "error",
            Err(_) => "denied",
        };
        let mut metrics = self.telemetry.http_metrics.lock();
        let mut record = |kind, name, value, labels| {
            let _ = metrics
                .record(&Measurement { kind, name, value, bounds: Vec::new(), labels }, MAX_SERIES);
        };
        if response
            .as_ref()
            .is_ok_and(|response| response.extensions().get::<FromCache>().is_some())
        {
            record(MetricKind::Counter, "cache_hits", 1.0, vec![origin]);
        } else {
            record(
                MetricKind::Counter,
                "requests",
                1.0,
                vec![origin, (b"status", Some(status.as_bytes()))],
            );
            record(
                MetricKind::Histogram,
                "request_duration_seconds",
                took.as_secs_f64(),
                vec![origin],
            );
        }
    }

    /// Logs a request that the host has stopped, since a handler may swallow the error.
    pub fn note(&self, error: Error) -> Error {
        match &error {
            Error::Failed(_) => {}
            Error::NotAllowed(origin) | Error::Private(origin) => {
                let allowed = self.client.policy.allowed.iter().map(ToString::to_string);
                let entries: Vec<String> = allowed.chain([origin.to_string()]).collect();
                let processor = &self.processor;
                self.warn(Some(&error), &format!("{error}; to allow it, put this under [processors.{processor}]: allow_http = {entries:?}"));
            }
            _ => self.warn(Some(&error), &error.to_string()),
        }
        error
    }

    fn warn(&self, cause: Option<&Error>, why: &str) {
        if let Some(suppressed) = self.pacers.lock().allow(cause.map(discriminant), Instant::now())
        {
            let suppressed = (suppressed > 0).then_some(suppressed);
            let why = penstock_core::text::printable(why.as_bytes(), 2000);
            tracing::warn!(
                processor = self.processor,
                suppressed,
                "stopped an HTTP request: {why}"
            );
        }
    }
}
